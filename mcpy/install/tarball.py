"""Writing a prefix as a tarball, whose bytes depend only on what the prefix holds."""

from __future__ import annotations

import gzip
import io
import lzma
import os
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

from mcpy.install.write_files import Content, Symlink, mode_of

SUFFIXES = (".tar.gz", ".tgz", ".tar.xz", ".tar")
# This is the start of 1980. Some tools warn of an earlier date.
_DATE = 315532800


def write(path: str, top: str, files: Mapping[str, Content], folders: Iterable[str]) -> None:
    """Write `files` and the empty `folders` under the directory `top`. The tarball is written in place."""
    entries: dict[str, Content | None] = {f"{top}/{name}": None for name in folders}
    entries |= {f"{top}/{name}": content for name, content in files.items()}
    entries |= {str(parent): None for name in entries for parent in Path(name).parents[:-1]}
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with (
        open(path, "wb") as file,
        _compressed(file, path) as stream,
        tarfile.open(fileobj=stream, mode="w|") as archive,
    ):
        for name in sorted(entries):
            _add(archive, name, entries[name])


def _compressed(file: IO[bytes], path: str) -> IO[bytes] | gzip.GzipFile | lzma.LZMAFile:
    if path.endswith("gz"):
        return gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0, compresslevel=6)
    return lzma.LZMAFile(file, "wb") if path.endswith(".xz") else file


def _add(archive: tarfile.TarFile, name: str, content: Content | None) -> None:
    entry = tarfile.TarInfo(name)
    entry.mtime, entry.mode = _DATE, 0o755
    if content is None:
        entry.type = tarfile.DIRTYPE
        archive.addfile(entry)
    elif isinstance(content, Symlink):
        entry.type, entry.linkname = tarfile.SYMTYPE, content.target
        archive.addfile(entry)
    else:
        entry.mode, entry.size = (
            mode_of(content),
            len(content) if isinstance(content, bytes) else content.stat().st_size,
        )
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as data:
            archive.addfile(entry, data)

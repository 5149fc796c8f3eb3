"""Dependencies that come as an archive. Each is unpacked once in the user's store, under its SHA-256."""

from __future__ import annotations

import hashlib
import http.client
import lzma
import os
import re
import shutil
import stat
import tarfile
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from mcpy import __version__
from mcpy.base import layout
from mcpy.base.errors import Error

_PATIENCE = 60
_MOST_DEPTH = 100
_MAC_METADATA = re.compile(r"__MACOSX|\._.*|\.DS_Store")


class _Member(NamedTuple):
    name: str
    # For a file, its contents; for a link, where it leads. A directory has neither.
    contents: IO[bytes] | None = None
    link: str = ""
    mode: int = 0


def directory(sha256: str) -> str:
    return os.path.join(layout.home(), "archives", sha256)


def came_from(url: str, unpacked: str) -> bool:
    """Otherwise a new URL beside an old hash would build the old archive."""
    return _receipt(url, unpacked).exists()


def _receipt(url: str, unpacked: str) -> Path:
    return Path(f"{unpacked}.from-{hashlib.sha256(url.encode()).hexdigest()[:16]}")


def fetch(url: str, sha256: str) -> None:
    os.makedirs(store := os.path.dirname(directory(sha256)), exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=store) as scratch:
        archive, unpacked = Path(scratch, "archive"), Path(os.path.realpath(scratch), "unpacked")
        if (found := _download(url, archive)) != sha256:
            help = "if you trust what is there now, write its hash in the manifest"
            raise Error("fetch-failed", f"{url} has another SHA-256", needs=sha256, found=found, help=help)
        try:
            top = _unpack(_of_zip(archive) if _is_zip(archive) else _of_tar(archive), unpacked)
        except (
            tarfile.TarError,
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
            EOFError,
            KeyError,
            ValueError,
            # A zip file may be encrypted, or compressed in a way that Python lacks.
            RuntimeError,
        ) as error:
            help = "give a zip file, or a tar file that is plain, gzip, bzip2 or xz"
            raise Error("fetch-failed", f"{url} cannot be unpacked", cause=str(error), help=help) from None
        try:
            top.rename(directory(sha256))
        except OSError:
            if not os.path.isdir(directory(sha256)):  # Otherwise another build won the race.
                raise
    _receipt(url, directory(sha256)).touch()


def _download(url: str, path: Path) -> str:
    digest = hashlib.sha256()
    try:
        request = urllib.request.Request(url, headers={"User-Agent": f"mcpy/{__version__}"})
        with urllib.request.urlopen(request, timeout=_PATIENCE) as answer, path.open("wb") as file:
            while chunk := answer.read(1 << 20):
                digest.update(chunk)
                file.write(chunk)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Error(
            "fetch-failed", f"{url} could not be fetched", cause=str(error), help="check the URL"
        ) from None
    return digest.hexdigest()


def _is_zip(path: Path) -> bool:
    """A plain tar file that ends with a zip file would pass for one."""
    return zipfile.is_zipfile(path) and not tarfile.is_tarfile(path)


def _of_tar(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:
        for info in archive:
            if info.isfile() or info.islnk():
                yield _Member(info.name, archive.extractfile(info), mode=info.mode)
            elif info.issym() or info.isdir():
                yield _Member(info.name, link=info.linkname)


def _of_zip(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            if stat.S_ISLNK(mode := info.external_attr >> 16):
                yield _Member(info.filename, link=os.fsdecode(archive.read(info)))
            else:
                yield _Member(info.filename, None if info.is_dir() else archive.open(info), mode=mode)


def _unpack(members: Iterator[_Member], root: Path) -> Path:
    """Returns the folder that holds it all.

    Links are made last, so that nothing is written through one. Those that lead out of it are left out.
    """
    root.mkdir()
    links = []
    for member in members:
        name = PurePosixPath(member.name)
        if name.is_absolute() or ".." in name.parts:
            raise _outside(member.name)
        if len(name.parts) > _MOST_DEPTH:
            problem = f"the archive nests folders more than {_MOST_DEPTH} deep"
            raise Error("fetch-failed", problem, member=member.name[:200], help="do not use this archive")
        if any(map(_MAC_METADATA.fullmatch, name.parts)):
            continue
        path = root / name
        (path.parent if member.contents or member.link else path).mkdir(parents=True, exist_ok=True)
        if member.link:
            links.append(member)
        elif member.contents:
            with path.open("wb") as file:
                shutil.copyfileobj(member.contents, file)
            path.chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)
    for member in links:
        if os.path.lexists(root / member.name):  # Other members lie under it.
            raise _outside(member.name)
        (root / member.name).symlink_to(member.link)
    first, *others = [*root.iterdir()] or [root]
    top = first if not others and first.is_dir() and not first.is_symlink() else root
    for member in [member for member in links if _leads_out(root / member.name, member.link, top)]:
        (root / member.name).unlink()
    return top


def _leads_out(link: Path, target: str, top: Path) -> bool:
    """Whether it leaves the folder now, or would once that is renamed."""
    way = os.path.normpath(os.path.join(os.path.relpath(link.parent, top), target))
    return not Path(os.path.realpath(link)).is_relative_to(top) or way.split("/")[0] in ("", "..")


def _outside(name: str) -> Error:
    problem = "the archive has a member that would land outside its folder"
    return Error("fetch-failed", problem, member=name, help="do not use this archive")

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

_TIMEOUT_SECONDS = 60
_MAX_DEPTH = 100
_MAC_METADATA = re.compile(r"__MACOSX|\._.*|\.DS_Store")


class _Member(NamedTuple):
    name: str
    # A file has `contents`, and a link has its destination in `link`. A directory has neither.
    contents: IO[bytes] | None = None
    link: str = ""
    mode: int = 0


def directory(sha256: str) -> str:
    return os.path.join(layout.home(), "archives", sha256)


def came_from(url: str, unpacked: str) -> bool:
    """Whether `unpacked` came from `url`. Without this check, a new URL would reuse the old archive."""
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
            top = _unpack(_zip_members(archive) if _is_zip(archive) else _tar_members(archive), unpacked)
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
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as answer, path.open("wb") as file:
            while chunk := answer.read(1 << 20):
                digest.update(chunk)
                file.write(chunk)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Error(
            "fetch-failed", f"{url} could not be fetched", cause=str(error), help="check the URL"
        ) from None
    return digest.hexdigest()


def _is_zip(path: Path) -> bool:
    """Whether `path` is a zip file. `is_zipfile` alone would accept a plain tar file that ends with one."""
    return zipfile.is_zipfile(path) and not tarfile.is_tarfile(path)


def _tar_members(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:
        for info in archive:
            if info.isfile() or info.islnk():
                yield _Member(info.name, archive.extractfile(info), mode=info.mode)
            elif info.issym() or info.isdir():
                yield _Member(info.name, link=info.linkname)


def _zip_members(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            if stat.S_ISLNK(mode := info.external_attr >> 16):
                yield _Member(info.filename, link=os.fsdecode(archive.read(info)))
            else:
                yield _Member(info.filename, None if info.is_dir() else archive.open(info), mode=mode)


def _unpack(members: Iterator[_Member], root: Path) -> Path:
    """Unpack `members` under `root`, and return the folder that holds them all.

    Links are made last, so that nothing is written through one. Links that lead out of the folder are
    dropped.
    """
    root.mkdir()
    links = []
    for member in members:
        name = PurePosixPath(member.name)
        if name.is_absolute() or ".." in name.parts:
            raise _outside_error(member.name)
        if len(name.parts) > _MAX_DEPTH:
            problem = f"the archive nests folders more than {_MAX_DEPTH} deep"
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
        if os.path.lexists(root / member.name):  # Other members lie under this link.
            raise _outside_error(member.name)
        (root / member.name).symlink_to(member.link)
    first, *others = [*root.iterdir()] or [root]
    top = first if not others and first.is_dir() and not first.is_symlink() else root
    for member in [member for member in links if _leads_out(root / member.name, member.link, top)]:
        (root / member.name).unlink()
    return top


def _leads_out(link: Path, target: str, top: Path) -> bool:
    """Whether a link leads out of `top` now, or would once `top` is renamed."""
    destination = os.path.normpath(os.path.join(os.path.relpath(link.parent, top), target))
    return not Path(os.path.realpath(link)).is_relative_to(top) or destination.split("/")[0] in ("", "..")


def _outside_error(name: str) -> Error:
    problem = "the archive has a member that would land outside its folder"
    return Error("fetch-failed", problem, member=name, help="do not use this archive")

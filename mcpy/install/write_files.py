"""Putting files into a prefix: all are checked before any is written, so that a refusal changes nothing."""

from __future__ import annotations

import filecmp
import hashlib
import os
import shutil
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mcpy.base import records
from mcpy.base.errors import Error
from mcpy.install import receipts


@dataclass(frozen=True)
class Symlink:
    target: str


# A file to copy, the bytes to write, or a link to make.
Content = Path | bytes | Symlink


def is_same(one: Path, other: Path) -> bool:
    return one.samefile(other) or filecmp.cmp(one, other, shallow=False)


def place(files: Mapping[Path, Content], prefix: Path, package: str) -> None:
    """A file is replaced only if a receipt shows that an install wrote it, and that nobody has edited it."""
    names, written = {path: os.path.relpath(path, prefix) for path in files}, receipts.of_all(prefix)
    present = {path: receipts.digest_of(path) for path in files if os.path.lexists(path)}
    others = {path for path, digest in present.items() if digest not in written.get(names[path], ())}
    # A link to a file that is about to be replaced will not hold what it does now.
    passing = {path for path in others if path.is_symlink() and not isinstance(files[path], Symlink)}
    passing = {path for path in passing if path.parent / os.readlink(path) in files}
    same = {path for path in others - passing if _holds(path, files[path])}
    if guarded := sorted(others - same):
        raise Error(
            "already-exists",
            f"installing would write over {guarded[0]}, which is not as an install by mcpy left it",
            also="\n".join(map(str, guarded[1:])),
            help="delete or move what is named here, or choose another --prefix",
        )
    # A file that was already there, and may be a source, does not become an install's.
    new = {names[path]: _digest(content) for path, content in files.items() if path not in same}
    old = receipts.load(prefix, package)
    # Until all are written, each may have its old contents or its new.
    receipts.save(prefix, package, {**old, **{name: [*old.get(name, ()), new[name]] for name in new}})
    for path, content in files.items():
        _partial(path).unlink(missing_ok=True)
        if path not in same:
            _write(path, content)
    receipts.save(prefix, package, {**old, **{name: [digest] for name, digest in new.items()}})


def _digest(content: Content) -> str:
    """What `receipts.digest_of` gives once it is written."""
    if isinstance(content, Symlink):
        return f"-> {content.target}"
    if isinstance(content, Path):
        return records.sha256_of(content)
    return hashlib.sha256(content).hexdigest()


def _holds(path: Path, content: Content) -> bool:
    if isinstance(content, Symlink):
        return path.is_symlink() and os.readlink(path) == content.target
    if not path.is_file():
        return False
    if isinstance(content, bytes):
        return path.read_bytes() == content
    return os.access(path, os.X_OK) == os.access(content, os.X_OK) and is_same(path, content)


def _write(path: Path, content: Content) -> None:
    """The file appears whole or not at all, and a program that is running keeps its old one."""
    if isinstance(content, bytes) and _holds(path, content):
        return  # Its users' builds would otherwise be configured again.
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial(path)
    try:
        if isinstance(content, bytes):
            partial.write_bytes(content)
        elif isinstance(content, Symlink):
            partial.symlink_to(content.target)
        else:
            shutil.copyfile(content, partial)
            # The store's files are read-only, and their copies need not be.
            partial.chmod(content.stat().st_mode | stat.S_IWUSR)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _partial(path: Path) -> Path:
    """It is the same in every install, so that the next one removes what a killed one left."""
    return path.with_name(f"{path.name}.mcpy-part")

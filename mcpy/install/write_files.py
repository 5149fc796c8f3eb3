"""Writing files into a prefix. All are checked before any is written, so that a refusal changes nothing."""

from __future__ import annotations

import filecmp
import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Mapping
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


def mode_of(content: Path | bytes) -> int:
    """Return the permissions of an installed file. All may read it, whoever could read its source."""
    return 0o755 if isinstance(content, Path) and content.stat().st_mode & stat.S_IXUSR else 0o644


def write_all(files: Mapping[str, Content], folders: Iterable[str], prefix: Path, receipt: str) -> None:
    """Write `files` and make `folders` in `prefix`, and record the files in the receipt of this name.

    A file is replaced only if a receipt shows that an install wrote it, and that nobody has edited it.
    """
    mask = os.umask(0o022)
    try:
        _write_all({prefix / name: content for name, content in files.items()}, prefix, receipt)
        for name in folders:
            (prefix / name).mkdir(parents=True, exist_ok=True)
    finally:
        os.umask(mask)


def _write_all(files: Mapping[Path, Content], prefix: Path, package: str) -> None:
    names, written = {path: os.path.relpath(path, prefix) for path in files}, receipts.of_all(prefix)
    present = {path: receipts.digest_of(path) for path in files if os.path.lexists(path)}
    unrecorded = {path for path, digest in present.items() if digest not in written.get(names[path], ())}
    # A link to a file that is about to be replaced will not keep its present contents.
    changing_links = {
        path for path in unrecorded if path.is_symlink() and not isinstance(files[path], Symlink)
    }
    changing_links = {path for path in changing_links if path.parent / os.readlink(path) in files}
    same = {path for path in unrecorded - changing_links if _has_content(path, files[path])}
    if guarded := sorted(unrecorded - same):
        raise Error(
            "already-exists",
            f"installing would write over {guarded[0]}, which is not as an install by mcpy left it",
            also="\n".join(map(str, guarded[1:])),
            help="delete or move what is named here, or choose another --prefix",
        )
    # An identical file that was already there may be a source, so the receipt does not claim it.
    new = {names[path]: _digest(content) for path, content in files.items() if path not in same}
    old = receipts.load(prefix, package)
    # Until every file is written, the receipt allows both the old contents and the new.
    receipts.save(prefix, package, {**old, **{name: [*old.get(name, ()), new[name]] for name in new}})
    for path, content in files.items():
        _partial(path).unlink(missing_ok=True)
        if path not in same:
            _write(path, content)
    receipts.save(prefix, package, {**old, **{name: [digest] for name, digest in new.items()}})


def _digest(content: Content) -> str:
    """Return the digest that `receipts.digest_of` gives once `content` is written."""
    if isinstance(content, Symlink):
        return f"-> {content.target}"
    if isinstance(content, Path):
        return records.sha256_of(content)
    return hashlib.sha256(content).hexdigest()


def _has_content(path: Path, content: Content) -> bool:
    if isinstance(content, Symlink):
        return path.is_symlink() and os.readlink(path) == content.target
    if not path.is_file():
        return False
    if isinstance(content, bytes):
        return path.read_bytes() == content
    return os.access(path, os.X_OK) == os.access(content, os.X_OK) and is_same(path, content)


def _write(path: Path, content: Content) -> None:
    """Write `content` to `path` atomically, so that a running program keeps its old file."""
    if isinstance(content, bytes) and _has_content(path, content):
        return  # Rewriting the file would make its users' builds configure again.
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial(path)
    try:
        if isinstance(content, bytes):
            partial.write_bytes(content)
        elif isinstance(content, Symlink):
            partial.symlink_to(content.target)
        else:
            shutil.copyfile(content, partial)
            partial.chmod(mode_of(content))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _partial(path: Path) -> Path:
    """Return the temporary name for `path`. It never varies, so an install removes a killed one's file."""
    return path.with_name(f"{path.name}.mcpy-part")

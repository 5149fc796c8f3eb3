"""Putting files into a prefix: all are checked before any is written, so that a refusal changes nothing."""

from __future__ import annotations

import filecmp
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.plan.planner import Plan
from mcpy.platform.elf import Edit

# A mark of each file that an install wrote. While a file still has its mark, nobody has edited it.
_RECEIPT = f"{layout.SHARED_STATE}/installed"


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Edited:
    source: Path
    edits: tuple[Edit, ...]

    def read_bytes(self) -> bytes:
        data = bytearray(self.source.read_bytes())
        for offset, text in self.edits:
            data[offset : offset + len(text)] = text
        return bytes(data)


# A file to copy as it is or with edits, the bytes to write, or a link to make.
Content = Path | Edited | bytes | Link


def is_same(one: Path, other: Path) -> bool:
    return one.samefile(other) or filecmp.cmp(one, other, shallow=False)


def place(files: Mapping[Path, Content], prefix: Path, plan: Plan) -> None:
    receipt: dict[str, tuple[int, ...]] = records.load(_RECEIPT) or {}
    others = {path for path in files if os.path.lexists(path) and receipt.get(_spelled(path)) != _mark(path)}
    # A link to a file that is about to be replaced will not hold what it does now.
    passing = {path for path in others if path.is_symlink() and not isinstance(files[path], Link)}
    passing = {path for path in passing if path.parent / os.readlink(path) in files}
    same = {path for path in others - passing if _holds(path, files[path])}
    guarded = _guarded(sorted(others - same), prefix, plan)
    if guarded:
        raise Error(
            "already-exists",
            f"installing would write over {guarded[0]}, which no install of this project wrote",
            also=", ".join(map(str, guarded[1:6])) + (", …" if guarded[6:] else ""),
            help="choose a --prefix apart from the sources, or move the file away",
        )
    try:
        for path, content in files.items():
            _partial(path).unlink(missing_ok=True)
            # A file that was already there, and may be a source, does not become an install's.
            if path not in same:
                _write(path, content)
                receipt[_spelled(path)] = _mark(path)
    finally:
        records.save(_RECEIPT, receipt)


def _guarded(paths: list[Path], prefix: Path, plan: Plan) -> list[Path]:
    """Those that an install may not replace. In a prefix that holds the project, any file may be a source."""
    if not paths or Path.cwd().is_relative_to(prefix.resolve()):
        return paths
    graph, packages = plan.graph, [Path(package.dir).resolve() for package in plan.context.packages]
    sources = {
        os.path.realpath(path) for path in {path for action in graph.actions for path in action.inputs}
    }
    # A compiler also searches the system's directories, and installing into those is usual.
    searched = [
        path
        for path in {path for action, *_ in graph.alike for path in action.command.search}
        if not os.path.isabs(path) or any(map(Path(path).is_relative_to, packages))
    ]
    public = [path for interface in plan.interfaces.values() for path in interface.settings.include_dirs]
    directories = tuple(os.path.join(os.path.realpath(path), "") for path in (*searched, *public))

    def is_source(path: str) -> bool:
        return path in sources or path.startswith(directories)

    return [
        path
        for path in paths
        if path.is_dir() or is_source(_spelled(path)) or is_source(os.path.realpath(path))
    ]


def _holds(path: Path, content: Content) -> bool:
    if isinstance(content, Link):
        return path.is_symlink() and os.readlink(path) == content.target
    if not path.is_file():
        return False
    if isinstance(content, bytes):
        return path.read_bytes() == content
    if isinstance(content, Edited):
        return path.read_bytes() == content.read_bytes()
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
        elif isinstance(content, Link):
            partial.symlink_to(content.target)
        else:
            _copy(content if isinstance(content, Edited) else Edited(content, ()), partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _copy(content: Edited, path: Path) -> None:
    shutil.copyfile(content.source, path)
    with path.open("r+b") as file:
        for offset, text in content.edits:
            file.seek(offset)
            file.write(text)
    shutil.copymode(content.source, path)


def _partial(path: Path) -> Path:
    """It is the same in every install, so that the next one removes what a killed one left."""
    return path.with_name(f"{path.name}.mcpy-part")


def _spelled(path: Path) -> str:
    """Where this name really is. If it is a link, that is the link's place and not its target's."""
    return os.path.join(os.path.realpath(path.parent), path.name)


def _mark(path: Path) -> tuple[int, ...]:
    found = path.lstat()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

"""Note what a build program reads through Python's own library, so that it runs again when that changes.

Python's audit events report the files that it opens, the directories that it lists and the commands that it
starts. What a command reads is unknown, so a program that starts one runs in every build.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from mcpy.base import layout
from mcpy.base.reads import Reads

_LIST_EVENTS = ("os.listdir", "os.scandir")
_OPEN_EVENTS = ("open", "sqlite3.connect")
_START_EVENTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork", "socket.connect")
# Reads by these modules are not the program's. mcpy notes its own, and an imported file counts once it is
# executed.
_IGNORED_MODULES = ("mcpy", "mcpy_rules", "importlib", "_frozen_importlib", "_frozen_importlib_external")

# While a program runs, this holds its reads and the directories of its code. It is global because an audit
# hook cannot be removed.
_running: list[tuple[Reads, tuple[str, ...]]] = []


@contextlib.contextmanager
def noted(reads: Reads, directories: Sequence[str]) -> Iterator[None]:
    _add_hook()
    _running.append((reads, tuple(os.path.join(os.path.abspath(directory), "") for directory in directories)))
    plain, os.environ.__class__ = type(os.environ), _NotingEnvironment
    try:
        yield
    finally:
        os.environ.__class__ = plain
        _running.pop()


class _NotingEnvironment(type(os.environ)):  # type: ignore[misc]
    def __getitem__(self, name: str) -> Any:
        if reads := _reads_of_caller():
            reads.env(name)
        return super().__getitem__(name)

    def __iter__(self) -> Any:
        if reads := _reads_of_caller():
            reads.distrust()
        return super().__iter__()


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if _running and event == "exec" and os.path.isfile(file := getattr(arguments[0], "co_filename", "")):
        _running[-1][0].watch(layout.shorten(file))
    if (
        not _running
        or event not in (*_OPEN_EVENTS, *_LIST_EVENTS, *_START_EVENTS)
        or not (reads := _reads_of_caller())
    ):
        return
    if event in _START_EVENTS:
        reads.distrust()
    elif not isinstance(arguments[0], int):  # A number is a file that is open already.
        path = layout.shorten(os.fsdecode(arguments[0] or "."))
        if event in _LIST_EVENTS:
            reads.listing(path)
        elif event != "open" or _may_read(arguments[2]):
            reads.watch(path)


def _may_read(flags: int) -> bool:
    """Whether a file that is opened with these flags can show what it held before."""
    return flags & os.O_ACCMODE != os.O_WRONLY and not flags & os.O_TRUNC


def _reads_of_caller() -> Reads | None:
    """Return the running program's reads if the program made the call, through any library. Else None."""
    reads, directories = _running[-1]
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module = frame.f_globals.get("__name__", "")
        if module != __name__ and module.partition(".")[0] in _IGNORED_MODULES:
            return None
        # The standard library's frozen modules have names such as `<frozen os>`.
        file = frame.f_code.co_filename
        if module != __name__ and file[0] != "<" and os.path.abspath(file).startswith(directories):
            break
    return reads

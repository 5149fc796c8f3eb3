"""Running code that is not mcpy's: packs and build programs."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import signal
import sys
from collections.abc import Iterator
from types import ModuleType

from mcpy.base import records
from mcpy.base.errors import Error

_ENGINE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class _Hung(SystemExit):
    """The timeout of a pack. It is no `Exception`, so that a pack's own retry loop does not swallow it."""


@contextlib.contextmanager
def blamed(code: str, who: str, help: str) -> Iterator[None]:
    """Turn a crash into an error that names `who`, and shows only the stack frames outside mcpy."""
    try:
        yield
    except Error:
        raise
    except (Exception, SystemExit) as crash:
        import traceback

        frames = [
            frame
            for frame in traceback.extract_tb(crash.__traceback__)
            if not frame.filename.startswith((_ENGINE, "<frozen", contextlib.__file__))
        ]
        places = "\n".join(f"{frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[-5:])
        cause = "".join(traceback.format_exception_only(type(crash), crash)).rstrip()
        raise Error(code, f"{who} failed", at=places, cause=cause, help=help) from None


def pack_blamed(name: str) -> contextlib.AbstractContextManager[None]:
    return blamed("pack-bug", f"the pack `{name}`", "report this to the pack's author")


@contextlib.contextmanager
def time_limit() -> Iterator[None]:
    """End a pack's import or probe that hangs."""
    text = os.environ.get("MCPY_PROBE_SECONDS", "")
    seconds = int(text) if text.isdecimal() and len(text) < 7 else 30

    def expire(*_: object) -> None:
        raise _Hung(f"it did not finish in {seconds} seconds; MCPY_PROBE_SECONDS allows more")

    before = signal.signal(signal.SIGALRM, expire)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


@contextlib.contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Keep stdout for results, whatever user code and the programs that it starts print."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


@contextlib.contextmanager
def no_bytecode() -> Iterator[None]:
    """Write no bytecode among the user's files. It would also hide an edit that keeps a file's time."""
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = before


def import_file(path: str) -> ModuleType:
    name = "mcpy_local_" + records.name_for(os.path.abspath(path))
    spec = importlib.util.spec_from_file_location(name, os.path.abspath(path))
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with no_bytecode():
        spec.loader.exec_module(module)
    return module


def loaded_files() -> list[str]:
    """Return the files of the loaded modules that are not part of Python: mcpy, packs, and their imports.

    An installed mcpy or click is only ever replaced whole, so its `__init__.py` stands for its other files.
    """
    files = {
        name: file
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in sys.stdlib_module_names
        if isinstance(file := getattr(module, "__file__", None), str)
    }
    return [
        file
        for name, file in files.items()
        if not (name.startswith(("mcpy.", "click.")) and "/site-packages/" in file)
    ]

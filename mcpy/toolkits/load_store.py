"""The projects that `mcpy.load` builds in. Each variant of a module has its own receipt and snapshots."""

import contextlib
import os

from mcpy.base import layout, records
from mcpy.platform import locks

_LOCK = ".lock"


def home() -> str:
    return os.path.join(layout.home(), "load")


def receipt(project: str, variant: object) -> str:
    return f"{project}/{layout.TARGET}/{layout.STATE}/import-{records.digest(variant)[:16]}"


class Using:
    """A context manager that holds a project's lock, and dates the use of the project and of a receipt."""

    def __init__(self, project: str, receipt: str) -> None:
        self._project, self._receipt = project, receipt

    def __enter__(self) -> None:
        while True:
            os.makedirs(self._project, exist_ok=True)
            self._lock = os.open(f"{self._project}/{_LOCK}", os.O_RDWR | os.O_CREAT, 0o666)
            locks.lock_file(self._lock, wait=True)
            if os.fstat(self._lock).st_nlink:  # Otherwise `gc` has removed the project meanwhile.
                return
            os.close(self._lock)

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # A build that failed has left no receipt.
            os.utime(self._lock)
            os.utime(self._receipt)
        os.close(self._lock)


def drop_unused_since(moment: float) -> None:
    """Remove the variants, and then the projects, that no process has loaded since then, or holds now."""
    from pathlib import Path

    from mcpy.base import snapshots

    for lock in Path(home()).glob(f"*-{'[0-9a-f]' * 16}/{_LOCK}"):
        project, state = lock.parent, lock.parent / layout.TARGET / layout.STATE
        with open(lock, "r+b") as file:
            if not state.is_dir() or project.is_symlink() or not locks.lock_file(file.fileno(), wait=False):
                continue
            for old in [path for path in state.glob("import-" + "?" * 16) if path.stat().st_mtime <= moment]:
                if snapshots.remove_unused(f"{old}{snapshots.SUFFIX}"):
                    records.remove(str(old))
                    records.remove(f"{old}{snapshots.SUFFIX}")
            if lock.stat().st_mtime <= moment and not any(state.glob("import-*")):
                records.remove(str(project))

"""Freeing what no project has used lately."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from pathlib import Path

from mcpy.base import layout, records
from mcpy.toolkits import installing, store, wheels

_DAY = 24 * 60 * 60


def idle_parts(days: int) -> list[store.Installed]:
    """Those that nothing has installed, asked for or built with for so long."""
    since = time.time() - days * _DAY
    in_use: set[str] = set()
    for note in store.users().glob("*"):
        build_lock, directories = records.load(str(note)) or ("", ())
        if _time(build_lock) > since:
            in_use.update(map(os.path.basename, directories))
        elif not os.path.exists(build_lock):
            records.remove(str(note))
    return [
        each
        for each in store.installed()
        if each.dir.name not in in_use
        if max(_time(each.dir / store.RECORD), _time(store.lock_file(each.dir))) <= since
    ]


def drop_unused_packages() -> None:
    with installing.packages_held(alone=True):
        parts = store.installed()
        # No install is running, so these are what killed ones left.
        for leftover in store.home().glob(".*.part-*"):
            records.remove(str(leftover))
        used = {wheels.place(each) for part in parts for each in part.part.components}
        # rattler names a package's directory, and its lock, as it names the package's record in a prefix.
        names = {record.stem for part in parts for record in part.dir.glob("conda-meta/*.json")}
        used.update(store.packages("conda") / f"{name}{end}" for name in names for end in ("", ".lock"))
        for path in set(store.packages("").glob("[!.]*/*")) - used:
            # Moved first, so that a kill leaves no half of a package for an install to trust.
            store.home().mkdir(exist_ok=True)
            os.replace(path, aside := store.home() / f".{path.name}.part-removed")
            records.remove(str(aside))


def drop_old_modules(days: int) -> None:
    for path in Path(layout.home(), "modules").glob("*"):
        if _time(path) <= time.time() - days * _DAY:
            records.remove(str(path))


def size_on_disk() -> int:
    """A file with several links counts once."""
    return sum({status.st_ino: status.st_size for status in _files(layout.home())}.values())


def _files(top: str) -> Iterator[os.stat_result]:
    for directory, _, names in os.walk(top):
        paths = (os.path.join(directory, name) for name in names)
        yield from map(os.stat, filter(os.path.isfile, paths))


def _time(path: str | Path) -> float:
    return os.path.getmtime(path) if os.path.exists(path) else 0

"""Frees the parts of the store that no project has used lately.

MCPY_HOME may hold other people's files, so a file is deleted only if its contents show that it is mcpy's.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from mcpy.base import layout, records
from mcpy.toolkits import (
    header_store,
    install_parts,
    load_store,
    package_cache,
    pch_store,
    store,
    usage_notes,
)

_DAY = 24 * 60 * 60
# This matches the scratch directory of an install, or a part that is being removed.
_LEFTOVER = re.compile(r"\..+-[0-9a-f]{12}\.part-\w+")


def idle_parts(days: int) -> list[store.InstalledPart]:
    """Return the parts that nothing has installed, asked for or built with for so many days."""
    since = time.time() - days * _DAY
    in_use = {
        name
        for user in usage_notes.users()
        if user.is_build and _mtime(user.path) > since
        for name in user.parts
    }
    return [
        installed
        for installed in store.installed()
        if installed.dir.name not in in_use and installed.dir == store.directory_of(installed.part)
        if max(_mtime(installed.dir / store.RECORD), _mtime(store.lock_file(installed.dir))) <= since
    ]


def prefixes_by_part() -> dict[str, str]:
    """Map the directory name of each part that installed files need to a prefix that holds such files."""
    return {
        name: os.path.dirname(user.path)
        for user in usage_notes.users()
        if not user.is_build
        for name in user.parts
    }


def drop_unused_packages() -> None:
    with install_parts.packages_held(alone=True):
        # No install is running, so these are leftovers of killed installs.
        for leftover in store.home().glob(".*.part-*"):
            if _LEFTOVER.fullmatch(leftover.name):
                records.remove(str(leftover))
        used = {path for part in store.installed() for path in package_cache.used_by(part)}
        for path in set(package_cache.unpacked()) - used:
            package_cache.remove(path)
    usage_notes.drop_stale()


def drop_old_caches(days: int) -> None:
    """Remove the headers, standard modules and builds of `mcpy.load` that were not used for so many days."""
    for cache in (pch_store, header_store, load_store):
        cache.drop_unused_since(time.time() - days * _DAY)
    for path in Path(layout.home(), "modules").glob("[0-9a-f]" * 32):
        if _mtime(path) <= time.time() - days * _DAY:
            match records.load_any_format(str(path)):
                case (dict(), bytes()):
                    records.remove(str(path))


def size_on_disk() -> int:
    """Return the size of all that could be freed. A file with several links counts once."""
    caches = (Path(cache.home()) for cache in (pch_store, header_store, load_store))
    tops = (store.home(), store.packages(""), Path(layout.home(), "modules"), *caches)
    return sum({status.st_ino: status.st_size for top in tops for status in _files(top)}.values())


def _files(top: Path) -> Iterator[os.stat_result]:
    for directory, _, names in os.walk(top):
        paths = (os.path.join(directory, name) for name in names)
        yield from map(os.stat, filter(os.path.isfile, paths))


def _mtime(path: str | Path) -> float:
    return os.path.getmtime(path) if os.path.exists(path) else 0

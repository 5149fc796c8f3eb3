"""The walk over the shared libraries that a file loads. Installs and wheels each choose which to take."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from mcpy.binaries import elf
from mcpy.platform import libraries


class Binary(NamedTuple):
    """A program or a shared library that the walk has reached."""

    path: str
    # The file that loads it asks for it by this name. The name is empty for the file where the walk began.
    asked_as: str
    # `shipped` is the file to hand out in place of `path`, and `dynamic` has that file's dynamic entries.
    shipped: str
    dynamic: elf.Dynamic
    # This maps the name of each library that it loads to a path, which is empty if the library was not found.
    loads: dict[str, str]
    # This is true if the file is no target of the build.
    is_foreign: bool


def walk(
    start: str,
    targets: Mapping[str, str],
    takes: Callable[[str, str], bool],
    known: Mapping[str, str] | None = None,
) -> Iterator[Binary]:
    """Yield the file `start`, and then each library that is loaded and that the caller `takes`.

    `takes` is given a library's name and path, and must not accept a library twice. `targets` maps the real
    path of each of the build's own files to the file to ship. `known` has paths for libraries that no run
    path leads to.
    """

    def visit(path: str, asked_as: str, inherited: Sequence[str]) -> Iterator[Binary]:
        shipped, here = targets.get(os.path.realpath(path)), os.path.dirname(path)
        if not (own := elf.dynamic(path)):
            return
        dynamic = elf.dynamic(shipped or path) or own
        searched = [*own.directories(here), *inherited]
        loads = {name: _find(name, searched, known or {}) for name in dynamic.needed}
        if not shipped:
            opened = libraries.opened_by(path, [here, *own.directories(here)])
            loads |= {name: found for name, found in opened.items() if not loads.get(name)}
        yield Binary(path, asked_as, shipped or path, dynamic, loads, is_foreign=not shipped)
        for name, found in loads.items():
            if found and takes(name, found):
                yield from visit(found, name, searched)

    return visit(start, "", [])


def with_libraries(paths: Iterable[str], wanted: Callable[[str], bool]) -> list[str]:
    """Return `paths`, and then each `wanted` library that they load, directly or through another such."""
    found = {os.path.realpath(path): path for path in paths}

    def takes(_: str, path: str) -> bool:
        is_new = os.path.realpath(path) not in found and wanted(path)
        found.update({os.path.realpath(path): path} if is_new else {})
        return is_new

    for path in [*found.values()]:
        list(walk(path, {}, takes))
    return [*found.values()]


def _find(name: str, directories: Sequence[str], known: Mapping[str, str]) -> str:
    places = [*(os.path.join(directory, name) for directory in directories), known.get(name, "")]
    return next(map(os.path.abspath, filter(os.path.isfile, [name] if "/" in name else places)), "")

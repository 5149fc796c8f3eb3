"""What goes into the snapshot that Python imports from, and which libraries stay outside it."""

from __future__ import annotations

import os
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mcpy.base import layout, snapshots
from mcpy.base.layout import BuildDir
from mcpy.binaries import elf, loader
from mcpy.build_on_import.package_files import PackageFiles
from mcpy.model.summary import Goal

# In a snapshot, the first mirrors the build directory, and the second has files by their names in a wheel.
_BUILT, SITE = "built", "site"


def take_snapshot(directory: str, build: BuildDir, goals: Sequence[Goal], package: PackageFiles) -> str:
    """Copy all that may be loaded. The copies keep their places, so that relative run paths still hold."""
    loaded = [path for goal in goals for path in (str(goal.path), *goal.run_time_files)]
    wanted = {f"{_BUILT}/{os.path.relpath(path, build.path)}": path for path in _files_under(loaded)}
    wanted |= {f"{SITE}/{name}": path for name, path in package.paths.items()}
    copies, links, inside = {}, {}, f"{os.path.realpath(build.path)}/"
    for name, path in wanted.items():
        if not (real := os.path.realpath(path)).startswith(inside):
            links[name] = real
            continue
        copies[copy := f"{_BUILT}/{real.removeprefix(inside)}"] = real
        if copy != name:
            links[name] = os.path.relpath(copy, os.path.dirname(name))
    texts = {f"{SITE}/{name}": text for name, text in package.texts.items()}
    with tempfile.TemporaryDirectory(dir=build.state) as scratch:
        for file, patched, soname in _with_unique_names(goals, Path(scratch)):
            copies[copy := f"{_BUILT}/{file.removeprefix(inside)}"] = patched
            if soname:
                links[f"{os.path.dirname(copy)}/{soname}"] = os.path.basename(copy)
        return snapshots.take(directory, copies, links, texts)


def _with_unique_names(goals: Sequence[Goal], scratch: Path) -> Iterator[tuple[str, str, str]]:
    """Yield each file, a copy in which the build's libraries have unique names, and its own such name.

    The process may have loaded other libraries of the same names: another package's, or an earlier build's.
    """
    if not any(goal.kind == "shared" for goal in goals):
        return
    from mcpy.binaries import patchelf
    from mcpy.wheels import unique_names

    dynamics = {
        file: found for goal in goals if (found := elf.dynamic(file := os.path.realpath(str(goal.path))))
    }
    shared = {os.path.realpath(str(goal.path)) for goal in goals if goal.kind == "shared"}
    renamed = unique_names.choose({dynamics[file].soname: file for file in shared & dynamics.keys()}, "")
    for file, dynamic in dynamics.items():
        soname, by_path = (
            renamed[dynamic.soname] if file in shared else "",
            set(dynamic.needed) - renamed.keys(),
        )
        patched = patchelf.patched(
            Path(file), scratch, dynamic.run_path, left_alone=by_path, renamed=renamed, soname=soname
        )
        yield file, str(patched), soname


def outside_libraries(goals: Iterable[Goal], sites: Iterable[str]) -> dict[str, str]:
    """Return the paths, by name, of the libraries that these goals load, and that no package manager owns."""
    own = {os.path.realpath(str(goal.path)): str(goal.path) for goal in goals}
    packaged = tuple(f"{os.path.realpath(place)}/" for place in (f"{layout.home()}/toolkits", *sites))
    found: dict[str, str] = {}

    def takes(name: str, path: str) -> bool:
        real = os.path.realpath(path)
        is_new = name not in found and real not in own and not real.startswith(packaged)
        if is_new:
            found[name] = path
        return is_new

    for file in own:
        deque(loader.walk(file, own, takes))
    return found


def copy_of(goal: Goal, build: BuildDir, snapshot: str) -> str:
    return f"{snapshot}/{_BUILT}/{os.path.relpath(str(goal.path), build.path)}"


def _files_under(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        is_tree = os.path.isdir(path) and not os.path.islink(path)
        yield from (str(file) for file in Path(path).rglob("*") if not file.is_dir()) if is_tree else [path]

"""The files that `inspect` and `diff` read: those that the user names, a wheel's, or a build's."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.binaries import loader
from mcpy.install.origins import Origins
from mcpy.install.places import NOWHERE
from mcpy.packs.read_device_code import device_code
from mcpy.plan.planner import Plan

# A wheel's entries with these endings hold no device code.
_OF_PYTHON = (".py", ".pyi", ".pyc", "/")


class BuiltFile(NamedTuple):
    # A wheel's file is shown after the wheel's path, as if that were a directory.
    shown: str
    path: str
    # This is true for a wheel's file that may be anything at all.
    may_be_data: bool = False


def is_wheel(path: str) -> bool:
    return path.endswith(".whl")


def opened(paths: Iterable[str]) -> Iterator[BuiltFile]:
    """Yield these files, each wheel replaced by its own. Such a file lasts only until the next one."""
    for path in paths:
        yield from _of_wheel(path) if is_wheel(path) else [BuiltFile(path, path)]


def _of_wheel(path: str) -> Iterator[BuiltFile]:
    try:
        with zipfile.ZipFile(path) as wheel, tempfile.TemporaryDirectory(prefix="mcpy-") as scratch:
            for member in (each for each in wheel.infolist() if not each.filename.endswith(_OF_PYTHON)):
                with wheel.open(member) as source, open(f"{scratch}/file", "wb") as copy:
                    shutil.copyfileobj(source, copy, 1 << 20)
                yield BuiltFile(f"{path}/{member.filename}", copy.name, may_be_data=True)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        problem, help = "this wheel is cut short or damaged", "build or fetch it again"
        raise Error("file-invalid", problem, at=path, cause=str(error), help=help) from None


def of_goals(plan: Plan, needed: list[str]) -> list[str]:
    """Return the built files of just these goals, with their files of device code alone.

    The shared libraries that they load count too, if a dependency within the project has those.
    """
    build, graph = plan.context.config.dir, plan.graph
    paths = [str(goal.path) for goal in map(plan.summary.goals.__getitem__, needed) if goal.path]
    own = {path for key in needed for path in graph.aliases[build.alias("goal", key)]}
    for action in graph.actions:
        if action.role == "artifact" and action.stamp in own:
            for path in (path for path in action.outputs if not path.startswith(f"{build.path}/obj/")):
                with contextlib.suppress(Error, IsADirectoryError):  # Most are data, which no pack reads.
                    found = device_code(path, [*plan.context.packs.loadable()])
                    if any(code.bytes for images in found.values() for _, code in images):
                        paths.append(path)
    origins = Origins(plan.context, NOWHERE, bundle=False)
    of_targets = {os.path.realpath(goal.path) for goal in plan.summary.goals.values() if goal.path}

    def is_of_a_dependency(path: str) -> bool:
        return origins.is_copied(path) and os.path.realpath(path) not in of_targets

    return loader.with_libraries(map(os.path.abspath, paths), is_of_a_dependency)

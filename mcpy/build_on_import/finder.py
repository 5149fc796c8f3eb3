"""The import hook of an editable install. The install holds copies of this file and of `client.py`."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder, SourceFileLoader

from . import client

TYPE_CHECKING = False  # This file is imported whenever Python starts.
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

# These are in the command lines with which multiprocessing and joblib start their workers.
_OF_A_FORK_SERVER = "multiprocessing.forkserver"
_OF_WORKERS = ("--multiprocessing-fork", _OF_A_FORK_SERVER, "loky.backend.popen_loky")


class Finder:
    """An import finder that builds before a project's first import, and then finds the built modules."""

    def __init__(
        self,
        tops: Sequence[str],
        packages: Sequence[str],
        job: Mapping[str, Any],
        env: Mapping[str, str | None],
    ) -> None:
        """`packages` are the paths of those `tops` that are among the project's sources."""
        self._tops, self._packages, self._job, self._env = tops, packages, job, env
        self._answer: dict[str, Any] = {}

    def find_spec(self, name: str, path: Sequence[str] | None = None, _: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._tops or self._is_in_another_copy(name, path):
            return None
        if not self._answer:
            self._answer = self._build()
            sys.path.append(self._answer["site"])
        if file := self._answer["modules"].get(name):
            self._refuse_hidden_libraries()
            spec = ModuleSpec(name, ExtensionFileLoader(name, file), origin=file)
            spec.has_location = True
            return spec
        # A namespace package spans sys.path by itself. A regular package needs its built directory added.
        built = os.path.join(self._answer["site"], *name.split("."))
        found = PathFinder.find_spec(name, path) if os.path.isdir(built) else None
        if not found or not found.origin or not found.submodule_search_locations:
            return None
        found.submodule_search_locations.append(built)
        if name in self._answer["with_resources"]:
            found.loader = _MergedResourcesLoader(name, found.origin, found.submodule_search_locations)
        return found

    def _is_in_another_copy(self, name: str, path: Sequence[str] | None) -> bool:
        """Whether Python takes this package, or this module's, from elsewhere, as PYTHONPATH can make it."""
        if name.partition(".")[0] not in map(os.path.basename, self._packages):
            return False
        if path is not None and not any(map(self._is_own, path)):
            return True
        found = PathFinder.find_spec(name, path)
        return bool(
            found and found.origin and found.submodule_search_locations and not self._is_own(found.origin)
        )

    def _is_own(self, path: str) -> bool:
        places = filter(None, (*self._packages, self._job["stubs"], self._answer.get("site")))
        return any(
            f"{spell(path)}/".startswith(f"{spell(place)}/")
            for place in places
            for spell in (os.path.abspath, os.path.realpath)
        )

    def _refuse_hidden_libraries(self) -> None:
        """Raise an error if a library of a dependency's would give way to a loaded one of the same name."""
        target = os.path.dirname(os.path.dirname(self._job["receipt"]))
        for name, path in self._answer["libraries"].items():
            if path.startswith((f"{self._job['project']}/", f"{target}/")) and (
                other := _namesake(name, path)
            ):
                raise client.BuildError(
                    f"this process has loaded {other}, which would stand in for {path}:"
                    " link one of them statically, or install a wheel, whose libraries have unique names"
                )

    def _build(self) -> dict[str, Any]:
        job = client.for_environment(self._job, sys.prefix, client.sites())
        return _of_the_job(job["receipt"]) or self._current(job)

    def _current(self, job: Mapping[str, Any]) -> dict[str, Any]:
        if os.environ.get(client.REBUILD) != "0":
            return client.built(job, self._env)
        # Some installers do not say which environment they build for.
        for receipt in (job["receipt"], client.for_environment(self._job, "", [])["receipt"]):
            if (answer := client.read_record(receipt).get("answer")) and client.hold(answer["snapshot"]):
                return dict(answer)
        raise client.BuildError(f"{job['project']} has not been built, and {client.REBUILD} is 0")


def _namesake(name: str, path: str) -> str:
    """Return a loaded library that has this name, and other contents than `path`, or an empty string."""
    import filecmp

    with open("/proc/self/maps", "rb") as file:
        mapped = {os.fsdecode(line.split(maxsplit=5)[-1].strip()) for line in file}
    for other in mapped:
        link = os.path.join(os.path.dirname(other), name)
        if os.path.realpath(link) == other and not filecmp.cmp(other, path, shallow=False):
            return other
    return ""


def _of_the_job(receipt: str) -> dict[str, Any]:
    """If this process is a worker, return the answer that the process which started it has imported, if any.

    Other children, such as a test run that a notebook starts, are meant to see the sources as they are now.
    """
    line, starters = " ".join(sys.orig_argv), [os.getppid()]
    is_later_rank = os.environ.get("LOCAL_RANK", "0") != "0"
    if not is_later_rank and not any(mark in line for mark in _OF_WORKERS):
        return {}
    import contextlib
    import glob

    with contextlib.suppress(OSError):  # The starter may have ended.
        if _OF_A_FORK_SERVER in line:
            with open(f"/proc/{os.getppid()}/stat", "rb") as file:
                starters.append(int(file.read().rpartition(b")")[2].split()[1]))
    # A process holds its snapshot by an open file in it.
    for path in (path for process in starters for path in glob.glob(f"/proc/{process}/fd/*")):
        with contextlib.suppress(OSError):  # The file may have been closed.
            snapshot = os.path.dirname(os.readlink(path))
            if snapshot.startswith(f"{os.path.realpath(receipt)}.") and client.hold(snapshot):
                return client.read_record(f"{snapshot}/answer")
    return {}


class _MergedResourcesLoader(SourceFileLoader):
    """A loader that shows `importlib.resources` a package's built files among its source files."""

    def __init__(self, name: str, path: str, directories: Sequence[str]) -> None:
        super().__init__(name, path)
        self._directories = directories

    def get_resource_reader(self, name: str | None = None) -> Any:
        from importlib.readers import MultiplexedPath
        from pathlib import Path
        from types import SimpleNamespace

        directories = [*map(Path, self._directories)]

        class Both(MultiplexedPath):
            # Before Python 3.12, the inherited method goes only one level down.
            def joinpath(self, *parts: Any) -> Any:
                places = [directory.joinpath(*parts) for directory in directories]
                found = [place for place in places if place.exists()]
                return MultiplexedPath(*found) if found[1:] and found[0].is_dir() else (found or places)[0]

            def __truediv__(self, child: Any) -> Any:
                return self.joinpath(child)

        return SimpleNamespace(files=lambda: Both(*directories))

"""Which of the files that a build used are copied into a prefix, and which are left where they are."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase
from pathlib import Path

from mcpy.base import layout
from mcpy.install.places import Places
from mcpy.plan.context import PlanContext
from mcpy.platform import libraries
from mcpy.resolve.package import Package


class Origins:
    def __init__(self, context: PlanContext, places: Places, *, bundle: bool) -> None:
        self.places, self.bundle = places, bundle
        self.build = os.path.abspath(context.config.dir.path)
        self._installed = {os.path.realpath(places.root / name) for name in (places.libdir, "include")}
        self._trees = {self.build, *(os.path.abspath(p.dir) for p in context.packages if _is_local(p))}
        self._store = os.path.abspath(layout.home())
        self._drivers = [pattern for pack in context.packs.loadable() for pattern in pack.driver_libraries]

    def is_in_project(self, path: str) -> bool:
        """Whether `path` is in the build directory or the sources, which the prefix must not depend on."""
        whole = Path(os.path.abspath(path))
        for directory in (whole, *whole.parents):
            if str(directory) in self._trees:
                return not _is_system_path(str(whole))
            # People keep the store or an environment inside a project, but those hold installed software.
            if str(directory) == self._store or any(
                os.path.exists(directory / mark) for mark in ("pyvenv.cfg", "conda-meta")
            ):
                break
        return False

    def is_driver(self, path: str) -> bool:
        """Whether `path` is a driver's library, or a stub for one. Each machine must load its own."""
        directory, name = os.path.split(path)
        stub = os.path.basename(directory) == layout.STUBS and libraries.is_shared(name)
        return stub or any(fnmatchcase(name, pattern) for pattern in self._drivers)

    def is_installed(self, path: str) -> bool:
        """Whether `path` is the prefix's `lib` or `include`, or a file that is already in one of them."""
        return os.path.realpath(path if os.path.isdir(path) else os.path.dirname(path)) in self._installed

    def is_copied(self, path: str) -> bool:
        """Whether `path` is copied into the prefix."""
        if self.is_driver(path):
            return False
        return self.is_in_project(path) or (
            self.bundle and os.path.exists(path) and not _is_system_path(path)
        )

    def is_left_outside(self, path: str) -> bool:
        """Whether the prefix works only on a machine that has this same file or directory."""
        special = _is_system_path(path) or self.is_driver(path) or self.is_installed(path)
        return os.path.exists(path) and not special and not self.is_copied(path)


def _is_local(package: Package) -> bool:
    """Whether `package` comes with the project, as opposed to being found on the machine."""
    foreign = package.foreign
    if foreign is None or foreign.build:
        return True
    return foreign.source == "prebuilt" and not os.path.isabs(foreign.location)


def _is_system_path(path: str) -> bool:
    """Whether the system's packages provide `path`, where compilers and the loader look by default."""
    spellings = (os.path.normpath(path), os.path.realpath(path))
    return any(
        libraries.is_system(spelling) or libraries.is_system_header(spelling) for spelling in spellings
    )

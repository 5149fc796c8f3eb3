"""A copy of a project for CMake to configure, since projects write into their sources.

The copy lies under a directory that stands for `/`. No link there leads to a real file while CMake runs, so
what the project reaches outside itself, by `..` or through a link, is copied too once CMake has named it.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from mcpy.base import layout, records

# A directory with one of these files is a build directory or a virtual environment.
_NOT_SOURCES = ("CMakeCache.txt", layout.STATE, "pyvenv.cfg")
# These directories are linked and not copied: they are large, and git only ever adds files to them.
_GIT_OBJECTS = re.compile(r".*/\.git/(modules/.+/)?(objects|lfs)")
_DEEPEST = 200


class Mirror:
    def __init__(self, root: str, top: Path) -> None:
        self._root, self._top = root, str(top)
        self.source = Path(self._top + root)
        # The real files and directories that are copied whole, and the directories that need only exist.
        self._copied = {
            root,
            *(
                f"{ancestor}/.git"
                for ancestor in layout.ancestors(root)
                if os.path.exists(f"{ancestor}/.git")
            ),
        }
        self._directories: set[str] = set()

    def make(self) -> None:
        """Delete the copy, and make it afresh."""
        records.remove(self._top)
        for directory in self._directories:
            os.makedirs(self._top + directory, exist_ok=True)
        for path in sorted(self._copied):
            os.makedirs(self._top + os.path.dirname(path), exist_ok=True)
            self._copy(path)

    def widen(self, named: Iterable[str]) -> bool:
        """Add the real files behind the paths `named` to the next copy. Return whether any was missing."""
        count = len(self._copied) + len(self._directories)
        for path in (path for path in named if path.startswith(self._top + "/") and _may_be_path(path)):
            real = path.removeprefix(self._top)
            for matched in [real, *(glob.glob(real) if "*" in real or "?" in real else ())]:
                self._take(matched)
        return len(self._copied) + len(self._directories) > count

    def _take(self, path: str) -> None:
        """Mark `path` and the links leading to it for copying. A file yet to be written needs its parent."""
        steps = [
            os.path.join(os.path.realpath(parent.parent), parent.name)
            for parent in (Path(path), *Path(path).parents)
        ]
        links = {step for step in steps if os.path.islink(step)}
        real = os.path.realpath(path)
        if os.path.exists(real):
            self._copied.update(filter(self._is_missing, (*links, real)))
        elif os.path.isdir(parent := os.path.dirname(real)):
            self._copied.update(filter(self._is_missing, links))
            self._directories.update(filter(self._is_missing, [parent]))

    def _is_missing(self, path: str) -> bool:
        return path not in layout.ancestors(self._root) and self._copied.isdisjoint(
            [path, *layout.ancestors(path)]
        )

    def link_surroundings(self) -> None:
        """Once CMake has run, link to the real entries above the project, so that `..` leads where it did."""
        for directory in layout.ancestors(self._root)[:-1]:
            with contextlib.suppress(PermissionError):
                for name in os.listdir(directory):
                    if not os.path.lexists(link := f"{self._top}{directory}/{name}"):
                        os.symlink(f"{directory}/{name}", link)

    def _copy(self, path: str) -> None:
        copy = self._top + path
        if os.path.islink(copy) or path == os.path.dirname(self._top):  # That is the scratch directory.
            return
        if os.path.islink(path):
            os.symlink(os.path.relpath(os.path.realpath(path), os.path.dirname(path)), copy)
        elif _GIT_OBJECTS.fullmatch(path):
            os.symlink(path, copy)
        elif os.path.isfile(path):
            if not os.path.exists(copy) and os.access(path, os.R_OK):
                shutil.copy2(path, copy)
        elif os.path.isdir(path) and (path in self._copied or not _is_generated(path)):
            os.makedirs(copy, exist_ok=True)
            for name in os.listdir(path) if os.access(path, os.R_OK) else ():
                self._copy(os.path.join(path, name))


def _is_generated(directory: str) -> bool:
    return any(os.path.exists(f"{directory}/{mark}") for mark in _NOT_SOURCES)


def _may_be_path(text: str) -> bool:
    """CMake's trace also has long texts that only start with a path, such as a compiler's output."""
    return "\0" not in text and "\n" not in text and text.count("/") <= _DEEPEST

"""Rewriting the paths in a command as a manifest spells them, with no path of this machine."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from mcpy.lang import placeholders
from mcpy.platform.libraries import unversioned

GEN, DIR = "${gen}", "${package.dir}"


class Paths(NamedTuple):
    source: str
    build: str
    # The directory that stands for `/` above `source`, if that is a copy.
    mirror: str = ""
    # The targets' files, each with its target's name.
    built: Mapping[str, str] = {}
    # Files that configuring wrote among the sources.
    written: frozenset[str] = frozenset()
    # What these files and directories hold is a dependency's, even if they lie inside the project.
    foreign: tuple[str, ...] = ()
    # This maps CMake's name for each target to the manifest's.
    names: Mapping[str, str] = {}

    def target_of(self, path: str) -> str | None:
        """Return the name of the target whose file is `path`. A shared library's name may have a version."""
        path = os.path.normpath(path)
        return self.built.get(path) or self.built.get(unversioned(path))

    def path(self, path: str, base: str) -> str | None:
        """Return `path` as a manifest's path keys spell it, or None if it is outside the project."""
        path = os.path.normpath(os.path.join(base, path))
        if name := self.target_of(path):
            return f"${{target.{name}}}"
        for directory in (self.build, *([self.source] if path in self.written else [])):
            if is_within(path, directory):
                return GEN + placeholders.escape(path.removeprefix(directory))
        if is_within(path, self.source) or (self.mirror and is_within(path, self.mirror)):
            return placeholders.escape(os.path.relpath(path, self.source))
        return None

    def is_foreign(self, path: str) -> bool:
        return any(is_within(unversioned(os.path.normpath(path)), top) for top in self.foreign)

    def word(self, word: str) -> str:
        """Return any other text as a manifest spells it, with placeholders for the paths in it."""
        if self.target_of(word):
            return self.path(word, "/") or word
        tops = "|".join(re.escape(top) for top in (self.build, self.source, self.mirror) if top)

        def spelled(found: re.Match[str]) -> str:
            path = self.path(found[0], "/") or ""
            path = path if path.startswith("${") else f"{DIR}/{path}".removesuffix("/.")
            return path + ("/" if found[0].endswith("/") else "")

        return re.sub(rf"(?:{tops})(?![\w.-])[^\s\"',;:\\]*", spelled, placeholders.escape(word))


def is_within(path: str, directory: str) -> bool:
    return f"{path}/".startswith(f"{directory}/")

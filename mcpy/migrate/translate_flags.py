"""Translating compile and link flags into settings. CMake's and mcpy's are read alike, to compare them."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from mcpy.configure.registry import Packs
from mcpy.migrate.ask_packs import adopt
from mcpy.migrate.paths import Paths
from mcpy.packs.hook_results import Setting
from mcpy.platform import libraries

# This matches an absolute path in a flag, other than a device. Project paths are already placeholders.
_MACHINE_PATH = re.compile(r"(?:^-[A-Za-z]+|^|[=,])(/(?!dev/)[^,]+)")


class Translator:
    def __init__(
        self, packs: Packs, paths: Paths, base: str, outside: Callable[[str], Setting | None]
    ) -> None:
        """Commands run in `base`. `outside` returns the setting that replaces a path outside the project."""
        self._packs, self._paths, self._base, self._outside = packs, paths, base, outside
        self.compile = functools.cache(self._compile)

    def link(self, words: Sequence[str]) -> list[Setting]:
        settings: list[Setting] = []
        rest = []
        for word in words:
            if name := self._paths.target_of(os.path.join(self._base, word)):
                settings.append(("deps", (name,)))
            elif not word.endswith(".o") and word != "-o":
                rest.append(word)
        return list(dict.fromkeys([*settings, *self._spelled(adopt(self._packs, "link", rest).settings)]))

    def _compile(self, language: str, words: tuple[str, ...]) -> list[Setting]:
        return list(dict.fromkeys(self._spelled(adopt(self._packs, language, words).settings)))

    def _spelled(self, settings: Iterable[Setting]) -> Iterator[Setting]:
        for key, value in settings:
            if not isinstance(value, tuple) or key == "deps":
                yield key, value
            elif key == "include_dirs":
                yield from self._directory(value[0])
            elif key == "libs" and "/" in value[0]:
                yield from self._library(value[0])
            else:
                if value[0] == "-include" and os.path.isfile(header := os.path.join(self._base, value[-1])):
                    value = (value[0], os.path.normpath(header))
                words = tuple(map(self._paths.word, value))
                found = (path for word in words if key != "defines" for path in _MACHINE_PATH.findall(word))
                if path := next(filter(os.path.exists, found), None):
                    yield from filter(None, [None if libraries.is_system(path) else self._outside(path)])
                else:
                    yield key, words

    def _directory(self, path: str) -> Iterator[Setting]:
        own = self._paths.path(path, self._base)
        if own and not self._paths.is_foreign(os.path.join(self._base, path)):
            yield "include_dirs", (own,)
        elif os.path.normpath(path) not in (libraries.SYSTEM_HEADERS, "/usr/local/include"):
            yield from adopt(self._packs, "include", [path]).settings or filter(None, [self._outside(path)])

    def _library(self, path: str) -> Iterator[Setting]:
        whole, name = os.path.normpath(os.path.join(self._base, path)), libraries.name_of(path)
        if self._paths.path(whole, "/") and not self._paths.is_foreign(whole):
            yield "libs", (self._paths.word(whole),)
        elif name and libraries.is_system(whole):
            file = os.path.basename(whole)
            # `-lNAME` takes a shared library first, and never one with a version in its name.
            is_plain = libraries.in_system(name).endswith(f"/{file}")
            yield "libs", (name if is_plain else f":{file}",)
        else:
            yield from filter(None, [self._outside(whole)])

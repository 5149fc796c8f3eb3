"""Reading how CMake compiles each source of a target, and what a library gives those who link it."""

from __future__ import annotations

import itertools
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mcpy.cfamily import syntax
from mcpy.configure.registry import Packs
from mcpy.migrate import ask_packs
from mcpy.migrate.cmake_files import written_as
from mcpy.migrate.cmake_project import CMakeProject
from mcpy.migrate.found_project import FoundProject, FoundSource
from mcpy.migrate.ordering import Namesakes
from mcpy.migrate.paths import GEN, Paths
from mcpy.migrate.translate_flags import Translator
from mcpy.packs.hook_results import Setting

_PCH = "cmake_pch"
_BEFORE_PCH = ("-include", "-include-pch", "-Winvalid-pch")


class Usage(NamedTuple):
    """The settings that a library's users get."""

    compile: list[Setting]
    link: list[Setting]
    for_some_languages: list[Setting]


class Sources:
    def __init__(
        self,
        configured: CMakeProject,
        packs: Packs,
        paths: Paths,
        translator: Translator,
        project: FoundProject,
    ) -> None:
        self._configured, self._packs, self._paths, self._translator, self._project = (
            configured,
            packs,
            paths,
            translator,
            project,
        )
        self._namesakes = Namesakes([suffix for pack in packs.loadable() for suffix in pack.headers])
        # The path of the header that stands for each list of precompiled ones.
        self._precompiled: dict[tuple[str, ...], str] = {}

    def of(self, target: Any) -> Iterator[tuple[str, FoundSource]]:
        """Yield the target's own sources. Their settings still have the `deps` that they need."""
        configured, at = self._configured, self._configured.place_of(target)
        for source in target["sources"]:
            path = configured.in_source(source["path"])
            compile: tuple[str, str, Sequence[str]] | None = None
            if "compileGroupIndex" in source and not os.path.basename(path).startswith(_PCH):
                group = target["compileGroups"][source["compileGroupIndex"]]
                self._note_order([include["path"] for include in group.get("includes", ())])
                words = configured.commands.get((target["name"], path), [])
                compile = path, group["language"], self._with_plain_pch(words, target["name"])
            elif ask_packs.is_scripted(self._packs, path):
                compile = ask_packs.scripted_compile(
                    self._packs, path, configured.cache.get("CMAKE_BUILD_TYPE", "")
                )
            elif path.endswith(".o") and path not in self._paths.built:
                self._project.note_not_carried(f"the object {os.path.basename(path)} of {target['name']}", at)
            if compile and (found := self._source(*compile, target["name"], at)):
                yield found

    def precompiled_header(self, sources: Sequence[FoundSource]) -> str:
        """Return the header that all these sources have precompiled, as a manifest spells it, if any."""
        forced = [
            {value[-1] for _, value in source.settings if isinstance(value, tuple) and value[0] == "-include"}
            for source in sources
        ]
        shared = [
            header
            for header in map(self._paths.word, self._precompiled.values())
            if all(headers == {header} for headers in forced)
        ]
        return shared[0] if shared and sources else ""

    def usage(self, library: str) -> Usage:
        user = (self._configured.users or {}).get(library)
        if user is None:
            return Usage([], [], [])
        by_language = []
        for group in user["compileGroups"]:
            words = [f"-D{define['define']}" for define in group.get("defines", ()) if "backtrace" in define]
            words += [
                f"-I{include['path']}" for include in group.get("includes", ()) if "backtrace" in include
            ]
            words += _given_words(group.get("compileCommandFragments", ()))
            by_default = self._translator.compile(group["language"], ())
            by_language.append(
                [
                    setting
                    for setting in self._translator.compile(group["language"], tuple(words))
                    if setting not in by_default and isinstance(setting[1], tuple)
                ]
            )
        given = list(dict.fromkeys(setting for settings in by_language for setting in settings))
        partial = [
            setting
            for setting in given
            if setting[0] in ("defines", "include_dirs")
            and any(setting not in other for other in by_language)
        ]
        link = self._translator.link(_given_words(user["link"].get("commandFragments", ())))
        return Usage([setting for setting in given if setting not in partial], link, partial)

    def _source(
        self, path: str, language: str, words: Sequence[str], owner: str, at: str
    ) -> tuple[str, FoundSource] | None:
        settings, spelled = self._translator.compile(language, tuple(words)), self._paths.path(path, "/")
        rule = next((str(value) for key, value in settings if key == "rule"), "")
        if not rule or not spelled or self._paths.is_foreign(path):
            why = "it is outside the project" if rule else f"no pack compiles {language}"
            self._project.note_not_carried(f"{os.path.basename(path)} of {owner}: {why}", at)
            return None
        accels, backend = (
            tuple(str(value) for key, value in settings if key == "accel"),
            self._packs.get(rule).backend,
        )
        own = tuple(setting for setting in settings if setting[0] not in ("rule", "accel"))
        return spelled, FoundSource(language, rule, accels or ((backend,) if backend else ()), own)

    def _note_order(self, directories: Sequence[str]) -> None:
        own = [
            path for path in directories if self._paths.path(path, "/") and not self._paths.is_foreign(path)
        ]
        for pair in (pair for pair in itertools.combinations(own, 2) if self._namesakes.share_a_name(*pair)):
            self._project.ordered.update(
                ("include_dirs", (str(self._paths.path(path, "/")),)) for path in pair
            )

    def _with_plain_pch(self, words: Sequence[str], owner: str) -> list[str]:
        """Return a compile's words, with a plain forced header in place of CMake's precompiled one."""
        kept, made = list[str](), ""
        for word in words:
            if _PCH not in word or word.endswith((".o", ".d")):
                kept.append(word)
                continue
            made = word.removesuffix(".pch")
            while kept and (kept[-1] in _BEFORE_PCH or kept[-1].startswith("-X")):
                kept.pop()
        return [*kept, "-include", self._header_for(made, owner)] if made else kept

    def _header_for(self, made: str, owner: str) -> str:
        """Return one header that includes what CMake's precompiled header `made` does."""
        included = [(quote, os.fsdecode(name)) for quote, name in syntax.includes(Path(made).read_bytes())]
        names = tuple(name for _, name in included)
        if len(names) == 1 and os.path.isabs(names[0]):
            self._precompiled[names] = names[0]
        elif names not in self._precompiled:
            file = f"{owner}-pch{len(self._precompiled) or ''}.h"
            lines = (
                f'#include "{name}"\n' if quote == b'"' else f"#include <{name}>\n"
                for quote, name in included
            )
            self._precompiled[names] = self._configured.in_build(file)
            self._project.statements[f"{GEN}/{file}"] = written_as(file, "".join(lines), self._paths)
        return self._precompiled[names]


def _given_words(fragments: Sequence[Any]) -> list[str]:
    """Return the words that a command has from targets, and not from the build's own variables."""
    return [word for part in fragments if "backtrace" in part for word in shlex.split(part["fragment"])]

"""CMake's targets, with their sources, their settings and what they take from outside the project."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from typing import Any

from mcpy.configure.registry import Packs
from mcpy.lang.dependency_order import reachable
from mcpy.migrate import ask_packs
from mcpy.migrate.cmake_run import CMakeProject, keywords
from mcpy.migrate.found_project import FoundProject, FoundSource, FoundTarget, as_name
from mcpy.migrate.paths import Paths
from mcpy.migrate.translate_flags import Translator
from mcpy.packs.hook_results import Setting

_KINDS = {
    "EXECUTABLE": "bin",
    "STATIC_LIBRARY": "lib",
    "OBJECT_LIBRARY": "lib",
    "SHARED_LIBRARY": "shared",
    "MODULE_LIBRARY": "module",
}
_FETCH_KEYS = ("GIT_REPOSITORY", "GIT_TAG", "URL", "URL_HASH", "SOURCE_SUBDIR")
_FIND_KEYS = (
    *("COMPONENTS", "OPTIONAL_COMPONENTS", "REQUIRED", "QUIET", "EXACT", "CONFIG", "MODULE", "NO_MODULE"),
    *("GLOBAL", "NAMES", "HINTS", "PATHS", "PATH_SUFFIXES", "NO_DEFAULT_PATH"),
)
_FOUND_DETAILS_PREFIX = "FIND_PACKAGE_MESSAGE_DETAILS_"
_FOR_DASHBOARDS = re.compile(r"(Experimental|Nightly|Continuous)\w*")


def fetched_as(configured: CMakeProject, path: str) -> str:
    """Return the name of the FetchContent project that `path` belongs to, or an empty string."""
    found = re.match(rf"{re.escape(configured.build)}/_deps/([^/]+)-(src|build)(/|$)", path)
    return found[1] if found else ""


def built_files(configured: CMakeProject) -> dict[str, str]:
    """Return the files of the project's own targets, each mapped to its target's name."""
    return {
        os.path.normpath(os.path.join(configured.build, artifact["path"])): as_name(target["name"])
        for target in configured.targets
        if not _fetched(configured, target)
        for artifact in target.get("artifacts", ())
    }


def _fetched(configured: CMakeProject, target: Any) -> str:
    return fetched_as(configured, os.path.join(configured.source, target["paths"]["source"]))


class Targets:
    def __init__(self, configured: CMakeProject, packs: Packs, paths: Paths, project: FoundProject) -> None:
        self._configured, self._packs, self._paths, self._project = configured, packs, paths, project
        self._by_id = {target["id"]: target for target in configured.targets}
        # Where the target that is being read was declared.
        self._at = ""
        self._translator = Translator(packs, paths, configured.build, self._dependency_for)
        self._whole_archives: set[str] = set()

    def read(self, also_wanted: set[str]) -> None:
        """Read the targets that `all` builds and those in `also_wanted`, with every target that they need."""
        configured = self._configured
        first = [
            target["id"]
            for target in configured.targets
            if as_name(target["name"]) in also_wanted or not configured.in_all.isdisjoint(self._files(target))
        ]
        wanted = set(reachable(first, self._needs))
        for target in (target for target in configured.targets if not _fetched(configured, target)):
            self._at = configured.place_in(target["backtraceGraph"], target.get("backtrace"))
            if target["type"] in _KINDS and target["id"] in wanted:
                self._project.targets[as_name(target["name"])] = self._target(target)
            elif target["type"] in _KINDS:
                self._project.note_not_carried(f"{target['name']}, which a plain build leaves out", self._at)
            elif (
                target["id"] not in wanted
                and target.get("sources")
                and not _FOR_DASHBOARDS.fullmatch(target["name"])
            ):
                self._project.note_not_carried(f"the custom target {target['name']}", self._at)
        for name in self._whole_archives & self._project.targets.keys():
            if self._project.targets[name].kind == "lib":
                self._project.targets[name].keys["whole_archive"] = True

    def _files(self, target: Any) -> list[str]:
        paths = (artifact["path"] for artifact in target.get("artifacts", ()))
        return [os.path.normpath(os.path.join(self._configured.build, path)) for path in paths]

    def _needs(self, key: str) -> list[str]:
        return [
            dependency["id"]
            for dependency in self._by_id[key].get("dependencies", ())
            if dependency["id"] in self._by_id
        ]

    def _target(self, target: Any) -> FoundTarget:
        found = FoundTarget(_KINDS[target["type"]], self._at)
        for source in target["sources"]:
            path = os.path.normpath(os.path.join(self._configured.source, source["path"]))
            if "compileGroupIndex" in source:
                language = target["compileGroups"][source["compileGroupIndex"]]["language"]
                words = self._configured.commands.get((target["name"], path), [])
                self._add_source(found, target, path, language, words)
            elif ask_packs.is_scripted(self._packs, path):
                build_type = self._configured.cache.get("CMAKE_BUILD_TYPE", "")
                if scripted := ask_packs.scripted_compile(self._packs, path, build_type):
                    self._add_source(found, target, scripted[0], scripted[1], [*scripted[2]])
            elif owner := self._paths.built.get(path):
                found.settings.append(("deps", (owner,)))
                self._whole_archives.update([owner] if found.kind != "lib" else [])
        found.settings += self._linked(target)
        file = target.get("nameOnDisk", "")
        if found.kind == "bin" and file != as_name(target["name"]) and self._is_unique_name(file):
            found.keys["output"] = f"bin/{file}"
        return found

    def _is_unique_name(self, file: str) -> bool:
        names = [
            name for target in self._configured.targets for name in {target.get("nameOnDisk"), target["name"]}
        ]
        return names.count(file) == 1

    def _add_source(
        self, found: FoundTarget, target: Any, path: str, language: str, words: list[str]
    ) -> None:
        words = without_build_type(self._configured, language, words)
        settings, spelled = self._translator.compile(language, tuple(words)), self._paths.path(path, "/")
        rule = next((str(value) for key, value in settings if key == "rule"), "")
        if not rule or not spelled or fetched_as(self._configured, path):
            why = "it is outside the project" if rule else f"no pack compiles {language}"
            self._project.note_not_carried(f"{os.path.basename(path)} of {target['name']}: {why}", self._at)
            return
        accels = tuple(str(value) for key, value in settings if key == "accel")
        backend = self._packs.get(rule).backend
        own = tuple(setting for setting in settings if setting[0] not in ("rule", "accel", "deps"))
        found.sources[spelled] = FoundSource(language, rule, accels or ((backend,) if backend else ()), own)
        found.settings += [setting for setting in settings if setting[0] == "deps"]

    def _linked(self, target: Any) -> Iterator[Setting]:
        words = [
            word
            for fragment in target.get("link", {}).get("commandFragments", ())
            for word in shlex.split(fragment["fragment"])
        ]
        yield from self._translator.link(words)
        is_whole = False
        for word in words:
            is_whole = "no-whole" not in word if "whole-archive" in word else is_whole
            owner = self._paths.built.get(os.path.normpath(os.path.join(self._configured.build, word)))
            self._whole_archives.update([owner] if owner and is_whole else [])
        # An archive has no link command, so its libraries are inferred from the targets built before it.
        for other in map(self._by_id.__getitem__, self._needs(target["id"])):
            is_library = other["type"] in ("STATIC_LIBRARY", "SHARED_LIBRARY") and "link" not in target
            if (is_library or other["type"] == "MODULE_LIBRARY") and not _fetched(self._configured, other):
                yield "deps", (as_name(other["name"]),)

    def _dependency_for(self, path: str) -> Setting | None:
        """Add a dependency that provides `path`, and return its `deps` setting, or None if there is none."""
        path = os.path.normpath(os.path.join(self._configured.build, path))
        name = fetched_as(self._configured, path)
        if table := self._fetch_table(name) if name else None:
            self._project.dependencies[as_name(name)] = table
        elif name := self._package_of(path):
            self._project.dependencies[as_name(name)] = {"cmake": name, "components": self._components(name)}
        else:
            self._project.note_not_carried(
                f"{path}, which is this machine's: add a dependency that has it", self._at
            )
            return None
        return "deps", (as_name(name),)

    def _package_of(self, path: str) -> str:
        """Return the name of the `find_package` package that provides `path`, or an empty string.

        The best evidence is what its find module found, then its name, then where its config file was found.
        """
        names = {call.arguments[0] for call in self._configured.calls if call.name == "find_package"}

        def fit(name: str) -> tuple[bool, bool, bool]:
            prefix = re.split(r"/(?:lib\w*|share)/", self._configured.cache.get(f"{name}_DIR", ""))[0]
            is_own_prefix = prefix not in ("", "/usr", "/usr/local")
            reported = re.findall(r"/[^\[\];]+", self._configured.cache.get(_FOUND_DETAILS_PREFIX + name, ""))
            is_reported = any(f"{path}/".startswith(f"{directory}/") for directory in reported)
            return is_reported, name.lower() in path.lower(), is_own_prefix and path.startswith(f"{prefix}/")

        return max(sorted(name for name in names if any(fit(name))), key=fit, default="")

    def _components(self, package: str) -> list[str]:
        calls = (
            call
            for call in self._configured.calls
            if call.name == "find_package" and call.arguments[0] == package
        )
        parts = (part for call in calls for part in keywords(call.arguments, _FIND_KEYS))
        return sorted({word for key, words in parts if key in ("COMPONENTS", "REQUIRED") for word in words})

    def _fetch_table(self, name: str) -> dict[str, object] | None:
        calls = (
            call
            for call in self._configured.calls
            if call.name == "fetchcontent_declare" and call.arguments[0].lower() == name
        )
        declared = {
            key: words[0]
            for call in [*calls][:1]
            for key, words in keywords(call.arguments, _FETCH_KEYS)
            if words
        }
        table: dict[str, object] = {}
        if url := declared.get("GIT_REPOSITORY"):
            tag = declared.get("GIT_TAG", "")
            kind = (
                "rev" if re.fullmatch("[0-9a-f]{7,}", tag) else "tag" if re.search(r"\d", tag) else "branch"
            )
            table = {"git": url, **({kind: tag.removeprefix("origin/")} if tag else {})}
        elif "://" in declared.get("URL", "") and declared.get("URL_HASH", "").startswith("SHA256="):
            table = {"url": declared["URL"], "sha256": declared["URL_HASH"].removeprefix("SHA256=")}
        else:
            return None
        theirs = [target for target in self._configured.targets if _fetched(self._configured, target) == name]
        needed = {
            key
            for target in self._configured.targets
            if target not in theirs
            for key in self._needs(target["id"])
        }
        if names := [
            target["name"] for target in theirs if target["id"] in needed and target["type"] in _KINDS
        ]:
            subdir = {"subdir": declared["SOURCE_SUBDIR"]} if "SOURCE_SUBDIR" in declared else {}
            return {**table, **subdir, "build": "cmake", "targets": names}
        top = f"{self._configured.build}/_deps/{name}-src"
        groups = (group for target in self._configured.targets for group in target.get("compileGroups", ()))
        paths = {include["path"] for group in groups for include in group.get("includes", ())}
        return {
            **table,
            "include_dirs": sorted(
                os.path.relpath(path, top) for path in paths if f"{path}/".startswith(f"{top}/")
            ),
        }


def build_type_flags(configured: CMakeProject, language: str) -> list[str]:
    kind = configured.cache.get("CMAKE_BUILD_TYPE", "").upper()
    return shlex.split(configured.cache.get(f"CMAKE_{language}_FLAGS_{kind}", ""))


def without_build_type(configured: CMakeProject, language: str, words: list[str]) -> list[str]:
    """Return `words` without the flags of CMake's build type, which a profile supplies instead."""
    kept = list(words)
    for flag in build_type_flags(configured, language):
        if flag in kept:
            kept.remove(flag)
    return kept

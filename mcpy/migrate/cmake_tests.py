"""Importing CTest's tests. Each property of a test is carried, known to be harmless, or listed."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from mcpy.migrate import cmake_patterns
from mcpy.migrate.cmake_commands import program_words
from mcpy.migrate.cmake_project import CMakeProject
from mcpy.migrate.ctest_listing import command_of, listed, name_of, properties_of, split_ranks
from mcpy.migrate.found_project import FoundProject, FoundTarget, FoundTest, as_name, some
from mcpy.migrate.paths import DIR, GEN, Paths
from mcpy.model.expectations import ANY, FAILURE
from mcpy.platform import commands

_CARRIED = {
    *(
        "WORKING_DIRECTORY",
        "ENVIRONMENT",
        "ENVIRONMENT_MODIFICATION",
        "LABELS",
        "RESOURCE_LOCK",
        "TIMEOUT",
        "DISABLED",
    ),
    *(
        "WILL_FAIL",
        "SKIP_RETURN_CODE",
        "DEPENDS",
        "PROCESSORS",
        "FIXTURES_SETUP",
        "FIXTURES_REQUIRED",
        "FIXTURES_CLEANUP",
    ),
    *("PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION"),
}
# These only order a run for speed, or add to a dashboard's report.
_HARMLESS = {
    "COST",
    "MEASUREMENT",
    "ATTACHED_FILES",
    "ATTACHED_FILES_ON_FAIL",
    "DEF_SOURCE_LINE",
    "PROCESSOR_AFFINITY",
}
_LONGEST_TIMEOUT = 1e6


def programs_of(configured: CMakeProject, paths: Paths) -> set[str]:
    """Return the targets that the tests name."""
    words = [
        word
        for test in listed(configured)
        for word in (*command_of(configured, test), *properties_of(configured, test).get("ENVIRONMENT", ()))
    ]
    return {name for word in words for name in re.findall(r"\$\{target\.([^}]+)\}", paths.word(word))}


class Tests:
    def __init__(
        self, configured: CMakeProject, paths: Paths, names: Mapping[str, str], project: FoundProject
    ) -> None:
        """`names` maps CTest's name for each test to the manifest's."""
        self._configured, self._paths, self._names, self._project = configured, paths, names, project
        # The names of the tests that lose each thing, by that thing and where they are declared.
        self._lost: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._properties = {test["name"]: properties_of(configured, test) for test in listed(configured)}

    def read(self, is_foreign: Callable[[Any], bool]) -> None:
        """Add the tests, bar each that `is_foreign`, and so is a dependency's own."""
        configured, project = self._configured, self._project
        if configured.tests is None:
            project.note_not_carried("the tests, which CTest could not list", "")
        kept, left_out = {}, defaultdict(list)
        for test in listed(configured):
            at = configured.place_in(configured.tests["backtraceGraph"], test.get("backtrace"))
            if is_foreign(test):
                project.note_not_carried("the tests of a dependency", at)
            elif why := self._obstacle(test):
                left_out[why, at].append(name_of(test))
            else:
                kept[test["name"]] = test, at
        # The tests that name no program of the project, by the directory that they run in.
        scripts: dict[str, list[str]] = {}
        for test, at in kept.values():
            name, keys = self._names[test["name"]], self._keys(test, at, kept)
            project.facts.tests[name] = FoundTest(at, keys)
            words = self._words(test)
            if target := project.targets.get(name):
                target.keys |= {"args": words[1:]} if words[1:] else {}
                target.keys |= {key: value for key, value in keys.items() if key != "command"}
            else:
                project.targets[name] = FoundTarget("test", at, keys=dict(keys))
                if (
                    words[0].startswith(DIR)
                    and "${target." not in repr(words)
                    and str(keys.get("cwd")).startswith(GEN)
                ):
                    scripts.setdefault(self._directory(test), []).append(name)
        for (why, at), names in left_out.items():
            project.note_not_carried(f"the test {some(names)}, which {why}", at)
        for (what, at), names in self._lost.items():
            project.note_not_carried(f"{what} of the test {some(names)}", at)
        for directory, names in scripts.items():
            _link_programs(directory, names, self._paths, project)

    def _words(self, test: Any) -> list[str]:
        words = split_ranks(command_of(self._configured, test))[1]
        return program_words(words, self._paths) if words else []

    def _directory(self, test: Any) -> str:
        return self._configured.in_build(self._properties[test["name"]].get("WORKING_DIRECTORY", "."))

    def _obstacle(self, test: Any) -> str:
        words, properties = self._words(test), self._properties[test["name"]]
        if properties.get("DISABLED"):
            return "is turned off"
        if not words:
            return "has no program here"
        # A project's script, or `cmake -E`, needs only CMake and not its build.
        script = words[words.index("-P") + 1] if "-P" in words[:-1] else ""
        if words[0] in ("cmake", "ctest") and words[1:2] != ["-E"] and not script.startswith(DIR):
            return "runs CMake"
        if any(
            self._paths.is_foreign(word)
            for word in command_of(self._configured, test)
            if word.startswith("/")
        ):
            return "runs a file of a dependency"
        return ""

    def _keys(self, test: Any, at: str, kept: Collection[str]) -> dict[str, object]:
        properties, name = self._properties[test["name"]], self._names[test["name"]]

        def lose(what: str) -> None:
            self._lost[what, at].append(name_of(test))

        ranks = split_ranks(command_of(self._configured, test))[0]
        unknown = [*(properties.keys() - _CARRIED - _HARMLESS)]
        unknown += ["PROCESSORS"] if properties.get("PROCESSORS", 1) > (ranks or 1) else []
        for key in sorted(unknown):
            lose(key)
        if "renamed_from" in test:
            lose(f"the name {test['renamed_from']}, which an earlier test has too,")
        elif name != name_of(test):
            lose("the exact name")
        directory = self._directory(test)
        if origin := _data_origin(directory, self._configured):
            place = os.path.relpath(origin, self._configured.source)
            self._project.note_not_carried(
                f"the copy of the data in `{place}`: tests run there, and could change it", at
            )
        cwd = self._paths.path(origin or directory, "/") or directory
        keys = {
            "command": self._words(test),
            "ranks": ranks,
            "cwd": None if cwd == "." else cwd,
            "env": {key: self._paths.word(value) for key, value in _variables(properties, lose)},
            "expect": _expectation(properties, lose),
            "after": [self._names[other] for other in self._earlier(test["name"], kept, lose)],
            "labels": properties.get("LABELS"),
            "locks": properties.get("RESOURCE_LOCK"),
            "timeout": _seconds(properties.get("TIMEOUT", 0)),
        }
        return {key: value for key, value in keys.items() if value}

    def _earlier(self, name: str, kept: Collection[str], lose: Callable[[str], None]) -> list[str]:
        """Return the tests that must run before this one. In CTest, only a setup must pass too."""
        own = self._properties[name]

        def having(key: str, fixtures: Collection[str]) -> list[str]:
            return [
                other
                for other, found in self._properties.items()
                if other != name and not set(fixtures).isdisjoint(found.get(key, ()))
            ]

        setups = having("FIXTURES_SETUP", own.get("FIXTURES_REQUIRED", ()))
        cleaned = [
            *having("FIXTURES_REQUIRED", own.get("FIXTURES_CLEANUP", ())),
            *having("FIXTURES_SETUP", own.get("FIXTURES_CLEANUP", ())),
        ]
        ordered = [
            other for other in (*own.get("DEPENDS", ()), *cleaned) if other in kept and other not in setups
        ]
        may_skip = [
            other for other in setups if any(key.startswith("SKIP_") for key in self._properties[other])
        ]
        if ordered or may_skip:
            lose(f"the run after {', '.join(dict.fromkeys([*ordered, *may_skip]))} has not passed,")
        for other in (
            other for other in setups if other not in kept and not self._properties[other].get("DISABLED")
        ):
            lose(f"the setup {other}")
        return sorted({*ordered, *(other for other in setups if other in kept)})


def _seconds(timeout: float) -> float:
    return int(min(timeout, _LONGEST_TIMEOUT)) if timeout == int(timeout) else timeout


def _variables(properties: Mapping[str, Any], lose: Callable[[str], None]) -> Iterator[tuple[str, str]]:
    changes = [
        *(text.replace("=", "=set:", 1) for text in properties.get("ENVIRONMENT", ())),
        *properties.get("ENVIRONMENT_MODIFICATION", ()),
    ]
    for name, is_set, value in (text.partition("=set:") for text in changes):
        if is_set and name.isascii() and name.isidentifier():
            yield name, value
        else:
            lose(f"the variable {name.partition('=')[0]}")


def _expectation(properties: Mapping[str, Any], lose: Callable[[str], None]) -> dict[str, object]:
    passing, failing, skipping = (
        cmake_patterns.translated(properties.get(f"{kind}_REGULAR_EXPRESSION", []))
        for kind in ("PASS", "FAIL", "SKIP")
    )
    # To CTest no status means a skip unless it is told so, and with a pattern for passing none means failure.
    signs = [sign for sign in (properties.get("SKIP_RETURN_CODE", ""), skipping) if sign != ""]
    expect: dict[str, object] = {"status": ANY if passing else 0, "output": passing, "no_output": failing}
    if properties.get("WILL_FAIL") and not failing:
        expect = {"status": ANY, "no_output": passing} if passing else {"status": FAILURE}
    elif properties.get("WILL_FAIL"):
        lose("passing in any other way than by printing its FAIL_REGULAR_EXPRESSION,")
        expect = {"status": ANY, "output": failing}
    return {
        **{key: value for key, value in expect.items() if value},
        "skip": signs[0] if len(signs) == 1 else signs,
    }


def _link_programs(directory: str, tests: list[str], paths: Paths, project: FoundProject) -> None:
    """Add an action that links the programs built in `directory` into it, as scripts may look there."""
    programs = {
        os.path.basename(path): f"${{target.{name}}}"
        for path, name in paths.built.items()
        if os.path.dirname(path) == directory
        and name in project.targets
        and project.targets[name].kind in ("bin", "test")
    }
    if programs and (place := paths.path(directory, "/")):
        project.actions[as_name(f"programs-{place.removeprefix(GEN).strip('/')}")] = {
            "role": "artifact",
            "inputs": [*programs.values()],
            "outputs": [f"{place}/{name}" for name in programs],
            "command": commands.links_in(place, "${inputs}"),
            "targets": tests,
        }


def _data_origin(directory: str, configured: CMakeProject) -> str:
    """Return the source directory whose data was copied to the build's `directory`, or an empty string."""
    source = next((origin for origin, built in configured.directories.items() if built == directory), "")
    made = {os.path.basename(call.arguments[1]) for call in configured.called("configure_file")}
    for name in {*os.listdir(directory)} & {*os.listdir(source)} - made if source else ():
        copy, original = Path(directory, name), Path(source, name)
        files = [path for path in [copy, *copy.rglob("*")] if path.is_file()]
        if not (original / "CMakeLists.txt").exists() and any(
            (original / path.relative_to(copy)).is_file() for path in files
        ):
            return source
    return ""

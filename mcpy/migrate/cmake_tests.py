"""Importing CTest's tests. A program that only one test runs becomes a test target itself."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from mcpy.lang import placeholders
from mcpy.migrate.cmake_files import program_words
from mcpy.migrate.cmake_run import CMakeProject
from mcpy.migrate.found_project import FoundProject, FoundTarget, as_name
from mcpy.migrate.paths import DIR, GEN, Paths
from mcpy.platform import commands
from mcpy.testrun.attempts import SKIP_STATUS

# This is the name of the test that stands for a framework program's cases until the program is built.
_UNLISTED = re.compile(r"(.+?)_NOT_BUILT(-\w+)?")
_NOT_CARRIED = (
    "FAIL_REGULAR_EXPRESSION",
    "SKIP_REGULAR_EXPRESSION",
    "FIXTURES_REQUIRED",
    "DEPENDS",
    "RUN_SERIAL",
)
_LONGEST_TIMEOUT = 1e6


def programs_of(configured: CMakeProject, paths: Paths) -> set[str]:
    """Return the targets that the tests' commands name."""
    words = [word for test in configured.tests["tests"] for word in _command(test, paths)]
    return {name for word in words for name in re.findall(r"\$\{target\.([^}]+)\}", word)}


def read_tests(configured: CMakeProject, paths: Paths, project: FoundProject) -> None:
    tests = [(test, _command(test, paths)) for test in configured.tests["tests"]]
    mentions = Counter(
        re.findall(r"\$\{target\.([^}]+)\}", repr([[words for _, words in tests], project.actions]))
    )
    # The tests that name no program of the project, by the directory that they run in.
    scripts: dict[str, list[str]] = {}
    for test, words in tests:
        at = configured.place_in(configured.tests["backtraceGraph"], test.get("backtrace"))
        properties = {entry["name"]: entry["value"] for entry in test.get("properties", ())}
        if properties.get("DISABLED") or not words or _needs_the_cmake_build(words):
            why = (
                "is turned off"
                if properties.get("DISABLED")
                else "runs CMake"
                if words
                else "has no program here"
            )
            project.note_not_carried(f"the test {test['name']}, which {why}", at)
            continue
        for name in (name for name in _NOT_CARRIED if name in properties):
            project.note_not_carried(f"{name} of the test {test['name']}", at)
        if patterns := properties.get("PASS_REGULAR_EXPRESSION"):
            words = commands.must_print(words, placeholders.escape("|".join(patterns)))
        words = commands.must_fail(words) if properties.get("WILL_FAIL") else words
        if (skip := int(properties.get("SKIP_RETURN_CODE", SKIP_STATUS))) != SKIP_STATUS:
            words = commands.with_status(words, skip, SKIP_STATUS)
        directory = os.path.normpath(properties.get("WORKING_DIRECTORY", configured.build))
        if data_origin := _data_origin(directory, configured):
            place = os.path.relpath(data_origin, configured.source)
            project.note_not_carried(
                f"the copy of the data in `{place}`: tests run there, and could change it", at
            )
        keys = _keys(properties, data_origin or directory, paths)
        program = re.fullmatch(r"\$\{target\.(.+)\}", words[0])
        if program and mentions[program[1]] == 1 and (target := project.targets.get(program[1])):
            target.kind = "test"
            target.keys.pop("output", None)
            target.keys.update({"args": words[1:]} if words[1:] else {}, **keys)
        else:
            name = as_name(test["name"])
            while name in project.targets:
                name += "-run"
            project.targets[name] = FoundTarget("test", at, keys={"command": words, **keys})
            if words[0].startswith(DIR) and "${target." not in repr(words) and not data_origin:
                scripts.setdefault(directory, []).append(name)
    for directory, names in scripts.items():
        _link_programs(directory, names, paths, project)


def _link_programs(directory: str, tests: list[str], paths: Paths, project: FoundProject) -> None:
    """Add an action that links the programs built in `directory` into it, as scripts may look there."""
    programs = {
        os.path.basename(path): f"${{target.{name}}}"
        for path, name in paths.built.items()
        if os.path.dirname(path) == directory
        and name in project.targets
        and project.targets[name].kind == "bin"
    }
    if programs and (place := paths.path(directory, "/")):
        project.actions[as_name(f"programs-{place.removeprefix(GEN).strip('/')}")] = {
            "role": "artifact",
            "inputs": [*programs.values()],
            "outputs": [f"{place}/{name}" for name in programs],
            "command": commands.links_in(place, "${inputs}"),
            "targets": tests,
        }


def _command(test: Any, paths: Paths) -> list[str]:
    if (unlisted := _UNLISTED.fullmatch(test["name"])) and as_name(unlisted[1]) in paths.built.values():
        return [f"${{target.{as_name(unlisted[1])}}}"]
    return program_words(test["command"], paths) if test.get("command") else []


def _needs_the_cmake_build(words: list[str]) -> bool:
    """Whether a test's command needs CMake's build. A project's script or `cmake -E` needs only CMake."""
    script = words[words.index("-P") + 1] if "-P" in words[:-1] else ""
    return words[0] in ("cmake", "ctest") and words[1:2] != ["-E"] and not script.startswith(DIR)


def _keys(properties: dict[str, Any], directory: str, paths: Paths) -> dict[str, object]:
    variables = (text.partition("=") for text in properties.get("ENVIRONMENT", ()))
    cwd = paths.path(directory, "/")
    keys = {
        "cwd": None if cwd == "." else cwd,
        "env": {name: paths.word(value) for name, _, value in variables if name.isidentifier()},
        "labels": properties.get("LABELS"),
        "locks": properties.get("RESOURCE_LOCK"),
        "timeout": int(min(properties.get("TIMEOUT", 0), _LONGEST_TIMEOUT)),
    }
    return {key: value for key, value in keys.items() if value}


def _data_origin(directory: str, configured: CMakeProject) -> str:
    """Return the source directory whose data was copied to the build's `directory`, or an empty string."""
    source = next((origin for origin, built in configured.directories.items() if built == directory), "")
    made = {os.path.basename(call.arguments[1]) for call in configured.calls if call.name == "configure_file"}
    for name in {*os.listdir(directory)} & {*os.listdir(source)} - made if source else ():
        copy, original = Path(directory, name), Path(source, name)
        files = [path for path in [copy, *copy.rglob("*")] if path.is_file()]
        if not (original / "CMakeLists.txt").exists() and any(
            (original / path.relative_to(copy)).is_file() for path in files
        ):
            return source
    return ""

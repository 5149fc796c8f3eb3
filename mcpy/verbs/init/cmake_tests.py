"""CTest's tests. A program that only one of them runs becomes a test itself."""

from __future__ import annotations

import os
import re
from collections import Counter
from typing import Any

from mcpy.lang import placeholders
from mcpy.platform import commands
from mcpy.verbs.init.cmake_files import program_words
from mcpy.verbs.init.cmake_run import Configured
from mcpy.verbs.init.paths import DIR, GEN, Paths
from mcpy.verbs.init.survey import FoundTarget, Survey, as_name

# What stands for the cases of a framework's program until that is built.
_UNLISTED = re.compile(r"(.+?)_NOT_BUILT(-\w+)?")
_NOT_CARRIED = ("FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION", "FIXTURES_REQUIRED", "DEPENDS")
_LONGEST_TIMEOUT = 1e6


def programs_of(configured: Configured, paths: Paths) -> set[str]:
    """The targets that tests name."""
    words = [word for test in configured.tests["tests"] for word in _command(test, paths)]
    return {name for word in words for name in re.findall(r"\$\{target\.([^}]+)\}", word)}


def read_tests(configured: Configured, paths: Paths, survey: Survey) -> None:
    tests = [(test, _command(test, paths)) for test in configured.tests["tests"]]
    said = Counter(
        re.findall(r"\$\{target\.([^}]+)\}", repr([[words for _, words in tests], survey.actions]))
    )
    for test, words in tests:
        at = configured.place_in(configured.tests["backtraceGraph"], test.get("backtrace"))
        told = {each["name"]: each["value"] for each in test.get("properties", ())}
        if told.get("DISABLED") or not words or (words[0] in ("cmake", "ctest") and words[1:2] != ["-E"]):
            why = (
                "is turned off" if told.get("DISABLED") else "runs CMake" if words else "has no program here"
            )
            survey.lose(f"the test {test['name']}, which {why}", at)
            continue
        for name in (name for name in _NOT_CARRIED if name in told):
            survey.lose(f"{name} of the test {test['name']}", at)
        if patterns := told.get("PASS_REGULAR_EXPRESSION"):
            words = commands.must_print(words, placeholders.escape("|".join(patterns)))
        words = commands.must_fail(words) if told.get("WILL_FAIL") else words
        keys = _keys(told, configured, paths)
        program = re.fullmatch(r"\$\{target\.(.+)\}", words[0])
        if program and said[program[1]] == 1 and (target := survey.targets.get(program[1])):
            target.kind = "test"
            target.keys.pop("output", None)
            target.keys.update({"args": words[1:]} if words[1:] else {}, **keys)
        else:
            name = as_name(test["name"])
            while name in survey.targets:
                name += "-run"
            survey.targets[name] = FoundTarget("test", at, keys={"command": words, **keys})


def _command(test: Any, paths: Paths) -> list[str]:
    if (unlisted := _UNLISTED.fullmatch(test["name"])) and as_name(unlisted[1]) in paths.built.values():
        return [f"${{target.{as_name(unlisted[1])}}}"]
    return program_words(test["command"], paths) if test.get("command") else []


def _keys(told: dict[str, Any], configured: Configured, paths: Paths) -> dict[str, object]:
    variables = (text.partition("=") for text in told.get("ENVIRONMENT", ()))
    keys = {
        "cwd": _directory(told.get("WORKING_DIRECTORY", configured.build), configured, paths),
        "env": {name: paths.word(value) for name, _, value in variables if name.isidentifier()},
        "labels": told.get("LABELS"),
        "locks": told.get("RESOURCE_LOCK"),
        "timeout": int(min(told.get("TIMEOUT", 0), _LONGEST_TIMEOUT)),
    }
    return {key: value for key, value in keys.items() if value}


def _directory(path: str, configured: Configured, paths: Paths) -> str:
    """A directory of the build is not there any more. If data was copied to it, the originals' serves."""
    spelled = paths.path(path, "/") or ""
    if spelled.startswith(GEN):
        path = os.path.normpath(path)
        source = next(
            (each for each, built in configured.directories.items() if built == path), configured.source
        )
        shared = set(os.listdir(path) if os.path.isdir(path) else ()) & set(os.listdir(source))
        copies = [name for name in shared if not os.path.exists(f"{source}/{name}/CMakeLists.txt")]
        spelled = (paths.path(source, "/") or "") if copies else ""
    return "" if spelled in (".", DIR) else spelled

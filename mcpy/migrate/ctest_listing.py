"""Reading one entry of CTest's list of tests: its name, its command and its properties."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from typing import Any

from mcpy.migrate.cmake_project import Call, CMakeProject, keywords, words_after

# This is the name of the test that stands for a framework program's cases until the program is built.
_UNLISTED = re.compile(r"(.+?)_NOT_BUILT(-\w+)?")
_DISCOVERY_CARRIED = ("EXTRA_ARGS", "WORKING_DIRECTORY", "PROPERTIES")
_DISCOVERY_HARMLESS = (
    *("TEST_PREFIX", "TEST_SUFFIX", "TEST_LIST", "NO_PRETTY_TYPES", "NO_PRETTY_VALUES", "DISCOVERY_TIMEOUT"),
    *("DISCOVERY_MODE", "XML_OUTPUT_DIR"),
)
_DISCOVERY_OTHERS = (
    "TEST_FILTER",
    "TEST_SPEC",
    "DISCOVERY_EXTRA_ARGS",
    "REPORTER",
    "DL_PATHS",
    "ADD_TAGS_AS_LABELS",
)
# mcpy gives an MPI launcher the like of these flags by itself.
_WITH_RANKS = re.compile(
    r"(?:mpiexec|mpirun)[\w.]*"
    r"(?P<flags>(?: --?(?:oversubscribe|allow-run-as-root|bind-to none|np? (?P<count>[1-9]\d*)))+) "
)


def make_names_unique(tests: Sequence[Any]) -> None:
    """Number each test that has an earlier one's name, as CMake allows in different directories."""
    taken, seen = {test["name"] for test in tests}, set[str]()
    for test in tests:
        if (name := test["name"]) in seen:
            numbered = (f"{name}-{number}" for number in itertools.count(2))
            test |= {"name": next(each for each in numbered if each not in taken), "renamed_from": name}
            taken.add(test["name"])
        seen.add(name)


def listed(configured: CMakeProject) -> list[Any]:
    return list(configured.tests["tests"]) if configured.tests else []


def name_of(test: Any) -> str:
    return str(found[1] if (found := _UNLISTED.fullmatch(test["name"])) else test["name"])


def lists_cases(configured: CMakeProject, call: Call) -> bool:
    """Whether a custom command is the one that asks a framework's program for its cases."""
    programs = [other.arguments[:1] for other in configured.calls if other.name.endswith("_discover_tests")]
    is_the_modules = not call.is_direct or any(word.startswith("TEST_TARGET=") for word in call.arguments)
    return is_the_modules and call.arguments[:1] == ["TARGET"] and call.arguments[1:2] in programs


def command_of(configured: CMakeProject, test: Any) -> list[str]:
    programs = [target for target in configured.targets if target["name"] == name_of(test) != test["name"]]
    if programs:
        return [
            *configured.files_of(programs[0])[:1],
            *words_after(_discovery(configured, test), "EXTRA_ARGS"),
        ]
    return list(test.get("command", ()))


def properties_of(configured: CMakeProject, test: Any) -> dict[str, Any]:
    found = {entry["name"]: entry["value"] for entry in test.get("properties", ())}
    parts = _discovery(configured, test)
    if directories := words_after(parts, "WORKING_DIRECTORY"):
        found["WORKING_DIRECTORY"] = directories[0]
    found |= {key: words for key, words in parts if key in _DISCOVERY_OTHERS}
    given = words_after(parts, "PROPERTIES")
    for name, words in keywords(
        given, [word for word in given if re.fullmatch("[A-Z_]{4,}", word) and word not in ("TRUE", "FALSE")]
    )[1:]:
        is_number = name in ("TIMEOUT", "SKIP_RETURN_CODE", "PROCESSORS") and "".join(words).isdecimal()
        # A switch is listed as not carried, by a name that no table here has.
        found[f"the {name}" if name in ("WILL_FAIL", "DISABLED") else name] = (
            int(words[0]) if is_number else words
        )
    return found


def split_ranks(words: Sequence[str]) -> tuple[int, list[str]]:
    """Return how many ranks a command starts, and the command of each. With no launcher, the count is 0."""
    found = _WITH_RANKS.match(" ".join([*map(os.path.basename, words[:1]), *words[1:]]))
    rest = list(words[1 + len(found["flags"].split()) :]) if found else []
    if not found or not found["count"] or rest[0].startswith("-") or ":" in rest:
        return 0, list(words)
    return int(found["count"]), rest


def _discovery(configured: CMakeProject, test: Any) -> list[tuple[str, list[str]]]:
    """Return the arguments of the call that makes tests of a program's cases, if `test` stands for those."""
    calls = (call for call in configured.calls if call.name.endswith("_discover_tests") and call.arguments)
    names = (*_DISCOVERY_CARRIED, *_DISCOVERY_HARMLESS, *_DISCOVERY_OTHERS)
    own = [call for call in calls if call.arguments[0] == name_of(test) != test["name"]]
    return [part for call in own for part in keywords(call.arguments, names)]

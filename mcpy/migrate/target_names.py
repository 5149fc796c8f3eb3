"""Choosing each target's name in the manifest: the one by which those outside the project know it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from mcpy.migrate import cmake_installs, ctest_listing
from mcpy.migrate.cmake_project import CMakeProject
from mcpy.migrate.found_project import as_name


class Names(NamedTuple):
    # These map CMake's names for targets, and CTest's for tests, to the manifest's.
    of_targets: dict[str, str]
    of_tests: dict[str, str]
    # These targets are programs that only one test needs. Each takes its test's name, and is that test.
    tests: set[str]


def choose(configured: CMakeProject, own: Collection[str]) -> Names:
    """Name the `own` targets and all tests. An exported library's name comes first, then a test's."""
    taken: set[str] = set()

    def claim(name: str, ending: str) -> str:
        name = as_name(name)
        while name in taken:
            name += ending
        taken.add(name)
        return name

    programs, exported = _test_programs(configured, own), cmake_installs.exported_targets(configured)
    names = {
        name: claim(configured.properties[name]["EXPORT_NAME"] or name, "-lib")
        for name in own
        if name in exported
    }
    # An interface library that is not exported becomes no target.
    rest = (
        name
        for name in own
        if name not in names and configured.properties[name]["TYPE"] != "INTERFACE_LIBRARY"
    )
    names |= {name: claim(name, "-own") for name in rest if name not in programs.values()}
    tests = {
        test["name"]: claim(ctest_listing.name_of(test), "-run") for test in ctest_listing.listed(configured)
    }
    return Names(
        names | {program: tests[test] for test, program in programs.items()}, tests, set(programs.values())
    )


def _test_programs(configured: CMakeProject, own: Collection[str]) -> dict[str, str]:
    """Return each test that runs a program which nothing else needs, with that program."""
    tests = ctest_listing.listed(configured)
    files = {
        configured.files_of(target)[0]: target["name"]
        for target in configured.targets
        if target["type"] == "EXECUTABLE" and target["name"] in own and "install" not in target
    }
    commands = {
        test["name"]: ctest_listing.split_ranks(ctest_listing.command_of(configured, test))[1]
        for test in tests
    }
    words = [
        word
        for call in configured.called("add_custom_command")
        if not ctest_listing.lists_cases(configured, call)
        for word in call.arguments
    ]
    needed = {name for word in words for name in re.findall(r"[\w.+-]+", word)}
    needed |= {
        needed["id"].partition("::")[0]
        for target in configured.targets
        if target["type"] != "UTILITY"
        for needed in target.get("dependencies", ())
    }
    text = repr(
        [
            [*commands.values()],
            [
                entry["value"]
                for test in tests
                for entry in test.get("properties", ())
                if entry["name"].startswith("ENV")
            ],
        ]
    )
    mentions = Counter(re.findall(rf"{re.escape(configured.build)}[^\s'\":;,]*", text))
    return {
        test["name"]: files[words[0]]
        for test in tests
        if (words := commands[test["name"]]) and words[0] in files
        if mentions[words[0]] <= 1
        and files[words[0]] not in needed
        and not ctest_listing.properties_of(configured, test).get("DISABLED")
    }

"""The cases in a program of GoogleTest, Catch2 or doctest. Each is run as a test of its own."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mcpy.base.errors import Error
from mcpy.model.summary import Goal
from mcpy.run.tests import capture

_LONGEST_LIST = 1 << 28


class Case(NamedTuple):
    name: str
    # The arguments that run it alone. None if it is turned off.
    choosing: list[str] | None


class Framework(NamedTuple):
    # Its namespace, as a program's symbols and type names spell it.
    mark: bytes
    listing: list[str]
    cases_in: Callable[[str], Iterator[Case]]
    # Matches the output of a case that has skipped itself, or did not run.
    says_skipped: str


def cases_of(goal: Goal) -> list[Goal]:
    """They are named `TEST::CASE`. A program that lists none is one test."""
    data = Path(goal.path).read_bytes() if goal.may_have_cases and goal.path and not goal.skip else b""
    for framework in (each for each in _FRAMEWORKS if each.mark in data):
        goals: list[Goal] = []
        seen: Counter[str] = Counter()
        for name, choosing in framework.cases_in(_listed(goal, framework)):
            seen[name] += 1
            goals.append(
                goal.replace(
                    name=f"{goal.name}::{name}" + (f" #{seen[name]}" if seen[name] > 1 else ""),
                    args=[*goal.args, *(choosing or ())],
                    skip=None if choosing else "it is turned off",
                    says_skipped=framework.says_skipped,
                )
            )
        if goals:
            return goals
    return [goal]


def _listed(goal: Goal, framework: Framework) -> str:
    """If it fails at this, running it whole will show why."""
    asked = goal.replace(launcher=[], args=[*goal.args, *framework.listing])
    try:
        status, output = capture(asked, set(), kept=_LONGEST_LIST)
    except Error:
        return ""
    return output + "\n" if status == 0 else ""


def _of_googletest(text: str) -> Iterator[Case]:
    """A suite's name ends in a dot, and its cases are indented under it. `#` starts a comment."""
    for suite, cases in re.findall(r"(?m)^([^\s#]+\.)(?: +#.*)?\n((?:  \S.*\n)+)", text):
        for name in (suite + line.split()[0] for line in cases.splitlines()):
            yield Case(name, None if re.search(r"(^|[./])DISABLED_", name) else [f"--gtest_filter={name}"])


# The other two read a name as a pattern, which may match more cases. So a case goes by its number.


def _of_catch(text: str) -> Iterator[Case]:
    listed = _in_xml(text)
    for number, case in enumerate(listed):
        shard = ["--shard-count", str(len(listed)), "--shard-index", str(number)]
        yield Case(case.findtext("Name", ""), ["--order", "decl", "--allow-running-no-tests", *shard])


def _of_doctest(text: str) -> Iterator[Case]:
    numbers = itertools.count(1)
    for case in _in_xml(text):
        name = "::".join(filter(None, [case.get("testsuite"), case.get("name")]))
        number = None if case.get("skipped") == "true" else next(numbers)
        yield Case(name, [f"--first={number}", f"--last={number}"] if number else None)


def _in_xml(text: str) -> list[ElementTree.Element]:
    found = re.search(r"(?s)<\?xml.*>", text)
    try:
        return list(ElementTree.fromstring(found[0]).iter("TestCase")) if found else []
    except ElementTree.ParseError:
        return []


_FRAMEWORKS = (
    Framework(
        b"N7testing",
        ["--gtest_list_tests"],
        _of_googletest,
        r"(?m)^\[  SKIPPED \] 1 test|^\[=+\] 0 tests from",
    ),
    Framework(
        b"N5Catch",
        ["--list-tests", "--order", "decl", "--reporter", "xml"],
        _of_catch,
        r"(?m)^test cases: +1 \| +1 skipped",
    ),
    Framework(
        b"N7doctest",
        ["--list-test-cases", "--no-skip", "--reporters=xml"],
        _of_doctest,
        r"(?m)^\[doctest\] test cases: +0 ",
    ),
)

"""The cases in a program of GoogleTest, Catch2 or doctest. Each is run as a test of its own."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mcpy.model.summary import Goal
from mcpy.run import programs


class Framework(NamedTuple):
    # Its namespace, as a program's symbols and type names spell it.
    mark: bytes
    listing: list[str]
    names_in: Callable[[str], Iterator[str]]
    # The arguments that run one case.
    choosing: Callable[[str], list[str]]
    says_skipped: str


def cases_of(goal: Goal) -> list[Goal]:
    """They are named `TEST::CASE`. A program that lists none is one test."""
    data = Path(goal.path).read_bytes() if goal.may_have_cases and goal.path and not goal.skip else b""
    for framework in (each for each in _FRAMEWORKS if each.mark in data):
        names = dict.fromkeys(framework.names_in(_listed(goal, framework)))
        if names:
            return [
                goal.replace(
                    name=f"{goal.name}::{name}",
                    args=[*goal.args, *framework.choosing(name)],
                    says_skipped=framework.says_skipped,
                )
                for name in names
            ]
    return [goal]


def _listed(goal: Goal, framework: Framework) -> str:
    """If it fails at this, running it whole will show why."""
    command, env = [*programs.command_of(goal), *framework.listing], {**os.environ, **goal.env}
    try:
        done = subprocess.run(
            command,
            cwd=goal.cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=goal.timeout,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout)


def _in_outline(text: str) -> Iterator[str]:
    """A suite's name ends in a dot, and its cases are indented under it. `#` starts a comment."""
    for suite, cases in re.findall(r"(?m)^([^\s#]+\.)(?: +#.*)?\n((?:  \S.*\n)+)", text):
        yield from (suite + line.split()[0] for line in cases.splitlines())


def _in_xml(text: str) -> Iterator[str]:
    found = re.search(r"(?s)<\?xml.*>", text)
    try:
        cases = ElementTree.fromstring(found[0]).iter("TestCase") if found else ()
    except ElementTree.ParseError:
        return
    yield from filter(None, (case.get("name") or case.findtext("Name") for case in cases))


def _escaped(special: str, name: str) -> str:
    return re.sub(f"[{re.escape(special)}]", r"\\\g<0>", name)


_FRAMEWORKS = (
    Framework(
        b"N7testing",
        ["--gtest_list_tests"],
        _in_outline,
        lambda name: [f"--gtest_filter={name}"],
        r"(?m)^\[  SKIPPED \] 1 test|^\[=+\] 0 tests from",
    ),
    Framework(
        b"N5Catch",
        ["--list-tests", "--reporter", "xml"],
        _in_xml,
        lambda name: ["--allow-running-no-tests", f'"{_escaped(_CATCH_SPECIAL, name)}"'],
        r"(?m)^test cases: +1 \| +1 skipped",
    ),
    Framework(
        b"N7doctest",
        ["--list-test-cases", "--no-skip", "--reporters=xml"],
        _in_xml,
        lambda name: ["--case-sensitive=true", "--test-case=" + _escaped("\\,", name)],
        r"(?m)^\[doctest\] test cases: +0 ",
    ),
)
_CATCH_SPECIAL = '\\,[]*"~'

"""Splitting a test framework's program into its cases, each of which is run as a test of its own.

A program is split only if it lists its cases, started as it will be for the run, and the whole list is
understood. Any other is run whole.
"""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from mcpy.base.errors import Error
from mcpy.model.summary import Goal
from mcpy.testrun.attempts import Attempts
from mcpy.testrun.frameworks import FRAMEWORKS, Case, Framework


class Test(NamedTuple):
    """The unit that gets one verdict: a whole program, or one of its cases."""

    program: Goal
    # `TEST`, or `TEST::CASE`.
    name: str
    # The framework whose report is asked for. It is known only if the program has listed its cases.
    framework: Framework | None = None
    case: Case | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.program.package, self.name

    @property
    def goal(self) -> Goal:
        """The program, with the arguments that choose this case."""
        if self.case is None:
            return self.program
        if self.case.select_args is None:
            return self.program.replace(skip="it is turned off")
        return self.program.replace(args=[*self.program.args, *self.case.select_args])

    def whole(self) -> Test:
        return Test(self.program, self.program.name, self.framework)


def tests_in(program: Goal, for_listing: Goal, attempts: Attempts) -> list[Test]:
    """Return the tests in `program`. `for_listing` is the same program, as it is run to list its cases."""
    framework = _framework_of(program)
    cases = _list_cases(for_listing, framework, attempts) if framework else None
    if not cases:
        return [Test(program, program.name, None if cases is None else framework)]
    tests, seen = [], Counter[str]()
    for case in cases:
        seen[case.name] += 1
        number = f" #{seen[case.name]}" if seen[case.name] > 1 else ""
        tests.append(Test(program, f"{program.name}::{case.name}{number}", framework, case))
    return tests


def _framework_of(program: Goal) -> Framework | None:
    """Return the framework of `program`, if it has exactly one and the user has not asked it for a report."""
    if not program.may_have_cases or not program.path or program.skip:
        return None
    if program.expectation.status or program.expectation.patterns:  # These are about the whole program.
        return None
    data = Path(program.path).read_bytes()
    found = [framework for framework in FRAMEWORKS if framework.mark.search(data)]
    given = [*program.args, *map("=".join, {**os.environ, **program.env}.items())]
    return found[0] if len(found) == 1 and not any(map(found[0].users_report.match, given)) else None


def _list_cases(program: Goal, framework: Framework, attempts: Attempts) -> list[Case] | None:
    """Return the cases if all ranks list the same, or else None. A whole run will show any fault."""
    try:
        listings = [attempts.run(program, words) for words in framework.listings]
        if any(attempt.status != 0 or len(attempt.reports) != (program.ranks or 1) for attempt in listings):
            return None
        lists = [
            framework.cases_in(texts)
            for texts in zip(*(attempt.reports for attempt in listings), strict=True)
        ]
    except (Error, ValueError, ElementTree.ParseError):
        return None
    return lists[0] if all(listed == lists[0] for listed in lists) else None

"""The command lines of GoogleTest, Catch2 and doctest, and the readers of their lists and reports.

Lists and reports are written to files, apart from all that a program prints itself. Each reader raises
`ValueError` or `ElementTree.ParseError` for a text that it does not understand.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

# The variables with which a user has a framework run only some of its cases.
FILTER_VARIABLES = re.compile(r"GTEST_(FILTER|FLAGFILE|FAIL_FAST)|TESTBRIDGE_\w+|G?TEST_TOTAL_SHARDS")


class Case(NamedTuple):
    name: str
    # The arguments that run this case alone, or None if the case is turned off.
    select_args: Sequence[str] | None
    # The name that a report gives the case.
    reported_as: str


class Outcome(NamedTuple):
    """What a report says of one case."""

    name: str
    # `passed`, `failed` or `skipped`.
    status: str


class Framework(NamedTuple):
    # This matches an internal symbol of the framework, which every program with a test case contains.
    mark: re.Pattern[bytes]
    # This matches an argument with which the user, like mcpy, asks for a report, a list or cases by number.
    users_report: re.Pattern[str]
    # The arguments for each list that `cases_in` needs, and for a report. A path is appended to the last.
    listings: Sequence[Sequence[str]]
    reporting: Sequence[str]
    cases_in: Callable[[Sequence[str]], list[Case]]
    outcomes_in: Callable[[str], list[Outcome]]
    # Whether the report takes the place of the framework's normal output.
    report_is_output: bool = False


def _googletest_elements(text: str) -> list[tuple[str, ElementTree.Element, ElementTree.Element]]:
    """Return each case's full name, with its suite's element and its own."""
    suites = ElementTree.fromstring(text).findall("testsuite")
    return [
        (f"{suite.get('name')}.{case.get('name')}", suite, case)
        for suite in suites
        for case in suite.findall("testcase")
    ]


def _googletest_cases(texts: Sequence[str]) -> list[Case]:
    """Return the cases in GoogleTest's lists, each with a filter that selects only that case.

    A filter has no escapes, so `?`, which matches any byte, replaces each reserved character. The first list
    has the cases that would run. The second has every case, since such a filter may match any of them.
    """
    names, every = ([name.encode() for name, _, _ in _googletest_elements(text)] for text in texts)
    patterns = [re.sub(rb"[-:*]", b"?", name) for name in names]
    by_length = {length: [*run] for length, run in itertools.groupby(sorted({*names, *every}, key=len), len)}
    for pattern in (pattern for pattern in patterns if b"?" in pattern):
        matches = re.compile(re.escape(pattern).replace(rb"\?", b".")).fullmatch
        if sum(1 for name in by_length[len(pattern)] if matches(name)) > 1:
            raise ValueError("no filter tells two cases apart")
    return [
        Case(name.decode(), [f"--gtest_filter={pattern.decode()}"], name.decode())
        for name, pattern in zip(names, patterns, strict=True)
    ]


def _googletest_outcomes(text: str) -> list[Outcome]:
    def status(suite: ElementTree.Element, case: ElementTree.Element) -> str:
        if case.find("failure") is not None:
            return "failed"
        # When a global environment skips, cases are reported as completed, but their suite has no start.
        has_started = not suite.get("timestamp", "").startswith(("1969", "1970"))
        has_run = case.get("status") == "run" and case.get("result", "completed") == "completed"
        return "passed" if has_started and has_run else "skipped"

    return [Outcome(name, status(suite, case)) for name, suite, case in _googletest_elements(text)]


# Catch2 and doctest read a name as a pattern, which may match more cases. So a case is chosen by its number.


def _catch_cases(texts: Sequence[str]) -> list[Case]:
    names = [case.findtext("Name", "") for case in ElementTree.fromstring(texts[0]).findall("TestCase")]
    select_args = ["--order", "decl", "--allow-running-no-tests", "--shard-count", str(len(names))]
    return [Case(name, [*select_args, "--shard-index", str(n)], name.strip()) for n, name in enumerate(names)]


def _catch_outcomes(text: str) -> list[Outcome]:
    statuses = {"PASS": "passed", "XFAIL": "passed", "SKIP": "skipped", "FAIL": "failed"}
    found = re.findall(rf"(?m)^:test-result: ({'|'.join(statuses)}) (.*)$", text)
    return [Outcome(name.strip(), statuses[result]) for result, name in found]


def _doctest_cases(texts: Sequence[str]) -> list[Case]:
    """Return doctest's cases. The first list has those that would run; the second adds those turned off."""
    running, every = (
        [
            (case.get("testsuite", ""), case.get("name", ""), case.get("filename"), case.get("line"))
            for case in ElementTree.fromstring(text).findall("TestCase")
        ]
        for text in texts
    )
    chosen = [(case, [f"--first={n}", f"--last={n}"]) for n, case in enumerate(running, 1)]
    known = set(running)
    return [
        Case(f"{suite}::{name}" if suite else name, select_args, name)
        for (suite, name, _, _), select_args in (
            *chosen,
            *((case, None) for case in every if case not in known),
        )
    ]


def _doctest_outcomes(text: str) -> list[Outcome]:
    totals = re.search(r"(?m)^\[doctest\] Status: (SUCCESS|FAILURE)!$", text)
    if totals is None:
        raise ValueError("the report has no last line")
    status = "passed" if totals[1] == "SUCCESS" else "failed"
    return [Outcome(name, status) for name in re.findall(r"(?m)^\d+\.\d+ s: (.*)$", text)]


FRAMEWORKS = (
    Framework(
        mark=re.compile(rb"N7testing8internal(15TestFactoryBase|23MakeAndRegisterTestInfo)"),
        users_report=re.compile(r"--?gtest[_-](output|list_tests|flagfile)|GTEST_OUTPUT=|XML_OUTPUT_FILE="),
        listings=[
            ["--gtest_list_tests", "--gtest_output=xml:"],
            ["--gtest_list_tests", "--gtest_filter=*", "--gtest_output=xml:"],
        ],
        reporting=["--gtest_output=xml:"],
        cases_in=_googletest_cases,
        outcomes_in=_googletest_outcomes,
    ),
    Framework(
        mark=re.compile(rb"N5Catch(7AutoReg|12ITestInvoker)"),
        users_report=re.compile(r"-[ro]|--(reporter|out|list-|shard-)"),
        listings=[["--list-tests", "--order", "decl", "--reporter", "xml::out="]],
        reporting=["--reporter", "console", "--reporter", "automake::out="],
        cases_in=_catch_cases,
        outcomes_in=_catch_outcomes,
    ),
    Framework(
        mark=re.compile(rb"N7doctest(6detail7regTest|9IReporter)"),
        users_report=re.compile(r"--?(dt-)?((r|reporters|o|out|f|first|l|last)=|list-|ltc$|lts$)"),
        listings=[
            ["--list-test-cases", "--reporters=xml", "--out="],
            ["--list-test-cases", "--no-skip", "--reporters=xml", "--out="],
        ],
        reporting=["--duration=true", "--no-intro=true", "--no-colors=true", "--out="],
        cases_in=_doctest_cases,
        outcomes_in=_doctest_outcomes,
        report_is_output=True,
    ),
)

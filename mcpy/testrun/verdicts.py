"""Judging one run of a test. A test passes only if its exit status, its ranks and its report all say so."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass
from xml.etree import ElementTree

from mcpy.model.expectations import ANY, FAILURE, Expectation
from mcpy.platform import commands
from mcpy.testrun.attempts import Attempt
from mcpy.testrun.cases import Test
from mcpy.testrun.frameworks import Outcome

SANITIZER_REPORT = re.compile(r"^SUMMARY: \w+Sanitizer: |:\d+:\d+: runtime error: ", re.MULTILINE)


@dataclass(frozen=True)
class Verdict:
    package: str
    name: str
    # `passed`, `failed` or `skipped`; with --list, `listed`.
    status: str
    reason: str = ""
    seconds: float = 0
    output: str = ""


def judge(test: Test, attempt: Attempt) -> Verdict | None:
    """Return the verdict, or None if the framework does not report that exactly the chosen case ran."""
    status, reason = _by_exit(test, attempt)
    reports = _reports(test, attempt)
    if test.case:
        names = [[outcome.name for outcome in report] for report in reports]
        is_named = bool(names) and all(rank_names == [test.case.reported_as] for rank_names in names)
        # A case that crashes, or exits to skip, leaves no report.
        if not is_named and (status == "passed" or any(names)):
            return None
    reported = {outcome.status for report in reports for outcome in report}
    if status != "failed" and "failed" in reported:
        status, reason = "failed", "its framework reported a failure"
    elif status == "passed" and test.framework and not reports:
        status, reason = "failed", "it exited with 0 before its framework had reported"
    elif status == "passed" and reports and "passed" not in reported:
        status, reason = "skipped", "its framework skipped it" if reported else "it has no case to run"
    printed = attempt.reports if test.framework and test.framework.report_is_output else ()
    output = "\n".join(filter(None, [attempt.output, *map(str.rstrip, printed)]))
    return Verdict(*test.key, status, reason, attempt.seconds, output)


def _by_exit(test: Test, attempt: Attempt) -> tuple[str, str]:
    status = attempt.status
    if status is None:
        return "failed", f"timed out after {test.program.timeout:g} s"
    if status > 0 and SANITIZER_REPORT.search(attempt.output):  # Some sanitizers exit with the skip status.
        return "failed", f"it exited with {status} after a sanitizer's report"
    if status < 0:
        return "failed", f"ended by a signal: {signal.strsignal(-status)}"
    # The shell that starts a rank reports a crash, or a missing program, as a status of its own.
    for code in (code for code in attempt.ranks if code.isdecimal() and int(code) in commands.NOT_AN_EXIT):
        return "failed", f"a rank exited with {code}"
    expected = test.program.expectation
    if status in commands.NOT_AN_EXIT and expected.status in (ANY, FAILURE) and status not in expected.skip:
        return "failed", f"it exited with {status}, as a shell does after a crash or for a missing program"
    if test.program.launcher:
        verdict = _by_ranks(status, attempt, test.program.ranks, expected)
    elif status in expected.skip_statuses:
        verdict = "skipped", attempt.output.rpartition("\n")[2][:200] or f"it exited with {status}"
    else:
        verdict = _by_status(status, expected)
    return _by_output(verdict, attempt, expected)


def _by_status(status: int, expected: Expectation) -> tuple[str, str]:
    if expected.allows(status):
        return "passed", ""
    return "failed", f"it exited with {status}" + (
        f", and {expected.status} was expected" if expected.status else ""
    )


def _by_output(verdict: tuple[str, str], attempt: Attempt, expected: Expectation) -> tuple[str, str]:
    """Return `verdict`, which rests on the exit status alone, as the expected patterns change it."""
    for pattern in (pattern for pattern in expected.skip_patterns if pattern in attempt.matched):
        return "skipped", f"its output matches {pattern!r}"
    if verdict[0] == "passed" and expected.output and expected.output not in attempt.matched:
        return "failed", f"its output does not match {expected.output!r}"
    if verdict[0] == "passed" and expected.no_output in attempt.matched:
        return "failed", f"its output matches {expected.no_output!r}"
    return verdict


def _by_ranks(status: int, attempt: Attempt, count: int, expected: Expectation) -> tuple[str, str]:
    """Return the status and reason from each rank's exit, since a launcher's skip can hide a failure."""
    ended, skips = attempt.ranks, [*map(str, expected.skip_statuses)]
    if commands.ALONE in ended:
        return "failed", f"a rank exited with {skips[0]}, and the others went on"
    if failures := [code for code in ended if code not in ("", "0", *skips)]:
        unexpected = [code for code in failures if not expected.allows(int(code))]
        return ("failed", f"a rank exited with {unexpected[0]}") if unexpected else ("passed", "")
    skipped = [code for code in ended if code in skips]
    if str(status) in skips or (skipped and len(ended) == count):
        return "skipped", f"it exited with {skipped[0] if skipped else status}"
    if status:
        return "failed", f"it exited with {status}"
    if ended != ["0"] * count:
        return "failed", f"its launcher ran {len(ended)} ranks to their end, and not {count}"
    return _by_status(0, expected)


def _reports(test: Test, attempt: Attempt) -> list[list[Outcome]]:
    """Return the outcomes in each rank's report, or none unless every rank wrote a readable report."""
    if test.framework is None or len(attempt.reports) != (test.program.ranks or 1):
        return []
    try:
        return [test.framework.outcomes_in(text) for text in attempt.reports]
    except (ValueError, ElementTree.ParseError):
        return []

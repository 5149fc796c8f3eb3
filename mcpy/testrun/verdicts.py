"""Judging one run of a test. A test passes only if its exit status, its ranks and its report all say so."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass
from xml.etree import ElementTree

from mcpy.platform import commands
from mcpy.testrun.attempts import SKIP_STATUS, Attempt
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
    if test.program.launcher:
        return _by_ranks(status, attempt, test.program.ranks)
    if status == SKIP_STATUS:
        return "skipped", attempt.output.rpartition("\n")[2][:200] or f"it exited with {status}"
    return ("failed", f"it exited with {status}") if status else ("passed", "")


def _by_ranks(status: int, attempt: Attempt, count: int) -> tuple[str, str]:
    """Return the status and reason from each rank's exit, since a launcher's skip can hide a failure."""
    ended, skip = attempt.ranks, str(SKIP_STATUS)
    if commands.ALONE in ended:
        return "failed", f"a rank exited with {skip}, and the others went on"
    if failures := [code for code in ended if code not in ("", "0", skip)]:
        return "failed", f"a rank exited with {failures[0]}"
    if status == SKIP_STATUS or (skip in ended and len(ended) == count):
        return "skipped", f"it exited with {skip}"
    if status:
        return "failed", f"it exited with {status}"
    if ended != ["0"] * count:
        return "failed", f"its launcher ran {len(ended)} ranks to their end, and not {count}"
    return "passed", ""


def _reports(test: Test, attempt: Attempt) -> list[list[Outcome]]:
    """Return the outcomes in each rank's report, or none unless every rank wrote a readable report."""
    if test.framework is None or len(attempt.reports) != (test.program.ranks or 1):
        return []
    try:
        return [test.framework.outcomes_in(text) for text in attempt.reports]
    except (ValueError, ElementTree.ParseError):
        return []

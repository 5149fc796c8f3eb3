"""Running tests side by side, and telling passed from skipped."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

from mcpy.base.errors import Error, diagnostic, interrupted
from mcpy.base.reporting import Reporter
from mcpy.model.request import Options
from mcpy.model.summary import Goal
from mcpy.platform import lifeline, processes
from mcpy.run import programs
from mcpy.run.booking import Bookings

SKIP_STATUS = 77
_KEPT_BYTES = 1 << 18
# Unlike the other sanitizers, that for undefined behaviour reports and goes on, unless it is told to stop.
_HALT_VARIABLE, _HALT = "UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1"
_SANITIZER_REPORT = re.compile(r"^SUMMARY: \w+Sanitizer: |:\d+:\d+: runtime error: ", re.MULTILINE)


@dataclass(frozen=True)
class Verdict:
    package: str
    name: str
    # `passed`, `failed` or `skipped`; with --list, `listed`.
    status: str
    reason: str = ""
    seconds: float = 0
    output: str = ""


def run_all(
    goals: Mapping[str, Goal], slots: Sequence[Mapping[str, str]], options: Options, reporter: Reporter
) -> list[Verdict]:
    """`goals` are by their names in messages, in the order in which they should start."""
    running: set[int] = set()
    results = []
    bookings = Bookings(slots, options.jobs)

    def stop(_: int) -> None:
        for leader in list(running):
            processes.kill_family(leader)
        lifeline.cut()

    lifeline.attach()
    waiting, started = dict(goals), dict[Future[Verdict], str]()
    with processes.forwarded(stop) as received, ThreadPoolExecutor(bookings.most_at_once) as pool:
        while started or (waiting and not received):
            for name, goal in bookings.start(waiting if not received else {}):
                del waiting[name]
                started[pool.submit(_run_repeatedly, goal, options.repeat, running, received)] = name
            for future in wait(started, return_when=FIRST_COMPLETED).done:
                name, result = started.pop(future), future.result()
                bookings.end(name)
                if result.status == "skipped" and options.no_skip:
                    reason = f"--no-skip forbids a skip: {result.reason}"
                    result = replace(result, status="failed", reason=reason)
                if not received:
                    _show(name, result, reporter, verbose=options.verbose or options.show_output)
                    results.append(result)
    if received:
        raise interrupted(received[0])
    return sorted(results, key=lambda result: (result.package, result.name))


def _run_repeatedly(goal: Goal, times: int, running: set[int], received: list[int]) -> Verdict:
    """The verdict is that of the first run that does not pass, or else of the last."""
    for number in range(1, times + 1):
        verdict = _run_one(goal, running, received)
        if verdict.status == "failed" and times > 1:
            return replace(verdict, reason=f"{verdict.reason}, in run {number} of {times}")
        if verdict.status != "passed":
            break
    return verdict


def _run_one(goal: Goal, running: set[int], received: list[int]) -> Verdict:
    if goal.skip or received:
        return Verdict(goal.package, goal.name, "skipped", goal.skip or "")
    began = time.monotonic()
    try:
        status, output = capture(goal, running, received)
    except Error as error:
        return Verdict(goal.package, goal.name, "failed", f"it could not start: {error.summary}")
    if status is None:
        outcome = "failed", f"timed out after {goal.timeout:g} s"
    elif status > 0 and _SANITIZER_REPORT.search(output):  # Some versions exit as a skipped test does.
        outcome = "failed", f"it exited with {status} after a sanitizer's report"
    elif status == SKIP_STATUS:
        last = "" if goal.launcher else output.rpartition("\n")[2][:200]  # A launcher has the last word.
        outcome = "skipped", last or f"it exited with {status}"
    elif status == 0 and goal.says_skipped and re.search(goal.says_skipped, output):
        outcome = "skipped", "its framework skipped it"
    elif status < 0:
        outcome = "failed", f"ended by a signal: {signal.strsignal(-status)}"
    else:
        outcome = ("failed", f"it exited with {status}") if status else ("passed", "")
    return Verdict(goal.package, goal.name, *outcome, time.monotonic() - began, output)


def capture(
    goal: Goal, running: set[int], received: Sequence[int] = (), kept: int = _KEPT_BYTES
) -> tuple[int | None, str]:
    """Its exit status, or None after its timeout; and the end of its output. None of its children stay."""
    command, env = programs.command_of(goal), {**os.environ, **goal.env}
    # The user's own options come last, and so win.
    env[_HALT_VARIABLE] = ":".join(filter(None, [_HALT, env.get(_HALT_VARIABLE)]))
    # Unlike a pipe, a file needs no wait for the processes that a test leaves behind.
    with tempfile.TemporaryFile() as log:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        try:
            process = subprocess.Popen(command, cwd=goal.cwd, env=env, start_new_session=True, **streams)
        except OSError as error:
            raise programs.not_started(command[0], goal.cwd, error) from None
        running.add(process.pid)
        try:
            status: int | None = process.wait(0 if received else goal.timeout)
        except subprocess.TimeoutExpired:
            status = None
        processes.kill_family(process.pid)
        running.discard(process.pid)
        process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - kept))
        return status, log.read().decode(errors="replace").rstrip()


def _show(name: str, result: Verdict, reporter: Reporter, *, verbose: bool) -> None:
    line = f"{result.status:<8}{name} ({result.reason or f'{result.seconds:.2f} s'})"
    reporter.test_ended(line, passed=result.status == "passed")
    if result.status == "failed":
        text = f"{name} failed: {result.reason}"
        reporter.report([diagnostic("error", "test-failed", text, output=result.output)])
    elif _SANITIZER_REPORT.search(result.output):
        text = f"{name} passed, but a sanitizer reported a fault"
        reporter.report([diagnostic("warning", "sanitizer-report", text, output=result.output)])
    elif verbose and result.output:
        reporter.say(result.output)

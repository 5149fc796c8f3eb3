"""Running tests side by side, and telling passed from skipped."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace

from mcpy.base.errors import diagnostic, interrupted
from mcpy.base.reporting import Reporter
from mcpy.model.request import Options
from mcpy.model.summary import Goal
from mcpy.platform import lifeline, processes
from mcpy.run import programs

_SKIP_STATUS = 77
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


def run_all(goals: Mapping[str, Goal], options: Options, reporter: Reporter) -> list[Verdict]:
    """`goals` are by their names in messages."""
    running: set[int] = set()
    results = []

    def stop(_: int) -> None:
        for leader in list(running):
            processes.kill_family(leader)
        lifeline.cut()

    lifeline.attach()
    with (
        processes.forwarded(stop) as received,
        ThreadPoolExecutor(options.jobs or os.cpu_count()) as pool,
    ):
        names = {pool.submit(_run_one, goal, running, received): name for name, goal in goals.items()}
        for future in as_completed(names):
            result = future.result()
            if result.status == "skipped" and options.no_skip:
                result = replace(result, status="failed", reason=f"--no-skip forbids a skip: {result.reason}")
            if not received:
                _show(names[future], result, reporter, verbose=options.verbose)
                results.append(result)
    if received:
        raise interrupted(received[0])
    return sorted(results, key=lambda result: (result.package, result.name))


def _run_one(goal: Goal, running: set[int], received: list[int]) -> Verdict:
    if goal.skip or received:
        return Verdict(goal.package, goal.name, "skipped", goal.skip or "")
    began, command, env = time.monotonic(), programs.command_of(goal), {**os.environ, **goal.env}
    # The user's own options come last, and so win.
    env[_HALT_VARIABLE] = ":".join(filter(None, [_HALT, env.get(_HALT_VARIABLE)]))
    # Unlike a pipe, a file needs no wait for the processes that a test leaves behind.
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                command,
                cwd=goal.cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            problem = programs.not_started(command[0], goal.cwd, error)
            return Verdict(goal.package, goal.name, "failed", f"it could not start: {problem.summary}")
        running.add(process.pid)
        try:
            status: int | None = process.wait(0 if received else goal.timeout)
        except subprocess.TimeoutExpired:
            status = None
        processes.kill_family(process.pid)
        running.discard(process.pid)
        process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - _KEPT_BYTES))
        output = log.read().decode(errors="replace").rstrip()
    if status is None:
        outcome = "failed", f"timed out after {goal.timeout:g} s"
    elif status > 0 and _SANITIZER_REPORT.search(output):  # Some versions exit as a skipped test does.
        outcome = "failed", f"it exited with {status} after a sanitizer's report"
    elif status == _SKIP_STATUS:
        outcome = "skipped", output.rpartition("\n")[2][:200] or f"it exited with {status}"
    elif status == 0 and goal.says_skipped and re.search(goal.says_skipped, output):
        outcome = "skipped", "its framework skipped it"
    elif status < 0:
        outcome = "failed", f"ended by a signal: {signal.strsignal(-status)}"
    else:
        outcome = ("failed", f"it exited with {status}") if status else ("passed", "")
    return Verdict(goal.package, goal.name, *outcome, time.monotonic() - began, output)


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

"""Running tests side by side, and showing each verdict as it comes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from mcpy.base.errors import Error, diagnostic, interrupted
from mcpy.base.reporting import Reporter
from mcpy.model.request import Options
from mcpy.model.summary import Goal
from mcpy.platform import processes, reaper
from mcpy.testrun.attempts import Attempts
from mcpy.testrun.cases import Test
from mcpy.testrun.history import History
from mcpy.testrun.order import TestOrder
from mcpy.testrun.resources import TestResources
from mcpy.testrun.verdicts import SANITIZER_REPORT, Verdict, judge

# A test's package and name.
_Key = tuple[str, str]


def run_all(
    tests: Iterable[Test],
    slots: Sequence[Mapping[str, str]],
    attempts: Attempts,
    history: History,
    options: Options,
    shown: Callable[[Test], str],
    reporter: Reporter,
) -> list[Verdict]:
    """Run `tests`, the slowest first, and return their verdicts. `shown` gives a test's name in messages."""
    known = {test.key: test for test in sorted(tests, key=history.seconds, reverse=True)}
    waiting = {key: test.goal for key, test in known.items()}
    started: dict[Future[Verdict | None], _Key] = {}
    bookings, verdicts = TestResources[_Key](slots, options.jobs), []
    order = TestOrder(test.program for test in known.values())

    def stop(_: int) -> None:
        attempts.stop()
        reaper.kill_children()

    with processes.forwarded(stop) as received, ThreadPoolExecutor(bookings.most_at_once) as pool:
        while started or (waiting and not received):
            for key, goal in bookings.start(order.ready(waiting) if not received else {}):
                del waiting[key]
                started[
                    pool.submit(
                        _run_repeatedly, known[key], goal, order.obstacle(goal), options.repeat, attempts
                    )
                ] = key
            # A signal that comes just before a wait is handled only after it, so each wait is short.
            for future in wait(started, timeout=0.5, return_when=FIRST_COMPLETED).done:
                test, verdict = known[started.pop(future)], future.result()
                bookings.end(test.key)
                if received:
                    continue
                if verdict is None:  # The case could not be run apart, so its program is run whole, once.
                    if (whole := test.whole()).key not in known:
                        known[whole.key], waiting[whole.key] = whole, whole.goal
                        order.add(whole.program)
                    order.end(test.program, None)
                    continue
                if verdict.status == "skipped" and options.no_skip:
                    reason = f"--no-skip forbids a skip: {verdict.reason}"
                    verdict = replace(verdict, status="failed", reason=reason)
                history.add(verdict)
                order.end(test.program, verdict.status)
                _show(shown(test), verdict, reporter, verbose=options.verbose or options.show_output)
                verdicts.append(verdict)
    if received:
        raise interrupted(received[0])
    return sorted(verdicts, key=lambda verdict: (verdict.package, verdict.name))


def _run_repeatedly(
    test: Test, goal: Goal, obstacle: tuple[str, str] | None, times: int, attempts: Attempts
) -> Verdict | None:
    """Return the verdict of the first run that does not pass, or else of the last run.

    `goal` is the test's goal, with the variables for its devices. An `obstacle` is the status and the reason
    of a test that may not run.
    """
    if goal.skip:
        return Verdict(*test.key, "skipped", goal.skip)
    if obstacle:
        return Verdict(*test.key, *obstacle)
    for number in range(1, times + 1):
        try:
            verdict = judge(test, attempts.run(goal, test.framework.reporting if test.framework else ()))
        except Error as error:
            return Verdict(*test.key, "failed", f"it could not start: {error.summary}")
        if verdict and verdict.status == "failed" and times > 1:
            return replace(verdict, reason=f"{verdict.reason}, in run {number} of {times}")
        if verdict is None or verdict.status != "passed":
            break
    return verdict


def _show(name: str, result: Verdict, reporter: Reporter, *, verbose: bool) -> None:
    line = f"{result.status:<8}{name} ({result.reason or f'{result.seconds:.2f} s'})"
    reporter.test_ended(line, passed=result.status == "passed")
    if result.status == "failed":
        text = f"{name} failed: {result.reason}"
        reporter.report([diagnostic("error", "test-failed", text, output=result.output)])
    elif SANITIZER_REPORT.search(result.output):
        text = f"{name} passed, but a sanitizer reported a fault"
        reporter.report([diagnostic("warning", "sanitizer-report", text, output=result.output)])
    elif verbose and result.output:
        reporter.say(result.output)

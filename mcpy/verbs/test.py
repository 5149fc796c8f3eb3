"""`mcpy test`."""

import fnmatch
from collections import Counter
from collections.abc import Sequence

from mcpy.base import layout, records
from mcpy.base.errors import Error, suggest
from mcpy.base.reporting import KeptOnFailure, Reporter, Result
from mcpy.model.request import Options, Request
from mcpy.model.summary import Summary
from mcpy.run import junit
from mcpy.run.lock import BuildLock
from mcpy.run.tests import Verdict, run_all
from mcpy.verbs import goals
from mcpy.verbs.build import Built, build_goals, current_plan


class Tested(Result):
    built: Built = Built()
    verdicts: Sequence[Verdict] = ()

    def fields(self) -> dict[str, object]:
        tests = [
            {
                "name": each.name,
                "status": each.status,
                "reason": each.reason,
                "seconds": round(each.seconds, 3),
            }
            for each in self.verdicts
        ]
        return {**self.built.fields(), "tests": tests}

    def lines(self) -> list[str]:
        counts = Counter(each.status for each in self.verdicts)
        return [", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "skipped"))]

    def exit_status(self) -> int:
        return 1 if any(each.status == "failed" for each in self.verdicts) else 0


def test(start: str, request: Request, options: Options, patterns: list[str], reporter: Reporter) -> Tested:
    with KeptOnFailure(Tested()), layout.in_project(start):
        with BuildLock(reporter) as lock:
            summary, new_plan = current_plan(request, lock, reporter)
            with KeptOnFailure(summary.configured()):
                keys = _matching(summary, patterns)
                built = build_goals(summary, keys, request, options, lock, reporter, new_plan)
        with KeptOnFailure(built):
            reporter.report(summary.on_running)
            tests = [goals.runnable(summary.goals[key], options) for key in keys]
            tested = Tested(built=built, verdicts=run_all(tests, options, reporter))
        with KeptOnFailure(tested):
            if options.junit:
                records.write_if_changed(options.junit, junit.render(summary.package, tested.verdicts))
            return tested


def _matching(summary: Summary, patterns: list[str]) -> list[str]:
    tests = {key: goal.name for key, goal in summary.goals.items() if goal.kind == "test"}
    if not tests:
        help = 'put a source in tests/, or declare a target with kind = "test"'
        raise Error("no-tests", f"{summary.package} has no tests in this configuration", help=help)
    chosen = set() if patterns else set(tests)
    for pattern in patterns:
        found = [key for key, name in tests.items() if pattern in name or fnmatch.fnmatchcase(name, pattern)]
        if not found:
            raise Error("no-tests", f"no test matches `{pattern}`", help=suggest(pattern, tests.values()))
        chosen.update(found)
    return sorted(chosen)

"""`mcpy test`."""

import fnmatch
import os
from collections import Counter
from collections.abc import Sequence

from mcpy.base import records
from mcpy.base.errors import Error, suggest
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import KeptOnFailure, Reporter, Result
from mcpy.manifest import roots
from mcpy.model.request import Options, Request
from mcpy.model.summary import Goal, Summary
from mcpy.run import junit
from mcpy.run.cases import cases_of
from mcpy.run.history import History
from mcpy.run.lock import BuildLock
from mcpy.run.tests import Verdict, run_all
from mcpy.verbs import goals
from mcpy.verbs.build import Built, build_goals, current_plan
from mcpy.verbs.tools import tool_words


class Tested(Result):
    built: Built = Built()
    verdicts: Sequence[Verdict] = ()
    # With --list, their names in messages.
    listed: list[str] | None = None
    coverage: Result = Result()

    def fields(self) -> dict[str, object]:
        tests = [
            {
                "package": each.package,
                "name": each.name,
                "status": each.status,
                "reason": each.reason,
                "seconds": round(each.seconds, 3),
                "output": each.output,
            }
            for each in self.verdicts
        ]
        return {**self.built.fields(), "tests": tests, **self.coverage.fields()}

    def lines(self) -> list[str]:
        if self.listed is not None:
            return self.listed
        counts = Counter(each.status for each in self.verdicts)
        totals = ", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "skipped"))
        return [totals, *self.coverage.lines()]

    def exit_status(self) -> int:
        return 1 if any(each.status == "failed" for each in self.verdicts) else 0


def test(
    start: str,
    request: Request,
    options: Options,
    patterns: list[str],
    arguments: list[str],
    reporter: Reporter,
) -> Tested:
    with KeptOnFailure(Tested()), roots.in_project(start):
        with BuildLock(reporter) as lock:
            if request.coverage:
                from mcpy import pipeline
                from mcpy.verbs import covering

                plan = pipeline.plan_and_write(request, lock, reporter)
            summary, keys, built = _build_tests(request, options, patterns, lock, reporter)
        with KeptOnFailure(built):
            if options.no_run:
                return Tested(built=built, listed=[])
            reporter.report(summary.on_running)
            history = History(BuildDir(summary.dir))
            tests = _chosen_cases(summary, keys, patterns, options, history)
            if options.listing:
                verdicts = [Verdict(each.package, each.name, "listed") for each in tests.values()]
                return Tested(built=built, verdicts=verdicts, listed=list(tests))
            if request.coverage:
                covering.clear(plan)
            tool = tool_words(request, options, reporter)
            slowest_first = {
                name: test.replace(args=[*test.args, *arguments], runner=[*(test.runner or ()), *tool])
                for name, test in sorted(tests.items(), key=lambda item: -history.seconds(item[1]))
            }
            verdicts = run_all(slowest_first, summary.device_slots, options, reporter)
            history.add(verdicts)
            tested = Tested(built=built, verdicts=verdicts)
        with KeptOnFailure(tested):
            if options.junit:
                records.write_if_changed(options.junit, junit.render(summary.package, tested.verdicts))
            return tested.replace(coverage=covering.report(plan)) if request.coverage else tested


def _build_tests(
    request: Request, options: Options, patterns: list[str], lock: BuildLock, reporter: Reporter
) -> tuple[Summary, list[str], Built]:
    """Returns the keys of those to run, too."""
    if options.affected is None:
        summary, new_plan = current_plan(request, lock, reporter)
        with KeptOnFailure(summary.configured()):
            keys = _matching(summary, request, options, patterns)
            return summary, keys, build_goals(summary, keys, request, options, lock, reporter, new_plan)

    from mcpy import pipeline
    from mcpy.verbs import affected

    changed = affected.changed_files(options.affected)
    plan = pipeline.plan_and_write(request, lock, reporter)
    with KeptOnFailure(plan.configured):
        # Only a build finds out which headers each test reads, so all are built.
        keys = _matching(plan.summary, request, options, patterns)
        built = build_goals(plan.summary, keys, request, options, lock, reporter)
    reached = affected.tests(plan, keys, changed)
    reporter.status("Affected", f"{len(reached)} of {len(keys)} tests, since {options.affected}")
    return plan.summary, reached, built


def _runnable(summary: Summary, key: str, options: Options) -> Goal:
    goal = goals.runnable(summary.goals[key], options)
    return goal.replace(cwd=goal.cwd or os.path.abspath(summary.membership.dirs[goal.package]))


def _matching(summary: Summary, request: Request, options: Options, patterns: list[str]) -> list[str]:
    named = [pattern.partition("/")[0] for pattern in patterns if "/" in pattern]
    members = [*summary.membership.chosen(request), *filter(summary.membership.dirs.__contains__, named)]
    tests = {
        key: each.name
        for key, each in summary.goals.items()
        if each.kind == "test" and each.package in members
    }
    if not tests:
        help = 'put a source in tests/, or declare a target with kind = "test"'
        owner = members[0] if len(members) == 1 else summary.package
        raise Error("no-tests", f"{owner} has no tests in this configuration", help=help)
    chosen = set() if patterns else set(tests)
    for pattern in patterns:
        # Only a program that is built can tell whether one of its cases matches.
        found = [
            key for key in tests if summary.goals[key].may_have_cases or _matches(pattern, summary.goals[key])
        ]
        if not found:
            raise _no_match(pattern, [summary.goals[key] for key in tests])
        chosen.update(found)
    return _narrowed(summary, sorted(chosen), options)


def _narrowed(summary: Summary, keys: list[str], options: Options) -> list[str]:
    """By --label and --failed."""
    known = {label for key in keys for label in summary.goals[key].labels}
    for label in (label for label in options.labels if label not in known):
        raise Error("no-tests", f"no chosen test has the label `{label}`", help=suggest(label, known))
    if options.labels:
        keys = [key for key in keys if not set(options.labels).isdisjoint(summary.goals[key].labels)]
    history = History(BuildDir(summary.dir))
    return [key for key in keys if not options.failed or history.has_failed_case(summary.goals[key])]


def _chosen_cases(
    summary: Summary, keys: list[str], patterns: list[str], options: Options, history: History
) -> dict[str, Goal]:
    """By their names in messages."""
    programs = [_runnable(summary, key, options) for key in keys]
    cases = [(program, case) for program in programs for case in cases_of(program)]
    for pattern in patterns if options.affected is None and not options.failed else ():
        if not any(_matches(pattern, each) for pair in cases for each in pair):
            raise _no_match(pattern, [case for _, case in cases])
    return {
        f"{case.package}/{case.name}" if summary.membership.is_workspace else case.name: case
        for program, case in cases
        if not patterns or any(_matches(pattern, each) for pattern in patterns for each in (program, case))
        if not options.failed or history.has_failed(case) or history.has_failed(program) or case is program
    }


def _matches(pattern: str, test: Goal) -> bool:
    name = f"{test.package}/{test.name}" if "/" in pattern else test.name
    return (
        pattern in name
        or fnmatch.fnmatchcase(name, pattern)
        or fnmatch.fnmatchcase(name.partition("::")[2], pattern)
    )


def _no_match(pattern: str, tests: list[Goal]) -> Error:
    return Error(
        "no-tests", f"no test matches `{pattern}`", help=suggest(pattern, {each.name for each in tests})
    )

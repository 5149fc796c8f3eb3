"""`mcpy test`."""

import fnmatch
import functools
import os
from collections import Counter
from collections.abc import Iterable, Sequence

from mcpy.base import records
from mcpy.base.errors import Error, suggest
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import FieldsOnError, Reporter, Result
from mcpy.build import goals
from mcpy.build.lock import BuildLock
from mcpy.lang.dependency_order import reachable
from mcpy.manifest import roots
from mcpy.model.request import Options, Request
from mcpy.model.summary import Summary
from mcpy.platform import reaper
from mcpy.testrun import junit
from mcpy.testrun.attempts import Attempts
from mcpy.testrun.cases import Test, tests_in
from mcpy.testrun.frameworks import FILTER_VARIABLES
from mcpy.testrun.history import History
from mcpy.testrun.resources import TestResources
from mcpy.testrun.runner import run_all
from mcpy.testrun.verdicts import Verdict
from mcpy.verbs.build import Built, build_goals, current_plan
from mcpy.verbs.with_tool import tool_words


class Tested(Result):
    built: Built = Built()
    verdicts: Sequence[Verdict] = ()
    # With --list, the tests' names as messages show them.
    listed: list[str] | None = None
    coverage: Result = Result()

    def fields(self) -> dict[str, object]:
        tests = [
            {
                "package": verdict.package,
                "name": verdict.name,
                "status": verdict.status,
                "reason": verdict.reason,
                "seconds": round(verdict.seconds, 3),
                "output": verdict.output,
            }
            for verdict in self.verdicts
        ]
        return {**self.built.fields(), "tests": tests, **self.coverage.fields()}

    def lines(self) -> list[str]:
        if self.listed is not None:
            return self.listed
        counts = Counter(verdict.status for verdict in self.verdicts)
        totals = ", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "skipped"))
        return [totals, *self.coverage.lines()]

    def exit_status(self) -> int:
        return 1 if any(verdict.status == "failed" for verdict in self.verdicts) else 0


def test(
    start: str,
    request: Request,
    options: Options,
    patterns: list[str],
    arguments: list[str],
    reporter: Reporter,
) -> Tested:
    with FieldsOnError(Tested()), roots.in_project(start):
        with BuildLock(reporter) as lock:
            if request.coverage:
                from mcpy import pipeline
                from mcpy.testrun import line_coverage

                plan = pipeline.plan_and_write(request, lock, reporter)
            summary, keys, built = _build_tests(request, options, patterns, lock, reporter)
        with FieldsOnError(built):
            if options.no_run:
                return Tested(built=built, listed=[])
            reporter.report(summary.run_diagnostics)
            is_partial = bool(arguments) or any(map(FILTER_VARIABLES.fullmatch, os.environ))
            history = History(BuildDir(summary.dir), is_partial=is_partial)
            tool = [] if options.listing else tool_words(request, options, reporter)
            attempts, shown = Attempts(BuildDir(summary.dir).state), functools.partial(_shown, summary)
            reaper.attach()
            programs = [_tests_of(summary, key, arguments, tool, options, attempts) for key in keys]
            tests = _chosen(programs, patterns, options, history)
            earlier = set(_earlier(summary, [test.program.key for test in tests], options))
            tests = [test for test in tests if test.program.key not in earlier]
            tests += [test for cases in programs for test in cases if test.program.key in earlier]
            if options.listing:
                verdicts = [Verdict(*test.key, "listed") for test in tests]
                return Tested(built=built, verdicts=verdicts, listed=[*map(shown, tests)])
            if request.coverage:
                line_coverage.clear(plan)
            verdicts = run_all(tests, summary.device_slots, attempts, history, options, shown, reporter)
            judged = {(verdict.package, verdict.name) for verdict in verdicts}
            for first, *_ in programs if not patterns else ():
                history.forget_renamed(first.program, judged)
            tested = Tested(built=built, verdicts=verdicts)
        with FieldsOnError(tested):
            if options.junit:
                records.write_in_place(options.junit, junit.render(summary.package, tested.verdicts))
            return tested.replace(coverage=line_coverage.report(plan)) if request.coverage else tested


def _build_tests(
    request: Request, options: Options, patterns: list[str], lock: BuildLock, reporter: Reporter
) -> tuple[Summary, list[str], Built]:
    """Build the matching tests, and return the summary, the keys of the tests to run, and the result."""
    if options.affected is None:
        summary, new_plan = current_plan(request, lock, reporter)
        with FieldsOnError(summary.configured()):
            keys = [options.only] if options.only else _matching(summary, request, options, patterns)
            keys = _with_earlier(summary, keys, options)
            return summary, keys, build_goals(summary, keys, request, options, lock, reporter, new_plan)

    from mcpy import pipeline
    from mcpy.testrun import affected

    changed = affected.changes_since(options.affected)
    plan = pipeline.plan_and_write(request, lock, reporter)
    with FieldsOnError(plan.configured):
        # Only a build finds out which headers each test reads, so all are built.
        keys = _with_earlier(plan.summary, _matching(plan.summary, request, options, patterns), options)
        built = build_goals(plan.summary, keys, request, options, lock, reporter)
    direct = set(affected.tests(plan, keys, changed))
    reached = [key for key in keys if not direct.isdisjoint(_with_earlier(plan.summary, [key], options))]
    reached = _with_earlier(plan.summary, reached, options)
    reporter.status("Affected", f"{len(reached)} of {len(keys)} tests, since {options.affected}")
    return plan.summary, reached, built


def _earlier(summary: Summary, keys: Iterable[str], options: Options) -> list[str]:
    """Return the tests that must pass before those of `keys` run."""
    first = [] if options.only else [earlier for key in keys for earlier in summary.goals[key].after]
    return list(reachable(first, lambda key: summary.goals[key].after))


def _with_earlier(summary: Summary, keys: list[str], options: Options) -> list[str]:
    return list(dict.fromkeys([*keys, *_earlier(summary, keys, options)]))


def _tests_of(
    summary: Summary, key: str, arguments: list[str], tool: list[str], options: Options, attempts: Attempts
) -> list[Test]:
    """Return the tests in one program, which lists them with the arguments, ranks and devices of the run."""
    goal = goals.runnable(summary, key, options)
    directory = goal.cwd or os.path.abspath(summary.membership.dirs[goal.package])
    goal = goal.replace(cwd=directory, args=[*goal.args, *arguments])
    ((_, for_listing),) = TestResources[str](summary.device_slots, None).start({key: goal})
    return tests_in(goal.replace(runner=[*(goal.runner or ()), *tool]), for_listing, attempts)


def _shown(summary: Summary, test: Test) -> str:
    return "/".join(test.key) if summary.membership.is_workspace else test.name


def _matching(summary: Summary, request: Request, options: Options, patterns: list[str]) -> list[str]:
    named = [pattern.partition("/")[0] for pattern in patterns if "/" in pattern]
    members = [*summary.membership.chosen(request), *filter(summary.membership.dirs.__contains__, named)]
    tests = {
        key: goal for key, goal in summary.goals.items() if goal.kind == "test" and goal.package in members
    }
    if not tests:
        help = 'put a source in tests/, or declare a target with kind = "test"'
        owner = members[0] if len(members) == 1 else summary.package
        raise Error("no-tests", f"{owner} has no tests in this configuration", help=help)
    chosen = set() if patterns else set(tests)
    for pattern in patterns:
        # Only a program that is built can tell whether one of its cases matches.
        found = [
            key
            for key, goal in tests.items()
            if goal.may_have_cases or _matches(pattern, goal.package, goal.name)
        ]
        if not found:
            raise _no_match(pattern, (goal.name for goal in tests.values()))
        chosen.update(found)
    return _narrowed(summary, sorted(chosen), options)


def _narrowed(summary: Summary, keys: list[str], options: Options) -> list[str]:
    """Return the tests among `keys` that --label and --failed select."""
    known = {label for key in keys for label in summary.goals[key].labels}
    for label in (label for label in options.labels if label not in known):
        raise Error("no-tests", f"no chosen test has the label `{label}`", help=suggest(label, known))
    if options.labels:
        keys = [key for key in keys if not set(options.labels).isdisjoint(summary.goals[key].labels)]
    history = History(BuildDir(summary.dir))
    return [key for key in keys if not options.failed or history.may_have_failed(summary.goals[key])]


def _chosen(
    programs: list[list[Test]], patterns: list[str], options: Options, history: History
) -> list[Test]:
    """Return the tests of `programs` that the patterns and --failed select."""

    def matches(pattern: str, test: Test) -> bool:
        return _matches(pattern, *test.key) or _matches(pattern, *test.whole().key)

    every = [test for tests in programs for test in tests]
    for pattern in patterns if options.affected is None and not options.failed else ():
        if not any(matches(pattern, test) for test in every):
            raise _no_match(pattern, [test.name for test in every])
    if options.failed:
        every = [test for tests in programs for test in history.failed_among(tests)]
    return [test for test in every if not patterns or any(matches(pattern, test) for pattern in patterns)]


def _matches(pattern: str, package: str, test: str) -> bool:
    name = f"{package}/{test}" if "/" in pattern else test
    return (
        pattern in name
        or fnmatch.fnmatchcase(name, pattern)
        or fnmatch.fnmatchcase(name.partition("::")[2], pattern)
    )


def _no_match(pattern: str, names: Iterable[str]) -> Error:
    return Error("no-tests", f"no test matches `{pattern}`", help=suggest(pattern, set(names)))

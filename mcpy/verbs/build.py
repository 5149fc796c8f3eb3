"""`mcpy build`, and the building that other verbs begin with."""

import os
import time
from collections.abc import Iterable

from mcpy.base import ownership
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import FieldsOnError, Reporter, Result
from mcpy.build import goals, plan_cache
from mcpy.build.lock import BuildLock
from mcpy.build.task import BuildOutcome, BuildTask, NewPlan
from mcpy.build.update import update
from mcpy.launchers import launcher_choice
from mcpy.manifest import roots
from mcpy.model.request import Options, Request
from mcpy.model.summary import Summary


class Built(Result):
    configured: Result = Result()
    # How many commands ran.
    ran: int = 0
    # How many compiles generated code, and how many reused an object. See `BuildOutcome`.
    compiled: int = 0
    reused: int = 0
    # The built files, each with its `package`, `target`, `kind` and `path`.
    artifacts: tuple[dict[str, str], ...] = ()
    # The launcher's counts, if one was chosen.
    launcher: dict[str, int] | None = None
    timings: Result = Result()

    def fields(self) -> dict[str, object]:
        own = {
            "ran": self.ran,
            "compiled": self.compiled,
            "reused": self.reused,
            "artifacts": list(self.artifacts),
        }
        launcher = {} if self.launcher is None else {"launcher": self.launcher}
        return {**own, **self.configured.fields(), **launcher, **self.timings.fields()}

    def lines(self) -> Iterable[str]:
        return self.timings.lines()


def build(start: str, request: Request, options: Options, names: list[str], reporter: Reporter) -> Built:
    with FieldsOnError(Built()), roots.in_project(start), BuildLock(reporter) as lock:
        summary, new_plan = current_plan(request, lock, reporter)
        with FieldsOnError(summary.configured()):
            keys = goals.named(summary, request, names)
            return build_goals(summary, keys, request, options, lock, reporter, new_plan)


def current_plan(request: Request, lock: BuildLock, reporter: Reporter) -> tuple[Summary, NewPlan | None]:
    """Return the request's cached plan if it is valid, or else a new one. `lock` holds its directory."""
    if summary := plan_cache.recall(request, lock):
        reporter.report(summary.diagnostics)
        ownership.link_compile_commands(BuildDir(summary.dir))
        return summary, None

    from mcpy import pipeline

    plan, new_plan = pipeline.plan_for_building(request, lock, reporter)
    return plan.summary, new_plan


def build_goals(
    summary: Summary,
    chosen: list[str],
    request: Request,
    options: Options,
    lock: BuildLock,
    reporter: Reporter,
    new_plan: NewPlan | None = None,
    files: Iterable[str] = (),
) -> Built:
    """Build the `chosen` goals and what they need. `files` are further goals, by their names in the graph."""
    began, since = time.monotonic(), lock.now()
    directory, keys = BuildDir(summary.dir), goals.with_needs(summary, chosen)
    launcher, was_named = launcher_choice.chosen(options.launcher)
    task = BuildTask(
        package=summary.package,
        build=directory,
        goals=[*(directory.alias("goal", key) for key in keys), *files],
        planner_files=summary.planner_files,
        new_plan=new_plan,
        options=options,
        launcher=launcher,
        launcher_was_named=was_named,
        offline=request.offline,
    )
    counts = dict.fromkeys(launcher_choice.COUNTS, 0) if task.launcher else None
    built = Built(configured=summary.configured(), launcher=counts)
    with FieldsOnError(built):
        ownership.link_latest(directory)
        outcome = update(task, lock, reporter)
        task.publish_plan()
    built = built.replace(
        ran=outcome.ran, compiled=outcome.compiled, reused=outcome.reused, launcher=outcome.launched or counts
    )
    with FieldsOnError(built):
        if outcome.failure:
            raise outcome.failure
        if options.timings:
            from mcpy.verbs import timings

            built = built.replace(timings=timings.write(directory, summary.package, since))
    reporter.status("Finished", _status_text(summary, task, outcome, time.monotonic() - began))
    artifacts = [
        {"package": goal.package, "target": goal.name, "kind": goal.kind, "path": os.path.abspath(goal.path)}
        for goal in (summary.goals[key] for key in keys)
        if goal.path
    ]
    return built.replace(artifacts=tuple(artifacts))


def _status_text(summary: Summary, task: BuildTask, outcome: BuildOutcome, seconds: float) -> str:
    text = f"{summary.dir} for {summary.accel}: " if summary.accel else f"{summary.dir}: "
    if outcome.ran:
        text += f"{outcome.ran} {'command' if outcome.ran == 1 else 'commands'} in {seconds:.1f} s"
    else:
        text += "nothing to do"
    if outcome.reused:
        text += f"; {outcome.compiled} compiled, {outcome.reused} reused"
    if outcome.launched and task.launcher_was_named:
        text += f"; {task.launcher}: " + ", ".join(
            f"{key} {count}" for key, count in outcome.launched.items()
        )
    return text

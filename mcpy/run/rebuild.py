"""Something has changed: decide, delete what is stale, run ninja, and record what it did."""

from __future__ import annotations

import os

from mcpy.base import ownership, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import stamps
from mcpy.base.reporting import Reporter
from mcpy.decide import progress
from mcpy.decide.decision import decide
from mcpy.decide.ledger import Changes, Ledger, Survey
from mcpy.decide.shadowing import Lookups
from mcpy.graph import ninja, store
from mcpy.model.graph import Graph
from mcpy.platform import memory
from mcpy.run import headers, logs, recording, scheduling, storing
from mcpy.run.lock import BuildLock
from mcpy.run.ninja import run_ninja
from mcpy.run.task import Task, Work


def rebuild(task: Task, ledger: Ledger, changes: Changes, lock: BuildLock, reporter: Reporter) -> Work:
    build = task.build
    graph = task.new_plan.graph if task.new_plan else store.load(build.graph)
    ledger = _decide_and_delete(build, graph, ledger, changes)
    if set(task.goals) <= set(ledger.fresh):
        storing.save(build, storing.snapshot_plan(build, ledger))
        return Work()

    # A compile's depfile is beside its object, in a directory that is always mcpy's.
    others = [action for run in graph.alike if not run[0].command.rule for action in run]
    ownership.reserve(build, [*ledger.outputs, *(action.depfile for action in others if action.depfile)])
    for action in others:
        if action.also_read and action.key in ledger.pending:
            os.makedirs(os.path.dirname(action.also_read), exist_ok=True)
    reporter.progress(f"Building {task.package}", piped=False)
    schedule, session = scheduling.schedule(graph, memory.available), None
    if task.launcher:
        from mcpy.run.launch.session import Session

        session = Session(task, graph, schedule, lock.now(), reporter)
        schedule = session.schedule
    file = _ninja_file(task, graph, ledger, schedule)

    ledger = storing.snapshot_plan(build, ledger).replace(running_since=lock.now())
    storing.save(build, ledger)
    ran, failure = run_ninja(file, task, schedule, session.words if session else "", lock, reporter)
    recording.record(build, graph, ledger, task.goals, lock.now(), failed=failure is not None)
    ownership.release(build)
    return Work(ran=ran, launched=session.finish() if session else None, failure=failure)


def _decide_and_delete(build: BuildDir, graph: Graph, ledger: Ledger, changes: Changes) -> Ledger:
    before = graph if storing.plan_is_unchanged(build, ledger) else store.load(build.snapshot, like=graph)
    directories = _directories_now(ledger, changes)
    decision = decide(ledger, changes, directories, before, graph, logs.Deps(build.ninja_deps))
    ownership.remove(build, decision.obsolete, keep=graph.written)
    ownership.remove(build, decision.stale)
    new = dict(zip(decision.unstamped, stamps(decision.unstamped), strict=True))
    return decision.ledger.replace(
        sources={**decision.ledger.sources, **new},
        fresh=progress.fresh_aliases(graph, decision.ledger.pending),
    )


def _directories_now(ledger: Ledger, changes: Changes) -> Survey:
    if not changes.directories:
        return ledger.directories
    unchanged = {path: ledger.directories[path] for path in ledger.directories.keys() - changes.directories}
    return headers.survey(Lookups(ledger.search, set(ledger.included), ledger.has_includes), unchanged)


def _ninja_file(task: Task, graph: Graph, ledger: Ledger, schedule: ninja.Schedule) -> str:
    """The planner's own file, unless this run needs only part of it, or has a cluster to schedule."""
    build = task.build
    shown, resting = progress.excerpt(graph, ledger.pending)
    if len(shown.actions) == len(graph.actions) and not schedule.remote_jobs:
        task.publish_plan()
        return build.ninja_file
    records.write_if_changed(build.run_file, os.fsencode(ninja.render(shown, build, schedule, resting)))
    return build.run_file

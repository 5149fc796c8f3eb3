"""Build after a change: decide, delete what is stale, run ninja, and record what it did."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from mcpy.base import ownership, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import stamps
from mcpy.base.reporting import Reporter
from mcpy.build import (
    content_digests,
    job_schedule,
    ledger_file,
    ninja_logs,
    pch_demand,
    record_run,
    unchecked,
    wrapper_setup,
)
from mcpy.build.lock import BuildLock
from mcpy.build.ninja import run_ninja
from mcpy.build.task import BuildOutcome, BuildTask
from mcpy.cfamily import header_lookups
from mcpy.cfamily.shadowing import DirListings, Lookups
from mcpy.decide import pending_actions
from mcpy.decide.decision import decide
from mcpy.decide.ledger import Changes, LastRun, Ledger
from mcpy.decide.touched_files import ignore_touched
from mcpy.graph import ninja, store
from mcpy.model.graph import Action, Graph
from mcpy.platform import memory, processes
from mcpy.wrapper import journal
from mcpy.wrapper.config import Workload


def rebuild(
    task: BuildTask, ledger: Ledger, changes: Changes, lock: BuildLock, reporter: Reporter
) -> BuildOutcome:
    build = task.build
    graph: Graph = task.new_plan.graph if task.new_plan else store.load(build.graph)
    deps = ninja_logs.Deps(build.ninja_deps)
    touched = content_digests.touched(build, ledger.sources, changes.sources)
    ledger, changes, spared = ignore_touched(ledger, changes, touched, graph, deps)
    ledger = _decide_and_delete(build, graph, ledger, changes, deps)
    only_touched = {key: wrapper_setup.TOUCHED for key in spared if key not in ledger.pending}
    if set(task.goals) <= set(ledger.fresh):
        ledger = ledger_file.snapshot_plan(build, ledger)
        ledger_file.save(build, ledger)
        _keep_for_why(build, graph, ledger, {}, wrapper_setup.Outcomes([], only_touched, [], {}), lock)
        return BuildOutcome(reused=_count_sources(graph, only_touched))

    _reserve_outputs(build, graph, ledger)
    reporter.progress(f"Building {task.package}", piped=False)
    waiting = pending_actions.left_after(ledger.pending, graph, (), task.goals)
    # Only a dyndep file can ask for an interface file that is made by itself.
    pending = [graph.by_key[key] for key in ledger.pending]
    wanted = [action for action in pending if action.key not in waiting or action.makes_interface_only]
    compiles = [action for action in wanted if action.command.rule]
    schedule, commands = (
        job_schedule.schedule(wanted, memory.available),
        wrapper_setup.compile_commands(compiles),
    )
    for path in (build.compile_speeds, build.unchecked):
        records.remove(path)
    session = None
    if task.launcher and (compiles or task.launcher_was_named):
        from mcpy.launchers.session import LauncherSession

        session = LauncherSession(
            task.launcher,
            build,
            compiles,
            commands,
            schedule,
            reporter,
            was_named=task.launcher_was_named,
            offline=task.offline,
        )
        schedule, commands = session.schedule, session.compiles
    else:
        commands = unchecked.choose(build, graph, wanted, commands)
    jobs = task.options.jobs or processes.processor_count()
    width = min(jobs, schedule.costly_jobs)
    launch_script = wrapper_setup.write_config(
        build,
        commands,
        session.config if session else None,
        Workload(count=len(compiles), width=width, journal=build.journal),
        pch_demand.wanted(compiles, ledger.pending, jobs),
        is_timed=task.options.timings,
    )
    file = _ninja_file(task, graph, ledger, schedule)

    records.remove(build.journal)
    ledger = ledger_file.snapshot_plan(build, ledger).replace(running_since=lock.now())
    ledger_file.save(build, ledger)
    count, failure = run_ninja(file, graph, task, schedule, launch_script, lock, reporter)
    ran = record_run.record(build, graph, ledger, task.goals, lock.now(), failed=failure is not None).ran
    ownership.release(build)

    journal_entries = journal.read(build.journal)
    outcomes = wrapper_setup.outcomes(build, ran, journal_entries, session.hits() if session else ())
    outcomes.reused.update(only_touched)
    reporter.report(wrapper_setup.retries(graph.by_key, journal_entries))
    _keep_costs(build, ledger, ran, outcomes, journal_entries, is_local=not session or session.runs_compilers)
    _keep_for_why(build, graph, ledger, ran, outcomes, lock, failed=failure is not None)
    return BuildOutcome(
        ran=count,
        compiled=_count_sources(graph, outcomes.compiled),
        reused=_count_sources(graph, outcomes.reused),
        launched=session.finish() if session else None,
        failure=failure,
    )


def _count_sources(graph: Graph, keys: Iterable[str]) -> int:
    return sum(1 + len(graph.by_key[key].command.joined) for key in keys)


def _decide_and_delete(
    build: BuildDir, graph: Graph, ledger: Ledger, changes: Changes, deps: ninja_logs.Deps
) -> Ledger:
    before = graph if ledger_file.plan_is_unchanged(build, ledger) else store.load(build.snapshot, like=graph)
    directories = _directories_now(ledger, changes)
    words = (word for run in graph.similar_runs if run[0].command.rule for word in run[0].command.words)
    spellable = header_lookups.spelled_by(ledger.included, words)
    decision = decide(ledger, changes, directories, before, graph, deps, spellable)
    ownership.remove(build, decision.obsolete, keep=graph.written)
    ownership.remove(build, decision.stale)
    new = dict(zip(decision.unstamped, stamps(decision.unstamped), strict=True))
    return decision.ledger.replace(
        sources={**decision.ledger.sources, **new},
        fresh=pending_actions.fresh_aliases(graph, decision.ledger.pending),
    )


def _directories_now(ledger: Ledger, changes: Changes) -> DirListings:
    if not changes.directories:
        return ledger.directories
    unchanged = {path: ledger.directories[path] for path in ledger.directories.keys() - changes.directories}
    return header_lookups.list_directories(
        Lookups(ledger.search, set(ledger.included), ledger.asked), unchanged
    )


def _reserve_outputs(build: BuildDir, graph: Graph, ledger: Ledger) -> None:
    # A compile's depfile is beside its object, in a directory that is always mcpy's.
    others = [action for run in graph.similar_runs if not run[0].is_per_source for action in run]
    ownership.reserve(build, [*ledger.outputs, *(action.depfile for action in others if action.depfile)])
    for action in others:
        if action.also_read and action.key in ledger.pending:
            os.makedirs(os.path.dirname(action.also_read), exist_ok=True)


def _ninja_file(task: BuildTask, graph: Graph, ledger: Ledger, schedule: ninja.Schedule) -> str:
    """Return the file to run: `build.ninja`, unless this run needs only part of it, or its own schedule."""
    build = task.build
    shown, up_to_date = pending_actions.excerpt(graph, ledger.pending)
    if len(shown.actions) == len(graph.actions) and schedule == ninja.Schedule():
        task.publish_plan()
        return build.ninja_file
    records.write_if_changed(build.run_file, os.fsencode(ninja.render(shown, build, schedule, up_to_date)))
    return build.run_file


def _keep_costs(
    build: BuildDir,
    ledger: Ledger,
    ran: Mapping[str, Action],
    outcomes: wrapper_setup.Outcomes,
    entries: Mapping[str, journal.JournalEntry],
    *,
    is_local: bool,
) -> None:
    """Save costly actions' time and memory for the next schedule. Reused compiles are no guide to it."""
    if costly := {
        key: action.label
        for key, action in ran.items()
        if action.cost and key not in outcomes.reused and key not in outcomes.reused_steps
    }:
        finished = ninja_logs.finished_since(build.ninja_log, ledger.running_since)
        job_schedule.save_costs(
            seconds={label: finished[key].seconds for key, label in costly.items()},
            peaks={label: entries[key].peak for key, label in costly.items() if is_local and key in entries},
        )


def _keep_for_why(
    build: BuildDir,
    graph: Graph,
    ledger: Ledger,
    ran: Mapping[str, Action],
    outcomes: wrapper_setup.Outcomes,
    lock: BuildLock,
    *,
    failed: bool = False,
) -> None:
    if ran or outcomes.reused or failed:
        actions = graph.by_key
        last = LastRun(
            at=lock.now(),
            ran={
                key: (action.label, pending_actions.reasons_of(action, ledger.pending, ran))
                for key, action in ran.items()
            },
            reused={actions[key].label: why for key, why in outcomes.reused.items()},
            same=[actions[key].label for key in outcomes.same],
            reused_steps={actions[key].label: steps for key, steps in outcomes.reused_steps.items()},
            failed=failed,
        )
        records.save(build.last_run, vars(last))

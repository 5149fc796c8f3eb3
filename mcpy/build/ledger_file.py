"""Save and load the ledger, and a snapshot of the graph that it describes."""

import os

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import stamp, stamps
from mcpy.decide.ledger import Ledger


def load(build: BuildDir) -> Ledger | None:
    """Return the ledger, or None if it or its snapshot is lost, or the project has moved."""
    record = records.load(build.ledger)
    ledger = Ledger(**record) if record else None
    holds = ledger and ledger.snapshot_stamp == stamp(build.snapshot) and ledger.root == os.getcwd()
    return ledger if holds else None


def save(build: BuildDir, ledger: Ledger) -> None:
    records.save(build.ledger, vars(ledger))


def plan_is_unchanged(build: BuildDir, ledger: Ledger) -> bool:
    return ledger.plan_stamp == stamp(build.graph)


def snapshot_plan(build: BuildDir, ledger: Ledger) -> Ledger:
    """Copy the planner's graph, to compare with the next. The caller must save the new ledger at once."""
    if plan_is_unchanged(build, ledger):
        return ledger
    records.write_if_changed(build.snapshot, records.read(build.graph) or b"")
    return ledger.replace(plan_stamp=stamp(build.graph), snapshot_stamp=stamp(build.snapshot))


def log_stamps(build: BuildDir) -> tuple[int, ...]:
    return tuple(stamps([build.ninja_log, build.ninja_deps]))

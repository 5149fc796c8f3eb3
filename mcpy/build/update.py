"""Bring some goals up to date. If nothing has changed, that takes no graph and no ninja."""

import os

from mcpy.base.reads import differing, stamp
from mcpy.base.reporting import Reporter
from mcpy.build import ledger_file
from mcpy.build.lock import BuildLock
from mcpy.build.task import BuildOutcome, BuildTask
from mcpy.decide.ledger import Changes, Ledger, is_settled


def update(task: BuildTask, lock: BuildLock, reporter: Reporter) -> BuildOutcome:
    build = task.build
    ledger = ledger_file.load(build)
    if ledger is None or ledger.running_since or ledger.log_stamps != ledger_file.log_stamps(build):
        from mcpy.build.record_run import recover

        ledger = recover(ledger, task, lock.now())
    changes = find_changes(ledger)
    if ledger_file.plan_is_unchanged(build, ledger) and is_settled(ledger, changes, task.goals):
        return BuildOutcome()

    from mcpy.build.rebuild import rebuild

    return rebuild(task, ledger, changes, lock, reporter)


def find_changes(ledger: Ledger) -> Changes:
    """Stamp every file and directory in the ledger, and return how they differ from it."""
    sources = differing(ledger.sources)
    return Changes(
        sources=sources,
        back_dated={path for path in sources if _modified(path) <= ledger.recorded_at},
        damaged=set(differing(ledger.outputs)),
        directories=[path for path, (recorded, _) in ledger.directories.items() if stamp(path) != recorded],
    )


def _modified(path: str) -> int:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else 0

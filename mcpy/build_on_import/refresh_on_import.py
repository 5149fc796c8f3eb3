"""The worker's side of an import: it builds, reports where the built files are, and leaves a receipt."""

from __future__ import annotations

import marshal
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from mcpy.base import layout, records
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import Reporter, Result
from mcpy.build import goals, ledger_file, plan_cache, update
from mcpy.build.lock import BuildLock
from mcpy.build_on_import import client
from mcpy.decide.ledger import is_settled
from mcpy.manifest import roots
from mcpy.model.request import EDITABLE, Request
from mcpy.model.summary import Summary
from mcpy.verbs.build import build_goals, current_plan
from mcpy.wheels import config_settings

# The kinds of `Reads` that are about a path, and whose answer cannot change while its stamp stays.
_ABOUT_PATHS = ("stamp", "type", "listing", "link")


class Refreshed(Result):
    answer: dict[str, Any]

    def fields(self) -> dict[str, object]:
        return self.answer


def refresh(job: Mapping[str, Any], reporter: Reporter) -> Refreshed:
    """Build the project of `job`, leave a receipt, and return where the modules and libraries are.

    A job has a `project`, its `flags`, the `python` that runs the worker, and the path of its `receipt`. A
    job from `mcpy.load` also has the `manifest`, and one from an editable install the importer's `sites`.
    """
    os.chdir(job["project"])
    if "manifest" in job:
        import tomlkit

        records.write_if_changed(layout.MANIFEST, tomlkit.dumps(job["manifest"]).encode())
    request, options = config_settings.parse(job["flags"], "" if "manifest" in job else EDITABLE)
    request = request.replace(sites=job.get("sites", []))
    with roots.in_project("."), BuildLock(reporter) as lock:
        summary, new_plan = current_plan(request, lock, reporter)
        keys = goals.with_needs(summary, goals.named(summary, request, []))
        build_goals(summary, keys, request, options, lock, reporter, new_plan)
        files = {goal.name: goal for goal in map(summary.goals.__getitem__, keys) if goal.path}
        answer: dict[str, Any] = {
            "modules": {
                name: os.path.abspath(str(goal.path)) for name, goal in files.items() if goal.is_python_module
            },
            "libraries": [
                os.path.abspath(str(goal.path)) for goal in files.values() if goal.kind == "shared"
            ],
            "state": os.path.abspath(BuildDir(summary.dir).state),
        }
        also_read: list[str] = []
        if request.purpose == EDITABLE:
            from mcpy.build_on_import.link_tree import make_link_tree

            staged = make_link_tree(job["project"], summary, request)
            answer |= {"site": staged.site, "with_resources": staged.with_resources, "tops": staged.tops}
            also_read = staged.read
        return Refreshed(answer=_leave_receipt(job, answer, also_read, request, summary, keys, lock))


def _leave_receipt(
    job: Mapping[str, Any],
    answer: dict[str, Any],
    also_read: Iterable[str],
    request: Request,
    summary: Summary,
    keys: list[str],
    lock: BuildLock,
) -> dict[str, Any]:
    build = BuildDir(summary.dir)
    plan, ledger = plan_cache.entry(request), ledger_file.load(build)
    seen = plan.seen if plan else {}
    answer = {**answer, "variables": {name: value for (kind, name), value in seen.items() if kind == "env"}}
    read = [*also_read, build.graph, *(name for kind, name in seen if kind in _ABOUT_PATHS)]
    read += [*ledger.sources, *ledger.outputs, *ledger.directories] if ledger else []
    names = defaultdict(list)
    for directory, name in sorted({os.path.split(os.path.join(os.getcwd(), path)) for path in read}):
        names[directory].append(name or ".")

    # The stamps are valid only if the build is still up to date after they are taken, and no file has changed
    # in this tick of the clock. Such a file could change again and keep its stamp.
    now, stamps = (
        lock.now(),
        {directory: client.stamps(directory, file_names) for directory, file_names in names.items()},
    )
    aliases = [build.alias("goal", key) for key in keys]
    is_current = plan and plan.holds() and ledger and is_settled(ledger, update.find_changes(ledger), aliases)
    is_reliable = is_current and all(
        stamp < (now,) for file_stamps in stamps.values() for stamp in file_stamps
    )
    rows = [
        (directory, names[directory], hash(tuple(file_stamps))) for directory, file_stamps in stamps.items()
    ]
    receipt = {"job": job, "answer": answer, "stamps": rows if is_reliable else None}
    records.write_if_changed(job["receipt"], marshal.dumps(receipt))
    return answer

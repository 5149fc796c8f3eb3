"""Building a revision beside the working tree, which has just been built. Only what differs is compiled."""

from __future__ import annotations

import contextlib
import filecmp
import os
import shutil
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcpy import pipeline
from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.base.reads import UNKNOWN, Reads
from mcpy.base.reporting import Reporter
from mcpy.build import goals, ledger_file, ninja_logs
from mcpy.build.lock import BuildLock
from mcpy.build.task import NewPlan
from mcpy.cfamily import header_lookups
from mcpy.cfamily.shadowing import Lookups
from mcpy.decide.decision import decide
from mcpy.decide.ledger import Changes, Ledger, empty_ledger
from mcpy.graph import store, write
from mcpy.graph.ninja import Schedule
from mcpy.model.graph import Action, Command, Graph
from mcpy.model.request import Options, Request
from mcpy.plan.planner import Plan
from mcpy.platform import commands, locks
from mcpy.verbs.build import Built, build_goals
from mcpy.verbs.diff import checkout as checkouts
from mcpy.verbs.diff.checkout import Checkout
from mcpy.verbs.inspect import built_files


class Revision(NamedTuple):
    # These are its files that may differ, and the working tree's files that it has too.
    own: list[str]
    shared: list[str]
    # These are the compiles that may differ, by the absolute paths of their objects, each with its source.
    sources: dict[str, str]
    built: Built


@contextlib.contextmanager
def built(
    checkout: Checkout, working: Plan, request: Request, options: Options, reporter: Reporter
) -> Iterator[Revision]:
    """Build the revision, whose files stay as they are until the context ends."""
    os.makedirs(checkout.base, exist_ok=True)
    with open(f"{checkout.base}/lock", "a") as lock:
        locks.lock_file(lock.fileno(), wait=True)
        # Dependencies by a relative path may lie beside the repository.
        beside = [package.dir for package in working.context.packages if package.dir.startswith("../")]
        checkouts.update(
            checkout, [os.path.abspath(path) for path in beside if not checkout.is_tracked_place(path)]
        )
        root, copy = os.getcwd(), checkout.copy_of(".")
        if not os.path.isfile(f"{copy}/{layout.MANIFEST}"):
            help = "choose a later revision, or build that one by its own means and compare the built files"
            raise Error(
                "manifest-missing", f"{checkout.commit[:12]} has no {layout.MANIFEST} here", help=help
            )
        if not checkouts.has(checkout, layout.LOCK_FILE):
            # Both sides then get the same toolkits and dependencies.
            records.remove(f"{copy}/{layout.LOCK_FILE}")
            if os.path.isfile(layout.LOCK_FILE):
                shutil.copy(layout.LOCK_FILE, copy)
        ledger = ledger_file.load(working.context.config.dir) or empty_ledger()
        request = request.replace(start=checkout.copy_of(os.path.realpath(request.start)))
        try:
            with _working_in(checkout), BuildLock(reporter) as build_lock:
                found = _build(
                    checkout, _Working(root, working, ledger), request, options, build_lock, reporter
                )
        except Error as error:
            raise Error(error.code, error.summary, revision=checkout.commit[:12], **error.details) from None
        yield found


class _Working(NamedTuple):
    root: str
    plan: Plan
    ledger: Ledger


@contextlib.contextmanager
def _working_in(checkout: Checkout) -> Iterator[None]:
    """Make the copy the project, with a target directory that has the same relative path."""
    chosen = layout.chosen_target()
    try:
        with layout.WorkingDirectory(checkout.copy_of(".")):
            if chosen:
                layout.choose_target(checkout.copy_of(chosen))
            yield
    finally:
        if chosen:
            layout.choose_target(chosen)


def _build(
    checkout: Checkout,
    working: _Working,
    request: Request,
    options: Options,
    lock: BuildLock,
    reporter: Reporter,
) -> Revision:
    plan, _ = pipeline.plan_for_building(request, lock, reporter)
    _check_reads(checkout, [name for _, name in plan.context.reads.seen])
    build, differing = plan.context.config.dir, _differing(checkout, working, plan)
    actions = [
        action if action.key in differing else _copied(action, working.root) for action in plan.graph.actions
    ]
    graph = Graph(actions, plan.graph.aliases, plan.graph.written)
    store.save(build.graph, graph)

    def differs(key: str) -> bool:
        goal, files = plan.summary.goals[key], graph.aliases[build.alias("goal", key)]
        return goal.key not in working.plan.summary.goals or not differing.isdisjoint(files)

    keys = goals.with_needs(plan.summary, goals.of_members(plan.summary, request))
    changed = [key for key in keys if differs(key)]
    result = Built()
    if changed:
        new_plan = NewPlan(graph=graph, publish=lambda: write.export(graph, build, Schedule(), Reads()))
        result = build_goals(plan.summary, changed, request, options, lock, reporter, new_plan)
        _check_reads(checkout, (ledger_file.load(build) or empty_ledger()).sources)
    own = built_files.of_goals(plan, changed)
    with layout.WorkingDirectory(working.root):
        same = built_files.of_goals(plan, [key for key in keys if not differs(key)])
    compiles = [action for action in plan.graph.actions if action.generates_code and action.key in differing]
    return Revision(own, same, {os.path.abspath(action.key): action.inputs[0] for action in compiles}, result)


def _differing(checkout: Checkout, working: _Working, plan: Plan) -> set[str]:
    """Return the keys of the actions that would run if the working tree became the revision."""
    ledger, build = working.ledger, working.plan.context.config.dir
    sources = {}
    for path in ledger.sources:
        whole = os.path.join(working.root, path)
        if _is_other(checkout, whole) or _is_other(checkout, os.path.realpath(whole)):
            sources[path] = UNKNOWN
    outside = {path: listed for path, listed in ledger.directories.items() if os.path.isabs(path)}
    directories = header_lookups.list_directories(
        Lookups(ledger.search, set(ledger.included), ledger.asked), outside
    )
    changes = Changes(sources=sources, back_dated=set(), damaged=set(), directories=[])
    deps = ninja_logs.Deps(f"{working.root}/{build.ninja_deps}")
    return set(decide(ledger, changes, directories, working.plan.graph, plan.graph, deps).ledger.pending)


def _is_other(checkout: Checkout, path: str) -> bool:
    """Whether the revision has other contents for a file that the working tree's build read."""
    if not (_is_built(checkout, path) or checkout.is_tracked_place(path)):
        return False
    copy = checkout.copy_of(path)
    if not os.path.exists(copy) and _is_installed(path, checkout.top):
        return False
    return not (os.path.isfile(copy) and os.path.isfile(path) and filecmp.cmp(path, copy, shallow=False))


def _is_installed(path: str, top: str) -> bool:
    """Whether a file is of an environment or a store that lies within the working tree."""
    places = [place for place in layout.ancestors(os.path.abspath(path)) if place.startswith(f"{top}/")]
    marks = (f"{place}/{mark}" for place in places for mark in ("pyvenv.cfg", "conda-meta"))
    return os.path.abspath(layout.home()) in places or any(map(os.path.exists, marks))


def _copied(action: Action, root: str) -> Action:
    """Return a copy of the working tree's object in place of a plain compile. Other actions stay."""
    if not action.generates_code or action.outputs[1:] or action.dyndep:
        return action
    source = f"{root}/{action.key}"
    command = Command(tuple(commands.copy(source, action.key)))
    return Action((source,), action.outputs, command, "object", f"reuse {action.inputs[0]}", action.at)


def _check_reads(checkout: Checkout, paths: Iterable[str]) -> None:
    """Refuse a build of the revision that has read the working tree's version of a file."""
    for path in map(os.path.realpath, paths):
        if (
            not _is_built(checkout, path)
            and os.path.isfile(checkout.copy_of(path))
            and _is_other(checkout, path)
        ):
            help = "name it in the manifest by a relative path, and not by a variable or an absolute link"
            raise Error("input-missing", f"its build read the working tree's {path}", help=help)


def _is_built(checkout: Checkout, path: str) -> bool:
    """Whether a file is in the working tree's target directory."""
    return os.path.abspath(path).startswith(f"{checkout.original_of(os.path.abspath(layout.target()))}/")

"""`mcpy why`: why the last build ran what it ran, what became of a file, and who needs a package."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from mcpy.base import layout, records
from mcpy.base.errors import Error, suggest
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import FieldsOnError, Reporter, Result
from mcpy.build import ledger_file, ninja_logs
from mcpy.decide.ledger import LastRun
from mcpy.decide.reasons import root_causes
from mcpy.manifest import roots
from mcpy.model.graph import Action
from mcpy.model.request import Request
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.planner import Plan
from mcpy.plan.scope import Scope
from mcpy.plan.source_entries import target_entries
from mcpy.plan.sources import target_sources
from mcpy.plan.targets import Target
from mcpy.verbs.plan import action_as_json, plan_afresh

_SHOWN = 8


class Causes(Result):
    # Each cause, with the labels of the actions that it made run. None if there has been no build.
    causes: dict[str, list[str]] | None
    # Each reason for reusing an object, with the labels of the compiles that generated no code.
    reused: dict[str, list[str]] | None = None
    # The labels of the compiles whose object came out unchanged.
    same: tuple[str, ...] = ()
    # Each set of steps that was reused, with the labels of the compiles that ran only their other steps.
    reused_steps: dict[str, list[str]] | None = None
    failed: bool = False

    def fields(self) -> dict[str, object]:
        return {
            "causes": [{"cause": cause, "ran": ran} for cause, ran in (self.causes or {}).items()],
            "skipped": [{"reason": why, "sources": labels} for why, labels in (self.reused or {}).items()],
            "reused_steps": [
                {"steps": steps.split(", "), "sources": labels}
                for steps, labels in (self.reused_steps or {}).items()
            ],
        }

    def lines(self) -> Iterator[str]:
        if self.failed:
            yield "the last build did not finish"
        elif not self.causes:
            yield "there has been no build" if self.causes is None else "the last build ran nothing"
        for cause, ran in (self.causes or {}).items():
            yield from _listed(f"{cause}, so {len(ran)} ran:", ran)
        for why, labels in (self.reused or {}).items():
            yield from _listed(f"{len(labels)} generated no code, as {why}:", labels)
        for steps, labels in (self.reused_steps or {}).items():
            yield from _listed(f"{len(labels)} ran only in part, and reused {steps}:", labels)
        if self.same:
            yield from _listed(f"{len(self.same)} gave the same object, and so caused no link:", self.same)


def _listed(heading: str, labels: Sequence[str]) -> Iterator[str]:
    yield heading
    yield from (f"  {label}" for label in labels[:_SHOWN])
    if len(labels) > _SHOWN:
        yield f"  and {len(labels) - _SHOWN} more"


class WhyPackage(Result):
    configured: Result
    name: str
    # For each package that needs this one: the path from a member, and the capabilities that it is for.
    ways: list[tuple[list[str], list[str]]]

    def fields(self) -> dict[str, object]:
        return {**self.configured.fields(), "needed_by": [way for way, _ in self.ways]}

    def lines(self) -> list[str]:
        lines = [" -> ".join(way) + (f" (for {', '.join(caps)})" if caps else "") for way, caps in self.ways]
        return lines or [f"{self.name} is built for its own sake"]


class WhyFile(Result):
    configured: Result
    path: str
    # Each entry of `sources` that matches the file: the target, where the entry is, and what it does.
    entries: list[tuple[str, str, str]]
    # The actions that read or write the file, and the labels of other actions whose depfiles list it.
    actions: list[Action]
    included_by: list[str]

    def fields(self) -> dict[str, object]:
        return {
            **self.configured.fields(),
            "entries": [{"target": key, "at": at, "fate": fate} for key, at, fate in self.entries],
            "actions": [*map(action_as_json, self.actions)],
            "included_by": self.included_by,
        }

    def lines(self) -> list[str]:
        lines = [f"{key}: {fate} ({at})" for key, at, fate in self.entries]
        lines += [f"{action.label}:\n  {shlex.join(action.words)}" for action in self.actions]
        lines += [f"included by {label}" for label in self.included_by]
        return lines or [f"no entry matches {self.path}, and no action reads it"]


def last_build(start: str) -> Causes:
    with roots.in_project(start):
        builds = layout.configurations()
        builds = [build for build in builds if os.path.exists(build.ledger) and os.path.exists(build.lock)]
        latest = max(builds, key=_began, default=None)
        ledger = ledger_file.load(latest) if latest else None
        if latest is None or ledger is None:
            return Causes(causes=None)
        record = records.load(latest.last_run)
        if not record or record["at"] < _began(latest):
            return Causes(causes={})
        last, reused = LastRun(**record), defaultdict(list)
        for label, why in last.reused.items():
            reused[why].append(label)
        by_steps = defaultdict(list)
        for label, steps in last.reused_steps.items():
            by_steps[steps].append(label)
        causes = root_causes(last.ran, _is_program)
        return Causes(
            causes=causes,
            reused=dict(reused),
            same=tuple(last.same),
            reused_steps=dict(by_steps),
            failed=last.failed,
        )


def _began(build: BuildDir) -> int:
    """Return when the last build began. Every build dates its lock, even one that records nothing else."""
    return os.stat(build.lock).st_mtime_ns


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def about(subject: str, start: str, request: Request, reporter: Reporter) -> WhyPackage | WhyFile:
    with roots.in_project(start):
        plan = plan_afresh(request, reporter)
        path = layout.shorten(os.path.join(os.path.realpath(start), subject))
        names = [package.name for package in plan.context.packages]
        with FieldsOnError(plan.configured):
            if subject in names and not os.path.isfile(path):
                return _package(subject, plan, plan.summary.membership.chosen(request))
            if os.path.isfile(path) or any(path in action.files for action in plan.graph.actions):
                return _file(path, plan)
            problem = f"`{subject}` is neither a file nor a package in this build"
            raise Error("target-unknown", problem, help=suggest(subject, names))


def _package(name: str, plan: Plan, members: Sequence[str]) -> WhyPackage:
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph()
    packages = {package.name: package for package in plan.context.packages}
    graph.add_nodes_from(packages)
    graph.add_edges_from(
        (package.name, needed) for package in packages.values() for needed in package.all_needs
    )
    paths: dict[str, list[str]] = networkx.multi_source_dijkstra_path(graph, set(members))
    if name not in paths:
        problem = f"{', '.join(members)} does not need `{name}`"
        raise Error("target-unknown", problem, help="ask about all members with --workspace")
    ways = [
        (
            [*paths[user], name],
            [capability for capability, provider in packages[user].providers.items() if provider == name],
        )
        for user in sorted(paths.keys() & graph.predecessors(name))
    ]
    return WhyPackage(configured=plan.configured, name=name, ways=ways)


def _file(path: str, plan: Plan) -> WhyFile:
    targets = [target for target in plan.context.members.targets() if target.key in plan.summary.goals]
    entries = [
        (target.key, at, fate)
        for target in targets
        for at, fate in _fates(plan.context, plan.builder, target, path)
    ]
    actions = [action for action in plan.graph.actions if path in action.inputs or path in action.outputs]
    readers = dict(ninja_logs.Deps(plan.context.config.dir.ninja_deps).readers({path}))
    labels = {action.label for action in plan.graph.actions if action.key in readers}
    included_by = sorted(labels - {action.label for action in actions})
    return WhyFile(
        configured=plan.configured, path=path, entries=entries, actions=actions, included_by=included_by
    )


def _fates(
    context: PlanContext, builder: GraphBuilder, target: Target, path: str
) -> Iterator[tuple[str, str]]:
    """Yield where each entry that matches `path` was written, and what that entry does with the file."""
    sources = target_sources(context, builder, target, None)
    taken = {group.entry.at: group for group in sources.groups if path in group.paths}
    dropped = {entry.at: needs for entry, needs in sources.dropped}
    for entry in (entry for entry, paths in target_entries(context, builder, target, None) if path in paths):
        if (group := taken.get(entry.at)) and group.pack:
            archs = f", for {', '.join(group.archs)}" if group.archs else ""
            yield entry.at, f"taken by the {group.pack.name} pack{archs}"
        elif group:
            yield entry.at, "taken, for an action"
        elif entry.exclusion:
            yield entry.at, "excluded"
        elif entry.at in dropped:
            has = context.config.describe()
            yield entry.at, f"dropped: it needs {dropped[entry.at]}, and the build has {has}"
        else:
            yield entry.at, "matched, but it is a header or another entry decides"

    scope = Scope.of(context, target)
    shared = builder.package_layers(target.package) if target.takes_package_sources else []
    for layer in (*shared, *builder.target_layers(target)):
        for entry in layer.sources or ():
            if not (scope.holds(layer.when) and scope.holds(entry.when)):
                with contextlib.suppress(Error):
                    if path in scope.matches(entry.globs, needed=False):
                        yield entry.at, "dropped: its condition is false"

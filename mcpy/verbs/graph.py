"""`mcpy graph`: the targets, or the actions by role, as DOT or Mermaid."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mcpy.base.reporting import Reporter, Result
from mcpy.build.goals import of_members
from mcpy.lang.dependency_order import reachable
from mcpy.manifest import roots
from mcpy.model.graph import Graph
from mcpy.model.request import Request
from mcpy.model.summary import Summary
from mcpy.verbs.plan import chosen_graph, plan_afresh

# Each node's label and group; and the edges, as pairs of indexes.
Nodes = list[tuple[str, str]]
Edges = list[tuple[int, int]]


class Drawing(Result):
    configured: Result
    nodes: Nodes
    edges: Edges
    mermaid: bool

    def fields(self) -> dict[str, object]:
        return {
            **self.configured.fields(),
            "nodes": [
                {"id": n, "label": label, "group": group} for n, (label, group) in enumerate(self.nodes)
            ],
            "edges": [{"from": tail, "to": head} for tail, head in self.edges],
        }

    def lines(self) -> Iterator[str]:
        groups: dict[str, dict[int, str]] = {}
        for number, (label, group) in enumerate(self.nodes):
            groups.setdefault(group, {})[number] = label
        return _as_mermaid(groups, self.edges) if self.mermaid else _as_dot(groups, self.edges)


def draw(start: str, request: Request, reporter: Reporter, *, actions: bool, mermaid: bool) -> Drawing:
    with roots.in_project(start):
        plan = plan_afresh(request, reporter)
        nodes, edges = _actions(chosen_graph(plan, request)) if actions else _targets(plan.summary, request)
    return Drawing(configured=plan.configured, nodes=nodes, edges=edges, mermaid=mermaid)


def _targets(summary: Summary, request: Request) -> tuple[Nodes, Edges]:
    members, needed = summary.membership.chosen(request), set(of_members(summary, request))
    is_all = len(members) == len(summary.membership.dirs)
    goals = {
        key: goal for key, goal in summary.goals.items() if is_all or key in needed or goal.package in members
    }
    numbers = {key: number for number, key in enumerate(goals)}
    nodes = [(f"{goal.name} ({goal.kind})", goal.package) for goal in goals.values()]
    return nodes, [(numbers[key], numbers[need]) for key, goal in goals.items() for need in goal.needs]


def _actions(graph: Graph) -> tuple[Nodes, Edges]:
    made_by = {path: number for number, action in enumerate(graph.actions) for path in action.files}
    # An action also waits for generators and blocking checks, which it names through an alias.
    aliases = {action.after for action in graph.actions}
    waited = {alias: reachable([alias], lambda name: graph.aliases.get(name, ())) for alias in aliases}
    edges = [
        (made_by[path], number)
        for number, action in enumerate(graph.actions)
        for path in (*action.inputs, action.dyndep, *waited[action.after])
        if path in made_by
    ]
    return [(action.label, action.role) for action in graph.actions], list(dict.fromkeys(edges))


def _as_dot(groups: dict[str, dict[int, str]], edges: Edges) -> Iterator[str]:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("&", "&amp;") + '"'

    yield from ("digraph build {", "  rankdir=LR; node [shape=box];")
    for index, (group, labels) in enumerate(groups.items()):
        yield from (f"  subgraph cluster_{index} {{", f"    label={quoted(group)};")
        yield from (f"    n{number} [label={quoted(label)}];" for number, label in labels.items())
        yield "  }"
    yield from (f"  n{tail} -> n{head};" for tail, head in edges)
    yield "}"


def _as_mermaid(groups: dict[str, dict[int, str]], edges: Edges) -> Iterator[str]:
    def quoted(text: str) -> str:
        return '"' + re.sub(r"[^\w ./()+-]", lambda found: f"#{ord(found[0])};", text) + '"'

    yield "flowchart LR"
    for index, (group, labels) in enumerate(groups.items()):
        yield f"  subgraph g{index}[{quoted(group)}]"
        yield from (f"    n{number}[{quoted(label)}]" for number, label in labels.items())
        yield "  end"
    yield from (f"  n{tail} --> n{head}" for tail, head in edges)

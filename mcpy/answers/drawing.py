"""`mcpy graph`: the targets, or the actions by role, as DOT or Mermaid."""

from __future__ import annotations

import re

from mcpy import pipeline
from mcpy.lang.ordering import reachable
from mcpy.messages import Request
from mcpy.pipeline import Plan
from mcpy.run.lock import BuildLock
from mcpy.terminal import Terminal

# Each node's label and group, and the edges as pairs of indexes.
Drawing = tuple[list[tuple[str, str]], list[tuple[int, int]]]


def draw(request: Request, syntax: str, terminal: Terminal, *, actions: bool) -> None:
    with BuildLock(terminal) as lock:
        plan = pipeline.plan_and_write(request, lock, terminal)
    nodes, edges = _actions(plan) if actions else _targets(plan)
    terminal.fields["nodes"] = [
        {"id": n, "label": label, "group": group} for n, (label, group) in enumerate(nodes)
    ]
    terminal.fields["edges"] = [{"from": a, "to": b} for a, b in edges]
    groups: dict[str, list[int]] = {}
    for number, (_, group) in enumerate(nodes):
        groups.setdefault(group, []).append(number)
    lines = (
        ["flowchart LR"] if syntax == "mermaid" else ["digraph build {", "  rankdir=LR; node [shape=box];"]
    )
    for index, (group, numbers) in enumerate(groups.items()):
        if syntax == "mermaid":
            inner = [f"    n{number}[{_mermaid(nodes[number][0])}]" for number in numbers]
            lines += [f"  subgraph g{index}[{_mermaid(group)}]", *inner, "  end"]
        else:
            inner = [f"    n{number} [label={_dot(nodes[number][0])}];" for number in numbers]
            lines += [f"  subgraph cluster_{index} {{", f"    label={_dot(group)};", *inner, "  }"]
    lines += [f"  n{a} --> n{b}" if syntax == "mermaid" else f"  n{a} -> n{b};" for a, b in edges]
    terminal.result("\n".join(lines if syntax == "mermaid" else [*lines, "}"]))


def _targets(plan: Plan) -> Drawing:
    goals = plan.summary["goals"]
    numbers = {key: number for number, key in enumerate(goals)}
    nodes = [(f"{goal['name']} ({goal['kind']})", goal["package"]) for goal in goals.values()]
    return nodes, [(numbers[key], numbers[need]) for key, goal in goals.items() for need in goal["needs"]]


def _actions(plan: Plan) -> Drawing:
    listed = list(plan.graph.listed())
    made_by = {path: number for number, action in enumerate(listed) for path in action["outputs"]}
    edges = {
        (made_by[path], n): None
        for n, action in enumerate(listed)
        for path in action["inputs"]
        if path in made_by
    }
    # A compile also waits for generators and blocking checks, which it names through aliases.
    batched = sum(len(batch.sources) for batch in plan.graph.batches)
    made_by |= {a.outputs[0]: batched + index for index, a in enumerate(plan.graph.actions)}
    for batch in plan.graph.batches:
        waited = reachable([batch.after], lambda name: plan.graph.aliases.get(name, ()))
        edges |= {
            (made_by[path], made_by[o]): None for path in waited if path in made_by for o in batch.objects
        }
    return [(action["label"], action["role"]) for action in listed], list(edges)


def _dot(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("&", "&amp;") + '"'


def _mermaid(text: str) -> str:
    return '"' + re.sub(r"[^\w ./()+-]", lambda found: f"#{ord(found[0])};", text) + '"'

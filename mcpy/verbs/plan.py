"""`mcpy plan`."""

import shlex
from collections.abc import Iterable

from mcpy import pipeline
from mcpy.base.reporting import FieldsOnError, Reporter, Result
from mcpy.build import goals
from mcpy.build.lock import BuildLock
from mcpy.decide import pending_actions
from mcpy.manifest import roots
from mcpy.model.graph import Action, Graph
from mcpy.model.request import Request
from mcpy.plan.planner import Plan


class Planned(Result):
    plan: Plan
    # The actions that the chosen members need.
    graph: Graph
    # What the text output shows of each action: its `command`, its `label`, or `nothing`.
    detail: str

    def fields(self) -> dict[str, object]:
        return {**self.plan.configured.fields(), "actions": [*map(action_as_json, self.graph.actions)]}

    def lines(self) -> Iterable[str]:
        actions = self.graph.actions
        if self.detail == "command":
            return [f"{action.role:<9}{shlex.join(action.words)}" for action in actions]
        if self.detail == "label":
            return [line for run in self.graph.similar_runs for line in _labelled(run)]
        return []


def _labelled(run: list[Action]) -> list[str]:
    role, title = run[0].role, run[0].title
    line = f"{role:<9}{title.removeprefix(role + ' ')}"
    return [action.fill(line) for action in run]


def plan(start: str, request: Request, reporter: Reporter, detail: str = "label") -> Planned:
    with roots.in_project(start):
        made = plan_afresh(request, reporter)
        with FieldsOnError(made.configured):
            return Planned(plan=made, graph=chosen_graph(made, request), detail=detail)


def chosen_graph(plan: Plan, request: Request) -> Graph:
    """Return the part of the graph that the chosen members need."""
    graph, membership, build = plan.graph, plan.summary.membership, plan.context.config.dir
    keys = goals.of_members(plan.summary, request)
    if len(membership.chosen(request)) == len(membership.dirs):
        return graph
    needed = pending_actions.needed_for([build.alias("goal", key) for key in keys], graph, graph.actions)
    return graph._replace(actions=[action for action in graph.actions if action.key in needed])


def plan_afresh(request: Request, reporter: Reporter) -> Plan:
    """Plan and write the graph, and release the lock. This is for verbs that only look at the plan."""
    with BuildLock(reporter) as lock:
        return pipeline.plan_and_write(request, lock, reporter)


def action_as_json(action: Action) -> dict[str, object]:
    return {
        "role": action.role,
        "label": action.label,
        "command": action.words,
        "inputs": list(action.inputs),
        "outputs": list(action.outputs),
    }

"""`mcpy plan`."""

import shlex
from collections.abc import Iterable

from mcpy import pipeline
from mcpy.base import layout
from mcpy.base.reporting import Reporter, Result
from mcpy.model.graph import Action
from mcpy.model.request import Request
from mcpy.plan.planner import Plan
from mcpy.run.lock import BuildLock


class Planned(Result):
    plan: Plan
    # How much the text has of each action: its `command`, its `label`, or `nothing`.
    detail: str

    def fields(self) -> dict[str, object]:
        return {**self.plan.configured.fields(), "actions": [*map(described, self.plan.graph.actions)]}

    def lines(self) -> Iterable[str]:
        actions = self.plan.graph.actions
        if self.detail == "command":
            return [f"{each.role:<9}{shlex.join(each.words)}" for each in actions]
        if self.detail == "label":
            return [line for run in self.plan.graph.alike for line in _labelled(run)]
        return []


def _labelled(run: list[Action]) -> list[str]:
    role, title = run[0].role, run[0].title
    line = f"{role:<9}{title.removeprefix(role + ' ')}"
    return [each.fill(line) for each in run]


def plan(start: str, request: Request, reporter: Reporter, detail: str = "label") -> Planned:
    with layout.in_project(start):
        return Planned(plan=plan_afresh(request, reporter), detail=detail)


def plan_afresh(request: Request, reporter: Reporter) -> Plan:
    """For a verb that only looks at the plan."""
    with BuildLock(reporter) as lock:
        return pipeline.plan_and_write(request, lock, reporter)


def described(action: Action) -> dict[str, object]:
    return {
        "role": action.role,
        "label": action.label,
        "command": action.words,
        "inputs": list(action.inputs),
        "outputs": list(action.outputs),
    }

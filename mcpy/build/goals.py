"""Turn the names on a command line into the keys of a plan's goals."""

import os

from mcpy.base import layout
from mcpy.base.errors import Error, suggest
from mcpy.model.request import Options, Request
from mcpy.model.summary import Goal, Summary


def named(summary: Summary, request: Request, names: list[str]) -> list[str]:
    """Return the keys of the named goals, or with no names, of all the chosen members' goals but tests."""
    goals, members = summary.goals, set(summary.membership.chosen(request))
    if not names:
        return [key for key, goal in goals.items() if goal.package in members and goal.kind != "test"]
    chosen = []
    for name in names:
        found = [
            key for key, goal in goals.items() if goal.package in members and name in (goal.name, goal.group)
        ]
        found = found or [
            key
            for key, goal in goals.items()
            if name == key or (name == goal.package and goal.kind != "test")
        ]
        if not any(goals[key].planned for key in found):
            known = [
                goal.name if goal.package in members else key for key, goal in goals.items() if goal.planned
            ]
            if found or name in summary.off:
                why = goals[found[0]].skip if found else "choose a configuration in which its `when` holds"
                raise Error("target-unknown", f"this configuration leaves out `{name}`", help=why or "")
            raise Error("target-unknown", f"there is no target `{name}`", help=suggest(name, known))
        chosen += found
    return chosen


def of_members(summary: Summary, request: Request) -> list[str]:
    """Return the keys of all the chosen members' goals, tests included, and of the goals that they need."""
    members = set(summary.membership.chosen(request))
    return with_needs(summary, [key for key, goal in summary.goals.items() if goal.package in members])


def shown(summary: Summary, key: str) -> str:
    """Return the goal's name as messages show it."""
    return key if summary.membership.is_workspace else summary.goals[key].name


def with_needs(summary: Summary, chosen: list[str]) -> list[str]:
    """Return the `chosen` goals that are planned, and all that they need. Raise if any is refused."""
    keys = [key for key in dict.fromkeys(chosen) if summary.goals[key].planned]
    known = set(keys)
    for key in keys:
        if refusal := summary.goals[key].refusal:
            raise Error(refusal[0], refusal[1], **refusal[2])
        keys += [need for need in summary.goals[key].needs if need not in known]
        known.update(summary.goals[key].needs)
    return keys


def runnable(summary: Summary, key: str, options: Options) -> Goal:
    """Return the goal with its runner filled in, and the directories of the libraries that it may load."""
    goal, needed = summary.goals[key], [summary.goals[need] for need in with_needs(summary, [key])]
    runner = goal.runner if goal.host or goal.command else options.runner or goal.runner
    if runner is None:
        help = 'give a runner, such as --runner "qemu-aarch64 -L /usr/aarch64-linux-gnu", or set `runner`'
        raise Error("runner-missing", f"{goal.name} is built for another machine", help=help)
    if goal.cwd and goal.cwd.startswith(os.path.abspath(layout.target()) + "/"):
        os.makedirs(goal.cwd, exist_ok=True)  # Nothing may have been generated there.
    shared = (goal.path for goal in needed if goal.path and goal.kind in ("shared", "module"))
    directories = sorted({os.path.abspath(os.path.dirname(path)) for path in shared})
    return goal.replace(runner=runner, library_dirs=directories)

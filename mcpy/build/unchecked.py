"""Choose the compiles that go without the wrapper, since they are quicker than its check."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.build import ninja_logs
from mcpy.model.graph import Action, Graph, one_for_each_command
from mcpy.wrapper.config import CompileCommand

# A smaller project is always checked. Its checks take a few seconds in all.
_LEAST_ACTIONS = 100
# A check takes a fifth of this, and saves the compile and its links less often than one time in five.
_QUICK_RUN_SECONDS = 0.2
_MOST_ACTIONS_IN_QUICK_RUN = 10


def choose(
    build: BuildDir, graph: Graph, wanted: Sequence[Action], commands: Mapping[str, CompileCommand]
) -> dict[str, CompileCommand]:
    """Return `commands`, with a mark on those that may go unchecked in a run of the `wanted` actions.

    They do so from the start if the same run was quick last time. In a long run, `wrapper.quick_compiles`
    decides.
    """
    able = [action for action in wanted if action.command.rule and not _needs_wrapper(action)]
    if len(graph.actions) >= _LEAST_ACTIONS and _was_quick(build, wanted):
        records.write_if_changed(build.unchecked, b"")
    elif len(able) < _LEAST_ACTIONS:
        return dict(commands)
    names = {action.launch_name for action in one_for_each_command(able)}
    return {name: command.replace(may_go_unchecked=name in names) for name, command in commands.items()}


def _needs_wrapper(action: Action) -> bool:
    """Whether the wrapper does more than skip this compile. With no `also_read`, it finds embedded files."""
    has_other_options = any(value for name, value in vars(action.command.options).items() if name != "reuse")
    return bool(not action.also_read or action.cost or has_other_options)


def _was_quick(build: BuildDir, actions: Sequence[Action]) -> bool:
    if len(actions) > _MOST_ACTIONS_IN_QUICK_RUN:
        return False
    seconds = ninja_logs.last_seconds(build.ninja_log, [action.key for action in actions])
    return len(seconds) == len(actions) and sum(seconds.values()) < _QUICK_RUN_SECONDS

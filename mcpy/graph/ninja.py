"""Render a graph as the text of a ninja file. Nothing in mcpy reads that text back."""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from mcpy.base import depfiles, records
from mcpy.base.layout import BuildDir
from mcpy.graph import quoting, step
from mcpy.model.compile_options import OBJECT, SOURCE
from mcpy.model.graph import Action, Graph, files_of
from mcpy.platform import commands

# A compile goes through the script that this variable names, if any. So the ninja file, and ninja's idea of
# each command, are the same with or without a wrapper or a launcher.
LAUNCH_VARIABLE = "MCPY_LAUNCH_SCRIPT"
_LAUNCH = " ".join(commands.run_script(f'"$${LAUNCH_VARIABLE}"'))
_DEPFILE_FORMAT = ("deps", "gcc")


class Schedule(NamedTuple):
    """The limits and order for starting actions. No command holds them, so a change rebuilds nothing."""

    # How many actions that have a cost run at once, and their keys in the order in which to start them.
    costly_jobs: int = 1
    costly_order: Sequence[str] = ()
    # With a cluster, these are the numbers of local and remote jobs, and the launch names of the commands
    # that may run remotely.
    local_jobs: int = 0
    remote_jobs: int = 0
    remote: Container[str] = ()


def render(
    graph: Graph, build: BuildDir, schedule: Schedule, up_to_date: Sequence[Sequence[str]] = ()
) -> str:
    """Return the text of the ninja file for `graph`.

    `up_to_date` has groups of up-to-date outputs, whose entries in ninja's log of depfiles must stay.
    """
    lines = [
        "# Written by mcpy. Paths are relative to the project's root.",
        "ninja_required_version = 1.13",
        f"builddir = {quoting.value(build.path)}",
        "pipe = |",
        f"pool here\n  depth = {schedule.local_jobs}",
        f"pool device\n  depth = {schedule.costly_jobs}",
        f"pool remote\n  depth = {schedule.remote_jobs}",
    ]
    costly: dict[str, str] = {}
    others: list[str] = []
    for number, actions in enumerate(graph.similar_runs):
        first = actions[0]
        rule = f"{first.command.rule}_{number}" if first.command.rule else f"action{number}"
        lines += [f"rule {rule}", *(f"  {name} = {text}" for name, text in _bindings(first, build, schedule))]
        shared_inputs = first.inputs[1:]
        if shared_inputs and len(actions) > 1:
            lines.append(_alias(alias := build.alias("inputs", str(number)), shared_inputs))
            shared_inputs = (alias,)
        edges = _edges(actions, rule, shared_inputs)
        if first.cost:
            costly.update(zip((action.key for action in actions), edges, strict=True))
        else:
            others += edges
    # Among edges with equally long chains behind them, ninja starts the earliest in the file.
    lines += [costly.pop(key) for key in schedule.costly_order if key in costly]
    lines += [*costly.values(), *others]
    lines += [_alias(name, paths) for name, paths in graph.aliases.items()]
    lines += [f"build {quoting.paths(group)}: phony\n  {' = '.join(_DEPFILE_FORMAT)}" for group in up_to_date]
    if any(actions[0].dyndep for actions in graph.similar_runs):
        # Without default goals, ninja would also make the interface files that nothing imports.
        goals = [name for name in graph.aliases if name.startswith(build.alias("goal", ""))]
        lines += [f"default {quoting.path(name)}" for name in goals]
    return "\n".join([*lines, ""])


def _alias(name: str, paths: Sequence[str]) -> str:
    return f"build {quoting.path(name)}: phony {quoting.paths(paths)}"


def _edges(actions: list[Action], rule: str, shared_inputs: Sequence[str]) -> list[str]:
    """Return a `build` statement for each action.

    Only the first input and the key are explicit, so that those two are ninja's `$in` and `$out`.
    """
    first = actions[0]
    tail = f" | {quoting.paths(shared_inputs)}" if shared_inputs else ""
    if waits_for := [path for path in (first.after, first.dyndep) if path]:
        tail += f" || {quoting.paths(waits_for)}"
    if first.dyndep:
        tail += f"\n  dyndep = {quoting.path(first.dyndep)}"
    sources = quoting.each_path([action.inputs[0] if action.inputs else "" for action in actions])
    made = quoting.each_path(files_of(actions))
    if len(made) > len(actions):
        made = [_with_implicit(*quoting.each_path(action.files)) for action in actions]
    return [f"build {files}: {rule} {source}{tail}" for files, source in zip(made, sources, strict=True)]


def _with_implicit(key: str, *others: str) -> str:
    return f"{key} | {' '.join(others)}" if others else key


def _bindings(action: Action, build: BuildDir, schedule: Schedule) -> Iterator[tuple[str, str]]:
    yield from _command_bindings(action, build)
    yield "description", _with_variables(quoting.value(action.title))
    if action.depfile:
        yield "depfile", _with_variables(quoting.path(action.depfile))
        yield _DEPFILE_FORMAT
    if action.restat:
        yield "restat", "1"
    if schedule.remote_jobs and action.command.launchers and action.launch_name in schedule.remote:
        yield "pool", "remote"
    else:
        yield "pool", "device" if action.cost else "here"


def _with_variables(text: str) -> str:
    return text.replace(SOURCE, "${in}").replace(OBJECT, "${out}")


def _command_bindings(action: Action, build: BuildDir) -> Iterator[tuple[str, str]]:
    """Yield the rule's `command`, and a response file if the command is too long.

    That file takes the command's list of files if it has one, or else the whole command, as a script.
    """
    command, words = action.command, action.command.words
    if command.response_file and sum(map(len, words)) > commands.LONGEST_COMMAND // 2 and not command.rule:
        (start, end, opener), stem = command.response_file, _response_file_stem(action, build)
        named = [word.replace("{}", f"{stem}.rsp") for word in opener]
        yield "command", _shell_text(action, [*words[:start], *named, *words[end:]])
        yield "rspfile", quoting.path(f"{stem}.rsp")
        yield "rspfile_content", quoting.response_file(words[start:end])
    elif len(text := _shell_text(action, words)) > commands.LONGEST_COMMAND:
        stem = _response_file_stem(action, build)
        yield "command", quoting.command(commands.run_script(f"{stem}.sh"))
        yield "rspfile", _with_variables(quoting.path(f"{stem}.sh"))
        yield "rspfile_content", text
    else:
        yield "command", text


def _response_file_stem(action: Action, build: BuildDir) -> str:
    """Return the stem of the action's response file. Actions that share a command need a file each."""
    return OBJECT if action.is_per_source else f"{build.state}/{records.digest(action.key)[:16]}"


def _shell_text(action: Action, words: Sequence[str]) -> str:
    command = action.command
    if action.stamp:
        step_arguments = [action.stamp, action.depfile, "\t".join(command.fails_on), *action.outputs]
        words = [sys.executable, "-IS", step.__file__, *step_arguments, "--", *words]
    wrapper = f"$${{{LAUNCH_VARIABLE}:+{_LAUNCH} {action.launch_name} $in $out}}" if command.rule else ""
    steps = [quoting.command(commands.remove(OBJECT))] if command.appends else []
    steps.append(quoting.command(words, command.env, wrapper))
    steps += [f"{quoting.command(*scan)} >> {quoting.command([action.depfile])}" for scan in command.scans]
    if command.then:
        steps.append(quoting.command(command.then))
    if command.raw_depfile:
        steps.append(quoting.command([sys.executable, "-IS", depfiles.__file__, action.depfile]))
    # ninja runs an edge again when its command changes, but not when its list of inputs does. A compile's
    # source is left out, as it is in the command already.
    inputs = action.inputs[1:] if action.is_per_source else action.inputs
    checksum = zlib.crc32(os.fsencode("\n".join(inputs)))
    return f"{' && '.join(steps)} # {checksum:08x}"

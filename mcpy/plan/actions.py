"""Declaring actions, whether a manifest, a build program or a pack asks for them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mcpy import records
from mcpy.errors import Error, suggest
from mcpy.graph.action import Action, Command, File
from mcpy.lang import globs
from mcpy.layout import shorten
from mcpy.machine import Machine
from mcpy.manifest.layers import Item
from mcpy.manifest.work import ROLES, ActionSpec
from mcpy.plan.draft import Draft
from mcpy.plan.scope import Scope
from mcpy.plan.targets import Member, Target


def declare_written(member: Member) -> None:
    for spec in member.package.manifest.actions:
        if member.scope.holds(spec.when):
            for suffix, scope in member.scope.rounds(spec.each):
                _declare_round(member, spec, scope, f"{spec.name} {suffix}".rstrip())


def _declare_round(member: Member, spec: ActionSpec, scope: Scope, label: str) -> None:
    used: list[str] = []
    inputs = _inputs(spec.inputs, member, scope)
    outputs = scope.paths(spec.outputs)
    depfile = scope.paths([spec.depfile])[0] if spec.depfile else None
    scope = with_files(scope, inputs, outputs, depfile)
    words = scope.words(spec.command, used)
    env = scope.variables(spec.env, used, absolute=False)
    command = Command.of(words, [*inputs, *map(shorten, used)], outputs, env)
    names = None if spec.targets is None else scope.words(spec.targets)
    action = Action(spec.role, f"{spec.role} {label}", spec.at, command, depfile)
    declare(member, action, choose_targets(member, action, names), blocking=spec.blocking)


def with_files(scope: Scope, inputs: Iterable[str], outputs: Iterable[str], depfile: str | None) -> Scope:
    files: dict[str, str | list[str]] = {"inputs": [*map(File, inputs)], "outputs": [*map(File, outputs)]}
    return scope.having({**files, "depfile": File(depfile)} if depfile else files)


def _inputs(items: Sequence[Item], member: Member, scope: Scope) -> list[str]:
    """A plain path need not exist yet. A glob under `${gen}` sees the actions declared before this one."""
    paths: list[str] = []
    for item in items:
        negated = item.text.startswith("!")
        item = replace(item, text=item.text.removeprefix("!"))
        spelled = scope.paths([item])
        if not all(map(globs.is_literal, spelled)):
            generated = [path for action in member.actions for path in action.command.outputs]
            spelled = scope.matches([item], needed=not negated, generated=generated)
        paths = [path for path in paths if path not in spelled] if negated else paths + spelled
    return list(dict.fromkeys(paths))


def choose_targets(member: Member, action: Action, names: Iterable[str] | None) -> list[Target]:
    if names is not None:
        try:
            return [target for name in names for target in member.own(name)]
        except Error as error:
            raise error.located(action.at) from None
    targets = list(member.targets.values())
    if taking := [target for target in targets if target.takes_package_sources]:
        return taking
    if action.role in ("artifact", "check"):
        return [target for target in targets if not target.spec.host] or targets
    if any(spec.layer.sources is None for spec in member.package.manifest.targets if spec.kind != "test"):
        return []  # Its targets are all turned off.
    raise Error(
        "manifest-invalid",
        "no target takes the package's sources, so this action must say whose outputs it makes",
        at=action.at,
        help=f"add targets = […]; {suggest('', member.targets)}",
    )


def declare(member: Member, action: Action, targets: Sequence[Target], *, blocking: bool = False) -> None:
    draft, command = member.scope.draft, action.command
    if action.role not in ROLES:
        raise Error(
            "manifest-invalid",
            f"unknown role `{action.role}`",
            at=action.at,
            help=suggest(action.role, ROLES),
        )
    outputs = tuple(path for path in command.outputs if path != action.depfile)
    if not command.words or (not outputs and action.role != "check"):
        missing = "an output" if command.words else "a command"
        raise Error("manifest-invalid", f"this action needs {missing}", at=action.at, help="give it one")
    for path in (*outputs, *filter(None, [action.depfile])):
        if not path.startswith(draft.config.dir.path + "/"):
            raise Error(
                "manifest-invalid",
                f"an action may not write {path}, which is outside the build directory",
                at=action.at,
                help=f'write "${{gen}}/{os.path.basename(path)}", or in build.py use ctx.gen',
            )
    if not targets:
        return
    command = command._replace(outputs=outputs)
    command = command._replace(inputs=(*dict.fromkeys([*command.inputs, *_program(action, draft)]),))
    digest = records.digest((action.label, outputs or command))[:16]
    action = replace(action, command=command, stamp=f"{draft.config.dir.state}/done/{digest}")
    if action not in draft.actions:
        draft.actions[action] = None
        member.actions.append(action)
    for target in targets:
        if action not in target.actions:
            target.actions.append(action)
            target.blocking += [action] if blocking else []


def _program(action: Action, draft: Draft) -> Sequence[str]:
    """The files of the program that an action runs."""
    first = action.command.flat()[0]
    if shorten(first).startswith(draft.config.dir.path + "/"):
        return [shorten(first)]
    machine = Machine(draft.findings.reads, draft.caller)
    own_path = dict(action.command.env).get("PATH") if "/" not in first else None
    places = (
        [first]
        if own_path is None
        else [os.path.join(each or ".", first) for each in own_path.split(os.pathsep)]
    )
    if tool := next(filter(None, map(machine.which, places)), None):
        return tool.files
    help = "install it, or mend PATH; for a file of this package, write ${package.dir}/NAME"
    if os.path.isfile(first):
        help = "make it executable and write ${package.dir}/NAME, or put its interpreter first"
    raise Error("tool-missing", f"there is no program `{first}`", at=action.at, help=help)

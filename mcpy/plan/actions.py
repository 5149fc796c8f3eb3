"""Declare actions, whether a manifest, a build program or a pack asks for them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from mcpy.base import records
from mcpy.base.errors import Error, suggest
from mcpy.base.layout import shorten
from mcpy.lang import globs
from mcpy.machine.tools import Machine
from mcpy.manifest.raw_settings import Item
from mcpy.manifest.targets import ROLES, ActionSpec
from mcpy.model.graph import Action, Command
from mcpy.plan.commands import expand_command, mentioned_files, response_files
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.scope import Scope
from mcpy.plan.targets import PackageTargets, Target
from mcpy.resolve.package import Package


def declare_manifest_actions(context: PlanContext, builder: GraphBuilder, package: Package) -> None:
    """Declare the actions in the manifest's `[actions]`."""
    scope = Scope(context, package)
    for spec in package.manifest.actions:
        if scope.holds(spec.when):
            for suffix, round_scope in scope.rounds(spec.each):
                _declare_round(builder, spec, round_scope, f"{spec.role} {spec.name} {suffix}".rstrip())


def _declare_round(builder: GraphBuilder, spec: ActionSpec, scope: Scope, title: str) -> None:
    context, package = scope.context, scope.package
    inputs, outputs = _inputs(builder, spec.inputs, scope), scope.paths(spec.outputs)
    depfile = scope.paths([spec.depfile])[0] if spec.depfile else ""
    scope = scope.with_files(inputs, outputs, depfile)
    used: list[str] = []
    words = scope.words(spec.command, used)
    env = scope.variables(spec.env, used, absolute=False)
    used += mentioned_files(context, words[1:], builder.written)
    command_line = expand_command(words, [*inputs, *map(shorten, used)], outputs, env)
    action = command_line.action(spec.role, title, spec.at)._replace(depfile=depfile)
    names = None if spec.targets is None else scope.words(spec.targets)
    targets = choose_targets(context.members[package.name], action, names)
    declare(context, builder, package, action, targets, blocking=spec.blocking)


def _inputs(builder: GraphBuilder, items: Sequence[Item], scope: Scope) -> list[str]:
    """Return the paths of an action's inputs.

    A plain path need not exist yet. A glob under `${gen}` sees the outputs of the actions declared so far.
    """
    paths: list[str] = []
    for item in items:
        negated = item.text.startswith("!")
        item = replace(item, text=item.text.removeprefix("!"))
        matched = scope.paths([item])
        if not all(map(globs.is_literal, matched)):
            generated = [path for action in builder.actions_in(scope.package) for path in action.outputs]
            matched = scope.matches([item], needed=not negated, generated=generated)
        paths = [path for path in paths if path not in matched] if negated else paths + matched
    return list(dict.fromkeys(paths))


def choose_targets(
    package_targets: PackageTargets, action: Action, names: Iterable[str] | None
) -> list[Target]:
    """Return the targets that an action belongs to: those in `names`, or else the default ones."""
    if names is not None:
        try:
            return [target for name in names for target in package_targets.own(name)]
        except Error as error:
            raise error.located(action.at) from None
    targets = list(package_targets.targets.values())
    if with_package_sources := [target for target in targets if target.takes_package_sources]:
        return with_package_sources
    if action.role in ("artifact", "check"):
        return [target for target in targets if not target.spec.host] or targets
    if any(
        spec.layer.sources is None for spec in package_targets.package.manifest.targets if spec.kind != "test"
    ):
        return []  # The package's targets are all turned off.
    raise Error(
        "manifest-invalid",
        "no target takes the package's sources, so this action must say whose outputs it makes",
        at=action.at,
        help=f"add targets = […]; {suggest('', package_targets.targets)}",
    )


def declare(
    context: PlanContext,
    builder: GraphBuilder,
    package: Package,
    action: Action,
    targets: Sequence[Target],
    *,
    blocking: bool = False,
) -> None:
    """Check an action, complete its inputs, stamp it and add it. An action with no targets is left out."""
    build = context.config.dir
    action = action._replace(outputs=tuple(path for path in action.outputs if path != action.depfile))
    _check(action, build.path)
    if targets:
        named = [
            *_program_files(context, action.command, action.at),
            *response_files(context, action.command.words),
        ]
        inputs = tuple(
            dict.fromkeys([*action.inputs, *(path for path in named if path not in action.outputs)])
        )
        name = records.digest((action.title, action.outputs or (action.command, inputs)))[:16]
        action = action._replace(inputs=inputs, stamp=f"{build.state}/done/{name}", restat=True)
        builder.declare(action, package, targets, blocking=blocking)


def _check(action: Action, build_dir: str) -> None:
    def invalid(problem: str, help: str) -> Error:
        return Error("manifest-invalid", problem, at=action.at, help=help)

    if action.role not in ROLES:
        raise invalid(f"unknown role `{action.role}`", suggest(action.role, ROLES))
    if not action.command.words:
        raise invalid("this action needs a command", "give it one")
    if not action.outputs and action.role != "check":
        raise invalid("this action needs an output", "give it one")
    for path in filter(None, (*action.outputs, action.depfile)):
        if not path.startswith(build_dir + "/"):
            raise invalid(
                f"an action may not write {path}, which is outside the build directory",
                f'write "${{gen}}/{os.path.basename(path)}", or in build.py use ctx.gen',
            )


def _program_files(context: PlanContext, command: Command, at: str) -> Sequence[str]:
    program = command.words[0]
    if shorten(program).startswith(context.config.dir.path + "/"):
        return [shorten(program)]
    places = [program]
    if "/" not in program and (own_path := dict(command.env).get("PATH")) is not None:
        places = [os.path.join(directory or ".", program) for directory in own_path.split(os.pathsep)]
    machine = Machine(context.reads, context.caller)
    if tool := next(filter(None, map(machine.which, places)), None):
        return tool.files
    help = "install it, or mend PATH; for a file of this package, write ${package.dir}/NAME"
    if os.path.isfile(program):
        help = "make it executable and write ${package.dir}/NAME, or put its interpreter first"
    raise Error("tool-missing", f"there is no program `{program}`", at=at, help=help)

"""Boil a plan down to what building and running it needs."""

from __future__ import annotations

import os

from mcpy.base.errors import Error
from mcpy.configure.registry import HOST
from mcpy.lang.dependency_order import needs_first
from mcpy.manifest.targets import TargetSpec
from mcpy.model.summary import Goal, Summary
from mcpy.packs import user_code
from mcpy.plan import python_modules
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.links import PlannedTarget
from mcpy.plan.pack_context import PackContext
from mcpy.plan.plan_checks import UsableDevices, software_devices
from mcpy.plan.scope import Scope
from mcpy.plan.settings import join
from mcpy.plan.target_actions import PlannedTargets
from mcpy.plan.targets import Target
from mcpy.platform.libraries import PYTHON_MODULE


def summarize(
    context: PlanContext, builder: GraphBuilder, assembly: PlannedTargets, usable: UsableDevices
) -> Summary:
    root, own = context.root, context.own_members()
    skipped = [target for member in own for target in member.targets.values() if target.skip]
    targets = [*assembly.built, *assembly.refused, *skipped]
    ordered = [target for target in targets if target.spec.after]
    # This raises the error for a cycle.
    needs_first(ordered, lambda target: _earlier_tests(context, target), "tests", lambda target: target.key)
    return Summary(
        package=root.name if root.manifest.is_package else os.path.basename(os.getcwd()),
        membership=context.membership,
        accel=str(context.config.accel),
        dir=context.config.dir.path,
        goals={target.key: _goal(context, builder, assembly, target, usable) for target in targets},
        off=[name for member in own for name, targets in member.named.items() if not targets],
        diagnostics=builder.findings.diagnostics,
        run_diagnostics=list(software_devices(context)),
        device_slots=usable.slots,
        planner_files=[],  # These are known only once the graph is written.
    )


def _goal(
    context: PlanContext,
    builder: GraphBuilder,
    assembly: PlannedTargets,
    target: Target,
    usable: UsableDevices,
) -> Goal:
    spec, scope, built = target.spec, Scope.of(context, target), assembly.built.get(target)
    refusal = assembly.refused.get(target)
    expect = {**target.package.manifest.expect, **spec.expect}
    private = (context.config.dir.gen(""), f"{context.config.dir.path}/obj/")
    return Goal(
        package=target.package.name,
        name=target.name,
        group=spec.name,
        kind=target.kind,
        host=target.for_build,
        planned=built is not None or refusal is not None,
        path=target.output if built and built.contents is not None else None,
        run_time_files=[
            path for path in builder.outputs_of(target, "artifact") if not path.startswith(private)
        ],
        runner=_runner(builder, target, scope),
        needs=list(dict.fromkeys(needed.key for needed in assembly.needs.get(target, ()))),
        launcher=_rank_launcher(context, builder, target),
        command=scope.words(spec.command, absolute=True),
        args=scope.words(spec.args, absolute=True),
        env=scope.variables(spec.env, None, absolute=True),
        cwd=os.path.abspath(scope.paths([spec.cwd])[0]) if spec.cwd else None,
        timeout=spec.timeout,
        devices=spec.devices,
        ranks=spec.ranks,
        labels=list(spec.labels),
        locks=list(spec.locks),
        expect=expect,
        after=[earlier.key for earlier in _earlier_tests(context, target)],
        skip=target.skip or usable.lack(spec.devices) or _without_command(spec, scope),
        may_have_cases=target.kind == "test" and bool(target.package.dev_dependencies),
        is_python_module=spec.python or bool(PYTHON_MODULE.search(target.output)),
        stable_abi=python_modules.stable_abi(join(built.fragments)) if built and spec.abi3 else 0,
        stub_arguments=_stub_arguments(context, built) if spec.python else [],
        refusal=(refusal.code, refusal.summary, refusal.details) if refusal else None,
    )


def _stub_arguments(context: PlanContext, built: PlannedTarget | None) -> list[str]:
    generator = python_modules.stub_generator(context.packs, built.distributions) if built else None
    return list(generator.arguments) if generator else []


def _earlier_tests(context: PlanContext, target: Target) -> list[Target]:
    """Return the tests that the target's `after` names, bar those that are turned off."""
    found = []
    for item in target.spec.after:
        try:
            names = Scope.of(context, target).words([item])
            found += [test for name in names for test in context.members[target.package.name].own(name)]
        except Error as error:
            raise error.located(item.at) from None
        for other in (other for other in found if other.kind != "test"):
            help = "`after` orders tests; what a test needs built goes in its `deps`"
            raise Error("manifest-invalid", f"`{other.name}` is no test", at=item.at, help=help)
    return found


def _without_command(spec: TargetSpec, scope: Scope) -> str | None:
    return "no word of its command is on" if spec.command and not scope.words(spec.command) else None


def _rank_launcher(context: PlanContext, builder: GraphBuilder, target: Target) -> list[str]:
    if not target.spec.ranks:
        return []
    pack = context.packs.get(HOST)
    with user_code.pack_blamed(pack.name):
        return list(
            pack.rank_launcher(PackContext(context, builder, target.package, pack), target.spec.ranks)
        )


def _runner(builder: GraphBuilder, target: Target, scope: Scope) -> list[str] | None:
    """Return the last `runner` that applies, or None if a program for another machine has none."""
    if target.for_build or target.spec.command:
        return []
    for layer in reversed([*builder.package_layers(target.package), *builder.target_layers(target)]):
        if layer.runner is not None and scope.holds(layer.when):
            return scope.words(layer.runner, absolute=True)
    return None if scope.context.config.target else []

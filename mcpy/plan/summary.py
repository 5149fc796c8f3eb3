"""Boil a plan down to what building and running it needs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from mcpy.errors import diagnostic
from mcpy.messages import Diagnostic, Goal, Summary
from mcpy.packs import trusted
from mcpy.plan.assemble import Outcome
from mcpy.plan.context import Context
from mcpy.plan.draft import Draft
from mcpy.plan.targets import Target


def review(draft: Draft) -> str | None:
    """Let each backend's pack judge the build. Returns why no device here can run it, if none can."""
    reasons = []
    for backend in draft.config.accel:
        pack = draft.config.backends[backend.name]
        ctx = Context.of(pack, draft.root)
        devices = draft.packs.probe(pack).devices
        with trusted.pack_blamed(pack.name):
            pack.review(ctx, backend)
            unfit = {d: why for d in devices if (why := pack.cannot_run(ctx, draft.config.archs(pack), d))}
        for device, why in ((device, why) for device, why in unfit.items() if not device.software):
            draft.findings.warn(
                "device-mismatch",
                f"the {device.name} in this machine can run none of this build's {backend.name} code: {why}",
                device=device.arch,
                build=draft.config.describe(),
                help=f"to run here, add {device.arch} to the accel",
            )
        if not devices:
            reasons.append(f"this machine has no {backend.name} device")
        elif unfit.keys() >= set(devices):
            reasons.append(f"the {devices[0].name} ({devices[0].arch}) cannot run {backend}")
    if len(reasons) < len(draft.config.backends):
        return None
    return "; ".join(reasons) or "this build has no accelerator"


def summarize(draft: Draft, outcomes: Mapping[Target, Outcome], no_device: str | None) -> Summary:
    targets = [*outcomes, *(target for target in draft.root.targets.values() if target.skip)]
    return {
        "package": draft.root.package.name,
        "accel": str(draft.config.accel),
        "dir": draft.config.dir.path,
        "goals": {target.key: _goal(target, outcomes.get(target), no_device) for target in targets},
        "off": [name for name, targets in draft.root.named.items() if not targets],
        "diagnostics": draft.findings.diagnostics,
        "on_running": list(_software_devices(draft)),
        "seen": draft.findings.reads.seen,
    }


def _software_devices(draft: Draft) -> Iterator[Diagnostic]:
    for backend, pack in draft.config.backends.items():
        devices = draft.packs.probe(pack).devices
        if devices and all(device.software for device in devices):
            text = f"there is no {backend} hardware here, so a software device stands in: {devices[0].name}"
            yield diagnostic("note", "software-device", text)


def _goal(target: Target, outcome: Outcome | None, no_device: str | None) -> Goal:
    spec, scope = target.spec, target.scope
    build, native = scope.draft.config.dir, target.for_build or not scope.draft.packs.target
    made = (path for action in target.actions if action.role == "artifact" for path in action.command.outputs)
    private = (build.gen(""), f"{build.path}/obj/")
    layers = (
        []
        if target.for_build
        else [each for each in (*target.member.layers, *target.layers) if scope.holds(each.when)]
    )
    runners = [layer.runner for layer in layers if layer.runner is not None]
    return {
        "package": scope.package.name,
        "name": target.name,
        "group": spec.name,
        "kind": target.kind,
        "host": target.for_build,
        "planned": outcome is not None,
        "path": target.output if outcome and outcome.has_file else None,
        "beside": [path for path in made if not path.startswith(private)],
        "runner": scope.words(runners[-1], absolute=True) if runners else [] if native else None,
        "needs": list(dict.fromkeys(each.key for each in outcome.needs)) if outcome else [],
        "args": scope.words(spec.args, absolute=True),
        "env": scope.variables(spec.env, None, absolute=True),
        "cwd": os.path.abspath(scope.paths([spec.cwd])[0]) if spec.cwd else None,
        "timeout": spec.timeout,
        "skip": target.skip or (no_device if spec.needs_device else None),
    }

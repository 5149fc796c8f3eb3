"""Check the backends against this machine's devices, the plan against the request, and manifests' names."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mcpy.base.errors import Diagnostic, Error, diagnostic, nearest, suggest
from mcpy.configure.registry import HOST, Packs
from mcpy.machine.findings import Device, Findings
from mcpy.packs import user_code
from mcpy.packs.options import read_options
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.plan.source_entries import unknown_sources
from mcpy.resolve.package import Package


class UsableDevices(NamedTuple):
    """The devices that can run the build, by backend, and why some backends have none."""

    devices: list[list[Device]]
    reasons: list[str]

    def lack(self, wanted: int) -> str | None:
        """Return why a test that needs `wanted` devices cannot run, or None if it can."""
        if wanted and not self.devices:
            return "; ".join(self.reasons) or "this build has no accelerator"
        if wanted > (count := min(map(len, self._scheduled), default=0)):
            return f"it needs {wanted} devices, and this machine has {count} that can run this build"
        return None

    @property
    def slots(self) -> list[dict[str, str]]:
        """For each device that tests take turns on, the variables that show a program only that one."""
        if all(device.software for devices in self._scheduled for device in devices):
            return []
        rows = zip(*self._scheduled, strict=False)
        return [dict(device.selector for device in row if device.selector) for row in rows]

    @property
    def _scheduled(self) -> list[list[Device]]:
        """The devices that tests take turns on, by backend.

        A test does not say which backend it is for. So the backends that can hide devices decide, if any can.
        """
        hardware = [devices for devices in self.devices if not all(device.software for device in devices)]
        return [devices for devices in hardware if devices[0].selector] or hardware or self.devices


def review_backends(context: PlanContext, builder: GraphBuilder) -> UsableDevices:
    """Let each backend's pack review the build, and return the devices that can run it."""
    config, usable = context.config, UsableDevices([], [])
    for backend in config.accel:
        pack = config.backends[backend.name]
        ctx = PackContext(context, builder, context.root, pack)
        devices = context.prober.probe(pack).devices
        with user_code.pack_blamed(pack.name):
            pack.review(ctx, backend)
            unfit = {
                device: why for device in devices if (why := pack.cannot_run(ctx, config.archs(pack), device))
            }
        for device, why in ((device, why) for device, why in unfit.items() if not device.software):
            builder.findings.warn(
                "device-mismatch",
                f"the {device.name} in this machine can run none of this build's {backend.name} code: {why}",
                device=device.arch,
                build=config.describe(),
                help=f"to run here, add {device.arch} to the accel",
            )
        if not devices:
            usable.reasons.append(f"this machine has no {backend.name} device")
        elif unfit.keys() >= set(devices):
            usable.reasons.append(f"the {devices[0].name} ({devices[0].arch}) cannot run {backend}")
        else:
            fit = [device for device in devices if device not in unfit]
            usable.devices.append([device for device in fit if not device.software] or fit)
    return usable


def warn_of_unused_backends(context: PlanContext, builder: GraphBuilder) -> None:
    """Warn of each backend whose pack has not compiled or linked, and whose tools nothing has asked for."""
    prober = context.prober
    for backend, pack in context.config.backends.items():
        if not builder.uses_backend(backend) and prober.tools_used.isdisjoint(prober.probe(pack).tools):
            builder.findings.warn(
                "accel-unused",
                f"{backend} was requested, but no action uses it",
                build=context.config.describe(),
                help=f"add sources for {backend}, or take it out of the accel",
            )


def warn_of_what_is_left_out(context: PlanContext, builder: GraphBuilder) -> None:
    """Warn of what an author plainly meant to be built, and nothing builds."""
    manifests, warn = [member.package.manifest for member in context.own_members()], builder.findings.warn
    rounds = [(target.layer.at, target.each) for manifest in manifests for target in manifest.targets]
    rounds += [(action.at, action.each) for manifest in manifests for action in manifest.actions]
    for at in (at for at, rounds_of in rounds if rounds_of and not rounds_of.globs and not rounds_of.rows):
        warn("glob-empty", "`each` is empty, so this makes nothing", at=at, help="give it globs or rows")
    for package in context.packages:
        if paths := unknown_sources(context, builder, package):
            warn(
                "source-unconsumed",
                f"no pack compiles {', '.join(paths[:5])}"
                + (f" and {len(paths) - 5} more" if paths[5:] else ""),
                help='add a pack or an action for such files, or exclude them with "!glob" in `sources`',
            )


def software_devices(context: PlanContext) -> Iterator[Diagnostic]:
    for backend, pack in context.config.backends.items():
        devices = context.prober.probe(pack).devices
        if devices and all(device.software for device in devices):
            text = f"there is no {backend} hardware here, so a software device stands in: {devices[0].name}"
            yield diagnostic("note", "software-device", text)


def check_names(context: PlanContext, findings: Findings, package: Package) -> None:
    """Check the names of packs, options and conditions' values in a manifest.

    Every table is checked: a mistake should not wait for its condition to hold.
    """
    packs, manifest = context.packs, package.manifest
    # A dependency that is off may be what brings a pack, or a backend.
    complete = len(package.dependencies) == len(manifest.dependencies)
    for layer in manifest.all_layers():
        for rule, table in layer.rules.items():
            if complete or rule in packs.names:
                read_options(packs.get(rule, table.at), table)
    known = {"compiler": packs.get(HOST).compilers}
    if package is context.root:
        known["profile"] = list(manifest.profiles)
    for condition, at in manifest.conditions:
        for test in condition.tests():
            if test.key == "accelerator":
                check_backend_name(test.value, at, packs, findings)
            elif test.key in known and test.value not in known[test.key]:
                help = suggest(test.value, known[test.key])
                raise Error("manifest-invalid", f"`{test.key}` is never `{test.value}`", at=at, help=help)


def check_backend_name(name: str, at: str, packs: Packs, findings: Findings) -> None:
    """Refuse a backend's name that looks misspelt, and warn of any other that no pack has.

    A project may serve backends whose packs this user lacks, but a misspelt name would drop code unnoticed.
    """
    if name == "none" or packs.for_backend(name):
        return
    if nearest(name.lower(), [*packs.backends(), "none"]):
        packs.backend(name, at)  # This raises an error with a suggestion.
    findings.warn(
        "backend-not-installed",
        f"no pack has the backend `{name}`, so what depends on it is left out",
        at=at,
        help="check its spelling; to build for it, install its pack",
    )

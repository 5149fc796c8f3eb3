"""Fix the configuration: the requested accel, completed by its packs, and the directory that it builds in."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from mcpy.base import layout, records
from mcpy.base.errors import Error, diagnostic
from mcpy.base.layout import BuildDir
from mcpy.configure.accel import AccelRequest, Automatic
from mcpy.configure.prober import Prober
from mcpy.configure.registry import HOST
from mcpy.lang.accel import Accel, Backend, natural_order
from mcpy.machine.findings import Findings
from mcpy.manifest.profiles import Profile
from mcpy.model.request import EDITABLE, Request
from mcpy.model.summary import Configured
from mcpy.model.toolkits import SYSTEM, is_within
from mcpy.packs import user_code
from mcpy.packs.pack import Pack
from mcpy.packs.probe import Probe
from mcpy.toolkits.choices import Choice


class Configuration(NamedTuple):
    accel: Accel
    # This says who asked for the accel. It is empty if nobody did.
    source: str
    backends: Mapping[str, Pack]
    # This is the triple of the machine to build for, or empty for this machine.
    target: str
    dir: BuildDir

    @property
    def accel_was_chosen(self) -> bool:
        """Whether a flag, MCPY_ACCEL or the manifest chose the accel. Choosing none is a choice too."""
        return bool(self.source)

    def describe(self) -> str:
        why = f"from {self.source}" if self.source else "none was requested"
        return f"{self.accel or 'no accelerator'} ({why})"

    def result(self) -> Configured:
        return Configured(accel=str(self.accel), dir=os.path.abspath(self.dir.path))

    def is_active(self, pack: Pack) -> bool:
        return pack.backend is None or pack.backend in self.backends

    def archs(self, pack: Pack) -> tuple[str, ...]:
        backend = self.accel.get(pack.backend or "")
        with user_code.pack_blamed(pack.name):
            return pack.architectures(backend) if backend else ()


def configure(
    asked: AccelRequest, profile: Profile, request: Request, prober: Prober, findings: Findings
) -> Configuration:
    packs = prober.packs
    backends = {backend.name: packs.for_entry(backend, asked.source) for backend in asked.accel}
    for pack in backends.values():
        if request.target and not pack.crosses:
            problem = f"the {pack.name} pack cannot build for another machine"
            raise Error(
                "accel-mismatch", problem, needs=request.target, help="use --no-accel, or build there"
            )
    prober.probe(packs.get(HOST))
    completed = []
    for backend in asked.accel:
        pack, automatic = backends[backend.name], asked.automatic_for(backend)
        try:
            if backend.version and pack.toolkit == backend.name:
                _choose_version(backend, pack, prober, findings, may_install=bool(automatic))
            completed.append(_complete(backend, pack, prober, findings, request.cwd, automatic))
            if profile.quick:
                completed[-1] = _for_one_architecture(completed[-1], pack, prober, findings, request.cwd)
        except Error as error:
            raise error.located(asked.source) from None
    for pack in packs.loaded:
        # An installed pack for a language is probed later, once a target has its files.
        if pack.backend is None and (packs.is_local(pack) or not pack.extensions):
            prober.probe(pack)
    accel = Accel(tuple(completed))
    unused = {pack.toolkit for pack in packs.loaded if pack.backend and pack.backend not in backends}
    choices = prober.toolkits.choices
    chosen = {
        name: choice.value
        for name, choice in choices.items()
        if choice.value != SYSTEM and name not in unused
    }
    directory = BuildDir(f"{layout.target()}/{_build_dir_name(accel, request, chosen)}")
    return Configuration(accel, asked.source, backends, request.target, directory)


def _choose_version(
    backend: Backend, pack: Pack, prober: Prober, findings: Findings, *, may_install: bool
) -> None:
    """Choose the toolkit for a version in the accel. That version overrides a manifest's pin.

    With no pin, the toolkit comes from the machine or the store. Only with `may_install` is it installed.
    """
    toolkits = prober.toolkits
    choice, version = toolkits.choice(pack.toolkit), backend.version
    if choice.pinned and choice.at != "--toolkit" and not is_within(choice.value, version):
        toolkits.choices[pack.toolkit] = Choice(version, f"the version in {backend}")
    elif not choice.at and ((stored := toolkits.in_store(pack.toolkit, version)) or may_install):
        # The machine's own toolkit is preferred to the store's, if it is that version.
        own = Findings()
        with contextlib.suppress(Error):
            prober.probe_into(pack, own)
        findings.reads.seen.update(own.reads.seen)
        if not is_within(pack.version, version):
            toolkits.choices[pack.toolkit] = Choice(
                stored[-1].version if stored else version, f"the version in {backend}"
            )


def _complete(
    backend: Backend, pack: Pack, prober: Prober, findings: Findings, caller: str, automatic: Automatic | None
) -> Backend:
    devices = prober.probe(pack).devices
    if automatic and backend.bare and not devices:
        backend = replace(backend, archs=automatic.usual_archs)
    if backend.version and pack.version and not is_within(pack.version, backend.version):
        raise Error(
            "accel-mismatch",
            f"the {backend.name} that was found is not the version that was asked for",
            needs=str(backend),
            found=f"{backend.name}{pack.version}",
            help="drop the version from the accel"
            + (pack.toolkit and f", or install that one with --toolkit {pack.toolkit}={backend.version}"),
        )
    with user_code.pack_blamed(pack.name):
        completed = pack.complete(Probe(findings, f"the {pack.name} pack", caller), backend, devices)
    if automatic or (backend.bare and not completed.bare) or set(completed.archs) != set(backend.archs):
        names = ", ".join(dict.fromkeys(device.name for device in devices if backend.bare))
        text = f"building for {completed}" + (f", to suit {names}" if names else "")
        text += f", since {automatic.reason}" if automatic else ""
        findings.diagnostics.append(diagnostic("note", "accel-chosen", text))
    return completed


def _for_one_architecture(
    backend: Backend, pack: Pack, prober: Prober, findings: Findings, caller: str
) -> Backend:
    """Narrow a backend to its last architecture that suits a device here, or else to its first."""
    ctx, archs = Probe(findings, f"the {pack.name} pack", caller), sorted(backend.archs, key=natural_order)
    devices = prober.probe(pack).devices
    with user_code.pack_blamed(pack.name):
        suiting = [
            arch for arch in archs if any(not pack.cannot_run(ctx, [arch], device) for device in devices)
        ]
    narrowed = replace(backend, archs=(suiting[-1] if suiting else archs[0],), floor="") if archs else backend
    if narrowed != backend:
        text = f"this profile builds only {narrowed}, of {backend}"
        findings.diagnostics.append(diagnostic("note", "accel-chosen", text))
    return narrowed


def _build_dir_name(accel: Accel, request: Request, toolkits: Mapping[str, str]) -> str:
    parts = [request.profile, *(backend.name for backend in accel), *filter(None, [request.target])]
    parts += ["coverage"] if request.coverage else []
    parts += [request.purpose] if request.purpose else []
    # Several environments may have editable installs of one project.
    parts += [str(sys.implementation.cache_tag)] if request.purpose == EDITABLE else []
    parts += [f"env{request.environment + 1}"] if request.environment else []
    details = [
        [str(backend) for backend in accel if str(backend) != backend.name],
        sorted(set(request.features)),
        not request.default_features,
        *(sorted(choices.items()) for choices in (request.options, request.pins, request.facts)),
        sorted(toolkits.items()),
        *request.system,
    ]
    if any(details) or "-" in request.profile:
        parts.append(records.digest([parts, details])[:8])
    return "-".join(parts)

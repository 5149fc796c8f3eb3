"""Fix the configuration: the requested accel, completed by its packs, and the directory that it builds in."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from mcpy import layout, records
from mcpy.errors import Error, diagnostic, suggest
from mcpy.findings import Findings
from mcpy.lang import accel as accels
from mcpy.lang.accel import Accel, Backend
from mcpy.layout import BuildDir
from mcpy.messages import Request
from mcpy.packs import trusted
from mcpy.packs.pack import Pack
from mcpy.packs.probe import Probe
from mcpy.packs.registry import HOST, Packs
from mcpy.resolve.package import Package
from mcpy.toolkits.chosen import Choice, Toolkits
from mcpy.toolkits.part import SYSTEM, is_within


class Wish(NamedTuple):
    accel: Accel
    # Who asked for it. It is empty if nobody did, which differs from asking for none.
    source: str


class Configuration(NamedTuple):
    accel: Accel
    source: str
    backends: Mapping[str, Pack]
    dir: BuildDir

    def describe(self) -> str:
        why = f"from {self.source}" if self.source else "none was requested"
        return f"{self.accel or 'no accelerator'} ({why})"

    def is_active(self, pack: Pack) -> bool:
        return pack.backend is None or pack.backend in self.backends

    def archs(self, pack: Pack) -> tuple[str, ...]:
        backend = self.accel.get(pack.backend or "")
        with trusted.pack_blamed(pack.name):
            return pack.architectures(backend) if backend else ()


def requested_accel(request: Request, root: Package) -> Wish:
    default = root.manifest.accel
    if request["accel"] is None:
        return Wish(default or Accel(), "" if default is None else f"{root.manifest.file}, build.accel")
    try:
        asked = accels.parse(*request["accel"])
    except Error as error:
        raise error.located("--accel") from None
    backends = []
    for backend in asked:
        written = default.get(backend.name) if default and backend.bare else None
        backends.append(replace(written, version=backend.version or written.version) if written else backend)
    return Wish(Accel(tuple(backends)), "--accel" if request["accel"] else "--no-accel")


def backend_pack(name: str, packs: Packs, at: str) -> Pack:
    pack = packs.for_backend(name)
    if pack is None:
        raise Error(
            "accel-unknown-backend",
            f"no pack has the backend `{name}`",
            at=at,
            known=", ".join(packs.backends()) or "none",
            help=f"{suggest(name, packs.backends())} Or install its pack, or list one in `rule_packs`",
        )
    return pack


def configure(
    wish: Wish, request: Request, packs: Packs, toolkits: Toolkits, findings: Findings
) -> Configuration:
    backends = {backend.name: backend_pack(backend.name, packs, wish.source) for backend in wish.accel}
    packs.use(toolkits)
    packs.target = request["target"]
    for pack in (each for each in backends.values() if packs.target and not each.crosses):
        problem = f"the {pack.name} pack cannot build for another machine"
        raise Error("accel-mismatch", problem, needs=packs.target, help="use --no-accel, or build there")
    packs.probe(packs.get(HOST))
    completed = []
    for backend in wish.accel:
        try:
            if backend.version and backends[backend.name].toolkit == backend.name:
                _choose_version(backend, backends[backend.name], packs, toolkits, findings)
            completed.append(_complete(backend, backends[backend.name], packs, findings, request["cwd"]))
        except Error as error:
            raise error.located(wish.source) from None
    for pack in packs.loaded:
        if pack.backend is None:
            packs.probe(pack)
    accel = Accel(tuple(completed))
    unused = {pack.toolkit for pack in packs.loaded if pack.backend and pack.backend not in backends}
    chosen = {
        name: c.value for name, c in toolkits.choices.items() if c.value != SYSTEM and name not in unused
    }
    return Configuration(
        accel, wish.source, backends, BuildDir(f"{layout.TARGET}/{_name(accel, request, chosen)}")
    )


def _choose_version(
    backend: Backend, pack: Pack, packs: Packs, toolkits: Toolkits, findings: Findings
) -> None:
    """A version in the accel moves a manifest's pin. With no pin, it installs nothing."""
    choice, version = toolkits.choice(pack.toolkit), backend.version
    if choice.pinned and choice.at != "--toolkit" and not is_within(choice.value, version):
        toolkits.choices[pack.toolkit] = Choice(version, f"the version in {backend}")
    elif not choice.at and (stored := toolkits.in_store(pack.toolkit, version)):
        own = Findings()
        with contextlib.suppress(Error):
            packs.look(pack, own)
        findings.reads.seen.update(own.reads.seen)
        if not is_within(pack.version, version):
            toolkits.choices[pack.toolkit] = Choice(stored[-1].version, f"the version in {backend}")


def _complete(backend: Backend, pack: Pack, packs: Packs, findings: Findings, caller: str) -> Backend:
    devices = packs.probe(pack).devices
    if backend.version and pack.version and not is_within(pack.version, backend.version):
        raise Error(
            "accel-mismatch",
            f"the {backend.name} that was found is not the version that was asked for",
            needs=str(backend),
            found=f"{backend.name}{pack.version}",
            help="drop the version from the accel"
            + (pack.toolkit and f", or install that one with --toolkit {pack.toolkit}={backend.version}"),
        )
    with trusted.pack_blamed(pack.name):
        completed = pack.complete(Probe(findings, f"the {pack.name} pack", caller), backend, devices)
    if backend.bare and not completed.bare:
        names = ", ".join(dict.fromkeys(device.name for device in devices))
        text = f"building for {completed}" + (f", to suit {names}" if names else "")
        findings.diagnostics.append(diagnostic("note", "accel-chosen", text))
    return completed


def _name(accel: Accel, request: Request, toolkits: Mapping[str, str]) -> str:
    plain = [request["profile"], *(backend.name for backend in accel), *filter(None, [request["target"]])]
    details = [
        [str(backend) for backend in accel if str(backend) != backend.name],
        sorted(set(request["features"])),
        not request["default_features"],
        *(sorted(choices.items()) for choices in (request["options"], request["pins"], request["facts"])),
        sorted(toolkits.items()),
    ]
    if any(details) or "-" in request["profile"]:
        plain.append(records.digest([plain, details])[:8])
    return "-".join(plain)

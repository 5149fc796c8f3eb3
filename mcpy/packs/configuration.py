"""Fix the configuration: the requested accel, completed by its packs, and the directory that it builds in."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mcpy import layout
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


@dataclass(frozen=True)
class Wish:
    accel: Accel
    # Who asked for it. It is empty if nobody did, which differs from asking for none.
    source: str


@dataclass(frozen=True)
class Configuration:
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


def configure(wish: Wish, request: Request, packs: Packs, findings: Findings) -> Configuration:
    backends = {backend.name: backend_pack(backend.name, packs, wish.source) for backend in wish.accel}
    packs.probe(packs.get(HOST))
    completed = []
    for backend in wish.accel:
        try:
            completed.append(_complete(backend, backends[backend.name], packs, findings, request["cwd"]))
        except Error as error:
            raise error.located(wish.source) from None
    for pack in packs.loaded:
        if pack.backend is None:
            packs.probe(pack)
    accel = Accel(tuple(completed))
    return Configuration(accel, wish.source, backends, BuildDir(f"{layout.TARGET}/{_name(accel, request)}"))


def _complete(backend: Backend, pack: Pack, packs: Packs, findings: Findings, caller: str) -> Backend:
    devices = packs.probe(pack).devices
    if backend.version and pack.version and not f"{pack.version}.".startswith(f"{backend.version}."):
        raise Error(
            "accel-mismatch",
            f"the {backend.name} that was found is not the version that was asked for",
            needs=str(backend),
            found=f"{backend.name}{pack.version}",
            help="drop the version from the accel, or choose another installation (see `mcpy doctor`)",
        )
    with trusted.pack_blamed(pack.name):
        completed = pack.complete(Probe(findings, f"the {pack.name} pack", caller), backend, devices)
    if backend.bare and not completed.bare:
        names = ", ".join(dict.fromkeys(device.name for device in devices))
        text = f"building for {completed}" + (f", to suit {names}" if names else "")
        findings.diagnostics.append(diagnostic("note", "accel-chosen", text))
    return completed


def _name(accel: Accel, request: Request) -> str:
    plain = [request["profile"], *(backend.name for backend in accel)]
    details = [
        [str(backend) for backend in accel if str(backend) != backend.name],
        sorted(set(request["features"])),
        not request["default_features"],
        *(sorted(choices.items()) for choices in (request["options"], request["pins"], request["facts"])),
    ]
    if any(details) or "-" in request["profile"]:
        plain.append(hashlib.sha256(ascii([plain, details]).encode()).hexdigest()[:8])
    return "-".join(plain)

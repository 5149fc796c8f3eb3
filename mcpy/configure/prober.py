"""Runs the packs' probes. Each pack is probed once, when it is first needed, and the result is cached."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Iterable
from pathlib import Path

from mcpy.base import cache, layout, ownership, records
from mcpy.base.errors import Error
from mcpy.configure.registry import HOST, Packs
from mcpy.machine.findings import Findings
from mcpy.machine.tools import Tool
from mcpy.model.request import WHEEL, Request
from mcpy.model.toolkits import Recipe
from mcpy.packs import user_code
from mcpy.packs.pack import Pack
from mcpy.packs.probe import Probe
from mcpy.toolkits.choices import Toolkits


class Prober:
    """Probes packs on demand, and adds what they find to `findings`."""

    def __init__(self, packs: Packs, toolkits: Toolkits, request: Request, findings: Findings) -> None:
        self.packs, self.toolkits = packs, toolkits
        # By pack, `probed` has what its probe found, even if it then failed, and `failed` has the error.
        self.probed: dict[str, Findings] = {}
        self.failed: dict[str, Error] = {}
        # These are the names that `tool` was asked for.
        self.tools_used: set[str] = set()
        self._caller, self._target = request.cwd, request.target
        self._for_wheel = request.purpose == WHEEL
        self._findings = findings
        self._native_host: Pack | None = None
        for name, choice in toolkits.choices.items():
            packs.owner(name, choice.at)

    def probe(self, pack: Pack) -> Findings:
        if pack.name not in self.probed:
            self.probed[pack.name] = Findings()
            try:
                self.probe_into(pack, self.probed[pack.name])
            except Error as error:
                self.failed[pack.name] = error
            self._findings.absorb(self.probed[pack.name])
        if pack.name in self.failed:
            raise self.failed[pack.name]
        return self.probed[pack.name]

    def probe_into(self, pack: Pack, findings: Findings, *, for_build: bool = False) -> None:
        """Probe a pack into `findings`, and not into the build's findings."""
        host = Findings() if pack.name == HOST else self.probe(self.packs.get(HOST))
        ctx = Probe(findings, f"the {pack.name} pack", self._caller)
        portable = self.toolkit(pack, pack.wheel_part) if self._for_wheel and pack.wheel_part else None
        ctx.toolkit = portable or self.toolkit(pack)
        ctx.target, ctx.for_build = "" if for_build else self._target, for_build
        if self.packs.afresh:
            _probe(pack, ctx, findings, host)
        else:
            _probe_cached(pack, ctx, findings, host, self._caller)

    def for_build(self, pack: Pack) -> Pack:
        """Return the pack that builds tools for this machine. A cross build has a second host pack."""
        if not self._target or pack.name != HOST:
            return pack
        if self._native_host is None:
            self._native_host, own = type(pack)(), Findings()
            self.probe_into(self._native_host, own, for_build=True)
            self._findings.reads.seen.update(own.reads.seen)
        return self._native_host

    def tool(self, name: str, active: Iterable[Pack]) -> Tool:
        """Return a tool that one of the `active` packs provides. They are probed only if it is unknown."""
        if name not in self._findings.tools:
            for pack in active:
                self.probe(pack)
        self.tools_used.add(name)
        return Probe(self._findings, "", self._caller).tool(name)

    def toolkit(self, pack: Pack, part: str = "", *, locked: bool = True) -> Path | None:
        """Return a part of a pack's toolkit, installed if need be, or None if it is to use the machine's."""
        if not pack.toolkit:
            return None
        return self.toolkits.directory(
            pack.toolkit, part, lambda version: recipe(pack, version, part), locked=locked
        )


def recipe(pack: Pack, version: str, part: str) -> Recipe:
    with user_code.pack_blamed(pack.name):
        return pack.recipe(version, part)


def _probe(pack: Pack, ctx: Probe, findings: Findings, host: Findings) -> None:
    """Run a pack's probe, which sees the host pack's tools and facts. `findings` keeps only its own tools."""
    findings.tools.update(host.tools)
    findings.stated += host.stated
    findings.reads.seen.update(host.reads.seen)
    try:
        with user_code.pack_blamed(pack.name), user_code.time_limit():
            pack.probe(ctx)
    finally:
        findings.tools = {name: tool for name, tool in findings.tools.items() if host.tools.get(name) != tool}
    for file in user_code.loaded_files():
        findings.reads.watch(file)


def _probe_cached(pack: Pack, ctx: Probe, findings: Findings, host: Findings, caller: str) -> None:
    # Each choice of toolkit and compiler has a file of its own, so that switching back costs nothing.
    compilers = [tool.path for tool in host.tools.values()]
    choice = (type(pack).__module__, str(ctx.toolkit), ctx.target, ctx.for_build, compilers)
    path = f"{layout.shared_state()}/probe-{pack.name}-{records.name_for(choice)}"
    # Another Python may pickle the standard library's classes under other names.
    key = (__file__, sys.version, caller, choice)
    entry = cache.load(path, key)
    with user_code.pack_blamed(pack.name):
        if entry and entry.holds():
            attributes, found = pickle.loads(entry.value)
            vars(pack).update(attributes)
            vars(findings).update(vars(found))
            return
        _probe(pack, ctx, findings, host)
        pickled = pickle.dumps((vars(pack), findings))
    ownership.create_target()
    cache.save(path, key, pickled, findings.reads.seen)

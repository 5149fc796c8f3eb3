"""Probing: what a pack may do while it looks at the machine, and the cache of what it found."""

from __future__ import annotations

import pickle
from collections.abc import Mapping

from mcpy import layout, records
from mcpy.errors import Error, diagnostic, suggest
from mcpy.findings import Device, Findings, Statement
from mcpy.machine import Machine, Tool
from mcpy.packs import trusted
from mcpy.packs.pack import Pack
from mcpy.reads import still_true


class Probe(Machine):
    """The `ctx` of `Pack.probe`. Every other `ctx` has all of this too."""

    def __init__(self, findings: Findings, who: str, caller: str, base: str = ".") -> None:
        super().__init__(findings.reads, caller, base)
        self._findings = findings
        self._who = who

    @property
    def facts(self) -> Mapping[str, str]:
        return {name: fact.version for name, fact in self._findings.facts().items()}

    def fact(self, name: str, version: str) -> None:
        self._findings.stated.append(Statement(name, str(version), self._who))

    def floor(self, name: str, version: str, why: str = "") -> None:
        self._findings.floors.append(
            Statement(name, str(version), f"{self._who}, {why}" if why else self._who)
        )

    def warn(self, text: str, *, code: str = "build-warning", **details: str) -> None:
        self._findings.warn(code, str(text), **(details or {"from": self._who}))

    def advise(self, code: str, text: str, **details: str) -> None:
        """Something for `doctor` to point out, which is no concern of a build."""
        self._findings.advice.append(diagnostic("note", code, text, **details))

    def device(self, name: str, arch: str) -> None:
        self._findings.devices.append(Device(name, arch))

    def provide(self, name: str, tool: Tool) -> None:
        """List a tool in `doctor`, and make it `${tool.NAME}`."""
        self._findings.tools[name] = tool
        for file in tool.files:
            self._reads.watch(file)

    def tool(self, name: str) -> Tool:
        tools = self._findings.tools
        if name not in tools:
            raise Error("tool-missing", f"no active pack found a tool `{name}`", help=suggest(name, tools))
        return tools[name]


def probe(pack: Pack, findings: Findings, host: Findings | None, caller: str) -> None:
    """Fill in `findings`, which keeps what was learnt if the probe then fails. It sees the host's tools."""
    inherited = host.tools if host else {}
    findings.tools.update(inherited)
    findings.reads.seen.update(host.reads.seen if host else {})
    try:
        with trusted.pack_blamed(pack.name):
            pack.probe(Probe(findings, f"the {pack.name} pack", caller))
    finally:
        findings.tools = {name: tool for name, tool in findings.tools.items() if inherited.get(name) != tool}
    for file in trusted.loaded_files():
        findings.reads.watch(file)


def cached_probe(pack: Pack, host: Findings | None, caller: str) -> Findings:
    path = f"{layout.SHARED_STATE}/probe-{pack.name}"
    key = (type(pack).__module__, __file__, caller)
    saved = records.load(path)
    findings = Findings()
    with trusted.pack_blamed(pack.name):
        if saved and saved[0] == key and still_true(saved[1]):
            state, learnt = pickle.loads(saved[2])
            vars(pack).update(state)
            vars(findings).update(vars(learnt))
            return findings
        probe(pack, findings, host, caller)
        pickled = pickle.dumps((vars(pack), findings))
    layout.create_target()
    records.save(path, (key, findings.reads.seen, pickled))
    return findings

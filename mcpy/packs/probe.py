"""The `ctx` through which a pack looks at the machine, and reports what it finds."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from mcpy.base.errors import Error, diagnostic, suggest
from mcpy.machine.findings import Device, Findings, Installation, VersionClaim
from mcpy.machine.tools import AnyPath, Machine, Tool


class Probe(Machine):
    """The `ctx` of `Pack.probe`. Every other `ctx` has all of this too."""

    def __init__(self, findings: Findings, who: str, caller: str, base: str = ".") -> None:
        super().__init__(findings.reads, caller, base)
        self._findings = findings
        self._who = who
        # During a probe, this is the pack's toolkit, if one was pinned or named. Otherwise it is None, and
        # the pack looks for a toolkit itself.
        self.toolkit: Path | None = None
        # `target` is the triple of another machine to build for. `for_build` is true instead when the probe
        # is for the tools that such a build runs on this machine.
        self.target, self.for_build = "", False

    @property
    def facts(self) -> Mapping[str, str]:
        return {name: fact.version for name, fact in self._findings.facts().items()}

    def fact(self, name: str, version: str) -> None:
        self._findings.stated.append(VersionClaim(name, str(version), self._who))

    def floor(self, name: str, version: str, why: str = "", help: str = "") -> None:
        who = f"{self._who}, {why}" if why else self._who
        self._findings.floors.append(VersionClaim(name, str(version), who, help))

    def warn(self, text: str, *, code: str = "build-warning", **details: str) -> None:
        self._findings.warn(code, str(text), **(details or {"from": self._who}))

    def advise(self, code: str, text: str, **details: str) -> None:
        """Add a note for `doctor` to point out. A build does not show it."""
        self._findings.advice.append(diagnostic("note", code, text, **details))

    def device(
        self, name: str, arch: str, *, software: bool = False, selector: tuple[str, str] | None = None
    ) -> None:
        self._findings.devices.append(Device(name, arch, software, selector))

    def installation(self, path: AnyPath, why: str, *, chosen: bool = False) -> None:
        """Record a toolkit that was seen on this machine, for `doctor` to list."""
        self._findings.installations.append(Installation(str(path), why, chosen))

    def need_tool(self, variable: str, *names: AnyPath, help: str) -> Tool:
        """Find a tool as `find_tool` does, or raise `tool-missing`.

        With a pinned toolkit, only the bare names count, and they are looked for in the toolkit's `bin`.
        """
        bare = [name for name in names if isinstance(name, str) and "/" not in name]
        if root := self.toolkit:
            tool = next(filter(None, (self.which(root / "bin" / name) for name in bare)), None)
        else:
            tool = self.find_tool(variable, *names)
        if tool is None:
            problem = f"{self._who} found no {bare[-1] if bare else 'tool'}" + (f" in {root}" if root else "")
            raise Error("tool-missing", problem, help=f"{help}; or set {variable}")
        return tool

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

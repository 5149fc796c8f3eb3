"""The plan while it is being made: what the stage's steps, packs and build programs all add to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mcpy.findings import Findings
from mcpy.graph.action import Action, Batch
from mcpy.lang.conditions import Truths
from mcpy.machine import Tool
from mcpy.manifest.layers import Layer
from mcpy.manifest.profiles import Profile
from mcpy.messages import Request
from mcpy.packs.configuration import Configuration
from mcpy.packs.probe import Probe
from mcpy.packs.registry import Packs
from mcpy.resolve.package import Package

if TYPE_CHECKING:
    from mcpy.plan.targets import Member, Target


@dataclass
class Draft:
    config: Configuration
    profile: Profile
    profile_layers: tuple[Layer, ...]
    # Each after those that it needs.
    packages: list[Package]
    packs: Packs
    findings: Findings
    truths: Truths
    request: Request

    members: dict[str, Member] = field(default_factory=dict)
    # A dictionary for its order: packs may declare one action for several targets.
    actions: dict[Action, None] = field(default_factory=dict)
    batches: list[Batch] = field(default_factory=list)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)
    # What `mcpy install` adds, for device links.
    device_archive: Target | None = None
    used_backends: set[str | None] = field(default_factory=set)

    @property
    def caller(self) -> str:
        return self.request["cwd"]

    @property
    def root(self) -> Member:
        return self.members[self.packages[-1].name]

    def tool(self, name: str) -> Tool:
        """A tool that an active pack found. Packs with no backend are probed only if it comes to that."""
        if name not in self.findings.tools:
            for pack in filter(self.config.is_active, self.packs.each()):
                self.packs.probe(pack)
        tool = Probe(self.findings, "", self.caller).tool(name)
        self.used_backends.update(
            backend for backend, pack in self.config.backends.items() if name in self.packs.probe(pack).tools
        )
        return tool

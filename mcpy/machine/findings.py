"""What planning learns along the way: facts, floors, tools, devices and warnings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.base.reads import Reads
from mcpy.machine.tools import Tool

_LONGEST_VERSION = 100


@dataclass(frozen=True)
class Statement:
    """A fact or a floor, and who stated it."""

    name: str
    version: str
    who: str
    # For a floor: a way out that whoever stated it knows of.
    help: str = ""

    def __post_init__(self) -> None:
        try:
            Version(self.version if len(self.version) <= _LONGEST_VERSION else "")
        except InvalidVersion:
            problem = f"`{self.version[:80]}` is not a version for {self.name}"
            raise Error("version-invalid", problem, at=self.who, help='write it like "13.0"') from None

    def __str__(self) -> str:
        return f"{self.version} (stated by {self.who})"

    def meets(self, floor: Statement) -> bool:
        return Version(self.version) >= Version(floor.version)


@dataclass(frozen=True)
class Device:
    name: str
    arch: str
    # It is the machine's processor, standing in for an accelerator.
    software: bool = False
    # A variable, and the value with which a program sees this device alone. Commas join several values.
    selector: tuple[str, str] | None = None


class Installation(NamedTuple):
    path: str
    # How it was found, or why it was chosen.
    why: str
    chosen: bool


@dataclass
class Findings:
    reads: Reads = field(default_factory=Reads)
    # From --fact. They replace whatever else is stated.
    overrides: dict[str, Statement] = field(default_factory=dict)
    stated: list[Statement] = field(default_factory=list)
    floors: list[Statement] = field(default_factory=list)
    tools: dict[str, Tool] = field(default_factory=dict)
    devices: list[Device] = field(default_factory=list)
    installations: list[Installation] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    # What `doctor` should point out, and a build need not.
    advice: list[Diagnostic] = field(default_factory=list)

    @staticmethod
    def given(facts: Mapping[str, str]) -> Findings:
        """Nothing yet but the facts from --fact."""
        return Findings(overrides={name: Statement(name, text, "--fact") for name, text in facts.items()})

    def warn(self, code: str, summary: str, /, **details: str) -> None:
        self.diagnostics.append(diagnostic("warning", code, summary, **details))

    def absorb(self, probed: Findings) -> None:
        self.reads.seen.update(probed.reads.seen)
        self.stated += probed.stated
        self.floors += probed.floors
        self.tools.update(probed.tools)
        self.diagnostics += probed.diagnostics

    def facts(self) -> dict[str, Statement]:
        return {**{fact.name: fact for fact in reversed(self.stated)}, **self.overrides}

    def check_floors(self) -> None:
        facts = self.facts()
        for fact in self.stated:
            first = facts[fact.name]
            if fact.name not in self.overrides and Version(fact.version) != Version(first.version):
                raise Error(
                    "fact-conflict",
                    f"{fact.name} is stated with two different values",
                    first=str(first),
                    second=str(fact),
                    help=f"remove one statement, or settle it with --fact {fact.name}=VERSION",
                )
        for floor in self.floors:
            if floor.name in facts and not facts[floor.name].meets(floor):
                raise Error(
                    "version-floor-unmet",
                    f"{floor.name} is older than this build needs",
                    needs=f"at least {floor}",
                    found=str(facts[floor.name]),
                    help=f"upgrade it{floor.help and ', '}{floor.help}, "
                    f"or build for another machine with --fact {floor.name}={floor.version}",
                )

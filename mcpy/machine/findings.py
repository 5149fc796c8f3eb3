"""The findings of planning: facts, floors, tools, devices and warnings."""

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
class VersionClaim:
    """A fact or a floor, and who stated it."""

    name: str
    version: str
    who: str
    # For a floor, this may suggest a way to meet or avoid it.
    help: str = ""

    def __post_init__(self) -> None:
        try:
            Version(self.version if len(self.version) <= _LONGEST_VERSION else "")
        except InvalidVersion:
            problem = f"`{self.version[:80]}` is not a version for {self.name}"
            raise Error("version-invalid", problem, at=self.who, help='write it like "13.0"') from None

    def __str__(self) -> str:
        return f"{self.version} (stated by {self.who})"

    def meets(self, floor: VersionClaim) -> bool:
        return Version(self.version) >= Version(floor.version)


@dataclass(frozen=True)
class Device:
    name: str
    arch: str
    # This is true if the device is the machine's processor, standing in for an accelerator.
    software: bool = False
    # With this variable and value, a program sees this device alone. Commas join several devices' values.
    selector: tuple[str, str] | None = None


class Installation(NamedTuple):
    path: str
    # This says how the installation was found, or why it was chosen.
    why: str
    chosen: bool


@dataclass
class Findings:
    reads: Reads = field(default_factory=Reads)
    # These facts come from --fact, and replace any others of the same names.
    overrides: dict[str, VersionClaim] = field(default_factory=dict)
    stated: list[VersionClaim] = field(default_factory=list)
    floors: list[VersionClaim] = field(default_factory=list)
    tools: dict[str, Tool] = field(default_factory=dict)
    devices: list[Device] = field(default_factory=list)
    installations: list[Installation] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    # `doctor` points these out, and a build does not.
    advice: list[Diagnostic] = field(default_factory=list)

    @staticmethod
    def given(facts: Mapping[str, str]) -> Findings:
        """Return findings that hold only the facts from --fact."""
        return Findings(overrides={name: VersionClaim(name, text, "--fact") for name, text in facts.items()})

    def warn(self, code: str, summary: str, /, **details: str) -> None:
        self.diagnostics.append(diagnostic("warning", code, summary, **details))

    def absorb(self, probed: Findings) -> None:
        self.reads.seen.update(probed.reads.seen)
        self.stated += probed.stated
        self.floors += probed.floors
        self.tools.update(probed.tools)
        self.diagnostics += probed.diagnostics

    def facts(self) -> dict[str, VersionClaim]:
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

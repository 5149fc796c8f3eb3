"""What a project holds in one configuration, before its repeated settings are merged."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from mcpy.packs.hook_results import Setting


class FoundSource(NamedTuple):
    language: str
    # The pack that compiles the source, and the accels that the source asks for.
    rule: str
    accels: tuple[str, ...]
    settings: tuple[Setting, ...]


class Remark(NamedTuple):
    text: str
    # The place in the CMake files that the remark is about.
    at: str


@dataclass
class FoundTarget:
    kind: str
    at: str = ""
    # The sources, by their paths as a manifest spells them.
    sources: dict[str, FoundSource] = field(default_factory=dict)
    # The settings of the whole target. `deps` has every library that it links, directly or not.
    settings: list[Setting] = field(default_factory=list)
    # The target's other manifest keys, such as `args`.
    keys: dict[str, object] = field(default_factory=dict)


@dataclass
class FoundProject:
    name: str
    version: str = ""
    targets: dict[str, FoundTarget] = field(default_factory=dict)
    # The manifest's `[actions]` and `[dependencies]` tables.
    actions: dict[str, dict[str, object]] = field(default_factory=dict)
    dependencies: dict[str, dict[str, object]] = field(default_factory=dict)
    # The statements of a build program, by the file that each writes.
    statements: dict[str, str] = field(default_factory=dict)
    lost: list[Remark] = field(default_factory=list)

    @property
    def accels(self) -> list[str]:
        return [
            accel
            for target in self.targets.values()
            for source in target.sources.values()
            for accel in source.accels
        ]

    def note_not_carried(self, text: str, at: str) -> None:
        """Record something that the new manifest cannot carry over."""
        if Remark(text, at) not in self.lost:
            self.lost.append(Remark(text, at))


def as_name(text: str) -> str:
    """Return the valid manifest name that is nearest to `text`."""
    return re.sub(r"[^\w.+-]+", "-", text).strip("-.+")[:90] or "unnamed"


def listed(settings: Iterable[Setting], key: str) -> list[str]:
    """Return all the words that `settings` give for the list `key`."""
    return [
        word
        for setting_key, value in settings
        if setting_key == key and isinstance(value, tuple)
        for word in value
    ]

"""What a project was found to hold, in one configuration, before anything is said only once."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from mcpy.packs.hook_results import Setting


class FoundSource(NamedTuple):
    language: str
    # The pack that compiles it, and the accels that it asks for.
    rule: str
    accels: tuple[str, ...]
    settings: tuple[Setting, ...]


class Remark(NamedTuple):
    text: str
    # Its place in the CMake files.
    at: str


@dataclass
class FoundTarget:
    kind: str
    at: str = ""
    # By their paths, as a manifest spells them.
    sources: dict[str, FoundSource] = field(default_factory=dict)
    # Those of the target as a whole. `deps` has every library that it links, at any remove.
    settings: list[Setting] = field(default_factory=list)
    # Its other keys, such as `args`.
    keys: dict[str, object] = field(default_factory=dict)


@dataclass
class FoundProject:
    name: str
    version: str = ""
    targets: dict[str, FoundTarget] = field(default_factory=dict)
    # The manifest's tables of those names.
    actions: dict[str, dict[str, object]] = field(default_factory=dict)
    dependencies: dict[str, dict[str, object]] = field(default_factory=dict)
    # The statements of a build program, by the file that each writes.
    statements: dict[str, str] = field(default_factory=dict)
    lost: list[Remark] = field(default_factory=list)

    @property
    def accels(self) -> list[str]:
        return [
            accel for target in self.targets.values() for s in target.sources.values() for accel in s.accels
        ]

    def lose(self, text: str, at: str) -> None:
        if Remark(text, at) not in self.lost:
            self.lost.append(Remark(text, at))


def as_name(text: str) -> str:
    """The nearest that a manifest takes."""
    return re.sub(r"[^\w.+-]+", "-", text).strip("-.+")[:90] or "unnamed"


def listed(settings: Iterable[Setting], key: str) -> list[str]:
    """The words of that key's list."""
    return [
        word
        for setting_key, value in settings
        if setting_key == key and isinstance(value, tuple)
        for word in value
    ]

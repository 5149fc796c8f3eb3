"""The parts of a toolkit: its core, and each library or program that is installed on demand."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

PLATFORM = f"{os.uname().sysname.lower()}-{os.uname().machine}"
SYSTEM = "system"
VERSION = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9}){0,4}")


@dataclass(frozen=True)
class Recipe:
    """The way to get one part: requirements in the syntax of pip, or of conda for conda-forge."""

    source: Literal["wheels", "conda"]
    requirements: Sequence[str]
    # This directory, inside what is installed, has `bin`, `include` or `lib`.
    root: str = "."
    # A cross build takes wheels for this processor, as `uname -m` names it.
    machine: str = ""

    def __post_init__(self) -> None:
        if self.machine and self.source != "wheels":
            raise ValueError("only a recipe of wheels can name a machine")

    @property
    def platform(self) -> str:
        return f"{PLATFORM.partition('-')[0]}-{self.machine}" if self.machine else PLATFORM


class Component(NamedTuple):
    name: str
    version: str
    sha256: str


class Part(NamedTuple):
    toolkit: str
    # This is the version as it was asked for, such as `13.0`.
    version: str
    # The core's name is empty.
    name: str
    platform: str
    source: str
    components: tuple[Component, ...]

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.toolkit, self.version, self.name, self.platform

    def __str__(self) -> str:
        return label(self.key)


def label(key: tuple[str, str, str, str]) -> str:
    return " ".join(key[:3]).rstrip()


def is_within(version: str, wanted: str) -> bool:
    """Whether `version` is `wanted`, or a release of it."""
    return f"{version}.".startswith(f"{wanted}.")

"""Libraries from conda-forge: what manifests ask for, and the one set of packages that answers them all."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mcpy.lang.dependency_order import reachable

# The variant of a build whose backends have no builds of their own.
PLAIN = "none"
# What the store calls an installed solution, among its toolkits.
LIBRARIES = "libraries"


class Variant(NamedTuple):
    """How conda-forge marks the packages that are built for one backend."""

    # A glob for their build strings.
    builds: str
    # What all packages must agree with. `{version}` is the toolkit's, to two numbers.
    constraints: Sequence[str] = ()
    # The virtual packages that stand for a driver. They get that version too.
    provides: Sequence[str] = ()


class Requirement(NamedTuple):
    name: str
    # As a manifest has them. Empty means any.
    version: str
    build: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))


class Pinned(NamedTuple):
    name: str
    version: str
    build: str
    sha256: str
    needs: tuple[str, ...]


class Solution(NamedTuple):
    # The accel's backends that have builds of their own, with their versions; or PLAIN.
    variant: str
    platform: str
    requirements: tuple[Requirement, ...]
    packages: tuple[Pinned, ...]

    def package(self, name: str) -> Pinned:
        return next(pinned for pinned in self.packages if pinned.name == name)

    def answers(self, requirements: Iterable[Requirement]) -> bool:
        return set(self.requirements).issuperset(requirements)

    def only(self, requirements: Iterable[Requirement]) -> Solution:
        """The part of it that answers those of its requirements."""
        kept = tuple(sorted(set(self.requirements).intersection(requirements)))
        names = set(
            reachable([requirement.name for requirement in kept], lambda name: self.package(name).needs)
        )
        return self._replace(requirements=kept, packages=tuple(p for p in self.packages if p.name in names))

"""Libraries from conda-forge: the manifests' requirements, and the set of packages that satisfies them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mcpy.lang.dependency_order import reachable

# A build has this variant if conda-forge has no special builds for any of its backends.
NO_VARIANT = "none"
# The store lists an installed solution among its toolkits, under this name.
LIBRARIES = "libraries"


class Variant(NamedTuple):
    """The marks by which conda-forge tells the packages that are built for one backend."""

    # This glob matches the build strings of those packages.
    builds: str
    # All packages must meet these constraints. `{version}` is the toolkit's version, to two numbers.
    constraints: Sequence[str] = ()
    # These virtual packages stand for a driver. They get the toolkit's version too.
    provides: Sequence[str] = ()


class Requirement(NamedTuple):
    name: str
    # The version and the build are as a manifest has them. Empty means any.
    version: str
    build: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))


class CondaPackage(NamedTuple):
    name: str
    version: str
    build: str
    sha256: str
    needs: tuple[str, ...]


class Solution(NamedTuple):
    # This lists the accel's backends that have builds of their own, with their versions, or else it is PLAIN.
    variant: str
    platform: str
    requirements: tuple[Requirement, ...]
    packages: tuple[CondaPackage, ...]

    def package(self, name: str) -> CondaPackage:
        return next(pinned for pinned in self.packages if pinned.name == name)

    def answers(self, requirements: Iterable[Requirement]) -> bool:
        return set(self.requirements).issuperset(requirements)

    def only(self, requirements: Iterable[Requirement]) -> Solution:
        """Return this solution cut down to the packages that `requirements` need."""
        kept = tuple(sorted(set(self.requirements).intersection(requirements)))
        names = set(
            reachable([requirement.name for requirement in kept], lambda name: self.package(name).needs)
        )
        return self._replace(requirements=kept, packages=tuple(p for p in self.packages if p.name in names))

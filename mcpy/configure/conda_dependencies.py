"""A build's `conda` dependencies: their variant, their solution in the lock, and their installed prefixes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.base.reporting import Reporter
from mcpy.configure.configuration import Configuration
from mcpy.configure.prober import Prober
from mcpy.lang import accel as accels
from mcpy.lang.dependency_order import reachable
from mcpy.manifest.dependencies import Dependency
from mcpy.model.request import Request
from mcpy.model.solutions import LIBRARIES, NO_VARIANT, CondaPackage, Requirement, Solution
from mcpy.model.toolkits import PLATFORM, Component, Part
from mcpy.resolve.lock import Lock
from mcpy.resolve.package import Package

# This maps each requirement to the places that ask for it.
Asked = Mapping[Requirement, Sequence[str]]


class CondaPrefix(NamedTuple):
    """A directory in which the packages of one solution are installed together."""

    dir: Path
    solution: Solution


def asked_by(dependencies: Iterable[Dependency]) -> Asked:
    asked = defaultdict(list)
    for dependency in (wanted for wanted in dependencies if wanted.source == "conda"):
        asked[dependency.requirement].append(dependency.at)
    return asked


def variant_of(config: Configuration) -> str:
    chosen = [(name, pack.version) for name, pack in sorted(config.backends.items()) if pack.variant]
    return ",".join(name + ".".join(version.split(".")[:2]) for name, version in chosen) or NO_VARIANT


class CondaDependencies:
    def __init__(self, lock: Lock, prober: Prober, request: Request, reporter: Reporter) -> None:
        self._lock, self._prober, self._request, self._reporter = lock, prober, request, reporter

    def prefixes(
        self, packages: Sequence[Package], own: Iterable[str], config: Configuration
    ) -> dict[str, CondaPrefix]:
        """Return the prefix of each `conda` package, by name. Test-only packages get a separate prefix."""
        asked = asked_by(dependency for package in packages for dependency in package.asks)
        if not asked:
            return {}
        if config.target:
            problem, help = (
                "conda dependencies cannot be had for another machine",
                "give it a `when`, or use `git`",
            )
            raise Error("dependency-missing", problem, at=next(iter(asked.values()))[0], help=help)
        by_name = {package.name: package for package in packages}
        always = set(reachable(own, lambda name: by_name[name].needs))
        whole = self.solution(variant_of(config), asked).only(asked)
        found = {package.name: package.foreign for package in packages if package.foreign}
        names = {
            name: dependency.location for name, dependency in found.items() if dependency.source == "conda"
        }
        needed = {location for name, location in names.items() if name in always}
        main = whole.only(requirement for requirement in asked if requirement.name in needed)
        return {name: self._installed(main if name in always else whole) for name in names}

    def solution(self, variant: str, asked: Asked) -> Solution:
        """Return the lock's solution for `asked`, or else solve anew and add the result to the lock."""
        alike = [solution for solution in sorted(self._lock.solutions) if solution[:2] == (variant, PLATFORM)]
        if found := next((solution for solution in alike if solution.answers(asked)), None):
            return found
        if self._request.locked:
            lacking = [
                requirement
                for requirement in asked
                if not any(other.answers([requirement]) for other in alike)
            ]
            names = ", ".join(map(str, lacking or asked))
            raise Error(
                "lock-outdated",
                f"{layout.LOCK_FILE} has no pin for {names}, and --locked forbids one",
                variant=variant,
                help=f"build this accel once without --locked, and commit {layout.LOCK_FILE}",
            )
        # The requirements of other features stay in the solution, if all can be met together.
        earlier = {requirement: [layout.LOCK_FILE] for other in alike for requirement in other.requirements}
        try:
            return self._solve(variant, {**earlier, **asked}, self._preferred(variant))
        except Error as error:
            if error.code != "dependency-conflict" or earlier.keys() <= asked.keys():
                raise
            return self._solve(variant, asked, self._preferred(variant))

    def update(self, names: Collection[str] | None) -> None:
        """Solve this platform's variants again, for the newest versions of `names`, or of all if None."""
        for old in sorted(solution for solution in self._lock.solutions if solution.platform == PLATFORM):
            if names is None or any(pinned.name in names for pinned in old.packages):
                kept = [pinned for pinned in old.packages if names is not None and pinned.name not in names]
                self._solve(
                    old.variant, {requirement: [layout.LOCK_FILE] for requirement in old.requirements}, kept
                )

    def _preferred(self, variant: str) -> list[CondaPackage]:
        """Return one pinned package for each name: this variant's, or else another variant's."""
        known = {*self._lock.saved_solutions, *self._lock.solutions}
        ordered = sorted(known, key=lambda solution: (solution.variant == variant, solution))
        return list(
            {
                pinned.name: pinned
                for solution in ordered
                if solution.platform == PLATFORM
                for pinned in solution.packages
            }.values()
        )

    def _solve(self, variant: str, asked: Asked, preferred: Sequence[CondaPackage]) -> Solution:
        from mcpy.toolkits import conda_solver, install_parts

        names = ", ".join(sorted({requirement.name for requirement in asked}))
        if self._request.offline:
            problem = f"{names} must be resolved, and this command may not use the network"
            raise Error("offline", problem, help="run it once with the network")
        self._reporter.status("Resolving", names if variant == NO_VARIANT else f"{names}, for {variant}")
        variants = {pack.backend: pack.variant for pack in self._prober.packs.loadable() if pack.variant}
        chosen = [backend for backend in accels.parse(variant) if backend.name in variants]
        wanted = [(variants.pop(backend.name), backend.name, backend.version or "0") for backend in chosen]
        with install_parts.explained(f"{names} could not be found"):
            packages = conda_solver.solve(
                conda_solver.SolveRequest(asked, wanted, [*variants.values()], preferred)
            )
        new = Solution(variant, PLATFORM, tuple(sorted(asked)), packages)
        replaced = {
            old for old in self._lock.solutions if old[:2] == new[:2] and new.answers(old.requirements)
        }
        self._lock.solutions = {*(self._lock.solutions - replaced), new}
        return new

    def _installed(self, solution: Solution) -> CondaPrefix:
        components = tuple(
            Component(pinned.name, pinned.version, pinned.sha256) for pinned in solution.packages
        )
        # A run path cannot have a comma in some commands.
        part = Part(LIBRARIES, solution.variant.replace(",", "+"), "", PLATFORM, "conda", components)
        names = " and ".join(sorted({requirement.name for requirement in solution.requirements}))
        builds = {pinned.name: pinned.build for pinned in solution.packages}
        return CondaPrefix(self._prober.toolkits.installed(part, f"the set with {names}", builds), solution)

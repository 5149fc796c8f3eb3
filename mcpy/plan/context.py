"""All that planning reads. It is fixed before any action is declared; then only `GraphBuilder` grows."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from mcpy.base import layout
from mcpy.base.reads import Reads
from mcpy.base.values import Value
from mcpy.configure.conda_dependencies import CondaPrefix
from mcpy.configure.configuration import Configuration
from mcpy.configure.prober import Prober
from mcpy.configure.registry import Packs
from mcpy.lang.conditions import CfgValues
from mcpy.machine.tools import Tool
from mcpy.manifest.profiles import Profile
from mcpy.manifest.raw_settings import Layer
from mcpy.model.members import Membership
from mcpy.packs.pack import Pack
from mcpy.plan.targets import AllTargets, PackageTargets
from mcpy.resolve.package import Package


class PlanContext(Value):
    config: Configuration
    profile: Profile
    # The settings that the profile gives every target.
    profile_layers: tuple[Layer, ...]
    # The values that conditions can test, apart from a package's own features and options.
    cfg_values: CfgValues
    root: Package
    membership: Membership
    # Each package comes after those that it needs.
    packages: Sequence[Package]
    # Where each `conda` package is, by its name in the build.
    prefixes: Mapping[str, CondaPrefix]
    # The directory in which the command was typed.
    caller: str
    # The names of the packages that `mcpy install` is about, and whether `mcpy inspect --kernels` is asking.
    installing: Sequence[str]
    wants_kernels: bool
    # Whether the build is for a wheel, and where to look first for Python distributions.
    for_wheel: bool
    sites: Sequence[str]
    # Whether a CMake project may link any of the libraries, and whether objects must name no local path.
    for_cmake: bool
    hides_paths: bool

    # These ask about the machine. Each answers on demand, and remembers what it was asked.
    reads: Reads
    packs: Packs
    prober: Prober
    # The fields of `python_modules.Interpreter` for each Python that has been asked, by its path.
    interpreters: dict[str, tuple[Any, ...]]

    # The packages' targets. There are none yet while `declare_targets` works them out.
    members: AllTargets = AllTargets()

    def is_own(self, package: Package) -> bool:
        """Whether the package is built for its own sake, as the root and a workspace's members are."""
        return package.name in self.membership.dirs

    def is_in_dependency(self, path: str) -> bool:
        """Whether the package that holds this path is not the project's own."""
        owner = self.owner_of(path)
        return owner is not None and owner is not self.root and not self.is_own(owner)

    def owner_of(self, path: str) -> Package | None:
        """Return the innermost package that holds this path, or generates it."""
        owners = {
            os.path.abspath(directory): package
            for package in sorted(self.packages, key=self.is_own)
            for directory in (package.dir, self.config.dir.gen(package.name))
        }
        whole = os.path.abspath(path)
        return next(
            (owners[ancestor] for ancestor in (whole, *layout.ancestors(whole)) if ancestor in owners), None
        )

    def own_members(self) -> list[PackageTargets]:
        return [self.members[name] for name in self.membership.dirs]

    def tool(self, name: str) -> Tool:
        return self.prober.tool(name, filter(self.config.is_active, self.packs.loadable()))

    def pack_for(self, pack: Pack, *, for_build: bool) -> Pack:
        return self.prober.for_build(pack) if for_build else pack

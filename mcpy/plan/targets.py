"""Targets, the packages that they belong to, and what a name in a manifest stands for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mcpy.base.errors import Error, suggest
from mcpy.manifest.raw_settings import Layer
from mcpy.manifest.targets import TargetSpec
from mcpy.platform import libraries
from mcpy.resolve.package import Package

LIBRARY_KINDS = ("lib", "shared")

# The values of placeholders, by name. A `File` among them is a path.
Placeholders = Mapping[str, str | list[str]]


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    package: Package
    spec: TargetSpec
    output: str
    # The target's own table. A test that was found under `tests/` has its source in a layer before that.
    layers: tuple[Layer, ...]
    # The placeholders of the target's round, if it comes from an `each`.
    placeholders: Placeholders = field(default_factory=dict)
    # Why a test that was found under `tests/` cannot be built in this configuration.
    skip: str | None = None
    # Whether the target runs on the build machine, or is linked into something that does.
    for_build: bool = False
    # The original library, if this target is its copy for the build machine.
    copy_of: Target | None = None
    # Whether the target is an archive for a linker that does no device link.
    sealed: bool = False
    # The libraries that such an archive is made of.
    holds: tuple[Target, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.package.name}/{self.name}"

    @property
    def kind(self) -> str:
        return self.spec.kind

    @property
    def soname(self) -> str:
        return libraries.versioned(self.output, self.spec.soversion)

    @property
    def is_installed(self) -> bool:
        wanted = self.package.manifest.installs_targets if self.spec.install is None else self.spec.install
        return wanted and self.kind != "test" and not self.for_build

    @property
    def takes_package_sources(self) -> bool:
        return self.layers[0].sources is None


@dataclass(frozen=True, eq=False)
class PackageTargets:
    """A package with its targets."""

    package: Package
    targets: Mapping[str, Target]
    # What each name in the manifest stands for: several targets with `each`, none if `when` is false.
    named: Mapping[str, list[Target]]

    def libraries(self) -> list[Target]:
        return [target for target in self.targets.values() if target.kind in LIBRARY_KINDS]

    def for_dependents(self, *, named: bool) -> list[Target]:
        """Return the targets that a dependent needs: the package's libraries, if it has any.

        Otherwise they are its modules, and also its programs if `deps` has `named` the package.
        """
        kinds = ("module", "bin") if named else ("module",)
        return self.libraries() or [target for target in self.targets.values() if target.kind in kinds]

    def own(self, name: str) -> list[Target]:
        if name not in self.named:
            problem = f"{self.package.name} has no target `{name}`"
            raise Error("manifest-invalid", problem, help=suggest(name, self.named))
        return self.named[name]


@dataclass(frozen=True)
class AllTargets:
    by_name: Mapping[str, PackageTargets] = field(default_factory=dict)

    def __getitem__(self, name: str) -> PackageTargets:
        return self.by_name[name]

    def __iter__(self) -> Iterator[PackageTargets]:
        return iter(self.by_name.values())

    def targets(self) -> Iterator[Target]:
        return (target for member in self for target in member.targets.values())

    def dependency(self, asker: Package, name: str) -> PackageTargets | None:
        known = {**asker.dev_dependencies, **asker.dependencies}
        if name in known or name in asker.providers.values():
            return self[known.get(name, name)]
        return None

    def find(self, asker: Package, name: str) -> list[Target]:
        """Return the targets that `target`, `dependency` or `dependency/target` names, if they are on."""
        named = self[asker.name].named
        if name in named:
            return named[name]
        owner, slash, rest = name.partition("/")
        if member := self.dependency(asker, owner):
            return member.own(rest) if slash else member.for_dependents(named=True)
        declared = {
            dependency.name for dependency in (*asker.manifest.dependencies, *asker.manifest.dev_dependencies)
        }
        if owner not in declared:
            help = suggest(name, {*named, *declared})
            raise Error("manifest-invalid", f"there is no target or dependency `{name}`", help=help)
        return []

    def built_file(self, asker: Package, name: str) -> str:
        """Return the file of `${target.NAME}`. A bare name may be of a package that `asker` needs."""
        brought = [self[need].targets[name] for need in asker.needs if name in self[need].targets]
        found = brought if brought and name not in self[asker.name].named else self.find(asker, name)
        if len(found) != 1:
            raise Error(
                "manifest-invalid",
                f"`${{target.{name}}}` stands for {len(found)} files in this build",
                help="name one target, and give what uses it the target's own `when`",
            )
        return found[0].output

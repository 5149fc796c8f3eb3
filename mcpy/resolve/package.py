"""A package as it takes part in one build."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from mcpy.base.errors import Error
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.load import Manifest
from mcpy.manifest.settings import Settings


@dataclass(frozen=True, eq=False)
class Module:
    """What pkg-config says of a package, for one machine."""

    version: str
    settings: Settings
    # Where its file is on pkg-config's search path.
    rank: int
    # By `-l` flag: the file that its directories offer first, and each that it links and has one copy of.
    reach: Mapping[str, str]
    meant: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Package:
    manifest: Manifest
    dir: str
    # Where it came from, in words. Two requests for a name must agree on this.
    origin: str
    version: str
    features: frozenset[str] = frozenset()
    options: Mapping[str, str] = field(default_factory=dict)
    # The dependencies that are turned on: the manifest's name for each, and the package's own.
    dependencies: Mapping[str, str] = field(default_factory=dict)
    # The same for those that only its tests have. They count only in the project's own packages.
    dev_dependencies: Mapping[str, str] = field(default_factory=dict)
    # The lines of its manifest that turned any of those on.
    asks: tuple[Dependency, ...] = ()
    # Each capability that it requires, and the package that provides it.
    providers: Mapping[str, str] = field(default_factory=dict)
    # How to use it, if it is already installed and mcpy builds none of it.
    installed: Settings | None = None
    # If pkg-config describes it: the answer, by whether it is for the tools of a build for another machine.
    modules: Mapping[bool, Module | Error] = field(default_factory=dict)
    # What asked for it, if it has no manifest and finding it waits for the compilers.
    foreign: Dependency | None = None
    # Its manifest was made from the line that names it, and no file in its directory is meant for mcpy.
    is_described: bool = False

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys([*self.dependencies.values(), *self.providers.values()]))

    @property
    def all_needs(self) -> list[str]:
        """Its tests' too. Unlike `needs`, these may lead in a circle."""
        return list(dict.fromkeys([*self.needs, *self.dev_dependencies.values()]))

    def cfg_values(self) -> dict[str, frozenset[str]]:
        options = {f"option.{name}": frozenset([value]) for name, value in self.options.items()}
        return {"feature": self.features, **options}

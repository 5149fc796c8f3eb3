"""A package as it takes part in one build."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from mcpy.base.errors import Error
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.load import Manifest
from mcpy.manifest.settings import Settings


@dataclass(frozen=True, eq=False)
class PkgConfigModule:
    """A package as pkg-config describes it, for one machine."""

    version: str
    settings: Settings
    # This is the position of its .pc file's directory on pkg-config's search path.
    rank: int
    # Both map `-l` flags to files. `reach` has the first match in the module's library directories. `meant`
    # has the flags that the module links with, and that match only one file there.
    reach: Mapping[str, str]
    meant: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Package:
    manifest: Manifest
    dir: str
    # This says in words where the package came from. Two requests for a name must agree on it.
    origin: str
    version: str
    features: frozenset[str] = frozenset()
    options: Mapping[str, str] = field(default_factory=dict)
    # This maps each dependency that is turned on from its name in the manifest to the package's own name.
    dependencies: Mapping[str, str] = field(default_factory=dict)
    # This does the same for the dependencies of tests. They count only in the project's own packages.
    dev_dependencies: Mapping[str, str] = field(default_factory=dict)
    # These lines of the manifest turned those dependencies on.
    asks: tuple[Dependency, ...] = ()
    # This maps each capability that the package requires to the package that provides it.
    providers: Mapping[str, str] = field(default_factory=dict)
    # These are the settings for using the package, if it is already installed and mcpy builds none of it.
    installed: Settings | None = None
    # These are pkg-config's answers, if it describes the package. The key is True for the answer about the
    # build machine, in a build for another machine.
    modules: Mapping[bool, PkgConfigModule | Error] = field(default_factory=dict)
    # This dependency asked for the package, if it has no manifest and is found only once the compilers are.
    foreign: Dependency | None = None
    # If this is true, the manifest was made from the dependency's line, and no file in `dir` is for mcpy.
    is_described: bool = False

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys([*self.dependencies.values(), *self.providers.values()]))

    @property
    def all_needs(self) -> list[str]:
        """Return `needs` and the dependencies of tests. Unlike `needs`, these may form a cycle."""
        return list(dict.fromkeys([*self.needs, *self.dev_dependencies.values()]))

    def cfg_values(self) -> dict[str, frozenset[str]]:
        options = {f"option.{name}": frozenset([value]) for name, value in self.options.items()}
        return {"feature": self.features, **options}

"""The objects that a pack may list in `Pack.capabilities`.

`Pack` gains no further members, since any new name might be one that a released subclass already uses. A new
service is a class here instead.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mcpy.binaries.span import Span
from mcpy.lang.accel import Backend
from mcpy.manifest.settings import Settings
from mcpy.model.toolkits import Recipe
from mcpy.packs.hook_results import (
    BuiltFor,
    Distribution,
    Image,
    Inherited,
    Kernel,
    Listing,
    Lookup,
    StableAbi,
    StubGenerator,
)
from mcpy.packs.pack import Context
from mcpy.packs.probe import Probe

# This is `Context.install`, for use where there is no project.
Install = Callable[[str, str, Recipe], Path]


class CMakeScripts:
    """Lets `mcpy init` read a CMake module that compiles sources itself, through a script for each object."""

    def makes(self, path: str) -> bool:
        """Whether the module makes this file of CMake's build directory. If so, its command is dropped."""
        return False

    def compile_of(self, path: str, build_type: str) -> tuple[str, str, Sequence[str]] | None:
        """Return such an object's source, CMake's name for its language, and its flags.

        Return None for an object that has no source, such as the result of a device link.
        """
        return None


class CMakeUsers:
    """Serves the CMake projects that use a package, whether they build it or find it installed."""

    def inherit(self, variables: Mapping[str, str], flags: Mapping[str, Sequence[str]]) -> Inherited:
        """Take over a project's choices, from its `CMAKE_` variables and from its flags for each language.

        The flags leave out those that a profile gives. Those for links are under `link`.
        """
        return Inherited()

    def lookup(self, offer: str, version: str, settings: Settings) -> Lookup | None:
        """Return how users find an offer on their machine. It stands for `settings` in this build.

        `version` is the pack's. An empty `offer` stands for what the pack adds to a link. With None,
        users get those settings as they are.
        """
        return None


class PythonPackages:
    """Serves Python packages beyond `Pack.describe`. Each distribution is one of the pack's own."""

    def built_for(self, ctx: Probe, distribution: Distribution) -> BuiltFor | None:
        """Return what the accel `auto` is to follow, or None if the distribution has no say in that."""
        return None

    def stable_abi(self, ctx: Context, distribution: Distribution, options: Any) -> StableAbi | None:
        """Return the ABI that a target with these of the pack's options must keep to, if any."""
        return None

    def stub_generator(self, names: Collection[str]) -> StubGenerator | None:
        """Return the generator for a module that uses the distributions of these names, if there is one."""
        return None

    def templates(self, bindings: str) -> Sequence[Path]:
        """Return the directories that `mcpy new --python --bindings` copies for this name, if it is known."""
        return ()

    def label(self, version: str) -> str | None:
        """Return the word for this version of the pack's backend in a wheel's local version."""
        return None


class MachineCode:
    """Lets `mcpy diff` and `mcpy inspect --sizes` read a backend's kernels. The pack has not been probed."""

    def images(self, file: Span, sections: Mapping[str, Span]) -> Iterable[Image]:
        """Yield all of this backend's code in one object, library or program, whether readable or not."""
        return ()

    def kernels(self, image: bytes, arch: str, *, sizes_only: bool) -> Iterable[Kernel]:
        """Return an image's kernels, or raise `Error`. With `sizes_only`, no optional field is used."""
        return ()

    def listings(
        self, ctx: Probe, install: Install, image: Path, arch: str, symbols: Collection[str]
    ) -> Mapping[str, Listing]:
        """Return the listings of some of an image's kernels, by their symbols, or raise `Error`."""
        raise NotImplementedError("reads kernels, but has no `listings` method")


class Substitutes:
    """Hands some of a backend's architectures to another pack, for which quite other tools compile."""

    def pack_for(self, backend: Backend) -> str | None:
        """Return `MODULE:CLASS` for the pack that is to build this entry of the accel, if another is.

        That pack has the same name and backend, and is given this pack's `Options` and `offers`.
        """
        return None

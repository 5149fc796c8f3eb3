"""The base class of rule packs, and the values that the engine hands them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mcpy.findings import Device
from mcpy.graph.action import OBJECT, SOURCE
from mcpy.lang.accel import Backend, natural_order
from mcpy.manifest.profiles import Profile
from mcpy.manifest.settings import Settings
from mcpy.packs.reading import Code, Span
from mcpy.toolkits.part import Recipe

if TYPE_CHECKING:
    from mcpy.packs.probe import Probe
    from mcpy.plan.context import Context

API_VERSION = 1


@dataclass(frozen=True)
class Unit:
    """Some sources of one target that are all compiled alike."""

    rule: str
    target: str
    extension: str
    sources: tuple[str, ...]
    objects: tuple[str, ...]
    # Where the objects are, and where anything else made for this target belongs.
    dir: Path
    # Where the target's own file goes.
    output_dir: Path
    archs: tuple[str, ...]
    settings: Settings
    options: Any
    profile: Profile
    standard: str
    c_standard: str
    pic: bool

    # In a command given to `ctx.compile`, these stand for each file in turn. They may be part of a word.
    source: ClassVar[str] = SOURCE
    object: ClassVar[str] = OBJECT
    depfile: ClassVar[str] = OBJECT + ".d"


@dataclass(frozen=True)
class Library:
    path: str
    shared: bool
    whole: bool
    # What a static one holds.
    objects: tuple[str, ...]


@dataclass(frozen=True)
class Link:
    """One archive, library or program that is about to be made."""

    target: str
    # A target's kind; or `interface`, which asks only for the settings that a library's users need.
    kind: str
    output: str
    soname: str
    # The archive is for a linker that does no device link.
    sealed: bool
    dir: Path
    objects: tuple[str, ...]
    # Each before those that it needs. An archive has these too, although it does not hold them.
    libraries: tuple[Library, ...]
    # Every unit, of every pack, in the target and in the static libraries that it takes in.
    units: tuple[Unit, ...]
    # The offers, such as `cc:threads`, that those use; and those used only by shared libraries.
    offers: frozenset[str]
    indirect_offers: frozenset[str]
    settings: Settings
    options: Any
    profile: Profile


@dataclass(frozen=True)
class NoOptions:
    pass


class Pack:
    """Knows one family of tools. Override what applies."""

    # The version of `mcpy.api` that it was written for.
    api: ClassVar[int] = 1
    name: ClassVar[str]
    # A pack with no backend is active in every build.
    backend: ClassVar[str | None] = None
    extensions: ClassVar[Sequence[str]] = ()
    headers: ClassVar[Sequence[str]] = ()
    # A dataclass with a default for each field: the keys of this pack's table in a manifest.
    Options: ClassVar[type[Any]] = NoOptions
    # What `deps` may name after `NAME:`, and which of those a target gets by having this pack's sources.
    offers: ClassVar[Sequence[str]] = ()
    implied_offers: ClassVar[Sequence[str]] = ()
    # Its name under [toolkits], and the programs that `mcpy toolkit run` can install, each with its part.
    toolkit: ClassVar[str] = ""
    programs: ClassVar[Mapping[str, str]] = {}
    # Whether it can build for another machine, under --target.
    crosses: ClassVar[bool] = False
    # Names for `mcpy inspect --on`, in lower case with no spaces, and their architectures.
    cards: ClassVar[Mapping[str, str]] = {}
    # Directories that `mcpy new` copies, one over the other, to make a project.
    templates: ClassVar[Sequence[Path]] = ()
    # What `mcpy explain` says of this pack's own error codes.
    codes: ClassVar[Mapping[str, str]] = {}

    # The version of the backend that `probe` found, for accels that name one.
    version: str = ""
    # For the host pack: what `compiler = "…"` is in this build, and all that it can be.
    compiler: str = ""
    compilers: ClassVar[Sequence[str]] = ()

    def recipe(self, version: str, part: str) -> Recipe:
        """How to install one part of the toolkit. The core's name is empty."""
        raise NotImplementedError("names a toolkit, but has no `recipe` method")

    def probe(self, ctx: Probe) -> None:
        """Look at the machine, and keep what is found in attributes that can be pickled."""

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        """Check the requested backend and, if it is bare, fill it in from `devices`."""
        return backend

    def architectures(self, backend: Backend) -> tuple[str, ...]:
        """What to compile for. A floor that stands for code of its own is added here."""
        return backend.archs

    def rank(self, arch: str) -> Any:
        """What to compare an architecture and a floor by. Raises `Error` for a malformed name."""
        return [part for part in natural_order(arch)[0] if isinstance(part, int)]

    def cannot_run(self, ctx: Probe, archs: Sequence[str], device: Device) -> str | None:
        """Why `device` can run none of this code, or None if it can run some."""
        return None if not archs or device.arch in archs else f"it needs {device.arch}"

    def review(self, ctx: Context, backend: Backend) -> None:
        """State floors and give warnings, once the build programs have stated their facts."""

    def read(self, sections: Mapping[str, Span]) -> Iterable[Code]:
        """This backend's device code in one object, library or program. It is called with no probe."""
        return ()

    def suits(self, code: Code, arch: str) -> bool:
        """Whether a device of this architecture can run that image."""
        return code.arch == arch

    def cmake_defines(self, ctx: Context, archs: Sequence[str]) -> Mapping[str, str]:
        """What tells a foreign CMake project to use this build's compiler and architectures."""
        return {}

    def compiles(self, ctx: Context, code: str, language: str, flags: Sequence[str], *, link: bool) -> bool:
        """For the host pack: the answer to `ctx.compiles`."""
        raise NotImplementedError("has no `compiles` method")

    def link_words(self, libraries: Sequence[Library], settings: Settings) -> list[str]:
        """For the host pack: the end of a link command."""
        raise NotImplementedError("has no `link_words` method")

    def offer(self, ctx: Context, name: str) -> Settings:
        raise NotImplementedError(f"offers `{name}`, but has no `offer` method")

    def compile(self, ctx: Context, unit: Unit) -> None:
        """Call `ctx.compile` or `ctx.action`."""
        raise NotImplementedError("claims sources, but has no `compile` method")

    def link(self, ctx: Context, link: Link) -> Link:
        """Add objects and settings to a link that holds this pack's work. The host pack then makes it."""
        return link

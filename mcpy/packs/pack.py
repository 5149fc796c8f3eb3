"""The base class of rule packs, and the `ctx` through which they add to a plan.

`Pack` is the sum of its roles, each of which is a private class here and a section of the manual.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from mcpy.base.errors import Error
from mcpy.binaries.span import Span
from mcpy.lang.accel import Accel, Backend, natural_order
from mcpy.machine.findings import Device
from mcpy.machine.tools import AnyPath
from mcpy.manifest.profiles import Profile
from mcpy.manifest.settings import Settings
from mcpy.model.solutions import Variant
from mcpy.model.toolkits import Recipe
from mcpy.packs.command_words import Launch, Modules, Precompile, Reuse, Word
from mcpy.packs.hook_results import Adopted, Code, Distribution, Published
from mcpy.packs.probe import Probe
from mcpy.packs.units import Library, Link, Unit

API_VERSION = 1

_Capability = TypeVar("_Capability")


@dataclass(frozen=True)
class NoOptions:
    pass


class _Core:
    """The core of any pack: finding its tools, compiling its sources, and adding to links."""

    # The pack was written for this version of `mcpy.api`.
    api: ClassVar[int] = 1
    name: ClassVar[str]
    extensions: ClassVar[Sequence[str]] = ()
    headers: ClassVar[Sequence[str]] = ()
    # This is a dataclass with a default for each field. The fields are the keys of the pack's manifest table.
    Options: ClassVar[type[Any]] = NoOptions
    # `deps` may name any of `offers` after `NAME:`. A target with this pack's sources gets `implied_offers`.
    offers: ClassVar[Sequence[str]] = ()
    implied_offers: ClassVar[Sequence[str]] = ()
    # This maps the pack's own error codes to what `mcpy explain` says of them.
    codes: ClassVar[Mapping[str, str]] = {}

    def probe(self, ctx: Probe) -> None:
        """Look at the machine, and keep what is found in attributes that can be pickled."""

    def compile(self, ctx: Context, unit: Unit) -> None:
        """Declare the commands for a unit's sources, with `ctx.compile` or `ctx.action`."""
        raise NotImplementedError("claims sources, but has no `compile` method")

    def link(self, ctx: Context, link: Link) -> Link:
        """Add objects and settings to a link that holds this pack's work. The host pack then makes it."""
        return link

    def offer(self, ctx: Context, name: str) -> Settings:
        """Return the settings behind one of `offers`."""
        raise NotImplementedError(f"offers `{name}`, but has no `offer` method")

    def placeholder(self, name: str) -> str | None:
        """Return the path that `${PACK.NAME}` stands for, or None if this pack has no such name."""
        return None

    def joins(self, extension: str, options: Any) -> bool:
        """Whether `unity` may join such sources. If so, `compile` must heed `unit.joined`."""
        return False

    def has_modules(self, extension: str, options: Any) -> bool:
        """Whether such a source gives its target modules. If so, `compile` must heed `unit.with_modules`."""
        return False


class _Accelerator:
    """The role of a pack that owns a backend: it knows the architectures, and the devices that run them."""

    # A pack with no backend is active in every build.
    backend: ClassVar[str | None] = None
    # `probe` sets this to the version of the backend that it found, for accels that name a version.
    version: str = ""
    # This is true if the pack can build for another machine, under --target.
    crosses: ClassVar[bool] = False

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        """Check the requested backend and, if it is bare, fill it in from `devices`."""
        return backend

    def architectures(self, backend: Backend) -> tuple[str, ...]:
        """Return the architectures to compile for. A floor that stands for code of its own is added here."""
        return backend.archs

    def rank(self, arch: str) -> Any:
        """Return the key by which architectures and floors compare. Raise `Error` for a malformed name."""
        return [part for part in natural_order(arch)[0] if isinstance(part, int)]

    def cannot_run(self, ctx: Probe, archs: Sequence[str], device: Device) -> str | None:
        """Return why `device` can run code for none of these architectures, or None if it can run some."""
        return None if not archs or device.arch in archs else f"it needs {device.arch}"

    def review(self, ctx: Context, backend: Backend) -> None:
        """State floors and give warnings, once the build programs have stated their facts."""

    def cmake_defines(self, ctx: Context, archs: Sequence[str]) -> Mapping[str, str]:
        """Return the definitions that make a foreign CMake project use this build's compiler and archs.

        A key such as `ENV{NAME}` sets a variable in CMake's environment.
        """
        return {}


class _Toolkit:
    """The role of a pack whose tools and libraries mcpy can install."""

    # `toolkit` is the name under [toolkits]. `programs` maps what `mcpy toolkit run` can install to its part.
    toolkit: ClassVar[str] = ""
    programs: ClassVar[Mapping[str, str]] = {}
    # This maps each tool of `--with` to the arguments that make the tool fail on a finding.
    tool_arguments: ClassVar[Mapping[str, Sequence[str]]] = {}
    # This chooses among the builds of a `conda` dependency, if the backend has builds of its own.
    variant: ClassVar[Variant | None] = None
    # These globs match the names of the driver's libraries, which `mcpy install` never copies.
    driver_libraries: ClassVar[Sequence[str]] = ()

    def recipe(self, version: str, part: str) -> Recipe:
        """Return how to install one part of the toolkit. The core's name is empty."""
        raise NotImplementedError("names a toolkit, but has no `recipe` method")

    def share_runtime(self, ctx: Context, prefix: Path, settings: Settings) -> Settings:
        """Complete the settings of a `conda` dependency, whose `prefix` may hold this pack's runtime too."""
        return settings


class _Inspection:
    """The role of a pack that serves `mcpy inspect`, `check` and `show`."""

    name: ClassVar[str]
    # This maps names for `mcpy inspect --on`, in lower case with no spaces, to their architectures.
    cards: ClassVar[Mapping[str, str]] = {}

    def read(self, sections: Mapping[str, Span]) -> Iterable[Code]:
        """Find this backend's device code in one object, library or program. The pack has not been probed."""
        return ()

    def suits(self, code: Code, arch: str) -> bool:
        """Whether a device of this architecture can run that image."""
        return code.arch == arch

    def cannot_tell(self, codes: Sequence[Code], arch: str) -> str | None:
        """Return why a device might run this code although no image suits it, or None if it cannot."""
        reads_nothing = type(self).read is _Inspection.read
        return f"the {self.name} pack does not read built files" if reads_nothing else None

    def check(self, ctx: Context, command: Sequence[str], scratch: Path) -> Sequence[Sequence[str]]:
        """Return commands that report the errors of one of this pack's compiles, and generate no code.

        They list what they read in depfiles named `*.d` in `scratch`. With none, `mcpy check` compiles.
        """
        return ()

    def show(self, ctx: Context, command: Sequence[str], form: str, kernel: str) -> str:
        """Return the output of one of this pack's compiles in that form, narrowed to any `kernel`."""
        raise Error("usage", f"the {self.name} pack cannot show a source", help="see `mcpy plan -v`")


class _Scaffolding:
    """The role of a pack that helps `mcpy new` and `mcpy init` to start a project."""

    # `mcpy new` copies these directories, one over the other. The host pack has `module_templates`, for
    # `--modules`. `--python` lays `python_templates` over the backend's `templates`.
    templates: ClassVar[Sequence[Path]] = ()
    module_templates: ClassVar[Sequence[Path]] = ()
    python_templates: ClassVar[Sequence[Path]] = ()
    # The template's program prints this, which `mcpy doctor --verify` checks.
    template_prints: ClassVar[str] = "12 24 36 48"

    def adopt(self, kind: str, words: Sequence[str]) -> Adopted:
        """Turn the words of another build that this pack knows into settings. `Adopted` lists the kinds."""
        return Adopted([], list(words))


class _Python:
    """The role of a pack that knows Python distributions, or takes part in wheels."""

    # The pack can `describe` these distributions, named in lower case. A pack that has some takes sources
    # only in a build that depends on one.
    distributions: ClassVar[Sequence[str]] = ()
    # This part stands in for a pinned toolkit's core when a wheel is built.
    wheel_part: ClassVar[str] = ""

    def describe(self, ctx: Context, distribution: Distribution) -> Settings:
        """Return the settings for building against one of `distributions`."""
        raise NotImplementedError(f"lists `{distribution.name}`, but has no `describe` method")

    def published(self, library: str) -> Published | None:
        """Return the distribution that has this shared library, if a wheel must not hold a copy."""
        return None


class _Host:
    """The role of the one pack that compiles host code and makes the final links."""

    # `compiler` is the value of the condition `compiler = "…"` in this build, and `compilers` all it can be.
    compiler: str = ""
    compilers: ClassVar[Sequence[str]] = ()

    def compiles(self, ctx: Context, code: str, language: str, flags: Sequence[str], *, link: bool) -> bool:
        """Answer a build program's `ctx.compiles`."""
        raise NotImplementedError("has no `compiles` method")

    def link_words(self, libraries: Sequence[Library], settings: Settings) -> list[str]:
        """Return the end of a command that links these libraries."""
        raise NotImplementedError("has no `link_words` method")

    def rank_launcher(self, ctx: Context, ranks: int) -> Sequence[str]:
        """Return the words that go before a program's, to start so many MPI ranks of it."""
        raise NotImplementedError("has no `rank_launcher` method")

    def lint(
        self, ctx: Context, source: str, scratch: Path, others: Sequence[str], *, fix: bool
    ) -> Sequence[str]:
        """Return a command that fails if it finds fault with a source or, with `fix`, one that finds fixes.

        A last command, for an empty `source`, applies those fixes. `scratch` is as for `check`, and its
        parent lasts until a source is fixed. `others` are the paths in the project that the command must not
        judge or change. If the command cannot parse the source, it fails, and its last line starts with
        `cannot read`.
        """
        raise NotImplementedError("has no `lint` method")

    def report_coverage(
        self, ctx: Context, objects: Sequence[str], directory: Path, others: Sequence[str] = ()
    ) -> Mapping[str, int]:
        """Write `index.html` and `lcov.info`, and return the counts `lines` and `covered`.

        `others` are as for `lint`, and their lines do not count.
        """
        raise NotImplementedError("has no `report_coverage` method")


class Pack(_Core, _Accelerator, _Toolkit, _Inspection, _Scaffolding, _Python, _Host):
    """A rule pack knows one family of tools. Start with `probe` and `compile`, and override what applies."""

    # These objects offer further services. Each is of a class that `mcpy.api` has for this, like
    # `CMakeScripts`.
    capabilities: ClassVar[Sequence[object]] = ()


def capabilities_of(pack: Pack, kind: type[_Capability]) -> list[_Capability]:
    """Return a pack's capabilities of one class. A pack may use that name for a value of its own."""
    listed = pack.capabilities if isinstance(pack.capabilities, (list, tuple)) else ()
    return [capability for capability in listed if isinstance(capability, kind)]


class Context(Probe, ABC):
    """The `ctx` of every hook after `probe`, and of build programs. The planner implements it.

    Paths that it gives are absolute. Paths that it takes may be relative to the package.
    """

    accel: Accel
    profile: Profile
    # The fields from `name` to `gen` describe the package.
    name: str
    version: str
    standard: str
    c_standard: str
    features: frozenset[str]
    options: Mapping[str, str]
    dir: Path
    gen: Path
    build_dir: Path
    # This directory is for the files that a pack makes once for the whole build.
    scratch: Path
    # This is true if the plan is for `mcpy inspect --kernels`.
    wants_kernels: bool

    @abstractmethod
    def compile(
        self,
        unit: Unit,
        command: Sequence[Word],
        *,
        inputs: Iterable[str] = (),
        search: Iterable[str] = (),
        editor: Sequence[str] = (),
        scans: Iterable[Sequence[Word]] = (),
        raw_depfile: bool = False,
        memory: int = 0,
        launchers: Mapping[str, Launch] | None = None,
        also_read: str = "",
        reuse: Reuse | None = None,
        threads: tuple[str, int] | None = None,
        modules: Modules | None = None,
        steps: Sequence[Word] = (),
        precompile: Precompile | None = None,
    ) -> None:
        """Compile each of a unit's sources. `command` uses `unit.source`, `unit.object` and `unit.depfile`.

        An `Output` such as `Output(unit.object + ".map")` is a further output of each compile. `search` is
        where the compiler looks for headers, besides its own directories and the settings'. `editor` replaces
        the command in compile_commands.json. `raw_depfile` says that the compiler does not escape `#`, `$` or
        spaces in its depfile. `scans` are commands that print more rules for the depfile. `also_read` is a
        second depfile, from a tool such as the assembler, which may list temporary files.

        `memory` is the bytes that are reserved for one compile, until it has been measured. Only the
        `launchers` that are named may run the compile. `reuse` lets the compile be skipped. `threads` is a
        flag such as `-j{}`, and the most threads that the compiler can use. With `modules`, each source is
        scanned first, and compiled after the modules that it imports.
        `steps` is a command that, with the compile's added, prints the steps that may run in its place.
        `precompile` lets mcpy precompile the outside headers that a source includes first.
        """

    @abstractmethod
    def action(
        self,
        *,
        role: str,
        command: Sequence[Word],
        inputs: Iterable[AnyPath] = (),
        outputs: Iterable[AnyPath] = (),
        depfile: AnyPath | None = None,
        env: Mapping[str, str] | None = None,
        targets: Iterable[str] | None = None,
        blocking: bool = False,
        name: str = "",
        memory: int = 0,
        fails_on: Sequence[str] = (),
        waits: bool = False,
        raw_depfile: bool = False,
        ignores_dates: bool = False,
    ) -> None:
        """Declare an action, with the keys of `[actions.NAME]`.

        It fails if it prints any text in `fails_on`. If it `waits`, it starts after its target's generators.
        `memory` and `raw_depfile` are as for `compile`. If it `ignores_dates`, a touch does not run it again.
        """

    @abstractmethod
    def make(
        self, link: Link, command: Sequence[Word], inputs: Iterable[str] = (), *, also_read: str = ""
    ) -> None:
        """Declare the command that writes a target's file. `also_read` is as for `compile`.

        Only the host pack calls this.
        """

    @abstractmethod
    def write(self, path: AnyPath, text: str) -> Path:
        """Write a file under `gen` or `scratch` now. If it already has this text, it is left alone."""

    @abstractmethod
    def symlink(self, path: AnyPath, target: AnyPath) -> None:
        """Make a symbolic link under `gen` or `scratch` now."""

    @abstractmethod
    def toolkit_part(self, name: str) -> Path | None:
        """Return a part of this pack's pinned toolkit, installed if need be, or None if there is no pin."""

    @abstractmethod
    def install(self, name: str, version: str, recipe: Recipe) -> Path:
        """Return the directory of a program that no build needs, installed if need be. It is never pinned."""

    @abstractmethod
    def borrow(self, name: str) -> tuple[Pack, Context]:
        """Return another pack, probed, and a `ctx` to call its methods with."""

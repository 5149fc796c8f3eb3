"""Kernels as data in the program: C arrays in generated headers, which a driver loads at run time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from mcpy.api import Backend, Context, Device, Error, File, Output, Pack, Probe, Settings, Tool, Unit, Word

from . import gnu, queries

_SCRIPT = Path(__file__).with_name("embed.py")


def embed_file(ctx: Context, path: Path) -> None:
    """Declare an action that writes `PATH.h`, which holds the bytes of a built file as a C array."""
    command = [*queries.script(_SCRIPT), Output(f"{path}.h"), "bytes", "cat", File(path)]
    ctx.action(role="source", name=f"embed {path.name}", command=command)


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()
    # This maps each variant's name to its defines.
    variants: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


class EmbeddingPack(Pack):
    """A backend with no architectures, whose driver compiles the embedded kernels for its device."""

    Options = Options
    offers = implied_offers = ("runtime",)
    # An accel may name these versions of the API. The first is the default.
    versions: ClassVar[Sequence[str]]
    # Programs link the `loader` library to reach a driver, and `header` declares its functions.
    loader: ClassVar[str]
    header: ClassVar[str]
    # Messages suggest these Debian packages: first for the loader and header, then for a software device.
    packages: ClassVar[tuple[str, str]]

    def sdks(self, ctx: Probe) -> Sequence[Path]:
        """Return the SDK prefixes that may hold the header and a loader, for a machine that lacks them."""
        return ()

    def probe_devices(self, ctx: Probe, script: Path, tool: Tool) -> None:
        self.tool, self.root = tool, ctx.toolkit
        queries.watch_cards(ctx)
        answer = queries.ask(ctx, script, self.loader)
        for name, software in answer.get("devices", ()):
            ctx.device(name, "cpu" if software else "gpu", software=software)
        if not answer.get("devices"):
            help = f"install its driver or, for a software device, {self.packages[1]}"
            ctx.advise(
                "no-device", f"there is no {self.name} device", cause=answer.get("problem", ""), help=help
            )

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        if not backend.bare:
            problem = f"{self.name} has no architectures: the driver compiles for its device"
            raise Error(
                "accel-unknown-arch", problem, help=f"write {self.name}, or {self.name}{self.versions[0]}"
            )
        if backend.version and backend.version not in self.versions:
            help = "choose from " + ", ".join(sorted(self.versions))
            raise Error("accel-invalid", f"there is no {self.name} {backend.version}", help=help)
        return backend

    def api_version(self, ctx: Context) -> str:
        backend = ctx.accel.get(self.name)
        return (backend.version if backend else "") or self.versions[0]

    def offer(self, ctx: Context, name: str) -> Settings:
        """Return the settings for the API's header and loader.

        The machine's own loader is preferred to an SDK's, because it belongs with the drivers.
        """
        host, sdks = ctx.tool("cxx"), self.sdks(ctx)
        compiler_dirs = [Path(directory) for directory in host.search]
        toolkit_dirs = [self.root / "include"] if self.root else []
        places = [*toolkit_dirs, *compiler_dirs, *(sdk / "include" for sdk in sdks)]
        include = next((place for place in places if ctx.exists(place / self.header)), None)
        loader = ctx.run([host, f"-print-file-name={self.loader}"]).stdout.strip()
        ctx.watch("/etc/ld.so.cache")
        pattern = f"{{lib,lib64,lib/*/lib}}/{self.loader}"
        sdk_loader = [] if "/" in loader else [path for sdk in sdks for path in ctx.glob(pattern, sdk)][:1]
        if include is None or not ("/" in loader or sdk_loader):
            missing = self.loader if include else self.header
            raise Error("tool-missing", f"{self.name} needs {missing}", help=f"install {self.packages[0]}")
        # Naming one of the compiler's own directories would reorder them, and break `#include_next`.
        extra_dirs = [
            place for place in dict.fromkeys([*toolkit_dirs, include]) if place not in compiler_dirs
        ]
        return Settings(
            system_include_dirs=tuple(map(str, extra_dirs)),
            libs=tuple(map(str, sdk_loader)) or (loader,),
            run_paths=tuple(str(path.parent) for path in sdk_loader),
        )

    def kernels(self, ctx: Context, unit: Unit) -> Iterator[tuple[str, Path, list[str]]]:
        """Yield the source, the header to generate and the `-D` flags, for each variant of each source."""
        for source in unit.sources:
            for variant, defines in unit.options.variants.items() or [("", ())]:
                header = ctx.gen / ".".join(filter(None, [Path(source).name, variant, "h"]))
                yield source, header, [*gnu.defines(unit), *(f"-D{define}" for define in defines)]

    def embed(
        self,
        ctx: Context,
        source: str,
        header: Path,
        form: str,
        words: Sequence[str],
        through: Sequence[str] = (),
    ) -> None:
        """Declare an action that compiles `source` with `words`, and embeds the result in `header`.

        `through` is an optional wrapper that runs the compiler's command, and prints the kernel itself.
        """
        depfile = header.with_suffix(".d")
        script = [*queries.script(_SCRIPT), Output(header), form, *through]
        command: list[Word] = [*script, self.tool, *words, "-MD", "-MF", depfile, File(source)]
        ctx.action(
            role="source",
            name=f"{self.name} {header.stem}",
            command=command,
            depfile=depfile,
            raw_depfile=True,
        )

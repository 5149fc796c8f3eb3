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
    """Make `PATH.h`, which declares the bytes of a built file as an array."""
    command = [*queries.script(_SCRIPT), Output(f"{path}.h"), "bytes", "cat", File(path)]
    ctx.action(role="source", name=f"embed {path.name}", command=command)


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()
    # Each variant's name, and its defines.
    variants: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


class EmbeddingPack(Pack):
    """A backend with no architectures, whose driver compiles the embedded kernels for its device."""

    Options = Options
    offers = implied_offers = ("runtime",)
    # The versions of the API that an accel may name, the default first.
    versions: ClassVar[Sequence[str]]
    # The library that programs link to reach a driver, and the header that declares it.
    loader: ClassVar[str]
    header: ClassVar[str]
    # The Debian packages to suggest: one with the loader and header, and one with a software device.
    packages: ClassVar[tuple[str, str]]

    def sdks(self, ctx: Probe) -> Sequence[Path]:
        """Prefixes that may have the header and a loader, for a machine that lacks them."""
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
        """The loader is the machine's own if there is one, because it belongs with the drivers."""
        host, sdks = ctx.tool("cxx"), self.sdks(ctx)
        usual = [Path(directory) for directory in host.search]
        own = [self.root / "include"] if self.root else []
        places = [*own, *usual, *(sdk / "include" for sdk in sdks)]
        include = next((place for place in places if ctx.exists(place / self.header)), None)
        loader = ctx.run([host, f"-print-file-name={self.loader}"]).stdout.strip()
        ctx.watch("/etc/ld.so.cache")
        pattern = f"{{lib,lib64,lib/*/lib}}/{self.loader}"
        spare = [] if "/" in loader else [path for sdk in sdks for path in ctx.glob(pattern, sdk)][:1]
        if include is None or not ("/" in loader or spare):
            missing = self.loader if include else self.header
            raise Error("tool-missing", f"{self.name} needs {missing}", help=f"install {self.packages[0]}")
        # Naming one of the compiler's own directories would reorder them, and break `#include_next`.
        named = [place for place in dict.fromkeys([*own, include]) if place not in usual]
        return Settings(
            system_include_dirs=tuple(map(str, named)),
            libs=tuple(map(str, spare)) or (loader,),
            run_paths=tuple(str(path.parent) for path in spare),
        )

    def kernels(self, ctx: Context, unit: Unit) -> Iterator[tuple[str, Path, list[str]]]:
        """Each source in each variant: its header, and its defines as flags."""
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
        """`through` is a command that runs the compiler's, and prints the kernel in its place."""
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

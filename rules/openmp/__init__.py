"""OpenMP offload, through clang."""

from __future__ import annotations

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcpy.api import (
    Adopted,
    ArgFile,
    Backend,
    Code,
    Context,
    Device,
    Error,
    File,
    Link,
    Output,
    Pack,
    Probe,
    Settings,
    Span,
    Unit,
    Word,
)
from mcpy_rules.kit import adopting, flags, gnu, offloading, queries, saxpy_template, vendors, viewing

# This architecture offloads to the machine's own processor, which acts as a real device with its own memory.
_CPU = platform.machine()
# This is the first clang whose device link can produce an object that another linker accepts.
_OLDEST = 19


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()
    host_flags: tuple[str, ...] = ()


class OpenMp(Pack):
    api = 1
    name = backend = "openmp"
    Options = Options
    offers = implied_offers = ("runtime",)
    templates = saxpy_template(__file__)

    def probe(self, ctx: Probe) -> None:
        help = (
            f"install clang {_OLDEST} or later with its OpenMP libraries, such as clang-19 and libomp-19-dev"
        )
        self.clang = gnu.describe(
            ctx, ctx.need_tool("OMPCXX", *gnu.newest_clang("clang++", _OLDEST), help=help)
        )
        root = Path(self.clang.path).parent.parent
        found = ctx.glob("lib{,64}/{,*-linux*/}libomptarget.so", root)
        if not found or int(self.clang.version.partition(".")[0] or 0) < _OLDEST:
            raise Error("tool-missing", f"{self.clang.path} ({self.clang.version}) cannot offload", help=help)
        self.libraries = found[0].parent
        bitcode = ctx.glob("libomptarget-*-*.bc", self.libraries)
        self.known = [_CPU, *(path.stem.split("-", 2)[2] for path in bitcode)]
        ctx.provide("ompcxx", self.clang)
        ctx.device("host processor", _CPU, software=True)
        queries.watch_cards(ctx)
        # Each listing program also fails if there is simply no driver or no card. Those failures are lasting.
        no_nvidia = "dlopen|no CUDA-capable device|stub library"
        no_amd = "dlopen|Failed to load" + ("" if ctx.exists("/sys/class/kfd") else "|device count")
        for name, lasting in (("nvptx-arch", no_nvidia), ("amdgpu-arch", no_amd)):
            if lister := ctx.which(root / "bin" / name):
                for arch in queries.listing(ctx, [lister], lasting=lasting).split():
                    ctx.device(f"{arch} card", arch)

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        if backend.floor:
            raise Error("accel-invalid", "openmp has no floors", help="name the architectures")
        cards = sorted({device.arch for device in devices if not device.software})
        backend = replace(backend, archs=tuple(cards or [_CPU])) if backend.bare else backend
        # Newer versions of clang have one device library for all of a vendor's cards.
        for arch in backend.archs:
            processor = arch.partition(":")[0] if arch.startswith("gfx") else arch
            if processor not in self.known and (self.known[1:] or not arch.startswith(("sm_", "gfx"))):
                problem = f"clang {self.clang.version} cannot offload to `{arch}`"
                raise Error(
                    "accel-unknown-arch", problem, has=", ".join(self.known), help="choose from those"
                )
        if _CPU in backend.archs and len(backend.archs) > 1:
            raise Error(
                "accel-invalid", f"clang cannot offload to {_CPU} and to cards at once", help="keep one kind"
            )
        return backend

    def cannot_run(self, ctx: Probe, archs: Sequence[str], device: Device) -> str | None:
        if any(offloading.runs(arch, device.arch) for arch in archs) or offloading.amd_doubt(
            archs, device.arch
        ):
            return None
        return super().cannot_run(ctx, archs, device)

    def read(self, sections: Mapping[str, Span]) -> list[Code]:
        return list(offloading.binaries(sections, offload_kind=1))

    def suits(self, code: Code, arch: str) -> bool:
        return offloading.runs(code.arch, arch)

    def cannot_tell(self, codes: Sequence[Code], arch: str) -> str | None:
        return offloading.amd_doubt((code.arch for code in codes), arch)

    def offer(self, ctx: Context, name: str) -> Settings:
        files = tuple(str(self.libraries / name) for name in ("libomptarget.so", "libomp.so"))
        return Settings(libs=files, run_paths=(str(self.libraries),))

    def compile(self, ctx: Context, unit: Unit) -> None:
        language = (
            ["-x", "c", f"-std={unit.c_standard}"] if unit.extension == ".c" else [f"-std={unit.standard}"]
        )
        words = [*_targets(unit.archs), *language, *gnu.clang_passes(unit, unit.options.host_flags), "-fPIC"]
        words += [*unit.options.flags, *ctx.env_words("CPPFLAGS")]
        # Without this flag, a region whose image is missing runs on the host, and nothing says so.
        words += ["-fopenmp-offload-mandatory"]
        clang = vendors.for_cards(ctx, self.clang, unit.archs, unit.options.flags)
        scans: list[list[Word]] = [[clang, *words, "--offload-device-only", *gnu.scan(unit)]]
        gnu.compile(ctx, unit, [clang, *words], scans=scans)

    def check(self, ctx: Context, command: Sequence[str], scratch: Path) -> Sequence[Sequence[str]]:
        return viewing.check_passes(command, scratch, "--offload-device-only")

    def show(self, ctx: Context, command: Sequence[str], form: str, kernel: str) -> str:
        return viewing.show(ctx, command, form, kernel, ["--offload-device-only"])

    def adopt(self, kind: str, words: Sequence[str]) -> Adopted:
        offload_flags = [word for word in words if word.startswith(("-fopenmp-targets=", "--offload-arch="))]
        if not offload_flags or not any(word.startswith("-fopenmp") for word in words):
            return Adopted([], list(words))
        rest = [word for word in words if word not in offload_flags and not word.startswith("-fopenmp")]
        if kind not in ("C", "CXX"):
            return Adopted([], rest)
        archs = flags.values(offload_flags, "--offload-arch")
        accels = [("accel", f"openmp+{{{arch}}}") for arch in archs] or [("accel", "openmp")]
        return Adopted([*adopting.compile(self.name, "openmp.flags", rest).settings, *accels], [])

    def link(self, ctx: Context, link: Link) -> Link:
        """Merge a target's objects and device images into one object, so that any linker keeps the images."""
        units = [unit for unit in link.own_units if unit.rule == self.name]
        objects = [path for unit in units for path in unit.objects]
        if not objects:
            return link
        archs = list(dict.fromkeys(arch for unit in units for arch in unit.archs))
        words = [*_targets(archs), "-r", "-o", Output(link.dir / "openmp.o")]
        for flag in (f"-L{self.libraries}", "-lomp", "-lstdc++", "-lm") if _CPU in archs else ():
            words += ["-Xoffload-linker", flag]
        # With -r, clang leaves out the cards' runtime library.
        runtime = self.libraries / "libomptarget.devicertl.a"
        words += [File(runtime)] if _CPU not in archs and ctx.exists(runtime) else []
        clang = vendors.for_cards(ctx, self.clang, archs, units[0].options.flags)
        command: list[Word] = [clang, *words, ArgFile([*map(File, objects)])]
        ctx.action(role="artifact", name=f"device link {Path(link.output).name}", command=command)
        return link.replace(
            objects=(str(link.dir / "openmp.o"), *(path for path in link.objects if path not in objects))
        )


def _targets(archs: Sequence[str]) -> list[str]:
    flags = (
        f"-fopenmp-targets={_CPU}-pc-linux-gnu" if arch == _CPU else f"--offload-arch={arch}"
        for arch in archs
    )
    return ["-fopenmp", *flags]

"""HIP: through ROCm's clang for AMD's cards, and through nvcc for NVIDIA's."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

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
from mcpy_rules.kit import adopting, flags, gnu, offloading, queries, saxpy_template, viewing

from . import cards, nvidia, rocm

# HIP's number in an offload binary. LLVM changed it from 3 to 4.
_OFFLOAD_KINDS = (3, 4)
# What stands for the architecture of code that is not opened, and why it is not.
_UNOPENED = {
    "compressed": "its offload bundle is compressed",
    "unreadable": "its offload bundle has a form that mcpy does not know",
    "kpack": "its device code is kept apart, in a .kpack file",
}
_OF_THE_RUNTIME = re.compile(
    r"^hip/|amdhip64|^--hip-link|^--offload-arch|clang_rt\.builtins|^--(rt|unwind)lib"
)
_DECIDED = ("--offload-arch=", "-fgpu-rdc", "--rocm-", "--hip-", "-D__HIP_PLATFORM_", "-D__HIP_ROCclr")


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()
    host_flags: tuple[str, ...] = ()
    rdc: bool = False
    sealed: bool = False
    budget: Mapping[Literal["registers", "spill_bytes", "stack_bytes", "shared_bytes"], int] = field(
        default_factory=dict
    )


class Hip(Pack):
    api = 1
    name = backend = "hip"
    extensions = (".hip",)
    Options = Options
    offers = implied_offers = ("runtime",)
    cards: ClassVar[Mapping[str, str]] = {
        "mi100": "gfx908",
        "mi210": "gfx90a",
        "mi250": "gfx90a",
        "mi300x": "gfx942",
    }
    templates = saxpy_template(__file__)

    def probe(self, ctx: Probe) -> None:
        self.rocm = rocm.find(ctx)
        self.version = self.rocm.version
        ctx.fact("hip.toolkit", self.version)
        visible = cards.visible(ctx)
        for arch, selector in zip(visible, cards.selectors(ctx, len(visible)), strict=False):
            ctx.device(f"AMD {arch}", arch, selector=selector)
        # For NVIDIA's cards the headers are enough.
        try:
            ctx.provide("hipcxx", rocm.compiler(ctx, self.rocm)[0])
        except Error as error:
            if error.code == "tool-failed":
                ctx.rerun_always()
            ctx.advise(error.code, error.summary, **error.details)

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        if backend.floor:
            raise Error("accel-invalid", "hip has no floors", help="name each architecture")
        backend = (
            replace(backend, archs=tuple(sorted({d.arch for d in devices}))) if backend.bare else backend
        )
        if backend.bare:
            problem = "hip needs an architecture, and there is no AMD card here to take one from"
            raise Error("accel-no-arch", problem, help="name one, as in --accel hip+gfx90a")
        if nvidia.is_meant(backend.archs):
            if any(arch.startswith("gfx") for arch in backend.archs):
                raise Error("accel-invalid", "one HIP build is for one vendor", help="keep gfx… or sm_…")
            return backend
        known = rocm.compiler(ctx, self.rocm)[1]
        for arch in backend.archs:
            rocm.rank(arch)
            if arch.partition(":")[0] not in known:
                problem = f"HIP {self.version} has no architecture `{arch}`"
                raise Error("accel-unknown-arch", problem, has=", ".join(known), help="choose from those")
        return backend

    def rank(self, arch: str) -> int:
        return rocm.rank(arch)

    def cannot_run(self, ctx: Probe, archs: Sequence[str], device: Device) -> str | None:
        if any(_runs(arch, device.arch) for arch in archs) or offloading.amd_doubt(archs, device.arch):
            return None
        return super().cannot_run(ctx, archs, device)

    def review(self, ctx: Context, backend: Backend) -> None:
        if nvidia.is_meant(backend.archs):
            nvidia.review(ctx, backend, self.rocm)

    def read(self, sections: Mapping[str, Span]) -> list[Code]:
        if ".rocm_kpack_ref" in sections:
            return [Code("kpack", "machine", 0, 0)]
        linked = offloading.bundles(sections[".hip_fatbin"]) if ".hip_fatbin" in sections else ()
        images = [(place, target, size, "machine") for place, target, size in linked]
        images += [
            (0, target, span.size, "ir") for target, span in offloading.bundled_sections(sections, "hip")
        ]
        codes = [
            Code(re.sub(f".*?-(?=gfx|{rocm.SPIRV})", "", target, count=1), kind, size, place)
            for place, target, size, kind in images
        ]
        codes += [code for kind in _OFFLOAD_KINDS for code in offloading.binaries(sections, kind)]
        return [replace(code, kind="ir") if code.arch == rocm.SPIRV else code for code in codes]

    def suits(self, code: Code, arch: str) -> bool:
        return code.arch == arch or _runs(code.arch, arch)

    def cannot_tell(self, codes: Sequence[Code], arch: str) -> str | None:
        if nvidia.is_meant([arch]):
            return None if codes else f"HIP for NVIDIA's cards is CUDA code: ask with --on cuda+{arch}"
        for code in codes:
            if code.arch in _UNOPENED:
                return _UNOPENED[code.arch]
        return offloading.amd_doubt((code.arch for code in codes), arch)

    def cmake_defines(self, ctx: Context, archs: Sequence[str]) -> Mapping[str, str]:
        if _for_nvidia(ctx):
            return {}
        return {"CMAKE_HIP_COMPILER": ctx.tool("hipcxx").path, "CMAKE_HIP_ARCHITECTURES": ";".join(archs)}

    def offer(self, ctx: Context, name: str) -> Settings:
        headers = Settings(system_include_dirs=self.rocm.include_dirs)
        if _for_nvidia(ctx):
            return headers + nvidia.settings(ctx)
        runtime = self.rocm.library(ctx, "libamdhip64.so")
        paths = (str(runtime.parent),) if self.rocm.include_dirs else ()
        return headers + Settings(defines=("__HIP_PLATFORM_AMD__",), libs=(str(runtime),), run_paths=paths)

    def joins(self, extension: str, options: Any) -> bool:
        return True

    def compile(self, ctx: Context, unit: Unit) -> None:
        if _for_nvidia(ctx):
            nvidia.compile(ctx, unit)
            return
        clang, options = ctx.tool("hipcxx"), unit.options
        words = ["-x", "hip", f"-std={unit.standard}"]
        if options.rdc:
            words.append("-fgpu-rdc")
        words.append(f"-cuid={unit.object}")
        asked = (flag for language, flag in unit.settings.language_flags if language == "HIP")
        words += [flag for flag in asked if not flag.startswith(("--offload-arch", "-fgpu-rdc"))]
        words += [*gnu.clang_passes(unit, options.host_flags), *options.flags]
        words += [*ctx.env_words("CPPFLAGS"), *ctx.env_words("HIPFLAGS")]
        command: list[Word] = [clang, *words, *_offload(unit.archs)]
        devices: list[list[Word]] = [
            [clang, *words, *_offload([a]), "--cuda-device-only"] for a in unit.archs
        ]
        gnu.compile(
            ctx,
            unit,
            command,
            scans=[[*each, *gnu.scan(unit)] for each in devices],
            reuse=gnu.reuse(ctx, unit, command, [[*command, "--cuda-host-only"], *devices]),
            memory=1 << 30,
        )
        if not options.rdc:
            for object in unit.objects:
                _measure(ctx, object, [unit], only=object)

    def check(self, ctx: Context, command: Sequence[str], scratch: Path) -> Sequence[Sequence[str]]:
        if _for_nvidia(ctx):
            cuda, its = ctx.borrow("cuda")
            return cuda.check(its, command, scratch)
        return viewing.check_passes(command, scratch, "--cuda-device-only")

    def show(self, ctx: Context, command: Sequence[str], form: str, kernel: str) -> str:
        if _for_nvidia(ctx):
            cuda, its = ctx.borrow("cuda")
            return cuda.show(its, command, form, kernel)
        return viewing.show(ctx, command, form, kernel, ["--cuda-device-only", "-fno-gpu-rdc"])

    def adopt(self, kind: str, words: Sequence[str]) -> Adopted:
        if kind == "link" or (kind == "header" and words[0].startswith("hip/")):
            rest = [word for word in words if not _OF_THE_RUNTIME.search(word)]
            return Adopted([("deps", ("hip:runtime",))] if len(rest) < len(words) else [], rest)
        archs = [word.partition("=")[2] for word in words if word.startswith("--offload-arch=")]
        if kind != "HIP" and not (kind == "CXX" and "hip" in flags.values(words, "-x")):
            return Adopted([], list(words))
        rest = [word for word in words if not word.startswith(_DECIDED)]
        settings = adopting.compile(self.name, "hip.flags", rest).settings
        settings += [("hip.rdc", True)] if "-fgpu-rdc" in words else []
        return Adopted([*settings, *(("accel", f"hip+{{{arch}}}") for arch in archs)], [])

    def link(self, ctx: Context, link: Link) -> Link:
        """One device link over all the relocatable code. Its object holds their host code too."""
        if _for_nvidia(ctx):
            return nvidia.link(ctx, link)
        units = [unit for unit in link.units if unit.rule == self.name and unit.options.rdc]
        if (
            not units
            or link.kind == "interface"
            or (link.kind == "lib" and not (link.options.sealed or link.sealed))
        ):
            return link
        if len({unit.archs for unit in units}) > 1:
            problem = "relocatable code that is linked together must have the same architectures"
            raise Error(
                "accel-mismatch", problem, at=f"the target {link.target}", help="give it all one accel"
            )
        inputs = [path for unit in units for path in unit.objects]
        linked, local = link.dir / "linked.o", link.dir / "device-link.o"
        words = [*_offload(units[0].archs), "-fgpu-rdc", "--hip-link", "-r", "-no-hip-rt"]
        words += ["-O0", "-g"] if link.profile.device_debug == "full" else ["-O3"]
        words += ["-Wl,--force-group-allocation", "-o", Output(linked)]
        name = Path(link.output).name
        command: list[Word] = [ctx.tool("hipcxx"), *words, ArgFile([*map(File, inputs)])]
        ctx.action(role="artifact", name=f"device link {name}", command=command, memory=3 << 30)
        # Every device link defines these two symbols. Making them local lets a program hold several.
        hide = ["objcopy", "-L", "__hip_fatbin", "-L", "__hip_gpubin_handle", File(linked), Output(local)]
        ctx.action(role="artifact", name=f"localise {name}", command=hide)
        _measure(ctx, str(local), units, target=link.target)
        unpacked = [each for each in link.libraries if each.whole or (link.kind == "lib" and not each.shared)]
        rest = [
            path
            for path in (*link.objects, *(o for each in unpacked for o in each.objects))
            if path not in inputs
        ]
        libraries = tuple(each for each in link.libraries if each not in unpacked)
        return replace(link, objects=(str(local), *rest), libraries=libraries)


def _measure(ctx: Context, file: str, units: Sequence[Unit], *, only: str = "", target: str = "") -> None:
    """Report the kernels in an object, or in a `target`'s device link, and hold them to their budgets."""
    origins = [
        (object, source, unit.options.budget)
        for unit in units
        if unit.options.budget or ctx.wants_kernels
        for object, source in zip(unit.objects, unit.sources, strict=True)
        if only in ("", object)
    ]
    if origins:
        path = Path(file).absolute()
        words = [File(path), Output(f"{path}.kernels.json"), target, json.dumps(origins)]
        ctx.action(
            role="check",
            name=f"kernels {target or origins[0][1]}",
            command=[*queries.script(Path(__file__).with_name("resources.py")), *words],
        )


def _for_nvidia(ctx: Context) -> bool:
    return any(nvidia.is_meant(backend.archs) for backend in ctx.accel if backend.name == "hip")


def _offload(archs: Sequence[str]) -> list[str]:
    # Generic processors need this version, which older clangs have but do not choose.
    version = ["-mcode-object-version=6"] if any("-generic" in arch for arch in archs) else []
    return [*(f"--offload-arch={arch}" for arch in archs), *version]


def _runs(target: str, card: str) -> bool:
    return card.startswith("gfx") if target == rocm.SPIRV else offloading.amd_runs(target, card)

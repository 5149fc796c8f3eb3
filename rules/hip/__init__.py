"""HIP: through ROCm's clang for AMD's cards, and through nvcc for NVIDIA's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from mcpy.api import (
    Adopted,
    Backend,
    Code,
    Context,
    Device,
    Error,
    Link,
    Pack,
    Probe,
    Recipe,
    Settings,
    Span,
    Unit,
    Word,
)
from mcpy_rules.kit import adopting, flags, gnu, offloading, queries, saxpy_template, viewing

from . import cards, chipstar, libraries, links, nvidia, rocm
from .cmake_users import HipUsers
from .machine_code import OFFLOAD_KINDS, UNOPENED, HipCode, arch_of

_LIST_STEPS = Path(__file__).with_name("list_steps.py")
_OF_THE_RUNTIME = re.compile(
    r"^hip/|amdhip64|^--hip-link|^--offload-arch|clang_rt\.builtins|^--(rt|unwind)lib"
)
_DECIDED_BY_MCPY = (
    "--offload-arch=",
    "-fgpu-rdc",
    "--rocm-",
    "--hip-",
    "-D__HIP_PLATFORM_",
    "-D__HIP_ROCclr",
)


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
    toolkit = "rocm"
    offers = ("runtime", *libraries.NAMES)
    implied_offers = ("runtime",)
    capabilities = (HipUsers(), HipCode())
    cards: ClassVar[Mapping[str, str]] = {
        "mi100": "gfx908",
        "mi210": "gfx90a",
        "mi250": "gfx90a",
        "mi300x": "gfx942",
    }
    templates = saxpy_template(__file__)
    codes: ClassVar[Mapping[str, str]] = {
        "hip-version": "HIP's headers and its runtime are of different releases. A program would link, and "
        "then misread its structures. Install both from one release, or pin `rocm` under [toolkits]. As a "
        "warning: the hipcc on PATH is of another release than the one that the build uses."
    }

    def recipe(self, version: str, part: str) -> Recipe:
        return libraries.recipe(version, part)

    def probe(self, ctx: Probe) -> None:
        self.rocm = rocm.find(ctx)
        self.version = self.rocm.version
        self.unused_on_path = rocm.unused_on_path(ctx, self.rocm)
        ctx.fact("hip.toolkit", self.version)
        self.is_chipstar = chipstar.is_at(ctx, self.rocm)
        if self.is_chipstar:
            ctx.provide("hipcxx", chipstar.compiler(ctx, self.rocm))
            chipstar.list_devices(ctx, self.rocm)
            return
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
        if self.is_chipstar or chipstar.ARCH in backend.archs:
            return self._complete_spirv(backend)
        backend = (
            replace(backend, archs=tuple(sorted({device.arch for device in devices})))
            if backend.bare
            else backend
        )
        if backend.bare:
            problem = "hip needs an architecture, and there is no AMD card here to take one from"
            raise Error("accel-no-arch", problem, help="name one, as in --accel hip+gfx90a")
        if nvidia.targets_nvidia(backend.archs):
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

    def _complete_spirv(self, backend: Backend) -> Backend:
        if not self.is_chipstar:
            problem = f"hip+spirv needs chipStar, and the HIP at {self.rocm.root} is AMD's"
            raise Error("tool-missing", problem, help="set HIP_PATH to where chipStar is installed")
        if set(backend.archs) - {chipstar.ARCH}:
            problem = f"the HIP at {self.rocm.root} is chipStar, which builds only hip+spirv"
            raise Error("accel-unknown-arch", problem, help="for other architectures, set HIP_PATH to ROCm")
        return replace(backend, archs=(chipstar.ARCH,))

    def rank(self, arch: str) -> int:
        return rocm.rank(arch)

    def cannot_run(self, ctx: Probe, archs: Sequence[str], device: Device) -> str | None:
        if any(_runs(arch, device.arch) for arch in archs) or offloading.amd_doubt(archs, device.arch):
            return None
        return super().cannot_run(ctx, archs, device)

    def review(self, ctx: Context, backend: Backend) -> None:
        if nvidia.targets_nvidia(backend.archs):
            nvidia.review(ctx, backend, self.rocm)
        elif self.unused_on_path and not self.is_chipstar:
            ctx.warn(
                f"the hipcc on PATH is not used: the build has HIP {self.version}",
                code="hip-version",
                on_path=self.unused_on_path,
                used=str(self.rocm.root),
                help="to use the one on PATH, unset HIP_PATH and ROCM_PATH",
            )

    def read(self, sections: Mapping[str, Span]) -> list[Code]:
        if ".rocm_kpack_ref" in sections:
            return [Code("kpack", "machine", 0, 0)]
        linked = offloading.bundles(sections[".hip_fatbin"]) if ".hip_fatbin" in sections else ()
        images = [(place, target, size, "machine") for place, target, size in linked]
        images += [
            (0, target, span.size, "ir") for target, span in offloading.bundled_sections(sections, "hip")
        ]
        codes = [Code(arch_of(target), kind, size, place) for place, target, size, kind in images]
        codes += [code for kind in OFFLOAD_KINDS for code in offloading.binaries(sections, kind)]
        codes = [
            replace(code, arch=chipstar.ARCH) if chipstar.TRIPLE in code.arch else code for code in codes
        ]
        return [
            replace(code, kind="ir") if code.arch in (rocm.SPIRV, chipstar.ARCH) else code for code in codes
        ]

    def suits(self, code: Code, arch: str) -> bool:
        return code.arch == arch or _runs(code.arch, arch)

    def cannot_tell(self, codes: Sequence[Code], arch: str) -> str | None:
        if nvidia.targets_nvidia([arch]):
            return None if codes else f"HIP for NVIDIA's cards is CUDA code: ask with --on cuda+{arch}"
        for code in codes:
            if code.arch in UNOPENED:
                return UNOPENED[code.arch]
        return offloading.amd_doubt((code.arch for code in codes), arch)

    def cmake_defines(self, ctx: Context, archs: Sequence[str]) -> Mapping[str, str]:
        if _for_nvidia(ctx) or self.is_chipstar:
            return {}
        return {"CMAKE_HIP_COMPILER": ctx.tool("hipcxx").path, "CMAKE_HIP_ARCHITECTURES": ";".join(archs)}

    def offer(self, ctx: Context, name: str) -> Settings:
        headers = Settings(system_include_dirs=self.rocm.include_dirs)
        if _for_nvidia(ctx):
            if name != "runtime":
                problem = f"mcpy has `hip:{name}` only for AMD's cards"
                raise Error("accel-mismatch", problem, help="name that library as a `prebuilt` dependency")
            return headers + nvidia.settings(ctx)
        own = Settings() if name == "runtime" else libraries.library(ctx, self.rocm, name)
        if self.is_chipstar:
            return headers + own + chipstar.runtime(ctx, self.rocm)
        return headers + own + Settings(defines=("__HIP_PLATFORM_AMD__",)) + libraries.runtime(ctx, self.rocm)

    def joins(self, extension: str, options: Any) -> bool:
        return True

    def compile(self, ctx: Context, unit: Unit) -> None:
        if _for_nvidia(ctx):
            nvidia.compile(ctx, unit)
            return
        clang, options = ctx.tool("hipcxx"), unit.options
        words = ["-x", "hip", f"-std={unit.standard}"]
        is_relocatable = links.is_relocatable(ctx, unit)
        if is_relocatable:
            words += ["-fgpu-rdc", *rocm.old_driver(clang)]
        words.append(f"-cuid={unit.object}")
        from_cmake = (flag for language, flag in unit.settings.language_flags if language == "HIP")
        words += [flag for flag in from_cmake if not flag.startswith(("--offload-arch", "-fgpu-rdc"))]
        words += [*gnu.clang_passes(unit, options.host_flags), *options.flags]
        words += [*ctx.env_words("CPPFLAGS"), *ctx.env_words("HIPFLAGS")]
        command: list[Word] = [clang, *words, *rocm.offload(unit.archs)]
        devices: list[list[Word]] = [
            [clang, *words, *rocm.offload([arch]), "--cuda-device-only"] for arch in unit.archs
        ]
        reuse = gnu.reuse(ctx, unit, command, [[*command, "--cuda-host-only"], *devices])
        gnu.compile(
            ctx,
            unit,
            command,
            scans=[[*device, *gnu.scan(unit)] for device in devices],
            reuse=reuse,
            # Whatever rules out skipping a compile, such as an unknown flag, rules out steps too.
            steps=queries.script(_LIST_STEPS) if reuse and not self.is_chipstar else (),
            memory=1 << 30,
        )
        if not is_relocatable and not self.is_chipstar:
            for object in unit.objects:
                links.measure(ctx, object, [unit], only=object)

    def check(self, ctx: Context, command: Sequence[str], scratch: Path) -> Sequence[Sequence[str]]:
        if _for_nvidia(ctx):
            cuda, cuda_ctx = ctx.borrow("cuda")
            return cuda.check(cuda_ctx, command, scratch)
        return viewing.check_passes(command, scratch, "--cuda-device-only")

    def show(self, ctx: Context, command: Sequence[str], form: str, kernel: str) -> str:
        if _for_nvidia(ctx):
            cuda, cuda_ctx = ctx.borrow("cuda")
            return cuda.show(cuda_ctx, command, form, kernel)
        return viewing.show(ctx, command, form, kernel, ["--cuda-device-only", "-fno-gpu-rdc"])

    def adopt(self, kind: str, words: Sequence[str]) -> Adopted:
        if kind == "link" or (kind == "header" and words[0].startswith("hip/")):
            rest = [word for word in words if not _OF_THE_RUNTIME.search(word)]
            return Adopted([("deps", ("hip:runtime",))] if len(rest) < len(words) else [], rest)
        archs = [word.partition("=")[2] for word in words if word.startswith("--offload-arch=")]
        if kind != "HIP" and not (kind == "CXX" and "hip" in flags.values(words, "-x")):
            return Adopted([], list(words))
        rest = [word for word in words if not word.startswith(_DECIDED_BY_MCPY)]
        settings = adopting.compile(self.name, "hip.flags", rest).settings
        settings += [("hip.rdc", True)] if "-fgpu-rdc" in words else []
        return Adopted([*settings, *(("accel", f"hip+{{{arch}}}") for arch in archs)], [])

    def link(self, ctx: Context, link: Link) -> Link:
        if _for_nvidia(ctx):
            return nvidia.link(ctx, link)
        if link.kind != "lib" and any(offer.startswith("hip:") for offer in link.indirect_offers):
            link = replace(link, settings=link.settings + libraries.newer_cxx_library(ctx, self.rocm))
        return links.link(
            ctx, link, next(backend.archs for backend in ctx.accel if backend.name == self.backend)
        )


def _for_nvidia(ctx: Context) -> bool:
    return any(nvidia.targets_nvidia(backend.archs) for backend in ctx.accel if backend.name == "hip")


def _runs(target: str, card: str) -> bool:
    return card.startswith("gfx") if target == rocm.SPIRV else offloading.amd_runs(target, card)

"""`cuda+spirv`: chipStar compiles CUDA's sources as HIP, with headers that rename HIP's functions.

This takes the place of the cuda pack in such a build, so it needs none of NVIDIA's tools.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpy.api import Backend, Context, Device, Error, File, Link, Output, Pack, Probe, Settings, Unit

from . import Hip, Options, chipstar, cuda_headers, links

_HELP = "set HIP_PATH to where chipStar is installed"
# These flags of nvcc change only speed, messages, or what clang allows anyway.
_WITHOUT_EFFECT = re.compile(
    r"--?(expt-relaxed-constexpr|(expt-)?extended-lambda|lineinfo|generate-line-info|use_fast_math"
    r"|Wno-deprecated-gpu-targets|(maxrregcount|threads|diag-suppress)=\S+)|-Xptxas=-v|--ptxas-options=-v"
)
_SAME_IN_CLANG = re.compile(r"""-([DUI][^\\"]+|D[^\\,]+|O[0-3]|g|w)""")


class CudaOnChipStar(Pack):
    api = 1
    name = backend = "cuda"
    extensions = (".cu",)
    headers = (".cuh",)
    implied_offers = ("runtime",)

    def probe(self, ctx: Probe) -> None:
        self.hip = Hip()
        try:
            self.hip.probe(ctx)
        except Error as error:
            raise Error(error.code, f"cuda+spirv needs chipStar, and {error.summary}", help=_HELP) from None
        if not self.hip.is_chipstar:
            problem = f"cuda+spirv needs chipStar, and the HIP at {self.hip.rocm.root} is AMD's"
            raise Error("tool-missing", problem, help=_HELP)
        self.include = self.hip.rocm.root / "include"
        if not ctx.exists(self.include / "cuspv/cuda_runtime.h"):
            problem = f"the chipStar at {self.hip.rocm.root} has no headers for CUDA"
            raise Error("tool-missing", problem, help="install chipStar 1.2 or later")

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        if backend != Backend(self.name, archs=(chipstar.ARCH,)):
            problem = "cuda+spirv takes no version, floor or other architecture"
            raise Error("accel-invalid", problem, help="build for NVIDIA's cards apart from it")
        return backend

    def rank(self, arch: str) -> int:
        """Rank SPIR-V below every card, so that it meets no source's need for one."""
        return int("".join(re.findall(r"\d", arch)) or 0)

    def offer(self, ctx: Context, name: str) -> Settings:
        if name not in ("runtime", "cudart"):
            raise _lacks(f"`cuda:{name}`")
        own = Settings(
            system_include_dirs=(str(cuda_headers.write(ctx, self.include)), str(self.include / "cuspv")),
            defines=("__CHIP_CUDA_COMPATIBILITY__",),
        )
        return own + self.hip.offer(ctx, "runtime")

    def joins(self, extension: str, options: Any) -> bool:
        return True

    def compile(self, ctx: Context, unit: Unit) -> None:
        options, at = unit.options, f"the target {unit.target}"
        for key in ("budget", "embed", "rdc_libs", "link_flags"):
            if getattr(options, key):
                raise _lacks(f"cuda.{key}", at)
        if options.emit != "object":
            raise _lacks(f'cuda.emit = "{options.emit}"', at)
        flags = _for_clang(ctx, options, at)
        # nvcc includes the runtime's header in every source. And unlike HIP's, CUDA's results may be ignored.
        as_hip = replace(_as_hip(options), flags=("-include", "cuda_runtime.h", "-Wno-unused-result", *flags))
        self.hip.compile(ctx, replace(unit, options=as_hip, standard=options.standard or unit.standard))

    def link(self, ctx: Context, link: Link) -> Link:
        units = [
            replace(unit, rule="hip", options=_as_hip(unit.options))
            for unit in link.units
            if unit.rule == self.name
        ]
        others = [unit for unit in link.units if unit.rule != self.name]
        linked = links.link(
            ctx, replace(link, units=(*units, *others), options=_as_hip(link.options)), [chipstar.ARCH]
        )
        if units and link.kind not in ("lib", "interface"):
            script = File(Path(__file__).with_name("check_spirv.py"))
            command = [sys.executable, "-IS", script, File(link.output), Output(link.dir / "spirv-checked")]
            ctx.action(role="check", name=f"SPIR-V of {link.target}", command=command)
        return replace(linked, units=link.units, options=link.options)

    def check(self, ctx: Context, command: Sequence[str], scratch: Path) -> Sequence[Sequence[str]]:
        return self.hip.check(ctx, command, scratch)

    def show(self, ctx: Context, command: Sequence[str], form: str, kernel: str) -> str:
        return self.hip.show(ctx, command, form, kernel)


def _for_clang(ctx: Context, options: Any, at: str) -> list[str]:
    """Return the flags that the cuda pack's compiler would get, as clang takes them."""
    flags = [*options.flags, *ctx.env_words("CUDAFLAGS")]
    if options.compiler != "nvcc":
        return flags
    flags = [*ctx.env_words("NVCC_PREPEND_FLAGS"), *flags, *ctx.env_words("NVCC_APPEND_FLAGS")]
    found = []
    for flag in (flag for flag in flags if not _WITHOUT_EFFECT.fullmatch(flag)):
        if not _SAME_IN_CLANG.fullmatch(flag):
            raise _lacks(f"nvcc's flag {flag}", at)
        # nvcc splits a value at its commas.
        found += [flag[:2] + value for value in flag[2:].split(",")]
    return found


def _as_hip(cuda: Any) -> Options:
    return Options(host_flags=cuda.host_flags, rdc=bool(cuda.rdc or cuda.lto), sealed=cuda.sealed)


def _lacks(what: str, at: str = "") -> Error:
    help = "build that part for NVIDIA's cards only, as with a feature or another target"
    error = Error("accel-mismatch", f"{cuda_headers.REFUSAL} has nothing for {what}", help=help)
    return error.located(at) if at else error

"""SYCL, through Intel's icpx, a clang++ that has -fsycl, or AdaptiveCpp."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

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
    Recipe,
    Settings,
    Span,
    Tool,
    Unit,
    Word,
)
from mcpy_rules.kit import adopting, flags, gnu, queries, saxpy_template, vendors, viewing

from . import adaptive, images, mkl

# The device link prints these messages as mere warnings, although the program would then fail when it runs.
_LOST_CODE = ("Undefined function", "linked binaries do not contain expected")
# sycl-ls writes `[opencl:cpu][opencl:0]`, or `[opencl:cpu]` with a selector. Older ones: `[opencl:cpu:0]`.
_DEVICE = r"^\[\w+:(\w+)(?::\d+)?\](?:\[.*?\])? (?:[^,\n]*, )?(.*?)(?: OpenCL.*| \[.*)?$"
_DRIVER_VARIABLES = ("ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_ALLOWLIST", "OCL_ICD_FILENAMES")


@dataclass(frozen=True)
class Options:
    flags: tuple[str, ...] = ()
    host_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()


class Sycl(Pack):
    api = 1
    name = backend = toolkit = "sycl"
    Options = Options
    offers = ("runtime", "mkl")
    implied_offers = ("runtime",)
    templates = saxpy_template(__file__)

    def recipe(self, version: str, part: str) -> Recipe:
        if part == mkl.PART:
            return mkl.recipe(version)
        return Recipe("conda", [f"dpcpp_linux-64={version}", f"intel-opencl-rt={version}"])

    def probe(self, ctx: Probe) -> None:
        user_roots = [home / "intel/oneapi" for home in ctx.env_paths("HOME")]
        roots = [*ctx.env_paths("ONEAPI_ROOT"), Path("/opt/intel/oneapi"), *user_roots]
        usual = [root / "compiler/latest/bin/icpx" for root in roots]
        help = 'pin one with sycl = "2025.3" under [toolkits]'
        acpp = None if ctx.toolkit else ctx.which(adaptive.PROGRAM)
        found = ctx.need_tool("SYCLCXX", "icpx", *usual, *([Path(acpp.path)] if acpp else []), help=help)
        self.is_adaptive = Path(found.path).name == adaptive.PROGRAM
        if self.is_adaptive:
            self.root = Path(found.path).resolve().parent.parent
            self.cxx = adaptive.compiler(ctx, found, self.root)
        else:
            self.cxx = gnu.describe(ctx, found)
            self.root = Path(self.cxx.path).parent.parent
        self.version = self.cxx.version
        ctx.provide("syclcxx", self.cxx)
        ctx.installation(self.root, "$SYCLCXX, PATH or the usual place", chosen=True)
        ctx.fact("sycl.toolkit", self.version or "0")
        for variable in _DRIVER_VARIABLES:
            ctx.env(variable)
        ctx.watch(ctx.env("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
        queries.watch_cards(ctx)
        if self.is_adaptive:
            adaptive.list_devices(ctx, self.root)
        elif lister := ctx.which(self.root / "bin/sycl-ls"):
            for kind, name in re.findall(_DEVICE, queries.listing(ctx, [lister]), re.MULTILINE):
                ctx.device(name.strip(), kind, software=kind == "cpu")

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        if backend.floor:
            raise Error("accel-invalid", "sycl has no floors", help="leave it out: spir64 suits every device")
        if self.is_adaptive:
            if backend.archs:
                problem = f"with AdaptiveCpp, mcpy builds no `{backend.archs[0]}`"
                raise Error(
                    "accel-unknown-arch", problem, help="name none: its generic code suits every device"
                )
            return backend
        for arch in backend.archs:
            words = [*_targets([arch]), "-nogpulib", "-###", "-c", "-x", "c++", "/dev/null"]
            trial = ctx.run([self.cxx, *words], check=False)
            if "error:" in trial.stderr:
                help = (
                    "name none, for spir64; or one of -fsycl-targets, such as spir64_x86_64 or intel_gpu_pvc"
                )
                output = re.findall(r"error: (.*)", trial.stderr)[0]
                raise Error(
                    "accel-unknown-arch",
                    f"this SYCL compiler cannot build `{arch}`",
                    output=output,
                    help=help,
                )
        return backend

    def cannot_run(self, ctx: Probe, archs: Sequence[str], device: Device) -> str | None:
        kinds = {"cpu" if arch == "spir64_x86_64" else "gpu" for arch in archs}
        return None if not archs or "spir64" in archs or device.arch in kinds else "the build has no spir64"

    def read(self, sections: Mapping[str, Span]) -> list[Code]:
        return [*images.read(sections)]

    def suits(self, code: Code, arch: str) -> bool:
        return images.suits(code, arch)

    def cannot_tell(self, codes: Sequence[Code], arch: str) -> str | None:
        return images.doubt(codes, arch)

    def offer(self, ctx: Context, name: str) -> Settings:
        if self.is_adaptive and name == "mkl":
            raise Error(
                "tool-missing", "`sycl:mkl` needs Intel's compiler, and not AdaptiveCpp", help="unset SYCLCXX"
            )
        if self.is_adaptive:
            return adaptive.runtime(ctx, self.root)
        files = [
            path for name in ("libsycl.so", "libintlc.so") if ctx.exists(path := self.root / "lib" / name)
        ]
        runtime = Settings(libs=tuple(map(str, files)), run_paths=(str(self.root / "lib"),))
        # The compiler's own runtime comes first: oneMKL's wheels bring another copy.
        return runtime + mkl.settings(ctx, self.root) if name == "mkl" else runtime

    def joins(self, extension: str, options: Any) -> bool:
        return True

    def compile(self, ctx: Context, unit: Unit) -> None:
        if self.is_adaptive:
            adaptive.compile(ctx, unit, self.cxx)
            return
        # icpx would otherwise use fast math, and call Intel's own maths library from host code.
        intel = ["-fp-model=precise", "-no-intel-lib=libimf,libsvml"] if "icpx" in self.cxx.path else []
        words = [*_targets(unit.archs), *intel, f"-std={unit.standard}", "-x", "c++", "-fPIC"]
        words += [*gnu.clang_passes(unit, unit.options.host_flags), *unit.options.flags]
        words += ctx.env_words("CPPFLAGS")
        command: list[Word] = [self._compiler(ctx, unit.archs, unit.options.flags), *words]
        gnu.compile(
            ctx,
            unit,
            command,
            scans=[[*command, "-fsycl-device-only", *gnu.scan(unit)]],
            # A single preprocessing pass gives the host's text and the devices' text together.
            reuse=gnu.reuse(ctx, unit, command, [command]),
            memory=1 << 30,
        )

    def check(self, ctx: Context, command: Sequence[str], scratch: Path) -> Sequence[Sequence[str]]:
        if self.is_adaptive:
            return viewing.check(command, scratch)
        return viewing.check_passes(command, scratch, "-fsycl-device-only")

    def show(self, ctx: Context, command: Sequence[str], form: str, kernel: str) -> str:
        return viewing.show(ctx, command, form, kernel, [] if self.is_adaptive else ["-fsycl-device-only"])

    def adopt(self, kind: str, words: Sequence[str]) -> Adopted:
        sycl_flags = [word for word in words if word == "-fsycl" or word.startswith("-fsycl-targets=")]
        rest = [word for word in words if word not in sycl_flags]
        if kind != "CXX" or not sycl_flags:
            return Adopted([], rest)
        archs = [arch for text in flags.values(sycl_flags, "-fsycl-targets") for arch in text.split(",")]
        accels = [("accel", f"sycl+{arch}") for arch in archs] or [("accel", "sycl")]
        return Adopted([*adopting.compile(self.name, "sycl.flags", rest).settings, *accels], [])

    def link(self, ctx: Context, link: Link) -> Link:
        """Merge a target's objects and device images into one object, so that any linker keeps the images."""
        units = [unit for unit in link.units if unit.rule == self.name]
        own_objects = [path for unit in units for path in unit.objects if path in link.objects]
        if not own_objects or self.is_adaptive:
            return link
        linked, merged = link.dir / "images.o", link.dir / "sycl.o"
        # The libraries' objects take part, for the device functions that they define.
        all_objects = ArgFile([File(path) for unit in units for path in unit.objects])
        archs = list(dict.fromkeys(arch for unit in units for arch in unit.archs))
        targets = _targets(archs)
        debug = ["-O0", "-g"] if link.profile.device_debug == "full" else []
        words = [*targets, "-fsycl-link", "-fPIC", *debug, *link.options.link_flags, "-o", Output(linked)]
        name = Path(link.output).name
        compiler = self._compiler(ctx, archs, [*units[0].options.flags, *link.options.link_flags])
        command = [compiler, *words, all_objects]
        ctx.action(role="artifact", name=f"device link {name}", command=command, fails_on=_LOST_CODE)
        parts = ArgFile([File(linked), *map(File, own_objects)])
        command = [ctx.tool("cxx"), "-r", "-nostdlib", "-o", Output(merged), parts]
        ctx.action(role="artifact", name=f"merge {name}", command=command)
        return replace(
            link, objects=(str(merged), *(path for path in link.objects if path not in own_objects))
        )

    def _compiler(self, ctx: Context, archs: Sequence[str], given_flags: Sequence[str]) -> Tool:
        tool = vendors.for_cards(ctx, self.cxx, archs, given_flags)
        uses_cuda_pack = any(
            word.startswith("--cuda-path=") and word not in given_flags for word in tool.args
        )
        cuda = ctx.facts["cuda.toolkit"] if uses_cuda_pack else "0"
        # icpx before 2026 passes fatbinary a flag that CUDA 13 has dropped.
        if "icpx" in tool.path and self.version < "2026" and int(cuda.partition(".")[0]) >= 13:
            problem = f"oneAPI {self.version} cannot build for NVIDIA's cards with CUDA {cuda}"
            raise Error("tool-missing", problem, help='pin cuda = "12.9" under [toolkits]')
        return tool


def _targets(archs: Sequence[str]) -> list[str]:
    return ["-fsycl", *([f"-fsycl-targets={','.join(archs)}"] if archs else [])]

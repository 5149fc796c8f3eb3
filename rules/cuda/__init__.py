"""The pack for CUDA, which compiles through nvcc or clang."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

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
    Published,
    Recipe,
    Settings,
    Span,
    Substitutes,
    Unit,
    Variant,
)
from mcpy_rules.kit import saxpy_template

from . import (
    adopt_flags,
    arch_names,
    archs,
    check_and_show,
    cmake_users,
    compile_command,
    cross,
    driver,
    fatbin,
    find_cuda,
    host,
    libraries,
    links,
    nvidia_wheels,
    recipes,
)
from .machine_code import CudaCode
from .options import Options
from .toolkit import find, unused_on_path


class _ForSpirv(Substitutes):
    def pack_for(self, backend: Backend) -> str | None:
        return "mcpy_rules.hip.cuda_sources:CudaOnChipStar" if "spirv" in backend.archs else None


class Cuda(Pack):
    api = 1
    name = backend = toolkit = "cuda"
    extensions = (".cu",)
    headers = (".cuh",)
    Options = Options
    capabilities = (
        find_cuda.FindCuda(),
        cmake_users.CudaUsers(),
        nvidia_wheels.CudaWheels(),
        CudaCode(),
        _ForSpirv(),
    )
    offers = ("runtime", "cudart", "driver", *libraries.LIBRARIES)
    implied_offers = ("runtime",)
    variant = Variant("*cuda*", constraints=["cuda-version={version}"], provides=["__cuda"])
    driver_libraries = libraries.OF_THE_DRIVER
    crosses = True
    cards = archs.CARDS
    programs = recipes.PROGRAMS
    tool_arguments: ClassVar[Mapping[str, Sequence[str]]] = {
        "compute-sanitizer": ["--error-exitcode", "99"],
        "cuda-gdb": ["-return-child-result"],
    }
    templates = saxpy_template(__file__)
    codes: ClassVar[Mapping[str, str]] = {
        "cuda-compiler": "clang cannot compile this CUDA code. The message names a pair that works. As a "
        "warning: the nvcc on PATH is of another release than the one that the build uses.",
        "cuda-host-compiler": "nvcc cannot use this C++ compiler or its C library. Pin one that it can with "
        "`gcc` under [toolkits], set CXX, or use a newer toolkit. As a warning: a variable names another.",
        "cuda-ptx-too-new": "The driver is too old to compile this toolkit's PTX. This is a warning: the "
        "build's machine code still runs. For other cards, add their architectures or upgrade the driver.",
        "kernel-budget": "A kernel uses more than `cuda.budget` allows. Simplify it, give it "
        "`__launch_bounds__`, or raise the budget. `mcpy inspect --kernels` shows what each uses.",
        "cuda-standard": "nvcc does not have the package's C++ standard. Give device code an older one with "
        "`cuda.standard`.",
    }

    def recipe(self, version: str, part: str) -> Recipe:
        return recipes.recipe(version, part)

    def probe(self, ctx: Probe) -> None:
        # In a cross build, this machine's driver and cards say nothing about the target's.
        self.local_archs = [] if cross.is_cross_build(ctx) else driver.probe(ctx)
        self.kit = find(ctx, host.find(ctx))
        self.version = self.kit.version
        self.unused_on_path = unused_on_path(ctx, self.kit)
        nvcc, cxx = self.kit.nvcc, self.kit.host.tool
        # nvcc runs the host compiler, so a change to that compiler's files or variables must rebuild too.
        self.nvcc = replace(
            nvcc,
            args=(*nvcc.args, *self.kit.host.nvcc_words),
            files=nvcc.files + cxx.files,
            env=nvcc.env + cxx.env,
            search=cxx.search,
        )
        ctx.provide("nvcc", nvcc)
        ctx.fact("cuda.toolkit", self.version)
        try:
            self.kit.check_host()
        except Error as error:
            ctx.advise(error.code, error.summary, **error.details)

    def complete(self, ctx: Probe, backend: Backend, devices: Sequence[Device]) -> Backend:
        cards = [device.arch for device in devices]
        asked = replace(backend, archs=("native",)) if backend.bare else backend
        backend = arch_names.canonical(asked, self.kit.archs, cards)
        archs.check(backend, self.kit.archs, self.version)
        return backend

    def architectures(self, backend: Backend) -> tuple[str, ...]:
        return archs.with_floor(arch_names.canonical(backend, self.kit.archs, self.local_archs))

    def rank(self, arch: str) -> int:
        return archs.parse(arch_names.single(arch)).number

    def cannot_run(self, ctx: Probe, names: Sequence[str], device: Device) -> str | None:
        fitting = [arch for arch in map(archs.parse, names) if arch.runs_on(archs.parse(device.arch))]
        if not fitting:
            return f"it is {device.arch}, and the build has {', '.join(names)}"
        if all(arch.is_ptx for arch in fitting) and not self._driver_reads_ptx(ctx):
            return "only the PTX would suit it, and the driver is too old for that"
        return None

    def review(self, ctx: Context, backend: Backend) -> None:
        host.warn_of_another(ctx, self.kit.host)
        if self.unused_on_path:
            ctx.warn(
                f"the nvcc on PATH is not used: the build has CUDA {self.version}, from {self.kit.chosen_by}",
                code="cuda-compiler",
                on_path=self.unused_on_path,
                used=self.kit.nvcc.path,
                help="to use the one on PATH, name it in CUDACXX; or pin `cuda` under [toolkits]",
            )
        names = self.architectures(backend)
        machine_code = [name for name in names if not archs.parse(name).is_ptx]
        driver_version = ctx.facts.get("cuda.driver", "")
        older_toolkit_help = (
            f"use --toolkit cuda={driver_version}" if _major_minor(driver_version) >= [12] else ""
        )
        if not machine_code:
            ctx.floor("cuda.driver", self.version, f"for PTX from CUDA {self.version}", older_toolkit_help)
            return
        major = self.version.partition(".")[0]
        ctx.floor(
            "cuda.driver",
            f"{major}.0",
            f"for code from CUDA {self.version}",
            older_toolkit_help and "use --toolkit cuda=12.9",
        )
        if (
            len(machine_code) < len(names)
            and driver_version.partition(".")[0] == major
            and not self._driver_reads_ptx(ctx)
        ):
            ctx.warn(
                f"the driver ({driver_version}) is too old for PTX from CUDA {self.version}",
                code="cuda-ptx-too-new",
                runs=f"only the machine code for {', '.join(machine_code)}",
                help=f"for other cards, add their architectures or upgrade the driver to {self.version}",
            )

    def read(self, sections: Mapping[str, Span]) -> list[Code]:
        return fatbin.read(sections)

    def suits(self, code: Code, arch: str) -> bool:
        # LTO code is judged as the machine code that a device link makes of it: lto_80 as sm_80.
        found = archs.NAME.fullmatch(code.arch.replace("lto_", "sm_"))
        return bool(found and archs.parse(found[0]).runs_on(archs.parse(arch_names.single(arch))))

    def cannot_tell(self, codes: Sequence[Code], arch: str) -> str | None:
        return "it hands its kernels to the driver when it runs" if fatbin.LOADED in codes else None

    def share_runtime(self, ctx: Context, prefix: Path, settings: Settings) -> Settings:
        """Choose the shared CUDA runtime if `prefix` has it, since a static one would be a second copy."""
        is_loaded = any(prefix.glob("lib/libcudart.so.*"))
        return settings + Settings(options=((self.name, "runtime", "shared"),) if is_loaded else ())

    def placeholder(self, name: str) -> str | None:
        directories = (*self.kit.include_dirs, "/usr/include") if name == "include" else ()
        return next(
            (directory for directory in directories if os.path.exists(f"{directory}/cuda_runtime.h")), None
        )

    def published(self, library: str) -> Published | None:
        return nvidia_wheels.published(library, self.version)

    def cmake_defines(self, ctx: Context, names: Sequence[str]) -> Mapping[str, str]:
        kit, parsed = self.kit, map(archs.parse, names)
        return {
            "CMAKE_CUDA_COMPILER": kit.nvcc.path,
            "CMAKE_CUDA_HOST_COMPILER": kit.host.program,
            "ENV{CUDAHOSTCXX}": "",  # CMake would prefer it to the line above.
            "CMAKE_CUDA_ARCHITECTURES": ";".join(
                f"{arch.level}-{'virtual' if arch.is_ptx else 'real'}" for arch in parsed
            ),
            "CUDAToolkit_ROOT": str(kit.bin_dir.parent),
            # NVIDIA's wheels have neither the lib64 nor the libcudart.so that CMake looks for.
            "CMAKE_CUDA_FLAGS": f'-L"{os.path.dirname(kit.library(ctx, "libcudart_static.a"))}"',
            "CUDA_CUDART": kit.shared_runtime(ctx),
            "CUDA_cuda_driver_LIBRARY": str(driver.stub_now(ctx, kit)),
        }

    def offer(self, ctx: Context, name: str) -> Settings:
        # CPATH is searched before system directories, so another CUDA there would hide this one's headers.
        # Naming such a directory as a system one, after this toolkit's, moves it to the back.
        other_cudas = [str(path) for path in ctx.env_paths("CPATH") if _holds_cuda(ctx, path)]
        other_cudas = [path for path in other_cudas if os.path.realpath(path) != "/usr/include"]
        library = libraries.settings(ctx, self.kit, name) if name in libraries.LIBRARIES else Settings()
        own, last = (
            Settings(system_include_dirs=self.kit.include_dirs),
            Settings(system_include_dirs=(*other_cudas,)),
        )
        return own + library + last

    def joins(self, extension: str, options: Any) -> bool:
        return bool(options.emit == "object")

    def compile(self, ctx: Context, unit: Unit) -> None:
        compile_command.compile(ctx, unit, self.kit, self.nvcc)

    def link(self, ctx: Context, link: Link) -> Link:
        # If CUDA is not in the accel, another backend has borrowed this pack for NVIDIA's cards.
        backends = [backend for backend in ctx.accel if backend.name == self.backend]
        backends += [backend for backend in ctx.accel if any(map(archs.NAME.fullmatch, backend.archs))]
        return links.link(ctx, link, self.kit, self.nvcc, self.architectures(backends[0]) if backends else ())

    def check(self, ctx: Context, command: Sequence[str], scratch: Path) -> Sequence[Sequence[str]]:
        return check_and_show.check(command, scratch, self.kit)

    def show(self, ctx: Context, command: Sequence[str], form: str, kernel: str) -> str:
        return check_and_show.show(ctx, command, form, kernel, self.kit)

    def adopt(self, kind: str, words: Sequence[str]) -> Adopted:
        return adopt_flags.adopt(kind, words)

    def _driver_reads_ptx(self, ctx: Probe) -> bool:
        found = ctx.facts.get("cuda.driver", self.version)
        return _major_minor(found) >= _major_minor(self.version)


def _holds_cuda(ctx: Probe, directory: Path) -> bool:
    return any(ctx.exists(directory / name) for name in ("cuda_runtime.h", "cuda.h", "thrust", "cub", "cuda"))


def _major_minor(version: str) -> list[int]:
    return [int(part) if part.isdigit() else 0 for part in f"{version}.0".split(".")[:2]]

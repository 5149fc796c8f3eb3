"""OpenCL C: checked by clang at build time, and embedded as text with its includes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, File, Probe, Recipe, Unit
from mcpy_rules.kit import gnu, queries, saxpy_template
from mcpy_rules.kit.embedding import EmbeddingPack

_SDK_VARIABLES = ("OCL_ROOT", "INTELOCLSDKROOT", "AMDAPPSDKROOT", "ROCM_PATH", "CUDA_PATH")
_DRIVER_VARIABLES = ("OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH", "POCL_DEVICES", "RUSTICL_ENABLE")


class OpenCl(EmbeddingPack):
    api = 1
    name = backend = "opencl"
    toolkit = "clang"
    extensions = (".cl",)
    headers = (".clh",)
    templates = saxpy_template(__file__)
    versions = ("1.2", "1.1", "2.0", "3.0")
    loader, header = "libOpenCL.so.1", "CL/cl.h"
    packages = ("ocl-icd-opencl-dev", "pocl-opencl-icd")

    def recipe(self, version: str, part: str) -> Recipe:
        return Recipe("conda", [f"clang-{version.partition('.')[0]}={version}", "opencl-headers"])

    def sdks(self, ctx: Probe) -> Sequence[Path]:
        named = [path for variable in _SDK_VARIABLES for path in ctx.env_paths(variable)]
        return [*named, Path("/usr/local/cuda"), Path("/opt/rocm")]

    def probe(self, ctx: Probe) -> None:
        help = 'install clang, or pin clang = "19" under [toolkits]'
        clang = ctx.need_tool("OPENCL_CLANG", *gnu.newest_clang("clang", 13), help=help)
        ctx.provide("opencl-clang", clang)
        ctx.watch(ctx.env("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
        for variable in _DRIVER_VARIABLES:
            ctx.env(variable)
        self.probe_devices(ctx, Path(__file__).with_name("ask_driver.py"), clang)

    def compile(self, ctx: Context, unit: Unit) -> None:
        words = ["-x", "cl", "--target=spir64", f"-cl-std=CL{self.api_version(ctx)}"]
        words += [f"-I{directory}" for directory in unit.settings.include_dirs]
        for source, header, defines in self.kernels(ctx, unit):
            flags = [*words, *defines, *unit.options.flags]
            pairs = (flag[2:].partition("=") for flag in flags if flag.startswith("-D"))
            prefix = "".join(f"#define {name} {value if equals else 1}\n" for name, equals, value in pairs)
            inlining = queries.script(Path(__file__).with_name("inlining.py"))
            self.embed(ctx, source, header, f"text:{prefix}", [*flags, "-cl-no-stdinc", "-E"], inlining)
            # The header changes whenever the source or anything that it includes does.
            check = [self.tool, *gnu.warnings(unit), *flags, "-fsyntax-only", File(source)]
            ctx.action(role="check", name=f"check {header.stem}", command=check, inputs=[header])

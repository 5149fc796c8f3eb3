"""PyTorch: its standard, its ABI, and the CUDA that it was built with."""

from __future__ import annotations

import re
from pathlib import Path

from mcpy.api import Context, Distribution, Error, Settings

# Its half-precision types bring their own operators, which clash with CUDA's.
_FOR_NVCC = (
    *(f"-D__CUDA_NO_{name}__" for name in ("HALF_OPERATORS", "HALF2_OPERATORS")),
    *(f"-D__CUDA_NO_{name}_CONVERSIONS__" for name in ("HALF", "BFLOAT16")),
    "--expt-relaxed-constexpr",
)


def describe(ctx: Context, distribution: Distribution, root: Path) -> Settings:
    told = ctx.read(root / "share/cmake/Torch/TorchConfig.cmake")
    built_with = re.search(r"(?m)^cuda\b.*= ['\"]([\d.]+)", ctx.read(root / "version.py"))
    names, for_cuda = ["torch", "torch_cpu", "c10"], Settings()
    if "cuda" in ctx.accel and built_with:
        for_cuda = _cuda(ctx, distribution, built_with[1])
        names += ["torch_cuda", "c10_cuda"]
    elif "cuda" in ctx.accel:
        text = f"torch {distribution.version} has no CUDA, so it cannot give this build's kernels a tensor"
        ctx.warn(text, code="accel-mismatch", help="install a CUDA build of torch, or use --no-accel")
    # A module that uses only the operators' API, as one for the stable ABI does, must not load this one.
    for_python = ("-Wl,--push-state,--as-needed", str(root / "lib/libtorch_python.so"), "-Wl,--pop-state")
    return for_cuda + Settings(
        system_include_dirs=(str(root / "include/torch/csrc/api/include"),),
        defines=(
            *dict.fromkeys(re.findall(r"-D(_GLIBCXX_USE_CXX11_ABI=\d)", told)),
            "TORCH_API_INCLUDE_EXTENSION_H",
            "TORCH_EXTENSION_NAME=MCPY_MODULE",
        ),
        standards=tuple(f"c++{year}" for year in re.findall(r"(?:CXX_STANDARD |cxx_std_)(\d\d)", told)[:1]),
        libs=(*for_python, *(str(root / f"lib/lib{name}.so") for name in names)),
        run_paths=(str(root / "lib"),),
    )


def _cuda(ctx: Context, distribution: Distribution, built_with: str) -> Settings:
    toolkit = ctx.facts["cuda.toolkit"]
    if toolkit.partition(".")[0] != built_with.partition(".")[0]:
        raise Error(
            "accel-mismatch",
            "torch and the toolkit are for different major versions of CUDA",
            torch=f"{distribution.version}, for CUDA {built_with}",
            toolkit=f"CUDA {toolkit}",
            help=f'write cuda = "{built_with}" under [toolkits], or install a torch for CUDA {toolkit}',
        )
    # Its headers include those of cuBLAS and others, which a toolkit may lack and its own wheels have.
    wheels = sorted({path.parent for path in ctx.glob("nvidia/*/include/cu*.h", distribution.site)})
    return Settings(
        host_flags=tuple(f"-idirafter{directory}" for directory in wheels),
        language_flags=tuple(("CUDA", flag) for flag in _FOR_NVCC),
        # The process then has one runtime, and it is torch's.
        options=(("cuda", "runtime", "shared"),),
    )

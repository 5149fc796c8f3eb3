"""The settings for a PyTorch extension: torch's C++ standard, its ABI, and the CUDA it was built with."""

from __future__ import annotations

import re
from pathlib import Path

from mcpy.api import Backend, Context, Distribution, Error, Settings

from . import torch_builds

# torch's half-precision types bring their own operators, which clash with CUDA's.
_FOR_NVCC = (
    *(f"-D__CUDA_NO_{name}__" for name in ("HALF_OPERATORS", "HALF2_OPERATORS")),
    *(f"-D__CUDA_NO_{name}_CONVERSIONS__" for name in ("HALF", "BFLOAT16")),
    "--expt-relaxed-constexpr",
)


def describe(ctx: Context, distribution: Distribution, root: Path) -> Settings:
    cmake_config = ctx.read(root / "share/cmake/Torch/TorchConfig.cmake")
    built_with = torch_builds.version_of(ctx, root, "cuda")
    names, for_cuda = ["torch", "torch_cpu", "c10"], Settings()
    if "cuda" in ctx.accel and built_with:
        for_cuda = _cuda(ctx, distribution, built_with)
        _warn_of_another_arch_list(ctx)
        names += ["torch_cuda", "c10_cuda"]
    elif "cuda" in ctx.accel:
        text = f"torch {distribution.version} has no CUDA, so it cannot give this build's kernels a tensor"
        ctx.warn(text, code="accel-mismatch", help="install a CUDA build of torch, or use --no-accel")
    # A module that uses only the operator API, as a stable-ABI module does, must not load libtorch_python.
    for_python = ("-Wl,--push-state,--as-needed", str(root / "lib/libtorch_python.so"), "-Wl,--pop-state")
    return for_cuda + Settings(
        system_include_dirs=(str(root / "include/torch/csrc/api/include"),),
        defines=(
            *dict.fromkeys(re.findall(r"-D(_GLIBCXX_USE_CXX11_ABI=\d)", cmake_config)),
            "TORCH_API_INCLUDE_EXTENSION_H",
            "TORCH_EXTENSION_NAME=MCPY_MODULE",
        ),
        standards=tuple(
            f"c++{year}" for year in re.findall(r"(?:CXX_STANDARD |cxx_std_)(\d\d)", cmake_config)[:1]
        ),
        language_flags=tuple(("CUDA", flag) for flag in _FOR_NVCC),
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
    # torch includes the headers of cuBLAS and others. A toolkit may lack them, but torch's CUDA wheels have
    # them.
    wheels = sorted({path.parent for path in ctx.glob("nvidia/*/include/cu*.h", distribution.site)})
    return Settings(
        host_flags=tuple(f"-idirafter{directory}" for directory in wheels),
        # With the shared runtime, the process has only one copy, which is torch's.
        options=(("cuda", "runtime", "shared"),),
    )


def _warn_of_another_arch_list(ctx: Context) -> None:
    backend, (cuda, _) = ctx.accel.get("cuda"), ctx.borrow("cuda")
    # The profile `quick` is meant to build for fewer architectures than were asked for.
    if backend and not ctx.profile.quick and (asked := torch_builds.asked_archs(ctx)):
        listed, built = (cuda.architectures(each) for each in (Backend("cuda", archs=asked), backend))
        if listed != built:
            ctx.warn(
                f"${torch_builds.ARCH_LIST} is not followed, since the accel names other architectures",
                code="accel-mismatch",
                listed=", ".join(listed),
                built=", ".join(built),
                help="to follow it, build with the accel `auto`",
            )

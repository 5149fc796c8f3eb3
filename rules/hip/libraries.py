"""ROCm's runtime and its libraries, as `hip:NAME`; and where a pinned toolkit's parts come from."""

from __future__ import annotations

import re
from pathlib import Path

from mcpy.api import Context, Error, Recipe, Settings

from .rocm import Rocm

# Each part has the header NAME/NAME.h, the library libNAME, and a package of that name on conda-forge.
PARTS = ("hipblas", "hipfft", "hiprand", "hipsolver", "hipsparse", "rocblas", "rccl")
# hiprtc comes with the runtime.
NAMES = (*PARTS, "hiprtc")


def recipe(version: str, part: str) -> Recipe:
    if part and part not in PARTS:
        raise Error(
            "tool-missing", f"the rocm toolkit has no part `{part}`", help=f"choose from {', '.join(PARTS)}"
        )
    major = int(version.partition(".")[0])
    if major < 6:
        raise Error("tool-missing", f"ROCm {version} cannot be installed", help="pin a release from 6.0 on")
    runtime = f"hip-runtime-amd={version}"
    if part:
        return Recipe("conda", [runtime, part])
    # A clang reads the device libraries only if it is as new as the clang that built them.
    llvm = [
        name + ("=19" if major == 6 else ">=20") for name in ("clangxx", "lld", "clang-tools", "llvm-tools")
    ]
    return Recipe(
        "conda", [runtime, f"hip-devel={version}", f"rocm-device-libs>={version},<{major + 1}", *llvm]
    )


def runtime(ctx: Context, rocm: Rocm) -> Settings:
    path = rocm.library(ctx, "libamdhip64.so")
    # A structure's layout changes from release to release, and the link would not notice.
    found = re.search(r"\.so\.(\d+\.\d+)", path.resolve().name)
    if found and not f"{rocm.version}.".startswith(f"{found[1]}."):
        raise Error(
            "hip-version",
            f"the headers of HIP {rocm.version} cannot be used with the runtime of HIP {found[1]}",
            headers=str(rocm.root / "include/hip"),
            runtime=str(path.resolve()),
            help="install both from one release, or set ROCM_PATH to a whole one",
        )
    return _linking(ctx, rocm, path)


def library(ctx: Context, rocm: Rocm, name: str) -> Settings:
    part = ctx.toolkit_part(name) if name in PARTS else None
    home = Rocm(part, rocm.version) if part else rocm
    try:
        path = home.library(ctx, f"lib{name}.so")
    except Error as error:
        help = f'install {name}, or have mcpy do so: rocm = "6.3" under [toolkits]'
        raise Error(error.code, error.summary, help=help) from None
    return Settings(system_include_dirs=home.include_dirs) + _linking(ctx, home, path)


def _linking(ctx: Context, home: Rocm, path: Path) -> Settings:
    settings = Settings(libs=(str(path),), run_paths=(str(path.parent),) if home.include_dirs else ())
    return settings + newer_cxx_library(ctx, home)


def newer_cxx_library(ctx: Context, home: Rocm) -> Settings:
    """Return the settings that load a C++ library new enough for a ROCm from conda.

    conda's libraries need the libstdc++ beside them. So does a program that loads them only indirectly.
    """
    if not home.is_from_conda(ctx):
        return Settings()
    host, host_ctx = ctx.borrow("cc")
    return host.share_runtime(host_ctx, home.root, Settings(run_paths=(str(home.root / "lib"),)))

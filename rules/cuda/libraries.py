"""NVIDIA's libraries, as `cuda:NAME`. Wheels, conda and the installer each lay them out their way."""

from __future__ import annotations

import platform
from pathlib import Path

from mcpy.api import Context, Error, Settings

from .toolkit import Toolkit

# The part of a pinned toolkit that has each, its header, and its shared library.
LIBRARIES = {
    "cublas": ("cublas", "cublas_v2.h", "cublas"),
    "cublaslt": ("cublas", "cublasLt.h", "cublasLt"),
    "cufft": ("cufft", "cufft.h", "cufft"),
    "curand": ("curand", "curand.h", "curand"),
    "cusolver": ("cusolver", "cusolverDn.h", "cusolver"),
    "cusparse": ("cusparse", "cusparse.h", "cusparse"),
    "nvrtc": ("nvrtc", "nvrtc.h", "nvrtc"),
    "nvjitlink": ("nvjitlink", "nvJitLink.h", "nvJitLink"),
    "nvtx": ("nvtx", "nvtx3/nvToolsExt.h", ""),
    "cudnn": ("cudnn", "cudnn.h", "cudnn"),
    "nccl": ("nccl", "nccl.h", "nccl"),
}


def settings(ctx: Context, toolkit: Toolkit, name: str) -> Settings:
    part, header, library = LIBRARIES[name]
    multiarch = f"{platform.machine()}-linux-gnu"
    if installed := ctx.toolkit_part(part):
        roots, system = [*sorted(installed.glob("targets/*")), installed], []
    else:
        roots = [toolkit.root, toolkit.bin_dir.parent, toolkit.root.parent / part]
        system = [Path("/usr/include", multiarch), Path("/usr/include")]
    includes = [*(root / "include" for root in roots), *system]
    places = [root / each for root in roots for each in ("lib", "lib64")]
    places += [Path("/usr/lib", multiarch), Path("/usr/lib64")] if system else []

    include = next((directory for directory in includes if ctx.exists(directory / header)), None)
    # Wheels have no unversioned name.
    files = (path for place in places for path in ctx.glob(f"lib{library}.so{{,.?,.??}}", place))
    file = next(files, None) if library else None
    if include is None or (library and file is None):
        raise Error(
            "tool-missing",
            f"CUDA {toolkit.version} at {toolkit.root} has no {f'lib{library}.so' if include else header}",
            help=f'install {part}, or have mcpy do so: cuda = "{toolkit.version}" under [toolkits]',
        )
    # conda's builds come with a newer C++ library, which the program then loads but does not link with.
    own_runtime = file is not None and installed is not None and ctx.exists(file.with_name("libstdc++.so.6"))
    return Settings(
        ldflags=("-Wl,--allow-shlib-undefined",) * own_runtime,
        system_include_dirs=() if include in system else (str(include),),
        libs=(str(file),) if file else ("dl",),
        run_paths=(str(file.parent),) if file and not file.is_relative_to("/usr/lib") else (),
    )

"""NVIDIA's libraries, as `cuda:NAME`. Wheels, conda and the installer each lay them out their way."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mcpy.api import Context, Error, Settings

from . import cross
from .toolkit import Toolkit

# Each name maps to the part of a pinned toolkit that provides it, its header, and its shared libraries.
LIBRARIES = {
    "cublas": ("cublas", "cublas_v2.h", "cublas"),
    "cublaslt": ("cublas", "cublasLt.h", "cublasLt"),
    "cufft": ("cufft", "cufft.h", "cufft"),
    "curand": ("curand", "curand.h", "curand"),
    # cuSOLVER's functions take handles from cuSPARSE and cuBLAS, so its users link those too.
    "cusolver": ("cusolver", "cusolverDn.h", "{cusolver,cusparse,cublas}"),
    "cusparse": ("cusparse", "cusparse.h", "cusparse"),
    "nvrtc": ("nvrtc", "nvrtc.h", "nvrtc"),
    "nvjitlink": ("nvjitlink", "nvJitLink.h", "nvJitLink"),
    "nvtx": ("nvtx", "nvtx3/nvToolsExt.h", ""),
    "npp": ("npp", "npp.h", "npp*"),
    "nvjpeg": ("nvjpeg", "nvjpeg.h", "nvjpeg"),
    "nvvm": ("", "nvvm.h", "nvvm"),
    "nvml": ("nvml", "nvml.h", ""),
    "cudnn": ("cudnn", "cudnn.h", "cudnn"),
    "nccl": ("nccl", "nccl.h", "nccl"),
    "cupti": ("cupti", "cupti.h", "cupti"),
    "cufile": ("cufile", "cufile.h", "cufile"),
    "cutensor": ("cutensor", "cutensor.h", "cutensor"),
    "cudss": ("cudss", "cudss.h", "cudss"),
    "nvshmem": ("nvshmem", "nvshmem.h", "nvshmem_host"),
    "cublas_static": ("cublas_static", "cublas_v2.h", ""),
}
# Some libraries have archives too. Each archive comes before those that it needs.
_ARCHIVES = {"nvshmem": ("nvshmem_device",), "cublas_static": ("cublas_static", "cublasLt_static", "culibos")}
# NVIDIA's installers put some libraries apart from the rest: in a subdirectory of the toolkit, or where a
# variable says.
_SUBDIRECTORIES = {"cupti": "extras/CUPTI"}
_VARIABLES = {"cutensor": "CUTENSOR_ROOT", "cudss": "CUDSS_DIR", "nvshmem": "NVSHMEM_HOME"}
_MULTIARCH = f"{platform.machine()}-linux-gnu"
_SYSTEM_HEADERS = (Path("/usr/include", _MULTIARCH), Path("/usr/include"))
OF_THE_DRIVER = ("libcuda.so*", "libcudadebugger.so*", "libnvidia-*", "libnvcuvid.so*", "libnvoptix.so*")
# These libraries open NVRTC to compile kernels at run time.
_USE_NVRTC = ("cublas", "cublaslt", "cudnn", "cufft", "cusolver", "cudss")


class _Places(NamedTuple):
    # This is the directory of the installed part, if the toolkit is pinned.
    installed: Path | None
    includes: list[Path]
    libraries: list[Path]


def _places(ctx: Context, toolkit: Toolkit, name: str) -> _Places:
    part = LIBRARIES[name][0]
    if cross.is_cross_build(ctx):
        installed = ctx.toolkit_part(part + cross.SUFFIX) if part else None
        roots = [installed] if installed else cross.roots(toolkit.bin_dir.parent)
        # NVIDIA's cross packages have only stubs of most libraries.
        places = [root / folder for folder in ("lib", "lib/stubs") for root in roots]
        return _Places(installed, [root / "include" for root in roots], places)
    if installed := ctx.toolkit_part(part) if part else None:
        roots = [*sorted(installed.glob("targets/*")), installed]
    else:
        home = toolkit.bin_dir.parent
        roots = ctx.env_paths(_VARIABLES[name]) if name in _VARIABLES else []
        roots += [toolkit.root, home, toolkit.root.parent / part if part else home / name]
        roots += [
            home / _SUBDIRECTORIES.get(name, name),
            toolkit.root.parent.parent / part,
            *toolkit.library_roots,
        ]
    includes = [root / "include" for root in roots]
    places = [root / folder for root in roots for folder in ("lib", "lib64")]
    if not installed:
        includes += _SYSTEM_HEADERS
        places += [*map(Path, toolkit.library_dirs), Path("/usr/lib", _MULTIARCH), Path("/usr/lib64")]
    return _Places(installed, includes, places)


def header(ctx: Context, toolkit: Toolkit, name: str) -> Path:
    file = LIBRARIES[name][1]
    for path in filter(ctx.exists, (path / file for path in _places(ctx, toolkit, name).includes)):
        return path
    raise _missing(toolkit, name, file)


def _missing(toolkit: Toolkit, name: str, what: str) -> Error:
    part = LIBRARIES[name][0] or name
    return Error(
        "tool-missing",
        f"CUDA {toolkit.version} at {toolkit.root} has no {what}",
        help=f'install {part}, or have mcpy do so: cuda = "{toolkit.version}" under [toolkits]',
    )


def _archives(ctx: Context, toolkit: Toolkit, name: str, places: Sequence[Path]) -> Settings:
    files = []
    for archive in _ARCHIVES.get(name, ()):
        core = () if cross.is_cross_build(ctx) else map(Path, toolkit.library_dirs)
        candidates = (place / f"lib{archive}.a" for place in (*places, *core))
        if found := next(filter(ctx.exists, candidates), None):
            files.append(str(found))
        elif archive != "culibos":  # Not every release has culibos as a separate archive.
            raise _missing(toolkit, name, f"lib{archive}.a")
    # Kernels call NVSHMEM's functions, which takes a device link.
    options = (("cuda", "rdc", True), ("cuda", "rdc_libs", _ARCHIVES[name])) if name == "nvshmem" else ()
    return Settings(libs=tuple(files), options=options, linked_languages=("c++",) if files else ())


def settings(ctx: Context, toolkit: Toolkit, name: str) -> Settings:
    _, file, library = LIBRARIES[name]
    installed, _, places = _places(ctx, toolkit, name)
    include = Path(str(header(ctx, toolkit, name)).removesuffix(file))
    # Wheels have only versioned names, such as libcublas.so.13.
    found = (ctx.glob(f"lib{library}.so{{,.?,.??}}", place) for place in places if library)
    files = list({path.name.partition(".")[0]: path for path in next(filter(None, found), [])[::-1]}.values())
    if library and not files:
        raise _missing(toolkit, name, f"{name} library")
    # conda's libraries need the newer libstdc++ that is installed beside them. The program loads that one
    # at run time, but the linker sees the system's, and must be told to accept the missing symbols.
    directories = [file.parent for file in files[:1] if not file.is_relative_to("/usr/lib")]
    directories = [path for path in directories if path.name != "stubs"]
    own_runtime = installed is not None and any(ctx.exists(path / "libstdc++.so.6") for path in directories)
    if name == "nvrtc":
        builtins = _nvrtc_builtins(ctx, directories)
    else:
        # cuDNN's wheel has a directory of its own, beside that of the wheels that it needs.
        wheels = [installed.parent / f"cu{toolkit.version.partition('.')[0]}/lib"] if installed else []
        builtins = _nvrtc_builtins(ctx, [*directories, *wheels] if installed and name in _USE_NVRTC else [])
    return (
        builtins
        + _archives(ctx, toolkit, name, places)
        + Settings(
            ldflags=("-Wl,--allow-shlib-undefined",) if own_runtime else (),
            system_include_dirs=() if include in _SYSTEM_HEADERS else (str(include),),
            libs=tuple(map(str, files)) or ("dl",),
            run_paths=tuple(map(str, directories)),
        )
    )


def _nvrtc_builtins(ctx: Context, directories: Sequence[Path]) -> Settings:
    """Return the settings that make a program load libnvrtc-builtins when it starts.

    libnvrtc opens that library by name. In a wheel libnvrtc has no run path to find it by, and the program's
    own run path does not apply.
    """
    found = [path for directory in directories for path in ctx.glob("libnvrtc-builtins.so.*", directory)]
    if not found:
        return Settings()
    words = ["--push-state", "--no-as-needed", str(found[0]), "--pop-state"]
    # As one word, these flags stay together in the build of someone who uses an installed library.
    flags = (
        [",".join(["-Wl", *words])]
        if "," not in words[2]
        else [part for word in words for part in ("-Xlinker", word)]
    )
    return Settings(libs=tuple(flags), run_paths=(str(found[0].parent),))

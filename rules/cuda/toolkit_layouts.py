"""Where NVIDIA and the distributions put a toolkit's parts."""

from __future__ import annotations

import os
import platform
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from mcpy.api import Probe

from .user_flags import split

# Debian and Ubuntu keep the programs here, and the headers and libraries with the system's. Beside it,
# `cuda` is a skeleton of NVIDIA's layout, with no nvcc.
_DEBIAN = "nvidia-cuda-toolkit"
_USUAL = (
    "/usr/local/cuda/bin/nvcc",
    "/opt/cuda/bin/nvcc",
    "/usr/local/cuda-*/bin/nvcc",
    f"/opt/nvidia/hpc_sdk/Linux_{platform.machine()}/*/compilers/bin/nvcc",
)


def nvcc_places(ctx: Probe) -> list[tuple[Path, str]]:
    """Return the paths where nvcc may be, best first, each with the reason to look there."""
    variables = ("CUDA_PATH", "CUDA_HOME", "CUDAToolkit_ROOT")
    places = [(nvcc_in(ctx, root), f"${name}") for name in variables for root in ctx.env_paths(name)[:1]]
    for site in (path for path in sys.path if os.path.basename(path) in ("site-packages", "dist-packages")):
        places += [(path, "NVIDIA's wheels") for path in reversed(ctx.glob("nvidia/cu*/bin/nvcc", site))]
    places += [(Path(found.path), "on PATH") for found in [ctx.which("nvcc")] if found]
    for pattern in _USUAL:
        paths = sorted(ctx.glob(pattern), key=_numbers, reverse=True) if "*" in pattern else [Path(pattern)]
        places += [(path, "the usual place") for path in paths]
    return places


def nvcc_in(ctx: Probe, root: Path) -> Path:
    """Return the path of nvcc under `root`, which may be a toolkit, an HPC SDK or Debian's skeleton."""
    places = [root / "bin/nvcc", root / "compilers/bin/nvcc"]
    places += [root.parent / _DEBIAN / "bin/nvcc"] if root.name == "cuda" else []
    return next(filter(ctx.exists, places), places[0])


def include_dirs(profile_variables: Mapping[str, str]) -> tuple[str, ...]:
    """Return the toolkit's header directories, given the variables of nvcc.profile."""
    words = split(f"{profile_variables.get('INCLUDES', '')} {profile_variables.get('SYSTEM_INCLUDES', '')}")
    paths = (re.sub("^-(I|isystem=?)", "", word) for word in words)
    real = {os.path.realpath(path): None for path in paths if os.path.isabs(path)}
    # Naming /usr/include again would move it ahead of the C++ library's own headers.
    return tuple(path for path in real if path != "/usr/include")


def library_dirs(profile_variables: Mapping[str, str], root: Path) -> tuple[str, ...]:
    named = [Path(word.removeprefix("-L")) for word in split(profile_variables.get("LIBRARIES", ""))]
    places = [*(path for path in named if path.is_absolute()), root / "lib", root / "lib64"]
    if root.name == _DEBIAN:
        places.append(root.parent / f"{platform.machine()}-linux-gnu")
    return tuple({os.path.realpath(path): None for path in places if path.name != "stubs"})


def library_roots(ctx: Probe, home: Path, version: str) -> tuple[Path, ...]:
    """Return the further roots of NVIDIA's libraries, if the toolkit at `home` is part of an HPC SDK.

    The SDK has cuda/X.Y, and beside that, cuBLAS and its kin in math_libs and NCCL in comm_libs.
    """
    if home.parent.name != "cuda":
        return ()
    sdk = home.parent.parent
    roots = [sdk / "math_libs" / version, sdk / "math_libs"]
    roots = [path for root in roots for path in (root, *ctx.glob("targets/*/include", root))]
    roots = [root.parent if root.name == "include" else root for root in roots]
    return tuple(filter(ctx.exists, [*roots, sdk / "comm_libs" / version / "nccl", sdk / "comm_libs/nccl"]))


def clang_root(ctx: Probe, root: Path, home: Path) -> Path:
    """Return the directory for clang's `--cuda-path`, which must hold nvvm/libdevice."""
    places = [root, home, *([root.with_name("cuda")] if root.name == _DEBIAN else [])]
    return next((place for place in places if ctx.exists(place / "nvvm/libdevice")), root)


def _numbers(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", str(path))]

"""Where each part of a pinned toolkit comes from: NVIDIA's wheels from 13 on, and conda-forge before.

The wheels for 12 have no nvcc.
"""

from __future__ import annotations

import platform
from dataclasses import replace

from mcpy.api import Error, Recipe

from . import cross

PROGRAMS = {
    "nvcc": "",
    "ptxas": "",
    "cuobjdump": "cuobjdump",
    "nvdisasm": "cuobjdump",
    "compute-sanitizer": "sanitizer",
    "cuda-gdb": "gdb",
    "ncu": "ncu",
}

_NVCC_DEV = "cuda-nvcc-dev_" + ("linux-aarch64" if platform.machine() == "aarch64" else "linux-64")
_CONDA = {
    "": f"cuda-nvcc-tools {_NVCC_DEV} cuda-nvvm-impl cuda-cudart-dev cuda-cudart-static "
    "cuda-cccl cuda-profiler-api",
    "cublas": "libcublas-dev",
    "cufft": "libcufft-dev",
    "curand": "libcurand-dev",
    "cusolver": "libcusolver-dev libcublas-dev libcusparse-dev",
    "cusparse": "libcusparse-dev",
    "nvrtc": "cuda-nvrtc-dev",
    "nvjitlink": "libnvjitlink-dev",
    "nvtx": "cuda-nvtx-dev",
    "npp": "libnpp-dev",
    "nvjpeg": "libnvjpeg-dev",
    "nvml": "cuda-nvml-dev",
    "cudnn": "libcudnn-dev",
    "nccl": "nccl",
    "cupti": "cuda-cupti-dev",
    "cufile": "libcufile-dev",
    "cutensor": "cutensor",
    "cudss": "libcudss-dev",
    "nvshmem": "libnvshmem-dev libnvshmem-static",
    "cublas_static": "libcublas-dev libcublas-static",
    "cuobjdump": "cuda-cuobjdump cuda-nvdisasm",
    "sanitizer": "cuda-sanitizer-api",
    "gdb": "cuda-gdb",
    "ncu": "nsight-compute",
}
# These libraries have their own versions. Each maps to its wheel and directory; `{}` is CUDA's major version.
SEPARATELY_VERSIONED = {
    "cudnn": ("nvidia-cudnn-cu{}", "nvidia/cudnn"),
    "nccl": ("nvidia-nccl-cu{}", "nvidia/nccl"),
    "cutensor": ("cutensor-cu{}", "cutensor"),
    "cudss": ("nvidia-cudss-cu{}", "nvidia/cu{}"),
    "nvshmem": ("nvidia-nvshmem-cu{}", "nvidia/nvshmem"),
}
_NEEDS = {"cudnn": "cublas", "cudss": "cublas,nvrtc", "cutensor": "cublas"}
# These extras are pinned as a set. Left to pip, nvvm and crt can be so new that ptxas cannot read their
# output.
_CORE_EXTRAS = "nvcc,nvvm,crt,cccl,cudart,profiler"


def recipe(version: str, part: str) -> Recipe:
    if not part.endswith(cross.SUFFIX):
        return _native(version, part)
    part = part.removesuffix(cross.SUFFIX)
    native = _native(version, "" if part == "runtime" else part)
    if native.source != "wheels":
        problem = f"the {part} of CUDA {version} cannot be installed for {cross.MACHINE}"
        help = "pin 13.0 or later, whose wheels serve; or use a toolkit with NVIDIA's cross packages"
        raise Error("tool-missing", problem, help=help)
    requirements = [f"cuda-toolkit[cudart]=={version}.*"] if part == "runtime" else native.requirements
    return replace(native, requirements=requirements, machine=cross.MACHINE)


def _native(version: str, part: str) -> Recipe:
    if part not in _CONDA:
        help = "choose from " + ", ".join(filter(None, _CONDA))
        raise Error("tool-missing", f"the cuda toolkit has no part `{part}`", help=help)
    major, *rest = map(int, version.split("."))
    if major < 12 or (major == 12 and len(rest) > 1):
        help = "pin a release from 12.0 on, such as 12.9 or 13.0; the lock then holds the exact versions"
        raise Error("tool-missing", f"CUDA {version} cannot be installed", help=help)
    if part in ("gdb", "ncu"):  # These tools have no wheels, and serve every release of their major version.
        return Recipe("conda", [f"cuda-version={major}", _CONDA[part]])
    if major == 12 or part == "cublas_static":  # No wheel has the archives.
        return Recipe("conda", [f"cuda-version={version}", *_CONDA[part].split()])
    root = f"nvidia/cu{major}"
    if part == "cuobjdump":
        return Recipe(
            "wheels", [f"nvidia-cuda-{name}>={version},<{major + 1}" for name in (part, "nvdisasm")], root
        )
    if part == "sanitizer":  # The wheels before 13.5 lack the program that starts what is to be checked.
        oldest = ".".join(map(str, max([major, *rest[:1]], [13, 5])))
        return Recipe("wheels", [f"nvidia-cuda-sanitizer-api>={oldest},<{major + 1}"], root)
    if part in SEPARATELY_VERSIONED:
        name, directory = (text.format(major) for text in SEPARATELY_VERSIONED[part])
        needs = [f"cuda-toolkit[{_NEEDS[part]}]=={version}.*"] if part in _NEEDS else []
        return Recipe("wheels", [name, *needs], directory)
    return Recipe("wheels", [f"cuda-toolkit[{part or _CORE_EXTRAS}]=={version}.*"], root)

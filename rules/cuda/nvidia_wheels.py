"""The wheels in which NVIDIA publishes its shared libraries."""

import re

from mcpy.api import Published, PythonPackages

from .recipes import SEPARATELY_VERSIONED

# This maps a library's name to its extra of `cuda-toolkit`, and to the name of its wheel for CUDA 12.
_WHEELS = {
    "cudart": ("cudart", "cuda_runtime"),
    "cublas(Lt)?": ("cublas", "cublas"),
    "cufftw?": ("cufft", "cufft"),
    "curand": ("curand", "curand"),
    "cusolver(Mg)?": ("cusolver", "cusolver"),
    "cusparse": ("cusparse", "cusparse"),
    "nvrtc(-builtins)?": ("nvrtc", "cuda_nvrtc"),
    "nvJitLink": ("nvjitlink", "nvjitlink"),
    r"npp\w+": ("npp", "npp"),
    "nvjpeg": ("nvjpeg", "nvjpeg"),
    "nvvm": ("nvvm", "cuda_nvcc"),
    "cupti": ("cupti", "cuda_cupti"),
    "cufile": ("cufile", "cufile"),
}


def published(library: str, version: str) -> Published | None:
    """Return the wheel that holds the shared `library`, or None. `version` is the toolkit's, as `13.0`."""
    named, major = re.fullmatch(r"lib([\w-]+)\.so\.(\d+).*", library), int(version.partition(".")[0])
    if not named or major < 12:
        return None
    if own := next((part for part in SEPARATELY_VERSIONED if named[1].startswith(part)), None):
        wheel, root = (text.format(major) for text in SEPARATELY_VERSIONED[own])
        return Published(f"{wheel}=={named[2]}.*", f"{root}/lib")
    for extra, name in (names for pattern, names in _WHEELS.items() if re.fullmatch(pattern, named[1])):
        if major > 12:
            # Only nvrtc-builtins has the minor version in the name that it is loaded by.
            versions = f"=={version}.*" if named[1] == "nvrtc-builtins" else f">={version},<{major + 1}"
            return Published(f"cuda-toolkit[{extra}]{versions}", f"nvidia/cu{major}/lib")
        versions = f"=={version}.*" if named[1] == "nvrtc-builtins" else ""
        directory = "nvvm/lib64" if extra == "nvvm" else "lib"
        return Published(f"nvidia-{name.replace('_', '-')}-cu12{versions}", f"nvidia/{name}/{directory}")
    return None


class CudaWheels(PythonPackages):
    def label(self, version: str) -> str:
        return "cu" + "".join(version.split(".")[:2])

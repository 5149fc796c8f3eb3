"""The CUDA of a CMake project that builds a package, or that uses an installed one."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from mcpy.api import CMakeUsers, Inherited, Lookup, Settings

from . import adopt_flags

_LIBRARY = re.compile(r"(?:/.*/|:)lib([^/]+?)\.(?:a|so[.\d]*)")
# CMake's targets for these libraries have other names than their files.
_TARGETS = {"cuda": "cuda_driver", "nvidia-ml": "nvml"}


class CudaUsers(CMakeUsers):
    def inherit(self, variables: Mapping[str, str], flags: Mapping[str, Sequence[str]]) -> Inherited:
        compiler = variables.get("CMAKE_CUDA_COMPILER", "").partition(";")[0]
        env = {"CUDACXX": shlex.quote(compiler)} if compiler else {}
        nvcc_flags, archs = adopt_flags.for_plain_nvcc(flags.get("CUDA", ()))
        env |= {"CUDAFLAGS": shlex.join(nvcc_flags)} if compiler or nvcc_flags else {}
        # mcpy has one host compiler, and warns if this is another.
        env |= {"CUDAHOSTCXX": host} if (host := variables.get("CMAKE_CUDA_HOST_COMPILER")) else {}
        archs += _architectures(variables.get("CMAKE_CUDA_ARCHITECTURES", ""))
        return Inherited(env, tuple(archs), names_compiler=bool(compiler))

    def lookup(self, offer: str, version: str, settings: Settings) -> Lookup | None:
        files = [found[1] for found in map(_LIBRARY.fullmatch, settings.libs) if found]
        targets = ["CUDA::toolkit", *(f"CUDA::{_TARGETS.get(name, name)}" for name in files)]
        plain = [word for word in settings.libs if word.isidentifier()]
        return Lookup(
            "CUDAToolkit",
            version.partition(".")[0],
            targets=(*targets, *(f"-l{name}" for name in plain)),
            libs=(*files, *plain),
            is_exclusive=True,
        )


def _architectures(listed: str) -> Iterator[str]:
    """Yield the architectures of a CMake list, in which a bare number stands for machine code and PTX."""
    for word in listed.split(";"):
        if re.fullmatch(r"\d+[af]?", word):
            yield from (f"sm_{word}", f"compute_{word}")
        elif word and word.upper() not in ("OFF", "FALSE", "NO", "N"):
            yield word

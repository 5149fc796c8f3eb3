"""Reads the compiles of CMake's old FindCUDA module, which writes a script that runs nvcc for each object."""

from __future__ import annotations

import glob
import re
from pathlib import Path

from mcpy.api import CMakeScripts

_SET = re.compile(r"(?m)^set\((\w+) (.*?)\)(?: #.*)?$")
_ARGUMENT = re.compile(r'"((?:\\.|[^"\\])+)"|((?:\\.|[^\s;"\\])+)')
# An `_intermediate_link` object is the result of the device link, which mcpy makes by itself.
_OBJECT = re.compile(r"/CMakeFiles/[^/]+\.dir/.*(_generated_[^/]*|_intermediate_link)\.o$")


class FindCuda(CMakeScripts):
    def makes(self, path: str) -> bool:
        return bool(_OBJECT.search(path)) and (
            path.endswith("_intermediate_link.o") or bool(_variables(path))
        )

    def compile_of(self, path: str, build_type: str) -> tuple[str, str, list[str]] | None:
        if not (variables := _variables(path)):
            return None

        def listed(name: str) -> list[str]:
            value = variables.get(name, "")
            if value.startswith("[==["):
                return [word for word in value[4:-4].split(";") if word]
            return [re.sub(r"\\(\W)", r"\1", quoted or bare) for quoted, bare in _ARGUMENT.findall(value)]

        for_the_host = [*listed("CMAKE_HOST_FLAGS"), *listed(f"CMAKE_HOST_FLAGS_{build_type.upper()}")]
        words = [*listed("format_flag"), *listed("nvcc_flags"), "-DNVCC"]
        words += [f"-Xcompiler={flag}" for flag in for_the_host]
        words += [*listed("CUDA_NVCC_FLAGS"), *listed(f"CUDA_NVCC_FLAGS_{build_type.upper()}")]
        words += [f"-D{name}" for name in listed("CUDA_NVCC_COMPILE_DEFINITIONS")]
        words += [f"-I{directory}" for directory in listed("CUDA_NVCC_INCLUDE_DIRS")]
        return listed("source_file")[0], "CUDA", words


def _variables(object_file: str) -> dict[str, str]:
    """Return what the object's script sets, or nothing if FindCUDA wrote no such script."""
    scripts = sorted(glob.glob(f"{glob.escape(object_file)}*.cmake"))
    variables = dict(_SET.findall(Path(scripts[0]).read_text("utf-8", "replace"))) if scripts else {}
    return variables if {"CUDA_NVCC_EXECUTABLE", "source_file"} <= variables.keys() else {}

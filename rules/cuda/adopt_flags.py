"""Turns another build's nvcc commands and NVIDIA libraries into the settings of a manifest."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from mcpy.api import Adopted, Setting
from mcpy_rules.kit import adopting

from . import escapes
from .libraries import LIBRARIES

_ARCH_FLAGS = ("-gencode", "--generate-code", "-arch", "--gpu-architecture", "-code", "--gpu-code")
_HOST_FLAGS = ("-Xcompiler", "--compiler-options")
_WITH_VALUE = (
    *_ARCH_FLAGS,
    *("--compiler-options", "-ccbin", "--compiler-bindir", "--threads", "-t"),
    *("-Werror", "--Werror", "-rdc", "-std"),
    *("--std", "--default-stream", "-default-stream", "-maxrregcount", "--maxrregcount", "--ptxas-options"),
    *("--diag-suppress", "-diag-suppress", "--diag_suppress", "--options-file", "--pre-include", "--cudart"),
)
_NOT_SETTINGS = re.compile(
    r"--?(forward-unknown-to-host-\w+|ccbin|compiler-bindir|threads|t|objdir-as-tempdir)"
    r"|-X(cudafe|cicc)=--orig_src_path_name.*"
)
# CMake has nvcc pass the flags that it does not know to the host compiler.
_FOR_THE_HOST = re.compile(r"-([fmW].*|pedantic.*|pipe|pthread)")
_NVCCS_OWN = re.compile(
    r"-(ftz|fmad|fdevice|frandom-seed|m64|maxrregcount|Wreorder|Wdefault-stream|Wext-lambda|Wmissing-launch"
    r"|Wno-deprecated-(gpu|decl)|Werror=(all-w|cross|reorder|default-s|ext-l|missing-l|deprecated-decl))"
)
_SWITCHES: dict[str, Setting] = {
    **dict.fromkeys(["-rdc=true", "--relocatable-device-code=true", "-dc", "--device-c"], ("cuda.rdc", True)),
    **{f"-{form}": ("cuda.emit", form) for form in ("ptx", "cubin", "fatbin")},
    "-optix-ir": ("cuda.emit", "optixir"),
    "-dlto": ("cuda.lto", True),
}
_BY_FILE = {
    **{name: name for name in LIBRARIES},
    **{"cuda": "driver", "nvidia-ml": "nvml", "cublasLt": "cublaslt", "nvJitLink": "nvjitlink"},
    **{"nvToolsExt": "nvtx", "nvtx3interop": "nvtx", "cufftw": "cufft", "cublasLt_static": "cublas_static"},
    **dict.fromkeys(["cudart", "cudart_static", "cudadevrt", "culibos"], "runtime"),
}
_BY_HEADER = {
    **{header: name for name, (_, header, _) in reversed(LIBRARIES.items()) if name != "cublas_static"},
    **{"cuda.h": "driver", "cuda_runtime.h": "runtime", "cuda_runtime_api.h": "runtime"},
}


def adopt(kind: str, words: Sequence[str]) -> Adopted:
    if kind == "CUDA":
        return _compile(words)
    if kind == "header" and words[0] in _BY_HEADER:
        return Adopted([("deps", (f"cuda:{_BY_HEADER[words[0]]}",))], [])
    if kind == "include" and _is_in_a_toolkit(words[0]):
        return Adopted([("deps", ("cuda:runtime",))], [])
    if kind != "link":
        return Adopted([], list(words))
    names = {word: _library(word) for word in words}
    settings: list[Setting] = [
        ("deps", (f"cuda:{_BY_FILE[name]}",)) for name in names.values() if name in _BY_FILE
    ]
    settings += [("cuda.runtime", "shared")] if "cudart" in names.values() else []
    # The static runtime brings these libraries itself.
    implied = ("rt", "dl", "pthread") if "cudart_static" in names.values() else ()
    rest = [word for word in words if names[word] not in (*_BY_FILE, *implied)]
    return Adopted(settings, [word for word in rest if not (word[:2] == "-L" and _is_in_a_toolkit(word[2:]))])


def for_plain_nvcc(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return CMake's flags as plain nvcc takes them and, apart, the architectures that they name."""
    flags, codes = list[str](), list[str]()
    for option in adopting.options(words, _WITH_VALUE):
        flag, _, value = "=".join(option).partition("=")
        if flag in _ARCH_FLAGS:
            codes += _architectures(flag, value)
        elif _is_for_the_host(option):
            flags += ["-Xcompiler=" + word.replace(",", "\\,") for word in option]
        else:
            flags += option
    return flags, codes


def _is_for_the_host(option: Sequence[str]) -> bool:
    text = "=".join(option)
    return bool(_FOR_THE_HOST.fullmatch(text.partition("=")[0])) and not _NVCCS_OWN.match(text)


def _library(word: str) -> str:
    found = re.fullmatch(r"-l(.+)|(?:[^-].*/)?lib([^/]+?)\.(?:a|so[.\d]*)", word)
    return re.sub(r"^npp\w+", "npp", found[1] or found[2]) if found else ""


def _is_in_a_toolkit(directory: str) -> bool:
    places = (os.path.normpath(f"{directory}/{up}") for up in ("..", "../..", "../../..", "../../../.."))
    roots = [place for place in places if place not in ("/", "/usr", "/usr/local")]
    return any(os.path.exists(f"{root}/bin/nvcc") and os.path.exists(f"{root}/nvvm") for root in roots)


def _compile(words: Sequence[str]) -> Adopted:
    settings: list[Setting] = []
    # Without `-std`, nvcc uses its own default standard, whatever the package's is.
    nvcc_flags, host_flags, codes, levels = ["-std=c++17"], list[str](), list[str](), list[str]()
    for option in adopting.options(words, _WITH_VALUE):
        flag, _, value = "=".join(option).partition("=")
        if _NOT_SETTINGS.fullmatch(flag) or _NOT_SETTINGS.fullmatch(option[0]):
            continue
        if flag in _ARCH_FLAGS:
            codes += _architectures(flag, value)
        elif flag in _HOST_FLAGS:
            host_flags += escapes.from_host(value)
        elif switch := _SWITCHES.get("=".join(option)) or _SWITCHES.get("=".join(option)[1:]):
            settings.append(switch)
        elif re.fullmatch(r"-O\d|-g", flag):  # These are about host code only.
            levels.append(flag)
        elif flag in ("-std", "--std"):
            nvcc_flags.append(f"-std={value}")
        elif _is_for_the_host(option):
            host_flags += option
        else:
            nvcc_flags += option
    settings += [("cuda.lto", True)] if any(code.startswith("lto_") for code in codes) else []
    settings += [("accel", f"cuda+{code.replace('lto_', 'sm_')}".removesuffix("+native")) for code in codes]
    settings += [("deps", ("cc:openmp",))] if "-fopenmp" in host_flags else []
    host_flags = [word for word in host_flags if word not in ("-fopenmp", "-pthread")]
    host_flags += levels
    for key, setting in adopting.compile("cuda", "cuda.flags", nvcc_flags, _WITH_VALUE).settings:
        if key == "standard":
            settings.append(("cuda.standard", setting))
        elif key == "defines" and isinstance(setting, tuple):  # nvcc splits a value at a bare comma.
            settings.append((key, tuple(word.replace("\\,", ",") for word in setting)))
        elif not (isinstance(setting, tuple) and setting[0].startswith("-std=")):
            settings.append((key, setting))
    return Adopted([*settings, *adopting.compile("cuda", "cuda.host_flags", host_flags).settings[1:]], [])


def _architectures(flag: str, value: str) -> Iterator[str]:
    if flag in ("-gencode", "--generate-code"):
        value = value.partition("code=")[2]
    for code in re.findall(r"[\w-]+", value):
        yield code
        if flag in ("-arch", "--gpu-architecture") and code.startswith("sm_"):
            yield code.replace("sm_", "compute_")

"""The pack for libraries that bind C and C++ to Python. It reads their files, and never imports them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcpy.api import (
    BuiltFor,
    Context,
    Distribution,
    Error,
    Pack,
    Probe,
    PythonPackages,
    Settings,
    StableAbi,
    StubGenerator,
)
from mcpy_rules.kit import saxpy_template

from . import jax, torch, torch_abi, torch_builds

# This maps each distribution to one of its headers, spelled as its users include it.
_HEADERS = {
    "pybind11": "pybind11/pybind11.h",
    "nanobind": "nanobind/nanobind.h",
    "numpy": "numpy/arrayobject.h",
    "jaxlib": "xla/ffi/api/ffi.h",
    "torch": "torch/extension.h",
    "apache-tvm-ffi": "tvm/ffi/c_api.h",
}
_SAXPY, _TEMPLATES = saxpy_template(__file__)
_PYBIND11_STUBGEN = ("{module}", "--output-dir", "{root}")


@dataclass(frozen=True)
class Options:
    # This is the oldest release of torch that the target is to run on, through torch's stable ABI.
    torch_abi: str = ""


class _Packages(PythonPackages):
    def built_for(self, ctx: Probe, distribution: Distribution) -> BuiltFor | None:
        if distribution.name == "torch":
            return torch_builds.built_for(ctx, _torch_root(distribution))
        return jax.built_for(ctx, distribution) if distribution.name == "jaxlib" else None

    def stable_abi(self, ctx: Context, distribution: Distribution, options: Options) -> StableAbi | None:
        if distribution.name != "torch" or not options.torch_abi:
            return None
        return torch_abi.since(ctx, distribution, _torch_root(distribution), options.torch_abi)

    def stub_generator(self, names: Collection[str]) -> StubGenerator | None:
        if "nanobind" in names:
            words = ("--quiet", "--recursive", "--module", "{module}", "--output-dir", "{package}")
            return StubGenerator("", ("-m", "nanobind.stubgen", *words))
        if "torch" in names:  # A module that takes tensors cannot be imported before torch.
            code = "import torch, pybind11_stubgen; pybind11_stubgen.main()"
            return StubGenerator("pybind11-stubgen", ("-c", code, *_PYBIND11_STUBGEN))
        if "pybind11" in names:
            return StubGenerator("pybind11-stubgen", ("-m", "pybind11_stubgen", *_PYBIND11_STUBGEN))
        return None

    def templates(self, bindings: str) -> Sequence[Path]:
        if bindings == "torch":
            return (_TEMPLATES / bindings,)
        is_known = bindings in ("pybind11", "nanobind", "cython")
        return (_SAXPY, _TEMPLATES / "saxpy", _TEMPLATES / bindings) if is_known else ()


class Bindings(Pack):
    api = 1
    name = "bindings"
    distributions = tuple(_HEADERS)
    Options = Options
    capabilities = (_Packages(),)
    python_templates = _Packages().templates("pybind11")

    def describe(self, ctx: Context, distribution: Distribution) -> Settings:
        include = _directory_with(distribution, _HEADERS[distribution.name])
        headers = Settings(system_include_dirs=(str(include),))
        if distribution.name == "torch":
            return headers + torch.describe(ctx, distribution, include.parent)
        if distribution.name == "nanobind":
            return headers + _nanobind(ctx, distribution)
        if distribution.name == "apache-tvm-ffi":
            return headers + _tvm_ffi(distribution)
        if distribution.name == "numpy":
            archives = (
                path for path in distribution.files if path.endswith(("/libnpymath.a", "/libnpyrandom.a"))
            )
            # libnpyrandom needs libnpymath, so it goes first. The linker takes nothing that is not called.
            return headers + Settings(
                libs=(*(str(distribution.site / path) for path in sorted(archives)[::-1]), "m")
            )
        return headers + Settings(standards=("c++17",) if distribution.name == "jaxlib" else ())


def _nanobind(ctx: Context, distribution: Distribution) -> Settings:
    """Return nanobind's settings. Its library comes as source, to be compiled for each module's ABI."""
    return Settings(
        system_include_dirs=(str(_directory_with(distribution, "tsl/robin_map.h")),),
        defines=() if ctx.profile.debug else ("NB_COMPACT_ASSERTIONS",),
        cxxflags=("-fno-strict-aliasing",),
        module_sources=(str(_directory_with(distribution, "nb_combined.cpp") / "nb_combined.cpp"),),
        standards=("c++17",),
        stable_abis=("3.12",),
    )


def _tvm_ffi(distribution: Distribution) -> Settings:
    library = _directory_with(distribution, "libtvm_ffi.so")
    return Settings(
        system_include_dirs=(str(_directory_with(distribution, "dlpack/dlpack.h")),),
        standards=("c++17",),
        libs=(str(library / "libtvm_ffi.so"),),
        run_paths=(str(library),),
    )


def _torch_root(distribution: Distribution) -> Path:
    return _directory_with(distribution, _HEADERS["torch"]).parent


def _directory_with(distribution: Distribution, name: str) -> Path:
    """Return the directory of the distribution that holds the relative path `name`."""
    for path in distribution.files:
        if path.endswith(f"/{name}"):
            return distribution.site / path.removesuffix(f"/{name}")
    raise Error(
        "dependency-missing",
        f"{distribution.name} {distribution.version} in {distribution.site} lists no {name}",
        help="install a recent release of it from a wheel",
    )

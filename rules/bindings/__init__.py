"""The pack for libraries that bind C and C++ to Python. It reads their files, and never imports them."""

from __future__ import annotations

from pathlib import Path

from mcpy.api import Context, Distribution, Error, Pack, Settings
from mcpy_rules.kit import saxpy_template

from . import torch

# This maps each distribution to one of its headers, spelled as its users include it.
_HEADERS = {
    "pybind11": "pybind11/pybind11.h",
    "nanobind": "nanobind/nanobind.h",
    "numpy": "numpy/arrayobject.h",
    "jaxlib": "xla/ffi/api/ffi.h",
    "torch": "torch/extension.h",
}


class Bindings(Pack):
    api = 1
    name = "bindings"
    distributions = tuple(_HEADERS)
    python_templates = saxpy_template(__file__)

    def describe(self, ctx: Context, distribution: Distribution) -> Settings:
        include = _directory_with(distribution, _HEADERS[distribution.name])
        headers = Settings(system_include_dirs=(str(include),))
        if distribution.name == "torch":
            return headers + torch.describe(ctx, distribution, include.parent)
        if distribution.name == "nanobind":
            return headers + _nanobind(ctx, distribution)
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

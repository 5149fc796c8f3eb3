"""The libraries that bind C and C++ to Python. Each is read from its files, and never imported."""

from __future__ import annotations

from pathlib import Path

from mcpy.api import Context, Distribution, Error, Pack, Settings
from mcpy_rules.kit import saxpy_template

from . import torch

# For each, a header as its users include it.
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
        include = _holding(distribution, _HEADERS[distribution.name])
        headers = Settings(system_include_dirs=(str(include),))
        if distribution.name == "torch":
            return headers + torch.describe(ctx, distribution, include.parent)
        if distribution.name == "nanobind":
            return headers + _nanobind(ctx, distribution)
        if distribution.name == "numpy":
            archives = (
                path for path in distribution.files if path.endswith(("/libnpymath.a", "/libnpyrandom.a"))
            )
            # The second needs the first. A linker takes nothing from either unless it is called.
            return headers + Settings(
                libs=(*(str(distribution.site / p) for p in sorted(archives)[::-1]), "m")
            )
        return headers + Settings(standards=("c++17",) if distribution.name == "jaxlib" else ())


def _nanobind(ctx: Context, distribution: Distribution) -> Settings:
    """Its own library comes as source, and must be compiled for each module's ABI."""
    return Settings(
        system_include_dirs=(str(_holding(distribution, "tsl/robin_map.h")),),
        defines=() if ctx.profile.debug else ("NB_COMPACT_ASSERTIONS",),
        cxxflags=("-fno-strict-aliasing",),
        module_sources=(str(_holding(distribution, "nb_combined.cpp") / "nb_combined.cpp"),),
        standards=("c++17",),
        stable_abis=("3.12",),
    )


def _holding(distribution: Distribution, name: str) -> Path:
    """The directory from which that name leads to one of its files."""
    for path in distribution.files:
        if path.endswith(f"/{name}"):
            return distribution.site / path.removesuffix(f"/{name}")
    raise Error(
        "dependency-missing",
        f"{distribution.name} {distribution.version} in {distribution.site} lists no {name}",
        help="install a recent release of it from a wheel",
    )

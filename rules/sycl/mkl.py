"""oneMKL's SYCL interface, as `sycl:mkl`."""

from __future__ import annotations

from pathlib import Path

from mcpy.api import Context, Error, Recipe, Settings

PART = "mkl"
_DOMAINS = ("blas", "lapack", "dft", "rng", "sparse")
# oneMKL's SYCL libraries call these libraries for work on the processor, and take 64-bit integers.
_CPU_LIBRARIES = ("intel_ilp64", "sequential", "core")


def recipe(version: str) -> Recipe:
    names = [*(f"onemkl-sycl-{domain}" for domain in (*_DOMAINS, "include")), "mkl-include"]
    return Recipe("wheels", [f"{name}=={version}.*" for name in names])


def settings(ctx: Context, compiler_root: Path) -> Settings:
    installed = ctx.toolkit_part(PART)
    roots = [*ctx.env_paths("MKLROOT"), compiler_root.parent.parent / "mkl/latest", compiler_root]
    root = installed or next((path for path in roots if ctx.exists(path / "include/oneapi/mkl.hpp")), None)
    if root is None:
        help = 'set MKLROOT, or have mcpy install it: sycl = "2025.3" under [toolkits]'
        raise Error("tool-missing", "`sycl:mkl` found no oneMKL", tried=", ".join(map(str, roots)), help=help)
    # Wheels have only versioned names.
    domains = {path.name.partition(".")[0]: path for path in ctx.glob("lib/libmkl_sycl_*.so.?", root)}
    if not domains:
        problem = f"the oneMKL at {root} has no SYCL libraries"
        raise Error("tool-missing", problem, help="install them, or set MKLROOT to another")
    dependencies = [path for name in _CPU_LIBRARIES for path in ctx.glob(f"lib/libmkl_{name}.so.?", root)]
    # The wheels bring an OpenCL loader that knows no device. The compiler's is loaded first, in its place.
    dependencies += ctx.glob("lib/libOpenCL.so.1", compiler_root)
    return Settings(
        system_include_dirs=(str(root / "include"),),
        defines=("MKL_ILP64",),
        libs=(
            *("-Wl,--push-state,--as-needed", *map(str, domains.values())),
            # None of oneMKL's libraries declares that it needs the others.
            *("-Wl,--no-as-needed", *map(str, dependencies), "-Wl,--pop-state"),
        ),
        run_paths=(str(root / "lib"),),
    )

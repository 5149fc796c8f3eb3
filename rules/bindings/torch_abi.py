"""torch's stable ABI, which is the C functions that its "shim" headers declare for a given release."""

from __future__ import annotations

import re
from pathlib import Path

from mcpy.api import Context, Distribution, Error, Settings, StableAbi

from . import torch_builds

# Before this release, the headers cannot be told which release to keep to.
_OLDEST = (2, 9)
_SHIMS = "torch/csrc/{stable/c,inductor/aoti_torch/{c,generated}}/{shim,c_shim_{aten,cpu,cuda}}.h"


def since(ctx: Context, distribution: Distribution, root: Path, written: str) -> StableAbi:
    wanted = _release(written)
    if not re.fullmatch(r"\d{1,2}\.\d{1,2}", written) or wanted < _OLDEST:
        problem = f"bindings.torch_abi is `{written}`, which is no release of torch with a stable ABI"
        raise Error("manifest-invalid", problem, help='write one from "2.9" on, such as "2.10"')
    if wanted > _release(distribution.version):
        raise Error(
            "dependency-version",
            "torch is older than the stable ABI that the build is for",
            needs=f"torch {written} or later",
            found=f"torch {distribution.version}",
            help="install a later torch, or lower bindings.torch_abi",
        )
    defines = [f"TORCH_TARGET_VERSION=0x{wanted[0]:02X}{wanted[1]:02X}000000000000"]
    # The headers declare the functions for CUDA's streams only under this define.
    defines += ["USE_CUDA"] if "cuda" in ctx.accel and torch_builds.version_of(ctx, root, "cuda") else []
    include = root / "include"
    includes = "".join(f"#include <{path.relative_to(include)}>\n" for path in ctx.glob(_SHIMS, include))
    source = ctx.write(ctx.scratch / "torch_shims.cpp", includes)
    flags = [f"-I{include}", *(f"-D{define}" for define in defines)]
    declared = ctx.run([ctx.tool("cxx"), "-E", "-P", *flags, source]).stdout
    return StableAbi(
        since=written,
        # A module that calls nothing in torch's library for CUDA then loads with a torch that lacks it.
        settings=Settings(defines=tuple(defines), ldflags=("-Wl,--as-needed",)),
        libraries=tuple(map(str, ctx.glob("lib/lib{c10,torch}*.so", root))),
        symbols=frozenset(re.findall(r"\b((?:aoti_)?torch_\w+)\s*\(", declared)),
    )


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", version)[:2]))

"""HIP as SPIR-V, through chipStar, whose runtime runs it on any device of OpenCL or Level Zero."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from mcpy.api import Context, Error, Probe, Settings, Tool
from mcpy_rules.kit import gnu, queries

from .rocm import Rocm

ARCH = "spirv"
TRIPLE = "spirv64"
_INFO = "share/.hipInfo"
_DEVICE_VARIABLES = ("CHIP_BE", "CHIP_PLATFORM", "CHIP_DEVICE", "CHIP_DEVICE_TYPE", "OCL_ICD_VENDORS")


def is_at(ctx: Probe, hip: Rocm) -> bool:
    return ctx.exists(hip.root / _INFO) and _info(ctx, hip).get("HIP_RUNTIME") == ARCH


def compiler(ctx: Probe, hip: Rocm) -> Tool:
    """Return the clang that chipStar was built for, with the flags that chipStar's hipcc adds."""
    info = _info(ctx, hip)
    found = ctx.find_tool("HIPCXX", Path(info.get("HIP_CLANG_PATH", ""), "clang++"))
    if found is None:
        problem = f"the clang++ of the chipStar at {hip.root} is gone"
        raise Error("tool-missing", problem, help="install the one that it was built with, or set HIPCXX")
    clang = gnu.describe(ctx, found)
    loaded = ctx.glob("lib/{libLLVMHipSpvPasses.so,llvm/*.so,hip-device-lib/*.bc}", hip.root)
    # The flags are joined by spaces, and chipStar's root may contain spaces too.
    text = info.get("HIP_OFFLOAD_COMPILE_OPTIONS", "").replace(str(hip.root), "\0")
    words = [word.replace("\0", str(hip.root)) for word in text.split()]
    return replace(clang, args=(*clang.args, *words), files=(*clang.files, *map(str, loaded)))


def list_devices(ctx: Probe, hip: Rocm) -> None:
    queries.watch_cards(ctx)
    ctx.watch(ctx.env("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors")
    env = {name: ctx.env(name) for name in _DEVICE_VARIABLES if ctx.env(name)}
    script = [
        *queries.script(Path(__file__).with_name("ask_chipstar.py")),
        str(hip.library(ctx, "libCHIP.so")),
    ]
    for name in re.findall(r"(?m)^device (.*)", queries.listing(ctx, script, env=env)):
        ctx.device(name, ARCH, software=env.get("CHIP_DEVICE_TYPE") in ("cpu", "pocl"))


def runtime(ctx: Context, hip: Rocm) -> Settings:
    path = hip.library(ctx, "libCHIP.so")
    return Settings(
        defines=("__HIP_PLATFORM_SPIRV__=",),
        libs=(str(path), *map(str, ctx.glob("libocml_host_math_funcs.a", path.parent))),
        run_paths=(str(path.parent),),
    )


def _info(ctx: Probe, hip: Rocm) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\w+)=(.*)$", ctx.read(hip.root / _INFO)))

"""Tells a clang where CUDA and ROCm are, so that it can compile another language for their cards."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcpy.api import Context, Error, Tool


def for_cards(ctx: Context, clang: Tool, archs: Sequence[str], flags: Sequence[str]) -> Tool:
    """Return `clang` with the paths of the toolkits that the cuda and hip packs find.

    A toolkit that `flags` name comes first. If a pack finds no toolkit, clang is left to search by itself.
    """
    named = [
        flag for flag in flags if flag.startswith(("--cuda-path=", "--rocm-path=", "--rocm-device-lib-path="))
    ]
    words, files = list(named), []
    if any(re.search("sm_|nvptx", arch) for arch in archs) and not any(
        flag.startswith("--cuda") for flag in named
    ):
        files += [path for path in _tool(ctx, "cuda", "nvcc").files if path.endswith("/ptxas")][:1]
        roots = (Path(path).absolute().parent.parent for path in files)
        words += [f"--cuda-path={root}" for root in roots if ctx.exists(root / "nvvm/libdevice")]
    if any(re.search("gfx|amdgcn", arch) for arch in archs) and not any(
        flag.startswith("--rocm") for flag in named
    ):
        hipcxx = _tool(ctx, "hip", "hipcxx")
        files += [path for path in hipcxx.files if path.endswith(".bc")]
        words += [word for word in hipcxx.args if word.startswith("--rocm-device-lib-path=")]
    return replace(clang, args=(*clang.args, *words), files=(*clang.files, *files))


def _tool(ctx: Context, pack: str, name: str) -> Tool:
    """Return the tool `name` of another pack, or an empty `Tool` if that pack finds none."""
    try:
        ctx.borrow(pack)
        return ctx.tool(name)
    except Error as error:
        if error.code != "tool-missing":
            raise
        return Tool("")

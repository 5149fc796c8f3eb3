"""clang-tidy. It reads compile_commands.json, which has a command of clang's for device sources too."""

from __future__ import annotations

import os
import re
from pathlib import Path

from mcpy.api import Context, Recipe

# Older ones, as distributions have them, cannot read CUDA 13's headers.
_VERSION = "22"
_USUAL_CHECKS = "-*,clang-analyzer-*,bugprone-*,performance-*,-bugprone-easily-swappable-parameters"


def command(ctx: Context, source: str, scratch: Path, *, fix: bool) -> list[str]:
    tool = ctx.find_tool("CLANG_TIDY")
    recipe = Recipe("conda", [f"clang-tools={_VERSION}", f"clang-{_VERSION}"])
    words = [*tool.words] if tool else [str(ctx.install("clang-tidy", _VERSION, recipe) / "bin/clang-tidy")]
    ctx.watch(words[0])
    configurations = [directory / ".clang-tidy" for directory in Path(source).absolute().parents]
    for path in configurations:
        ctx.watch(path)
    if not any(map(ctx.exists, configurations)):
        # The project's headers are those that are named from its root, bar the generated ones.
        root = re.sub(r"[^\w/]", r"[\g<0>]", os.getcwd())
        words += [f"--checks={_USUAL_CHECKS}", f"--header-filter=^({root}/|\\./|[^./])"]
        words += [f"--exclude-header-filter=(^|/)({re.escape(os.path.relpath(ctx.build_dir))}|\\.\\.)/"]
    extra = ["-Wno-unknown-warning-option", "-Qunused-arguments", "-Wno-error", f"-Wp,-MD,{scratch}/lint.d"]
    words += [f"--extra-arg={flag}" for flag in extra]
    asked = "--fix" if fix else "--warnings-as-errors=*"
    return [*words, "--quiet", asked, "-p", str(ctx.build_dir), os.path.abspath(source)]

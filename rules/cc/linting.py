"""clang-tidy. It reads compile_commands.json, which has a command of clang's for device sources too."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, Recipe

# Older ones, as distributions have them, cannot read CUDA 13's headers.
_VERSION = "22"
_USUAL_CHECKS = "-*,clang-analyzer-*,bugprone-*,performance-*,-bugprone-easily-swappable-parameters"


def command(ctx: Context, source: str, scratch: Path, others: Sequence[str], *, fix: bool) -> list[str]:
    tool = ctx.find_tool("CLANG_TIDY")
    recipe = Recipe("conda", [f"clang-tools={_VERSION}", f"clang-{_VERSION}"])
    words = [*tool.words] if tool else [str(ctx.install("clang-tidy", _VERSION, recipe) / "bin/clang-tidy")]
    ctx.watch(words[0])
    configurations = [directory / ".clang-tidy" for directory in Path(source).absolute().parents]
    for path in configurations:
        ctx.watch(path)
    # A header goes by the path that found it: from the root, or from the source's own directory.
    root = f"^({_literal(os.getcwd())}/|\\./)"
    if not any(map(ctx.exists, configurations)):
        words += [f"--checks={_USUAL_CHECKS}", f"--header-filter={root}|^[^./]"]
    apart = "|".join(map(_literal, ["..", os.path.relpath(ctx.build_dir), *others]))
    words.append(f"--exclude-header-filter={root}?({apart})/")
    extra = ["-Wno-unknown-warning-option", "-Qunused-arguments", "-Wno-error", f"-Wp,-MD,{scratch}/lint.d"]
    words += [f"--extra-arg={flag}" for flag in extra]
    asked = "--fix" if fix else "--warnings-as-errors=*"
    return [*words, "--quiet", asked, "-p", str(ctx.build_dir), os.path.abspath(source)]


def _literal(path: str) -> str:
    return re.sub(r"[^\w/]", r"[\g<0>]", path)

"""`pch`: one precompiled header for each set of flags in a target."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, File, Output, Tool, Unit, Word
from mcpy_rules.kit import flags


def precompile(
    ctx: Context, unit: Unit, compiler: Tool, words: Sequence[str], *, is_cxx: bool
) -> tuple[list[str], str]:
    """Declare the action that precompiles the unit's header with the flags in `words`.

    Return the flags that use the precompiled header, and its path.
    """
    header = unit.settings.pch[-1]
    digest = hashlib.sha256(ascii([compiler.path, words, is_cxx]).encode()).hexdigest()[:12]
    stem = os.path.relpath(unit.dir / f"~pch-{digest}")
    if compiler.family == "clang":
        # Otherwise clang refuses the file once the header has been touched.
        made, extra, using = f"{stem}.pch", ["-Xclang", "-fno-pch-timestamp"], ["-include-pch", f"{stem}.pch"]
    else:
        # gcc uses STEM.gch in place of STEM. STEM does not exist, so gcc can never fall back silently.
        made, extra, using = f"{stem}.gch", [], ["-Winvalid-pch", "-include", stem]
    depfile = Path(f"{made}.d").absolute()
    command: list[Word] = [compiler, *flags.without_depfile_flags(ctx, words), *extra, "-MD", "-MF", depfile]
    # If the header were the main file, the compiler would warn about its `#pragma once`.
    empty = ctx.write(ctx.scratch / "empty.h", "")
    command += ["-include", File(header), "-x", "c++-header" if is_cxx else "c-header", File(empty)]
    command += ["-o", Output(made)]
    ctx.action(
        role="artifact",
        name=f"precompile {header}",
        command=command,
        inputs=[
            *map(
                os.path.abspath,
                (*flags.files_read(ctx, flags.expanded(ctx, words)), *unit.settings.compile_inputs),
            )
        ],
        depfile=depfile,
        waits=True,
        ignores_dates=True,
    )
    return using, made

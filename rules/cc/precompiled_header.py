"""Precompiled headers: the one that `pch` names, and those that mcpy makes by itself."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, File, Output, Precompile, Reuse, Tool, Unit, Word
from mcpy_rules.kit import flags, queries

_VET = Path(__file__).with_name("vet_headers.py")
# The first of these come before a source's own includes. With LTO, the object holds the compiler's trees.
_RULE_OUT_AUTOMATIC = ("-include", "-imacros", "-x", "-flto", "-fmodules", "-finput-charset", "-fsycl")


def automatic(
    ctx: Context, unit: Unit, compiler: Tool, words: Sequence[str], reuse: Reuse
) -> tuple[Reuse, Precompile | None]:
    """Return the way to precompile a C++ source's leading includes, and the `reuse` that goes with it.

    There is no way if the object would then differ, as clang's does when it records positions.
    """
    given = flags.expanded(ctx, [*compiler.args, *words])
    if any(word.startswith(_RULE_OUT_AUTOMATIC) for word in given):
        return reuse, None
    make: list[Word] = [compiler, *flags.without_depfile_flags(ctx, words), "-x", "c++-header"]
    make += [unit.source, "-o", unit.object]
    if compiler.family == "gcc":
        with_macros = reuse._replace(passes=[[*step, "-dD"] for step in reuse.passes])
        return with_macros, Precompile(make, use=["-include", unit.source], vet=queries.script(_VET))
    if compiler.family == "clang" and reuse.precision == "tokens":
        return reuse, Precompile(make, use=["-include-pch", unit.object], vet=queries.script(_VET))
    return reuse, None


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

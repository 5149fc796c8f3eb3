"""Decides when a change to a source or a define leaves nvcc's object unchanged."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, Reuse, Tool, Unit
from mcpy_rules.kit import gnu, queries

from .options import uses_lto

_SCRIPT = Path(__file__).with_name("preprocess.py")
# These tables hold nvcc's own flags, and those of the programs that it runs.
_POSITIONS = ("--debug", "--host-debug")
# With line information, ptxas records the date and size of each source file, for profilers to check.
_DATES = ("-G", "-lineinfo", "--generate-line-info", "--device-debug", "-dopt", "--dopt")
_OPAQUE = re.compile(r"--?(keep|save-temps|src-in-ptx|source-in-ptx|time|dlto|optf|options-file|dry|optix)")


def terms(
    ctx: Context,
    unit: Unit,
    nvcc: Tool,
    words: Sequence[str],
    uncounted: Sequence[str],
    host_flags: Sequence[str],
    nvcc_flags: Sequence[str],
) -> Reuse | None:
    """Return the terms on which the nvcc compile with `words` may be skipped, or None if there are none.

    `host_flags` are the host compiler's flags, and `nvcc_flags` are nvcc's own.
    """
    parts = [part for flag in nvcc_flags for part in re.split(r"[,= ]", flag) if part.startswith(("-", "@"))]
    reuse = _for_host(ctx, unit, host_flags, parts)
    if reuse is not None:
        has_lines = reuse.precision == "tokens" and any(part in _POSITIONS for part in parts)
        # With this output, `--objdir-as-tempdir` puts the text in the scratch directory.
        files = ["-c", unit.source, "-o", f"{unit.scratch}/object"]
        reuse = reuse._replace(
            passes=[[*queries.script(_SCRIPT), nvcc, *words, *files]],
            uncounted=uncounted,  # The object's path is not among these, since it gets into the object.
            precision="positions" if has_lines else reuse.precision,
            keep=["--keep"],
        )
    return with_dates(reuse) if any(part in _DATES for part in parts) else reuse


def _for_host(ctx: Context, unit: Unit, host_flags: Sequence[str], parts: Sequence[str]) -> Reuse | None:
    """Return the host compiler's terms, or None if its flags, or `parts` of nvcc's, rule out skipping."""
    # Code for device LTO has names that are made from line numbers.
    if uses_lto(unit) or any(map(_OPAQUE.match, parts)):
        return None
    passed_on = [part for part in parts if part.startswith(("-f", "-g", "-W", "@", "-specs", "--coverage"))]
    passed_on = [part for part in passed_on if not part.startswith("-gencode")]
    return gnu.reuse(ctx, unit, [ctx.tool("cxx"), *host_flags, *passed_on])


def with_dates(reuse: Reuse | None) -> Reuse:
    """Return `reuse` with the precision `dates`.

    Even a compile that can never be skipped must say that touching a source changes its object.
    """
    return (reuse or Reuse(passes=()))._replace(precision="dates")

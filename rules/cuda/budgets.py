"""The actions behind `cuda.budget` and `mcpy inspect --kernels`."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, File, Link, Output, Tool, Unit, Word
from mcpy_rules.kit import queries

from . import archs
from .toolkit import Toolkit

_SCRIPT = Path(__file__).with_name("resources.py")


def is_measured(ctx: Context, unit: Unit) -> bool:
    by_nvcc = unit.options.compiler == "nvcc" or unit.options.emit != "object"
    return by_nvcc and bool(unit.options.budget or ctx.wants_kernels)


def measure_compiles(
    ctx: Context, unit: Unit, toolkit: Toolkit, nvcc: Tool, flags: list[str], memory: int
) -> None:
    """Declare an action for each source that measures its kernels and checks their budget.

    Only ptxas knows of register spills, so the device code is compiled again with its verbose output.
    """
    machine_code = {f"sm_{archs.parse(name).level}": None for name in unit.archs}
    for source, object in zip(unit.sources, unit.objects, strict=True):
        depfile = Path(f"{object}.kernels.d").absolute()
        args = ["compile", Output(_report(object)), source, json.dumps(unit.options.budget)]
        # This compile must give the same symbols as the object, so that they can be found in the device link.
        words = [
            *flags,
            *toolkit.stable_symbol_flags(object, unit.objects),
            *archs.gencode(machine_code),
            "--fatbin",
            "-Xptxas=-v",
        ]
        files: list[Word] = ["-MD", "-MF", depfile, File(source), "-o", os.devnull]
        ctx.action(
            role="check",
            name=f"kernels {source}",
            command=[*queries.script(_SCRIPT), *args, nvcc, *words, *files],
            depfile=depfile,
            memory=memory,
            waits=True,
        )


def device_link(
    ctx: Context, link: Link, units: Sequence[Unit], command: list[Word], inputs: Sequence[str], memory: int
) -> None:
    """Declare a second, verbose device link, which measures each relocatable kernel with its callees."""
    measured = [unit for unit in units if is_measured(ctx, unit)]
    budgets = {str(_report(object)): unit.options.budget for unit in measured for object in unit.objects}
    if budgets:
        args = ["link", Output(_report(link.dir / "device-link")), link.target, json.dumps(budgets)]
        ctx.action(
            role="check",
            name=f"kernels {os.path.basename(link.output)}",
            command=[*queries.script(_SCRIPT), *args, *command, "-Xnvlink=-v", "--fatbin", "-o", os.devnull],
            inputs=[*budgets, *inputs],
            memory=memory,
        )


def _report(object: str | Path) -> Path:
    return Path(f"{object}.kernels.json").absolute()

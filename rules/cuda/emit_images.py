"""`cuda.emit`: kernels as files for the driver API to load, or embedded through a header."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, File, Output, Tool, Unit, Word
from mcpy_rules.kit import embedding

from . import archs


def emit(ctx: Context, unit: Unit, nvcc: Tool, words: Sequence[str], memory: int) -> None:
    form = unit.options.emit
    # Only a fat binary holds several architectures.
    forms = {"": archs.gencode(unit.archs)}
    if form != "fatbin":
        levels = {archs.parse(name).level: None for name in unit.archs}
        kind = "compute" if form in ("ptx", "optixir") else "sm"
        several = len(levels) > 1
        forms = {f".sm_{level}" if several else "": [f"-arch={kind}_{level}"] for level in levels}
    for source in unit.sources:
        for suffix, code in forms.items():
            name = f"{Path(source).stem}{suffix}.{form}"
            output = (ctx.gen if unit.options.embed else unit.output_dir) / name
            depfile = ctx.gen / f"{name}.d"
            command: list[Word] = [
                "--optix-ir" if form == "optixir" else f"--{form}",
                *code,
                *words,
                "-MD",
                "-MF",
                depfile,
                File(source),
                "-o",
                Output(output),
            ]
            ctx.action(
                role="artifact",
                name=f"cuda {name}",
                command=[nvcc, *command],
                depfile=depfile,
                memory=memory,
                waits=not unit.options.embed,
            )
            if unit.options.embed:
                embedding.embed_file(ctx, output)

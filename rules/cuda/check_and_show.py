"""Reruns a CUDA compile for its errors alone, or for its PTX, its machine code or its preprocessed text."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, Error
from mcpy_rules.kit import viewing

from . import archs
from .recipes import recipe
from .toolkit import Toolkit

_FORMS = ("ptx", "sass", "preprocessed")
_GENCODE = "-gencode=arch=compute_"


def check(command: Sequence[str], scratch: Path, toolkit: Toolkit) -> Sequence[Sequence[str]]:
    if command[0] != toolkit.nvcc.path:
        return viewing.check_passes(command, scratch, "--cuda-device-only")
    # `--cuda` stops once nvcc's front ends have read the device code and the host code.
    # `--fdevice-syntax-only` would stop too early to see a kernel call a host function.
    words, levels = _split_archs(command)
    words += [*archs.gencode(f"compute_{level}" for level in levels), "--cuda"]
    if "Ofast-compile" in toolkit.options:
        words = [*(word for word in words if not word.startswith(("-G", "-Ofc", "-lineinfo"))), "-Ofc=max"]
    return [[*words, "-MD", "-MF", str(scratch / "check.d"), "-o", str(scratch / "host.ii")]]


def show(ctx: Context, command: Sequence[str], form: str, kernel: str, toolkit: Toolkit) -> str:
    viewing.need_form(form, _FORMS, kernel)
    disassembler = [_cuobjdump(ctx, toolkit), "--dump-sass"] if form == "sass" else []
    if command[0] != toolkit.nvcc.path:
        if form != "sass":
            return viewing.show(ctx, command, form.replace("ptx", "asm"), kernel, ["--cuda-device-only"])
        return viewing.narrowed(
            [viewing.made_by(ctx, [*viewing.without_outputs(command), "-c"], disassembler)], kernel
        )
    words, levels = _split_archs(command)
    if form == "preprocessed":
        return viewing.made_by(ctx, [*words, f"-arch=compute_{levels[0]}", "-E"])
    per_arch = [
        ["--cubin", f"-arch=sm_{level}"] if disassembler else ["--ptx", f"-arch=compute_{level}"]
        for level in levels
    ]
    return viewing.narrowed(
        (viewing.made_by(ctx, [*words, *arch_flags], disassembler) for arch_flags in per_arch), kernel
    )


def _split_archs(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the command without its outputs and architectures, and the levels, such as `90a`."""
    words = viewing.without_outputs(command)
    levels = {
        word.removeprefix(_GENCODE).partition(",")[0]: None for word in words if word.startswith(_GENCODE)
    }
    return [word for word in words if not word.startswith(_GENCODE)], list(levels)


def _cuobjdump(ctx: Context, toolkit: Toolkit) -> str:
    for directory in (toolkit.bin_dir, *ctx.env_paths("PATH")):
        if ctx.exists(directory / "cuobjdump") and ctx.exists(directory / "nvdisasm"):
            return str(directory / "cuobjdump")
    root = ctx.install("cuobjdump", toolkit.version, recipe(toolkit.version, "cuobjdump"))
    if not ctx.exists(root / "bin/cuobjdump"):
        raise Error("tool-missing", f"{root} has no cuobjdump", help="put one on PATH, with nvdisasm")
    return str(root / "bin/cuobjdump")

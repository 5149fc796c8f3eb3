"""nvcc's compile again: for its errors alone, or for its PTX, its machine code or its preprocessed text."""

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
    # This ends once nvcc's front ends have read the device's code and the host's. `--fdevice-syntax-only`
    # would end too early to see a kernel call a host function.
    words, levels = _apart(command)
    words += [*archs.gencode(f"compute_{level}" for level in levels), "--cuda"]
    if "Ofast-compile" in toolkit.options:
        words = [*(word for word in words if not word.startswith(("-G", "-Ofc", "-lineinfo"))), "-Ofc=max"]
    return [[*words, "-MD", "-MF", str(scratch / "check.d"), "-o", str(scratch / "host.ii")]]


def show(ctx: Context, command: Sequence[str], form: str, kernel: str, toolkit: Toolkit) -> str:
    viewing.need_form(form, _FORMS, kernel)
    lister = [_cuobjdump(ctx, toolkit), "--dump-sass"] if form == "sass" else []
    if command[0] != toolkit.nvcc.path:
        if form != "sass":
            return viewing.show(ctx, command, form.replace("ptx", "asm"), kernel, ["--cuda-device-only"])
        return viewing.narrowed(
            [viewing.made_by(ctx, [*viewing.without_outputs(command), "-c"], lister)], kernel
        )
    words, levels = _apart(command)
    if form == "preprocessed":
        return viewing.made_by(ctx, [*words, f"-arch=compute_{levels[0]}", "-E"])
    asked = [["--cubin", f"-arch=sm_{n}"] if lister else ["--ptx", f"-arch=compute_{n}"] for n in levels]
    return viewing.narrowed(
        (viewing.made_by(ctx, [*words, *arch_flags], lister) for arch_flags in asked), kernel
    )


def _apart(command: Sequence[str]) -> tuple[list[str], list[str]]:
    """Its words with no architecture, and the levels of those, such as `90a`."""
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

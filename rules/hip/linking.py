"""The device link of relocatable code, and the report on the kernels that come out of it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcpy.api import ArgFile, Context, Error, File, Link, Output, Unit, Word
from mcpy_rules.kit import queries

from . import rocm


def link(ctx: Context, link: Link) -> Link:
    """One device link over all the relocatable code. Its object holds their host code too."""
    units = [unit for unit in link.units if unit.rule == "hip" and unit.options.rdc]
    if (
        not units
        or link.kind == "interface"
        or (link.kind == "lib" and not (link.options.sealed or link.sealed))
    ):
        return link
    if len({unit.archs for unit in units}) > 1:
        problem = "relocatable code that is linked together must have the same architectures"
        raise Error("accel-mismatch", problem, at=f"the target {link.target}", help="give it all one accel")
    inputs = [path for unit in units for path in unit.objects]
    linked, local = link.dir / "linked.o", link.dir / "device-link.o"
    words = [*rocm.offload(units[0].archs), "-fgpu-rdc", "--hip-link", "-r", "-no-hip-rt"]
    words += ["-O0", "-g"] if link.profile.device_debug == "full" else ["-O3"]
    # An older clang leaves the stack of the object that embeds the code unmarked, and so executable.
    words += [
        "-Qunused-arguments",
        "-Wl,-z,noexecstack",
        "-Wl,--force-group-allocation",
        "-o",
        Output(linked),
    ]
    name = Path(link.output).name
    command: list[Word] = [ctx.tool("hipcxx"), *words, ArgFile([*map(File, inputs)])]
    ctx.action(role="artifact", name=f"device link {name}", command=command, memory=3 << 30)
    # Every device link defines these two symbols. Making them local lets a program hold several.
    hide = ["objcopy", "-L", "__hip_fatbin", "-L", "__hip_gpubin_handle", File(linked), Output(local)]
    ctx.action(role="artifact", name=f"localise {name}", command=hide)
    measure(ctx, str(local), units, target=link.target)
    unpacked = [each for each in link.libraries if each.whole or (link.kind == "lib" and not each.shared)]
    rest = [
        path
        for path in (*link.objects, *(o for each in unpacked for o in each.objects))
        if path not in inputs
    ]
    libraries = tuple(each for each in link.libraries if each not in unpacked)
    return replace(link, objects=(str(local), *rest), libraries=libraries)


def measure(ctx: Context, file: str, units: Sequence[Unit], *, only: str = "", target: str = "") -> None:
    """Report the kernels in an object, or in a `target`'s device link, and hold them to their budgets."""
    origins = [
        (object, source, unit.options.budget)
        for unit in units
        if unit.options.budget or ctx.wants_kernels
        for object, source in zip(unit.objects, unit.sources, strict=True)
        if only in ("", object)
    ]
    if origins:
        path = Path(file).absolute()
        words = [File(path), Output(f"{path}.kernels.json"), target, json.dumps(origins)]
        ctx.action(
            role="check",
            name=f"kernels {target or origins[0][1]}",
            command=[*queries.script(Path(__file__).with_name("resources.py")), *words],
        )

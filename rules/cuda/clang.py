"""clang's way of compiling CUDA: for `cuda.compiler = "clang"`, and for editors, which cannot read nvcc's."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from mcpy.api import Context, Error, Tool, Unit, Word
from mcpy_rules.kit import gnu

from . import archs, layouts, reusing
from .options import is_relocatable, uses_lto
from .toolkit import Toolkit

# The oldest clang that reads the headers of each major version.
_OLDEST = {"12": 17, "13": 21}


def language(ctx: Context, unit: Unit, toolkit: Toolkit) -> list[str]:
    # clang includes these whether or not the toolkit has them.
    for name in ("curand_mtgp32_kernel.h", "texture_fetch_functions.h"):
        empty = ctx.write(ctx.scratch / "clang" / name, "")
    root = layouts.clang_root(ctx, toolkit.root, toolkit.bin_dir.parent)
    words = ["-x", "cuda", f"--cuda-path={root}", "-Wno-unknown-cuda-version"]
    words += ["-D_ALLOW_UNSUPPORTED_LIBCPP", "-idirafter", os.path.relpath(empty.parent)]
    return [*words, "-fgpu-rdc"] if is_relocatable(unit) else words


def compile(
    ctx: Context, unit: Unit, toolkit: Toolkit, flags: Sequence[str], host_flags: Sequence[str], memory: int
) -> None:
    if uses_lto(unit):
        raise Error(
            "cuda-compiler",
            "device LTO needs nvcc",
            at=f"the target {unit.target}",
            help='set cuda.lto = false, or cuda.compiler = "nvcc"',
        )
    clang = _find(ctx, toolkit)
    words = [*language(ctx, unit, toolkit), f"-std={unit.options.standard or unit.standard}"]
    words += gnu.clang_passes(unit, host_flags)
    words += [f"-B{toolkit.bin_dir}", f"-cuid={unit.object}", *flags]
    levels = {f"sm_{archs.parse(name).level}": None for name in unit.archs}
    code = [*(f"--offload-arch={level}" for level in levels), "--no-cuda-include-ptx=all"]
    code += [f"--cuda-include-ptx=sm_{arch.level}" for arch in map(archs.parse, unit.archs) if arch.is_ptx]
    command: list[Word] = [clang, *words, *code]
    devices: list[list[Word]] = [
        [clang, *words, f"--offload-arch={level}", "--cuda-device-only"] for level in levels
    ]
    reuse = gnu.reuse(ctx, unit, command, [[*command, "--cuda-host-only"], *devices])
    has_device_lines = unit.profile.device_debug or any(f.startswith("-g") and f != "-g0" for f in flags)
    gnu.compile(
        ctx,
        unit,
        command,
        scans=[[*each, *gnu.scan(unit)] for each in devices],
        reuse=reusing.with_dates(reuse) if has_device_lines else reuse,
        inputs=toolkit.nvcc.files,
        memory=memory,
    )


def _find(ctx: Context, toolkit: Toolkit) -> Tool:
    host = ctx.tool("cxx")
    chosen = host if host.family == "clang" and not ctx.env("CUDA_CLANG") else None
    clang = chosen or ctx.find_tool("CUDA_CLANG", *gnu.newest_clang("clang++", 17))
    if clang is None:
        raise Error(
            "tool-missing", "there is no clang++ to compile CUDA", help="install it, or set CUDA_CLANG"
        )
    found = re.search(r"\d+", clang.version or ctx.run([clang, "-dumpversion"]).stdout)
    major, oldest = int(found[0]) if found else 0, _OLDEST.get(toolkit.version.partition(".")[0], 0)
    if major < oldest:
        raise Error(
            "cuda-compiler",
            f"clang {major} cannot compile with CUDA {toolkit.version}",
            needs=f"clang {oldest} or later",
            found=clang.path,
            help="clang 19 works with --toolkit cuda=12.9; CUDA_CLANG chooses another clang",
        )
    return replace(clang, env=host.env, search=host.search)

"""Compiles CUDA with clang: for `cuda.compiler = "clang"`, and for editors, which cannot read nvcc flags."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from mcpy.api import Context, Error, Tool, Unit, Word
from mcpy_rules.kit import gnu

from . import archs, reuse_terms, toolkit_layouts
from .options import is_relocatable, uses_lto
from .toolkit import Toolkit

# This maps each major version of CUDA to the oldest clang that reads its headers and knows its tools' flags.
_OLDEST = {12: 17, 13: 22}
_HELP = "clang 19 works with --toolkit cuda=12.9, and clang 22 with 13.0; CUDA_CLANG chooses another clang"
# These flags choose the host's headers.
_CHOOSES_HEADERS = re.compile(r"--(gcc-toolchain|gcc-install-dir|sysroot|target)=|-stdlib=")


def language(ctx: Context, unit: Unit, toolkit: Toolkit) -> list[str]:
    # clang includes these headers whether or not the toolkit has them.
    for name in ("curand_mtgp32_kernel.h", "texture_fetch_functions.h"):
        empty = ctx.write(ctx.scratch / "clang" / name, "")
    root = toolkit_layouts.clang_root(ctx, toolkit.root, toolkit.bin_dir.parent)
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
    # With its new driver, clang leaves the registration of relocatable kernels to a link of its own.
    words += ["--no-offload-new-driver", f"-B{toolkit.bin_dir}", f"-cuid={unit.object}", *flags]
    levels = {f"sm_{archs.parse(name).level}": None for name in unit.archs}
    arch_flags = [*(f"--offload-arch={level}" for level in levels), "--no-cuda-include-ptx=all"]
    arch_flags += [
        f"--cuda-include-ptx=sm_{arch.level}" for arch in map(archs.parse, unit.archs) if arch.is_ptx
    ]
    _compile_trial_kernel(ctx, toolkit, clang, [*language(ctx, unit, toolkit), *arch_flags], unit)
    command: list[Word] = [clang, *words, *arch_flags]
    devices: list[list[Word]] = [
        [clang, *words, f"--offload-arch={level}", "--cuda-device-only"] for level in levels
    ]
    reuse = gnu.reuse(ctx, unit, command, [[*command, "--cuda-host-only"], *devices])
    has_device_lines = unit.profile.device_debug or any(
        flag.startswith("-g") and flag != "-g0" for flag in flags
    )
    gnu.compile(
        ctx,
        unit,
        command,
        scans=[[*device, *gnu.scan(unit)] for device in devices],
        reuse=reuse_terms.with_dates(reuse) if has_device_lines else reuse,
        inputs=toolkit.nvcc.files,
        memory=memory,
    )


def _compile_trial_kernel(
    ctx: Context, toolkit: Toolkit, clang: Tool, words: Sequence[str], unit: Unit
) -> None:
    """Compile an empty kernel, once for each set of tools and flags, and raise an error if that fails.

    No table says which clang suits which headers, tools and architectures.
    """
    directories = [f"-isystem{path}" for path in toolkit.include_dirs]
    # The trial runs in the package's directory, but `words` have a path relative to the project's root.
    options = [
        *words,
        *directories,
        "-idirafter",
        str(ctx.scratch / "clang"),
        "--no-offload-new-driver",
        f"-B{toolkit.bin_dir}",
    ]
    options += [
        flag for flag in (*unit.options.flags, *ctx.env_words("CUDAFLAGS")) if _CHOOSES_HEADERS.match(flag)
    ]
    stamps = [os.stat(path).st_mtime_ns for path in (*clang.files, *toolkit.nvcc.files)]
    key = hashlib.sha256(repr((clang.words, options, stamps)).encode()).hexdigest()[:16]
    mark = ctx.scratch / "clang" / f"{key}.works"
    if not mark.exists():
        source = ctx.write(ctx.scratch / "clang/trial.cu", "__global__ void kernel() {}\n")
        done = ctx.run([clang, *options, "-c", source, "-o", os.devnull], check=False, watch=False)
        if done.returncode:
            raise Error(
                "cuda-compiler",
                f"{clang.path} cannot compile an empty kernel for {', '.join(unit.archs)} "
                f"with CUDA {toolkit.version}",
                output=done.stderr.strip()[-1000:],
                help=_HELP,
            )
    ctx.write(mark, "")


def _find(ctx: Context, toolkit: Toolkit) -> Tool:
    host = ctx.tool("cxx")
    chosen = host if host.family == "clang" and not ctx.env("CUDA_CLANG") else None
    clang = chosen or ctx.find_tool("CUDA_CLANG", *gnu.newest_clang("clang++", 17))
    if clang is None:
        raise Error(
            "tool-missing", "there is no clang++ to compile CUDA", help="install it, or set CUDA_CLANG"
        )
    found = re.search(r"\d+", clang.version or ctx.run([clang, "-dumpversion"]).stdout)
    major = int(found[0]) if found else 0
    cuda = int(toolkit.version.partition(".")[0])
    oldest = max((needed for release, needed in _OLDEST.items() if release <= cuda), default=0)
    if major < oldest:
        raise Error(
            "cuda-compiler",
            f"clang {major} cannot compile with CUDA {toolkit.version}",
            needs=f"clang {oldest} or later",
            found=clang.path,
            help=_HELP,
        )
    return replace(clang, env=host.env, search=host.search)

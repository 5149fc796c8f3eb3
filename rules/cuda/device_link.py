"""The command that links relocatable device code into one object for the host's linker."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcpy.api import ArgFile, Context, Error, File, Library, Link, Output, Tool, Unit, Word
from mcpy_rules.kit import foreign

from . import archs, budgets, compress_mode, escapes, user_flags
from .compile_command import DEVICE_DEBUG, MEMORY
from .options import uses_lto
from .toolkit import Toolkit

_NAME = "device-link.o"
# This is included before the source that nvcc writes for a device link. It hides all that the source defines,
# so that each file of a process registers its own code. It also hides all that the source refers to, bar the
# runtime: no shared library can satisfy a hidden reference, so the linker takes each object from its archive.
_HIDING = """\
#include <stdlib.h>
#pragma GCC visibility push(default)
extern "C" void** __cudaRegisterFatBinary(void*);
extern "C" void __cudaRegisterFatBinaryEnd(void**);
extern "C" void __cudaUnregisterFatBinary(void**);
#pragma GCC visibility pop
#pragma GCC visibility push(hidden)
"""


def is_sealed(library: Library) -> bool:
    return any(path.endswith(f"/{_NAME}") for path in library.objects)


def declare(
    ctx: Context,
    link: Link,
    units: Sequence[Unit],
    foreign_code: foreign.Foreign,
    toolkit: Toolkit,
    nvcc: Tool,
    build_archs: Sequence[str],
) -> str:
    """Declare the actions of the device link, and return the path of the object that they make."""
    lto = any(map(uses_lto, units))
    memory, name = MEMORY if lto else 0, os.path.basename(link.output)
    runtime = toolkit.library(ctx, "libcudadevrt.a")
    hiding = ctx.write(ctx.scratch / "hiding.h", _HIDING)
    command = ["-dlink", *(["-dlto"] if lto else []), *archs.gencode(_archs(link, units) or build_archs)]
    command += [*escapes.to_host(["-fPIC", f"-include{os.path.relpath(hiding)}"])]
    command += [f"-L{os.path.dirname(runtime)}"]
    # Each list of flags counts once, although a package's list reaches all its units and the link.
    lists = dict.fromkeys([*(unit.options.link_flags for unit in units), link.options.link_flags])
    flags = [
        flag for listed in lists if not any(_extends(other, listed) for other in lists) for flag in listed
    ]
    command += [*DEVICE_DEBUG.get(link.profile.device_debug, ()), *escapes.nvcc_flags(flags)]
    modes = [options for options in (link.options, *(unit.options for unit in units)) if options.compress]
    command += compress_mode.flags(ctx, modes[0], toolkit, link.target) if modes else []
    objects = ArgFile([File(path) for unit in units for path in unit.objects], ("--options-file", "{}"))
    words: list[Word] = [_nvcc_for_lto(ctx, toolkit, nvcc) if lto else nvcc, *command, objects]
    # nvlink only warns when it leaves code out. Its warning about a recursive kernel's stack is no fault.
    strict = "-Xnvlink=-Werror,--suppress-stack-size-warning"
    output, files = link.dir / _NAME, [*map(os.path.abspath, foreign_code.files)]
    linking = [*words, strict, "--objdir-as-tempdir", "-o", Output(output)]
    ctx.action(
        role="artifact",
        name=f"device link {name}",
        command=foreign_code.adding_to(linking, link.dir / "foreign", if_none=None if units else output),
        inputs=[runtime, hiding, *files, *map(os.path.abspath, user_flags.options_files(ctx, flags))],
        memory=memory,
    )
    budgets.device_link(ctx, link, units, foreign_code.adding_to(words, link.dir / "measured"), files, memory)
    if not (link.sealed and files):
        return str(output)
    # An installed library's users name the foreign archives last, too late for the linker to take the device
    # link. So the foreign objects are merged into it.
    merged = link.dir / "with-foreign.o"
    merging: list[Word] = [ctx.tool("cxx"), "-r", "-nostdlib", "-o", Output(merged), File(output)]
    merging = foreign_code.adding_to(merging, link.dir / "merged", if_none=None if units else merged)
    ctx.action(role="artifact", name=f"merge {name}", command=merging, inputs=files)
    return str(merged)


def _archs(link: Link, units: Sequence[Unit]) -> Sequence[str]:
    if not units:
        return ()
    widest = max(units, key=lambda unit: len(unit.archs))
    for unit in units:
        if unit.archs != widest.archs:
            raise Error(
                "accel-mismatch",
                "relocatable code that is linked together must have the same architectures",
                at=f"the target {link.target}",
                first=f"{widest.sources[0]}: {', '.join(widest.archs)}",
                second=f"{unit.sources[0]}: {', '.join(unit.archs)}",
                help="give both the same accel, or set cuda.rdc = false for one of them under `flags`",
            )
    return widest.archs


def _extends(longer: Sequence[str], words: Sequence[str]) -> bool:
    return len(longer) > len(words) and longer[: len(words)] == words


def _nvcc_for_lto(ctx: Context, toolkit: Toolkit, nvcc: Tool) -> Tool:
    """Return an nvcc that can do device LTO, for which nvlink loads nvvm/lib64/libnvvm.so.

    NVIDIA's wheels and Debian keep that library elsewhere, so their nvcc runs from a tree of symbolic links
    in the usual layout.
    """
    if ctx.exists(toolkit.nvvm_dir / "lib64/libnvvm.so"):
        return nvcc
    shadow = ctx.scratch / "toolkit"
    links = {shadow / "bin" / path.name: path for path in toolkit.bin_dir.iterdir()}
    links |= {
        shadow / "nvvm" / path.name: path for path in toolkit.nvvm_dir.iterdir() if path.name != "lib64"
    }
    links |= {shadow / path.name: path for path in toolkit.root.iterdir() if path.name not in ("bin", "nvvm")}
    links[shadow / "nvvm/lib64/libnvvm.so"] = Path(
        toolkit.build_machine_library(ctx, "libnvvm.so", "libnvvm.so.4")
    )
    # nvlink is given the parent of NVVMIR_LIBRARY_DIR, which Debian's nvcc.profile sets to an absolute path.
    if profile := links.pop(shadow / "bin/nvcc.profile", None):
        moved = "NVVMIR_LIBRARY_DIR = $(_HERE_)/../nvvm/libdevice"
        ctx.write(shadow / "bin/nvcc.profile", f"{ctx.read(profile)}\n{moved}\n")
    for place, target in links.items():
        ctx.symlink(place, target)
    return replace(nvcc, path=os.path.relpath(shadow / "bin/nvcc"))

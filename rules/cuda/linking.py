"""What CUDA adds to a link: one device link over all its relocatable code, and the runtime."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mcpy.api import ArgFile, Context, Error, File, Link, Output, Settings, Tool, Unit, Word

from . import archs, driver, measuring, quoting, user_flags
from .compiling import DEVICE_DEBUG, MEMORY
from .options import is_relocatable, uses_lto
from .toolkit import Toolkit


def link(ctx: Context, link: Link, toolkit: Toolkit, nvcc: Tool) -> Link:
    units = [unit for unit in link.units if unit.rule == "cuda"]
    relocatable = [unit for unit in units if is_relocatable(unit)]
    if link.kind == "lib" and not (link.options.sealed or (link.sealed and relocatable)):
        return link
    _check_sealed(link, relocatable)
    objects = link.objects
    if relocatable and link.kind != "interface":
        # The device link's object goes first. It refers to every relocatable object, so the linker then
        # takes all of those from their archives, even one that has only kernels.
        objects = (_device_link(ctx, link, relocatable, toolkit, nvcc), *objects)
    if link.kind == "lib":
        return replace(link, objects=(*objects, *(path for each in link.libraries for path in each.objects)))

    files = [toolkit.library(ctx, "libcudadevrt.a")] if relocatable else []
    added = Settings()
    if any(name.startswith("cuda:") for name in link.offers - {"cuda:driver"}):
        asked = [link.options.runtime] if link.options.runtime else [unit.options.runtime for unit in units]
        if "shared" in asked:
            files.append(toolkit.shared_runtime(ctx))
            added = Settings(run_paths=(os.path.dirname(files[-1]),))
        else:
            files.append(toolkit.library(ctx, "libcudart_static.a"))
            added = Settings(libs=("dl", "rt", "pthread"))
    for name in (name for name in driver.LIBRARIES if f"cuda:{name}" in link.offers | link.indirect_offers):
        added += driver.linked(ctx, toolkit, name, link)
    # The runtime goes in `libs` so that it comes after the user's own libraries, which may need it.
    return replace(link, objects=objects, settings=link.settings + Settings(libs=tuple(files)) + added)


def _check_sealed(link: Link, units: Sequence[Unit]) -> None:
    sealed = {path for unit in units if unit.options.sealed for path in unit.objects}
    for library in link.libraries:
        if library.whole and (link.kind == "lib" or sealed.intersection(library.objects)):
            raise Error(
                "manifest-invalid",
                f"{os.path.basename(library.path)} is a whole_archive, and is or is inside a sealed archive",
                at=f"the target {link.target}",
                help="its objects would be linked twice: drop `whole_archive` or `cuda.sealed`",
            )


def _device_link(ctx: Context, link: Link, units: Sequence[Unit], toolkit: Toolkit, nvcc: Tool) -> str:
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
    lto = any(map(uses_lto, units))
    output = link.dir / "device-link.o"
    runtime = toolkit.library(ctx, "libcudadevrt.a")
    command = ["-dlink", "-dlto"] if lto else ["-dlink"]
    # Hidden, so that a program and a shared library that both hold an archive each register their own copy.
    command += [*archs.gencode(widest.archs), *quoting.to_host(["-fPIC", "-fvisibility=hidden"])]
    command += [f"-L{os.path.dirname(runtime)}"]
    # Each list counts once, although a package's reaches all its units and the link.
    lists = dict.fromkeys([*(unit.options.link_flags for unit in units), link.options.link_flags])
    flags = [flag for each in lists if not any(_extends(other, each) for other in lists) for flag in each]
    command += [*DEVICE_DEBUG.get(link.profile.device_debug, ()), *quoting.own(flags)]
    paths = [*(path for unit in units for path in unit.objects), *_foreign_archives(link, units)]
    objects = ArgFile([*map(File, paths)], ("--options-file", "{}"))
    words: list[Word] = [_able_to_optimise(ctx, toolkit, nvcc) if lto else nvcc, *command, objects]
    # nvlink only warns when it leaves code out. Its warning about a recursive kernel's stack is no fault.
    strict = "-Xnvlink=-Werror,--suppress-stack-size-warning"
    ctx.action(
        role="artifact",
        name=f"device link {os.path.basename(link.output)}",
        command=[*words, strict, "--objdir-as-tempdir", "-o", Output(output)],
        inputs=[runtime, *map(os.path.abspath, user_flags.options_files(ctx, flags))],
        memory=MEMORY if lto else 0,
    )
    measuring.device_link(ctx, link, units, words, MEMORY if lto else 0)
    return str(output)


def _extends(longer: Sequence[str], words: Sequence[str]) -> bool:
    return len(longer) > len(words) and longer[: len(words)] == words


def _foreign_archives(link: Link, units: Sequence[Unit]) -> Iterator[str]:
    linked = {os.path.basename(path): path for path in link.settings.libs}
    asking = [link.options, *(unit.options for unit in units)]
    for name in {name: None for each in asking for name in each.rdc_libs}:
        if f"lib{name}.a" not in linked:
            raise Error(
                "manifest-invalid",
                f"cuda.rdc_libs names `{name}`, and no lib{name}.a is linked",
                at=f"the target {link.target}",
                help="take it from a `prebuilt` dependency, or put its path in `libs`",
            )
        yield linked[f"lib{name}.a"]


def _able_to_optimise(ctx: Context, toolkit: Toolkit, nvcc: Tool) -> Tool:
    """An nvcc that can do device LTO, for which nvlink loads nvvm/lib64/libnvvm.so.

    NVIDIA's wheels and Debian keep that library elsewhere, so it runs from links in the usual layout.
    """
    if ctx.exists(toolkit.nvvm_dir / "lib64/libnvvm.so"):
        return nvcc
    shadow = ctx.scratch / "toolkit"
    links = {shadow / "bin" / path.name: path for path in toolkit.bin_dir.iterdir()}
    links |= {
        shadow / "nvvm" / path.name: path for path in toolkit.nvvm_dir.iterdir() if path.name != "lib64"
    }
    links |= {shadow / path.name: path for path in toolkit.root.iterdir() if path.name not in ("bin", "nvvm")}
    links[shadow / "nvvm/lib64/libnvvm.so"] = Path(toolkit.own_library(ctx, "libnvvm.so", "libnvvm.so.4"))
    # nvlink is sent to the parent of this directory, which Debian's profile gives as an absolute path.
    if profile := links.pop(shadow / "bin/nvcc.profile", None):
        moved = "NVVMIR_LIBRARY_DIR = $(_HERE_)/../nvvm/libdevice"
        ctx.write(shadow / "bin/nvcc.profile", f"{ctx.read(profile)}\n{moved}\n")
    for place, target in links.items():
        ctx.symlink(place, target)
    return replace(nvcc, path=os.path.relpath(shadow / "bin/nvcc"))

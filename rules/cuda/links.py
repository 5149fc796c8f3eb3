"""What CUDA adds to a link: one device link over all its relocatable code, and the runtime.

A device link registers its kernels once all of its objects are initialised. So each file that has a device
link must hold all of those objects itself, and may take none from a shared library.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcpy.api import Context, Error, File, Link, Output, Settings, Tool, Unit, Word
from mcpy_rules.kit import foreign, queries

from . import device_link, driver, user_flags
from .options import is_relocatable
from .toolkit import Toolkit

_SIGNS = foreign.Signs(relocatable=r"__fatbinwrap(_\w+)\0", linked=r"def (_\w+)\0")
_RUNTIME = r"^cuda:|cudart|cudadevrt"


def link(ctx: Context, link: Link, toolkit: Toolkit, nvcc: Tool, archs: Sequence[str]) -> Link:
    """Return `link` with CUDA's device link and runtime.

    `archs` are the build's architectures, which serve if all the relocatable code is foreign.
    """
    if link.kind == "lib" and not (link.options.sealed or link.sealed):
        return link
    units = [unit for unit in link.units if unit.rule == "cuda"]
    variables = [*ctx.env_words("CUDAFLAGS"), *user_flags.split(" ".join(dict(toolkit.nvcc.env).values()))]
    rdc_units = [
        unit
        for unit in units
        if is_relocatable(unit) or user_flags.ask_for_rdc([*unit.options.flags, *variables])
    ]
    foreign_code = _foreign(ctx, link, rdc_units)
    is_needed = bool(rdc_units) or foreign_code.needs_device_link
    if link.kind == "lib" and not (link.options.sealed or is_needed):
        return link
    _check_sealed(link, rdc_units)
    if is_needed and link.kind != "interface":
        result = device_link.declare(ctx, link, rdc_units, foreign_code, toolkit, nvcc, archs)
        if _shared_libraries_may_suffice(link, rdc_units, foreign_code):
            link = _link_on_demand(ctx, link, result, foreign_code)
        else:
            # The device link goes first. It refers to every relocatable object, so the linker then takes them
            # all from their archives, even an object that has only kernels.
            link = replace(link, objects=(result, *link.objects))
    if link.kind == "lib":
        return replace(
            link, objects=(*link.objects, *(path for library in link.libraries for path in library.objects))
        )

    has_runtime = is_needed or any(name.startswith("cuda:") for name in link.offers - {"cuda:driver"})
    added = Settings(libs=(toolkit.library(ctx, "libcudadevrt.a"),) if is_needed else ())
    added += _runtime(ctx, link, units, toolkit) if has_runtime else Settings()
    for name in (name for name in driver.LIBRARIES if f"cuda:{name}" in link.offers | link.indirect_offers):
        added += driver.stub_settings(ctx, toolkit, name, link)
    if link.kind != "interface":
        added += Settings(ldflags=_private_copy_flags(link, rdc_units, foreign_code))
        # A program that lacks a device link fails to link, but a shared library does not, so it is checked.
        if foreign_code.files or (has_runtime and link.kind in ("shared", "module")):
            _check_registration(ctx, link)
    # The runtime goes in `libs` so that it comes after the user's own libraries, which may need it.
    return replace(link, settings=link.settings + added)


def _foreign(ctx: Context, link: Link, rdc_units: Sequence[Unit]) -> foreign.Foreign:
    asking = [link.options, *(unit.options for unit in link.units if unit.rule == "cuda")]
    names = {f"lib{name}.a": name for options in asking for name in options.rdc_libs}
    found = foreign.find(
        ctx, link, _SIGNS, launch="__cudaPopCallConfiguration", runtime=_RUNTIME, named=list(names)
    )
    # A package's `rdc_libs` also reaches its targets that have no relocatable code, which may ignore it.
    for file in sorted(names.keys() - map(os.path.basename, found.named)) if rdc_units else ():
        raise Error(
            "manifest-invalid",
            f"cuda.rdc_libs names `{names[file]}`, and no {file} is linked",
            at=f"the target {link.target}",
            help="take it from a dependency, or put its path in `libs`",
        )
    return found


def _runtime(ctx: Context, link: Link, units: Sequence[Unit], toolkit: Toolkit) -> Settings:
    asked = [link.options.runtime] if link.options.runtime else [unit.options.runtime for unit in units]
    if "shared" in asked:
        file = toolkit.shared_runtime(ctx)
        return Settings(libs=(file,), run_paths=(os.path.dirname(file),))
    return Settings(libs=(toolkit.library(ctx, "libcudart_static.a"), "dl", "rt", "pthread"))


def _check_sealed(link: Link, units: Sequence[Unit]) -> None:
    sealed = {path for unit in units if unit.options.sealed for path in unit.objects}
    for library in link.libraries:
        is_sealed = sealed.intersection(library.objects) or device_link.is_sealed(library)
        if library.whole and (link.kind == "lib" or is_sealed):
            raise Error(
                "manifest-invalid",
                f"{os.path.basename(library.path)} is a whole_archive, and is or is inside a sealed archive",
                at=f"the target {link.target}",
                help="its objects would be linked twice: drop `whole_archive` or `cuda.sealed`",
            )


def _indirect_objects(link: Link) -> set[str]:
    return {
        path for library in link.libraries if library.path in link.indirect_libs for path in library.objects
    }


def _shared_libraries_may_suffice(
    link: Link, rdc_units: Sequence[Unit], foreign_code: foreign.Foreign
) -> bool:
    """Whether the link's shared libraries may hold all the relocatable code, so that it needs no copy."""
    return (
        link.kind != "lib"
        and not foreign_code.named
        and not any(map(device_link.is_sealed, link.libraries))
        and _indirect_objects(link).issuperset(path for unit in rdc_units for path in unit.objects)
        and (foreign_code.indirect | foreign_code.unbuilt).issuperset(foreign_code.files)
    )


def _link_on_demand(ctx: Context, link: Link, result: str, foreign_code: foreign.Foreign) -> Link:
    """Return `link` with the device link, `result`, in an archive.

    The linker then takes the device link only if it has taken one of the relocatable objects.
    """
    archive = Path(result).with_suffix(".a")
    command: list[Word] = [ctx.tool("ar"), "rcsD", Output(archive), File(result)]
    ctx.action(role="artifact", name=f"archive device code of {Path(link.output).name}", command=command)
    others = [library.path for library in link.libraries if not library.shared]
    others += [path for path in foreign_code.files if path.endswith(".a")]
    files = (os.path.join(".", path) for path in (os.path.relpath(archive), *others))
    again = Settings(libs=("-Wl,--start-group", *files, "-Wl,--end-group"), link_inputs=(str(archive),))
    return replace(link, settings=link.settings + again)


def _private_copy_flags(
    link: Link, rdc_units: Sequence[Unit], foreign_code: foreign.Foreign
) -> tuple[str, ...]:
    """Return the flags that keep apart the copies of an archive in several files of one process.

    Each copy has device variables of its own. If the loader bound one file's calls to another's functions,
    those would set variables that the first file's kernels do not read.
    """
    relocatable = {path for unit in rdc_units for path in unit.objects}
    twice = relocatable & _indirect_objects(link)
    archives = [library.path for library in link.libraries if not twice.isdisjoint(library.objects)]
    archives += sorted(path for path in foreign_code.indirect if path.endswith(".a"))
    flags = [f"-Wl,--exclude-libs,{os.path.basename(path)}" for path in archives]
    if link.kind in ("shared", "module") and (foreign_code.files or not relocatable.issubset(link.objects)):
        flags.append("-Wl,-Bsymbolic-functions")
    return tuple(flags)


def _check_registration(ctx: Context, link: Link) -> None:
    script = queries.script(Path(__file__).with_name("registration.py"))
    command = [*script, File(os.path.abspath(link.output))]
    ctx.action(role="check", name=f"check kernels of {Path(link.output).name}", command=command)

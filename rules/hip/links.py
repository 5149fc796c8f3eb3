"""Declares the device link of HIP's relocatable code, and the reports on what its kernels use."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcpy.api import ArgFile, Context, Error, File, Library, Link, Output, Settings, Unit, Word
from mcpy_rules.kit import foreign, queries

from . import rocm

_NAME = "device-link.o"
_SIGNS = foreign.Signs(relocatable=r"__CLANG_OFFLOAD_BUNDLE__hip(?:v\d)?-", linked=r"\.hip_fatbin\0")
_RUNTIME = r"^hip:|amdhip64|CHIP"


def link(ctx: Context, link: Link, archs: Sequence[str]) -> Link:
    """Return `link` with one device link in place of all its relocatable objects.

    `archs` are the build's architectures, which serve if all the relocatable code is foreign.
    """
    if link.kind == "interface" or (link.kind == "lib" and not (link.options.sealed or link.sealed)):
        return link
    units = [unit for unit in link.units if unit.rule == "hip" and is_relocatable(ctx, unit)]
    foreign_code = foreign.find(ctx, link, _SIGNS, launch="__hipPopCallConfiguration", runtime=_RUNTIME)
    # The device link's object holds its inputs' host code too. So a loose object that the build makes cannot
    # join, since the linker must take that object as well.
    loose = {path for path in foreign_code.files if not path.endswith(".a")}
    foreign_code = replace(
        foreign_code,
        files=tuple(path for path in foreign_code.files if path not in loose & foreign_code.unbuilt),
    )
    if not units and not foreign_code.files:
        return link
    if len({unit.archs for unit in units}) > 1:
        problem = "relocatable code that is linked together must have the same architectures"
        raise Error("accel-mismatch", problem, at=f"the target {link.target}", help="give it all one accel")
    rdc_objects = {path for unit in units for path in unit.objects}
    is_from_archives = bool(foreign_code.files) or not rdc_objects.issubset(link.objects)
    binds_itself = is_from_archives and link.kind not in ("bin", "test")
    result = _device_link(
        ctx, link, units, foreign_code, units[0].archs if units else archs, protect=binds_itself
    )

    taken = {path for path in loose - foreign_code.unbuilt if b".hip_fatbin\0" not in Path(path).read_bytes()}
    settings = replace(
        link.settings,
        libs=tuple(word for word in link.settings.libs if word not in taken),
        ldflags=tuple(word for word in link.settings.ldflags if word not in taken),
    )
    flags = ("-Wl,-Bsymbolic-functions",) if binds_itself else ()
    link = replace(link, settings=settings + Settings(ldflags=flags))

    indirect = {
        path for library in link.libraries if library.path in link.indirect_libs for path in library.objects
    }
    if (
        link.kind != "lib"
        and rdc_objects <= indirect
        and foreign_code.indirect.issuperset(foreign_code.files)
    ):
        return _link_on_demand(ctx, link, result, rdc_objects)
    unpacked = [
        library for library in link.libraries if library.whole or (link.kind == "lib" and not library.shared)
    ]
    rest = _not_replaced(
        rdc_objects, [*link.objects, *(path for library in unpacked for path in library.objects)]
    )
    libraries = tuple(library for library in link.libraries if library not in unpacked)
    return replace(link, objects=(result, *rest), libraries=libraries)


def is_relocatable(ctx: Context, unit: Unit) -> bool:
    return bool(unit.options.rdc or "-fgpu-rdc" in (*unit.options.flags, *ctx.env_words("HIPFLAGS")))


def _not_replaced(relocatable: set[str], objects: Sequence[str]) -> list[str]:
    """Return the `objects` that the device link does not replace.

    It replaces the relocatable objects, and the device link of a sealed archive.
    """
    return [path for path in objects if path not in relocatable and not path.endswith(f"/hip/{_NAME}")]


def _link_on_demand(ctx: Context, link: Link, result: str, rdc_objects: set[str]) -> Link:
    """Return `link` with the device link, `result`, in an archive.

    The link's shared libraries hold all the relocatable code, so the linker takes this copy only if they hide
    some of it.
    """
    replaced = [
        library
        for library in link.libraries
        if len(_not_replaced(rdc_objects, library.objects)) < len(library.objects)
    ]
    objects = (
        result,
        *dict.fromkeys(
            _not_replaced(rdc_objects, [path for library in replaced for path in library.objects])
        ),
    )
    archive, name = os.path.relpath(link.dir / "device-link.a"), Path(link.output).name
    # `ar` would add to an existing archive, so that is removed first.
    words: list[Word] = ["sh", "-c", 'rm -f "$0" && exec "$@"', Output(archive)]
    words += [ctx.tool("ar"), "qcsD", archive, ArgFile([*map(File, objects)])]
    ctx.action(role="artifact", name=f"archive device code of {name}", command=words)
    kept = [library for library in link.libraries if library not in replaced]
    libraries = [*kept, Library(archive, shared=False, whole=False, objects=objects)]
    return replace(link, libraries=tuple(replace(library, circular=True) for library in libraries))


def _device_link(
    ctx: Context,
    link: Link,
    units: Sequence[Unit],
    foreign_code: foreign.Foreign,
    archs: Sequence[str],
    *,
    protect: bool,
) -> str:
    name, linked, local = Path(link.output).name, link.dir / "linked.o", link.dir / _NAME
    words: list[Word] = [ctx.tool("hipcxx"), *rocm.offload(archs), *rocm.old_driver(ctx.tool("hipcxx"))]
    words += ["-fgpu-rdc", "--hip-link", "-r", "-no-hip-rt"]
    words += ["-O0", "-g"] if link.profile.device_debug == "full" else ["-O3"]
    # An older clang leaves the stack of the object that embeds the code unmarked, and so executable.
    words += ["-Qunused-arguments", "-Wl,-z,noexecstack", "-Wl,--force-group-allocation"]
    words += ["-o", Output(linked), ArgFile([File(path) for unit in units for path in unit.objects])]
    # clang would silently skip an object that lacks an architecture.
    needed = {arch: rf"BUNDLE__hip[\w-]*-{re.escape(arch)}\0" for arch in archs if arch.startswith("gfx")}
    ctx.action(
        role="artifact",
        name=f"device link {name}",
        command=foreign_code.adding_to(
            words, link.dir / "foreign", if_none=None if units else linked, needed=needed
        ),
        inputs=map(os.path.abspath, foreign_code.files),
        memory=3 << 30,
    )
    if protect:
        bound, script = link.dir / "bound.o", queries.script(Path(__file__).with_name("protect_symbols.py"))
        ctx.action(role="artifact", name=f"bind {name}", command=[*script, File(linked), Output(bound)])
        linked = bound
    # Every device link defines these two symbols. Making them local lets a program hold several.
    hide = ["objcopy", "-L", "__hip_fatbin", "-L", "__hip_gpubin_handle", File(linked), Output(local)]
    ctx.action(role="artifact", name=f"localise {name}", command=hide)
    measure(ctx, str(local), units, target=link.target)
    return str(local)


def measure(ctx: Context, file: str, units: Sequence[Unit], *, only: str = "", target: str = "") -> None:
    """Declare the action that reports the kernels in `file`, and checks them against their budgets.

    `file` is the object `only`, or the device link of `target`.
    """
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

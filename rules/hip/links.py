"""The device link of relocatable code, and the report on the kernels that come out of it."""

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
    """One device link over all the relocatable code. `archs` are the build's, if all of it is foreign."""
    if link.kind == "interface" or (link.kind == "lib" and not (link.options.sealed or link.sealed)):
        return link
    units = [unit for unit in link.units if unit.rule == "hip" and is_relocatable(ctx, unit)]
    theirs = foreign.find(ctx, link, _SIGNS, launch="__hipPopCallConfiguration", runtime=_RUNTIME)
    # The device link's object holds their host code too, so an object that the linker must take cannot join.
    loose = {path for path in theirs.files if not path.endswith(".a")}
    theirs = replace(theirs, files=tuple(path for path in theirs.files if path not in loose & theirs.unbuilt))
    if not units and not theirs.files:
        return link
    if len({unit.archs for unit in units}) > 1:
        problem = "relocatable code that is linked together must have the same architectures"
        raise Error("accel-mismatch", problem, at=f"the target {link.target}", help="give it all one accel")
    own = {path for unit in units for path in unit.objects}
    is_from_archives = bool(theirs.files) or not own.issubset(link.objects)
    binds_itself = is_from_archives and link.kind not in ("bin", "test")
    result = _device_link(ctx, link, units, theirs, units[0].archs if units else archs, protect=binds_itself)

    taken = {path for path in loose - theirs.unbuilt if b".hip_fatbin\0" not in Path(path).read_bytes()}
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
    if link.kind != "lib" and own <= indirect and theirs.indirect.issuperset(theirs.files):
        return _if_needed(ctx, link, result, own)
    unpacked = [
        library for library in link.libraries if library.whole or (link.kind == "lib" and not library.shared)
    ]
    rest = _others(own, [*link.objects, *(path for library in unpacked for path in library.objects)])
    libraries = tuple(library for library in link.libraries if library not in unpacked)
    return replace(link, objects=(result, *rest), libraries=libraries)


def is_relocatable(ctx: Context, unit: Unit) -> bool:
    return bool(unit.options.rdc or "-fgpu-rdc" in (*unit.options.flags, *ctx.env_words("HIPFLAGS")))


def _others(relocatable: set[str], objects: Sequence[str]) -> list[str]:
    """Those that the device link does not replace. It replaces that of a sealed archive too."""
    return [path for path in objects if path not in relocatable and not path.endswith(f"/hip/{_NAME}")]


def _if_needed(ctx: Context, link: Link, result: str, own: set[str]) -> Link:
    """Its shared libraries have all of the code. From an archive, it takes a copy only if they hide some."""
    replaced = [
        library for library in link.libraries if len(_others(own, library.objects)) < len(library.objects)
    ]
    objects = (
        result,
        *dict.fromkeys(_others(own, [path for library in replaced for path in library.objects])),
    )
    archive, name = os.path.relpath(link.dir / "device-link.a"), Path(link.output).name
    # `ar` would add to an archive that is there.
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
    theirs: foreign.Foreign,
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
    # clang passes over an object that lacks an architecture.
    needed = {arch: rf"BUNDLE__hip[\w-]*-{re.escape(arch)}\0" for arch in archs if arch.startswith("gfx")}
    ctx.action(
        role="artifact",
        name=f"device link {name}",
        command=theirs.adding_to(
            words, link.dir / "foreign", if_none=None if units else linked, needed=needed
        ),
        inputs=map(os.path.abspath, theirs.files),
        memory=3 << 30,
    )
    if protect:
        bound, script = link.dir / "bound.o", queries.script(Path(__file__).with_name("binding.py"))
        ctx.action(role="artifact", name=f"bind {name}", command=[*script, File(linked), Output(bound)])
        linked = bound
    # Every device link defines these two symbols. Making them local lets a program hold several.
    hide = ["objcopy", "-L", "__hip_fatbin", "-L", "__hip_gpubin_handle", File(linked), Output(local)]
    ctx.action(role="artifact", name=f"localise {name}", command=hide)
    measure(ctx, str(local), units, target=link.target)
    return str(local)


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

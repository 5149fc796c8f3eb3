"""AdaptiveCpp. Its `generic` target embeds LLVM IR, which its runtime compiles for the device."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from mcpy.api import Context, Error, Probe, Settings, Tool, Unit, Word
from mcpy_rules.kit import gnu, queries

PROGRAM = "acpp"
ARCH = "generic"
_SAMPLE = ["-O3", "-c", "sample.cpp"]


def compiler(ctx: Probe, acpp: Tool, root: Path) -> Tool:
    """Return the clang that `acpp` would run, with acpp's flags and with AdaptiveCpp's version number."""
    done = ctx.run([acpp, "--acpp-dryrun", f"--acpp-targets={ARCH}", *_SAMPLE])
    # The words are joined by spaces, and AdaptiveCpp's root may contain spaces too.
    program, *words = (word.replace("\0", str(root)) for word in done.stdout.replace(str(root), "\0").split())
    clang = ctx.which(program)
    if clang is None:
        problem = f"AdaptiveCpp at {root} compiles with {program}, which is not there"
        raise Error("tool-missing", problem, help="install the clang that it was built with")
    clang = gnu.describe(ctx, clang)
    version = re.search(r"AdaptiveCpp version: ([\d.]+)", ctx.run([acpp, "--acpp-version"]).stdout)
    plugins = (word.partition("=")[2] for word in words if word.startswith("-fplugin="))
    return replace(
        clang,
        args=tuple(word for word in words if word not in _SAMPLE and not word.startswith("-std=")),
        files=(*clang.files, *acpp.files, *(str(Path(path).resolve()) for path in plugins)),
        version=version[1] if version else "",
    )


def list_devices(ctx: Probe, root: Path) -> None:
    if lister := ctx.which(root / "bin/acpp-info"):
        mask = {name: ctx.env(name) for name in ["ACPP_VISIBILITY_MASK"] if ctx.env(name)}
        for name in re.findall(r"Found device: (.*)", queries.listing(ctx, [lister, "-l"], env=mask)):
            is_cpu = name.endswith("host device")
            ctx.device(name, "cpu" if is_cpu else "gpu", software=is_cpu)


def runtime(ctx: Context, root: Path) -> Settings:
    libraries = ctx.glob("lib{,64}/libacpp-{rt,common}.so", root)
    return Settings(
        libs=tuple(map(str, libraries)), run_paths=tuple(str(path.parent) for path in libraries[:1])
    )


def compile(ctx: Context, unit: Unit, clang: Tool) -> None:
    """Declare the unit's compiles. One pass serves the host and the devices, and no device link is needed."""
    words = [f"-std={unit.standard}", "-x", "c++", "-fPIC", *gnu.defines(unit), *gnu.includes(unit)]
    words += [*gnu.forced(unit), *gnu.host_pass(unit), *unit.options.host_flags, *unit.options.flags]
    command: list[Word] = [clang, *words, *ctx.env_words("CPPFLAGS")]
    gnu.compile(ctx, unit, command, reuse=gnu.reuse(ctx, unit, command), memory=1 << 30)

"""The command that compiles a `.cu` file, and the one that an editor is told instead."""

from __future__ import annotations

import os
import re

from mcpy.api import Context, Error, Tool, Unit

from . import archs, words
from .options import is_relocatable, uses_lto
from .toolkit import Toolkit

# What one compile of a template-heavy file can take.
MEMORY = 4 << 30

_OWN_BUSINESS = re.compile(
    r"--?(arch|code|gencode|gpu-\w+|generate-code|rdc|dc|dlto|relocatable-device-code)\b"
)


def compile(ctx: Context, unit: Unit, toolkit: Toolkit, nvcc: Tool) -> None:
    settings, options, profile = unit.settings, unit.options, unit.profile
    flags = [*options.flags, *ctx.env_words("CUDAFLAGS")]
    if "allow-unsupported-compiler" not in " ".join([*flags, *dict(toolkit.nvcc.env).values()]):
        toolkit.check_host(ctx.tool("cxx"))
    words.check_paths([*unit.sources, str(toolkit.root)])
    for flag in filter(_OWN_BUSINESS.match, flags):
        help = "choose architectures in the accel, and relocatable code with cuda.rdc or cuda.lto"
        ctx.warn(
            f"mcpy does not take account of the nvcc flag {flag}", at=f"the target {unit.target}", help=help
        )

    standard = f"-std={_standard(unit, toolkit)}"
    defines = [f"-D{define}" for define in settings.defines]
    includes = [f"-I{directory}" for directory in settings.include_dirs]
    includes += [word for directory in settings.system_include_dirs for word in ("-isystem", directory)]
    # The profile's `lto` stays off the host pass: with it, objects clash over their embedded code.
    host = [f"-O{profile.opt}", *["-g"] * profile.debug, *["-fPIC"] * unit.pic]
    host += [*(f"-fsanitize={name}" for name in profile.sanitize), *settings.host_flags, *options.host_flags]

    command = [standard, *archs.gencode(unit.archs, lto=uses_lto(unit))]
    command += ["--threads=2"] if len({archs.parse(name).level for name in unit.archs}) > 1 else []
    command += ["-rdc=true"] if is_relocatable(unit) else []
    command += [*words.preprocessing(defines), *words.preprocessing(includes), *words.to_host(host)]
    command += [*words.own(flags), *_repeatable(unit.object)]
    command += [] if unit.extension == ".cu" else ["-x", "cu"]
    command += ["-MD", "-MF", unit.depfile, "-c", unit.source, "-o", unit.object]

    editor = ["clang++", "-x", "cuda", f"--cuda-path={toolkit.root}", "--cuda-host-only"]
    editor += [
        "-Wno-unknown-cuda-version",
        standard,
        *["-fgpu-rdc"] * is_relocatable(unit),
        *defines,
        *includes,
    ]
    editor += [flag for flag in (*flags, *host) if flag.startswith(("-D", "-U", "-I"))]
    editor += ["-idirafter", _headers_for_clang(ctx), "-c", unit.source]
    search = [flag[2:] for flag in (*flags, *host) if flag.startswith("-I") and flag[2:]]
    ctx.compile(unit, [nvcc, *command], search=search, editor=editor, raw_depfile=True, memory=MEMORY)


def _repeatable(object: str) -> list[str]:
    """nvcc makes names unique from a random number, its temporary files and the source's absolute path."""
    path = [f"-Xcudafe=--orig_src_path_name={object}", f"-Xcicc=--orig_src_path_name,{object}"]
    return [f"-frandom-seed={object}", "--objdir-as-tempdir", *path]


def _standard(unit: Unit, toolkit: Toolkit) -> str:
    written: str = unit.options.standard or unit.standard
    standard = written.replace("gnu++", "c++").replace("++98", "++03")
    if standard not in toolkit.standards:
        raise Error(
            "cuda-standard",
            f"CUDA {toolkit.version} cannot compile {written}",
            at=f"the target {unit.target}",
            takes=", ".join(toolkit.standards),
            help=f'give device code a standard of its own: cuda.standard = "{toolkit.standards[-1]}"',
        )
    return standard


def _headers_for_clang(ctx: Context) -> str:
    """clang includes these whether or not the toolkit has them."""
    for name in ("curand_mtgp32_kernel.h", "texture_fetch_functions.h"):
        written = ctx.write(ctx.scratch / "editor" / name, "")
    return os.path.dirname(written)

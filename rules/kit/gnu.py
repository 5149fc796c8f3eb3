"""Compiler flags in gcc's spelling, which most other compilers accept too."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcpy.api import Context, Launch, Probe, Reuse, Tool, Unit, Word

from . import flags, harmless_flags

_WARNINGS = {"all": ["-Wall", "-Wextra"], "error": ["-Wall", "-Wextra", "-Werror"], "none": ["-w"]}
_DEVICE_DEBUG = {"lines": ["-O3", "-gline-tables-only"], "full": ["-O0", "-g"]}


def defines(unit: Unit) -> list[str]:
    return [f"-D{define}" for define in unit.settings.defines]


def includes(unit: Unit) -> list[str]:
    words = [f"-I{directory}" for directory in unit.settings.include_dirs]
    return words + [
        word for directory in unit.settings.system_include_dirs for word in ("-isystem", directory)
    ]


def forced(unit: Unit) -> list[str]:
    """Return the flags that include the `pch` header, and then the sources that `unity` has joined."""
    return [word for path in (*unit.settings.pch[-1:], *unit.joined) for word in ("-include", path)]


def host_pass(unit: Unit) -> list[str]:
    """Return the flags for a device compiler's host pass.

    LTO is left out: it merges objects, and the device images that they embed would clash.
    """
    profile = unit.profile
    words = [f"-O{profile.opt}"]
    if profile.debug:
        words.append("-g")
    if unit.pic:
        words.append("-fPIC")
    return [
        *words,
        *(f"-fsanitize={name}" for name in profile.sanitize),
        *visibility(unit),
        *renaming(unit),
        *warnings(unit),
        *unit.settings.host_flags,
    ]


def visibility(unit: Unit) -> list[str]:
    return [f"-fvisibility={name}" for name in unit.settings.visibility[-1:]]


def warnings(unit: Unit) -> list[str]:
    return [flag for level in unit.settings.warnings[-1:] for flag in _WARNINGS[level]]


def renaming(unit: Unit) -> list[str]:
    # A directory with `=` is skipped: gcc splits the flag at its last `=`, and clang at its first.
    return [
        f"-ffile-prefix-map={directory}={name}" for directory, name in unit.renamed if "=" not in directory
    ]


def compile(
    ctx: Context,
    unit: Unit,
    command: Sequence[Word],
    *,
    inputs: Iterable[str] = (),
    scans: Iterable[Sequence[Word]] = (),
    launchers: Mapping[str, Launch] | None = None,
    **options: Any,
) -> None:
    """Call `ctx.compile` for a compiler and its flags, adding the files and all that the flags imply."""
    words = flags.expanded(ctx, command)
    # Plain assembly is not preprocessed, so it has no depfile.
    files = ["-c", unit.source, "-o", unit.object] if unit.extension == ".s" else depfile_and_object(unit)
    if unit.joined and "editor" not in options:
        options["editor"] = [*_without_joined_sources(unit, command), "-c", unit.source]
    ctx.compile(
        unit,
        [*flags.without_depfile_flags(ctx, command), *files],
        inputs=[*inputs, *flags.files_read(ctx, words)],
        search=flags.searched(words),
        scans=[flags.without_depfile_flags(ctx, scan) for scan in scans],
        launchers={
            name: replace(terms, headers=flags.without_depfile_flags(ctx, terms.headers))
            for name, terms in (launchers or {}).items()
        },
        **options,
    )


def _without_joined_sources(unit: Unit, command: Sequence[Word]) -> list[str]:
    words = [part for word in command for part in (word.words if isinstance(word, Tool) else [str(word)])]
    joining = {place for n, word in enumerate(words) if word in unit.joined for place in (n - 1, n)}
    return [word for place, word in enumerate(words) if place not in joining]


def reuse(
    ctx: Context, unit: Unit, command: Sequence[Word], passes: Sequence[Sequence[Word]] = ()
) -> Reuse | None:
    """Return the terms on which this compile may be skipped, or None if its flags rule that out.

    A compiler that reads a source several times needs `passes`: a command like `command` for each pass.
    """
    tool = command[0] if isinstance(command[0], Tool) else None
    is_clang = not tool or tool.family != "gcc"
    words = flags.expanded(ctx, [*(tool.args if tool else ()), *command[1:]])
    words = [word for word in flags.without_depfile_flags(ctx, words) if isinstance(word, str)]
    needed_precision = harmless_flags.precision_for(words, is_clang=is_clang)
    if needed_precision is None:
        return None
    # clang leaves the macros in pragmas unexpanded, so `-dD` must keep their definitions in the text.
    extra = [*(["-Qunused-arguments", "-dD"] if is_clang else []), "-E", unit.source]
    # A single pass can write the depfile too.
    extra += [] if passes else ["-MD", "-MF", unit.depfile, "-MT", unit.object]
    uncounted_flags = [
        word for word in words if word.startswith(("-D", "-U", "-I", "-Wa,--MD,")) and len(word) > 2
    ]
    return Reuse(
        passes=[
            [*flags.without_depfile_flags(ctx, step), *extra, "-o", f"{unit.scratch}/{number}.ii"]
            for number, step in enumerate(passes or [command])
        ],
        uncounted=[*uncounted_flags, *includes(unit), unit.object, unit.depfile],
        precision=needed_precision,
        positional=harmless_flags.POSITIONAL_IN_CLANG if is_clang else harmless_flags.POSITIONAL,
        plain_pragmas=harmless_flags.PLAIN_PRAGMAS,
    )


def launchers(command: Sequence[Word]) -> dict[str, Launch]:
    """Return the terms on which ccache and sccache may run this compile.

    The compiler must list its headers when given `-M`.
    """
    is_clang = isinstance(command[0], Tool) and command[0].family == "clang"
    refusals = [_launcher_refusal(word, is_clang) for word in command if isinstance(word, str)]
    refusal = next(filter(None, refusals), "")
    words = [word for word in command if not (isinstance(word, str) and Unit.object in word)]
    # A cached result would lack the assembler's depfile.
    terms = Launch(
        without=[word for word in command if isinstance(word, str) and word.startswith("-Wa,--MD,")],
        refusal=refusal,
    )
    listing = replace(terms, headers=[*words, "-M"])
    # sccache hashes the preprocessed text, and clang's text lacks the macros that pragmas use.
    return {"ccache": listing, "sccache": listing if is_clang else terms}


def _launcher_refusal(flag: str, is_clang: bool) -> str:
    if is_clang and flag.startswith(("-frecord-", "-grecord-")):
        return f"{flag} would record the launcher's own flags"
    return f"{flag} means another thing on another machine" if flag.endswith("=native") else ""


def depfile_and_object(unit: Unit) -> list[str]:
    return ["-MD", "-MF", unit.depfile, "-c", unit.source, "-o", unit.object]


def clang_passes(unit: Unit, host_flags: Sequence[str]) -> list[str]:
    """Return the flags for a clang that compiles host and device code in one command.

    Only the `debug` profile leaves device code unoptimised.
    """
    for_host = [flag for flag in host_pass(unit) if flag not in warnings(unit)]
    host = (word for flag in (*for_host, *host_flags) for word in ("-Xarch_host", flag))
    device = _DEVICE_DEBUG.get(unit.profile.device_debug, ["-O1" if unit.profile.quick else "-O3"])
    return [*defines(unit), *includes(unit), *forced(unit), *warnings(unit), *device, *host]


def scan(unit: Unit) -> list[str]:
    """Return the flags that print a depfile rule for a device pass.

    The compile's own depfile covers only the host pass.
    """
    return ["-w", "-M", "-MT", unit.object, unit.source]


def newest_clang(name: str, oldest: int) -> list[str]:
    return [*(f"{name}-{major}" for major in range(30, oldest - 1, -1)), name]


def describe(ctx: Probe, tool: Tool, *words: str) -> Tool:
    """Return the clang-like compiler `tool` with its version, its header directories and its real path."""
    real = Path(tool.path).resolve()
    # Run it from its real directory, where it finds the linker and other tools of its own version.
    # Keep the name that it was found by, since `clang++` links the C++ library and `clang` does not.
    beside = real.with_name(re.sub(r"-\d+$", "", Path(tool.path).name))
    tool = replace(tool, path=str(beside)) if ctx.exists(beside) else tool
    output = ctx.run([tool, *words, "-x", "c++", "-fsyntax-only", "-v", os.devnull]).stderr
    places = re.findall(
        r"^ (/[^\n]*)$", "".join(re.findall(r"(?s)starts here:(.*?)End of", output)), re.MULTILINE
    )
    version = re.search(r"(?:version|Compiler) (\d+[.\d]*)", output)
    variables = tuple(pair for pair in ctx.tool("cxx").env if pair[0] not in dict(tool.env))
    search = tuple(dict.fromkeys(map(os.path.normpath, places)))
    return replace(tool, version=version[1] if version else "", search=search, env=tool.env + variables)

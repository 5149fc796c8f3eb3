"""Finds gcc or clang, and asks it for its version, its programs and its search paths."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mcpy.api import Probe, Tool

from . import linkers

_PATH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH")
VARIABLES = (*_PATH_VARIABLES, "GCC_EXEC_PREFIX", "SOURCE_DATE_EPOCH", "CCC_OVERRIDE_OPTIONS", "LD_RUN_PATH")
_INSTALLATION = re.compile(r"^(?:COMPILER_PATH|LIBRARY_PATH|COLLECT_LTO_WRAPPER)=.*$", re.MULTILINE)
_CHANGES_SEARCH = re.compile(
    r"-(i(?!nclude|macros|system(?!-)|quote|dirafter)|cxx-isystem|stdlib|B|Wp,-(?![DUM])|Xpreprocessor|Xclang|target"
    r"|-?specs|-(sysroot|gcc-|target|config|include-(prefix|with|directory)))"
)
_WITH_VALUE = (
    *(
        "-iprefix",
        "-iwithprefix",
        "-iwithprefixbefore",
        "-isysroot",
        "-iwithsysroot",
        "-imultilib",
        "-isystem-after",
    ),
    *(
        "-cxx-isystem",
        "-B",
        "-Xpreprocessor",
        "-Xclang",
        "-target",
        "-specs",
        "--specs",
        "--sysroot",
        "--config",
    ),
    *("--include-directory", "--include-directory-after", "--include-prefix", "--include-with-prefix"),
)
_VERSION_MACROS = {
    "clang": ("__clang_major__", "__clang_minor__", "__clang_patchlevel__"),
    "gcc": ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"),
}


class Compiler(NamedTuple):
    tool: Tool
    # These come from CPPFLAGS, and from CFLAGS or CXXFLAGS.
    flags: tuple[str, ...]
    library_dirs: tuple[str, ...]
    linker: linkers.Linker
    glibc: str
    # An archiver needs this plugin to read gcc's LTO objects. The path is empty for clang.
    plugin: str


class Binutils(NamedTuple):
    assembler: tuple[str, ...]
    linker: linkers.Linker
    library_dirs: tuple[str, ...]


def find(
    ctx: Probe, tool: Tool | None, language: str, flags: str, known: dict[tuple[str, ...], Binutils]
) -> Compiler | None:
    if tool is None:
        return None
    # Relative paths in these variables start from the caller's directory, but commands run in the project's.
    paths = {name: os.pathsep.join(map(str, ctx.env_paths(name))) for name in _PATH_VARIABLES}
    tool = replace(tool, env=tuple((name, paths.get(name) or value) for name, value in tool.env))
    answer = ctx.run(
        [tool, "-x", language, "-E", "-dM", "-v", "-include", "limits.h", os.devnull], env=dict(tool.env)
    )
    macros = dict(re.findall(r"^#define (\w+) (\d+)$", answer.stdout, re.MULTILINE))
    family = "clang" if "__clang__" in macros else "gcc"
    version = ".".join(macros.get(name, "0") for name in _VERSION_MACROS[family])
    if family == "clang":
        # clang names its own headers relative to its directory, with `..`. ninja removes `..` without
        # following symbolic links, so that directory must be a real one.
        program = Path(tool.path)
        tool = replace(tool, path=str(program.parent.resolve() / program.name))

    # A change to a program that the driver runs, such as cc1plus, must rebuild too.
    subprograms = re.findall(
        r'^(?:COLLECT_GCC=| "?)([^"\n]+?)"?(?:$| -E | -cc1 )', answer.stderr, re.MULTILINE
    )
    # gcc and g++ of one installation share an assembler, a linker and libraries, so only one is asked.
    installation = (*_INSTALLATION.findall(answer.stderr), *tool.args)
    if family != "gcc" or installation not in known:
        known[installation] = _binutils(ctx, tool)
    binutils = known[installation]
    files = (*tool.files, *_files(ctx, subprograms), *binutils.assembler)
    search = _parse_search_dirs(answer.stderr)
    plugins = (os.path.normpath(f"{path}/../liblto_plugin.so") for path in subprograms if "/cc1" in path)
    return Compiler(
        tool=replace(tool, files=tuple(dict.fromkeys(files)), family=family, version=version, search=search),
        flags=(*ctx.env_words("CPPFLAGS"), *ctx.env_words(flags)),
        library_dirs=binutils.library_dirs,
        linker=binutils.linker,
        glibc=".".join(macros[name] for name in ("__GLIBC__", "__GLIBC_MINOR__") if name in macros),
        plugin=next(filter(ctx.exists, plugins), ""),
    )


def search_changing_flags(words: Sequence[str]) -> tuple[str, ...]:
    """Return the flags, with their values, that change the header search in ways only the compiler knows."""
    moving = [bool(_CHANGES_SEARCH.match(word)) for word in words]
    takes_value = [is_moving and word in _WITH_VALUE for word, is_moving in zip(words, moving, strict=True)]
    return tuple(word for n, word in enumerate(words) if moving[n] or (n and takes_value[n - 1]))


def searched_with(ctx: Probe, tool: Tool, language: str, words: Sequence[str]) -> tuple[str, ...]:
    """Ask the compiler for the directories that it searches for headers under the flags in `words`."""
    answer = ctx.run([tool, *words, "-x", language, "-E", "-v", os.devnull], env=dict(tool.env), check=False)
    return tuple(dict.fromkeys([*tool.search, *_parse_search_dirs(answer.stderr)]))


def _parse_search_dirs(output: str) -> tuple[str, ...]:
    searched = output.partition("search starts here:")[2].partition("End of search list")[0]
    places = re.findall(r"^ (.+)$", searched, re.MULTILINE)
    places += re.findall(r'^ignoring nonexistent directory "(.+)"$', output, re.MULTILINE)
    return tuple({spell(place): 0 for place in places for spell in (os.path.normpath, os.path.realpath)})


def _binutils(ctx: Probe, tool: Tool) -> Binutils:
    assembler = ctx.run([tool, "-print-prog-name=as"], check=False).stdout.strip()
    listed = re.findall(
        r"^libraries: =?(.*)$", ctx.run([tool, "-print-search-dirs"], check=False).stdout, re.M
    )
    directories = (os.path.realpath(path) for line in listed for path in line.split(os.pathsep))
    return Binutils(_files(ctx, [assembler]), linkers.find(ctx, tool), tuple(dict.fromkeys(directories)))


def _files(ctx: Probe, programs: list[str]) -> tuple[str, ...]:
    return tuple(file for name in programs if name and (found := ctx.which(name)) for file in found.files)

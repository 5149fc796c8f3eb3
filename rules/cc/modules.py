"""C++ modules: how gcc and clang scan for them, are told of them, and find the standard library's."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mcpy.api import Context, Error, Modules, Tool, Unit, Word
from mcpy_rules.kit import flags

EXTENSIONS = (".cppm", ".ixx", ".ccm", ".cxxm")

# These are the first versions that can scan for modules.
_OLDEST = {"gcc": 14, "clang": 17}
_BEFORE_MODULES = re.compile(r"-std=\w+\+\+(98|0.|1.)")
_TAKES_VALUE = re.compile(r"-([DUIx]|i[a-z]+|X\w+|mllvm|target|-param|-sysroot)")
# A module keeps these flags, whoever imports it. Any other flag may change what the language or its library
# means, so it belongs to the dialect, which the importer decides.
_OWN = re.compile(
    r"-[DU](?! ?_GLIBCXX_| ?_LIBCPP_).*|-(I|isystem|iquote|idirafter|include|imacros|W(?!p,)|g|pedantic).*"
    r"|-(w|pipe|O[0-3szg]?|x .*)|-f(no-)?(PIC|pic|PIE|pie|permissive|(function|data)-sections"
    r"|omit-frame-pointer|(lto|visibility|random-seed|diagnostics|color|constexpr|template|bracket|\w+-prefix-map).*)",
    re.DOTALL,
)


class Library(NamedTuple):
    """The standard library's modules: their sources by name, and the include directories that they need."""

    sources: dict[str, str]
    include_dirs: list[str]


def can_import(words: Sequence[str]) -> bool:
    return not _BEFORE_MODULES.fullmatch(_standard(words))


def check(unit: Unit, compiler: Tool, words: Sequence[str]) -> None:
    files = ", ".join(unit.sources[:3]) + (", …" if unit.sources[3:] else "")
    if int(compiler.version.partition(".")[0]) < (oldest := _OLDEST[compiler.family]):
        raise Error(
            "module-unsupported",
            f"{unit.target} uses modules, and this compiler is too old for them",
            at=files,
            needs=f"{compiler.family} {oldest} or later",
            found=f"{compiler.family} {compiler.version} ({compiler.path})",
            help='pin gcc = "15" under [toolkits], or set CXX to a newer compiler, such as clang++-19',
        )
    if not can_import(words):
        problem = f"{unit.target} uses modules, and {_standard(words).removeprefix('-std=')} has none"
        raise Error("module-unsupported", problem, at=files, help='set standard = "c++20" under [package]')


def map_flags(unit: Unit, compiler: Tool) -> list[str]:
    """Return the flags that give a compile its module map."""
    if compiler.family == "gcc":
        return ["-fmodules-ts", f"-fmodule-mapper={unit.module_map}", "-Mno-modules", "-x", "c++"]
    return ["-x", "c++", f"@{unit.module_map}"]


def terms(
    ctx: Context, unit: Unit, compiler: Tool, words: Sequence[str], known: dict[object, Library]
) -> Modules:
    """Return the `Modules` for a compile with the flags in `words`.

    `known` caches the standard library's modules for each compiler and dialect.
    """
    own, dialect = _split([str(word) for word in flags.without_depfile_flags(ctx, words)], compiler)
    # `-O` is in the dialect only so that the standard library's inline code is optimised and checked as the
    # profile asks.
    dialect.append(f"-O{unit.profile.opt}")
    if (key := (compiler, *dialect)) not in known:
        known[key] = _library(ctx, compiler, dialect)
    library = known[key]
    depfile = ["-MD", "-MF", unit.depfile, "-MT", unit.object]
    include_flags = [word for directory in library.include_dirs for word in ("-isystem", directory)]
    scan: list[Word]
    if compiler.family == "gcc":
        own.append("-fno-canonical-system-headers")
        p1689 = ["-fdeps-format=p1689r5", f"-fdeps-file={unit.object}", f"-fdeps-target={unit.object}"]
        scan = [compiler, *own, "-fmodules-ts", "-w", *p1689, "-M", *depfile[1:], "-x", "c++", unit.source]
        interface_flags = [*map_flags(unit, compiler), "-fmodule-only", *depfile, "-c", unit.source]
        provides = imports = "{name} {file}"
        dates = r"time: [\d/]+ [\d:]+"
        advice = "gcc has it from version 15"
    else:
        scan = [_scanner(ctx, compiler), "-format=p1689", "-o", unit.object, "--", compiler, *own]
        scan += [*depfile, "-x", "c++", "-c", unit.source, "-o", unit.object]
        interface_flags = [*map_flags(unit, compiler), "-Qunused-arguments", *depfile]
        interface_flags += ["--precompile", unit.source, "-o", unit.object]
        provides, imports = "-x c++-module -fmodule-output={file}", "-fmodule-file={name}={file}"
        dates = ""
        advice = "install libc++ with its modules, and add -stdlib=libc++ to CXXFLAGS or to `cxxflags`"
    return Modules(
        scan=scan,
        interface_only=[compiler, *own, *interface_flags],
        dialect=dialect,
        provides=provides,
        imports=imports,
        dates=dates,
        standard=library.sources,
        standard_command=[compiler, "-w", *include_flags, *interface_flags],
        standard_editor=[*compiler.words, "-w", *include_flags, "-x", "c++-module", "-c", unit.source],
        help=dict.fromkeys(("std", "std.compat"), f"this C++ library has no such module: {advice}"),
        unseen="see that it has `export module {name};`, and a module's extension or else cc.modules = true",
    )


def _standard(words: Sequence[str]) -> str:
    return [word for word in words if word.startswith("-std=")][-1]


def _split(words: Sequence[str], compiler: Tool) -> tuple[list[str], list[str]]:
    """Split `words` into the flags that are a module's own and the flags of its dialect."""
    own: list[str] = []
    dialect = [_standard(words)]
    remaining = (word for word in words if not word.startswith("-std="))
    for word in remaining:
        flag = [word, *itertools.islice(remaining, 1)] if _TAKES_VALUE.fullmatch(word) else [word]
        # Only clang needs a module and its importer to agree on `-pthread`.
        is_own = _OWN.fullmatch(" ".join(flag)) or (word == "-pthread" and compiler.family == "gcc")
        (own if is_own else dialect).extend(flag)
    return own, dialect


def _scanner(ctx: Context, compiler: Tool) -> Tool:
    """Find the clang-scan-deps of the compiler's version, preferably beside the compiler's real path."""
    major = compiler.version.partition(".")[0]
    beside = Path(compiler.path).resolve().with_name("clang-scan-deps")
    for name in (beside, f"clang-scan-deps-{major}"):
        if found := ctx.which(name):
            return found
    problem = f"modules need clang-scan-deps, which is not beside {compiler.path}"
    raise Error("tool-missing", problem, help=f"install clang-tools-{major}")


def _library(ctx: Context, compiler: Tool, dialect: Sequence[str]) -> Library:
    def output(*words: str) -> str:
        return ctx.run([compiler, *dialect, *words], env=dict(compiler.env), check=False).stdout

    is_libcxx = compiler.family == "clang" and "_LIBCPP_VERSION" in output(
        "-x", "c++", "-E", "-dM", "-include", "version", os.devnull
    )
    listing = output(f"-print-file-name={'libc++' if is_libcxx else 'libstdc++'}.modules.json").strip()
    if not os.path.isabs(listing) or not ctx.exists(listing):
        return Library({}, [])

    def place(path: str) -> str:
        return os.path.realpath(os.path.join(os.path.dirname(listing), path))

    modules = sorted(json.loads(ctx.read(listing))["modules"], key=lambda module: module["logical-name"])
    searched = (module.get("local-arguments", {}).get("system-include-directories", ()) for module in modules)
    sources = {module["logical-name"]: place(module["source-path"]) for module in modules}
    return Library(
        {name: path for name, path in sources.items() if ctx.exists(path)},
        list(dict.fromkeys(place(path) for paths in searched for path in paths)),
    )

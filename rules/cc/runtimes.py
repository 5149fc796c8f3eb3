"""The runtime libraries that a compiler links implicitly, such as libstdc++."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcpy.api import Context, Link, Settings

from .compilers import Compiler

_STDCXX, _GCC = "libstdc++.so.6", "libgcc_s.so.1"


def for_users(ctx: Context, link: Link, compiler: Compiler, pinned: Sequence[str], *, is_cxx: bool) -> Link:
    """Return `link` with the flags and runtime libraries that an installed library's users must link.

    Those users may link with another compiler. `pinned` has the directories of a pinned compiler's libraries,
    which may be newer than the system's.
    """
    flags = [f"-fsanitize={name}" for name in link.profile.sanitize]
    # gcc recognises its own intermediate code in an archive, but clang must be told.
    if (
        link.profile.lto
        and compiler.tool.family == "clang"
        and any(library.objects for library in link.libraries)
    ):
        flags.append("-flto")
    added = Settings(ldflags=tuple(flags))
    if is_cxx:
        command = [*compiler.flags, *chosen_library(link), "-###", os.devnull]
        output = ctx.run([compiler.tool, *command], check=False).stderr
        for name in dict.fromkeys(re.findall(r'[ "]-l(stdc\+\+|c\+\+\w*|m)(?=[ "])', output)):
            pinned_copy = [
                path for directory in pinned if ctx.exists(path := os.path.join(directory, f"lib{name}.so"))
            ][:1]
            added += Settings(
                libs=tuple(pinned_copy) or (name,), run_paths=tuple(map(os.path.dirname, pinned_copy))
            )
    return replace(link, settings=link.settings + added)


def for_wheel(ctx: Context, link: Link, compiler: Compiler, *, is_pinned: bool) -> list[str]:
    words = [] if link.profile.debug else ["-Wl,--strip-debug"]
    if not is_pinned:
        return words
    # A pinned compiler's C++ library is newer than other machines', so it is linked statically. Its symbols
    # are hidden, because the process may also load the machine's own copy.
    words += ["-static-libstdc++", "-Wl,--exclude-libs,libstdc++.a", "-Wl,--gc-sections"]
    # conda's gcc adds a run path to its own directory, unless it is given other specs.
    specs = ctx.run([compiler.tool, "-print-file-name=specs"]).stdout.strip()
    if found := os.path.isabs(specs) and re.search(r"\*link_command:\n(.+\n?)+", ctx.read(specs)):
        text = re.sub(r"%\{!static:-rpath [^}]*\}", "", found[0])
        words.append(f"-specs={os.path.relpath(ctx.write(ctx.scratch / 'wheel.specs', text + os.linesep))}")
    return words


def use_newer_libstdcxx(ctx: Context, compiler: Compiler, directory: Path, settings: Settings) -> Settings:
    """Return `settings` changed to link and load the newer of two copies of gcc's runtime libraries.

    One copy is the compiler's, and `directory` may hold another.
    """
    in_directory = directory / _STDCXX
    if not in_directory.exists():
        return settings
    of_compiler = Path(ctx.run([compiler.tool, f"-print-file-name={_STDCXX}"]).stdout.strip())
    if of_compiler.is_file() and _release(of_compiler) > _release(in_directory):
        # A run path to the compiler's whole directory would hide other libraries in `directory`.
        for path in filter(Path.exists, (of_compiler, of_compiler.with_name(_GCC))):
            ctx.symlink(ctx.scratch / "runtime" / path.name, path)
        return Settings(run_paths=(str(ctx.scratch / "runtime"),)) + settings
    # These files are named before the compiler's, and so replace them: the linker reads one library of each
    # name.
    files = [str(path) for path in (in_directory, directory / _GCC) if path.exists()]
    return settings + Settings(libs=("-Wl,--push-state,--as-needed", *files, "-Wl,--pop-state"))


def _release(library: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\.(\d+)", library.resolve().name)]


def chosen_library(link: Link) -> list[str]:
    """Return the `-stdlib=` flag, if any, with which the link's sources were compiled."""
    return [flag for unit in link.units for flag in unit.settings.cxxflags if flag.startswith("-stdlib=")][:1]


def names_shared(settings: Settings) -> bool:
    """Whether `settings` may link a shared library by its path, or from a `-L` directory."""
    words = (*settings.ldflags, *settings.libs)
    static = "-static" in words or "-static-pie" in words
    return not static and any(re.search(r"^-L|/.*\.so\b", word) for word in words)

"""The linker behind a compiler, and the files that a link's flags lead it to."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from mcpy.api import Context, Probe, Tool
from mcpy_rules.kit import flags

_CHOOSES_LINKER = ("-fuse-ld=", "--ld-path=", "-B")
# Each of these flags names a file that some linkers search for, or leave out of their depfile.
_READS = (
    *("--version-script", "-version-script", "--dynamic-list", "-dynamic-list"),
    *("--retain-symbols-file", "--export-dynamic-symbol-list", "--just-symbols", "-R"),
    *("--symbol-ordering-file", "--section-ordering-file", "--call-graph-ordering-file"),
)
_INCLUDE = re.compile(r'\bINCLUDE\s+"?([^\s";]+)')


class Linker(NamedTuple):
    files: tuple[str, ...]
    # Whether the linker takes `--dependency-file`, as GNU's linkers do from 2.35 and LLVM's from 12.
    lists_files: bool


def choice_flags(words: Sequence[str]) -> tuple[str, ...]:
    """Return the flags in `words` that can make a compiler run another linker."""
    return tuple(flag + value for flag in _CHOOSES_LINKER for value in flags.values(words, flag))


def find(ctx: Probe, compiler: Tool, choice: Sequence[str] = ()) -> Linker:
    # clang prints the default linker's path whatever `-fuse-ld` says, so the chosen linker is asked for by
    # name.
    names = [*flags.values(choice, "--ld-path="), *reversed(flags.values(choice, "-fuse-ld=")), ""]
    path = names[0]
    if "/" not in path:
        name = f"ld.{path}" if path else "ld"
        path = ctx.run([compiler, *choice, f"-print-prog-name={name}"], check=False).stdout.strip()
    linker = ctx.which(os.path.abspath(path) if "/" in path else path) if path else None
    if linker is None:
        return Linker((), lists_files=False)
    return Linker(linker.files, "--dependency-file" in ctx.run([linker, "--help"], check=False).stdout)


def named_files(ctx: Context, words: Sequence[str], system_dirs: Sequence[str]) -> list[str]:
    """Return the libraries and linker scripts that the flags in `words` name.

    Every candidate path is watched, since no linker lists the places where it found nothing.
    """
    split = [part for word in words for part in (word.split(",")[1:] if word.startswith("-Wl,") else [word])]
    split = flags.expanded(ctx, [word for word in split if word != "-Xlinker"])
    user_dirs = flags.values(split, "-L", "--library-path=")
    names = [
        [name[1:]] if name[:1] == ":" else [f"lib{name}.so", f"lib{name}.a"]
        for name in flags.values(split, "-l", "--library=")
    ]
    places = [
        os.path.join(place, name)
        for choices in names
        for place in (*user_dirs, *system_dirs)
        for name in choices
    ]
    places += [
        os.path.join(place, name) for name in flags.values(split, *_READS) for place in ("", *user_dirs)
    ]
    scripts = flags.values(split, "-T", "--script")
    for script in scripts:
        candidates = [os.path.join(place, script) for place in ("", *user_dirs)]
        places += candidates
        # GNU's linker lists an included script by its bare name, and not by where it found it.
        for path in _existing(ctx, candidates):
            scripts += [name for name in _INCLUDE.findall(flags.text_of(ctx, path)) if name not in scripts]
    places += [word for word in split if word[:1] != "-" and (word.endswith((".a", ".o")) or ".so" in word)]
    return _existing(ctx, places)


def _existing(ctx: Context, places: Sequence[str]) -> list[str]:
    """Return the `places` that are existing files outside the build directory.

    The build's own files are left out, because their placeholders make them inputs before they exist.
    """
    outside = (path for path in map(os.path.abspath, places) if not path.startswith(f"{ctx.build_dir}/"))
    return [path for path in outside if ctx.exists(path) and os.path.isfile(path)]

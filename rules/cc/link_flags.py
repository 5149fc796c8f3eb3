"""The words of a link command that name its libraries and its run paths."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import groupby

from mcpy.api import Context, File, Library, Link, Settings

from . import runtimes


def run_paths(ctx: Context, link: Link, toolkit_dirs: Sequence[str]) -> tuple[str, ...]:
    """Return the directories in which the linked file finds its shared libraries."""
    here = os.path.dirname(link.output)
    places = [os.path.dirname(library.path) for library in link.libraries if library.shared]
    outside = (*link.settings.run_paths, *toolkit_dirs)
    # `mcpy install` may copy outside libraries to `lib`, and people copy them to beside a module.
    places += [str(ctx.build_dir / "lib")] if outside or runtimes.names_shared(link.settings) else []
    places += [here] if places and link.kind == "module" else []
    return (*(f"$ORIGIN/{os.path.relpath(place, here)}" for place in places), *outside)


def for_libraries(libraries: Sequence[Library], settings: Settings) -> list[str]:
    words: list[str] = []
    for circular, run in groupby(libraries, lambda library: library.circular):
        for together in [list(run)] if circular else ([library] for library in run):
            words += _library_words(together)
    words += settings.ldflags
    words += [name if "/" in name or name[0] == "-" else f"-l{name}" for name in settings.libs]
    return words + [word for path in dict.fromkeys(settings.run_paths) for word in to_linker("-rpath", path)]


def _library_words(libraries: Sequence[Library]) -> list[str]:
    """Return the linker arguments for one library, or for a group of archives that need each other."""
    words: list[str] = []
    for library in libraries:
        file = File(library.path)
        words += ["-Wl,--whole-archive", file, "-Wl,--no-whole-archive"] if library.whole else [file]
    if libraries[0].circular:
        words = ["-Wl,--start-group", *words, "-Wl,--end-group"]
    if len(words) > 1 and os.path.isabs(libraries[0].path):
        # These libraries are installed. Their users' tools sort flags apart from files, but cannot split a
        # word.
        return [",".join(["-Wl", *(word.removeprefix("-Wl,") for word in words)])]
    return words


def to_linker(flag: str, value: str) -> list[str]:
    return ["-Xlinker", flag, "-Xlinker", value] if "," in value else [f"-Wl,{flag},{value}"]

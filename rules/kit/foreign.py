"""The archives and objects in a link that no pack compiled, and the relocatable device code in them."""

from __future__ import annotations

import functools
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcpy.api import Context, Error, Link, Tool, Word

from . import flags, relocatable_objects
from .relocatable_objects import Signs

__all__ = ["Foreign", "Signs", "find"]

_STATIC, _DYNAMIC = ("-Bstatic", "-static", "-dn", "-non_shared"), ("-Bdynamic", "-dy", "-call_shared")
_search_dirs: dict[Tool, list[str]] = {}


@dataclass(frozen=True)
class Foreign:
    """The foreign files of one link that hold, or may hold, relocatable code of one backend."""

    signs: Signs
    # This is the host compiler.
    compiler: Tool
    files: tuple[str, ...] = ()
    # The build makes these files, so their contents are not known yet.
    unbuilt: frozenset[str] = frozenset()
    # The user has named these files for the device link, even if they hold a device link already.
    named: frozenset[str] = frozenset()
    # These files are also linked into one of this link's shared libraries.
    indirect: frozenset[str] = frozenset()

    @property
    def needs_device_link(self) -> bool:
        if self.unbuilt or self.named:
            return True
        linked = {name for path in self.files for name in _matches(path, self.signs.linked)}
        return any(_matches(path, self.signs.relocatable) - linked for path in self.files)

    def adding_to(
        self,
        command: Sequence[Word],
        directory: Path,
        *,
        if_none: Path | None = None,
        needed: Mapping[str, str] | None = None,
    ) -> list[Word]:
        """Wrap `command` so that the relocatable objects in `files` are appended to it when it runs.

        The action must have `files` among its inputs. `needed` maps each architecture to a pattern that every
        object must match. If no object is found and `if_none` is given, that path becomes an empty object,
        and the command does not run.
        """
        if not self.files:
            return list(command)
        compile_empty = [*self.compiler.words, "-x", "c", "-c", os.devnull, "-o"]
        arguments = {
            "files": self.files,
            "named": sorted(self.named),
            "signs": self.signs,
            "needed": needed or {},
            "directory": os.path.relpath(directory),
            "if_none": [*compile_empty, os.path.relpath(if_none)] if if_none else [],
        }
        module = relocatable_objects.__name__
        bootstrap = f"import sys; sys.path[:] = {sys.path[1:]!r}; from {module} import main; main()"
        return [sys.executable, "-c", bootstrap, json.dumps(arguments), *command]


def find(
    ctx: Context, link: Link, signs: Signs, *, launch: str, runtime: str, named: Sequence[str] = ()
) -> Foreign:
    """Return the foreign files of `link` that hold, or may hold, a backend's relocatable code.

    `launch` is a symbol that the backend's kernel launches need. `named` has the base names of files that
    always count. A file that is yet to be built counts if the link has the backend's runtime, that is, if an
    offer or a word of the link matches `runtime`. Without the runtime, its kernels could not be linked.
    """
    words = [*link.settings.ldflags, *ctx.env_words("LDFLAGS"), *link.settings.libs]
    compiled = {path for unit in link.units for path in unit.objects}
    archive_of = {path: library.path for library in link.libraries for path in library.objects}
    made = [
        path
        for path in (*link.objects, *archive_of)
        if path not in compiled and not _is_from_a_pack(ctx, path)
    ]
    candidates = {path: archive_of.get(path, path) for path in made} | dict(_named_files(ctx, link, words))
    has_runtime = any(re.search(runtime, word) for word in (*link.offers, *words))

    files: dict[str, str] = {}
    unbuilt = set()
    for path in candidates:
        is_named = os.path.basename(path) in named
        if os.path.abspath(path).startswith(f"{ctx.build_dir}/"):
            if has_runtime or is_named:
                unbuilt.add(files.setdefault(os.path.abspath(path), path))
        elif re.search(runtime, os.path.basename(path)) or not os.path.isfile(path):
            continue
        elif _is_relocatable(ctx, link, path, signs, launch) or is_named:
            files.setdefault(os.path.realpath(path), path)
    return Foreign(
        signs,
        ctx.tool("cxx"),
        tuple(files.values()),
        frozenset(unbuilt),
        frozenset(path for path in files.values() if os.path.basename(path) in named),
        frozenset(path for path in files.values() if candidates[path] in link.indirect_libs),
    )


def _is_from_a_pack(ctx: Context, path: str) -> bool:
    """Whether a pack made `path`, as it does the device link of a sealed archive.

    A manifest's actions write outside `obj/`.
    """
    return os.path.abspath(path).startswith(f"{ctx.build_dir}/obj/")


def _is_relocatable(ctx: Context, link: Link, path: str, signs: Signs, launch: str) -> bool:
    for file in relocatable_objects.files_of(path):
        ctx.watch(os.path.abspath(file))
    if _matches(path, r"\.llvm\.offloading\0") and _matches(path, launch):
        raise Error(
            "accel-mismatch",
            f"the kernels in {path} would not be registered: only clang's own link can do that",
            at=f"the target {link.target}",
            help="compile it with --no-offload-new-driver, or without -fgpu-rdc, or as a shared library",
        )
    return bool(_matches(path, signs.relocatable) or _matches(path, signs.linked))


def _named_files(ctx: Context, link: Link, words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each archive and object that `words` lead the linker to, with the word that names it."""
    parts = [
        (part, word)
        for word in words
        for spelled in [
            f"-l{word}" if word in link.settings.libs and re.match(r"[^-/][^/]*$", word) else word
        ]
        for expanded in flags.expanded(ctx, [spelled])
        for part in (expanded.split(",")[1:] if expanded.startswith("-Wl,") else [expanded])
        if part != "-Xlinker"
    ]
    texts = [part for part, _ in parts]
    directories, is_static = flags.values(texts, "-L", "--library-path"), False
    for index, (part, word) in enumerate(parts):
        is_static = part in _STATIC or (is_static and part not in _DYNAMIC)
        if part.startswith(("-l", "--library=")):
            name = flags.values(texts[index : index + 2], "-l", "--library=")[0]
            names = [name[1:]] if name[:1] == ":" else [f"lib{name}.so", f"lib{name}.a"][is_static:]
            part = next(_find_library(ctx, link, directories, names), "")
        if part.endswith((".a", ".o")) and not part.startswith("-"):
            yield part, word


def _find_library(
    ctx: Context, link: Link, directories: Sequence[str], names: Sequence[str]
) -> Iterator[str]:
    def places() -> Iterator[str]:
        yield from directories
        yield from map(str, ctx.env_paths("LIBRARY_PATH"))
        if (compiler := ctx.tool("cxx")) not in _search_dirs:
            listed = re.search(r"(?m)^libraries: =?(.*)", ctx.run([compiler, "-print-search-dirs"]).stdout)
            _search_dirs[compiler] = listed[1].split(os.pathsep) if listed else []
        yield from _search_dirs[compiler]

    declared = set(map(os.path.abspath, link.settings.link_inputs))
    for path in (os.path.abspath(os.path.join(place, name)) for place in places() for name in names):
        if path in declared if path.startswith(f"{ctx.build_dir}/") else ctx.exists(path):
            yield path


def _matches(path: str, pattern: str) -> set[bytes]:
    parts = filter(os.path.isfile, relocatable_objects.files_of(path))
    return _cached_matches(path, pattern, tuple(os.stat(part).st_ctime_ns for part in parts))


@functools.cache  # Many links take the same archives, which can be large.
def _cached_matches(path: str, pattern: str, version: tuple[int, ...]) -> set[bytes]:
    return relocatable_objects.found(path, pattern)

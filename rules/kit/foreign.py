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

from . import flags, members
from .members import Signs

__all__ = ["Foreign", "Signs", "find"]

_STATIC, _DYNAMIC = ("-Bstatic", "-static", "-dn", "-non_shared"), ("-Bdynamic", "-dy", "-call_shared")
_search_dirs: dict[Tool, list[str]] = {}


@dataclass(frozen=True)
class Foreign:
    """The foreign files of one link that have relocatable code of one backend, or may have."""

    signs: Signs
    # The host's compiler.
    compiler: Tool
    files: tuple[str, ...] = ()
    # Those that the build makes, so that nothing is known of them yet.
    unbuilt: frozenset[str] = frozenset()
    # Those that the user has named for the device link, even if they bring one of their own.
    named: frozenset[str] = frozenset()
    # Those that a shared library of this link holds too.
    indirect: frozenset[str] = frozenset()

    @property
    def needs_device_link(self) -> bool:
        if self.unbuilt or self.named:
            return True
        linked = {name for path in self.files for name in _found(path, self.signs.linked)}
        return any(_found(path, self.signs.relocatable) - linked for path in self.files)

    def adding_to(
        self,
        command: Sequence[Word],
        directory: Path,
        *,
        if_none: Path | None = None,
        needed: Mapping[str, str] | None = None,
    ) -> list[Word]:
        """The command, made to end in those objects. Its action must have `files` among its inputs.

        Each object must match all that is `needed`, by architecture. With no such object, `if_none` becomes
        an empty object, and the command does not run.
        """
        if not self.files:
            return list(command)
        empty = [*self.compiler.words, "-x", "c", "-c", os.devnull, "-o"]
        asked = {
            "files": self.files,
            "named": sorted(self.named),
            "signs": self.signs,
            "needed": needed or {},
            "directory": os.path.relpath(directory),
            "if_none": [*empty, os.path.relpath(if_none)] if if_none else [],
        }
        start = f"import sys; sys.path[:] = {sys.path[1:]!r}; from {members.__name__} import main; main()"
        return [sys.executable, "-c", start, json.dumps(asked), *command]


def find(
    ctx: Context, link: Link, signs: Signs, *, launch: str, runtime: str, named: Sequence[str] = ()
) -> Foreign:
    """`launch` is a symbol that launches of this backend's kernels need, and `named` are files' base names.

    A file that is yet to be built counts if the link has the backend's runtime: if an offer or a word of the
    link matches `runtime`. Without that, its kernels could not be linked.
    """
    words = [*link.settings.ldflags, *ctx.env_words("LDFLAGS"), *link.settings.libs]
    compiled = {path for unit in link.units for path in unit.objects}
    held = {path: library.path for library in link.libraries for path in library.objects}
    made = [
        path for path in (*link.objects, *held) if path not in compiled and not _is_from_a_pack(ctx, path)
    ]
    given = {path: held.get(path, path) for path in made} | dict(_named_files(ctx, link, words))
    has_runtime = any(re.search(runtime, word) for word in (*link.offers, *words))

    files: dict[str, str] = {}
    unbuilt = set()
    for path in given:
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
        frozenset(path for path in files.values() if given[path] in link.indirect_libs),
    )


def _is_from_a_pack(ctx: Context, path: str) -> bool:
    """As the object of a sealed archive's device link is. Actions of a manifest write elsewhere."""
    return os.path.abspath(path).startswith(f"{ctx.build_dir}/obj/")


def _is_relocatable(ctx: Context, link: Link, path: str, signs: Signs, launch: str) -> bool:
    for file in members.files_of(path):
        ctx.watch(os.path.abspath(file))
    if _found(path, r"\.llvm\.offloading\0") and _found(path, launch):
        raise Error(
            "accel-mismatch",
            f"the kernels in {path} would not be registered: only clang's own link can do that",
            at=f"the target {link.target}",
            help="compile it with --no-offload-new-driver, or without -fgpu-rdc, or as a shared library",
        )
    return bool(_found(path, signs.relocatable) or _found(path, signs.linked))


def _named_files(ctx: Context, link: Link, words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The archives and objects that these words lead the linker to, each with the word that does so."""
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
            part = next(_searched(ctx, link, directories, names), "")
        if part.endswith((".a", ".o")) and not part.startswith("-"):
            yield part, word


def _searched(ctx: Context, link: Link, directories: Sequence[str], names: Sequence[str]) -> Iterator[str]:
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


def _found(path: str, pattern: str) -> set[bytes]:
    parts = filter(os.path.isfile, members.files_of(path))
    return _found_once(path, pattern, tuple(os.stat(part).st_ctime_ns for part in parts))


@functools.cache  # Many links take the same archives, which can be large.
def _found_once(path: str, pattern: str, version: tuple[int, ...]) -> set[bytes]:
    return members.found(path, pattern)

"""Installing include directories, so that each `#include` finds the file that it found in the build."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

from mcpy.base import layout, reads
from mcpy.cfamily import syntax
from mcpy.install import receipts
from mcpy.install.write_files import Symlink, is_same

# The entries of an include directory, by relative name. None stands for a directory.
_Tree = dict[str, Path | Symlink | None]

NO_HEADER = re.compile(
    r"README|LICEN[CS]E.*|COPYING|COPYRIGHT|NOTICE|AUTHORS|CHANGELOG|CHANGES|NEWS|INSTALL|TODO|VERSION"
    r"|BUILD|WORKSPACE|(GNU)?[Mm]akefile|(Docker|Doxy|Jenkins)file"
)


class Headers:
    """The headers of a prefix. Include directories are merged into `include`, unless their names clash.

    A directory that clashes gets a place of its own, under `apart`.
    """

    def __init__(self, apart: str, suffixes: Collection[str], skipped: Collection[str]) -> None:
        # The files, by their names in the prefix.
        self.files: dict[str, Path | Symlink] = {}
        self._apart, self._suffixes = apart, suffixes
        self._skipped = {os.path.realpath(path) for path in skipped}
        self._trees: dict[str, _Tree] = {}
        self._merged: _Tree = {}
        self._places: dict[str, str] = {}
        # The files that the manifest installs as headers, and the directories that those take the place of.
        self._listed: dict[str, Path] = {}
        self._replaced: Callable[[str], bool] = lambda _: False
        # If this is set, only these files are taken of the directories that `add_apart` is given.
        self.needed: Collection[str] | None = None

    def take_listed(self, files: Mapping[str, Path], replaced: Callable[[str], bool]) -> None:
        """Install `files`, by their names in the prefix, in place of the directories that are `replaced`."""
        self._listed, self._replaced = dict(files), replaced
        self.files |= files
        self._merged |= {name.removeprefix("include/"): path for name, path in files.items()}

    def in_directories(self, directories: Sequence[str]) -> list[str]:
        """Return the files that `add` would install for these directories."""
        trees = (self._tree(directory) for directory in directories if not self._replaced(directory))
        entries = [*self._listed.values(), *(entry for tree in trees for entry in tree.values())]
        return [str(entry) for entry in entries if isinstance(entry, Path) and entry.is_file()]

    def add(self, directories: Sequence[str]) -> list[str]:
        """Install one library's include directories, and return the directories that replace them."""
        listed = [
            place for path in filter(self._replaced, directories) for place in self._listed_places(path)
        ]
        gathered = [directory for directory in directories if not self._replaced(directory)]
        return [*dict.fromkeys([*listed, *self._gather(gathered)])]

    def _listed_places(self, directory: str) -> Iterator[str]:
        """Yield the folders in which the listed headers of `directory` have the same names as there."""
        for name, path in self._listed.items():
            if name.endswith(inner := "/" + os.path.relpath(path, directory)):
                yield name.removesuffix(inner)

    def _gather(self, directories: Sequence[str]) -> list[str]:
        trees = [self._tree(directory) for directory in directories]
        clashing = []
        for directory, tree in zip(directories, trees, strict=True):
            if self._may_merge(tree):
                self._merged.update(tree)
                self._put("include", tree)
            else:
                clashing.append(directory)
        found_first = {name: entry for tree in reversed(trees) for name, entry in tree.items()}
        if _clash(found_first, self._merged):  # Another library's header would hide one of these.
            return [self._put_apart(directory, self._tree(directory)) for directory in directories]
        return ["include", *(self._put_apart(directory, self._tree(directory)) for directory in clashing)]

    def add_apart(self, directory: str) -> str:
        """Install a directory from outside the project, and return the directory that replaces it."""
        if self.needed is None:
            return self._put_apart(directory, self._tree(directory))
        top = os.path.abspath(directory) + "/"
        names = sorted(path.removeprefix(top) for path in self.needed if path.startswith(top))
        return self._put_apart(directory, _with_aliases({name: Path(top + name) for name in names}))

    def _put_apart(self, directory: str, tree: Mapping[str, Path | Symlink | None]) -> str:
        directory = os.path.abspath(directory)
        if not tree:
            return "include"
        for outer, place in self._places.items():
            if os.path.basename(outer) == "include" and Path(directory).is_relative_to(outer):
                return os.path.normpath(f"{place}/{os.path.relpath(directory, outer)}")
        place = self._places.setdefault(directory, f"{self._apart}/{len(self._places) + 1}")
        self._put(place, tree)
        return place

    def place_of(self, path: str) -> str | None:
        file = Path(os.path.abspath(path))
        return next((name for name, source in self.files.items() if source == file), None)

    def _may_merge(self, tree: _Tree) -> bool:
        if tree.items() <= self._merged.items():
            return True
        earlier = list(self._trees.values())
        return not _clash(tree, self._merged) and not any(
            _clash(tree, other) for other in earlier[: earlier.index(tree)]
        )

    def _put(self, place: str, tree: Mapping[str, Path | Symlink | None]) -> None:
        for name, entry in tree.items():
            if entry:
                self.files.setdefault(f"{place}/{name}", entry)

    def _tree(self, directory: str) -> _Tree:
        root = Path(os.path.abspath(directory))
        if str(root) not in self._trees:
            found = dict(self._walk(root, "", [os.path.realpath(root)])) if root.is_dir() else {}
            kept = found if root.name == "include" else self._only_headers(found)
            tree: _Tree = {str(parent): None for name in kept for parent in Path(name).parents[:-1]}
            self._trees[str(root)] = tree | _with_aliases(kept)
        return self._trees[str(root)]

    def _walk(self, directory: Path, start: str, above: list[str]) -> Iterator[tuple[str, Path | Symlink]]:
        for path in sorted(path for path in directory.iterdir() if path.name[0] != "."):
            if os.path.isfile(path):
                yield start + path.name, path
            elif os.path.isdir(path) and (real := os.path.realpath(path)) not in self._skipped:
                if layout.holds_a_build(reads.listing(str(path)).split("\0")) or receipts.is_prefix(path):
                    continue
                if real in above:  # As in `include/NAME -> .`, which lets <NAME/a.h> find a.h.
                    yield start + path.name, Symlink("/".join([".."] * above[::-1].index(real)) or ".")
                else:
                    yield from self._walk(path, f"{start}{path.name}/", [*above, real])

    def _only_headers(self, found: dict[str, Path | Symlink]) -> dict[str, Path | Symlink]:
        """Return the files of `found` that look like headers, and all that they include.

        This is for a directory that may also hold sources.
        """
        names = [
            name for name, entry in found.items() if isinstance(entry, Symlink) or self._is_header(entry)
        ]
        others = found.keys() - set(names)
        for name in names:
            entry = found[name]
            for _, included in syntax.includes(entry.read_bytes()) if isinstance(entry, Path) else ():
                places = (os.path.join(start, os.fsdecode(included)) for start in (os.path.dirname(name), ""))
                more = others.intersection(map(os.path.normpath, places))
                names += sorted(more)
                others -= more
        return {name: found[name] for name in names}

    def _is_header(self, path: Path) -> bool:
        if path.suffix:
            return path.suffix in self._suffixes
        with path.open("rb") as file:
            start = file.read(1024)
        return not NO_HEADER.fullmatch(path.name) and b"\0" not in start and not start.startswith(b"#!")


def _with_aliases(files: dict[str, Path | Symlink]) -> dict[str, Path | Symlink]:
    """Return `files`, with each symlink to another of them kept as a link.

    `#pragma once` would take a copy for a different file.
    """
    paths = {name: entry for name, entry in files.items() if isinstance(entry, Path)}
    names = {path.resolve(): name for name, path in paths.items() if not path.is_symlink()}
    return files | {
        name: Symlink(os.path.relpath(names[path.resolve()], os.path.dirname(name) or "."))
        for name, path in paths.items()
        if path.is_symlink() and path.resolve() in names
    }


def _clash(one: _Tree, other: _Tree) -> bool:
    def differ(a: Path | Symlink | None, b: Path | Symlink | None) -> bool:
        return a != b and not (isinstance(a, Path) and isinstance(b, Path) and is_same(a, b))

    return any(differ(one[name], other[name]) for name in one.keys() & other.keys())

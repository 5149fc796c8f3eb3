"""Find the files that an action depends on, and that ninja is never told of or knows by a wrong name.

Linkers and assemblers list what they read, but with temporary files among them, which ninja would take for
missing inputs. So mcpy reads those lists after the run, keeps them in the ledger, and watches the files.
"""

from __future__ import annotations

import functools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from typing import NamedTuple

from mcpy.base import depfiles, records
from mcpy.base.layout import normalized, shorten
from mcpy.binaries import archives
from mcpy.cfamily import header_lookups
from mcpy.lang.dependency_order import reachable
from mcpy.model.graph import Action
from mcpy.platform import libraries
from mcpy.wrapper.config import EMBEDDED

# This matches a possible file name for the assembler: any string, and any word with a dot, which a macro may
# quote.
_NAME = re.compile(rb'(?="([^"\\\n\0]{1,4096})\\?")|(?<![\w./+-])([\w/+-]{0,4096}\.[\w./+-]{1,4096})')
# ninja ends a name at a character that it does not expect.
_UNEXPECTED = re.compile(r"[^\w+,/.~()}{%=@\[\]! #$-]")


class DepfileContents(NamedTuple):
    """The files that an action's depfile lists, spelled as the graph would spell them."""

    files: set[str]
    # The files that ninja knows by another name: it drops a `..` with the name before it, even a link's.
    misread: list[str]


class InputFinder:
    """A finder of unlisted inputs for one run. Actions share most files, so each is looked at only once."""

    def __init__(self, outputs: Container[str]) -> None:
        """`outputs` has the outputs of every action in the graph."""
        self._outputs, self._copies = outputs, header_lookups.UnlistedCopies()
        self._is_file = functools.cache(os.path.isfile)
        self._spellings: dict[str, str] = {}
        self._misread: set[str] = set()
        self._own: set[str] = set()

    def listed(self, action: Action) -> DepfileContents:
        text = os.fsdecode(records.read(action.fill(action.depfile)) or b"") if action.depfile else ""
        names = set(depfiles.parse(text, self._is_file))
        for name in names - self._spellings.keys():
            self._spellings[name] = path = normalized(name)
            if path != os.path.normpath(name) or _UNEXPECTED.search(path):
                self._misread.add(path)
            if not os.path.isabs(shorten(path)):
                self._own.add(path)
        files = set(map(self._spellings.__getitem__, names))
        return DepfileContents(files, sorted(files & self._misread))

    def read_by(self, action: Action, listed: DepfileContents, embedding: Collection[str]) -> list[str]:
        """Return the files that `action` read, besides its inputs and those that ninja knows of.

        `embedding` has the headers and sources that may have the assembler read a file.
        """
        known = {*action.inputs, *action.command.joined, *action.files}
        report = action.fill(action.also_read)
        paths = self._reported(report, known) if report else []
        if action.command.rule:
            own = {action.inputs[0], *action.command.joined, *(listed.files & self._own)}
            paths += self._copies.among(listed.files, own, action.command.search) if listed.files else ()
            # An assembler reports nothing if it is part of its compiler, or if it runs in the link.
            if not (report and os.path.exists(report)) and _may_embed(action, listed, embedding):
                paths += self._embedded(action, own)
        static = [path for path in (*paths, *action.inputs) if libraries.is_static(path)]
        paths += [member for path in static for member in archives.thin_members(path)]
        # A linker also opens the shared libraries that its inputs need, but takes nothing from them.
        return [
            path
            for path in dict.fromkeys([*map(_graph_spelling, paths), *listed.misread])
            if path not in known and not (path in self._outputs and libraries.is_shared(path))
        ]

    def _reported(self, report: str, known: set[str]) -> list[str]:
        def is_file(path: str) -> bool:
            return path in known or self._is_file(path)

        names = depfiles.parse(os.fsdecode(records.read(report) or b""), is_file)
        return [name for name in names if name not in known and is_file(name)]

    def _embedded(self, action: Action, own: Collection[str]) -> list[str]:
        """Return the files that a compile may have had the assembler read.

        The names come from its preprocessed text if that was kept, or else from the strings in its own files.
        """
        exact = records.read(action.key + EMBEDDED)
        texts = (records.read(path) or b"" for path in own)
        names = _names_in(exact or b"\n".join([*texts, os.fsencode(" ".join(action.command.words))]))
        # A directory and a name may be joined from two strings.
        places = {".", *map(os.path.dirname, own), *action.command.search, *filter(os.path.isdir, names)}

        def found(names: Iterable[str]) -> Iterator[str]:
            tried = (path for name in names for place in places for path in (name, f"{place or '.'}/{name}"))
            return map(_graph_spelling, filter(self._is_file, tried))

        def named_by(path: str) -> Iterable[str]:
            text = records.read(path) or b""
            return found(_names_in(text)) if header_lookups.has_assembler_read(text) else ()

        read = {*action.inputs, *own}
        return [path for path in reachable(sorted(set(found(names)) - read), named_by) if path not in read]


def _may_embed(action: Action, listed: DepfileContents, embedding: Collection[str]) -> bool:
    if not listed.files:  # Plain assembly has no depfile.
        return header_lookups.has_assembler_read(records.read(action.inputs[0]) or b"")
    return not listed.files.isdisjoint(embedding) or os.path.exists(action.key + EMBEDDED)


def _names_in(text: bytes) -> set[str]:
    return {os.fsdecode(quoted or bare) for quoted, bare in _NAME.findall(text)}


def by_products(compiles: Iterable[Action], started: int) -> dict[str, list[str]]:
    """Return, by key, the undeclared files that compiles wrote since ninja `started`, such as `a.c.dwo`."""
    by_directory: dict[str, dict[str, Action]] = defaultdict(dict)
    for action in compiles:
        by_directory[os.path.dirname(action.key)][os.path.splitext(action.key)[0]] = action
    found = defaultdict(list)
    for directory, by_stem in by_directory.items():
        for name in os.listdir(directory) if os.path.isdir(directory) else ():
            path = f"{directory}/{name}"
            maker = by_stem.get(os.path.splitext(path)[0])
            if maker and path not in maker.files and os.lstat(path).st_ctime_ns >= started:
                found[maker.key].append(path)
    return found


def lists_of(action: Action) -> list[str]:
    """Return the files in which `action` listed what it read. They are of no use once that is recorded."""
    lists = [action.fill(path) for path in (action.depfile, action.also_read) if path]
    return [*lists, action.key + EMBEDDED] if action.command.rule else lists


def _graph_spelling(path: str) -> str:
    """Spell a path as the graph does, unless a `..` follows a link, so that it would name another file."""
    return shorten(path) if normalized(path) == os.path.normpath(path) else path

"""Finds the headers that a compiler looked for but its depfile does not list, by scanning what it read.

Builds, launchers' keys, `check` and `lint` all use this module, and judge the result with
`cfamily.shadowing`.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from mcpy.base.layout import normalized
from mcpy.base.reads import UNKNOWN, listing, stamp
from mcpy.base.values import Value
from mcpy.cfamily import syntax
from mcpy.cfamily.shadowing import COMPUTED, EMBEDS, DirListings, Lookups, SpellableFilter, difference, join

# This stands for the command lines among the files that ask for headers, since a define may hold a name.
COMMANDS = "\0commands"

_HAS_INCLUDE = re.compile(rb'__has_(?:include|embed)\w*[ \t]*(\([ \t]*(?:[<"]([^>"\n]+))?)?')
# These match the text before `__has_include` on its line. _ONLY_MENTIONED finds that it is not called there.
# _DEFINES finds that it is in a macro, which may put a name together.
_ONLY_MENTIONED = re.compile(rb"(?:#\s*(?:define|\w*def)|defined)[\s(]*$|//")
_DEFINES = re.compile(rb"#\s*define\s+\w+(\()?")
_MACRO_LINE = re.compile(rb"#[ \t]*(?:if|elif|define)\b.*")
# In a macro or a condition, this matches what may be a header's name with a directory in it.
_WITH_DIRECTORY = re.compile(rb'["<(][ \t]*([\w.+-]+/[\w.+/-]+|/[\w.+/-]+\.h\w*)[ \t]*[">)]')
_WORD = re.compile(rb"\w+")


class LookupRecord(Value):
    """The header lookups of one command, as they stood when it ran."""

    search: Sequence[str]
    files: list[str]
    asked: dict[str, list[str]]
    directories: DirListings

    @staticmethod
    def of(files: Collection[str], search: Sequence[str], words: Sequence[str], began: int) -> LookupRecord:
        asked = asked_by(files) | asked_by_commands(words)
        directories = list_directories(Lookups(search, set(files), asked), {}, began)
        return LookupRecord(search=search, files=[*files], asked=asked, directories=directories)

    def holds(self, words: Sequence[str]) -> bool:
        """Whether every lookup would give the same answer now, if the files that were read are unchanged."""
        lookups, before = Lookups(self.search, set(self.files), self.asked), self.directories
        now = list_directories(
            lookups, {path: seen for path, seen in before.items() if stamp(path) == seen[0]}
        )
        return not lookups.affected(
            difference(now, before), difference(before, now), spelled_by(self.files, words)
        )

    def answers(self, words: Sequence[str]) -> list[str]:
        lookups = Lookups(self.search, set(self.files), self.asked)
        return lookups.answers(self.directories, spelled_by(self.files, words))


def asked_by(paths: Iterable[str]) -> dict[str, list[str]]:
    """Map each file to the header names that it may look for, except those that a depfile accounts for."""
    return {path: names for path in paths if (names := sorted(set(_asked_in(path))))}


def asked_by_commands(words: Iterable[str]) -> dict[str, list[str]]:
    names = _WITH_DIRECTORY.findall(os.fsencode("\n".join(words)))
    return {COMMANDS: sorted(set(map(_header_name, names)))} if names else {}


def spelled_by(files: Iterable[str], words: Iterable[str]) -> SpellableFilter:
    """Return a filter that keeps the paths whose names a macro in `files` or `words` could spell.

    A macro can spell a name only if each word of the name is in some macro, condition or command.
    """

    @functools.cache
    def known() -> set[bytes]:
        lines = (b" ".join(_MACRO_LINE.findall(_text_of(path))) for path in files)
        return {word for text in (*lines, os.fsencode(" ".join(words))) for word in _WORD.findall(text)}

    def is_spelled(path: str) -> bool:
        name = os.path.basename(path)
        # Editors keep backups with such names beside the files that they edit.
        return not name.endswith(("~", "#")) and known().issuperset(_WORD.findall(os.fsencode(name)))

    return lambda paths: [*filter(is_spelled, paths)]


def list_directories(lookups: Lookups, known: DirListings, before: int | None = None) -> DirListings:
    """List the directories that `lookups` watches, reusing the listings in `known`.

    A fresh listing leaves out the files made since the time `before`. A compiler that ran meanwhile may have
    missed those files, so the next listing must find them new.
    """
    return lookups.survey(lambda directory: known.get(directory) or _list_directory(directory, before))


def has_assembler_read(text: bytes) -> bool:
    return bool(syntax.ASSEMBLER_READS.search(text))


class UnlistedCopies:
    """Finds the headers that a compiler opened but did not list, because it took them for copies of others.

    With `#pragma once`, some compilers judge that by a file's contents and its time.
    """

    def __init__(self) -> None:
        self._included: dict[tuple[str, Sequence[str]], set[str]] = {}
        self._is_file = functools.cache(os.path.isfile)
        self._size = functools.cache(lambda path: os.path.getsize(path) if self._is_file(path) else 0)

    def among(self, listed: set[str], own: Iterable[str], search: tuple[str, ...]) -> list[str]:
        """Return the unlisted copies that the project's `own` files include, each after its listed twin."""
        found = []
        for path in sorted(set().union(*(self._included_by(includer, search) for includer in own)) - listed):
            same_size = [other for other in listed if self._size(other) == self._size(path)]
            if same_size and re.search(rb"\bonce\b|#\s*import", text := _text_of(path)):
                found += [
                    name for twin in sorted(same_size) if _text_of(twin) == text for name in (twin, path)
                ]
        return found

    def _included_by(self, path: str, search: tuple[str, ...]) -> set[str]:
        if (path, search) not in self._included:
            found = self._included[path, search] = set()
            for opener, name in syntax.INCLUDE.findall(_text_of(path)):
                starts = (os.path.dirname(path), *search) if opener == b'"' else search
                tried = (os.path.join(start, os.fsdecode(name)) for start in starts)
                if first := next(filter(self._is_file, tried), None):
                    found.add(normalized(first))
        return self._included[path, search]


def _asked_in(path: str) -> Iterator[str]:
    text = _text_of(path)
    for test in _HAS_INCLUDE.finditer(text):
        before = text[max(text.rfind(b"\n", 0, test.start()) + 1, test.start() - 1000) : test.start()]
        macro = _DEFINES.search(before)
        if test[2]:
            yield _header_name(test[2])
        if not _ONLY_MENTIONED.search(before) and ((macro and macro[1]) if test[2] else (macro or test[1])):
            yield COMPUTED
    if has_assembler_read(text):
        yield EMBEDS
    if b"../" in text:
        for opener, name in syntax.INCLUDE.findall(text):
            # A header that is found in the first place tried leaves no other place to watch.
            beside = os.path.join(os.path.dirname(path), os.fsdecode(name))
            if b"../" in name and not (opener == b'"' and os.path.isfile(beside)):
                yield os.fsdecode(name)
    # The system's headers are many, so only those that mention `has_include` are searched.
    if not os.path.isabs(path) or b"has_include" in text or b"HAS_INCLUDE" in text:
        yield from map(_header_name, _WITH_DIRECTORY.findall(b"\n".join(_MACRO_LINE.findall(text))))


def _header_name(spelled: bytes) -> str:
    name = os.fsdecode(spelled)
    return name if "../" in name else os.path.normpath(name)


def _text_of(path: str) -> bytes:
    """Return a file's text with its continued lines joined, or no text if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read().replace(b"\\\r\n", b"").replace(b"\\\n", b"")
    except OSError:
        return b""


def _list_directory(directory: str, before: int | None) -> tuple[int, str]:
    directory_stamp = stamp(directory)
    names = listing(directory) if os.access(directory, os.R_OK) else ""
    directory_stamp = UNKNOWN if _has_dangling_link(directory) else directory_stamp
    if before is None or not names or os.stat(directory).st_ctime_ns < before:
        return directory_stamp, names
    paths = {name: join(directory, name) for name in names.split("\0")}
    older = (
        name for name, path in paths.items() if os.path.exists(path) and os.lstat(path).st_ctime_ns < before
    )
    return UNKNOWN, "\0".join(older)


def _has_dangling_link(directory: str) -> bool:
    """Whether a relative directory has a dangling link, whose target can appear while it stays unchanged.

    Names that start with a dot do not count, because editors' locks are such links.
    """
    if os.path.isabs(directory):
        return False
    try:
        with os.scandir(directory) as entries:
            links = [entry.path for entry in entries if entry.is_symlink() and entry.name[0] != "."]
    except OSError:
        return False
    return not all(map(os.path.exists, links))

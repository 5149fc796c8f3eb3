"""What a compiler looked for besides what its depfile lists, as the text of the files that it read shows.

Builds, launchers' keys, `check` and `lint` all learn it here, and reason about it with `cfamily.shadowing`.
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

# Stands for the commands among the files that ask for names, since a define may hold one.
COMMANDS = "\0commands"

_TEST = re.compile(rb'__has_(?:include|embed)\w*[ \t]*(\([ \t]*(?:[<"]([^>"\n]+))?)?')
# Before `__has_include` on its line: it is only mentioned; or it is in a macro that may put a name together.
_MENTIONS = re.compile(rb"(?:#\s*(?:define|\w*def)|defined)[\s(]*$|//")
_DEFINES = re.compile(rb"#\s*define\s+\w+(\()?")
_MACRO_LINE = re.compile(rb"#[ \t]*(?:if|elif|define)\b.*")
# In a macro or a condition, what may be a header's name with a directory in it.
_WITH_DIRECTORY = re.compile(rb'["<(][ \t]*([\w.+-]+/[\w.+/-]+|/[\w.+/-]+\.h\w*)[ \t]*[">)]')
_WORD = re.compile(rb"\w+")


class LookupRecord(Value):
    """The lookups of one command, as they stood when it ran."""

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
        """Whether each would have the same answer now, given that the files that were read are unchanged."""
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
    """For each file, the names that it may look for, bar those that the files found account for."""
    return {path: names for path in paths if (names := sorted(set(_asked_in(path))))}


def asked_by_commands(words: Iterable[str]) -> dict[str, list[str]]:
    names = _WITH_DIRECTORY.findall(os.fsencode("\n".join(words)))
    return {COMMANDS: sorted(set(map(_name, names)))} if names else {}


def spelled_by(files: Iterable[str], words: Iterable[str]) -> SpellableFilter:
    """A macro can spell a name only if each word of it is in some macro, condition or command."""

    @functools.cache
    def known() -> set[bytes]:
        lines = (b" ".join(_MACRO_LINE.findall(_text_of(path))) for path in files)
        return {word for text in (*lines, os.fsencode(" ".join(words))) for word in _WORD.findall(text)}

    def is_spelled(path: str) -> bool:
        name = os.path.basename(path)
        # Editors keep such files beside what they edit.
        return not name.endswith(("~", "#")) and known().issuperset(_WORD.findall(os.fsencode(name)))

    return lambda paths: [*filter(is_spelled, paths)]


def list_directories(lookups: Lookups, known: DirListings, before: int | None = None) -> DirListings:
    """Directories in `known` are not read again. In others, files made since `before` are left out.

    A compiler that ran meanwhile may have missed those, so the next survey must find them new.
    """
    return lookups.survey(lambda directory: known.get(directory) or _look(directory, before))


def has_assembler_read(text: bytes) -> bool:
    return bool(syntax.ASSEMBLER_READS.search(text))


class UnlistedCopies:
    """Finds the headers that a compiler opened and did not list, having taken them for copies of others.

    With `#pragma once`, some compilers judge that by a file's contents and its time.
    """

    def __init__(self) -> None:
        self._opened: dict[tuple[str, Sequence[str]], set[str]] = {}
        self._is_file = functools.cache(os.path.isfile)
        self._size = functools.cache(lambda path: os.path.getsize(path) if self._is_file(path) else 0)

    def among(self, listed: set[str], own: Iterable[str], search: tuple[str, ...]) -> list[str]:
        """Those that the project's `own` files name, each with the listed file that it is a copy of."""
        found = []
        for path in sorted(set().union(*(self._named_by(includer, search) for includer in own)) - listed):
            alike = [other for other in listed if self._size(other) == self._size(path)]
            if alike and re.search(rb"\bonce\b|#\s*import", text := _text_of(path)):
                found += [name for run in sorted(alike) if _text_of(run) == text for name in (run, path)]
        return found

    def _named_by(self, path: str, search: tuple[str, ...]) -> set[str]:
        if (path, search) not in self._opened:
            found = self._opened[path, search] = set()
            for opener, name in syntax.INCLUDE.findall(_text_of(path)):
                starts = (os.path.dirname(path), *search) if opener == b'"' else search
                tried = (os.path.join(start, os.fsdecode(name)) for start in starts)
                found.update(map(normalized, filter(None, [next(filter(self._is_file, tried), "")])))
        return self._opened[path, search]


def _asked_in(path: str) -> Iterator[str]:
    text = _text_of(path)
    for test in _TEST.finditer(text):
        before = text[max(text.rfind(b"\n", 0, test.start()) + 1, test.start() - 1000) : test.start()]
        macro = _DEFINES.search(before)
        if test[2]:
            yield _name(test[2])
        if not _MENTIONS.search(before) and ((macro and macro[1]) if test[2] else (macro or test[1])):
            yield COMPUTED
    if has_assembler_read(text):
        yield EMBEDS
    if b"../" in text:
        for opener, name in syntax.INCLUDE.findall(text):
            # The first place that is tried leaves no other to watch.
            beside = os.path.join(os.path.dirname(path), os.fsdecode(name))
            if b"../" in name and not (opener == b'"' and os.path.isfile(beside)):
                yield os.fsdecode(name)
    # The system's headers are many, so only those that speak of such tests are searched.
    if not os.path.isabs(path) or b"has_include" in text or b"HAS_INCLUDE" in text:
        yield from map(_name, _WITH_DIRECTORY.findall(b"\n".join(_MACRO_LINE.findall(text))))


def _name(spelled: bytes) -> str:
    name = os.fsdecode(spelled)
    return name if "../" in name else os.path.normpath(name)


def _text_of(path: str) -> bytes:
    """With its continued lines joined. A file that cannot be read has none."""
    try:
        with open(path, "rb") as file:
            return file.read().replace(b"\\\r\n", b"").replace(b"\\\n", b"")
    except OSError:
        return b""


def _look(directory: str, before: int | None) -> tuple[int, str]:
    mark = stamp(directory)
    names = listing(directory) if os.access(directory, os.R_OK) else ""
    mark = UNKNOWN if _has_dangling_link(directory) else mark
    if before is None or not names or os.stat(directory).st_ctime_ns < before:
        return mark, names
    paths = {name: join(directory, name) for name in names.split("\0")}
    older = (
        name for name, path in paths.items() if os.path.exists(path) and os.lstat(path).st_ctime_ns < before
    )
    return UNKNOWN, "\0".join(older)


def _has_dangling_link(directory: str) -> bool:
    """Such a link's target can appear with no change to the directory. Editors' locks start with a dot."""
    try:
        with os.scandir(directory) as entries:
            links = [entry.path for entry in entries if entry.is_symlink() and entry.name[0] != "."]
    except OSError:
        return False
    return not os.path.isabs(directory) and not all(map(os.path.exists, links))

"""Headers that a compiler looked for and did not find. No depfile lists them, yet one may appear.

An include is tried in the includer's directory and then in each search directory. So these directories,
and those below them that some include's name leads into, are watched for names that come and go.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from mcpy.reads import UNKNOWN, listing, stamp

# Each watched directory, with its stamp and its listing.
Survey = dict[str, tuple[int, str]]

_TEST = re.compile(rb'__has_(?:include|embed)\w*\s*\(\s*[<"]([^>"\n]+)')


def tested_names(path: str) -> list[str]:
    """The headers whose presence this file tests."""
    try:
        with open(path, "rb") as file:
            return [os.path.normpath(os.fsdecode(name)) for name in _TEST.findall(file.read())]
    except OSError:
        return []


class Lookups:
    def __init__(
        self, search: Iterable[str], files: Collection[str], tested: Mapping[str, list[str]]
    ) -> None:
        self._search = set(search)
        self._files = files
        self._tested = tested
        homes = {path.rpartition("/")[0] or "." for path in files}
        self._starts = self._search | homes
        ways = {tail for home in homes for tail in _tails(home, self._search)}
        ways.update(os.path.dirname(name) for names in tested.values() for name in names)
        self._ways = {
            "/".join(way.split("/")[: n + 1]) + "/" for way in ways for n in range(way.count("/") + 1)
        }

    def survey(self, known: Survey, before: int | None = None) -> Survey:
        """Directories in `known` are not read again. In others, leave out what is newer than `before`."""
        found: Survey = {}
        pending = [(start, "") for start in self._starts]
        while pending:
            directory, way = pending.pop()
            if directory not in found:
                found[directory] = known.get(directory) or _look(directory, before)
            below = [name for name in found[directory][1].split("\0") if name[-1:] == "/"]
            pending += [
                (_join(directory, name[:-1]), way + name) for name in below if way + name in self._ways
            ]
        return found

    def affected(self, appeared: Iterable[str], went: Iterable[str]) -> set[str]:
        """The files whose readers may now find another header, or test for one with another result."""
        new = {path: set(_tails(path, self._starts)) for path in appeared}
        names = {tail for path in went for tail in _tails(path, self._starts)}.union(*new.values())
        hidden = {
            other
            for path, tails in new.items()
            for tail in tails
            for directory in self._search
            if (other := _join(directory, tail)) != path and other in self._files
        }
        return hidden | {path for path, tested in self._tested.items() if names.intersection(tested)}


def difference(new: Survey, old: Survey) -> set[str]:
    """The files that `new` has and `old` lacks."""
    return {
        _join(directory, name)
        for directory, (_, names) in new.items()
        if (before := old.get(directory, (0, ""))[1]) != names
        for name in set(names.split("\0")) - set(before.split("\0"))
        if name and name[-1] != "/"
    }


def _look(directory: str, before: int | None) -> tuple[int, str]:
    mark = stamp(directory)
    names = listing(directory) if os.access(directory, os.R_OK) else ""
    if before is None or not names or os.stat(directory).st_ctime_ns < before:
        return mark, names
    paths = {name: _join(directory, name) for name in names.split("\0")}
    older = (
        name for name, path in paths.items() if os.path.exists(path) and os.lstat(path).st_ctime_ns < before
    )
    return UNKNOWN, "\0".join(older)


def _tails(path: str, directories: Collection[str]) -> Iterator[str]:
    """The names by which `path` is found from any of `directories`."""
    if "." in directories and not os.path.isabs(path):
        yield path
    for slash in re.finditer("/", path):
        if path[: slash.start()] in directories:
            yield path[slash.end() :]


def _join(directory: str, name: str) -> str:
    return name if directory == "." else f"{directory}/{name}"

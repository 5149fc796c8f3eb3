"""Header shadowing: a new file may be found before the header that a compiler read last time.

No depfile lists the places where a compiler looked in vain. It tries an include in the includer's directory
and then in each search directory, so those directories are watched for names that come and go. So are the
subdirectories that some include leads into, such as `sys` for <sys/file.h>.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

# This maps a directory to its stamp and its names, joined by NULs. A subdirectory's name ends in `/`.
DirListings = dict[str, tuple[int, str]]

# Two markers may be among the names that a file asks for. COMPUTED says that the file tests for a header
# whose name only the preprocessor can work out.
COMPUTED = "\0computed"
# EMBEDS says that it may make the assembler read a file, which `build.unlisted_inputs` then looks for.
EMBEDS = "\0embeds"

# Such a filter takes paths, and returns those whose names the sources' macros could spell.
SpellableFilter = Callable[[Collection[str]], Collection[str]]


class Lookups:
    """The places where compilers look for headers.

    They follow from the `search` directories, the `files` that were read, and the names that each `asked`
    for.
    """

    def __init__(self, search: Iterable[str], files: Collection[str], asked: Mapping[str, list[str]]) -> None:
        self._search = set(search)
        self._files = files
        self._asked = asked
        includers = {_directory_of(path) for path in files}
        # A search for an include can begin in any of these directories.
        self._starts = self._search | includers
        # These are the directory parts of includes. Their parents count too: `a/` and `a/b/` for <a/b/c.h>.
        parts = {name for directory in includers for name in _include_names(directory, self._search)}
        # An absolute name, or one with `..`, leads out of the directory where its search begins. This maps
        # each such path to the files that ask for it.
        self._elsewhere: dict[str, set[str]] = {}
        for path, names in asked.items():
            for name in names:
                if os.path.isabs(name) or ".." in name.split("/"):
                    for start in (_directory_of(path), *self._search):
                        place = name if os.path.isabs(name) else join(start, name)
                        self._elsewhere.setdefault(place, set()).add(path)
                else:
                    parts.add(os.path.dirname(name))
        self._prefixes = {f"{parent}/" for part in parts for parent in (*_parents(part), part)}

    def survey(self, look: Callable[[str], tuple[int, str]]) -> DirListings:
        """Return every directory to watch, each with the stamp and the names that `look` gives for it."""
        found: DirListings = {}
        pending = [(start, "") for start in self._starts]
        while pending:
            directory, prefix = pending.pop()
            if directory not in found:
                found[directory] = look(directory)
            _, names = found[directory]
            for name in names.split("\0"):
                if name.endswith("/") and prefix + name in self._prefixes:
                    pending.append((join(directory, name[:-1]), prefix + name))
        return found | {
            directory: look(directory)
            for directory in set(map(_directory_of, self._elsewhere)) - found.keys()
        }

    def affected(
        self, appeared: Collection[str], went: Collection[str], spelled: SpellableFilter
    ) -> set[str]:
        """Return the files whose compiles may now find another header, or another `__has_include` answer."""
        changed = {*appeared, *went}
        names = {name for path in changed for name in _include_names(path, self._starts)}
        asking = {path for path, asked in self._asked.items() if names.intersection(asked)}
        asking.update(asker for path in changed for asker in self._elsewhere.get(path, ()))
        computing = {path for path, asked in self._asked.items() if COMPUTED in asked}
        if changed and not computing <= asking and spelled(changed):
            asking |= computing
        return asking.union(*map(self._shadowed_by, appeared))

    def answers(self, survey: DirListings, spelled: SpellableFilter) -> list[str]:
        """Return the files that are asked for and exist. For a computed name, only the project's count."""
        names = {name for asked in self._asked.values() for name in asked}
        places = {join(start, name) for start in self._starts for name in names}
        present = difference(survey, {})
        own = [path for path in present if not os.path.isabs(path)] if COMPUTED in names else []
        return sorted({*present.intersection([*places, *self._elsewhere]), *(spelled(own) if own else ())})

    def _shadowed_by(self, new: str) -> set[str]:
        """Return the read files that `new` may shadow, as early/sys/a.h does late/sys/a.h for <sys/a.h>."""
        names = _include_names(new, self._starts)
        namesakes = {join(directory, name) for name in names for directory in self._search}
        return {path for path in namesakes if path != new and path in self._files}


def difference(new: DirListings, old: DirListings) -> set[str]:
    """Return the files that `new` has and `old` lacks."""
    return {
        join(directory, name)
        for directory, (_, names) in new.items()
        if (before := old.get(directory, (0, ""))[1]) != names
        for name in set(names.split("\0")) - set(before.split("\0"))
        if name and not name.endswith("/")
    }


def join(directory: str, name: str) -> str:
    return name if directory == "." else f"{directory}/{name}"


def _directory_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def _include_names(path: str, directories: Collection[str]) -> Iterator[str]:
    """Yield the names by which an include finds `path` from any of `directories`."""
    if "." in directories and not os.path.isabs(path):
        yield path
    for parent in _parents(path):
        if parent in directories:
            yield path[len(parent) + 1 :]


def _parents(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts))]

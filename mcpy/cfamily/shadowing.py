"""Header shadowing: a new file may be found before the header that a compiler read last time.

No depfile lists the places where a compiler looked in vain. It tries an include in the includer's directory
and then in each search directory, so those are watched for names that come and go. So are the directories
below them that some include leads into, such as `sys` for <sys/file.h>.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

# Directories, each with its stamp and the names in it, joined by NULs. A directory's name ends in `/`.
DirListings = dict[str, tuple[int, str]]

# Among the names that a file asks for. It tests for a header whose name only the preprocessor can work out.
COMPUTED = "\0computed"
# Among them too. It may have the assembler read a file, which `build.unlisted_inputs` then looks for.
EMBEDS = "\0embeds"

# Given some files, returns those whose names the sources' macros could spell.
SpellableFilter = Callable[[Collection[str]], Collection[str]]


class Lookups:
    """Where compilers look, given their search directories, the files read, and the names those ask for."""

    def __init__(self, search: Iterable[str], files: Collection[str], asked: Mapping[str, list[str]]) -> None:
        self._search = set(search)
        self._files = files
        self._asked = asked
        includers = {_directory_of(path) for path in files}
        # Where a search for an include can begin.
        self._starts = self._search | includers
        # The directory parts of includes, each with its parents: `a/` and `a/b/` for <a/b/c.h>.
        parts = {name for directory in includers for name in _include_names(directory, self._search)}
        # A name that leads out of where its search begins is followed. These are the places, with who asks.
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
        """Every directory to watch, with what `look` gives for it."""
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
        """The files whose readers may now find another header, or get another answer from `__has_include`."""
        changed = {*appeared, *went}
        names = {name for path in changed for name in _include_names(path, self._starts)}
        asking = {path for path, asked in self._asked.items() if names.intersection(asked)}
        asking.update(asker for path in changed for asker in self._elsewhere.get(path, ()))
        computing = {path for path, asked in self._asked.items() if COMPUTED in asked}
        if changed and not computing <= asking and spelled(changed):
            asking |= computing
        return asking.union(*map(self._shadowed_by, appeared))

    def answers(self, survey: DirListings, spelled: SpellableFilter) -> list[str]:
        """The files that are asked for and are there. For a computed name, only the project's count."""
        names = {name for asked in self._asked.values() for name in asked}
        places = {join(start, name) for start in self._starts for name in names}
        present = difference(survey, {})
        own = [path for path in present if not os.path.isabs(path)] if COMPUTED in names else []
        return sorted({*present.intersection([*places, *self._elsewhere]), *(spelled(own) if own else ())})

    def _shadowed_by(self, new: str) -> set[str]:
        """A new early/sys/a.h may shadow late/sys/a.h, since both answer to <sys/a.h>."""
        names = _include_names(new, self._starts)
        namesakes = {join(directory, name) for name in names for directory in self._search}
        return {path for path in namesakes if path != new and path in self._files}


def difference(new: DirListings, old: DirListings) -> set[str]:
    """The files that `new` has and `old` lacks."""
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
    """The names by which `path` is found from any of `directories`."""
    if "." in directories and not os.path.isabs(path):
        yield path
    for parent in _parents(path):
        if parent in directories:
            yield path[len(parent) + 1 :]


def _parents(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts))]

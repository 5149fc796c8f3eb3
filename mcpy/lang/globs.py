"""Globs with `*`, `**`, `?` and `{a,b}`. Every other character, brackets included, matches itself."""

import fnmatch
import functools
import os
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Protocol
from weakref import WeakKeyDictionary

from mcpy.base import layout
from mcpy.base.errors import Error

MAX_ALTERNATIVES = 1024
MAX_DEPTH = 32
MAX_LENGTH = 4096


class Tree(Protocol):
    def listing(self, directory: str) -> list[str]:
        """Return the sorted names in a directory. The name of a subdirectory ends in a slash."""

    def is_file(self, path: str) -> bool: ...


class ListedFiles:
    """A tree of files that need not exist yet."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._files = set(paths)

    def listing(self, directory: str) -> list[str]:
        return sorted(self._names.get(directory, ()))

    @functools.cached_property
    def _names(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path in self._files:
            parts = path.split("/")
            for count in range(1, len(parts)):
                found["/".join(parts[:count])].add(parts[count] + ("/" if parts[count + 1 :] else ""))
        return found

    def is_file(self, path: str) -> bool:
        return path in self._files


def is_literal(pattern: str) -> bool:
    return not any(character in pattern for character in "*?{}")


def find(pattern: str, base: str, tree: Tree) -> list[str]:
    """Return the files that match `pattern`, sorted, each spelled as `base` joined to its match."""
    whole = os.path.normpath(os.path.join(base, pattern))
    if len(pattern) <= MAX_LENGTH and tree.is_file(whole):
        return [whole]
    found: list[str] = []
    for alternative in alternatives(pattern):
        start = "/" if alternative.startswith("/") else base
        found += _walk(start, _segments(alternative), tree)
    return sorted(dict.fromkeys(found))  # The paths are nearly in order already, which a set would undo.


def alternatives(pattern: str) -> list[str]:
    """Return the patterns that result from expanding the braces in `pattern`."""
    if len(pattern) > MAX_LENGTH:
        raise _invalid(pattern, f"is longer than {MAX_LENGTH} characters", "list it as several entries")
    # Each open brace holds the text before it, and its finished choices.
    open_braces: list[tuple[list[str], list[str]]] = []
    current = [""]
    for token in re.split(r"([{},])", pattern):
        if token == "{":
            open_braces.append((current, []))
            current = [""]
            if len(open_braces) > MAX_DEPTH:
                raise _invalid(pattern, f"nests braces more than {MAX_DEPTH} deep", "flatten it")
        elif token in (",", "}") and open_braces:
            before, choices = open_braces[-1]
            choices += current
            if len(before) * len(choices) > MAX_ALTERNATIVES:
                raise _invalid(pattern, f"expands to more than {MAX_ALTERNATIVES} globs", "use `*` or `?`")
            current = [""] if token == "," else [a + b for a in open_braces.pop()[0] for b in choices]
        elif token == "}":
            raise _invalid(pattern, "closes a brace that it never opened", "write choices as {a,b}")
        else:
            current = [text + token for text in current]
    if open_braces:
        raise _invalid(pattern, "leaves a brace open", "write choices as {a,b}")
    return list(dict.fromkeys(current))


def _segments(pattern: str) -> list[str]:
    segments = [segment for segment in pattern.split("/") if segment not in ("", ".")]
    if any("**" in segment and segment != "**" for segment in segments):
        raise _invalid(pattern, "has `**` inside a name", "`**` stands for whole directories: src/**/*.EXT")
    return [*segments, "*"] if segments[-1:] == ["**"] else segments


def _walk(start: str, segments: list[str], tree: Tree) -> Iterable[str]:
    pending = deque([(start, 0)] if segments else [])
    entered = set()
    while pending:
        directory, index = pending.pop()
        if (place := (_identity(directory), index)) in entered:
            continue
        entered.add(place)
        segment = segments[index]
        last = index == len(segments) - 1
        prefix = "" if directory == "." else os.path.join(directory, "")
        if is_literal(segment):
            path = os.path.normpath(prefix + segment)
            if not last:
                pending.append((path, index + 1))
            elif tree.is_file(path):
                yield path
            continue
        if segment == "**":
            places = _subtree(directory, tree).holding(segments[index + 1], files=index + 2 == len(segments))
            pending += [(place, index + 1) for place in reversed(places)]
            continue
        names = filter(_matcher(segment, files=last), tree.listing(directory))
        if last:
            yield from [prefix + name for name in names]
        else:
            _enqueue(pending, [(prefix + name[:-1], index + 1) for name in names])


def _enqueue(pending: deque[tuple[str, int]], children: Iterable[tuple[str, int]]) -> None:
    """Queue directories to visit, links last, so that each is found under its own name if it can be."""
    for child in children:
        (pending.appendleft if os.path.islink(child[0]) else pending.append)(child)


class _Subtree:
    """The directories that `**` stands for under `top`. Many globs share them, so they are walked once."""

    def __init__(self, top: str, tree: Tree) -> None:
        self._directories: list[str] = []
        # This maps each name to the indexes, in `_directories`, of the directories that hold it.
        self._holders: dict[str, list[int]] = defaultdict(list)
        pending, entered = deque([(top, 0)]), set()
        while pending:
            directory, _ = pending.pop()
            if (identity := _identity(directory)) not in entered:
                entered.add(identity)
                names, prefix = (
                    tree.listing(directory),
                    "" if directory == "." else os.path.join(directory, ""),
                )
                if directory != top and layout.holds_a_build(names):
                    continue
                for name in names:
                    self._holders[name].append(len(self._directories))
                self._directories.append(directory)
                _enqueue(
                    pending, [(prefix + name[:-1], 0) for name in filter(_matcher("*", files=False), names)]
                )
        self._names = "\0".join(["", *self._holders, ""])

    def holding(self, segment: str, *, files: bool) -> list[str]:
        """Return the directories in which `segment` may match."""
        longest = max(re.split(r"[*?]", segment), key=len)
        if segment == ".." or not longest:
            return self._directories
        matches, found, end = _matcher(segment, files=files), set(), 0
        while (place := self._names.find(longest, end)) >= 0:
            end = self._names.index("\0", place)
            if matches(name := self._names[self._names.rindex("\0", 0, place) + 1 : end]):
                found.update(self._holders[name])
        return [self._directories[place] for place in sorted(found)]


def _subtree(directory: str, tree: Tree) -> _Subtree:
    known = _SUBTREES.setdefault(tree, {})
    if directory not in known:
        known[directory] = _Subtree(directory, tree)
    return known[directory]


# A tree lists each directory only once, so a subtree stays valid for as long as its tree lives.
_SUBTREES: WeakKeyDictionary[Tree, dict[str, _Subtree]] = WeakKeyDictionary()


def _identity(directory: str) -> object:
    """Return a key that is the same for every path that leads to a directory, even through links."""
    try:
        found = os.stat(directory)
    except OSError:
        return directory
    return found.st_dev, found.st_ino


@functools.cache
def _matcher(segment: str, *, files: bool) -> Callable[[str], object]:
    visible = "" if segment.startswith(".") else r"(?!\.)"
    name = fnmatch.translate(segment.replace("[", "[[]") + ("" if files else "/"))
    return re.compile(visible + (r"(?![^/]*/)" if files else "") + name).match


def _invalid(pattern: str, problem: str, help: str) -> Error:
    return Error("manifest-invalid", f"the glob `{pattern[:80]}` {problem}", help=help)

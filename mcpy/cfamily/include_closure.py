"""The files that sources may include under any conditions, found from their text alone."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from mcpy.cfamily import syntax


def reached(files: Iterable[str], directories: Sequence[str]) -> tuple[set[str], set[str]]:
    """Return `files` with all in `directories` that they may include, and the names that were not found.

    Paths are absolute. A macro may name any file, so for a file that includes by one, the whole library that
    holds it counts: its folder directly in one of `directories`, or else all of these.
    """
    found, missing, whole = set(files), set[str](), set[str]()
    pending = sorted(found)
    for path in pending:
        text, more = Path(path).read_bytes(), list[str]()
        for quote, name in ((quote, os.fsdecode(name)) for quote, name in syntax.includes(text)):
            starts = [*([os.path.dirname(path)] if quote == b'"' else []), *directories]
            matches = [*filter(os.path.isfile, (os.path.normpath(os.path.join(top, name)) for top in starts))]
            more += matches
            missing.update([] if matches else [name])
        for folder in (
            set(_library_of(path, directories)) - whole if syntax.has_computed_include(text) else ()
        ):
            whole.add(folder)
            more += [str(file) for file in Path(folder).rglob("*") if file.is_file()]
        pending += sorted(set(more) - found)
        found.update(more)
    return found, missing


def _library_of(path: str, directories: Sequence[str]) -> Sequence[str]:
    for directory in sorted(directories, key=len, reverse=True):
        folder, slash, _ = path.removeprefix(f"{directory}/").partition("/")
        if folder and slash:
            return [f"{directory}/{folder}"]
    return directories

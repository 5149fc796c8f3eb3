"""Choosing the files that an sdist takes from behind links out of the project: those that the build reads."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence

from mcpy.base import layout, records
from mcpy.base.reads import Reads
from mcpy.cfamily import syntax
from mcpy.configure.registry import Packs
from mcpy.lang import globs
from mcpy.lang.dependency_order import reachable

# The directories where a package may have sources and headers that its manifest does not name.
_DEFAULT_DIRS = ("src", "include", "tests")


def read_by_build(linked: Collection[str], inside: Collection[str], named: Sequence[str]) -> set[str]:
    """Return the `linked` files that are the build's code, or that the manifests' `named` globs match."""
    packs, reads, every = Packs(Reads(), afresh=True), Reads(), {*linked, *inside}
    packages = [os.path.dirname(path) for path in every if os.path.basename(path) == layout.MANIFEST]
    searched = {os.path.normpath(path) for path in named if os.path.isdir(path)}
    searched.update(os.path.join(package, name) for package in packages for name in _DEFAULT_DIRS)
    places = tuple(f"{directory}/" for directory in searched)

    def is_code(path: str) -> bool:
        return bool(packs.for_extension(os.path.splitext(path)[1]))

    def included_by(path: str) -> Iterator[str]:
        for name in syntax.included_names(records.read(path) or b""):
            tried = (
                os.path.join(directory, os.fsdecode(name)) for directory in (os.path.dirname(path), *searched)
            )
            yield from every.intersection(map(os.path.normpath, tried))

    matched = {
        path for pattern in named if "${" not in pattern for path in globs.find(pattern, ".", reads)
    } & every
    own = {path for path in linked if os.path.basename(path) in (layout.MANIFEST, layout.BUILD_PROGRAM)}
    code = [path for path in every if is_code(path) and (path in inside or path.startswith(places))]
    return {*matched, *own, *reachable([*code, *filter(is_code, matched)], included_by)}.intersection(linked)

"""Which of the files behind links out of a project an sdist takes: those that the build reads."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence

from mcpy.base import layout, records
from mcpy.base.reads import Reads
from mcpy.cfamily import syntax
from mcpy.configure.registry import Packs
from mcpy.lang import globs
from mcpy.lang.dependency_order import reachable

# Where a package has sources and headers with no word in its manifest.
_USUAL = ("src", "include", "tests")


def read_by_build(linked: Collection[str], inside: Collection[str], named: Sequence[str]) -> set[str]:
    """Those of the `linked` files that are the build's code, or that the manifests' `named` globs match."""
    packs, reads, every = Packs(Reads(), afresh=True), Reads(), {*linked, *inside}
    packages = [os.path.dirname(path) for path in every if os.path.basename(path) == layout.MANIFEST]
    searched = {os.path.normpath(path) for path in named if os.path.isdir(path)}
    searched.update(os.path.join(package, name) for package in packages for name in _USUAL)
    places = tuple(f"{directory}/" for directory in searched)

    def is_code(path: str) -> bool:
        return bool(packs.knowing(os.path.splitext(path)[1]))

    def included_by(path: str) -> Iterator[str]:
        for name in syntax.included_names(records.read(path) or b""):
            tried = (os.path.join(recent, os.fsdecode(name)) for recent in (os.path.dirname(path), *searched))
            yield from every.intersection(map(os.path.normpath, tried))

    matched = {
        path for directory in named if "${" not in directory for path in globs.find(directory, ".", reads)
    } & every
    own = {path for path in linked if os.path.basename(path) in (layout.MANIFEST, layout.BUILD_PROGRAM)}
    code = [path for path in every if is_code(path) and (path in inside or path.startswith(places))]
    return {*matched, *own, *reachable([*code, *filter(is_code, matched)], included_by)}.intersection(linked)

"""A build step that refuses a file whose symbols are undefined, or lie outside a stable ABI.

A Python module takes its interpreter's symbols only when it is loaded, so the linker cannot be told to refuse
undefined ones. The one argument is a JSON file with the fields of `_Terms`.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mcpy.binaries import elf, symbols
from mcpy.platform import libraries

# A sanitizer's runtime may be preloaded, and not linked.
_OF_SANITIZERS = re.compile(rb"__(a|hwa|l|m|t|ub)san_|__sanitizer_")
_MOST_SHOWN = 20


class _Terms(NamedTuple):
    file: str
    # These are the build's shared libraries that the file loads, and the file's second link for a wheel.
    own: list[str]
    shipped: list[str]
    # The libraries under these directories are packaged, and are taken to be sound.
    trusted: list[str]
    # The link named these shared libraries, some of which may be stubs for a driver's.
    linked: list[str]
    # Each has a title, the paths of some libraries, and the only symbols that may be taken from those.
    abis: list[tuple[str, list[str], list[str]]]
    # For a Python module, these are the interpreter's file and, as a title and symbols, its stable ABI.
    python: str = ""
    abi3: tuple[str, list[str]] | None = None
    # These files are meant to have undefined symbols. If the module is one, so are all that it loads.
    may_be_undefined: Sequence[str] = ()


class _Closure(NamedTuple):
    """The file and the libraries that it loads: those that a wheel may hold, and all of them."""

    checked: list[str]
    all: list[str]


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        terms = _Terms(**json.load(file))
    loaded = [path for _, path in libraries.loaded_by(terms.file) if path]
    trusted = tuple(f"{os.path.realpath(directory)}/" for directory in terms.trusted)
    foreign = [
        path
        for path in loaded
        if not libraries.is_system(path) and not os.path.realpath(path).startswith(trusted)
    ]
    files = {os.path.realpath(path): path for path in (*foreign, *terms.own, terms.file)}
    closure = _Closure(checked=[*files.values()], all=[terms.file, *terms.own, *terms.linked, *loaded])
    problems = [*_outside_distributions_abis(terms, closure)]
    problems += _unfit_for_python(terms, closure) if terms.python else ()
    if problems:
        sys.exit("\n".join(_message(*problem) for problem in problems))


def _message(heading: str, names: set[bytes], help: str) -> str:
    shown = sorted(map(symbols.readable, names))
    more = [f"and {len(shown) - _MOST_SHOWN} more"] if shown[_MOST_SHOWN:] else []
    return "\n    ".join([f"error: {heading}:", *shown[:_MOST_SHOWN], *more]) + f"\n  help: {help}"


def _unfit_for_python(terms: _Terms, closure: _Closure) -> Iterator[tuple[str, set[bytes], str]]:
    beside = [
        path for name, path in libraries.loaded_by(terms.python) if libraries.IN_EVERY_PYTHON.match(name)
    ]
    of_python = _defined_in([terms.python, *beside])
    for file in closure.checked:
        imports, name = symbols.imports_of(file), os.path.basename(file)
        # The linker gives a symbol a type once it has seen the definition.
        missing = {each.name for each in imports if not each.has_type and not _OF_SANITIZERS.match(each.name)}
        missing = missing - of_python if {file, terms.file}.isdisjoint(terms.may_be_undefined) else set()
        if missing and (missing := missing - _defined_in(closure.all)):
            help = "define them, or add their library to `deps` or `libs`; if another library is to supply"
            help += " them at run time, give the linker `-z undefs`"
            yield f"{name} cannot be loaded, as nothing defines", missing, help
        if terms.abi3:
            title, allowed = terms.abi3
            taken = {each.name for each in imports if symbols.OF_PYTHON.match(each.name)} & of_python
            if outside := taken - set(map(str.encode, allowed)):
                help = "do without them, choose a later Python in Py_LIMITED_API, or write python = true"
                yield f"{name} uses what is not in {title}", outside, help


def _outside_distributions_abis(terms: _Terms, closure: _Closure) -> Iterator[tuple[str, set[bytes], str]]:
    for title, paths, allowed in terms.abis:
        # A library that links the distribution by itself brings the wheel a requirement of its own.
        names = set(map(os.path.basename, paths))
        relying = [
            path
            for path in closure.checked
            if not (found := elf.dynamic(path)) or names.isdisjoint(found.needed)
        ]
        imports = [
            each for file in {terms.file, *terms.shipped, *relying} for each in symbols.imports_of(file)
        ]
        # A symbol with a version belongs to the library that the version names, such as the C library.
        taken = {
            each.name for each in imports if not each.has_version and not symbols.OF_PYTHON.match(each.name)
        }
        if (others := taken - set(map(str.encode, allowed))) and (outside := others & _defined_in(paths)):
            # A library may export its own copies of the C++ library's templates.
            own = set(map(os.path.realpath, paths))
            if outside := outside - _defined_in(
                path for path in closure.all if os.path.realpath(path) not in own
            ):
                help = "do without them, choose a later version of that ABI, or build for one release"
                yield f"{os.path.basename(terms.file)} uses what is not in {title}", outside, help


def _defined_in(paths: Iterable[str]) -> set[bytes]:
    found = (symbols.names_in([path]) for path in set(map(os.path.realpath, filter(None, paths))))
    return {name for names in found if names for name in names.defined}

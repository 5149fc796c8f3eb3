"""Settings with their conditions decided and their placeholders expanded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple


class ListKey(NamedTuple):
    """The rules by which a manifest's list becomes the field of `Settings` with the same name."""

    # The list is for the link, and so cannot be set for single files.
    for_link: bool = False
    # The items are paths, relative to the package's directory.
    paths: bool = False
    # The items are names, to which the pack adds the flag.
    bare: bool = False
    # The text can end up in the program, which may run from anywhere, so placeholders give absolute paths.
    absolute: bool = False


LIST_KEYS = {
    "include_dirs": ListKey(paths=True, bare=True),
    "defines": ListKey(bare=True, absolute=True),
    "cflags": ListKey(),
    "cxxflags": ListKey(),
    "ldflags": ListKey(for_link=True, absolute=True),
    "libs": ListKey(for_link=True, bare=True),
}


@dataclass(frozen=True)
class Settings:
    include_dirs: tuple[str, ...] = ()
    # These are searched after `include_dirs`. Warnings from their headers are not the user's concern.
    system_include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    cxxflags: tuple[str, ...] = ()
    # These flags are for all host code, a device compiler's host pass included.
    host_flags: tuple[str, ...] = ()
    # Each is `default` or `hidden`, and the last one counts.
    visibility: tuple[str, ...] = ()
    ldflags: tuple[str, ...] = ()
    libs: tuple[str, ...] = ()
    run_paths: tuple[str, ...] = ()
    # These settings name these files, which are therefore inputs of the compiles and of the link.
    compile_inputs: tuple[str, ...] = ()
    link_inputs: tuple[str, ...] = ()
    # Each is (pack, option, value), in the order in which they apply.
    options: tuple[tuple[str, str, Any], ...] = ()
    # Some headers need at least these standards, such as `c++20` and `c11`.
    standards: tuple[str, ...] = ()
    # Each is (language, flag): a flag that a CMake target asks for in one language, by CMake's name for it.
    language_flags: tuple[tuple[str, str], ...] = ()
    # This has `c++` if `libs` hold code that needs the C++ library, even in a program that is all C.
    linked_languages: tuple[str, ...] = ()
    # `pch` is a header to include first in each source, and `unity` is how many sources are compiled as one.
    # The last value of each counts.
    pch: tuple[str, ...] = ()
    unity: tuple[int, ...] = ()
    # These files are compiled into each Python module that has these settings.
    module_sources: tuple[str, ...] = ()
    # Some headers need the stable ABI of at least these Pythons, such as `3.12`.
    stable_abis: tuple[str, ...] = ()
    # Each is `all`, `error` or `none`, and the last one counts.
    warnings: tuple[str, ...] = ()
    # Each says whether mcpy may precompile headers by itself, and the last one counts.
    automatic_pch: tuple[bool, ...] = ()

    @staticmethod
    def join(parts: Iterable[Settings]) -> Settings:
        first, *others = [part for part in parts if any(vars(part).values())] or [Settings()]
        if not others:
            return first
        columns = zip(*(vars(part).values() for part in (first, *others)), strict=True)
        return Settings(*(tuple(chain.from_iterable(column)) for column in columns))

    def __add__(self, other: Settings) -> Settings:
        return Settings.join((self, other))

    def beyond(self, other: Settings) -> Settings:
        """Return the items of these settings that are left once each of `other`'s is taken away."""
        fields = []
        for own, taken in zip(vars(self).values(), vars(other).values(), strict=True):
            left = list(own)
            for item in (item for item in taken if item in left):
                left.remove(item)
            fields.append(tuple(left))
        return Settings(*fields)

    def raised(self, standard: str) -> str:
        """Return the newest of `standard` and the `standards` of its language, in `standard`'s dialect."""
        if not self.standards:
            return standard
        years = [name[-2:] for name in (standard, *self.standards) if ("++" in name) == ("++" in standard)]
        # Years have two digits, and the first standard is of 1989.
        return standard[:-2] + max(years, key=lambda year: (year < "89", year))

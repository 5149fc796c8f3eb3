"""The names that objects, archives and shared libraries define, and those that they need."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterable
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.binaries import archives, elf, span
from mcpy.platform import libraries

OF_PYTHON = re.compile(rb"_?Py[A-Z_]")
_GLOBAL, _FUNCTION_OR_VARIABLE = 1, (1, 2, 10)


class Names(NamedTuple):
    defined: set[bytes]
    needed: set[bytes]


def names_in(paths: Iterable[str]) -> Names | None:
    """Return the names in these files, or None if any is not machine code, as with LTO or a linker script."""
    symbols: list[elf.Symbol] = []
    try:
        for path in paths:
            with span.opened(path) as file:
                for part in archives.members(file) if archives.is_archive(file) else [file]:
                    if not elf.is_64_bit(part):
                        return None
                    symbols += elf.linking_symbols(part)
    except (Error, OSError):
        return None
    defined = {symbol.name for symbol in symbols if symbol.section}
    needed = {symbol.name for symbol in symbols} - defined
    return None if b"__gnu_lto_slim" in defined else Names(defined, needed)


class Import(NamedTuple):
    """A symbol that a program or a shared library cannot be loaded without."""

    name: bytes
    # These say whether it is known to be a function or a plain variable, and whether it names a version.
    has_type: bool
    has_version: bool


def imports_of(path: str) -> list[Import]:
    """Return the imports of a 64-bit file. Weak symbols are left out."""
    with span.opened(path) as file:
        sections = elf.sections(file) if elf.is_64_bit(file) else []
        table = b"".join(span.whole(section.data) for section in sections if section.name == ".gnu.version")
        # The first two indexes stand for no version.
        versioned = {at for at, (index,) in enumerate(struct.iter_unpack("<H", table)) if index > 1}
        return [
            Import(symbol.name, symbol.info & 15 in _FUNCTION_OR_VARIABLE, at in versioned)
            for at, symbol in enumerate(elf.dynamic_symbols(sections))
            if not symbol.section and symbol.info >> 4 == _GLOBAL
        ]


def readable(name: bytes) -> str:
    """Return a symbol's name as C++ source spells it."""
    import ctypes

    demangle = ctypes.CDLL(libraries.CXX_LIBRARY)["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    return os.fsdecode((name.startswith(b"_Z") and demangle(name, None, None, None)) or name)

"""The names that objects, archives and shared libraries define, and those that they need."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.binaries import archives, elf, span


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

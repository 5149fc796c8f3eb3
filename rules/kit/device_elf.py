"""Reads an image of device code that is a 64-bit ELF file: its sections, symbols and relocations."""

from __future__ import annotations

import struct
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from mcpy.api import Span

_SYMBOLS, _DYNAMIC_SYMBOLS, _NO_BITS = 2, 11, 8
# This maps each kind of section of relocations to the layout of its entries.
_RELOCATIONS = {4: "<QIIq", 9: "<QII"}
_EXTENDED = 0xFFFF


class Section(NamedTuple):
    name: str
    kind: int
    address: int
    size: int
    link: int
    info: int
    # This is empty if the section takes no room in the file.
    data: memoryview


class Symbol(NamedTuple):
    name: str
    # These are ELF's type and binding, and the field `st_other`.
    kind: int
    binding: int
    other: int
    section: int
    value: int
    size: int


class Relocation(NamedTuple):
    offset: int
    kind: int
    symbol: Symbol
    addend: int


class Elf:
    """An image. A damaged one raises `Error`, `IndexError` or `struct.error`, which the engine reports."""

    def __init__(self, image: bytes) -> None:
        if image[:6] != b"\x7fELF\2\1":
            raise Span.damaged("an image is no 64-bit ELF file")
        kind, table, step, count, names = struct.unpack_from("<16xH22xQ10xHHH", image)
        self.is_relocatable = kind == 1

        def header(index: int) -> tuple[int, ...]:
            return struct.unpack_from("<II8xQQQII", image, table + index * step)

        # Numbers that are too large for the file's header are in the first section's.
        strings, view = header(header(0)[5] if names == _EXTENDED else names)[3], memoryview(image)
        self.sections = [
            Section(
                _text(image, strings + name),
                kind,
                address,
                size,
                link,
                info,
                view[:0] if kind == _NO_BITS else view[offset : offset + size],
            )
            for name, kind, address, offset, size, link, info in map(header, range(count or header(0)[4]))
        ]

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The symbols by their indexes, from the full table or, in a stripped image, the dynamic one."""
        kinds = [section.kind for section in self.sections]
        return next(
            (self._symbols(kinds.index(kind)) for kind in (_SYMBOLS, _DYNAMIC_SYMBOLS) if kind in kinds), []
        )

    @cached_property
    def relocations(self) -> dict[int, list[Relocation]]:
        """The relocations of each section, by its index and in order. The loader's are under 0."""
        found, tables = defaultdict(list), dict[int, list[Symbol]]()
        for section in (section for section in self.sections if section.kind in _RELOCATIONS):
            if section.link not in tables:
                tables[section.link] = self._symbols(section.link)
            for offset, kind, index, *addend in struct.iter_unpack(_RELOCATIONS[section.kind], section.data):
                found[section.info].append(Relocation(offset, kind, tables[section.link][index], sum(addend)))
        return {index: sorted(listed, key=lambda each: each[:2]) for index, listed in found.items()}

    def _symbols(self, table: int) -> list[Symbol]:
        names = bytes(self.sections[self.sections[table].link].data)
        entries = struct.iter_unpack("<IBBHQQ", self.sections[table].data)
        found = [Symbol(_text(names, name), info & 15, info >> 4, *rest) for name, info, *rest in entries]
        if any(symbol.section == _EXTENDED for symbol in found):
            raise Span.damaged("an image has more sections than mcpy can read")
        return found


def _text(data: bytes, start: int) -> str:
    return data[start : data.find(b"\0", start)].decode(errors="replace")

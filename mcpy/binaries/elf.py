"""The reader of ELF files: their sections, their symbols, and what they tell the loader.

It runs after each link of a shared library, and over archives with millions of sections. For those uses
pyelftools takes too long to import and to parse.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.binaries import span
from mcpy.binaries.span import Span
from mcpy.platform.libraries import ORIGIN

# These are the kinds of section, the kinds of segment, and the tags of dynamic entries that mcpy reads.
NO_BITS, _SYMBOLS, _DYNAMIC_SYMBOLS = 8, 2, 11
_LOAD, _DYNAMIC = 1, 2
_NEEDED, _STRINGS, _STRINGS_SIZE, _SONAME, _RPATH, _RUNPATH, _VERSIONS_NEEDED = (
    1,
    5,
    10,
    14,
    15,
    29,
    0x6FFFFFFE,
)

_MAGIC = b"\x7fELF"
_EXTENDED_INDEX, _GLOBAL_FUNCTION = 0xFFFF, 0x12
# Each ELF class has three struct formats: the header's fields that locate the segments, a segment, and a
# dynamic entry.
_LAYOUTS = {1: ("28xI10xHH", "III4xI", "iI"), 2: ("32xQ14xHH", "I4xQQ8xQ", "qQ")}


class Section(NamedTuple):
    name: str
    kind: int
    # This is empty for a section that takes no room in the file.
    data: Span
    # This is the index of a related section, such as a symbol table's strings.
    link: int
    alignment: int


class Symbol(NamedTuple):
    name: bytes
    # The binding is in the upper four bits, and the type in the lower four.
    info: int
    visibility: int
    # This is the index of the section that defines the symbol, or 0 if it is undefined.
    section: int
    address: int
    size: int


class Dynamic(NamedTuple):
    """The dynamic entries of a program or a shared library, which the loader reads."""

    soname: str
    needed: list[str]
    run_path: list[str]
    # This is true for DT_RPATH, the old run path, which also serves the libraries that this file loads.
    is_inherited: bool
    # Each pair is a library, and a version of its symbols that this file needs.
    versions: list[tuple[str, str]]
    # These are the offset and the size of the string table that holds the names above.
    strings: tuple[int, int]

    def directories(self, origin: str) -> list[str]:
        """Return the directories of the run path, for a file that lies in `origin`."""
        return [os.path.abspath(expand(entry, origin)) for entry in self.run_path if entry]


def expand(entry: str, origin: str) -> str:
    return entry.replace("${ORIGIN}", origin).replace(ORIGIN, origin)


def is_elf(path: str | os.PathLike[str]) -> bool:
    with span.opened(path) as file:
        return file.read(0, 4) == _MAGIC


def is_64_bit(file: Span) -> bool:
    """Whether a file is 64-bit little-endian ELF, the only kind whose sections are read."""
    return file.read(0, 6) == _MAGIC + b"\x02\x01"


def sections(file: Span) -> list[Section]:
    """Return the sections of a 64-bit file, each at its index."""
    table, step, count, names_index = file.unpack("<Q10xHHH", 0x28)
    if not table or step < 64:
        raise Span.damaged("it has no table of sections")

    def header(index: int) -> tuple[int, ...]:
        return file.unpack("<II16xQQI4xQ", table + index * step)

    # Numbers that are too large for the file's header are in the first section's.
    count = count or header(0)[3]
    file.part(table, count * step)
    names = file.part(*header(header(0)[4] if names_index == _EXTENDED_INDEX else names_index)[2:4])
    found: list[Section] = []
    for name, kind, offset, size, link, alignment in map(header, range(count)):
        title = names.read(name, 256).partition(b"\0")[0].decode(errors="replace")
        data = file.part(0, 0) if kind == NO_BITS or not found else file.part(offset, size)
        found.append(Section(title, kind, data, link, alignment))
    return found


def dynamic_symbols(listed: Sequence[Section]) -> Iterator[Symbol]:
    """Yield the symbols that a file with these sections exports and imports."""
    return _symbols(listed, _DYNAMIC_SYMBOLS)


def linking_symbols(file: Span) -> list[Symbol]:
    """Return the symbols that a 64-bit object or shared library shows to a linker."""
    listed = sections(file)
    return [symbol for symbol in [*dynamic_symbols(listed)] or _symbols(listed, _SYMBOLS) if symbol.info >> 4]


def _symbols(listed: Sequence[Section], kind: int) -> Iterator[Symbol]:
    for table in (section for section in listed if section.kind == kind):
        names = span.whole(listed[table.link].data)
        for name, *rest in struct.iter_unpack("<IBBHQQ", span.whole(table.data)):
            yield Symbol(names[name : names.find(b"\0", name)], *rest)


def strong_symbols(path: str) -> set[bytes]:
    """Return the functions that a 64-bit shared library defines, except weak ones such as templates."""
    with span.opened(path) as file:
        symbols = dynamic_symbols(sections(file) if is_64_bit(file) else ())
        names = {symbol.name for symbol in symbols if symbol.section and symbol.info == _GLOBAL_FUNCTION}
    return names - {b"_init", b"_fini"}


def dynamic(path: str | os.PathLike[str]) -> Dynamic | None:
    """Return a file's dynamic entries, or None for a script, an archive, or a static or damaged program."""
    with span.opened(path) as file:
        head = file.read(0, 6)
        if len(head) < 6 or head[:4] != _MAGIC or head[4] not in _LAYOUTS:
            return None
        try:
            return _dynamic(file, "<" if head[5] == 1 else ">", *_LAYOUTS[head[4]])
        except (Error, struct.error, StopIteration, KeyError):
            return None


def _dynamic(file: Span, order: str, header: str, segment: str, entry: str) -> Dynamic:
    table, step, count = file.unpack(order + header, 0)
    segments = [file.unpack(order + segment, table + index * step) for index in range(count)]

    def offset_of(wanted: int) -> int:
        loaded: Iterator[tuple[int, ...]] = (fields[1:] for fields in segments if fields[0] == _LOAD)
        return next(
            offset + wanted - start for offset, start, size in loaded if start <= wanted < start + size
        )

    listing = next(file.part(offset, size) for kind, offset, _, size in segments if kind == _DYNAMIC)
    entries = list(iter(struct.iter_unpack(order + entry, span.whole(listing)).__next__, (0, 0)))
    values = dict(entries)
    strings = file.part(offset_of(values[_STRINGS]), values[_STRINGS_SIZE])

    def text(offset: int) -> str:
        return os.fsdecode(strings.read(offset, 1 << 16).partition(b"\0")[0])

    def named(wanted: int) -> list[str]:
        return [text(value) for tag, value in entries if tag == wanted]

    needs = _versions(file, order, offset_of(values[_VERSIONS_NEEDED])) if _VERSIONS_NEEDED in values else ()
    return Dynamic(
        soname="".join(named(_SONAME)[:1]),
        needed=named(_NEEDED),
        run_path=[entry for joined in named(_RUNPATH) or named(_RPATH) for entry in joined.split(":")],
        is_inherited=_RPATH in values and _RUNPATH not in values,
        versions=[(text(library), text(version)) for library, version in needs],
        strings=(strings.start, strings.size),
    )


def _versions(file: Span, order: str, offset: int) -> Iterator[tuple[int, int]]:
    """Yield the strings' offsets for each needed library and version. Both levels are linked lists."""
    to_next = -1
    while to_next:
        count, library, to_version, to_next = file.unpack(order + "2xHIII", offset)
        place = offset + to_version
        for _ in range(count):
            version, to_version = file.unpack(order + "8xII", place)
            place += to_version
            yield library, version
        offset += to_next

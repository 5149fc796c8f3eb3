"""Reads NVIDIA's fat binaries: containers whose entries are each an image for one architecture."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from mcpy.api import Code, Error, Span
from mcpy_rules.kit import compression

from . import images

MAGIC = b"\x50\xed\x55\xba"
SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_KINDS = {1: "compute", 2: "sm", 8: "lto"}
# These bits of an entry's flags mark architectures such as sm_90a and sm_100f.
_SUFFIXES = {1 << 20: "a", 1 << 21: "f"}
# This stands for the kernels of a file that has none in its sections, but asks the driver to load some.
LOADED = Code("loaded", "ir", 0, 0)
# Only CUDA 13 and later write this attribute, among those that follow an entry's header.
_SINCE_13 = re.compile(rb"\x02\x09[\0\1]\0")
# An image of more bytes than this is never empty.
_MOST_WHEN_EMPTY = 8192
# This flag marks an image that is compressed with Zstandard, which older drivers than this cannot open.
_ZSTANDARD, ZSTANDARD_DRIVER = 0x8000, "12.4"
_LOADS = re.compile(rb"\0cu(ModuleLoad|LibraryLoad)")


class Entry(NamedTuple):
    code: Code
    contents: Span
    # For a compressed image, these are its size without padding, and its size when opened. Otherwise 0.
    packed_size: int
    plain_size: int

    def read(self) -> bytes:
        if not self.plain_size:
            return compression.whole(self.contents)
        return compression.expanded(
            compression.whole(self.contents.part(0, self.packed_size)), self.plain_size
        )


def read(sections: Mapping[str, Span]) -> list[Code]:
    if codes := _fat_binaries(sections):
        return codes
    if "" in sections:
        return images.ptx(sections[""])
    if ".dynstr" in sections and _LOADS.search(sections[".dynstr"].read(0, 1 << 20)):
        return [LOADED]
    return images.cubin(sections)


def _fat_binaries(sections: Mapping[str, Span]) -> list[Code]:
    raw = [span for span in [sections.get("")] if span and span.read(0, 4) == MAGIC]
    linked = [unit for span in (*raw, sections.get(".nv_fatbin")) if span for unit in _containers(span)]
    relocatable = list(_containers(sections["__nv_relfatbin"])) if "__nv_relfatbin" in sections else []
    units = [
        [replace(code, unit=None if code.unit is None else number) for code in unit]
        for number, unit in enumerate(linked + relocatable)
    ]
    result = next(
        (
            number
            for number, unit in enumerate(linked)
            if relocatable and _may_be_linked_from(unit, relocatable)
        ),
        None,
    )
    if result is not None:
        # A card runs the device link's result if it can. Otherwise the driver links the objects' PTX, which
        # works only for an architecture that all of them have. Either way, they count as one unit.
        shared = set.intersection(
            *({code.arch for code in unit if "compute" in code.arch} for unit in relocatable)
        )
        for unit in units[len(linked) :]:
            unit[:] = [replace(code, unit=result if code.arch in shared else None) for code in unit]
    return [code for unit in units for code in unit]


def _may_be_linked_from(unit: list[Code], objects: list[list[Code]]) -> bool:
    levels = {code.arch.removeprefix("sm_") for code in unit}
    return any(
        levels == {code.arch.partition("_")[2] for code in object_file if "compute" not in code.arch}
        for object_file in objects
    )


def _containers(section: Span) -> Iterator[list[Code]]:
    return ([entry.code for entry in entries] for entries in containers(section))


def containers(section: Span) -> Iterator[Iterator[Entry]]:
    offset = 0
    while (offset := section.past_padding(offset)) < section.size:
        magic, _, header, size = section.unpack("<4sHHQ", offset)
        if magic != MAGIC or header < 16:
            raise Span.damaged(f"there is no fat binary at {section.start + offset}")
        yield _entries(section.part(offset + header, size))
        offset += header + size


def _entries(container: Span) -> Iterator[Entry]:
    offset = 0
    while offset < container.size:
        kind, header, size, minor, major, number, flags = container.unpack("<H2xIQ8xHHI8xQ", offset)
        if header < 48:
            raise Span.damaged(f"there is no image at {container.start + offset}")
        image = container.part(offset + header, size)
        attributes = container.read(offset + 64, header - 64) if header > 64 else b""
        packed_size, plain_size = container.unpack("<16xI36xQ", offset) if header >= 64 else (0, 0)
        offset += header + size
        if kind not in _KINDS:
            continue
        suffix = "".join(letter for bit, letter in _SUFFIXES.items() if flags & bit)
        arch = f"{_KINDS[kind]}_{number}{suffix}"
        if kind == 1:
            driver = images.driver_for_ptx(major, minor)
        elif number >= 100:
            driver = "13.0" if _SINCE_13.search(attributes) else "12.0"
        else:  # CUDA 13 moved the older architectures to a new ELF format.
            driver = "13.0" if kind == 2 and minor >= 8 else ""
        if flags & _ZSTANDARD and [*map(int, (driver or "0").split("."))] < [12, 4]:
            driver = ZSTANDARD_DRIVER
        code = Code(arch, "machine" if kind == 2 else "ir", size, 0, driver)
        entry = Entry(code, image, packed_size, plain_size)
        yield entry._replace(code=replace(code, unit=None)) if kind == 2 and _is_empty(entry) else entry


def _is_empty(entry: Entry) -> bool:
    """Whether an image has nothing in it, as has the one that a link by nvcc adds."""
    with contextlib.suppress(Error):
        if max(entry.contents.size, entry.plain_size) < _MOST_WHEN_EMPTY:
            text = entry.read()
            return text.startswith(b"\x7fELF") and not re.search(rb"\.text\.|\.nv\.global|\.nv\.const", text)
    return False

"""What an ELF file tells the loader, and how to change that in a copy without moving anything."""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from mcpy.platform.libraries import BESIDE_ITSELF, ELF

_LOAD, _DYNAMIC = 1, 2
_DYNAMIC_SYMBOLS, _GLOBAL_FUNCTION = 11, 0x12
_NEEDED, _STRINGS, _SONAME, _RPATH, _RUNPATH = 1, 5, 14, 15, 29
# By the file's class: the header's fields that find the segments, a segment, and a dynamic entry.
_LAYOUTS = {1: ("28xI10xHH", "III4xI", "iI"), 2: ("32xQ14xHH", "I4xQQ8xQ", "qQ")}

# An offset in a file, and the bytes to put there.
Edit = tuple[int, bytes]


@dataclass(frozen=True)
class Dynamic:
    """A file's dynamic section."""

    entry_layout: str
    # Where the entries and their strings are in the file.
    start: int
    strings: int
    # Each is a tag and a value.
    entries: Sequence[tuple[int, int]]
    # The strings of the entries that name libraries and directories, by their value.
    texts: Mapping[int, str]

    @property
    def soname(self) -> str:
        return "".join(self._named(_SONAME)[:1])

    @property
    def needed(self) -> list[str]:
        return self._named(_NEEDED)

    @property
    def run_path(self) -> list[str]:
        return [each for text in self._named(_RUNPATH) or self._named(_RPATH) for each in text.split(":")]

    def directories(self, origin: str) -> list[str]:
        """The run path of this file, if it is in the directory `origin`."""
        return [os.path.abspath(expand(each, origin)) for each in self.run_path if each]

    def with_run_path(self, directories: Sequence[str], *, inherited: bool) -> list[Edit] | None:
        """None if they do not fit. An `inherited` one also serves the libraries that have none."""
        text = ":".join(directories)
        values = {value for tag, value in self.entries if tag in (_RPATH, _RUNPATH)}
        if text and len(os.fsencode(text)) > min(
            (len(os.fsencode(self.texts[v])) for v in values), default=0
        ):
            return None
        entries = [
            (_RPATH if inherited and tag == _RUNPATH else tag, value)
            for tag, value in self.entries
            if text or tag not in (_RPATH, _RUNPATH)
        ]
        edits = [self._replace(value, text) for value in values if self.texts[value] != text]
        if entries != self.entries:
            entries += [(0, 0)] * (len(self.entries) - len(entries))
            edits.append((self.start, b"".join(struct.pack(self.entry_layout, *each) for each in entries)))
        return edits

    def without_directory(self, needed: str) -> list[Edit]:
        """A library with no soname is needed by the path that the linker was given. This leaves its name."""
        values = (value for value, text in self.texts.items() if text == needed)
        return [self._replace(value, os.path.basename(needed)) for value in values]

    def _named(self, wanted: int) -> list[str]:
        return [self.texts[value] for tag, value in self.entries if tag == wanted]

    def _replace(self, value: int, text: str) -> Edit:
        # The last name stays: a linker stores a symbol such as `lib` as the end of a longer string.
        erased = os.fsencode(self.texts[value]).rfind(b"/") + 1
        return self.strings + value, (os.fsencode(text) + b"\0").ljust(erased, b"\0")


def expand(entry: str, origin: str) -> str:
    return entry.replace("${ORIGIN}", origin).replace(BESIDE_ITSELF, origin)


def is_elf(path: str | os.PathLike[str]) -> bool:
    with open(path, "rb") as file:
        return file.read(len(ELF)) == ELF


def read(path: str | os.PathLike[str]) -> Dynamic | None:
    """None for any file that a loader would not link: a script, an archive, a static or damaged program."""
    with open(path, "rb") as file:
        head = file.read(6)
        if len(head) < 6 or head[:4] != ELF or head[4] not in _LAYOUTS:
            return None
        try:
            return _dynamic(file, *(("<" if head[5] == 1 else ">") + each for each in _LAYOUTS[head[4]]))
        except (struct.error, StopIteration, KeyError, ValueError, OverflowError):
            return None


def _dynamic(file: BinaryIO, header: str, segment: str, entry: str) -> Dynamic:
    def unpack(layout: str, offset: int) -> tuple[int, ...]:
        file.seek(offset)
        return struct.unpack(layout, file.read(struct.calcsize(layout)))

    def text(offset: int) -> str:
        file.seek(offset)
        return os.fsdecode(b"".join(iter(lambda: file.read(1) or b"\0", b"\0")))

    table, step, count = unpack(header, 0)
    segments = [unpack(segment, table + index * step) for index in range(count)]
    start, size = next((offset, size) for kind, offset, _, size in segments if kind == _DYNAMIC)
    entries = []
    for offset in range(start, start + size, struct.calcsize(entry)):
        tag, value = unpack(entry, offset)
        if not tag:
            break
        entries.append((tag, value))
    wanted = dict(entries)[_STRINGS]
    strings = next(
        offset + wanted - address
        for kind, offset, address, size in segments
        if kind == _LOAD and address <= wanted < address + size
    )
    named = (value for tag, value in entries if tag in (_NEEDED, _SONAME, _RPATH, _RUNPATH))
    return Dynamic(entry, start, strings, entries, {value: text(strings + value) for value in named})


def strong_symbols(path: str) -> set[bytes]:
    """The names of the functions that a 64-bit shared library defines, bar weak ones such as templates'."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        table, step, count = struct.unpack_from("<40xQ10xHH", data)
        sections = [struct.unpack_from("<4xI16xQQI", data, table + index * step) for index in range(count)]
        names = set()
        for _, offset, size, link in (each for each in sections if each[0] == _DYNAMIC_SYMBOLS):
            for name, info, section in struct.iter_unpack("<IBxH16x", data[offset : offset + size]):
                if section and info == _GLOBAL_FUNCTION:
                    start = sections[link][1] + name
                    names.add(data[start : data.find(b"\0", start)])
    return names - {b"_init", b"_fini"}

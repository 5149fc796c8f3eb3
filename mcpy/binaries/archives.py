"""The reader of static libraries, which are archives in the format of `ar`."""

from __future__ import annotations

import os
from collections.abc import Iterator

from mcpy.binaries import span
from mcpy.binaries.span import Span

_MAGIC, _THIN_MAGIC, _HEADER_SIZE = b"!<arch>\n", b"!<thin>\n", 60
_LONG_NAMES = b"//"
_TABLES = (b"/", b"/SYM64/", _LONG_NAMES)


def is_archive(file: Span) -> bool:
    return file.read(0, len(_MAGIC)) == _MAGIC


def is_empty(path: str) -> bool:
    return os.path.getsize(path) <= len(_MAGIC)


def members(archive: Span) -> Iterator[Span]:
    """Yield the files that an ordinary archive holds."""
    return (content for name, content in _entries(archive) if name not in _TABLES)


def objects_in(path: str) -> list[tuple[str, int, int]]:
    """Return the file, the offset and the size of each object of an archive. Any other file is one object."""
    if referred := thin_members(path):
        return [(member, 0, os.path.getsize(member) if os.path.isfile(member) else 0) for member in referred]
    with span.opened(path) as file:
        return [(path, part.start, part.size) for part in (members(file) if is_archive(file) else [file])]


def thin_members(path: str) -> list[str]:
    """Return the files that a thin archive refers to. Any other file refers to none."""
    if not os.path.isfile(path):
        return []
    with span.opened(path) as file:
        is_thin = file.read(0, len(_THIN_MAGIC)) == _THIN_MAGIC
        # Only the tables have their contents in a thin archive, and they come first.
        tables = (content for name, content in _entries(file) if name == _LONG_NAMES)
        table = next(tables, None) if is_thin else None
        names = os.fsdecode(span.whole(table)).split("/\n")[:-1] if table else []
    return [os.path.join(os.path.dirname(path), name) for name in names]


def _entries(archive: Span) -> Iterator[tuple[bytes, Span]]:
    offset = len(_MAGIC)
    while offset < archive.size:
        name, size, end = archive.unpack("16s32x10s2s", offset)
        if end != b"`\n" or not size.strip().isdigit():
            raise Span.damaged(f"there is no archive member at {offset}")
        yield name.strip(), archive.part(offset + _HEADER_SIZE, int(size))
        offset += _HEADER_SIZE + int(size) + int(size) % 2

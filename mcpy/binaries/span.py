"""Bounded reads from a built file: a damaged one gives an error, and a large one needs little memory."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcpy.base.errors import Error


class Span(NamedTuple):
    """A range of an open file. Nothing is read until it is asked for, and never from outside the range."""

    descriptor: int
    start: int
    size: int

    def part(self, offset: int, size: int) -> Span:
        if min(offset, size) < 0 or offset + size > self.size:
            raise self.damaged(f"{size} bytes at {self.start + offset} run past the end of what holds them")
        return Span(self.descriptor, self.start + offset, size)

    def read(self, offset: int = 0, size: int = 4096) -> bytes:
        """Return up to `size` bytes from `offset`, but at most 1 MiB."""
        part = self.part(offset, max(0, min(size, self.size - offset, 1 << 20)))
        return os.pread(self.descriptor, part.size, part.start)

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.part(offset, struct.calcsize(layout)).read())

    def past_padding(self, offset: int) -> int:
        """Return the offset of the first byte from `offset` on that is not zero, or of the span's end."""
        while padding := len(block := self.read(offset)) - len(block.lstrip(b"\0")):
            offset += padding
        return offset

    @staticmethod
    def damaged(cause: str) -> Error:
        problem = "this file is cut short or damaged"
        return Error("file-invalid", problem, cause=cause, help="build or fetch it again")


@contextlib.contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Span]:
    """Open a file as one span. An error about its contents then names the file."""
    with open(path, "rb") as file:
        try:
            yield Span(file.fileno(), 0, os.fstat(file.fileno()).st_size)
        except Error as error:
            raise error.located(os.fspath(path)) from None


def whole(span: Span) -> bytes:
    """Return all the bytes of a span, without the limit that `Span.read` has."""
    return os.pread(span.descriptor, span.size, span.start)

"""Stdout and stderr, which may be closed, full, non-blocking, or in an encoding that lacks a character."""

import os
import sys


def reopen_closed_streams() -> None:
    """Open the null device on each closed standard stream, or the next file opened would take its number."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            _silence(descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", errors="backslashreplace"))


class Stream:
    """Stdout or stderr. A failed write never raises, so no reader can stop a verb; `failure` is the first."""

    def __init__(self, name: str) -> None:
        self.failure: OSError | None = None
        self._file = getattr(sys, name)

    def write(self, text: str) -> None:
        try:
            data = text.encode(self._file.encoding, self._file.errors)
        except UnicodeEncodeError:
            data = text.encode(self._file.encoding, "backslashreplace")
        descriptor = self._file.fileno()
        try:
            self._file.flush()  # What click or a pack has printed comes first.
            _write_all(descriptor, data)
        except OSError as error:
            self.failure = self.failure or error
            _silence(descriptor)


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            import select

            select.select([], [descriptor], [])


def _silence(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    if null == descriptor:
        os.set_inheritable(descriptor, True)
    else:
        os.dup2(null, descriptor)
        os.close(null)

"""Changing a manifest, with its comments and layout kept."""

from __future__ import annotations

import os
from pathlib import Path

import tomlkit

from mcpy.base import records


class Edited:
    def __init__(self, path: str) -> None:
        """The file must be a valid manifest."""
        self._path, self._original = os.path.realpath(path), Path(path).read_bytes()
        self._mode = os.stat(path).st_mode
        text = self._original.decode("utf-8")
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._has_returns = text.count("\r\n") == text.count("\n") > 0
        self.document = tomlkit.parse(text.removeprefix(self._mark))

    def save(self) -> None:
        text = tomlkit.dumps(self.document)
        if self._has_returns:  # tomlkit ends the lines that it adds with a line feed alone.
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        self._write((self._mark + text).encode())

    def restore(self) -> None:
        self._write(self._original)

    def _write(self, data: bytes) -> None:
        records.write_if_changed(self._path, data)
        os.chmod(self._path, self._mode)

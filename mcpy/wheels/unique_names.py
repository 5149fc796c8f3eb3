"""New names for the shared libraries in a wheel, which no other wheel's have.

A process loads only one library of each name, so a second wheel would otherwise get the first one's.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from mcpy.base import records
from mcpy.binaries import elf
from mcpy.platform import libraries


def opened_by_name(names: Collection[str], files: Iterable[str]) -> dict[str, str]:
    """Map each library name that some file spells in its code or its strings to one such file."""
    found: dict[str, str] = {}
    for path in (path for path in files if names and (path.endswith(".py") or elf.is_elf(path))):
        data, endings = Path(path).read_bytes(), (b'"', b"'")
        if dynamic := elf.dynamic(path):
            # The loader's own table has the names that are to be changed.
            start, size = dynamic.strings
            data, endings = data[:start] + data[start + size :], (b"\0", b"\0")
        own = dynamic and dynamic.soname
        found |= {
            name: path
            for name in names
            if name != own and any(os.fsencode(name) + ending in data for ending in endings)
        }
    return found


def choose(files: Mapping[str, str], wheel: str) -> dict[str, str]:
    """Map the names of libraries, which come with their `files`, to names that only this `wheel` has."""
    # Equal libraries may load different ones, so all the contents count in each name.
    mark = records.digest([wheel, sorted(map(records.sha256_of, files.values()))])[:8]
    return {name: libraries.marked(name, mark) for name in files}

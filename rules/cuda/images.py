"""Reads the images that are files of their own, as `cuda.emit` writes them: cubins and PTX."""

from __future__ import annotations

import re
from collections.abc import Mapping

from mcpy.api import Code, Span

_CUDA_MACHINE = 190
# PTX version X.Y comes from CUDA (X + 4).Y, except for these.
_IRREGULAR = {(8, 6): "12.7", (8, 7): "12.8", (8, 8): "12.9"}


def driver_for_ptx(major: int, minor: int) -> str:
    return _IRREGULAR.get((major, minor), f"{major + 4}.{minor}")


def ptx(file: Span) -> list[Code]:
    found = re.search(
        rb"^\.version (\d{1,2})\.(\d{1,2})\s+^\.target sm_(\d+[af]?)", file.read(), re.MULTILINE
    )
    if found is None:
        return []
    driver = driver_for_ptx(int(found[1]), int(found[2]))
    return [Code(f"compute_{found[3].decode()}", "ir", file.size, 0, driver)]


def cubin(sections: Mapping[str, Span]) -> list[Code]:
    abi, machine, flags = sections["#header"].unpack("<8xB9xH28xI", 0)
    if machine != _CUDA_MACHINE:
        return []

    def content(name: str) -> bytes:
        return sections[name].read() if name in sections else b""

    # The ABI's version decides which bits hold the architecture, and which bit marks the `a` of sm_90a.
    number, is_chip_specific = (flags >> 8 & 0xFF, flags & 0x8) if abi >= 8 else (flags & 0xFF, flags & 0x800)
    # From CUDA 13, that mark is an attribute.
    suffix = "a" if is_chip_specific or content(".nv.compat").startswith(b"\2\x09\1") else ""
    release = re.search(rb"release (\d+)\.", content(".note.nv.tkinfo"))
    size = sum(span.size for span in sections.values())
    return [Code(f"sm_{number}{suffix}", "machine", size, 0, f"{int(release[1])}.0" if release else "")]

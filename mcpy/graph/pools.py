"""The ninja file's pools. They are no part of a command, so a copy with other pools rebuilds nothing."""

from __future__ import annotations

import re
from collections.abc import Container

# With no limit of its own, until a cluster makes `-j` larger than this machine.
_HERE = "pool here\n  depth = 0"


def declared(device_depth: int) -> str:
    return f"{_HERE}\npool device\n  depth = {device_depth}"


def binding(*, heavy: bool, launchable: str = "") -> str:
    return f"  pool = {'device' if heavy else 'here'}" + (f"\n# {launchable}" if launchable else "")


def device_depth(text: bytes) -> int:
    return int(re.findall(rb"\npool device\n  depth = (\d+)", text)[0])


def widen(text: bytes, launched: Container[str], *, here: int, remote: int) -> bytes:
    """The `launched` rules follow the cluster's size, and all else stays within this machine's."""
    wide = f"pool here\n  depth = {here}\npool remote\n  depth = {remote}"
    text = text.replace(_HERE.encode(), wide.encode(), 1)
    return re.sub(
        rb"\n  pool = \w+\n# (\w+)",
        lambda found: b"\n  pool = remote" if found[1].decode() in launched else found[0],
        text,
    )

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


def device_depth(text: str) -> int:
    return int(re.findall(r"^pool device\n  depth = (\d+)", text, re.MULTILINE)[0])


def widen(text: str, launched: Container[str], *, here: int, remote: int) -> str:
    """The `launched` rules follow the cluster's size, and all else stays within this machine's."""
    text = text.replace(_HERE, f"pool here\n  depth = {here}\npool remote\n  depth = {remote}", 1)
    return re.sub(
        r"\n  pool = \w+\n# (\w+)",
        lambda found: "\n  pool = remote" if found[1] in launched else found[0],
        text,
    )

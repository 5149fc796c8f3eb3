"""Stopping the programs that mcpy started, when mcpy is told to stop."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Callable, Iterator

_SET_PARENT_DEATH_SIGNAL = 1


@contextlib.contextmanager
def forwarded(forward: Callable[[int], None]) -> Iterator[list[int]]:
    """Hand each signal that would end mcpy to `forward` instead, and add it to the list."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        forward(number)

    numbers = [
        n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def family(root: int) -> list[int]:
    """A process, then its descendants."""
    found = [root]
    for member in found:
        with contextlib.suppress(OSError):
            for task in os.listdir(f"/proc/{member}/task"):
                with open(f"/proc/{member}/task/{task}/children") as children:
                    found += map(int, children.read().split())
    return found


def kill_family(leader: int) -> None:
    """Kill a process group, and the groups that its leader's descendants have made."""
    groups = {leader}
    for member in family(leader):
        with contextlib.suppress(OSError):
            groups.add(os.getpgid(member))
    for group in groups - {os.getpgrp()}:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)


def end_with_parent() -> None:
    """Have this process told to stop even if its parent is killed outright."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)

"""Finding processes, stopping them, and choosing their processors.

As a script, `processes.py MARK SESSION` stops the processes that have that mark or are in that session. So it
imports nothing from mcpy.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator

# This variable holds a random mark from each mcpy that a process descends from.
MARKS = "MCPY_STARTED_BY"

_SET_PARENT_DEATH_SIGNAL = 1
_SECONDS_TO_STOP = 1


def ending_signals() -> list[int]:
    """Return the signals that ask mcpy to stop, except any that it was started to ignore, as by `nohup`."""
    return [
        number
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN
    ]


@contextlib.contextmanager
def forwarded(forward: Callable[[int], None]) -> Iterator[list[int]]:
    """Pass each signal that would end mcpy to `forward` instead. Yield a list that collects those signals."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        received.append(number)
        forward(number)

    before = {number: signal.signal(number, handle) for number in ending_signals()}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def process_tree(root: int) -> list[int]:
    """Return the id `root`, followed by the ids of its descendants."""
    found = [root]
    for member in found:
        with contextlib.suppress(OSError):
            for task in os.listdir(f"/proc/{member}/task"):
                with open(f"/proc/{member}/task/{task}/children") as children:
                    found += map(int, children.read().split())
    return found


def kill_process_tree(leader: int) -> None:
    """Kill a process group, and the groups that its leader's descendants have made."""
    groups = {leader}
    for member in process_tree(leader):
        with contextlib.suppress(OSError):
            groups.add(os.getpgid(member))
    for group in groups - {os.getpgrp()}:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)


def send(number: int, members: Iterable[int]) -> None:
    for member in members:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(member, number)


def stop_marked(mark: str, session: int) -> None:
    """Ask the processes that have `mark` or the session ID `session` to stop, then kill any that remain."""

    def in_session(process: int) -> bool:
        with contextlib.suppress(OSError):
            return session != 0 and os.getsid(process) == session
        return False

    def alive(known: Iterable[int]) -> set[int]:
        marked = [process for process, env in named("") if mark in env.get(MARKS, "") or in_session(process)]
        # A process that was given its own environment has no mark, and is found through its parent.
        return {member for root in {*known, *marked} for member in process_tree(root) if arguments(member)}

    left = alive(())
    send(signal.SIGTERM, left)
    deadline = time.monotonic() + _SECONDS_TO_STOP
    while (left := alive(left)) and time.monotonic() < deadline:
        time.sleep(0.02)
    for _ in range(50):  # A process may fork as it is killed, or be stuck in the kernel and never end.
        if not left:
            break
        send(signal.SIGKILL, left)
        time.sleep(0.02)
        left = alive(left)


def end_with_parent() -> None:
    """Have the kernel send this process SIGTERM when its parent dies, even if the parent is killed."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)


def in_foreground() -> bool:
    """Whether the terminal sends its Ctrl-C to this process."""
    try:
        with open("/dev/tty") as tty:
            return os.tcgetpgrp(tty.fileno()) == os.getpgrp()
    except OSError:
        return False


def arguments(process: int) -> list[str]:
    """Return the command line of a process, or an empty list if it has ended."""
    return _read_nul_separated(f"/proc/{process}/cmdline")


def named(prefix: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each process whose name starts with `prefix`, with its environment if that can be read."""
    for process in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{process}/comm", "rb") as name:
            if os.fsdecode(name.read()).startswith(prefix):
                entries = (entry.partition("=") for entry in _read_nul_separated(f"/proc/{process}/environ"))
                yield int(process), {name: value for name, _, value in entries}


def processor_count() -> int:
    return len(os.sched_getaffinity(0))


@contextlib.contextmanager
def confined_to(processors: int) -> Iterator[None]:
    """Let the processes that are started in this block see only so many processors."""
    everywhere = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(everywhere)[:processors])
    try:
        yield
    finally:
        os.sched_setaffinity(0, everywhere)


def unconfine(process: int) -> None:
    """Let `process` use every processor that this process may use."""
    with contextlib.suppress(FileNotFoundError):
        for thread in os.listdir(f"/proc/{process}/task"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), os.sched_getaffinity(0))


def _read_nul_separated(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).split("\0")[:-1]
    except OSError:
        return []


if __name__ == "__main__":
    stop_marked(sys.argv[1], int(sys.argv[2]))

"""Nothing that mcpy started goes on once mcpy is stopped, even by a signal that it cannot catch.

Every descendant inherits a mark in its environment. A watcher waits on a pipe from mcpy and, unless it is
told that all ended well, stops the processes that have the mark. So no caller has to keep a list of its
children, and those of packs and build programs are covered too.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import signal
import sys
from collections.abc import Mapping

from mcpy.platform import processes

# A shell waits, because it starts in a millisecond. Python is started only if there is work for it.
# Each line names a session to stop as well, or 0 for none. An empty one says that all ended well.
_WATCHER = 'last=0; while read -r line; do last=$line; [ "$line" ] || exit; done; exec "$@" "$last"'

_pipes: list[int] = []


@functools.cache
def attach() -> None:
    """Call before anything that may start a process."""
    # If this is inherited as ignored, exit statuses are lost, and every failure reads as a success.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mark = os.urandom(8).hex()
    theirs, ours = os.pipe()
    watcher = os.posix_spawn(
        "/bin/sh",
        ["sh", "-c", _WATCHER, "mcpy-watcher", sys.executable, "-IS", processes.__file__, mark],
        os.environ,
        file_actions=[
            (os.POSIX_SPAWN_DUP2, theirs, 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ],
        setpgroup=0,
    )
    os.close(theirs)
    _pipes.append(ours)
    atexit.register(_release, watcher)
    # The marks of an outer mcpy stay.
    os.environ[processes.MARKS] = f"{os.environ.get(processes.MARKS, '')} {mark}".lstrip()
    for number in processes.ending_signals():
        signal.signal(number, _unwind)


def follow_session(leader: int) -> None:
    """An orphan that has cleared its environment is known only by its session. 0 ends the following."""
    with contextlib.suppress(OSError):
        for pipe in _pipes:
            os.write(pipe, b"%d\n" % leader)


def kill_children() -> None:
    """Have all that mcpy has started stopped now. mcpy waits for that before it exits."""
    with contextlib.suppress(IndexError):
        os.close(_pipes.pop())


def unmarked(env: Mapping[str, str]) -> dict[str, str]:
    """The environment for a server that other builds share, and that must stay."""
    return {name: value for name, value in env.items() if name != processes.MARKS}


def _unwind(number: int, _: object) -> None:
    """Each of these signals ends mcpy as Ctrl-C does, so that scratch files go. A second ends it at once."""
    signal.signal(number, signal.SIG_DFL)
    kill_children()
    raise KeyboardInterrupt(number)


def _release(watcher: int) -> None:
    for number in processes.ending_signals():
        signal.signal(number, signal.SIG_DFL)
    with contextlib.suppress(OSError):  # Someone may have killed it.
        for pipe in _pipes:
            os.write(pipe, b"\n")
        os.waitpid(watcher, 0)

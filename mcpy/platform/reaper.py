"""Stops every process that mcpy started once mcpy is stopped, even by a signal that it cannot catch.

Every descendant inherits a mark in its environment. A watcher waits on a pipe from mcpy and, unless it is
told that all ended well, stops the processes that have the mark. So no caller has to keep a list of its
children, and the children of packs and build programs are covered too.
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

# The watcher is a shell, because that starts in a millisecond. It starts Python only if there is work. Each
# line on the pipe names a session to stop too, or 0 for none. An empty line says that all ended well.
_WATCHER = 'last=0; while read -r line; do last=$line; [ "$line" ] || exit; done; exec "$@" "$last"'

_pipes: list[int] = []


@functools.cache
def attach() -> None:
    """Start the watcher, and mark the environment. Call this before anything that may start a process."""
    # If SIGCHLD is inherited as ignored, exit statuses are lost, and every failure reads as a success.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mark = os.urandom(8).hex()
    read_end, write_end = os.pipe()
    watcher = os.posix_spawn(
        "/bin/sh",
        ["sh", "-c", _WATCHER, "mcpy-watcher", sys.executable, "-IS", processes.__file__, mark],
        os.environ,
        file_actions=[
            (os.POSIX_SPAWN_DUP2, read_end, 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ],
        setpgroup=0,
    )
    os.close(read_end)
    _pipes.append(write_end)
    atexit.register(_dismiss_watcher, watcher)
    # The marks of an outer mcpy stay.
    os.environ[processes.MARKS] = f"{os.environ.get(processes.MARKS, '')} {mark}".lstrip()
    for number in processes.ending_signals():
        signal.signal(number, _unwind)


def follow_session(leader: int) -> None:
    """Have the watcher stop the session of `leader` too, or no session if `leader` is 0.

    An orphan that has cleared its environment can be found only by its session.
    """
    with contextlib.suppress(OSError):
        for pipe in _pipes:
            os.write(pipe, b"%d\n" % leader)


def kill_children() -> None:
    """Have the watcher stop all that mcpy has started, now. mcpy waits for that before it exits."""
    with contextlib.suppress(IndexError):
        os.close(_pipes.pop())


def unmarked(env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` without the marks, for a server that other builds share and that must outlive mcpy."""
    return {name: value for name, value in env.items() if name != processes.MARKS}


def _unwind(number: int, _: object) -> None:
    """Handle a signal as Ctrl-C, so that scratch files are removed. A second one ends mcpy at once."""
    signal.signal(number, signal.SIG_DFL)
    kill_children()
    raise KeyboardInterrupt(number)


def _dismiss_watcher(watcher: int) -> None:
    for number in processes.ending_signals():
        signal.signal(number, signal.SIG_DFL)
    with contextlib.suppress(OSError):  # Someone may have killed the watcher.
        for pipe in _pipes:
            os.write(pipe, b"\n")
        os.waitpid(watcher, 0)

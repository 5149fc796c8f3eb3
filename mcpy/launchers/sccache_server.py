"""Find and restart sccache's server, which runs a compile itself when a worker fails.

It runs as many at once as it had processors when it started, and has no setting for that number.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from mcpy.platform import processes

# mcpy sets this variable for a server that it starts, to the number of processors that the server has then.
JOBS = "MCPY_SCCACHE_JOBS"
_ADDRESS = ("SCCACHE_SERVER_PORT", "SCCACHE_SERVER_UDS")


@dataclass(frozen=True)
class Server:
    pid: int
    jobs: int | None


def find() -> Server | None:
    """Return the server that this process's sccache would talk to, if it is this user's."""
    for process, env in processes.named("sccache"):
        if "SCCACHE_START_SERVER" in env and all(env.get(name) == os.environ.get(name) for name in _ADDRESS):
            return Server(process, int(env[JOBS]) if JOBS in env else None)
    return None


def wait_for_end(server: Server) -> None:
    """Wait for the server to exit, since it answers a request to stop before it gives up its address."""
    deadline = time.monotonic() + 10
    while find() == server and time.monotonic() < deadline:
        time.sleep(0.01)


def start_with(jobs: int, start: Callable[[], object]) -> None:
    """Call `start` to start the server on `jobs` processors, and then let the server use any."""
    with processes.confined_to(jobs):
        start()
    if server := find():
        processes.unconfine(server.pid)

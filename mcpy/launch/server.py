"""sccache's server, which runs a compile itself when a worker fails.

It runs as many at once as it had processors when it started, and has no setting for that number.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# Set for a server that mcpy starts: how many processors it had then.
JOBS = "MCPY_SCCACHE_JOBS"
_ADDRESS = ("SCCACHE_SERVER_PORT", "SCCACHE_SERVER_UDS")


@dataclass(frozen=True)
class Server:
    pid: int
    jobs: int | None


def find() -> Server | None:
    """The one that this process's sccache would talk to, if it is this user's."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if not (process / "comm").read_bytes().startswith(b"sccache"):
                continue
            entries = os.fsdecode((process / "environ").read_bytes()).split("\0")
            env = dict(entry.partition("=")[::2] for entry in entries)
            if "SCCACHE_START_SERVER" in env and all(env.get(n) == os.environ.get(n) for n in _ADDRESS):
                return Server(int(process.name), int(env[JOBS]) if JOBS in env else None)
    return None


def wait_for_end(server: Server) -> None:
    """It answers a request to stop before it gives up its address."""
    deadline = time.monotonic() + 10
    while find() == server and time.monotonic() < deadline:
        time.sleep(0.01)


def start_with(jobs: int, start: Callable[[], object]) -> None:
    """Have `start` start it on `jobs` processors, and then let it use any."""
    everywhere = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(everywhere)[:jobs])
    try:
        start()
    finally:
        os.sched_setaffinity(0, everywhere)
    if server := find():
        for thread in Path(f"/proc/{server.pid}/task").glob("*"):
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), everywhere)

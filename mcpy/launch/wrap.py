"""Stands before one compile: gives the launcher a key that misses nothing, and becomes it."""

from __future__ import annotations

import fcntl
import itertools
import os
import subprocess
import time

from mcpy import records
from mcpy.launch import keys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mcpy.messages import Launchable


def main(orders_file: str, rule: str, *command: str) -> None:
    orders = records.load(orders_file)
    compile: Launchable | None = orders["compiles"].get(rule)
    key = None
    if compile:
        terms, source = compile["launchers"][orders["name"]], command[compile["source"]]
        key = keys.key(compile, terms["headers"], source, orders["memos"], orders["began"])
    if not compile or not key:
        with open(orders["bypassed"], "a") as log:
            log.write(".")
        os.execvp(command[0], command)
    passed = orders["passed"]
    env = {k: v for k, v in os.environ.items() if passed is None or k in passed or k in compile["variables"]}
    # ccache takes a compiler's identity as `string:TEXT`; to sccache, any text will do.
    env.update(orders["env"], **{orders["key_variable"]: f"string:{key}"})
    if compile["heavy"] and orders["slots"] and not _cluster_is_up(orders["program"], env):
        _wait_for_slot(orders["slots"])
    without = terms["without"]
    os.execve(orders["program"], [orders["program"], *(w for w in command if w not in without)], env)


def _cluster_is_up(program: str, env: dict[str, str]) -> bool:
    from mcpy.launch.launchers import cluster_cpus

    status = subprocess.run([program, "--dist-status"], env=env, capture_output=True, text=True).stdout
    return bool(status and cluster_cpus(status))


def _wait_for_slot(slots: list[str]) -> None:
    """The lock passes to the launcher, and ends with it."""
    for descriptor in itertools.cycle([os.open(path, os.O_CREAT | os.O_RDWR, 0o666) for path in slots]):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return os.set_inheritable(descriptor, True)
        except BlockingIOError:
            time.sleep(0.05)

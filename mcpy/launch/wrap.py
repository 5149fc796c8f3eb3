"""Stands before one compile: gives the launcher a key that misses nothing, and becomes it."""

from __future__ import annotations

import fcntl
import hashlib
import itertools
import os
import re
import subprocess
import time

from mcpy import records
from mcpy.reads import stamp
from mcpy.run.hiding import tested_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from mcpy.messages import Launchable


def main(orders_file: str, rule: str, *command: str) -> None:
    orders = records.load(orders_file)
    compile: Launchable | None = orders["compiles"].get(rule)
    key = compile and _key(compile, orders, command[compile["source"]])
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
    without = compile["launchers"][orders["name"]]["without"]
    os.execve(orders["program"], [orders["program"], *(w for w in command if w not in without)], env)


def _key(compile: Launchable, orders: dict[str, Any], source: str) -> str | None:
    """Launchers do not see the programs behind a compiler, its variables, or a header that hides another."""
    files = [source]
    if listing := compile["launchers"][orders["name"]]["headers"]:
        done = subprocess.run([*listing, source], capture_output=True)
        rules = re.sub(r"\\\n|^\S.*?:(?=\s)", " ", os.fsdecode(done.stdout), flags=re.MULTILINE)
        files += [name.replace("\\ ", " ") for name in re.findall(r"(?:\\ |\S)+", rules)]
        if done.returncode:
            return None
    if not all(map(os.path.isfile, files)):
        return None
    tested = [
        place
        for path in files
        for name in tested_names(path)
        for directory in (os.path.dirname(path), *compile["search"])
        if os.path.exists(place := os.path.join(directory, name))
    ]
    variables = [os.environ.get(name) for name in compile["variables"]]
    tools = [_remembered_digest(path, orders["digests"]) for path in compile["inputs"]]
    parts = [files, [*map(_digest, files)], tested, variables, tools]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _digest(path: str) -> str:
    return hashlib.sha256((os.path.isfile(path) and records.read(path)) or b"").hexdigest()


def _remembered_digest(path: str, directory: str) -> str:
    """By content, so that machines share a cache; and once for each stamp, because compilers are large."""
    identity = (os.path.abspath(path), stamp(path))
    record = f"{directory}/{records.name_for(identity[0])}"
    known, digest = records.load(record) or (None, "")
    if known != identity:
        records.save(record, (identity, digest := _digest(path)))
    return digest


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

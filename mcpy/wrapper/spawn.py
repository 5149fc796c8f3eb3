"""Run a compiler, and run it again alone if it is killed for want of memory."""

import os
from collections.abc import Callable, Mapping

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.base.values import Value
from mcpy.platform import locks
from mcpy.wrapper.config import ALONE_VARIABLE

_SIGKILL = 9
# Compilers' drivers and shells print these when a program that they started is killed or lacks memory.
_KILLED = rb"(?m)Killed signal terminated|command: Killed|^Killed$|due to signal 9|: out of memory allocating"


class ProcessResult(Value):
    # The exit status, as a shell gives it.
    status: int
    output: bytes
    # The bytes of memory that the command's largest process took.
    peak: int = 0
    processor_seconds: float = 0
    retried: bool = False


def run(command: list[str], env: Mapping[str, str], log: str, errors: str = "") -> ProcessResult:
    """Run a command, with its output in the file `log`. Its stderr goes to the file `errors`, if given."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
    redirections = [
        (os.POSIX_SPAWN_OPEN, 1, log, flags, 0o666),
        (os.POSIX_SPAWN_OPEN, 2, errors or log, flags, 0o666),
    ]
    child = os.posix_spawnp(command[0], command, env, file_actions=redirections)
    _, wait_status, usage = os.wait4(child, 0)
    return ProcessResult(
        status=as_shell(os.waitstatus_to_exitcode(wait_status)),
        output=records.read(log) or b"",
        peak=usage.ru_maxrss << 10,
        processor_seconds=usage.ru_utime + usage.ru_stime,
    )


def run_within_memory(
    command: list[str], threads: list[str], env: Mapping[str, str], log: str, build: BuildDir
) -> ProcessResult:
    return retry_alone(lambda words, variables: run(words, variables, log), command, threads, env, build)


def retry_alone(
    start: Callable[[list[str], Mapping[str, str]], ProcessResult],
    command: list[str],
    threads: list[str],
    env: Mapping[str, str],
    build: BuildDir,
) -> ProcessResult:
    """Have `start` run a command with the `threads` words. If it is killed, run it alone, without them."""
    with open(build.turnstile, "a") as turnstile, open(build.running, "a") as running:
        # Compiles pass the turnstile one by one. One that must run alone holds it, and waits for the rest.
        locks.lock_file(turnstile.fileno(), wait=True)
        locks.share_file(running.fileno())
        locks.unlock_file(turnstile.fileno())
        done = start([*command, *threads], env)
        if not done.status or not _was_killed(done):
            return done
        locks.unlock_file(running.fileno())
        locks.lock_file(turnstile.fileno(), wait=True)
        locks.lock_file(running.fileno(), wait=True)
        return start(command, {**env, ALONE_VARIABLE: "1"}).replace(retried=True)


def _was_killed(done: ProcessResult) -> bool:
    import re

    return done.status == 128 + _SIGKILL or bool(re.search(_KILLED, done.output))


def as_shell(status: int) -> int:
    return status if status >= 0 else 128 - status

"""Running a compiler, and running it again alone if it is killed for want of memory."""

import os
from collections.abc import Mapping

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.base.values import Value
from mcpy.platform import locks

_SIGKILL = 9
# How compilers' drivers, and a shell, report that of a program behind them.
_KILLED = rb"(?m)Killed signal terminated|command: Killed|^Killed$|due to signal 9|: out of memory allocating"


class ProcessResult(Value):
    # As a shell gives it.
    status: int
    output: bytes
    # The bytes of memory that its largest process took.
    peak: int = 0
    retried: bool = False


def run(command: list[str], env: Mapping[str, str], log: str, errors: str = "") -> ProcessResult:
    """What it prints is gathered in the file `log`, unless there is another for `errors`."""
    anew = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
    output = [
        (os.POSIX_SPAWN_OPEN, 1, log, anew, 0o666),
        (os.POSIX_SPAWN_OPEN, 2, errors or log, anew, 0o666),
    ]
    child = os.posix_spawnp(command[0], command, env, file_actions=output)
    _, ended, usage = os.wait4(child, 0)
    return ProcessResult(
        status=as_shell(os.waitstatus_to_exitcode(ended)),
        output=records.read(log) or b"",
        peak=usage.ru_maxrss << 10,
    )


def run_within_memory(
    command: list[str], extra: list[str], env: Mapping[str, str], log: str, build: BuildDir
) -> ProcessResult:
    """The `extra` words ask for threads, which a second try does without."""
    with open(build.turnstile, "a") as turnstile, open(build.running, "a") as running:
        # All pass the turnstile one by one. A compile that must be alone holds it until the others end.
        locks.lock_file(turnstile.fileno(), wait=True)
        locks.share_file(running.fileno())
        locks.unlock_file(turnstile.fileno())
        done = run([*command, *extra], env, log)
        if not done.status or not _was_killed(done):
            return done
        locks.unlock_file(running.fileno())
        locks.lock_file(turnstile.fileno(), wait=True)
        locks.lock_file(running.fileno(), wait=True)
        return run(command, env, log).replace(retried=True)


def _was_killed(done: ProcessResult) -> bool:
    import re

    return done.status == 128 + _SIGKILL or bool(re.search(_KILLED, done.output))


def as_shell(status: int) -> int:
    return status if status >= 0 else 128 - status

"""Running a test's program once, and gathering what it left: its exit status, its output and its reports."""

from __future__ import annotations

import os
import re
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from mcpy import programs
from mcpy.model.summary import Goal
from mcpy.platform import commands, processes

_KEPT_BYTES = 1 << 18
# No pipe holds more than this, so one read empties it.
_PIPE_BYTES = 1 << 20
_POLL_MILLISECONDS = 50
# Unlike the other sanitizers, UBSan goes on after a report, unless it is told to stop.
_HALT_VARIABLE, _HALT = "UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1"
# A sanitizer ends a crashed program with a plain status, so only its report tells that from a failure.
_SANITIZER_VARIABLES = ("ASAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", _HALT_VARIABLE)
_REPORT_ALOUD = "print_summary=1:log_path=stderr"


class Attempt(NamedTuple):
    # The exit status, or None if the program timed out.
    status: int | None
    # The end of the program's output.
    output: str
    seconds: float
    # The report that was asked for, from each rank that wrote one.
    reports: Sequence[str] = ()
    # The exit status of each rank that ended by itself, or `commands.ALONE`.
    ranks: Sequence[str] = ()
    # The patterns of the test's `expect` that its whole output matches.
    matched: Collection[str] = ()


class Attempts:
    """A runner of test programs. Any thread may use it, and it can stop all that are running."""

    def __init__(self, scratch: str) -> None:
        """Keep reports under `scratch`, in the build directory, which every runner and launcher can reach."""
        self._scratch = os.path.abspath(scratch)
        # The process IDs of the running tests. None is reaped while it is here, so no ID can be reused.
        self._leaders: set[int] = set()
        self._guard = threading.RLock()
        self._is_stopped = False

    def stop(self) -> None:
        with self._guard:
            self._is_stopped = True
            for leader in self._leaders:
                processes.kill_process_tree(leader)

    def run(self, goal: Goal, reporting: Sequence[str] = ()) -> Attempt:
        """Run `goal` once. `reporting` asks for a report, whose path is appended to its last argument."""
        if not reporting and not goal.launcher:
            return self._capture(goal)
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as folder:
            *words, last = reporting or [""]
            if goal.launcher:
                skip = next(iter(goal.expectation.skip_statuses), -1)
                noting = commands.record_rank_status(folder, goal.ranks, skip, last)
                goal = goal.replace(launcher=[*goal.launcher, *noting], args=[*goal.args, *words])
            else:
                goal = goal.replace(args=[*goal.args, *words, f"{last}{folder}/only.report"])
            attempt = self._capture(goal)
            reports, ranks = (
                [path.read_text(errors="replace") for path in sorted(Path(folder).glob(pattern))]
                for pattern in ("*.report", "*.status")
            )
        return attempt._replace(reports=reports, ranks=[rank.strip() for rank in ranks])

    def _capture(self, goal: Goal) -> Attempt:
        command, env, began = programs.command_of(goal), programs.environment_of(goal), time.monotonic()
        # The user's own options come last, and so win.
        env[_HALT_VARIABLE] = ":".join(filter(None, [_HALT, env.get(_HALT_VARIABLE)]))
        for name in _SANITIZER_VARIABLES if goal.expectation.status else ():
            env[name] = ":".join(filter(None, [env.get(name), _REPORT_ALOUD]))
        # The output goes through a pipe, since a program that opens `/dev/stderr` would empty a file.
        reading, writing = os.pipe()
        with tempfile.TemporaryFile() as log, open(reading, "rb", buffering=0) as pipe:
            try:
                process = subprocess.Popen(
                    command,
                    cwd=goal.cwd,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=writing,
                    stderr=writing,
                    start_new_session=True,
                )
            except OSError as error:
                raise programs.not_started(command[0], goal.cwd, error) from None
            finally:
                os.close(writing)
            status = self._wait(process, goal, pipe, log)
            seconds = time.monotonic() - began
            return Attempt(status, _end_of(log), seconds, matched=_matching(goal.expectation.patterns, log))

    def _wait(
        self, process: subprocess.Popen[bytes], goal: Goal, pipe: IO[bytes], log: IO[bytes]
    ) -> int | None:
        """Return the exit status of `process`, or None after the timeout. Its children are killed too."""
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            processes.kill_process_tree(process.pid)

        def is_over() -> bool:
            has_exited = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG) is not None
            # Output that is judged must be whole, with what the program's children print after its end.
            return expired.is_set() or self._is_stopped or (has_exited and not goal.expectation.patterns)

        with self._guard:
            self._leaders.add(process.pid)
            timer = threading.Timer(
                0 if self._is_stopped else min(goal.timeout, threading.TIMEOUT_MAX), expire
            )
        timer.start()
        try:
            _copy(pipe, log, is_over)
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        finally:
            timer.cancel()
            timer.join()
            with self._guard:
                processes.kill_process_tree(process.pid)
                self._leaders.discard(process.pid)
            status = process.wait()
        return None if expired.is_set() else status


def _copy(pipe: IO[bytes], log: IO[bytes], is_over: Callable[[], bool]) -> None:
    """Copy from `pipe` until all its writers have closed it, or until it `is_over`."""
    poll = select.poll()
    poll.register(pipe, select.POLLIN)
    is_last = False
    while not is_last:
        is_last = is_over()
        if poll.poll(0 if is_last else _POLL_MILLISECONDS) and not log.write(pipe.read(_PIPE_BYTES)):
            return


def _end_of(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _KEPT_BYTES))
    return log.read().decode(errors="replace").rstrip()


def _matching(patterns: Sequence[str], log: IO[bytes]) -> list[str]:
    """Return the patterns that match the output, each of whose lines is taken to end in a plain newline."""
    if not patterns:
        return []
    log.seek(0)
    text = log.read().decode(errors="replace").replace("\r\n", "\n")
    text += "\n" if text and not text.endswith("\n") else ""
    return [pattern for pattern in patterns if re.search(pattern, text, re.MULTILINE)]

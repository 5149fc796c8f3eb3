"""Running a program that was built."""

from __future__ import annotations

import os
import signal
import subprocess
import sys

from mcpy.messages import Goal
from mcpy.run import signals
from mcpy.terminal import Terminal


def run(goal: Goal, arguments: list[str], caller: str, terminal: Terminal) -> int:
    terminal.status("Running", str(goal["path"]))
    command = [*(goal["runner"] or ()), os.path.abspath(str(goal["path"])), *goal["args"], *arguments]
    return spawn(command, goal["cwd"] or caller, goal["env"], terminal)


def spawn(command: list[str], cwd: str, env: dict[str, str], terminal: Terminal) -> int:
    output = sys.stderr if terminal.json else None
    process = subprocess.Popen(command, cwd=cwd, env={**os.environ, **env}, stdout=output, close_fds=False)

    def forward(number: int) -> None:
        if number != signal.SIGINT or not _in_foreground():  # The terminal sends Ctrl-C to both.
            process.send_signal(number)

    with signals.forwarded(forward):
        status = process.wait()
    if status < 0 and -status not in (signal.SIGINT, signal.SIGPIPE):
        terminal.say(f"{os.path.basename(command[0])} was ended by a signal: {signal.strsignal(-status)}")
    return status if status >= 0 else 128 - status


def _in_foreground() -> bool:
    try:
        with open("/dev/tty") as tty:
            return os.tcgetpgrp(tty.fileno()) == os.getpgrp()
    except OSError:
        return False

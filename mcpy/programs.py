"""Running a program that was built."""

from __future__ import annotations

import errno
import os
import signal
import subprocess
import sys

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.base.reporting import Reporter, Result
from mcpy.model.summary import Goal
from mcpy.platform import libraries, processes, reaper


class Ran(Result):
    """The result of running a program, whose exit status becomes mcpy's."""

    status: int
    built: Result = Result()

    def fields(self) -> dict[str, object]:
        return self.built.fields()

    def exit_status(self) -> int:
        return self.status


def run(goal: Goal, arguments: list[str], caller: str, reporter: Reporter) -> int:
    reporter.status("Running", goal.path or goal.name)
    command = command_of(goal.replace(args=[*goal.args, *arguments]))
    return spawn(command, goal.cwd or caller, environment_of(goal), reporter)


def environment_of(goal: Goal) -> dict[str, str]:
    """Return the environment to run `goal` in. The build's libraries come before any installed copies."""
    built = [
        *goal.library_dirs,
        *(_run_path_in_target(goal.path) if goal.path and libraries.has_search_path() else ()),
    ]
    return {**os.environ, **libraries.unshadowing_env(built, os.environ), **goal.env}


def _run_path_in_target(program: str) -> list[str]:
    """Return the directories of `program`'s run path under `target/`, which hold foreign builds' outputs."""
    from mcpy.binaries import elf

    dynamic = elf.dynamic(program) if os.path.isfile(program) else None
    directories = dynamic.directories(os.path.dirname(program)) if dynamic else []
    return [
        directory for directory in directories if directory.startswith(os.path.abspath(layout.target()) + "/")
    ]


def command_of(goal: Goal) -> list[str]:
    if goal.launcher and ":" in goal.args:
        problem = (
            f"{goal.name} cannot be given the argument `:`, at which its launcher starts another program"
        )
        raise Error("usage", problem, help="leave it out, or join it to another argument")
    program = goal.command or [os.path.abspath(str(goal.path))]
    return [*goal.launcher, *(goal.runner or ()), *program, *goal.args]


def spawn(command: list[str], cwd: str, env: dict[str, str], reporter: Reporter) -> int:
    """Run `command`, forwarding signals to it, and return its exit status as a shell would give it."""
    output = sys.stderr if reporter.structured else None
    reaper.attach()
    try:
        process = subprocess.Popen(
            command, cwd=cwd, env={**os.environ, **env}, stdout=output, close_fds=False
        )
    except OSError as error:
        raise not_started(command[0], cwd, error) from None

    def forward(number: int) -> None:
        if number != signal.SIGINT or not processes.in_foreground():  # Ctrl-C also reaches the child.
            process.send_signal(number)

    with processes.forwarded(forward) as received:
        status = process.wait()
    # A program may handle Ctrl-C and later exit normally. Its children are then left alone.
    if any(number != signal.SIGINT or status < 0 for number in received):
        reaper.kill_children()
    if status < 0 and -status not in (signal.SIGINT, signal.SIGPIPE):
        reporter.say(f"{os.path.basename(command[0])} was ended by a signal: {signal.strsignal(-status)}")
    return status if status >= 0 else 128 - status


def not_started(program: str, cwd: str | None, error: OSError) -> Error:
    if cwd and not os.path.isdir(cwd):
        return Error("io", f"there is no directory {cwd} to run it in", help="make it, or correct `cwd`")
    if error.errno == errno.ENOENT and not (
        "/" in program and os.path.exists(os.path.join(cwd or "", program))
    ):
        help = "install it, or correct --runner, or the manifest's `runner` or `command`"
        return Error("tool-missing", f"there is no program `{program}`", help=help)
    help = {
        errno.ENOENT: "install the interpreter or the loader that it names",
        errno.ENOEXEC: "a script needs a `#!` line, and a program for another machine needs --runner",
        errno.EACCES: "it must be an executable file, on a file system that allows those",
    }.get(error.errno or 0, "")
    return Error("io", f"`{program}` could not be started: {error.strerror}", help=help)

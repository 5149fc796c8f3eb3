"""Run ninja, and show its progress and output."""

from __future__ import annotations

import re
import signal
import subprocess
from collections.abc import Iterable, Iterator

from mcpy.base.errors import Error, interrupted
from mcpy.base.reporting import Reporter
from mcpy.build.lock import BuildLock
from mcpy.build.task import BuildTask
from mcpy.graph.ninja import LAUNCH_VARIABLE, Schedule
from mcpy.graph.step import STATUS_MARK
from mcpy.model.graph import Graph
from mcpy.platform import environment, ninja, processes, reaper

_CODED_ERROR = re.compile(r"error\[([a-z-]+)\]: (.*)")
_KEPT_LINES = 200
# The kernel says the first of a program for another machine. An emulator that the kernel starts says the
# second of that program's loader.
_FOR_ANOTHER_MACHINE = re.compile(r"Exec format error|Could not open '/lib\w*/ld-")


def run_ninja(
    file: str,
    graph: Graph,
    task: BuildTask,
    schedule: Schedule,
    launch_script: str,
    lock: BuildLock,
    reporter: Reporter,
) -> tuple[int, Error | None]:
    """Run ninja on `file`. Return how many commands ran, and the error if the build failed."""
    options = task.options
    # `build.unlisted_inputs` reads the depfiles too.
    command = [ninja.program(), "-f", file, "-d", "keepdepfile"]
    if jobs := options.jobs or schedule.local_jobs + schedule.remote_jobs:
        command += ["-j", str(jobs)]
    if options.keep_going:
        command += ["-k", "0"]
    if options.verbose:
        command += ["-v"]

    def prepare() -> None:
        processes.end_with_parent()
        lock.share()

    reaper.attach()
    env, job_server = environment.jobserver_env()
    # In a session of its own, ninja survives a kill of mcpy's group for long enough to stop its jobs.
    process = subprocess.Popen(
        [*command, *task.goals],
        env={**env, "NINJA_STATUS": STATUS_MARK + "[%f/%t] ", LAUNCH_VARIABLE: launch_script},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        pass_fds=[lock.descriptor, *job_server],
        preexec_fn=prepare,
        restore_signals=False,
        start_new_session=True,
    )
    reaper.follow_session(process.pid)

    def stop(_: int) -> None:
        process.send_signal(signal.SIGTERM)
        reaper.kill_children()  # ninja would wait for ever for a job that ignores the signal.

    transcript = _Transcript(reporter, verbose=options.verbose)
    with processes.forwarded(stop) as received, process:
        task.publish_plan()
        transcript.follow(process.stdout or ())
    if process.returncode < 0:
        reaper.kill_children()  # ninja was killed before it could stop its jobs.
    reaper.follow_session(0)
    if received:
        return transcript.ran, interrupted(received[0])
    if process.returncode:
        return transcript.ran, transcript.error(graph)
    transcript.pass_on_held()
    return transcript.ran, None


def _lines(output: Iterable[str]) -> Iterator[str]:
    """Yield ninja's output, with each progress message on a line of its own.

    If a command leaves its last line open, ninja prints its progress there, and ends the line later.
    """
    is_newline_due = False
    for line in output:
        printed, mark, progress = line.removesuffix("\n").partition(STATUS_MARK)
        if printed or not (mark or is_newline_due):
            yield printed
        if mark:
            yield mark + progress
        is_newline_due = bool(mark and (printed or is_newline_due))


class _Transcript:
    """A reader of ninja's output, which passes it on and keeps what an error will need."""

    def __init__(self, reporter: Reporter, *, verbose: bool) -> None:
        self.ran = 0
        self._reporter, self._verbose = reporter, verbose
        # What each failed command printed, by label; and what ninja itself complained of.
        self._failures: dict[str, list[str]] = {}
        self._complaints: list[str] = []
        # The last command's lines, and a line that is held back because it may be ninja's own. It is ninja's
        # if ninja fails and no other line follows.
        self._printed: list[str] = []
        self._held = ""
        # The lines of the first failure that prints an mcpy error code. The error shows them, so they are
        # held back.
        self._coded: list[str] = []

    def follow(self, output: Iterable[str]) -> None:
        label, after_progress = "", False
        lines = _lines(output)
        for line in lines:
            self.pass_on_held()
            if line.startswith(STATUS_MARK):
                self.ran += 1
                label, self._printed = line.removeprefix(STATUS_MARK).partition(" ")[2], []
                self._show_progress(line.removeprefix(STATUS_MARK))
            elif after_progress and line.startswith("FAILED: [code="):
                # With -v, a progress line has the command in place of the label. The outputs must do.
                label = line.partition("] ")[2].strip() if self._verbose else label
                self._printed = self._failures.setdefault(label, [])
                next(lines, None)  # Skip the command, which -v has shown already.
            elif line.startswith("ninja: "):
                if not line.startswith(("ninja: no work", "ninja: Jobserver", "ninja: warning: Jobserver")):
                    self._complaints.append(line)
                # Until a command has ended, every line is ninja's own.
                self._held = line if self.ran else ""
            else:
                self._pass_on(line)
            after_progress = line.startswith(STATUS_MARK)

    def pass_on_held(self) -> None:
        if self._held:
            self._pass_on(self._held)
        self._held = ""

    def error(self, graph: Graph) -> Error:
        from mcpy.build import module_errors

        # An action that knows why it failed prints an error in mcpy's format, which becomes the error.
        if self._coded and (named := _CODED_ERROR.match(self._coded[0])):
            for last in self._coded[1:][-1:]:
                self._reporter.tool_output(last)
            return Error(named[1], "\n".join([named[2], *self._coded[1:-1]]))
        if explained := module_errors.explain(self._failures, graph):
            return explained
        help = "mend what its messages point to; -v shows the commands"
        if any(_FOR_ANOTHER_MACHINE.search(line) for lines in self._failures.values() for line in lines):
            help = "in a cross build, a program that an action runs needs host = true; a script needs `#!`"
        if not self._failures:
            return Error("build-failed", "ninja stopped", output="\n".join(self._complaints), help=help)
        # A person has seen the output already.
        output = [line for lines in self._failures.values() for line in lines if self._reporter.structured]
        summary = ", ".join(list(self._failures)[:5]) + " failed"
        return Error("build-failed", summary, output="\n".join(output), help=help)

    def _pass_on(self, line: str) -> None:
        may_be_error = not (self._coded or self._printed) and _CODED_ERROR.match(line)
        if may_be_error and any(lines is self._printed for lines in self._failures.values()):
            self._coded = self._printed
        if self._printed is self._coded:
            self._coded.append(line)
            return
        if len(self._printed) < _KEPT_LINES:
            self._printed.append(line)
        self._reporter.tool_output(line)

    def _show_progress(self, line: str) -> None:
        if self._verbose:
            # The wrapper's variable and the checksum of the inputs mean nothing to a reader.
            self._reporter.say(re.sub(rf"\${{{LAUNCH_VARIABLE}.*?}} | # [0-9a-f]{{8}}$", "", line))
        else:
            self._reporter.progress(line)

"""Running ninja, and showing what it does."""

from __future__ import annotations

import os
import re
import signal
import subprocess
from collections.abc import Iterable

import ninja

from mcpy import records
from mcpy.errors import Error, interrupted
from mcpy.launch.choice import VARIABLE
from mcpy.layout import BuildDir
from mcpy.run import signals
from mcpy.run.lock import BuildLock
from mcpy.terminal import Terminal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mcpy.launch.run import Launched
    from mcpy.messages import Invocation

# Starts each of ninja's own progress lines, which sets them apart from what commands print.
_MARK = "\x01mcpy "
_KEPT_LINES = 200


def run_ninja(
    build: BuildDir,
    goals: list[str],
    resting: set[int],
    invocation: Invocation,
    launched: Launched | None,
    lock: BuildLock,
    terminal: Terminal,
) -> Error | None:
    """Returns what went wrong, if anything did."""
    command = [os.path.join(ninja.BIN_DIR, "ninja"), "-f", _file_for_run(build, resting, launched)]
    jobs = invocation["jobs"] or (launched and launched.jobs)
    command += ["-j", str(jobs)] if jobs else []
    command += ["-k", "0"] if invocation["keep_going"] else []
    command += ["-v"] if invocation["verbose"] else []

    def prepare() -> None:
        signals.end_with_parent()
        lock.share()

    # In a session of its own, ninja survives a kill of mcpy's group for long enough to stop its jobs.
    process = subprocess.Popen(
        [*command, *goals],
        env={**os.environ, "NINJA_STATUS": _MARK + "[%f/%t] ", VARIABLE: launched.words if launched else ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        pass_fds=[lock.descriptor],
        preexec_fn=prepare,
        restore_signals=False,
        start_new_session=True,
    )
    with signals.forwarded(lambda _: process.send_signal(signal.SIGTERM)) as received, process:
        failures, complaints = _show(process.stdout or (), terminal, verbose=invocation["verbose"])
    if received:
        return interrupted(received[0])
    if not process.returncode:
        return None
    # An action that knows why it failed says so as mcpy does, and that becomes the error.
    for lines in failures.values():
        if lines and (named := re.match(r"error\[([a-z-]+)\]: (.*)", lines[0])):
            return Error(named[1], "\n".join([named[2], *lines[1:-1]]))
    output = [line for lines in failures.values() for line in lines] if terminal.json else []
    return Error(
        "build-failed",
        ", ".join(list(failures)[:5]) + " failed" if failures else "ninja stopped",
        output="\n".join(output if failures else complaints),
        help="mend what its messages point to; -v shows the commands",
    )


def _file_for_run(build: BuildDir, resting: set[int], launched: Launched | None) -> str:
    """The graph without the `resting` actions, and with a cluster's pools.

    Their compiles stay, out of any goal's reach, or ninja would drop them from its depfile log.
    """
    if not resting and not (launched and launched.jobs):
        return build.ninja_file
    # An empty line comes before each action, and before the aliases.
    compiles, *rest = (records.read(build.ninja_file) or b"").split(b"\n\n")
    text = b"\n".join([compiles, *(each for index, each in enumerate(rest) if index not in resting)])
    path = f"{build.state}/run.ninja"
    records.write_if_changed(path, launched.widen(text) if launched else text)
    return path


def _show(
    lines: Iterable[str], terminal: Terminal, *, verbose: bool
) -> tuple[dict[str, list[str]], list[str]]:
    """Returns what each failed command printed, and ninja's own complaints."""
    failures: dict[str, list[str]] = {}
    complaints: list[str] = []
    kept: list[str] = []
    label, ran = "", 0
    stream = (line.removesuffix("\n") for line in lines)
    for line in stream:
        if line.startswith(_MARK):
            line, kept, ran = line.removeprefix(_MARK), [], ran + 1
            label = line.partition(" ")[2]
            terminal.fields["ran"] = ran
            if verbose:
                terminal.say(re.sub(rf"\${{{VARIABLE}.*?}} | # [0-9a-f]{{8}}$", "", line))
            else:
                terminal.progress(line)
        elif line.startswith("FAILED: [code="):
            label = line.partition("] ")[2].strip() if verbose else label
            kept = failures.setdefault(label, [])
            next(stream, None)  # The command, which -v has shown already.
        elif line.startswith("ninja: "):
            complaints += [] if line.startswith("ninja: no work") else [line]
        else:
            kept += [line] if len(kept) < _KEPT_LINES else []
            terminal.tool_output(line)
    return failures, complaints

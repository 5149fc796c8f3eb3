"""Run one compile through a launcher, and limit the local compiles when there is a cluster."""

import contextlib
import itertools
import os
import time

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.platform import locks
from mcpy.wrapper import spawn, ways
from mcpy.wrapper.config import Job, LauncherConfig
from mcpy.wrapper.spawn import ProcessResult


def run(
    job: Job,
    way: ways.Way,
    key: str | None,
    keep: list[str],
    threads: list[str],
    launcher: LauncherConfig,
    build: BuildDir,
) -> ProcessResult:
    """Run the compile through the launcher. With no `key`, run it directly, with the `keep` words added."""
    compile, log = job.compile, f"{job.scratch}/output"
    slots = (launcher.costly_slots if compile.costly else launcher.slots) if compile.launched else []
    if key:
        passed = None if launcher.passed is None else {*launcher.passed, *dict(compile.env)}
        env = {name: value for name, value in os.environ.items() if passed is None or name in passed}
        # ccache takes a compiler's identity as `string:TEXT`; to sccache, any text will do.
        env.update(launcher.env, **{launcher.key_variable: f"string:{key}"})
        if way and launcher.prefix_env:
            env.update(launcher.prefix_env, **ways.prefix_variables(job, way))
        launch = [
            launcher.program,
            *(job.fill(word) for word in compile.words if word not in compile.without),
        ]
        if slots:
            done = _run_unless_local(launch, env, log)
        else:
            done = spawn.run_within_memory(launch, threads if launcher.takes_threads else [], env, log, build)
        # The launcher's own trouble, such as a cache that cannot be written, is no fault of the source.
        own_error = os.fsencode(os.path.basename(launcher.program)) + b": error"
        if done and not (done.status and done.output.startswith(own_error)):
            return done
    elif compile.launchable:
        with open(launcher.bypassed, "a") as bypassed:
            bypassed.write(".")
    if slots:
        _wait_for_slot(slots)
    return ways.run_directly(job, way, keep, threads, build)


def _run_unless_local(launch: list[str], env: dict[str, str], log: str) -> ProcessResult | None:
    """Run a cluster's client. If it starts a compiler itself, stop both and return None.

    The client does so for a command that it does not understand, and when its server dies.
    """
    import signal
    import subprocess

    from mcpy.platform import processes

    def is_compiler(process: int) -> bool:
        """Whether the process has the compile's arguments, and is not a script that wraps the launcher."""
        words = processes.arguments(process)
        before, arguments = words[: 2 - len(launch)], words[2 - len(launch) :]
        return arguments == launch[2:] and os.path.basename(launch[0]) not in map(os.path.basename, before)

    with open(log, "wb") as output, subprocess.Popen(launch, env=env, stdout=output, stderr=output) as client:
        # Hundreds of these may be waiting, so each looks less often as its compile goes on.
        pauses = itertools.chain([0.05] * 20, itertools.repeat(0.5))
        while not any(map(is_compiler, processes.process_tree(client.pid)[1:])):
            with contextlib.suppress(subprocess.TimeoutExpired):
                return ProcessResult(
                    status=spawn.as_shell(client.wait(next(pauses))), output=records.read(log) or b""
                )
        # All are stopped before they are killed, so that none can start another or report a death.
        for signal_number in (signal.SIGSTOP, signal.SIGKILL):
            processes.send(signal_number, processes.process_tree(client.pid))
    return None


def _wait_for_slot(slots: list[str]) -> None:
    """Wait until one of the slot files can be locked. The lock lasts until this process ends."""
    for descriptor in itertools.cycle([os.open(path, os.O_CREAT | os.O_RDWR, 0o666) for path in slots]):
        if locks.lock_file(descriptor, wait=False):
            return
        time.sleep(0.05)

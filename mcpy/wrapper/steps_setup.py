"""The wrapper's side of a compile that runs as steps: starting `steps.py`, and learning what it reused."""

import os

from mcpy.base import layout, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import stamps
from mcpy.platform import commands
from mcpy.wrapper import spawn
from mcpy.wrapper.config import STEPS_VARIABLE, Job, StepsConfig
from mcpy.wrapper.spawn import ProcessResult


def run_directly(job: Job, keep: list[str], threads: list[str], build: BuildDir) -> ProcessResult:
    """Run a compile with no launcher and with the `keep` words added, as steps if its pack lists any."""
    prefix = commands.run_main("mcpy.wrapper.steps") if job.compile.options.steps else []
    command, env = [*prefix, *job.command, *keep], {**os.environ, **variables(job)}
    return spawn.run_within_memory(command, threads, env, f"{job.scratch}/output", build)


def variables(job: Job) -> dict[str, str]:
    """Write the configuration for `steps.py`, and return the variable that leads there."""
    compile = job.compile
    if not compile.options.steps:
        return {}
    config = StepsConfig(
        lister=compile.options.steps,
        scratch=job.scratch,
        cache=f"{layout.SHARED_STATE}/steps/{records.name_for(job.source)}",
        tools=records.digest([compile.env, compile.inputs, stamps(compile.inputs)]),
        reused_file=_reused_file(job),
    )
    records.save(path := f"{job.scratch}/steps-config", config.to_plain())
    return {STEPS_VARIABLE: path}


def reused(job: Job) -> str:
    """Return the names of the steps that were reused, joined with commas."""
    return ", ".join(sorted(os.fsdecode(records.read(_reused_file(job)) or b"").splitlines()))


def _reused_file(job: Job) -> str:
    return f"{job.scratch}/steps-reused"

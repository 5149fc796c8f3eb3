"""The wrapper's side of a compile that runs as steps: starting `steps.py`, and learning what it reused."""

import os

from mcpy.base import layout, records
from mcpy.base.reads import stamps
from mcpy.platform import commands
from mcpy.wrapper.config import STEPS_VARIABLE, Job, StepsConfig


def prefix(job: Job) -> list[str]:
    """Return the words that go before the compile's command."""
    return commands.run_main("mcpy.wrapper.steps") if job.compile.options.steps else []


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

"""The ways to run a compile's command: as steps, with a precompiled header, or plainly."""

import os
from collections.abc import Mapping

from mcpy.base import layout, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import stamps
from mcpy.wrapper import spawn
from mcpy.wrapper.config import PREFIX_VARIABLE, Job, PchConfig, PrefixConfig, StepsConfig, WrapperConfig
from mcpy.wrapper.spawn import ProcessResult

# None stands for the compiler's plain command.
Way = StepsConfig | PchConfig | None


def choose(job: Job, config: WrapperConfig, *, has_text: bool) -> Way:
    """Return the way to run a compile. `has_text` says that the source has been preprocessed."""
    if job.compile.options.steps:
        return _steps_config(job, config)
    if job.compile.options.pch and has_text:
        from mcpy.wrapper.pch import choice

        return choice.config_for(job, config.pch_wanted.get(job.source, 0))
    return None


def run(way: Way, command: list[str], env: Mapping[str, str], log: str) -> ProcessResult:
    """Run a compile's command. Each way imports only its own code, since a small compile is soon over."""
    if isinstance(way, PchConfig):
        from mcpy.wrapper.pch import compile

        return compile.run(way, command, env)
    if isinstance(way, StepsConfig):
        from mcpy.wrapper.steps import main as steps

        return steps.run(way, command, env) or spawn.run(command, env, log)
    return spawn.run(command, env, log)


def run_directly(job: Job, way: Way, keep: list[str], threads: list[str], build: BuildDir) -> ProcessResult:
    """Run a compile with no launcher, and with the `keep` words added."""

    def start(command: list[str], env: Mapping[str, str]) -> ProcessResult:
        return run(way, command, env, f"{job.scratch}/output")

    return spawn.retry_alone(start, [*job.command, *keep], threads, os.environ, build)


def preprocess(job: Job, config: WrapperConfig) -> ProcessResult | None:
    """Run only the steps that preprocess, if there are steps. A compile that follows will not repeat them."""
    from mcpy.wrapper.steps import main as steps

    return steps.run(_steps_config(job, config).replace(only_preprocess=True), job.command, os.environ)


def prefix_variables(job: Job, way: StepsConfig | PchConfig) -> dict[str, str]:
    """Write the configuration for `prefix.py`, and return the variable that leads there."""
    config = PrefixConfig(way=way, log=f"{job.scratch}/prefix-output")
    records.save(path := f"{job.scratch}/prefix-config", config.to_plain())
    return {PREFIX_VARIABLE: path}


def _steps_config(job: Job, config: WrapperConfig) -> StepsConfig:
    compile = job.compile
    return StepsConfig(
        lister=compile.options.steps,
        scratch=job.scratch,
        cache=f"{os.path.dirname(config.build)}/{layout.STATE}/steps/{records.name_for(job.source)}",
        tools=records.digest([compile.env, compile.inputs, stamps(compile.inputs)]),
        workload=config.workload,
        report_file=job.report_file,
        finds_host_headers=config.is_timed,
    )

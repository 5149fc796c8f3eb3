"""The wrapper's side of `prefix.py`: choosing the way to run a compile, and handing that over."""

import os

from mcpy.base import layout, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import stamps
from mcpy.platform import commands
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


def run_directly(job: Job, way: Way, keep: list[str], threads: list[str], build: BuildDir) -> ProcessResult:
    """Run a compile with no launcher, and with the `keep` words added."""
    command, log = [*job.command, *keep], f"{job.scratch}/output"
    if isinstance(way, PchConfig):
        from mcpy.wrapper.pch import compile

        # Such a compile may take little longer than another start of Python.
        return spawn.retry_alone(
            lambda words, env: compile.run(way, words, env), command, [], os.environ, build
        )
    prefix = commands.run_main("mcpy.wrapper.prefix") if way else []
    env = {**os.environ, **variables(job, way)}
    return spawn.run_within_memory([*prefix, *command], threads, env, log, build)


def preprocess(job: Job, config: WrapperConfig) -> ProcessResult:
    """Run only the steps that preprocess. A compile that follows will not repeat them."""
    way = _steps_config(job, config).replace(only_preprocess=True)
    command = [*commands.run_main("mcpy.wrapper.prefix"), *job.command]
    return spawn.run(command, {**os.environ, **variables(job, way)}, f"{job.scratch}/output")


def variables(job: Job, way: Way) -> dict[str, str]:
    """Write the configuration for `prefix.py`, and return the variable that leads there."""
    if way is None:
        return {}
    records.save(path := f"{job.scratch}/prefix-config", PrefixConfig(way=way).to_plain())
    return {PREFIX_VARIABLE: path}


def _steps_config(job: Job, config: WrapperConfig) -> StepsConfig:
    compile = job.compile
    return StepsConfig(
        lister=compile.options.steps,
        scratch=job.scratch,
        cache=f"{layout.SHARED_STATE}/steps/{records.name_for(job.source)}",
        tools=records.digest([compile.env, compile.inputs, stamps(compile.inputs)]),
        workload=config.workload,
        report_file=job.report_file,
        finds_host_headers=config.is_timed,
    )

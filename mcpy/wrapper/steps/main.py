"""Run a compile's command as its steps."""

import json
import os
import resource
from collections.abc import Mapping

from mcpy.base import records
from mcpy.wrapper import spawn, step_report
from mcpy.wrapper.config import ALONE_VARIABLE, StepsConfig
from mcpy.wrapper.spare_cores import SpareCores
from mcpy.wrapper.spawn import ProcessResult
from mcpy.wrapper.step_report import StepReport, StepTimes
from mcpy.wrapper.steps.cache import StepCache
from mcpy.wrapper.steps.plan import Plan, Step, ask_pack
from mcpy.wrapper.steps.reuse import StepResult, StepRunner
from mcpy.wrapper.steps.schedule import Scheduler


def run(config: StepsConfig, command: list[str], env: Mapping[str, str]) -> ProcessResult | None:
    """Run the steps, or return None if the pack lists none."""
    plan = ask_pack(config, command, env)
    if plan is None:
        return None
    steps = {
        number: step
        for number, step in enumerate(plan.steps)
        if step.preprocesses or not config.only_preprocess
    }
    cache = StepCache(config.cache, config.tools)
    runner = StepRunner(cache, plan.env, config.scratch)
    scheduler = Scheduler(steps, runner, cache, SpareCores(config.workload, is_alone=ALONE_VARIABLE in env))
    # The wrapper may have had the preprocessor's steps run already, to see whether a compile is needed.
    done_file = f"{config.scratch}/steps-done"
    done = records.load(done_file) or {}
    for number, step in steps.items():
        if tuple(step.command) in done:
            messages, scheduler.spans[number] = done[tuple(step.command)]
            scheduler.results[number] = StepResult(status=0, messages=messages)
    scheduler.run()

    output = b""
    for _, result in sorted(scheduler.results.items()):
        output += result.messages
        if result.status:
            return ProcessResult(status=result.status, output=output)
    if config.only_preprocess:
        done = {
            tuple(step.command): (scheduler.results[number].messages, scheduler.spans[number])
            for number, step in steps.items()
        }
        records.save(done_file, done)
    else:
        cache.save_seconds(runner.seconds)
        step_report.write(config.report_file, _report(config, plan, scheduler))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10
    return ProcessResult(status=0, output=output, peak=peak)


def _report(config: StepsConfig, plan: Plan, scheduler: Scheduler) -> StepReport:
    spans = scheduler.spans
    seconds = {step.name: spans[number][1] - spans[number][0] for number, step in enumerate(plan.steps)}

    def times(number: int, step: Step) -> StepTimes:
        start, end = spans[number]
        return StepTimes(
            name=step.name,
            start=start,
            end=end,
            reading=end - start if step.preprocesses else min(end - start, seconds.get(step.front_end, 0)),
            was_reused=scheduler.results[number].was_reused,
        )

    shares: dict[str, float] = {}
    if config.finds_host_headers and plan.host_headers:
        found = spawn.run(plan.host_headers, plan.env, f"{config.scratch}/host-headers", errors=os.devnull)
        shares = {} if found.status else json.loads(found.output)
    return StepReport(steps=[times(*numbered) for numbered in enumerate(plan.steps)], host_headers=shares)

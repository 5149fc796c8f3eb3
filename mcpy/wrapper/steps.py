"""Run a compile as the steps that its pack lists, and reuse each costly step whose input is as it was.

This is a process of its own, which stands before the compiler's command. ccache can therefore start it too,
when its cache has no object.
"""

import json
import os
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor

from mcpy.base import records
from mcpy.base.values import Value
from mcpy.wrapper import spawn
from mcpy.wrapper.config import STEPS_VARIABLE, StepsConfig
from mcpy.wrapper.spawn import ProcessResult
from mcpy.wrapper.step_cache import StepCache

# A probe runs only if the step that it may save takes this many times as long as the probe will.
_WORTH_A_PROBE = 2


class Step(Value):
    """One command of a compile. The manual for pack authors describes the fields."""

    name: str
    command: list[str]
    after: list[int]
    identity: str = ""
    key_file: str = ""
    probe: list[str] | None = None
    output: str = ""


def main() -> None:
    config, command = StepsConfig.from_plain(records.load(os.environ[STEPS_VARIABLE])), sys.argv[1:]
    listed = spawn.run([*config.lister, *command], os.environ, f"{config.scratch}/steps", errors=os.devnull)
    if listed.status or not listed.output.strip():
        os.execvp(command[0], command)
    plan = json.loads(listed.output)
    try:
        runner = _Runner(config, {**os.environ, **plan["env"]})
        results = runner.run_all([Step(**fields) for fields in plan["steps"]], plan["threads"])
    except OSError as error:
        sys.exit(f"{error.filename or command[0]}: {error.strerror}")
    finally:
        for path in plan["temporary"]:
            records.remove(path)
    # The compiler itself would have stopped at the first failure.
    for result in results:
        sys.stderr.buffer.write(result.output)
        if result.status:
            sys.exit(result.status)


class _Runner:
    def __init__(self, config: StepsConfig, env: dict[str, str]) -> None:
        self._config, self._env = config, env
        self._cache = StepCache(config.cache, config.tools)
        self._has_failed = False
        # The longest time that a step which is never reused has taken. A probe repeats about that much work.
        self._probe_seconds = 0.0

    def run_all(self, steps: list[Step], threads: int) -> list[ProcessResult]:
        """Start the steps in order, each once those that it comes after have ended."""
        started: list[Future[ProcessResult]] = []

        def run(number: int, earlier: list[Future[ProcessResult]]) -> ProcessResult:
            for future in earlier:
                future.result()
            if self._has_failed:
                return ProcessResult(status=0, output=b"")
            result = self._run(steps[number], f"{self._config.scratch}/step{number}")
            self._has_failed |= bool(result.status)
            return result

        with ThreadPoolExecutor(threads) as pool:
            for number, step in enumerate(steps):
                started.append(pool.submit(run, number, [started[earlier] for earlier in step.after]))
        return [future.result() for future in started]

    def _run(self, step: Step, log: str) -> ProcessResult:
        if not step.identity:
            result, seconds = self._timed(step.command, log)
            self._probe_seconds = max(self._probe_seconds, seconds)
            return result
        probed = self._probe(step, self._cache.seconds(step.identity), log)
        if probed and (reused := self._reuse(step, probed)):
            return reused
        result, seconds = self._timed(step.command, log)
        if not result.status:
            self._cache.save_seconds(step.identity, seconds)
            if probed or self._probe(step, seconds, log):
                self._cache.save(step.identity, step.key_file, step.output, step.command, result.output)
        return result

    def _timed(self, command: list[str], log: str) -> tuple[ProcessResult, float]:
        began = time.monotonic()
        return spawn.run(command, self._env, log), time.monotonic() - began

    def _probe(self, step: Step, seconds: float, log: str) -> ProcessResult | None:
        """Have the key file written, for a step that takes so long. Return None if it has not been."""
        if not step.probe:
            return ProcessResult(status=0, output=b"")
        if seconds <= _WORTH_A_PROBE * self._probe_seconds:
            return None
        probed = spawn.run(step.probe, self._env, log)
        return None if probed.status else probed

    def _reuse(self, step: Step, probed: ProcessResult) -> ProcessResult | None:
        """Put an earlier run's output in place, if it is this step's too and its messages are known."""
        if not (entry := self._cache.load(step.identity, step.key_file)):
            return None
        # Messages name files and lines, so they are repeated only for the very same command and input.
        repeats = not step.probe and entry.command == step.command
        if not repeats and entry.messages not in (b"", probed.output):
            return None
        records.write_if_changed(step.output, entry.content())
        with open(self._config.reused_file, "a") as file:
            file.write(step.name + "\n")
        return ProcessResult(status=0, output=entry.messages if repeats else probed.output)

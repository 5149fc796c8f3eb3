"""Run one step, or put the output of an earlier run in its place."""

import os
import time

from mcpy.base import records
from mcpy.base.values import Value
from mcpy.wrapper import spawn
from mcpy.wrapper.steps import cache
from mcpy.wrapper.steps.cache import History, StepCache, StepEntry, UnkeyedEntry
from mcpy.wrapper.steps.plan import Probe, Step

_REMEMBERED_COMPILES = 4
# A first compile gets its key at once if the probe is cheap, and the step took this many seconds.
_WORTH_A_CHEAP_PROBE = 1


class StepResult(Value):
    status: int
    messages: bytes
    was_reused: bool = False


class _Probed(Value):
    key: str
    messages: bytes
    seconds: float
    directory: str


class StepRunner:
    def __init__(self, step_cache: StepCache, env: dict[str, str], scratch: str) -> None:
        self._cache, self._env, self._scratch = step_cache, env, scratch
        # How long each step took when it last ran, by name.
        self.seconds = step_cache.last_seconds()

    def run(self, number: int, step: Step) -> StepResult:
        stem = f"{self._scratch}/step{number}"
        if step.identity and step.probe:
            return self._run_with_probe(step, step.probe, stem)
        if step.identity:
            return self._run_with_key_file(step, stem)
        return self._run_command(step, stem)

    def _run_command(self, step: Step, stem: str) -> StepResult:
        began = time.monotonic()
        done = spawn.run(step.command, self._env, f"{stem}.log")
        if not done.status:
            self.seconds[step.name] = time.monotonic() - began
        return StepResult(status=done.status, messages=done.output)

    def _run_with_key_file(self, step: Step, stem: str) -> StepResult:
        key = records.sha256_of(step.key_file)
        entry = self._cache.entry(step.identity, key)
        # Messages name files, so they are repeated only for the very same command.
        if entry and (entry.command == step.command or not entry.messages):
            cache.restore(step.output, entry.compressed_output)
            return StepResult(status=0, messages=entry.messages, was_reused=True)
        result = self._run_command(step, stem)
        if not result.status:
            self._cache.save_entry(step.identity, key, _entry(step, result))
        return result

    def _run_with_probe(self, step: Step, probe: Probe, stem: str) -> StepResult:
        history = self._cache.history(step.identity)
        probed = None
        if history and self._repays(step, history):
            probed = self._probe(probe.command, _linked(probe.inputs, f"{stem}.probe"))
        entry = self._find(step, probed.key, stem) if probed else None
        # Messages name lines, which a key may leave out. So the probe must give all that the step would.
        if probed and entry and entry.messages in (b"", probed.messages):
            cache.restore(step.output, entry.compressed_output)
            for name, path in probe.outputs.items():
                os.replace(f"{probed.directory}/{name}", path)
            result = StepResult(status=0, messages=probed.messages, was_reused=True)
        else:
            result = self._run_command(step, stem)
        if result.status:
            return result

        if not history and probe.is_cheap and self.seconds[step.name] > _WORTH_A_CHEAP_PROBE:
            probed = self._probe(probe.command, _linked(probe.inputs, f"{stem}.probe"))
        history = self._extended(history, step, result, probed)
        self._cache.save_history(step.identity, history)
        if probed and not result.was_reused:
            self._cache.save_entry(step.identity, probed.key, _entry(step, result))
        elif not probed and probe.inputs and self._repays(step, history):
            # The probe waits for the next edit, so that a build which is never repeated does not pay for it.
            inputs = {name: cache.compressed(path) for name, path in probe.inputs.items()}
            unkeyed = UnkeyedEntry(
                entry=_entry(step, result), probe_command=probe.command, compressed_inputs=inputs
            )
            self._cache.save_unkeyed(step.identity, unkeyed)
        return result

    def _repays(self, step: Step, history: History) -> bool:
        """Whether the probe is expected to save more time than it takes."""
        # This is Laplace's rule of succession, which starts from even odds.
        chance = (sum(history.repeats) + 1) / (len(history.repeats) + 2)
        return chance * history.seconds > (history.probe_seconds or self.seconds.get(step.front_end, 0))

    def _extended(
        self, history: History | None, step: Step, result: StepResult, probed: _Probed | None
    ) -> History:
        """Return the history with this compile added."""
        digest = records.sha256_of(step.output)
        if history is None:
            seconds = self.seconds.get(step.name, 0)
            history = History(seconds=seconds, probe_seconds=0, output_digest=digest, repeats=[])
        else:
            repeats = [*history.repeats, result.was_reused if probed else digest == history.output_digest]
            history = history.replace(
                seconds=history.seconds if result.was_reused else self.seconds[step.name],
                output_digest=digest,
                repeats=repeats[-_REMEMBERED_COMPILES:],
            )
        return history.replace(probe_seconds=probed.seconds) if probed else history

    def _find(self, step: Step, key: str, stem: str) -> StepEntry | None:
        """Return the entry with this key. If there is none, try the one whose key is still unknown."""
        if entry := self._cache.entry(step.identity, key):
            return entry
        unkeyed = self._cache.take_unkeyed(step.identity)
        if not unkeyed or not os.path.exists(unkeyed.probe_command[0]):
            return None
        directory = _linked({}, f"{stem}.earlier")
        for name, data in unkeyed.compressed_inputs.items():
            cache.restore(f"{directory}/{name}", data)
        if not (earlier := self._probe(unkeyed.probe_command, directory)):
            return None
        self._cache.save_entry(step.identity, earlier.key, unkeyed.entry)
        return unkeyed.entry if earlier.key == key else None

    def _probe(self, command: list[str], directory: str) -> _Probed | None:
        """Run a probe. Return None if it fails, and the step itself will then say why."""
        began = time.monotonic()
        done = spawn.run([*command, directory], self._env, f"{directory}.log")
        if done.status:
            return None
        key = records.sha256_of(f"{directory}/key")
        return _Probed(key=key, messages=done.output, seconds=time.monotonic() - began, directory=directory)


def _entry(step: Step, result: StepResult) -> StepEntry:
    output = cache.compressed(step.output)
    return StepEntry(command=step.command, messages=result.messages, compressed_output=output)


def _linked(files: dict[str, str], directory: str) -> str:
    """Make a directory that holds only links to `files`, by their names, and return it."""
    records.remove(directory)
    os.mkdir(directory)
    for name, path in files.items():
        os.symlink(os.path.abspath(path), f"{directory}/{name}")
    return directory

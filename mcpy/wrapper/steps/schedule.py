"""Run a compile's steps in order, and side by side while the build has cores to spare."""

import os
import queue
import threading
import time

from mcpy.base import records
from mcpy.wrapper.spare_cores import SpareCores
from mcpy.wrapper.steps.cache import StepCache
from mcpy.wrapper.steps.plan import Guess, Step
from mcpy.wrapper.steps.reuse import StepResult, StepRunner

# While a step waits for a core, the scheduler looks for one at this interval.
_POLL_SECONDS = 0.1


class Scheduler:
    """Steps are known by their numbers in the plan."""

    def __init__(
        self, steps: dict[int, Step], runner: StepRunner, cache: StepCache, cores: SpareCores
    ) -> None:
        self._steps, self._runner, self._cache, self._cores = steps, runner, cache, cores
        self._running: set[int] = set()
        self._ended: queue.SimpleQueue[tuple[int, StepResult]] = queue.SimpleQueue()
        # The steps that started on a guess, each with the contents that were guessed. Their results wait
        # in `_unconfirmed` until the true contents are known.
        self._guessed: dict[int, bytes] = {}
        self._unconfirmed: dict[int, StepResult] = {}
        self.results: dict[int, StepResult] = {}
        # When each step started and ended, by the system's clock.
        self.spans: dict[int, tuple[float, float]] = {}

    def run(self) -> None:
        """Run the steps that have no result yet, up to the first that fails."""
        while wanted := self._wanted():
            startable = [number for number in wanted if self._is_ready(number) or self._can_guess(number)]
            if startable and self._cores.grow_to(len(self._running) + 1):
                self._start(startable[0])
            else:
                self._wait(_POLL_SECONDS if startable else None)
        self._stop_the_rest()

    def _wanted(self) -> list[int]:
        """Return the steps without a result. The compiler itself would not reach those after a failure."""
        failed = [number for number, result in self.results.items() if result.status]
        end = min(failed, default=max(self._steps, default=0) + 1)
        return [number for number in self._steps if number < end and number not in self.results]

    def _is_ready(self, number: int) -> bool:
        guess = self._steps[number].guess
        return self._may_start(number) and (not guess or guess.step in self.results)

    def _can_guess(self, number: int) -> bool:
        guess = self._steps[number].guess
        if not guess or number in self._guessed or not self._may_start(number):
            return False
        return self._cache.last_contents(guess.written) is not None

    def _may_start(self, number: int) -> bool:
        return number not in self._running and self.results.keys() >= set(self._steps[number].after)

    def _start(self, number: int) -> None:
        guess = self._steps[number].guess
        if guess and guess.step in self.results:
            self._guessed.pop(number, None)
            self._cache.save_contents(guess.written, _written(guess))
            records.write_if_changed(guess.read, _written(guess))
        elif guess:
            self._guessed[number] = self._cache.last_contents(guess.written) or b""
            records.write_if_changed(guess.read, self._guessed[number])
        self._running.add(number)
        threading.Thread(target=self._run_step, args=[number]).start()

    def _run_step(self, number: int) -> None:
        began, step = time.time(), self._steps[number]
        # Should this thread die, the scheduler must still learn that the step has ended.
        result = StepResult(status=1, messages=b"")
        try:
            result = self._runner.run(number, step)
        except OSError as error:
            result = StepResult(status=1, messages=os.fsencode(f"{error.filename}: {error.strerror}\n"))
        finally:
            self.spans[number] = (began, time.time())
            self._ended.put((number, result))

    def _wait(self, timeout: float | None) -> None:
        """Wait for a step to end. Then accept each result whose guess has proved right."""
        try:
            ended, result = self._ended.get(timeout=timeout)
        except queue.Empty:
            return
        self._running.remove(ended)
        self._cores.shrink_to(len(self._running))
        (self._unconfirmed if ended in self._guessed else self.results)[ended] = result
        for number in sorted(self._unconfirmed):
            guess = self._steps[number].guess
            if guess and guess.step in self.results:
                result = self._unconfirmed.pop(number)
                if self._guessed[number] == _written(guess):
                    self.results[number] = result

    def _stop_the_rest(self) -> None:
        """Kill the steps that still run after a failure, so that the error is not kept waiting."""
        while self._running:
            import signal

            from mcpy.platform import processes

            processes.send(signal.SIGKILL, processes.process_tree(os.getpid())[1:])
            self._wait(_POLL_SECONDS)


def _written(guess: Guess) -> bytes:
    return records.read(guess.written) or b""

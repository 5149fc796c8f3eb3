"""Holding a test back until the tests that its `after` names have passed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from mcpy.model.summary import Goal

_Key = TypeVar("_Key")


class TestOrder:
    """The progress of each test program in a run. A program counts once for each of its cases."""

    def __init__(self, programs: Iterable[Goal]) -> None:
        self._unfinished: Counter[str] = Counter()
        self._statuses: dict[str, set[str | None]] = defaultdict(set)
        self._has_order = False
        for program in programs:
            self.add(program)

    def add(self, program: Goal) -> None:
        self._unfinished[program.key] += 1
        self._has_order |= bool(program.after)

    def end(self, program: Goal, status: str | None) -> None:
        self._unfinished[program.key] -= 1
        self._statuses[program.key].add(status)

    def ready(self, waiting: Mapping[_Key, Goal]) -> Mapping[_Key, Goal]:
        """Return the waiting tests whose earlier tests have all ended."""
        if not self._has_order:
            return waiting
        return {key: goal for key, goal in waiting.items() if not any(map(self._unfinished.get, goal.after))}

    def obstacle(self, goal: Goal) -> tuple[str, str] | None:
        """Return the status and the reason of a test whose earlier tests did not all pass, or else None."""
        ended = {key.partition("/")[2]: self._statuses[key] for key in goal.after}
        for name in (name for name, statuses in ended.items() if "failed" in statuses):
            return "failed", f"it did not run, since {name} failed"
        for name in (name for name, statuses in ended.items() if statuses and "passed" not in statuses):
            return "skipped", f"{name} was skipped"
        return None

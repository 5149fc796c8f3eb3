"""Deciding which tests may start. A test takes cores, devices and locks, and keeps them until it ends."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from mcpy.model.summary import Goal
from mcpy.platform import processes

_Key = TypeVar("_Key")


class _Booking(NamedTuple):
    cores: int
    # The indexes of the booked device slots.
    devices: list[int]
    locks: list[str]


class TestResources(Generic[_Key]):
    def __init__(self, slots: Sequence[Mapping[str, str]], jobs: int | None) -> None:
        """Share out the cores and `slots`, which are `Summary.device_slots`.

        If `jobs` is given, it limits the tests on devices too.
        """
        self._slots, self._is_strict = slots, jobs is not None
        self._cores = jobs or processes.processor_count()
        self._held: dict[_Key, _Booking] = {}
        self.most_at_once = self._cores + len(slots)

    def start(self, waiting: Mapping[_Key, Goal]) -> list[tuple[_Key, Goal]]:
        """Book and return the waiting tests that can start now, in order, with their devices' variables."""
        started = []
        for name, goal in waiting.items():
            if self._is_full():
                break
            if booking := self._book(goal):
                self._held[name] = booking
                rows = [self._slots[index] for index in booking.devices]
                device_env = {key: ",".join(row[key] for row in rows) for key in (rows[0] if rows else ())}
                started.append((name, goal.replace(env={**device_env, **goal.env})))
        return started

    def end(self, name: _Key) -> None:
        del self._held[name]

    def _is_full(self) -> bool:
        """Whether no test can start, so that a long queue need not be looked through."""
        held = self._held.values()
        has_core = sum(booking.cores for booking in held) < self._cores
        has_device = not self._is_strict and sum(len(booking.devices) for booking in held) < len(self._slots)
        return len(held) == self.most_at_once or not (has_core or has_device)

    def _book(self, goal: Goal) -> _Booking | None:
        if goal.skip:
            return _Booking(0, [], [])
        held = self._held.values()
        cores = min(goal.ranks or 1, self._cores)
        # If no variable can hide a device, a test may use any device, and so takes them all.
        wanted = goal.devices if all(self._slots) else len(self._slots)
        wanted = min(wanted, len(self._slots)) if goal.devices else 0
        # A test on a device mostly waits for it, so a card does not stay idle for want of a core.
        if (self._is_strict or not wanted) and sum(booking.cores for booking in held) + cores > self._cores:
            return None
        free = [n for n in range(len(self._slots)) if not any(n in booking.devices for booking in held)]
        if len(free) < wanted or any(lock in booking.locks for booking in held for lock in goal.locks):
            return None
        return _Booking(cores, free[:wanted], goal.locks)

"""How many costly actions run at once, and which start first."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence

from mcpy.base import layout, records
from mcpy.graph.ninja import Schedule
from mcpy.model.graph import Action

# A compile is booked at this multiple of the memory that it took last time.
_MARGIN = 1.25


def schedule(actions: Iterable[Action], memory: Callable[[], int]) -> Schedule:
    costly = [action for action in actions if action.cost]
    if not costly:
        return Schedule()
    seconds, peaks = _past("times"), _past("peaks")

    def slowness(action: Action) -> tuple[float, int]:
        """Return a sort key. An untimed action may be the slowest, and then size is the only hint."""
        size = sum(os.path.getsize(path) for path in action.inputs[:1] if os.path.isfile(path))
        return seconds.get(action.label, float("inf")), size

    booked = [peaks.get(action.label, 0) * _MARGIN or action.cost for action in costly]
    order = [action.key for action in sorted(costly, key=slowness, reverse=True)]
    return Schedule(how_many_fit(booked, memory()), order)


def how_many_fit(booked: Sequence[float], memory: int) -> int:
    """Return how many actions fit in `memory` at once, even if the largest run together.

    If all fit, the spare memory adds as many more as it could hold of the largest.
    """
    if (spare := memory - sum(booked)) >= 0:
        return len(booked) + int(spare // max(booked))
    return max(1, sum(total <= memory for total in itertools.accumulate(sorted(booked, reverse=True))))


def save_costs(seconds: Mapping[str, float], peaks: Mapping[str, float]) -> None:
    """Save the time and memory that actions took, by label, where they outlive `mcpy clean`."""
    for kind, values in {"times": seconds, "peaks": peaks}.items():
        # They are only hints, so a store that cannot be written is no reason to fail a build.
        with contextlib.suppress(OSError):
            if values:
                records.save(_file(kind), {**_past(kind), **values})


def _past(kind: str) -> dict[str, float]:
    with contextlib.suppress(OSError):
        return dict(records.load(_file(kind)) or {})
    return {}


def _file(kind: str) -> str:
    return os.path.join(layout.home(), kind, records.name_for(os.getcwd()))

"""Makes the solver prefer a recent version of every requested package to the newest version of just one.

A solver takes the newest version of the first package, and will go back years on the second to keep it. So a
solution with an outdated version is solved again, with floors that rule out all versions that are as old.
"""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence

from rattler import RepoDataRecord, Version
from rattler.exceptions import SolverError

# A version is outdated once it has had a successor for this many seconds.
_RECENT = 365 * 24 * 60 * 60


async def most_recent(
    solve: Callable[[Sequence[str]], Awaitable[list[RepoDataRecord]]],
    allowed: Sequence[RepoDataRecord],
    locked: Sequence[RepoDataRecord],
) -> list[RepoDataRecord]:
    """Return the solution whose versions are the least outdated.

    `solve` takes further constraints. `allowed` has the builds that the requirements themselves admit.
    """
    ages, pins = _ages(allowed), {(record.name.normalized, str(record.version)) for record in locked}
    # No floor can move the names in `stuck`. A pinned version, however old, is no reason to move anything.
    stuck: set[str] = set()
    answer = await solve([])
    while True:
        chosen = {
            record.name.normalized: record.version for record in answer if record.name.normalized in ages
        }
        free = [name for name in sorted(chosen.keys() - stuck) if (name, str(chosen[name])) not in pins]
        oldest = max(free, key=lambda name: ages[name][chosen[name]], default=None)
        if oldest is None or (limit := ages[oldest][chosen[oldest]])[0] < _RECENT:
            return answer
        floors = {name: min(version for version, age in ages[name].items() if age < limit) for name in chosen}
        floors.update({name: min(floors[name], chosen[name]) for name in chosen if name != oldest})
        try:
            answer = await solve([f"{name}>={floor}" for name, floor in floors.items()])
        except SolverError:
            stuck.add(oldest)


def _ages(records: Sequence[RepoDataRecord]) -> dict[str, dict[Version, tuple[float, int]]]:
    """Map each name and version to the seconds since a later one came out, and the count of later ones."""
    released: dict[str, dict[Version, float]] = defaultdict(dict)
    for record in records:
        dates, date = (
            released[record.name.normalized],
            record.timestamp.timestamp() if record.timestamp else 0,
        )
        dates[record.version] = min(date, dates.get(record.version, date))
    ages: dict[str, dict[Version, tuple[float, int]]] = {}
    now = time.time()
    for name, dates in released.items():
        ages[name], succeeded = {}, math.inf
        for later, version in enumerate(sorted(dates, reverse=True)):
            ages[name][version] = max(0, now - succeeded), later
            succeeded = min(succeeded, dates[version])
    return ages

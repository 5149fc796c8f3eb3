"""A file that was saved with no change is no reason to run anything."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from mcpy.decide.decision import Depfiles
from mcpy.decide.ledger import Changes, Ledger
from mcpy.model.graph import Action, Graph


class AfterTouches(NamedTuple):
    ledger: Ledger
    changes: Changes
    # The keys of the compiles that read the touched files.
    spared: set[str]


def ignore_touched(
    ledger: Ledger, changes: Changes, touched: Mapping[str, int], graph: Graph, depfiles: Depfiles
) -> AfterTouches:
    """Take the `touched` files' new stamps into the ledger, and those files out of the changes."""
    if not touched:
        return AfterTouches(ledger, changes, set())
    compiles = {key: action for key, action in graph.by_key.items() if action.command.rule}
    sources = {action.inputs[0] for action in compiles.values()}
    spared, doubted = set(), set()
    for key, paths in depfiles.readers(touched):
        if action := graph.by_key.get(key):
            spared.add(key)
            # A source is checked after a run only if it was compiled, and not if it was merely included.
            doubted.update(sources.intersection(paths).difference(action.inputs))
            doubted.update(paths if _may_read_dates(action) else ())
    doubted.update(
        path for action in graph.actions if action.stamp and _may_read_dates(action) for path in action.inputs
    )
    # A compiler may have left one of these out of its depfile because it had another's date.
    doubted.update(path for key, paths in ledger.discovered.items() if key in compiles for path in paths)
    spared.update(key for key, action in compiles.items() if not touched.keys().isdisjoint(action.inputs))
    excused = {path: mark for path, mark in touched.items() if path not in doubted}
    return AfterTouches(
        ledger.replace(sources={**ledger.sources, **excused}),
        changes.replace(
            sources={path: mark for path, mark in changes.sources.items() if path not in excused},
            back_dated=changes.back_dated - excused.keys(),
        ),
        {key for key in spared & compiles.keys() if compiles[key].generates_code},
    )


def _may_read_dates(action: Action) -> bool:
    """Nothing is known of a declared action's command, which may be an archiver's."""
    if action.stamp:
        return not action.command.ignores_dates
    reuse = action.command.options.reuse
    return reuse is not None and reuse.precision == "dates"

"""Ignore files that were saved with no change, since they are no reason to run anything."""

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
    """Record the `touched` files' new stamps in the ledger, and drop those files from the changes."""
    if not touched:
        return AfterTouches(ledger, changes, set())
    compiles = {key: action for key, action in graph.by_key.items() if action.command.rule}
    sources = {action.inputs[0] for action in compiles.values()}
    spared, must_count = set(), set()
    for key, paths in depfiles.readers(touched):
        if action := graph.by_key.get(key):
            spared.add(key)
            # A source is checked after a run only if it was compiled, and not if it was merely included.
            must_count.update(sources.intersection(paths).difference(action.inputs))
            must_count.update(paths if _may_read_dates(action) else ())
    must_count.update(
        path for action in graph.actions if action.stamp and _may_read_dates(action) for path in action.inputs
    )
    # A compiler may have left a discovered file out of its depfile because it had another file's date.
    must_count.update(path for key, paths in ledger.discovered.items() if key in compiles for path in paths)
    spared.update(key for key, action in compiles.items() if not touched.keys().isdisjoint(action.inputs))
    ignored = {path: stamp for path, stamp in touched.items() if path not in must_count}
    return AfterTouches(
        ledger.replace(sources={**ledger.sources, **ignored}),
        changes.replace(
            sources={path: stamp for path, stamp in changes.sources.items() if path not in ignored},
            back_dated=changes.back_dated - ignored.keys(),
        ),
        {key for key in spared & compiles.keys() if compiles[key].generates_code},
    )


def _may_read_dates(action: Action) -> bool:
    """Whether the action's output may depend on the dates of its inputs.

    Nothing is known of a declared action's command, which may be an archiver's.
    """
    if action.stamp:
        return not action.command.ignores_dates
    reuse = action.command.options.reuse
    return reuse is not None and reuse.precision == "dates"

"""Compare the last build's ledger with the disk, to decide which actions must run and why.

ninja has the last word on each pending action, and goes by times and commands. Where it would wrongly trust
an output, the decision names that output for deletion: a missing file is something that ninja does see.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, Protocol

from mcpy.base.reads import ABSENT, UNKNOWN
from mcpy.cfamily import shadowing
from mcpy.cfamily.shadowing import DirListings
from mcpy.decide import reasons
from mcpy.decide.ledger import Changes, Ledger, Pending, Reason
from mcpy.model.graph import Action, Graph, files_of

# A pending action's key, and those of its reasons that can be put into words.
_Cause = tuple[str, list[Reason]]


class Depfiles(Protocol):
    def readers(self, files: Collection[str]) -> Iterable[tuple[str, list[str]]]:
        """Yield the key of each action whose last depfile listed some of `files`, with those files."""


class Decision(NamedTuple):
    # The ledger as it is once the files below are deleted. Its `pending` has what may have to run, and why.
    ledger: Ledger
    # Outputs that are wrong although ninja would trust them, and files that the graph no longer makes.
    stale: set[str]
    obsolete: set[str]
    # The sources that are new to the ledger, which has no stamps for them yet.
    unstamped: list[str]


def decide(
    ledger: Ledger,
    changes: Changes,
    directories: DirListings,
    before: Graph,
    graph: Graph,
    depfiles: Depfiles,
    spellable: shadowing.SpellableFilter = list,
) -> Decision:
    """Return the pending actions, and the files to delete before ninja runs.

    `before` is the graph that `ledger` describes. `directories` has the watched directories' current
    listings.
    """
    actions = graph.by_key
    outputs = {path: ledger.outputs.get(path, ABSENT) for run in graph.similar_runs for path in files_of(run)}
    made_before, made_now = {*ledger.outputs, *before.written}, {*outputs, *graph.written}
    obsolete = made_before - made_now
    discovered = {key: paths for key, paths in ledger.discovered.items() if key in actions}
    readers = _readers(graph, ((actions[key], paths) for key, paths in discovered.items()))
    _add_dyndep_readers(graph, outputs, readers)
    stamps = {**ledger.sources, **changes.sources}
    sources = {
        path: stamps.get(path, UNKNOWN) for path in (*readers, *ledger.included) if path not in outputs
    }
    # A header that the planner no longer writes is about to be deleted, which is a change too.
    leaving = obsolete & sources.keys()
    sources.update(dict.fromkeys(leaving, ABSENT))
    unstamped = [path for path in sources if path not in ledger.sources]

    shadowed = _shadowed(ledger, directories, made_now - made_before, obsolete, outputs, spellable)
    changed = changes.sources.keys() | shadowed | leaving
    unseen_by_ninja = {
        *changes.back_dated,
        *shadowed,
        *leaving,
        # These files were saved while a command was reading them.
        *(path for path in changes.sources if ledger.sources[path] == UNKNOWN),
        # These files may have been inputs before, and gone unwatched since. An output may remain from then.
        *unstamped,
    }

    headers = (changed | unseen_by_ninja | outputs.keys()).intersection(ledger.included)
    for header, action in _includers(headers, actions, depfiles):
        readers[header].append(action)

    stale = changes.damaged & outputs.keys()
    stale |= {
        action.key for path in unseen_by_ninja for action in readers[path] if outputs[action.key] != ABSENT
    }
    outputs.update(dict.fromkeys(stale, ABSENT))

    causes: list[_Cause] = [
        *_still_pending(ledger.pending, actions),
        *(() if graph is before else _replanned(before, actions)),
        *_readers_of_changed(changed, readers),
        *_unbuilt(actions, outputs, changes.damaged),
    ]
    pending = _with_downstream(causes, actions, readers)
    # ninja would not run an action for a discovered file, whether that has changed or is being remade.
    stale |= {
        key
        for key in discovered.keys() & pending
        if outputs[key] != ABSENT and any(path in changed or path in outputs for path in discovered[key])
    }
    outputs.update(dict.fromkeys(stale, ABSENT))
    after = ledger.replace(
        sources=sources,
        outputs=outputs,
        pending=pending,
        discovered=discovered,
        directories=directories,
        edited=list({*ledger.edited, *changes.sources}),
    )
    return Decision(after, stale, obsolete, unstamped)


def _readers(graph: Graph, discovered: Iterable[tuple[Action, list[str]]]) -> defaultdict[str, list[Action]]:
    """Map each file to the actions that have it as an input, or for which it was `discovered`."""
    readers = defaultdict(list)
    for action in graph.actions:
        for path in action.inputs:
            readers[path].append(action)
    for action, paths in discovered:
        for path in paths:
            readers[path].append(action)
    return readers


def _add_dyndep_readers(
    graph: Graph, outputs: Mapping[str, int], readers: defaultdict[str, list[Action]]
) -> None:
    """Add to `readers` the dependencies that come through dyndep files.

    Only ninja reads those files, so the action that writes one stands in for the inputs that it adds.
    """
    for run in graph.similar_runs:
        if run[0].dyndep:
            readers[run[0].dyndep] += run
        for path in run[0].may_add:
            if outputs[path] != ABSENT:  # Otherwise nothing has read it yet.
                readers[path] += run


def _includers(
    headers: Collection[str], actions: Mapping[str, Action], depfiles: Depfiles
) -> Iterator[tuple[str, Action]]:
    if headers:  # Asking for readers parses a large log.
        for key, listed in depfiles.readers(headers):
            if key in actions:
                yield from ((header, actions[key]) for header in listed)


def _shadowed(
    ledger: Ledger,
    directories: DirListings,
    generated: set[str],
    obsolete: set[str],
    outputs: Collection[str],
    spellable: shadowing.SpellableFilter,
) -> set[str]:
    """Return the headers that a compiler may no longer choose, now that other files have come or gone."""
    appeared = shadowing.difference(directories, ledger.directories).difference(outputs) | generated
    went = shadowing.difference(ledger.directories, directories).difference(outputs) | obsolete
    if not ledger.included or not (appeared or went):
        return set()
    lookups = shadowing.Lookups(ledger.search, set(ledger.included), ledger.asked)
    return lookups.affected(appeared, went, spellable) & {*ledger.included}


def _still_pending(pending: Pending, actions: Collection[str]) -> Iterator[_Cause]:
    """Yield the actions that earlier builds left pending, less the UPSTREAM reasons, which are found anew."""
    for key, why in pending.items():
        if key in actions:
            yield key, [reason for reason in why if reason[0] != reasons.UPSTREAM]


def _replanned(before: Graph, actions: Mapping[str, Action]) -> Iterator[_Cause]:
    old = before.by_key
    for key, action in actions.items():
        if key not in old:
            yield key, [(reasons.NEW,) if old else (reasons.FIRST,)]
        elif action is not old[key] and action != old[key]:
            yield key, reasons.difference(old[key], action)


def _readers_of_changed(changed: Iterable[str], readers: Mapping[str, list[Action]]) -> Iterator[_Cause]:
    for path in sorted(changed):
        for action in readers.get(path, ()):
            yield action.key, [(reasons.CHANGED, path)]


def _unbuilt(
    actions: Mapping[str, Action], outputs: Mapping[str, int], damaged: Collection[str]
) -> Iterator[_Cause]:
    if missing := {path for path, stamp in outputs.items() if stamp == ABSENT}:
        for key, action in actions.items():
            if key in missing or not missing.isdisjoint(action.outputs):
                yield key, [(reasons.DAMAGED, path) for path in action.files if path in damaged]


def _with_downstream(
    causes: Iterable[_Cause], actions: Mapping[str, Action], readers: Mapping[str, list[Action]]
) -> Pending:
    """Return the actions in `causes` as pending, along with every action downstream of them."""
    pending: Pending = {}
    for key, why in causes:
        pending.setdefault(key, []).extend(why)
    dyndeps = {action.dyndep for action in actions.values() if action.dyndep}
    writers = {
        path: key
        for key in (actions if dyndeps else ())
        for path in dyndeps.intersection(actions[key].outputs)
    }
    queue = list(pending)
    for key in queue:
        # Any action that shares this action's dyndep file, or is downstream of it, may read this action's
        # outputs. So the file's writer is pending too.
        if (writer := writers.get(actions[key].dyndep)) and writer not in pending:
            pending[writer] = []
            queue.append(writer)
        for reader in (reader for path in actions[key].outputs for reader in readers.get(path, ())):
            if reader.key not in pending:
                queue.append(reader.key)
            pending.setdefault(reader.key, []).append((reasons.UPSTREAM, key))
    return {key: list(dict.fromkeys(why)) for key, why in pending.items()}

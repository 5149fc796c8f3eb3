"""The pending actions around a run of ninja: which it is shown, and which are left afterwards."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from mcpy.decide import reasons
from mcpy.decide.ledger import Pending, Reason
from mcpy.lang.dependency_order import reachable
from mcpy.model.graph import Action, Graph


class Excerpt(NamedTuple):
    graph: Graph
    # The keys of the left-out actions that have depfiles, in groups. Unless told of them, ninja would drop
    # what it knows of their depfiles. It checks a whole group if it comes across any member.
    up_to_date: list[list[str]]


def excerpt(graph: Graph, pending: Collection[str]) -> Excerpt:
    """Return the pending part of the graph, which is all that ninja is shown.

    ninja takes the other actions' outputs for sources. So it neither checks those actions, nor runs them for
    a file that was only touched.
    """
    read = {path for action in _actions_with_keys(graph, pending) for path in action.inputs}
    shown, apart, together = [], [], []
    for key, action in graph.by_key.items():
        if key in pending:
            shown.append(action)
        elif action.depfile and (key in read or not action.generates_code):
            apart.append([key])
        elif action.depfile:
            together.append(key)
    return Excerpt(graph._replace(actions=shown), [*apart, together] if together else apart)


def left_after(pending: Pending, graph: Graph, finished: Iterable[str], reached: Iterable[str]) -> Pending:
    """Return what is still pending once ninja has run the `finished` actions and `reached` some goals.

    On the way to those goals, ninja may have found that an action need not run after all.
    """
    done = needed_for(reached, graph, _actions_with_keys(graph, pending)).union(finished)
    return {key: why for key, why in pending.items() if key not in done}


def needed_for(goals: Iterable[str], graph: Graph, actions: Iterable[Action]) -> set[str]:
    """Return the files and aliases that `goals` depend on, following only the given `actions`."""
    makers = {path: action for action in actions for path in action.files}

    def needs(name: str) -> Sequence[str]:
        if action := makers.get(name):
            return [action.key, *action.inputs, action.after, action.dyndep]
        return graph.aliases.get(name, ())

    return set(reachable(goals, needs))


def read_too_early(
    times: Mapping[str, tuple[float, float]], readers: Iterable[tuple[str, list[str]]]
) -> Pending:
    """Return the actions that started before a header that they read was remade in the same run.

    Nothing makes a compile wait for another target's generated header until its depfile has listed that.
    `times` has the start and end of each command that ran, by output.
    """
    early = {
        key: [(reasons.CHANGED, header) for header in headers if times[key][0] < times[header][1]]
        for key, headers in readers
        if key in times
    }
    return {key: list(why) for key, why in early.items() if why}


def reasons_of(action: Action, pending: Pending, ran: Collection[str]) -> list[Reason]:
    """Return the reasons why `action` ran.

    The inputs that a dyndep file added are unknown, so every action that ran upstream of that file counts.
    """

    def upstream(key: str) -> list[str]:
        return [reason[1] for reason in pending.get(key, ()) if reason[0] == reasons.UPSTREAM]

    further = (
        reachable(upstream(action.key), lambda key: () if key in ran else upstream(key))
        if action.dyndep
        else []
    )
    return [*pending.get(action.key, ()), *((reasons.UPSTREAM, key) for key in further if key in ran)]


def fresh_aliases(graph: Graph, pending: Collection[str]) -> list[str]:
    """Return the aliases that hold no pending file.

    An alias that holds another alias is never fresh, but no goal's alias does that.
    """
    unsure = {path for action in _actions_with_keys(graph, pending) for path in action.files}
    unsure.update(graph.aliases)
    return [alias for alias, paths in graph.aliases.items() if unsure.isdisjoint(paths)]


def _actions_with_keys(graph: Graph, keys: Iterable[str]) -> list[Action]:
    return [graph.by_key[key] for key in keys if key in graph.by_key]

"""Targets that wait for no other command. While one is up to date, ninja need not look at its compiles."""

from __future__ import annotations

from collections.abc import Iterator

from mcpy.graph.action import Graph


def find(graph: Graph) -> Iterator[tuple[str, int, list[int]]]:
    """Each alias for one file that is made of compiled sources alone, with its action and its batches."""
    batch_of: dict[str, int] = {}
    for index, batch in enumerate(graph.batches):
        batch_of.update(dict.fromkeys(batch.objects, index))
    action_of = {path: index for index, action in enumerate(graph.actions) for path in action.outputs}
    generated = {*batch_of, *action_of}
    empty: set[str] = set()
    for alias, paths in graph.aliases.items():  # Each comes after those that it names.
        if empty.issuperset(paths):
            empty.add(alias)
    waiting = {
        index
        for index, batch in enumerate(graph.batches)
        if batch.after not in empty or not generated.isdisjoint((*batch.sources, *batch.command.inputs))
    }
    for alias, paths in graph.aliases.items():
        if len(paths) == 1 and paths[0] in action_of:
            action = graph.actions[action_of[paths[0]]]
            batches = {batch_of[path] for path in batch_of.keys() & action.command.inputs}
            alone = not action.stamp and action_of.keys().isdisjoint(action.command.inputs)
            if alone and waiting.isdisjoint(batches):
                yield alias, action_of[paths[0]], sorted(batches)

"""Dependency order, for packages, targets and actions alike."""

from collections.abc import Callable, Hashable, Iterable, Reversible
from typing import TypeVar

from mcpy.base.errors import Error

T = TypeVar("T", bound=Hashable)


def reachable(roots: Iterable[T], needs: Callable[[T], Iterable[T]]) -> list[T]:
    """Return `roots` and every node that they lead to, nearest first. Cycles are allowed."""
    found = list(dict.fromkeys(roots))
    known = set(found)
    for node in found:
        for needed in needs(node):
            if needed not in known:
                known.add(needed)
                found.append(needed)
    return found


def needs_first(
    roots: Iterable[T], needs: Callable[[T], Reversible[T]], what: str, label: Callable[[T], str] = str
) -> list[T]:
    """Return the nodes that `roots` lead to, each after all that it needs. Raise an error for a cycle.

    Read backwards, the list has each node's needs in their written order.
    """
    order, cycles = _walk(roots, needs)
    if cycles:
        raise _cycle_error(*cycles[0], needs, what, label)
    return order


def groups_needs_first(roots: Iterable[T], needs: Callable[[T], Reversible[T]]) -> list[list[T]]:
    """Return groups of nodes, ordered as by `needs_first`. Only nodes that need each other share a group."""
    order, cycles = _walk(roots, needs)
    if not cycles:
        return [[node] for node in order]

    import networkx

    edges: dict[T, Iterable[T]] = {node: list(needs(node)) for node in order}
    graph: networkx.DiGraph[T] = networkx.DiGraph(edges)
    place = {node: index for index, node in enumerate(order)}
    groups = [sorted(group, key=place.__getitem__) for group in networkx.strongly_connected_components(graph)]
    return sorted(groups, key=lambda group: place[group[-1]])


def _walk(roots: Iterable[T], needs: Callable[[T], Reversible[T]]) -> tuple[list[T], list[tuple[T, T]]]:
    """Walk depth first. Return the nodes in post-order, and the first and the last node of each cycle."""
    finished: dict[T, bool] = {}
    order, cycles = [], []
    for root in roots:
        stack = [] if root in finished else [(root, reversed(needs(root)))]
        finished.setdefault(root, False)
        while stack:
            node, remaining = stack[-1]
            for needed in remaining:
                if needed not in finished:
                    finished[needed] = False
                    stack.append((needed, reversed(needs(needed))))
                    break
                if not finished[needed]:
                    cycles.append((needed, node))
            else:
                stack.pop()
                finished[node] = True
                order.append(node)
    return order, cycles


def _cycle_error(
    first: T, last: T, needs: Callable[[T], Iterable[T]], what: str, label: Callable[[T], str]
) -> Error:
    import networkx

    graph: networkx.DiGraph[T] = networkx.DiGraph()
    graph.add_edges_from((node, needed) for node in reachable([first], needs) for needed in needs(node))
    path = [*networkx.shortest_path(graph, first, last), first]
    return Error(
        "dependency-cycle",
        f"{what} need each other",
        cycle=" -> ".join(map(label, path)),
        help="remove one of these links, or move what both sides need into something of its own",
    )

"""Which libraries a link takes, and in which order."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from mcpy.lang.dependency_order import groups_needs_first, reachable

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True)
class LinkOrder(Generic[T]):
    # The target, and then the libraries that it links, each before those that it needs.
    order: list[T]
    # The targets whose code ends up in the target: itself, and the static libraries not behind a shared one.
    inside: set[T]
    # The libraries that need each other, so that no order serves a linker that searches each only once.
    circular: set[T]


def link_order(
    target: T, needs: Callable[[T], Sequence[tuple[T, bool]]], is_shared: Callable[[T], bool]
) -> LinkOrder[T]:
    """Return the libraries that `target` links, in the linker's order.

    `needs` gives what one target links directly, each with whether that is public.

    A static library goes in with all that it needs. A shared one has already taken in its private needs, so
    only its public ones follow it.
    """

    def every_need(node: T) -> list[T]:
        return [needed for needed, _ in needs(node)]

    def is_boundary(node: T) -> bool:
        return node != target and is_shared(node)

    inside = set(
        reachable(
            [target],
            lambda node: [needed_node for needed_node in every_need(node) if not is_boundary(needed_node)],
        )
    )

    def linked(node: T) -> list[T]:
        return [needed for needed, public in needs(node) if public or node in inside]

    groups = groups_needs_first([target], linked)
    order = [member for group in groups for member in group][::-1]
    circular = {member for group in groups if len(group) > 1 for member in group}
    return LinkOrder(order, inside, circular)

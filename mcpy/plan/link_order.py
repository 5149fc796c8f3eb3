"""Which libraries a link takes, and in which order."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from mcpy.lang.dependency_order import groups_needs_first, reachable

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True)
class LinkOrder(Generic[T]):
    # The target, and then what it links, each before those that it needs.
    order: list[T]
    # Those whose code ends up in the target: itself, and the static libraries not behind a shared one.
    inside: set[T]
    # Those that need each other, so that no order serves a linker that searches each only once.
    circular: set[T]


def link_order(
    target: T, needs: Callable[[T], Sequence[tuple[T, bool]]], is_shared: Callable[[T], bool]
) -> LinkOrder[T]:
    """`needs` gives what one target links, each with whether that is public.

    A static library goes in with all that it needs. A shared one has already taken in its private needs, so
    only its public ones follow it.
    """

    def every_need(each: T) -> list[T]:
        return [needed for needed, _ in needs(each)]

    def is_boundary(each: T) -> bool:
        return each != target and is_shared(each)

    inside = set(reachable([target], lambda each: [n for n in every_need(each) if not is_boundary(n)]))

    def linked(each: T) -> list[T]:
        return [needed for needed, public in needs(each) if public or each in inside]

    groups = groups_needs_first([target], linked)
    order = [member for group in groups for member in group][::-1]
    circular = {member for group in groups if len(group) > 1 for member in group}
    return LinkOrder(order, inside, circular)

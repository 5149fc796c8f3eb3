"""Deciding which kernels differ, and of which that cannot be told."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from mcpy.base.errors import Error
from mcpy.lang.accel import natural_order
from mcpy.packs.hook_results import Listing
from mcpy.verbs.diff.kernels import Copies, Found, KernelReader, Name, Unknown, reason_of

_Key = TypeVar("_Key", bound=Hashable)


class Change(NamedTuple):
    before: Found | None
    after: Found | None

    @property
    def either(self) -> Found:
        found = self.after or self.before
        assert found
        return found


class Comparison:
    def __init__(self, reader: KernelReader) -> None:
        self._reader = reader
        self.unknown: list[Unknown] = []

    def changes(self, copies: Mapping[Name, Copies]) -> list[Change]:
        left = self._without_equals(copies)
        # Where neither side has more copies, one that has become like another has not gone, but changed.
        by_place = {
            name: (old, new)
            for name, (old, new) in copies.items()
            if len(old) == len(new) > 1 and not len(left[name][0]) == len(left[name][1]) > 0
        }
        changes = [*self._by_place(by_place, left)]
        as_sets = [
            (name, Change(*pair))
            for name in copies
            if name not in by_place
            for pair in zip_longest(*left[name])
        ]
        # A kernel that one object gains or loses may be in another object all along.
        lone = {
            number: ([change.either], copies[name][0 if change.after else 1])
            for number, (name, change) in enumerate(as_sets)
            if not (change.before and change.after)
        }
        further_copies = {number for number, (own, _) in self._without_equals(lone).items() if not own}
        changes += [change for number, (_, change) in enumerate(as_sets) if number not in further_copies]
        self._note_unlinked(changes)
        return sorted((change for change in changes if change.either.kernel.is_entry), key=_order)

    def _by_place(self, copies: Mapping[Name, Copies], left: Mapping[Name, Copies]) -> Iterator[Change]:
        """Compare copies that have the same place in their order. `left` is what the sets differ by."""
        pairs = {
            (name, before.identity, after.identity): ([before], [after])
            for name, sides in copies.items()
            for before, after in zip(*sides, strict=True)
        }
        differing: dict[Name, list[Change]] = {name: [] for name in copies}
        for (name, _, _), sides in self._without_equals(pairs).items():
            differing[name] += [Change(*pair) for pair in zip(*sides, strict=True)]
        for name, changes in differing.items():
            if changes[1:] and not any(left[name]):
                found = changes[0].either
                self._note(
                    found, f"several kernels are named {found.kernel.name}, and they have changed places"
                )
            else:
                yield from changes

    def _without_equals(self, pairs: Mapping[_Key, Copies]) -> dict[_Key, Copies]:
        """Drop from each side the kernels that the other side has too, and all but one of equal kernels."""
        left = {key: _unmatched(*sides, lambda found: found.identity) for key, sides in pairs.items()}
        unsure = {key: sides for key, sides in left.items() if _may_have_equals(*sides)}
        self._reader.listings(found for sides in unsure.values() for side in sides for found in side)
        for key, (old, new) in unsure.items():
            left[key] = self._unmatched_by_listing(old, new)
        return left

    def _unmatched_by_listing(self, old: list[Found], new: list[Found]) -> Copies:
        listings: dict[tuple[str, str], Listing] = {}
        for found, listing in zip([*old, *new], self._reader.listings([*old, *new]), strict=True):
            if isinstance(listing, Error):
                self._note(found, f"{found.kernel.name} cannot be listed: {reason_of(listing)}")
                return [], []
            listings[found.identity] = listing
        for before, after in ((before, after) for before in old for after in new):
            first, second = listings[before.identity], listings[after.identity]
            if first.digest == second.digest and (names := _changed_constants(first, second)):
                self._note(
                    after, f"{after.kernel.name} is the same, unless it reaches {names[0]}, which changed"
                )
        old, new = _unmatched(old, new, lambda found: listings[found.identity].digest)
        if len(old) == len(new) == 1 and _may_have_only_moved(
            listings[old[0].identity], listings[new[0].identity]
        ):
            doubt = "differs at most in numbers that may be addresses of constants, which moved"
            self._note(new[0], f"{new[0].kernel.name} {doubt}")
            return [], []
        return old, new

    def _note_unlinked(self, changes: Sequence[Change]) -> None:
        """Note the functions and variables that differ, and that no device link has taken yet."""
        for found in (change.either for change in changes if change.before and change.after):
            if not found.kernel.is_entry:
                self._note(found, f"{found.kernel.name} changed, and a device link may give it to any kernel")

    def _note(self, found: Found, reason: str) -> None:
        self.unknown.append(Unknown(found.source.file, found.source.arch, reason))


def _may_have_only_moved(old: Listing, new: Listing) -> bool:
    """Whether two kernels differ at most in what may be addresses of constants."""
    has_moved = bool(old.outline) and old.outline == new.outline and old.layout != new.layout
    return has_moved and not _changed_constants(old, new)


def _changed_constants(old: Listing, new: Listing) -> list[str]:
    return sorted(name for name, digest in old.may_read.items() if new.may_read.get(name, digest) != digest)


def _unmatched(old: Sequence[Found], new: Sequence[Found], identity: Callable[[Found], object]) -> Copies:
    before, after = ({identity(found): found for found in side} for side in (old, new))
    return [before[key] for key in before if key not in after], [
        after[key] for key in after if key not in before
    ]


def _may_have_equals(old: Sequence[Found], new: Sequence[Found]) -> bool:
    return any(
        before.surroundings != after.surroundings
        and (before.bytes, before.resources) == (after.bytes, after.resources)
        for before, _ in old
        for after, _ in new
    )


def _order(change: Change) -> tuple[object, ...]:
    return change.either.kernel.key, natural_order(change.either.source.arch)

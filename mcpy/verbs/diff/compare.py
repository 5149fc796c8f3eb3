"""Comparing the kernels of two sets of built files. Images that both sides have are not taken apart."""

from __future__ import annotations

import contextlib
import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.lang.accel import natural_order
from mcpy.machine.findings import Findings
from mcpy.model.toolkits import Recipe
from mcpy.packs.capabilities import Install
from mcpy.packs.hook_results import Image, Kernel, Listing
from mcpy.packs.pack import Pack
from mcpy.packs.probe import Probe
from mcpy.packs.read_device_code import images_in, kernels_of, reading
from mcpy.platform import processes
from mcpy.verbs.inspect import built_files


class Source(NamedTuple):
    """An image, copied to a file of its own that is named for its contents."""

    file: str
    pack: Pack
    arch: str
    copy: Path


class Found(NamedTuple):
    kernel: Kernel
    source: Source

    @property
    def identity(self) -> tuple[str, str]:
        return self.kernel.digest, self.kernel.surroundings


class Change(NamedTuple):
    before: Found | None
    after: Found | None

    @property
    def either(self) -> Found:
        found = self.after or self.before
        assert found
        return found


class Unknown(NamedTuple):
    """Code that may have changed, and why that cannot be told."""

    path: str
    arch: str
    reason: str


# The kernels of each architecture and key.
_Groups = dict[tuple[str, str], list[Found]]


class Comparison:
    def __init__(self, packs: Sequence[Pack], install: Install, scratch: Path) -> None:
        self._packs, self._install, self._scratch = packs, install, scratch
        self._listings: dict[tuple[Path, str], Listing] = {}
        self._failures: dict[Source, Error] = {}
        self._installing = threading.Lock()
        self.unknown: list[Unknown] = []

    def changes(
        self, before: Sequence[str], after: Sequence[str], shared: Sequence[str] = ()
    ) -> list[Change]:
        """Compare two sets of files. Both sides also have the `shared` files."""
        old_digests, new_digests = self._digests(before), self._digests(after)
        common = set(old_digests) & set(new_digests)
        # Images that have changed places are read too, since their kernels may have the same names.
        orders = ([digest for digest in side if digest in common] for side in (old_digests, new_digests))
        unmoved = {digest for digest, other in zip(*orders, strict=True) if digest == other}

        def may_differ(image: Image, digest: str) -> bool:
            return digest not in (common if image.problem else unmoved)

        old, new = (self._kernels(paths, may_differ) for paths in (before, after))
        pairs = self._without_equals({key: (old[key], new[key]) for key in {*old, *new}})
        for key in sorted(key for key, sides in pairs.items() if not any(sides)):
            self._note_exchange(old[key], new[key])
        changes = [Change(*pair) for sides in pairs.values() for pair in zip_longest(*sides)]
        if lone := [change for change in changes if not (change.before and change.after)]:
            # A kernel that one object gains or loses may be in another object all along.
            keys = {(change.either.source.arch, change.either.kernel.key) for change in lone}
            archs = {arch for arch, _ in keys}
            others = self._kernels([*after, *shared], lambda image, _: image.arch in archs, keys)
            for change in lone:
                key = change.either.source.arch, change.either.kernel.key
                copies = [
                    each
                    for each in others[key]
                    if change.before or each.source.copy.name in common or each.source.file in shared
                ]
                if copies and not self._without_equals({key: ([change.either], copies)})[key][0]:
                    changes.remove(change)
        self._note_unlinked(changes)
        return sorted((change for change in changes if change.either.kernel.is_entry), key=_order)

    def all_of(self, paths: Sequence[str]) -> Iterator[Found]:
        """Yield every kernel that can be read in these files, with no more than its names and size."""
        for file, pack, image in self._images(paths):
            with contextlib.suppress(Error):
                for kernel in (
                    () if image.problem else kernels_of(pack, image.read(), image.arch, sizes_only=True)
                ):
                    yield Found(kernel, Source(file, pack, image.arch, self._scratch))

    def listings(self, wanted: Iterable[Found]) -> list[Listing | Error]:
        """Return the listing of each kernel, or the error that stands in its way."""
        wanted, lacking = list(wanted), defaultdict(set)
        for kernel, source in wanted:
            if (source.copy, kernel.symbol) not in self._listings and source not in self._failures:
                lacking[source].add(kernel.symbol)
        with ThreadPoolExecutor(processes.processor_count()) as pool:
            list(pool.map(self._list, lacking, lacking.values()))
        return [self._failures.get(found.source) or self._listing(found) for found in wanted]

    def _list(self, source: Source, symbols: Collection[str]) -> None:
        def install(name: str, version: str, recipe: Recipe) -> Path:
            with self._installing:
                return self._install(name, version, recipe)

        ctx = Probe(Findings(), f"the {source.pack.name} pack", str(Path.cwd()))
        try:
            with reading(source.pack) as reader:
                found = reader.listings(ctx, install, source.copy, source.arch, sorted(symbols))
                self._listings |= {(source.copy, symbol): found[symbol] for symbol in symbols}
        except Error as error:
            self._failures[source] = error

    def _images(self, paths: Sequence[str]) -> Iterator[tuple[str, Pack, Image]]:
        for file in built_files.opened(paths):
            for pack, image in images_in(file.path, self._packs, may_be_data=file.may_be_data):
                if not image.is_input:
                    yield file.shown, pack, image

    def _digests(self, paths: Sequence[str]) -> list[str]:
        return [*dict.fromkeys(filter(None, (_read(image)[0] for _, _, image in self._images(paths))))]

    def _kernels(
        self,
        paths: Sequence[str],
        wanted: Callable[[Image, str], bool],
        keys: Collection[tuple[str, str]] = (),
    ) -> _Groups:
        """Return the kernels of the `wanted` images, or only those with these `keys`, if any are given."""
        groups: _Groups = defaultdict(list)
        seen = set()
        for file, pack, image in self._images(paths):
            digest, data = _read(image)
            if digest in seen or not wanted(image, digest):
                continue
            seen |= {digest} - {""}
            source = Source(file, pack, image.arch, self._scratch / digest)
            try:
                if image.problem:
                    raise Error("file-invalid", image.problem)
                kernels = kernels_of(pack, data if digest else image.read(), image.arch, sizes_only=False)
            except Error as error:
                self.unknown += [] if keys else [Unknown(file, image.arch, _reason(error))]
                continue
            kernels = [kernel for kernel in kernels if not keys or (image.arch, kernel.key) in keys]
            if kernels:
                source.copy.write_bytes(data)
            for kernel in kernels:
                groups[image.arch, kernel.key].append(Found(kernel, source))
        return groups

    def _without_equals(
        self, pairs: dict[tuple[str, str], tuple[list[Found], list[Found]]]
    ) -> dict[tuple[str, str], tuple[list[Found], list[Found]]]:
        """Drop from each side the kernels that the other side has too, and all but one of equal kernels."""
        pairs = {key: _unmatched(*sides, lambda found: found.identity) for key, sides in pairs.items()}
        unsure = {key: sides for key, sides in pairs.items() if _may_have_equals(*sides)}
        self.listings(found for sides in unsure.values() for side in sides for found in side)
        for key, (old, new) in unsure.items():
            if unlisted := [each for each in (*old, *new) if each.source in self._failures]:
                self._note_unlisted(unlisted[0])
                pairs[key] = [], []
                continue
            pairs[key] = _unmatched(old, new, lambda found: self._listing(found).digest)
            for before, after in ((before, after) for before in old for after in new):
                self._note_doubts(before, after)
            if [*map(len, pairs[key])] == [1, 1] and self._may_have_only_moved(
                pairs[key][0][0], pairs[key][1][0]
            ):
                pairs[key] = [], []
        return pairs

    def _listing(self, found: Found) -> Listing:
        return self._listings[found.source.copy, found.kernel.symbol]

    def _note_unlisted(self, found: Found) -> None:
        reason = f"{found.kernel.name} cannot be listed: {_reason(self._failures[found.source])}"
        self.unknown.append(Unknown(found.source.file, found.source.arch, reason))

    def _note_doubts(self, before: Found, after: Found) -> None:
        old, new = self._listing(before), self._listing(after)
        if old.digest == new.digest and (names := _changed_constants(old, new)):
            reason = f"{after.kernel.name} is the same, unless it reaches {names[0]}, which changed"
            self.unknown.append(Unknown(after.source.file, after.source.arch, reason))

    def _may_have_only_moved(self, before: Found, after: Found) -> bool:
        """Whether two kernels differ at most in what may be addresses. If so, that is noted."""
        old, new = self._listing(before), self._listing(after)
        if (
            not old.outline
            or old.outline != new.outline
            or old.layout == new.layout
            or _changed_constants(old, new)
        ):
            return False
        reason = (
            f"{after.kernel.name} differs at most in numbers that may be addresses of constants, which moved"
        )
        self.unknown.append(Unknown(after.source.file, after.source.arch, reason))
        return True

    def _note_exchange(self, old: Sequence[Found], new: Sequence[Found]) -> None:
        """Note if several kernels share a name and come in another order, as if they had been exchanged."""

        def digest(found: Found) -> str:
            listing = self._listings.get((found.source.copy, found.kernel.symbol))
            return listing.digest if listing else found.kernel.digest

        before, after = ([*dict.fromkeys(map(digest, side))] for side in (old, new))
        if before != after and set(before) == set(after):
            kernel, source = new[0]
            reason = f"several kernels are named {kernel.name}, and they have changed places"
            self.unknown.append(Unknown(source.file, source.arch, reason))

    def _note_unlinked(self, changes: Sequence[Change]) -> None:
        """Note the functions and variables that differ, and that no device link has taken yet."""
        for kernel, source in (change.either for change in changes if change.before and change.after):
            if not kernel.is_entry:
                reason = f"{kernel.name} changed, and a device link may give it to any kernel"
                self.unknown.append(Unknown(source.file, source.arch, reason))


def _read(image: Image) -> tuple[str, bytes]:
    """Return an image's digest and contents. The digest is empty if those are elsewhere, or damaged."""
    try:
        data = image.read()
    except Error:
        return "", b""
    return hashlib.sha256(image.arch.encode() + data).hexdigest() if image.stored else "", data


def _changed_constants(old: Listing, new: Listing) -> list[str]:
    return sorted(name for name, digest in old.may_read.items() if new.may_read.get(name, digest) != digest)


def _reason(error: Error) -> str:
    return error.details.get("cause") or error.summary


def _unmatched(
    old: Sequence[Found], new: Sequence[Found], identity: Callable[[Found], object]
) -> tuple[list[Found], list[Found]]:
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

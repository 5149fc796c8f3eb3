"""Reading the kernels of two sets of built files. Images that both sides have are seldom taken apart."""

from __future__ import annotations

import contextlib
import difflib
import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from mcpy.base.errors import Error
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


class Unknown(NamedTuple):
    """Code that may have changed, and why that cannot be told."""

    path: str
    arch: str
    reason: str


# This is an architecture, and a kernel's key.
Name = tuple[str, str]
# These are the kernels of one name before and after, in the order of their images.
Copies = tuple[list[Found], list[Found]]
# A run of images either is the same on both sides, or differs. Each kernel comes with its run's number.
_ByName = dict[Name, list[tuple[int, Found]]]


class KernelReader:
    def __init__(self, packs: Sequence[Pack], install: Install, scratch: Path) -> None:
        self._packs, self._install, self._scratch = packs, install, scratch
        self._listings: dict[tuple[Path, str], Listing] = {}
        self._failures: dict[Source, Error] = {}
        self._installing = threading.Lock()
        self.unread: list[Unknown] = []

    def copies(
        self, before: Sequence[str], after: Sequence[str], shared: Sequence[str]
    ) -> dict[Name, Copies]:
        """Return the kernels that may differ. Both sides also have the `shared` files."""
        old_digests, new_digests = (
            [_read(image)[0] for *_, image in self._images(s)] for s in (before, after)
        )
        old_runs, new_runs = _runs(old_digests, new_digests)
        common = set(old_digests) & set(new_digests) - {""}

        def differing(paths: Sequence[str], digests: Sequence[str], runs: Sequence[int]) -> _ByName:
            def run_of(number: int, image: Image) -> int | None:
                is_same = runs[number] % 2 == 0 or (image.problem and digests[number] in common)
                return None if is_same else runs[number]

            return self._kernels(paths, run_of)

        old, new = differing(before, old_digests, old_runs), differing(after, new_digests, new_runs)
        # A kernel that comes, goes or moves may have namesakes in the images that both sides have.
        moved = {
            name for name in {*old, *new} if [run for run, _ in old[name]] != [run for run, _ in new[name]]
        }
        archs = {arch for arch, _ in moved}

        def common_run_of(number: int, image: Image) -> int | None:
            run = new_runs[number] if number < len(new_runs) else 0
            return run if run % 2 == 0 and image.arch in archs else None

        both = self._kernels([*after, *shared], common_run_of, moved) if moved else {}

        def in_order(side: _ByName, name: Name) -> list[Found]:
            return [
                found for _, found in sorted([*side[name], *both.get(name, ())], key=lambda pair: pair[0])
            ]

        return {name: (in_order(old, name), in_order(new, name)) for name in sorted({*old, *new})}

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
        return [
            self._failures.get(source) or self._listings[source.copy, kernel.symbol]
            for kernel, source in wanted
        ]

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

    def _kernels(
        self, paths: Sequence[str], run_of: Callable[[int, Image], int | None], names: Collection[Name] = ()
    ) -> _ByName:
        """Return the kernels of the images that have a run, or only those with these `names`, if any."""
        found: _ByName = defaultdict(list)
        known: dict[str, list[Found]] = {}
        for number, (file, pack, image) in enumerate(self._images(paths)):
            if (run := run_of(number, image)) is None:
                continue
            digest, data = _read(image)
            if not digest or digest not in known:
                source = Source(file, pack, image.arch, self._scratch / digest)
                known[digest] = self._taken_apart(image, data if digest else None, source, names)
            for each in known[digest]:
                found[image.arch, each.kernel.key].append((run, each))
        return found

    def _taken_apart(
        self, image: Image, data: bytes | None, source: Source, names: Collection[Name]
    ) -> list[Found]:
        try:
            if image.problem:
                raise Error("file-invalid", image.problem)
            data = image.read() if data is None else data
            kernels = kernels_of(source.pack, data, image.arch, sizes_only=False)
        except Error as error:
            self.unread += [] if names else [Unknown(source.file, image.arch, reason_of(error))]
            return []
        kernels = [kernel for kernel in kernels if not names or (image.arch, kernel.key) in names]
        if kernels:
            source.copy.write_bytes(data)
        return [Found(kernel, source) for kernel in kernels]


def reason_of(error: Error) -> str:
    return error.details.get("cause") or error.summary


def _runs(old: Sequence[str], new: Sequence[str]) -> tuple[list[int], list[int]]:
    """Return the run of each image on each side. Runs that are the same on both sides have even numbers."""
    # An image with no digest matches none.
    matcher = difflib.SequenceMatcher(None, [digest or "none" for digest in old], new, autojunk=False)
    old_runs, new_runs = list[int](), list[int]()
    for number, (old_start, new_start, size) in enumerate(matcher.get_matching_blocks()):
        for runs, start in ((old_runs, old_start), (new_runs, new_start)):
            runs += [2 * number + 1] * (start - len(runs)) + [2 * number + 2] * size
    return old_runs, new_runs


def _read(image: Image) -> tuple[str, bytes]:
    """Return an image's digest and contents. The digest is empty if those are elsewhere, or damaged."""
    try:
        data = image.read()
    except Error:
        return "", b""
    return hashlib.sha256(image.arch.encode() + data).hexdigest() if image.stored else "", data

"""`mcpy inspect --sizes`: where the bytes of built files are. One image is in memory at a time."""

from __future__ import annotations

import hashlib
import heapq
import os
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

from mcpy.base.errors import Error
from mcpy.lang.accel import natural_order
from mcpy.packs.hook_results import Image, Kernel
from mcpy.packs.pack import Pack
from mcpy.packs.read_device_code import images_in, kernels_of
from mcpy.verbs.inspect.built_files import BuiltFile

# JSON has so many of the largest rows of each kind, and text so many.
_MOST_ROWS, _MOST_SHOWN, _WIDEST_NAME = 1000, 10, 110


def measure(files: Iterable[BuiltFile], packs: Sequence[Pack]) -> dict[str, Any]:
    """Return the sizes, in the form of the JSON output."""
    with tempfile.TemporaryFile() as names:
        tally = _Tally(names)
        for file in files:
            tally.total += os.path.getsize(file.path)
            for pack, image in images_in(file.path, packs, may_be_data=file.may_be_data):
                if not image.is_data:
                    tally.add(file.shown, pack, image)
        return tally.result()


class _Tally:
    def __init__(self, names: BinaryIO) -> None:
        # A template's names can take more memory than its code, so they are kept in this file.
        self._names = names
        self.total = 0
        self._files: Counter[str] = Counter()
        self._archs: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._templates: dict[str, Counter[str]] = defaultdict(Counter)
        # By a digest of its key: the offset of each kernel's name, and its template's figures.
        self._kernels: dict[bytes, tuple[int, Counter[str]]] = {}
        # The copies of each kernel, by the offset of its name, its architecture and its size.
        self._copies: Counter[tuple[int, str, int]] = Counter()
        self._unknown: dict[tuple[str, str, str], None] = {}

    def add(self, file: str, pack: Pack, image: Image) -> None:
        row = self._archs[pack.backend or pack.name, image.arch]
        self._files[file] += image.stored
        row.update(bytes=image.stored, images=1)
        try:
            if image.problem:
                raise Error("file-invalid", image.problem)
            row["unpacked_bytes"] += len(data := image.read())
            for kernel in () if image.is_input else kernels_of(pack, data, image.arch, sizes_only=True):
                row.update(kernels=1, kernel_bytes=kernel.bytes)
                self._add_kernel(kernel, image.arch)
        except Error as error:
            self._unknown[file, image.arch, error.details.get("cause") or error.summary] = None

    def _add_kernel(self, kernel: Kernel, arch: str) -> None:
        key = hashlib.blake2b(kernel.key.encode(), digest_size=16).digest()
        if key not in self._kernels:
            self._kernels[key] = self._names.tell(), self._templates[_template(kernel.key)]
            self._kernels[key][1]["kernels"] += 1
            self._names.write(f"{kernel.name}\n".encode())
        offset, template = self._kernels[key]
        template["bytes"] += kernel.bytes
        self._copies[offset, arch, kernel.bytes] += 1

    def result(self) -> dict[str, Any]:
        by_kernel, repeated, most_copies = Counter[int](), Counter[int](), Counter[int]()
        for (offset, _, size), copies in self._copies.items():
            by_kernel[offset] += size * copies
            repeated[offset] += size * (copies - 1)
            most_copies[offset] = max(most_copies[offset], copies)
        figures = ("bytes", "unpacked_bytes", "images", "kernels", "kernel_bytes")
        templates = heapq.nlargest(_MOST_ROWS, self._templates.items(), key=lambda pair: pair[1]["bytes"])
        return {
            "bytes": self.total,
            "device_bytes": self._files.total(),
            "repeated_bytes": repeated.total(),
            "files": [{"path": path, "bytes": size} for path, size in self._files.most_common(_MOST_ROWS)],
            "archs": [
                {
                    "backend": backend,
                    "arch": arch,
                    **{name: self._archs[backend, arch][name] for name in figures},
                }
                for backend, arch in sorted(self._archs, key=lambda key: (key[0], natural_order(key[1])))
            ],
            "templates": [{"template": name, **row} for name, row in templates],
            "kernels": [
                {"kernel": self._name(at), "bytes": size} for at, size in by_kernel.most_common(_MOST_ROWS)
            ],
            "repeated": [
                {"kernel": self._name(at), "bytes": size, "copies": most_copies[at]}
                for at, size in (+repeated).most_common(_MOST_ROWS)
            ],
            "unknown": [{"path": path, "arch": arch, "reason": why} for path, arch, why in self._unknown],
        }

    def _name(self, offset: int) -> str:
        self._names.seek(offset)
        return self._names.readline().decode().removesuffix("\n")


def _template(name: str) -> str:
    """Return a kernel's name without its return type, its template's arguments and its parameters."""
    # A return type other than `void` may have arguments of its own.
    while not name.startswith("void ") and (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    return re.split(r"[<(]", name, maxsplit=1)[0].rpartition(" ")[2] or name


def lines(sizes: Mapping[str, Any], caller: str) -> Iterator[str]:
    total, device = sizes["bytes"], sizes["device_bytes"]
    yield f"{total:,} bytes, of which {device:,} ({device / (total or 1):.0%}) are device code"
    if sizes["files"][1:]:
        yield from _table(
            "device code by file",
            ((row["bytes"], os.path.relpath(row["path"], caller)) for row in sizes["files"]),
        )
    if sizes["archs"]:
        yield f"\n{'stored':>15}{'unpacked':>15}{'in kernels':>15}{'kernels':>9}  by architecture"
    for row in sizes["archs"]:
        figures = "".join(f"{row[name]:>15,}" for name in ("bytes", "unpacked_bytes", "kernel_bytes"))
        yield f"{figures}{row['kernels']:>9,}  {row['backend']} {row['arch']}"
    templates = ((row["bytes"], f"{row['template']} ({row['kernels']:,})") for row in sizes["templates"])
    yield from _table("by template, with its number of kernels", templates)
    yield from _table("by kernel", ((row["bytes"], row["kernel"]) for row in sizes["kernels"]))
    repeated = ((row["bytes"], f"{row['copies']} of {row['kernel']}") for row in sizes["repeated"])
    yield from _table(f"in further copies of a kernel, {sizes['repeated_bytes']:,} in all", repeated)
    for row in sizes["unknown"]:
        path = os.path.relpath(row["path"], caller)
        yield f"\nno kernels are counted for {row['arch']} in {path}: {row['reason']}"


def _table(title: str, rows: Iterable[tuple[int, str]]) -> Iterator[str]:
    for number, (size, name) in zip(range(_MOST_SHOWN), rows, strict=False):
        yield from [] if number else [f"\n{'bytes':>15}  {title}"]
        yield f"{size:>15,}  {name[:_WIDEST_NAME]}{'…' if name[_WIDEST_NAME:] else ''}"

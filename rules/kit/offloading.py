"""Reads the containers in which clang keeps device code, and judges which cards can run that code."""

from __future__ import annotations

import re
import struct
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import BinaryIO

from mcpy.api import Code, Error, Image, Span

from . import compression

_BUNDLE, _BINARY = b"__CLANG_OFFLOAD_BUNDLE__", b"\x10\xff\x10\xad"
_IR_IMAGES = (2, 5, 6)
_DATA = (".rodata", ".data", ".lrodata", ".ldata")
# A program does not read these sections itself. The compilers keep their own device code in the later ones.
_NOT_LOADED = (".debug", ".nv_fatbin", "__nv_relfatbin", ".hip_fatbin", ".llvm.offloading", _BUNDLE.decode())
# A compressed bundle's header has the method, the total size and the size when opened. The first version of
# the header has no total size, and is not read.
_COMPRESSED_HEADERS = {b"CCOB\2\0": "<6xHII8x", b"CCOB\3\0": "<6xHQQ8x"}
# This maps each generic processor of LLVM's AMDGPUUsage to the cards that it runs on.
_FAMILIES = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx942|gfx950",
    "gfx10-1-generic": "gfx101[0-3]",
    "gfx10-3-generic": "gfx103[0-6]",
    "gfx11-generic": "gfx11[05][0-3]",
    "gfx12-generic": "gfx120[01]",
}
_IN_NO_FAMILY = "gfx908|gfx90a"


def bundled_sections(sections: Mapping[str, Span], kind: str) -> Iterator[tuple[str, Span]]:
    """Yield each section that is one bundle entry, after the target that follows `kind` in its name."""
    for name, span in sections.items():
        if found := re.fullmatch(rf"{_BUNDLE.decode()}{kind}(?:v\d)?-([^#]*)(#\d+)?", name):
            yield found[1], span


def bundles(section: Span) -> Iterator[tuple[int, str, int]]:
    """Yield the bundle's offset, the target and the size of each device entry in `section`.

    A bundle that cannot be opened counts as one entry, with the target `compressed` or `unreadable`.
    """
    return ((offset, target, stored) for offset, target, stored, _ in bundle_entries(section))


def bundle_entries(section: Span) -> Iterator[tuple[int, str, int, Span]]:
    """Yield what `bundles` does, and the entry's contents, which last only until the next bundle.

    The entries of a compressed bundle share its size, in proportion to their own.
    """
    offset = section.past_padding(0)
    while offset < section.size:
        magic, rest = section.read(offset, 24), section.part(offset, section.size - offset)
        if layout := _COMPRESSED_HEADERS.get(magic[:6]):
            method, size, plain_size = section.unpack(layout, offset)
            bundle = section.part(offset, max(size, header := struct.calcsize(layout)))
            with tempfile.TemporaryFile() as file:
                entries = _opened(bundle.part(header, size - header), method, plain_size, file)
                total = sum(entry.size for _, entry in entries) or 1
                for target, entry in entries:
                    yield offset, target, size * entry.size // total, entry
            if not entries:
                yield offset, "compressed", size, bundle
        elif magic == _BUNDLE:
            entries, size = _entries(rest)
            yield from ((offset, target, entry.size, entry) for target, entry in entries)
        else:
            yield offset, "compressed" if magic.startswith(b"CCOB") else "unreadable", rest.size, rest
            return
        offset = section.past_padding(offset + size)


def _entries(bundle: Span) -> tuple[list[tuple[str, Span]], int]:
    """Return the target and the contents of each device entry, and the size of the bundle."""
    position = end = 32
    found = []
    for _ in range(bundle.unpack("<24xQ", 0)[0]):
        start, size, length = bundle.unpack("<QQQ", position)
        target = bundle.part(position + 24, length).read().decode(errors="replace")
        position += 24 + length
        end = max(end, position, start + size)
        found.append((target, bundle.part(start, size)))
    return [(target, entry) for target, entry in found if not target.startswith("host")], end


def _opened(packed: Span, method: int, size: int, file: BinaryIO) -> list[tuple[str, Span]]:
    """Decompress a bundle into `file`, and return its entries, or none if that fails."""
    try:
        data = compression.whole(packed)
        file.write(
            compression.expanded(data, size) if method else zlib.decompressobj().decompress(data, size)
        )
        file.flush()
        return _entries(Span(file.fileno(), 0, file.tell()))[0]
    except (Error, zlib.error):
        return []


def binaries(sections: Mapping[str, Span], offload_kind: int) -> Iterator[Code]:
    for section in (span for name, span in sections.items() if name.startswith(".llvm.offloading")):
        offset = section.past_padding(0)
        while section.read(offset, 4) == _BINARY:
            size, entry = section.unpack("<8xQQ", offset)
            binary = section.part(offset, size)
            image, kind, strings, count, _, image_size = binary.unpack("<HH4xQQQQ", entry)
            pairs = (binary.unpack("<QQ", strings + 16 * index) for index in range(count))
            keys = {_text(binary, key): _text(binary, value) for key, value in pairs}
            arch = keys.get("arch") or keys.get("triple", "").partition("-")[0]
            if kind == offload_kind:
                yield Code(arch, "ir" if image in _IR_IMAGES else "machine", image_size, 0)
            offset = section.past_padding(offset + size)


def data_with_images(sections: Mapping[str, Span], signs: Sequence[bytes], loaders: bytes) -> Iterator[Image]:
    """Yield each of the host's sections that may hold kernels which the program loads itself.

    `signs` are patterns for the starts of images. `loaders` is one for the functions that load an image: a
    file that names one may keep its kernels in any form, so all its data counts.
    """
    symbols = sections.get(".dynstr") or sections.get(".strtab")
    loads = symbols is not None and _has_any(symbols, [rb"\0" + loaders])
    for name, span in sections.items():
        if name.startswith(_NOT_LOADED) or not span.size:
            continue
        if (loads and name.startswith(_DATA)) or _has_any(span, signs):
            problem = f"{name or 'it'} may hold kernels that the program loads itself"
            yield Image("embedded", span.size, partial(compression.whole, span), problem, is_data=True)


def _has_any(span: Span, patterns: Sequence[bytes]) -> bool:
    step = (1 << 20) - 64  # The blocks overlap, so that none cuts a match in two.
    blocks = (span.read(start, 1 << 20) for start in range(0, span.size, step))
    return any(re.search(pattern, block, re.DOTALL) for block in blocks for pattern in patterns)


def runs(target: str, card: str) -> bool:
    """Whether machine code for `target` runs on `card`, which may be NVIDIA's or AMD's.

    NVIDIA's code also runs on later cards of the same major version, unless it has the suffix `a`.
    """
    if numbers := re.fullmatch(r"sm_(\d+)(\d)f? sm_\1(\d)[af]?", f"{target} {card}"):
        return numbers[2] <= numbers[3]
    return target in (card, f"{card}a") if target.startswith("sm_") else amd_runs(target, card)


def amd_runs(target: str, card: str) -> bool:
    """Whether code for an AMD target ID runs on `card`. A feature counts only if both of them set it."""
    (processor, *needs), (model, *settings) = target.split(":"), card.split(":")
    clash = any(need[:-1] == setting[:-1] and need != setting for need in needs for setting in settings)
    return not clash and bool(re.fullmatch(_FAMILIES.get(processor, re.escape(processor)), model))


def amd_doubt(targets: Iterable[str], card: str) -> str | None:
    """Return why one of `targets` may run on a card that no known family covers, or None.

    Generic families gain cards, and new families appear.
    """
    model = card.partition(":")[0]
    if re.fullmatch("|".join([*_FAMILIES.values(), _IN_NO_FAMILY]), model):
        return None
    for target in targets:
        if (generic := re.match(r"(gfx\d+)(-\d+)?-generic", target)) and generic[1] == model[:-2]:
            return f"mcpy does not know whether {generic[0]} covers {model}"
    return None


def _text(span: Span, offset: int) -> str:
    return span.read(offset, 256).partition(b"\0")[0].decode(errors="replace")

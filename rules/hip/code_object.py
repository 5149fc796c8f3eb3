"""The kernels of one of AMD's code objects, and what lies at each of its addresses."""

from __future__ import annotations

import bisect
import functools
import io
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from mcpy.api import Kernel, Span
from mcpy_rules.kit import identity
from mcpy_rules.kit.device_elf import Elf, Relocation

from . import resources

_VARIABLE, _FUNCTION = 1, 2
# A kernel's descriptor has the distance to its code in these bytes.
_DISTANCE = slice(16, 24)


class Place(NamedTuple):
    """A function, a variable, or the bytes between two of those. One that is not in the image has no size."""

    start: int
    size: int
    symbol: str = ""
    is_function: bool = False


class CodeObject:
    def __init__(self, image: bytes) -> None:
        self.elf, self._image = Elf(image), image
        texts = (bytes(section.data) for section in self.elf.sections if section.name == ".note")
        notes = [
            resources.unpack(io.BytesIO(text[each.end() :]))
            for text in texts
            for each in resources.NOTE.finditer(text)
        ]
        if not notes or self.elf.is_relocatable:
            raise Span.damaged("an image is no linked code object of version 3 or later")
        self.arch: str = notes[0].get("amdhsa.target", "--amdgcn").partition("--")[2]
        self._kernels: list[dict[str, Any]] = [
            each for note in notes for each in note.get("amdhsa.kernels", ())
        ]
        self.places = {
            symbol.name: Place(symbol.value, symbol.size, symbol.name, symbol.kind == _FUNCTION)
            for symbol in self.elf.symbols
            if symbol.section and symbol.size and symbol.kind in (_VARIABLE, _FUNCTION)
        }
        self._ordered = sorted(self.places.values())

    @functools.cached_property
    def names(self) -> dict[str, identity.Name]:
        symbols = list({"", *(symbol.name for symbol in self.elf.symbols)})
        return dict(zip(symbols, identity.names(symbols), strict=True))

    def kernels(self, *, sizes_only: bool) -> Iterator[Kernel]:
        # Instructions hold the distances to what they use, so any other change to the image may matter.
        surroundings = "" if sizes_only else identity.digest(self._image)
        for described in self._kernels:
            place = self.places[described[".name"]]
            yield Kernel(
                place.symbol,
                *self.names[place.symbol],
                place.size,
                resources.figures(described),
                "" if sizes_only else identity.digest(self.contents(place)),
                surroundings,
            )

    def launch(self, symbol: str) -> str:
        """Return a digest of how a kernel is launched. It is the same for all other functions."""
        if not (descriptor := self.places.get(f"{symbol}.kd")):
            return ""
        data = self.contents(descriptor)
        notes = [
            (_without_names(each), [*map(_without_names, each.get(".args", ()))])
            for each in self._kernels
            if each[".name"] == symbol
        ]
        return identity.digest(data[: _DISTANCE.start], data[_DISTANCE.stop :], notes)

    def contents(self, place: Place) -> memoryview:
        for section in self.elf.sections:
            if section.address and 0 <= place.start - section.address < section.size:
                return section.data[place.start - section.address :][: place.size]
        return memoryview(b"")

    def relocations(self, place: Place) -> list[Relocation]:
        return [
            each for each in self.elf.relocations.get(0, ()) if 0 <= each.offset - place.start < place.size
        ]

    def target(self, relocation: Relocation) -> tuple[Place, int] | None:
        symbol = relocation.symbol
        if symbol.name and not symbol.section:
            return Place(0, 0, symbol.name), relocation.addend
        return self.at(symbol.value + relocation.addend)

    def at(self, address: int) -> tuple[Place, int] | None:
        """Return what lies at an address and the offset in that, or None if the image has nothing there."""
        after = bisect.bisect(self._ordered, address, key=lambda place: place.start)
        before = self._ordered[after - 1] if after else Place(0, 0)
        if address < before.start + before.size:
            return before, address - before.start
        for section in self.elf.sections:
            if section.address and 0 <= address - section.address < section.size:
                if section.name == ".got":
                    return Place(address - address % 8, 8), address % 8
                start = max(section.address, before.start + before.size)
                end = min(
                    [section.address + section.size, *(each.start for each in self._ordered[after:][:1])]
                )
                return Place(start, end - start), address - start
        return None


def _without_names(note: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Return what the metadata of a kernel, or of one of its arguments, says that can affect a launch."""
    return sorted(pair for pair in note.items() if pair[0] not in (".name", ".symbol", ".type_name", ".args"))

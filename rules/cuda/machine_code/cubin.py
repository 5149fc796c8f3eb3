"""The kernels of a cubin, with all that their relocations lead to.

Each function has a section of its own. Once a cubin is linked, its instructions hold plain offsets into the
*banks* of constants that all its kernels share, and only a disassembly can tell what those stand for.
"""

from __future__ import annotations

import functools
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcpy.api import Kernel
from mcpy_rules.kit import identity
from mcpy_rules.kit.device_elf import Elf, Relocation, Symbol

from .. import archs
from . import symbol_names

_FUNCTION, _SECTION, _ENTRY = 2, 3, 0x10
# These attributes give a function's registers, its stack with its callees', and its own part of the stack.
_REGISTERS, _STACK, _FRAME = 0x2F, 0x12, 0x11
# Every attribute of a function is compared, bar these. 0x0A and 0x0F hold numbers of symbols, for its
# parameters and for what it imports. 0x1B is a limit that the compiler had. 0x37 and 0x5F are the toolkit's
# versions. Only some toolkits write 0x4C and 0x55, which count the barriers and mark the spills.
_WITHOUT_EFFECT = (0x0A, 0x0F, 0x1B, 0x37, 0x4C, 0x55, 0x5F)
# In the call graph, these start the lists of the functions whose addresses are taken, and of those that call
# through a pointer.
_POINTED_TO, _CALLING_POINTERS = -2, -3
# From this architecture on, a linked kernel's shared memory starts with so many bytes for the system.
_FIRST_WITH_RESERVE, _RESERVED_SHARED = 90, 1024


class Node(NamedTuple):
    """A whole section, one variable in it, or a symbol that the cubin lacks, whose section is 0."""

    section: int
    symbol: Symbol | None = None


ALL_BANKS = Node(-1)


class Cubin:
    def __init__(self, image: bytes, arch: str) -> None:
        self.elf, self.number = Elf(image), archs.parse(arch).number
        self.functions = {
            symbol.name: symbol
            for symbol in self.elf.symbols
            if symbol.kind == _FUNCTION and self.elf.sections[symbol.section].name == f".text.{symbol.name}"
        }
        # Each bank's section, by the bank's number, and the other sections that belong to each function's.
        self.banks: dict[int, int] = {}
        self._belonging: dict[int, list[int]] = defaultdict(list)
        for index, section in enumerate(self.elf.sections):
            if bank := re.fullmatch(r"\.nv\.constant(\d+)", section.name):
                self.banks |= {} if self.elf.is_relocatable else {int(bank[1]): index}
            elif section.info and section.name.startswith(
                (".nv.constant", ".nv.shared.", ".nv.local.", ".nv.info.")
            ):
                self._belonging[section.info].append(index)
        self.describe = functools.cache(self._describe)

    @functools.cached_property
    def names(self) -> dict[str, identity.Name]:
        return symbol_names.of({symbol.name for symbol in self.elf.symbols if symbol.kind != _SECTION})

    def kernels(self, *, sizes_only: bool) -> Iterator[Kernel]:
        surroundings = "" if sizes_only else identity.reached(ALL_BANKS, self.describe)[0]
        for symbol in self.functions.values():
            is_entry = bool(symbol.other & _ENTRY)
            if is_entry or (self.elf.is_relocatable and symbol.binding and not sizes_only):
                kernel = Kernel(symbol.name, *self.names[symbol.name], self.elf.sections[symbol.section].size)
                if not sizes_only:
                    digest, _ = identity.reached(Node(symbol.section), self.describe)
                    kernel = kernel._replace(resources=self.resources(symbol), digest=digest)
                yield kernel._replace(surroundings=surroundings, is_entry=is_entry)
        if self.elf.is_relocatable and not sizes_only:
            for symbol in self.elf.symbols:
                if symbol.binding and symbol.section and symbol.size and symbol.kind != _FUNCTION:
                    digest, _ = identity.reached(Node(symbol.section, symbol), self.describe)
                    yield Kernel(
                        symbol.name, *self.names[symbol.name], symbol.size, {}, digest, is_entry=False
                    )

    def resources(self, function: Symbol) -> dict[str, int | None]:
        figures = self._figures[function.name]
        shared = sum(
            self.elf.sections[index].size for index in self.belonging(function.section, ".nv.shared")
        )
        if self.number >= _FIRST_WITH_RESERVE and not self.elf.is_relocatable:
            shared = max(0, shared - _RESERVED_SHARED)
        # A stack with no bound has the largest size that the attribute can hold.
        stack = max(size for size in (0, figures.get(_STACK, 0), figures.get(_FRAME, 0)) if size < 1 << 31)
        return {
            "registers": figures.get(_REGISTERS, self.elf.sections[function.section].info >> 24),
            "spill_bytes": None if stack else 0,
            "stack_bytes": stack,
            "shared_bytes": shared,
        }

    def belonging(self, section: int, prefix: str) -> list[int]:
        return [
            index for index in self._belonging[section] if self.elf.sections[index].name.startswith(prefix)
        ]

    def variables(self, section: int) -> list[Symbol]:
        return self._variables[section]

    def target(self, relocation: Relocation) -> tuple[Node, int]:
        """Return what a relocation leads to, and the offset in that."""
        symbol = relocation.symbol
        if symbol.section and symbol.kind in (_FUNCTION, _SECTION):
            return Node(symbol.section), symbol.value + relocation.addend
        return Node(symbol.section, symbol), relocation.addend

    def contents(self, node: Node) -> memoryview:
        section = self.elf.sections[node.section if node.section < len(self.elf.sections) else 0]
        # In a relocatable cubin, these sections have a kind of their own, and still no contents.
        if (
            not node.section
            or section.name == ".nv.global"
            or section.name.startswith((".nv.shared", ".nv.local"))
        ):
            return section.data[:0]
        return section.data[node.symbol.value :][: node.symbol.size] if node.symbol else section.data

    def describe_with(self, node: Node, contents: object, used: Iterable[Node]) -> tuple[str, list[Node]]:
        """Describe a node as `describe` does, but with other contents, which lead to further nodes."""
        listed, start = self.elf.relocations.get(node.section, []) if node.section else [], 0
        if node.symbol:
            start = node.symbol.value
            listed = [each for each in listed if start <= each.offset < start + node.symbol.size]
        targets = [*map(self.target, listed)]
        places = [(each.offset - start, each.kind, at) for each, (_, at) in zip(listed, targets, strict=True)]
        used = [*used, *(target for target, _ in targets)]
        if node.symbol:
            return identity.digest(contents, places, self.names[node.symbol.name].key, node.symbol.size), used
        section = self.elf.sections[node.section]
        if not section.name.startswith(".text."):
            layout = [
                (self.names[each.name].key, each.value, each.size) for each in self.variables(node.section)
            ]
            return identity.digest(contents, places, section.size, layout), used
        attributes = (self.elf.sections[index].data for index in self.belonging(node.section, ".nv.info"))
        launch = sorted(
            pair for data in attributes for pair in _attributes(data) if pair[0] not in _WITHOUT_EFFECT
        )
        figures = self._figures[section.name.removeprefix(".text.")]
        # The first bank has only the parameters, and the driver fills it.
        own = [(self.elf.sections[index].name, index) for index in self._belonging[node.section]]
        used += [
            Node(index) for name, index in sorted(own) if not name.startswith((".nv.info", ".nv.constant0"))
        ]
        if node.section in self._call_graph[_CALLING_POINTERS]:
            used += map(Node, self._call_graph[_POINTED_TO])
        return identity.digest(contents, places, launch, figures.get(_REGISTERS), figures.get(_FRAME)), used

    def _describe(self, node: Node) -> tuple[str, list[Node]]:
        if node == ALL_BANKS:
            return str(sorted(self.banks)), [Node(index) for _, index in sorted(self.banks.items())]
        return self.describe_with(node, self.contents(node), ())

    @functools.cached_property
    def _call_graph(self) -> dict[int, list[int]]:
        """The sections of the functions in each list, by name. With no call graph, all may be in any."""
        graphs = [section.data for section in self.elf.sections if section.name == ".nv.callgraph"]
        lists: dict[int, set[Symbol]] = {_POINTED_TO: set(), _CALLING_POINTERS: set()}
        if not graphs:
            functions = set(self.functions.values())
            lists = {
                _POINTED_TO: {symbol for symbol in functions if not symbol.other & _ENTRY},
                _CALLING_POINTERS: functions,
            }
        current = set[Symbol]()
        for index, other in (pair for data in graphs for pair in struct.iter_unpack("<ii", data)):
            if index:
                current.add(self.elf.symbols[index])
            else:
                current = lists.get(other, set())
        return {
            start: [
                symbol.section
                for symbol in sorted(symbols, key=lambda symbol: (self.names[symbol.name].key, symbol.name))
                if symbol.section
            ]
            for start, symbols in lists.items()
        }

    @functools.cached_property
    def _variables(self) -> dict[int, list[Symbol]]:
        found = defaultdict(list)
        for symbol in sorted(self.elf.symbols, key=lambda symbol: symbol.value):
            if symbol.size and symbol.kind not in (_FUNCTION, _SECTION):
                found[symbol.section].append(symbol)
        return found

    @functools.cached_property
    def _figures(self) -> dict[str, dict[int, int]]:
        found: dict[str, dict[int, int]] = defaultdict(dict)
        for section in (section for section in self.elf.sections if section.name == ".nv.info"):
            for attribute, value in _attributes(section.data):
                if attribute in (_REGISTERS, _STACK, _FRAME):
                    index, figure = struct.unpack("<II", value)
                    found[self.elf.symbols[index].name][attribute] = figure
        return found


def _attributes(data: memoryview) -> Iterator[tuple[int, bytes]]:
    """Yield the number and the value of each attribute. Only the form 4 has more than two bytes of value."""
    offset = 0
    while offset < len(data):
        form, attribute, short = struct.unpack_from("<BBH", data, offset)
        size = short if form == 4 else 0
        yield (
            attribute,
            bytes(data[offset + 4 : offset + 4 + size] if size else data[offset + 2 : offset + 4]),
        )
        offset += 4 + size

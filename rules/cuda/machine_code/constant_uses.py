"""Works out which of a cubin's shared constants one function reads, from its disassembly.

An operand such as `c[0x3][0x40]` is an offset into a bank. It is put down to one variable only on evidence,
and otherwise the function depends on the whole bank, with every variable in its place.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from mcpy_rules.kit import identity

from .cubin import Cubin, Node

_OWN, VARIABLES, _ADDRESSES, _INSTRUCTION_BYTES = 2, 3, 4, 16
_BANK_BYTES = 1 << 16
# By major architecture, the driver keeps the address of the variables' bank at this offset of bank 0.
_ADDRESS_OF_VARIABLES = {7: 0x50, 8: 0x50, 9: 0xD0, 10: 0x120, 11: 0x120, 12: 0x120}
_OPERAND = re.compile(r"\bc\[(0x\w+)\]\s*\[(?:(U?R\w+)\+?)?(-?0x\w+)?\]")
_PARTS = re.compile(r"(@\S+ )?(\S+) ?(?:U?P\w+, )*(?:(U?R)(\d+))?")
# Each of these sets a register to a number. The second makes a small integer as a subnormal half.
_SETS = re.compile(
    r"(?:U?MOV \w+|IMAD\.MOV\.U32 \w+, RZ, RZ), (\S+)|HFMA2(?:\.MMA)? \w+, -RZ, RZ, 0, (0|[\d.]+e-0\d)"
)
# These only read, scale or mask an index, and so add no variable's offset to it.
_SCALES = re.compile(
    r"(?:U?SHF\.L\.U32|IMAD\.SHL\.U32|U?IMAD(?:\.U32)?) \w+, U?R\d+, 0x\w+, U?RZ"
    r"|U?LOP3\.LUT \w+, U?R\d+, 0x\w+, U?RZ, 0xc0, !U?PT|S2U?R \w+, SR_\S+"
)
# Each of these adds a scaled index to the operand that its group matches.
_ADDS_INDEX = re.compile(r"U?LEA \w+, U?R\d+, (\S+), 0x[1-9]|U?IMAD \w+, U?R\d+, (?!0x1,)\w+, (\S+)")
# These write at most one register, unless they have one of the modifiers in `_WIDE`.
_NARROW = re.compile(
    r"U?(MOV|IMAD|IADD3|VIADD|LEA|SHF|LOP3|SEL|PRMT|S2U?R|F(ADD|MUL|FMA)|HFMA2|I2FP?|LD[CGS]U?)\b"
)
_WIDE = re.compile(r"64|128|256|WIDE")
_REFERENCE = re.compile(r"`\(([^)]*)\)|(\.L_\w+)")


class Instruction(NamedTuple):
    offset: int
    text: str
    labels: tuple[str, ...]


class Function(NamedTuple):
    lines: list[str]
    digest: str
    used: list[Node]
    # The function reads a variable in each of these sections at an index, which might lead to another.
    indexed: set[int]
    # These are the contents of the function's own bank, by its section, without the variables' offsets.
    own_banks: dict[int, bytes]


class _Base(NamedTuple):
    """A register holds this number, perhaps plus an index."""

    value: int
    has_index: bool
    # The instruction at this place states the number, in this operand. With no operand, none does.
    place: int = 0
    operand: str = ""


def resolve(cubin: Cubin, section: int, code: Sequence[Instruction]) -> Function:
    raw = cubin.elf.sections[section].data
    base = _ADDRESS_OF_VARIABLES.get(cubin.number // 10)
    if base is None:
        banks = [*map(Node, cubin.banks.values())]
        return Function(_shown(cubin, code, {}), identity.digest(raw), banks, set(), {})
    resolver = _Resolver(cubin, section, code)
    for place, instruction in enumerate(code):
        if "c[" in instruction.text:
            resolver.look_at(place, base)
    # An instruction whose operand was given a name counts by its text, and any other by its bits.
    parts = [
        resolver.named.get(place) or raw[instruction.offset :][:_INSTRUCTION_BYTES]
        for place, instruction in enumerate(code)
    ]
    lines = _shown(cubin, code, resolver.named)
    return Function(
        lines, identity.digest(*parts), resolver.used, resolver.indexed, resolver.own_banks(lines)
    )


class _Resolver:
    def __init__(self, cubin: Cubin, section: int, code: Sequence[Instruction]) -> None:
        self._cubin, self._code = cubin, code
        self._own = cubin.belonging(section, f".nv.constant{_OWN}")
        self._offsets_in_own: set[int] = set()
        targets = _jumped_to(code)
        self._starts = {place for place, each in enumerate(code) if not targets.isdisjoint(each.labels)}
        # The new text of some instructions, by their places.
        self.named: dict[int, str] = {}
        self.used: list[Node] = []
        self.indexed: set[int] = set()

    def look_at(self, place: int, base: int) -> None:
        text, banks = self._code[place].text, self._cubin.banks
        operands = list(_OPERAND.finditer(text))
        if len(operands) != len(re.findall(r"\bc\[", text)):
            self.used += map(Node, banks.values())
        for operand in operands:
            bank, register, offset = int(operand[1], 16), operand[2], int(operand[3] or "0", 16)
            if bank == 0 and base - 8 <= offset < base + 8 and VARIABLES in banks:
                self.used.append(Node(banks[VARIABLES]))
            elif bank in banks:
                name = self._name(place, bank, None if register in ("RZ", "URZ") else register, offset)
                if name is None:
                    self.used.append(Node(banks[bank]))
                else:
                    self.named[place] = self.named.get(place, text).replace(operand[0], f"c[{name}]")

    def _name(self, place: int, bank: int, register: str | None, offset: int) -> str | None:
        """Return a name for an operand, and note what it reads. Return None if that is not known."""
        if register is None:
            return self._fixed(place, bank, offset)
        if (base := self._base(place, register)) is None:
            return None
        offset, section = offset + base.value, self._cubin.banks[bank]
        holding = [each for each in self._cubin.variables(section) if 0 <= offset - each.value < each.size]
        if not base.has_index:
            name = self._fixed(place, bank, offset)
        elif bank == VARIABLES and holding:
            self.indexed.add(section)
            name = self._use(Node(section, holding[0]), offset - holding[0].value)
        else:
            return None
        if name is None or not base.operand:
            return name and f"{name}+{register}"
        self._name_base(base, name)
        return f"{name} by {register}"

    def own_banks(self, lines: Sequence[str]) -> dict[int, bytes]:
        contents = bytearray(self._cubin.elf.sections[self._own[0]].data if self._own else b"")
        still_read = [found for found in _OPERAND.finditer("".join(lines)) if int(found[1], 16) == _OWN]
        if any(found[2] for found in still_read):
            return {}
        for offset in self._offsets_in_own - {int(found[3], 16) for found in still_read}:
            contents[offset : offset + 4] = bytes(4)
        return dict.fromkeys(self._own[:1], bytes(contents))

    def _base(self, place: int, operand: str) -> _Base | None:
        """Return what an operand of the instruction at this place holds, if that is plain."""
        own = _OPERAND.fullmatch(operand)
        if own and int(own[1], 16) == _OWN and self._own and not own[2]:
            (value,) = struct.unpack_from("<I", self._cubin.elf.sections[self._own[0]].data, int(own[3], 16))
            return _Base(value, False, place, operand)
        if re.fullmatch(r"U?RZ|0x\w+", operand):
            return _Base(0 if "RZ" in operand else int(operand, 16), False, place, operand)
        setter = self._setter(place, operand) if re.fullmatch(r"U?R\d+", operand) else None
        if setter is None:
            return None
        setting = self._code[setter].text.replace(".reuse", "")
        if found := _SETS.fullmatch(setting):
            if found[1]:
                return self._base(setter, found[1])
            return _Base(struct.unpack("<H", struct.pack("<e", float(found[2])))[0], False, setter, found[2])
        if _SCALES.fullmatch(setting):
            return _Base(0, True)
        found = _ADDS_INDEX.fullmatch(setting)
        base = self._base(setter, found[1] or found[2]) if found else None
        return base and base._replace(has_index=True)

    def _name_base(self, base: _Base, name: str) -> None:
        text = self._code[base.place].text.replace(".reuse", "")
        if own := _OPERAND.fullmatch(base.operand):
            self._offsets_in_own.add(int(own[3], 16))
        if _SETS.fullmatch(text):
            text = "MOV {}{}, {}".format(*_parts(text)[3:], base.operand)
        # Of the instruction's operands, only a shift can follow the base.
        start = text.index(base.operand) if "LEA" in text else text.rindex(base.operand)
        # Several reads may share the base, and the first of them names it.
        self.named.setdefault(base.place, f"{text[:start]}offset({name}){text[start + len(base.operand) :]}")

    def _fixed(self, place: int, bank: int, offset: int) -> str | None:
        cubin, section = self._cubin, self._cubin.banks[bank]
        if bank == _ADDRESSES:
            slots = [each for each in cubin.elf.relocations.get(section, ()) if 0 <= offset - each.offset < 8]
            if len(slots) != 1 or re.search("128|256", self._code[place].text.partition(",")[0]):
                return None
            return f"&{self._use(*cubin.target(slots[0]))}" + (".high" if offset > slots[0].offset else "")
        # One wide load may read several variables.
        opcode = _parts(self._code[place].text)[2]
        bits = re.search(r"(128|256)|(64|WIDE|^D)", opcode)
        end = offset + (4 if bits is None else 8 if bits[2] else int(bits[1]) // 8)
        read = [
            each for each in cubin.variables(section) if each.value < end and offset < each.value + each.size
        ]
        return ",".join(self._use(Node(section, each), offset - each.value) for each in read) or None

    def _use(self, node: Node, offset: int) -> str:
        self.used.append(node)
        name = self._cubin.names[node.symbol.name].key if node.symbol else "function"
        return (name or "constant") + (f"{offset:+#x}" if offset else "")

    def _setter(self, place: int, register: str) -> int | None:
        """Return the place of the only instruction that can have last set a register, if that is plain."""
        kind, number = register.rstrip("0123456789"), int(re.sub(r"\D", "", register) or 0)
        while place and place not in self._starts:
            place -= 1
            _, predicate, opcode, own_kind, own_number = _parts(self._code[place].text)
            if opcode.startswith(("CALL", "RET")):
                return None
            if own_kind == kind and "SETP" not in opcode:
                is_narrow = _NARROW.match(opcode) and not _WIDE.search(opcode)
                if int(own_number) == number:
                    return None if predicate else place
                if int(own_number) < number and not is_narrow:
                    return None
        return None


def _parts(text: str) -> tuple[str, ...]:
    """Return an instruction's text, predicate and opcode, and the kind and number of its first register."""
    found = _PARTS.match(text)
    return (text, *found.groups("")) if found else (text, "", "", "", "")


def _jumped_to(code: Sequence[Instruction]) -> set[str]:
    named = {inside or bare for each in code for inside, bare in _REFERENCE.findall(each.text)}
    return named | {label for each in code for label in each.labels if not label.startswith(".L")}


def _shown(cubin: Cubin, code: Sequence[Instruction], named: dict[int, str]) -> list[str]:
    """Return a function's lines, with its labels numbered from 0, and with no addresses."""
    targets = _jumped_to(code)
    labels = [label for each in code[1:] for label in each.labels if label in targets]
    short = {label: f"L{number}" for number, label in enumerate(labels)}
    short |= dict.fromkeys(code[0].labels, "start")

    def plain(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        for known in sorted(filter(cubin.names.__contains__, re.findall(r"[\w$.]+", name)), key=len)[-1:]:
            return short.get(name) or name.replace(known, cubin.names[known].key or "constant")
        return short.get(name, name)

    lines = []
    for place, each in enumerate(code):
        lines += [f"{short[label]}:" for label in each.labels if label in short and place]
        lines.append("    " + _REFERENCE.sub(plain, named.get(place, each.text)))
    while lines and lines[-1] == "    NOP":
        lines.pop()
    return lines


def without_offsets(lines: Sequence[str]) -> list[str]:
    """Return a function's lines without the numbers that may be offsets into a bank."""

    def masked(found: re.Match[str]) -> str:
        return "?" if found[0].endswith("RZ") or int(found[0], 16) < _BANK_BYTES else found[0]

    return [re.sub(r"\bU?RZ|0x[0-9a-f]+", masked, line).replace("+?", "") for line in lines]


def without_small_words(bank: bytes) -> list[int]:
    """Return the words of a function's own bank, with 0 for those that may be offsets into another."""
    return [0 if word < _BANK_BYTES else word for (word,) in struct.iter_unpack("<I", bank)]

"""Lists a code object's kernels with llvm-objdump, and puts names in place of the distances in their code."""

from __future__ import annotations

import bisect
import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mcpy.api import Error, Listing, Probe, Tool
from mcpy_rules.kit import gnu, identity

from . import rocm
from .code_object import CodeObject, Place

_LINE = re.compile(r"(?m)^\s+(\S.*?)\s*// ([0-9A-F]{8,}): ((?:[0-9A-F]{8} ?)+)")
_TAKES_COUNTER = re.compile(r"s_getpc_b64 s\[(\d+):(\d+)\]")
_ADDS = re.compile(r"s_add(c|_co_ci)?(?:_co)?_u32 s(\d+), s\2, (-?\w+)")
# The additions come within so many instructions of the one that takes the program counter.
_NEARBY = 6
# The code depends on the whole image if it leads to an address that is not understood.
_EVERYTHING = Place(-1, 0)


class _Instruction(NamedTuple):
    address: int
    text: str
    bits: str


class _Described(NamedTuple):
    lines: list[str]
    digest: str
    used: list[Place]


class Disassembly:
    def __init__(self, ctx: Probe, image: Path, arch: str) -> None:
        self._image = image.read_bytes()
        self._object = CodeObject(self._image)
        self._code = _disassembled(ctx, image, arch)
        self._described = functools.cache(self._describe)

    def listing(self, symbol: str) -> Listing:
        def describe(place: Place) -> tuple[str, list[Place]]:
            return self._described(place)[1:]

        digest, places = identity.reached(self._object.places[symbol], describe)
        lines = [line for place in places for line in self._described(place).lines][1:]
        # The distance to one variable may have an index's offset added, and so seem to lead to another.
        is_direct = any(
            other.size and other.symbol and not other.is_function
            for place in places
            if place.is_function
            for other in self._described(place).used
        )
        variables = [each for each in self._object.places.values() if is_direct and not each.is_function]
        may_read = {
            self._title(each): identity.digest(self._object.contents(each))
            for each in variables
            if not each.symbol.endswith(".kd") and not self._object.relocations(each)
        }
        if any(_calls_through_pointer(self._described(place)) for place in places):
            may_read |= {
                self._title(each): identity.reached(each, describe)[0]
                for each in self._object.places.values()
                if each.is_function and not self._object.launch(each.symbol)
            }
        return Listing(lines, digest, may_read)

    def _title(self, place: Place) -> str:
        return self._object.names[place.symbol].key or "constants"

    def _describe(self, place: Place) -> _Described:
        if place == _EVERYTHING:
            return _Described([], identity.digest(self._image), [])
        if place.is_function:
            return self._function(place)
        data, relocations = self._object.contents(place), self._object.relocations(place)
        targets = [self._object.target(each) or (_EVERYTHING, 0) for each in relocations]
        slots = [
            (each.offset - place.start, offset)
            for each, (_, offset) in zip(relocations, targets, strict=True)
        ]
        digest = identity.digest(data, place.size, slots, self._title(place))
        lines = [f"{self._title(place)}, of {place.size} bytes:", *identity.dump(data)]
        return _Described(lines, digest, [target for target, _ in targets])

    def _function(self, place: Place) -> _Described:
        start, end = (bisect.bisect_left(self._code, (at,)) for at in (place.start, place.start + place.size))
        code = self._code[start:end]
        if sum(len(each.bits.split()) for each in code) * 4 != place.size:
            problem = f"llvm-objdump did not list all of {self._title(place)}"
            raise Error("tool-failed", problem, help="put the one of the code's own compiler on PATH")
        texts, bits, used = [each.text for each in code], [each.bits for each in code], []
        for index in (index for index, each in enumerate(code) if re.match(r"s_get_?pc", each.text)):
            additions = dict(_additions(code, index))
            found = (
                self._object.at(code[index].address + 4 + _distance(additions))
                if len(additions) == 2
                else None
            )
            target, offset = found or (_EVERYTHING, 0)
            used.append(target)
            for at in additions if found else ():
                # A function counts by its code, so its name is only shown.
                bits[at] = f"{texts[at].rpartition(',')[0]}, {offset}"
                texts[at] = f"{texts[at].rpartition(',')[0]}, {self._title(target)}{offset:+#x}"
        lines = [f"{self._title(place)}:", *(f"    {text}" for text in texts)]
        return _Described(lines, identity.digest(bits, self._object.launch(place.symbol)), used)


def _calls_through_pointer(function: _Described) -> bool:
    """Whether a function may call an address that it has not worked out from the program counter."""
    text = "\n".join(function.lines)
    called = re.findall(r"s_swap_?pc_\w+ \S+ s\[(\d+):(\d+)\]", text)
    known = [place for place in function.used if place.is_function or not place.symbol]
    return len(called) > len(known) or not set(called).issubset(_TAKES_COUNTER.findall(text))


def _additions(code: list[_Instruction], index: int) -> Iterator[tuple[int, int]]:
    """Yield the place and the value of the additions to the lower and the upper half of a program counter."""
    pair = _TAKES_COUNTER.fullmatch(code[index].text)
    for register in pair.groups() if pair else ():
        nearby = ((at, _ADDS.fullmatch(each.text)) for at, each in enumerate(code[index:][:_NEARBY], index))
        with contextlib.suppress(StopIteration, ValueError):  # The operand may be a register.
            yield next((at, int(found[3], 0)) for at, found in nearby if found and found[2] == register)


def _distance(additions: dict[int, int]) -> int:
    lower, upper = (value & 0xFFFFFFFF for value in additions.values())
    return int.from_bytes((upper << 32 | lower).to_bytes(8, "little"), "little", signed=True)


def _disassembled(ctx: Probe, image: Path, arch: str) -> list[_Instruction]:
    processor = arch.partition(":")[0]
    for tool in _objdumps(ctx):
        flags = ["--disassemble", "--disassemble-zeroes", f"--mcpu={processor}"]
        done = ctx.run([tool, *flags, image], check=False, timeout=3600, watch=False)
        if not done.returncode and "not a recognized processor" not in done.stderr:
            return [
                _Instruction(int(at, 16), text, bits.strip()) for text, at, bits in _LINE.findall(done.stdout)
            ]
    raise Error(
        "tool-missing", f"no llvm-objdump here reads {processor}", help="put ROCm's or LLVM's on PATH"
    )


def _objdumps(ctx: Probe) -> Iterator[Tool]:
    """Yield the disassemblers of the machine: ROCm's own, and then LLVM's, the newest first."""
    places: list[Path | str] = []
    with contextlib.suppress(Error):
        root = rocm.find(ctx).root
        places += [root / folder / "bin/llvm-objdump" for folder in ("llvm", "lib/llvm")]
    return filter(None, map(ctx.which, [*places, *gnu.newest_clang("llvm-objdump", 14)]))

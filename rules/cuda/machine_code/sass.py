"""Lists a cubin's kernels with nvdisasm, and puts names in place of their offsets into shared constants."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from mcpy.api import Error, Install, Listing, Probe
from mcpy_rules.kit import identity

from ..recipes import recipe
from .constant_uses import VARIABLES, Function, Instruction, resolve, without_offsets, without_small_words
from .cubin import ALL_BANKS, Cubin, Node

# CUDA 13 cannot read the architectures before this one.
_OLDEST_IN_13 = 75
# With more functions than this, listing all of them keeps the command short.
_MOST_NAMED = 2000
_LINE = re.compile(r"(?m)^(?:(\S+):$|\s+/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;?\s*$)")
_SPILL = re.compile(r"\bSTL\S*?(?:\.[US]?(8|16|64|128))? .*SpillRefill")


def listings(
    ctx: Probe, install: Install, image: Path, arch: str, symbols: Collection[str]
) -> dict[str, Listing]:
    cubin = Cubin(image.read_bytes(), arch)
    roots = {symbol: Node(cubin.functions[symbol].section) for symbol in symbols}
    sections = {
        node.section
        for root in (*roots.values(), ALL_BANKS)
        for node in identity.reached(root, cubin.describe)[1]
    }
    wanted = {symbol for symbol in cubin.functions.values() if symbol.section in sections}
    indexes = [str(index) for index, symbol in enumerate(cubin.elf.symbols) if symbol in wanted]
    named = ["--cuda-function-index", ",".join(indexes)] if len(indexes) <= _MOST_NAMED else []
    command = [_nvdisasm(ctx, install, cubin.number), "--print-code", *named, str(image)]
    found = _instructions(ctx.run(command, timeout=3600, watch=False).stdout)
    if lacking := sorted(symbol.name for symbol in wanted if not found.get(symbol.name)):
        raise Error("tool-failed", f"nvdisasm did not list {lacking[0]}", help="put a later one on PATH")
    functions = {symbol.section: resolve(cubin, symbol.section, found[symbol.name]) for symbol in wanted}
    own_banks = {bank: data for function in functions.values() for bank, data in function.own_banks.items()}

    @functools.cache
    def describe(node: Node) -> tuple[str, list[Node]]:
        if node.section in own_banks:
            return identity.digest(own_banks[node.section]), cubin.describe(node)[1]
        function = None if node.symbol else functions.get(node.section)
        return cubin.describe_with(node, function.digest, function.used) if function else cubin.describe(node)

    def listing(root: Node) -> Listing:
        digest, nodes = identity.reached(root, describe)
        code = [functions[node.section] for node in nodes if node.section in functions and not node.symbol]
        banks = [node for node in nodes if not node.symbol and node.section in cubin.banks.values()]
        indexed = {
            *(bank for function in code for bank in function.indexed),
            *(bank.section for bank in banks),
        }
        may_read = {
            cubin.names[symbol.name].key: identity.reached(Node(bank, symbol), cubin.describe)[0]
            for bank in indexed
            for symbol in cubin.variables(bank)
        }
        lines = [line for node in nodes for line in _lines(cubin, node, functions, is_root=node == root)]
        found = Listing(lines, digest, may_read, {"spill_bytes": _spills(cubin, code)})
        if [bank.section for bank in banks] != [cubin.banks.get(VARIABLES)]:
            return found
        places = [(cubin.names[each.name].key, each.value) for each in cubin.variables(banks[0].section)]
        return found._replace(outline=identity.reached(root, outline)[0], layout=identity.digest(places))

    @functools.cache
    def outline(node: Node) -> tuple[str, list[Node]]:
        """Describe a node without the bank of variables, and without what may be offsets into that."""
        if node == (bank := Node(cubin.banks[VARIABLES])):
            return "", []
        if node.section in own_banks:
            return identity.digest(without_small_words(own_banks[node.section])), cubin.describe(node)[1]
        if node.symbol or node.section not in functions or bank not in functions[node.section].used:
            return describe(node)
        function = functions[node.section]
        return cubin.describe_with(node, without_offsets(function.lines), function.used)

    return {symbol: listing(root) for symbol, root in roots.items()}


def _nvdisasm(ctx: Probe, install: Install, number: int) -> str:
    homes = [*ctx.env_paths("CUDA_HOME"), *ctx.env_paths("CUDA_PATH"), Path("/usr/local/cuda")]
    own = next(filter(None, map(ctx.which, ["nvdisasm", *(f"{home}/bin/nvdisasm" for home in homes)])), None)
    is_old = number < _OLDEST_IN_13
    if own and not (is_old and re.search(r"release 1[3-9]\.", ctx.run([own, "--version"]).stdout)):
        return own.path
    version = "12.9" if is_old else "13.0"
    return str(install("cuobjdump", version, recipe(version, "cuobjdump")) / "bin/nvdisasm")


def _instructions(output: str) -> dict[str, list[Instruction]]:
    """Return each function's instructions, by its symbol."""
    found: dict[str, list[Instruction]] = {}
    current, labels = list[Instruction](), list[str]()
    for label, offset, text in _LINE.findall(output):
        if label.startswith(".text."):
            current, labels = found.setdefault(label.removeprefix(".text."), []), []
        elif label:
            labels.append(label)
        else:
            current.append(Instruction(int(offset, 16), " ".join(text.split()), tuple(labels)))
            labels = []
    return found


def _lines(cubin: Cubin, node: Node, functions: dict[int, Function], *, is_root: bool) -> Iterator[str]:
    if not node.section:
        return
    if node.symbol:
        yield f"{cubin.names[node.symbol.name].key or 'a constant'}, of {node.symbol.size} bytes:"
    elif node.section in functions:
        symbol = cubin.elf.sections[node.section].name.removeprefix(".text.")
        yield from () if is_root else [f"{cubin.names[symbol].key}:"]
        yield from functions[node.section].lines
        return
    else:
        section = cubin.elf.sections[node.section]
        yield f"{'.'.join(section.name.split('.')[:3])}, of {section.size} bytes:"
    yield from identity.dump(cubin.contents(node))


def _spills(cubin: Cubin, code: list[Function]) -> int | None:
    """Return the bytes that a kernel's own code spills, or None if its compiler did not mark the spills."""
    lines = code[0].lines
    spilled = sum(int(found[1] or 32) // 8 for found in map(_SPILL.search, lines) if found)
    notes = b"".join(section.data for section in cubin.elf.sections if section.name == ".note.nv.tkinfo")
    is_marked = spilled or re.search(rb"release 1[3-9]\.", notes) or not any("STL" in line for line in lines)
    return spilled if is_marked else None

"""What makes two kernels the same: names without their files, and digests without names or addresses."""

from __future__ import annotations

import hashlib
import re
import subprocess
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from mcpy.api import Error

_Node = TypeVar("_Node", bound=Hashable)
# Compilers put these in a name that is private to one file.
_OF_A_FILE = re.compile(r"\(anonymous namespace\)::|\b_INTERNAL_\w+::| \[clone [^]]*\]")
_SUFFIX = re.compile(r"(\.|__)(static|intern|anon)(\.|__)[0-9a-f]{8,}$")


class Name(NamedTuple):
    readable: str
    # This is without anything that says which file the symbol is in.
    key: str


def names(symbols: Iterable[str]) -> list[Name]:
    if not (text := "".join(f"{_SUFFIX.sub('', symbol)}\n" for symbol in symbols)):
        return []
    try:
        command = ["c++filt", "--no-recurse-limit"]
        done = subprocess.run(command, input=text, capture_output=True, errors="replace", check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise Error("tool-missing", f"c++filt cannot be run: {error}", help="install binutils") from None
    return [Name(line, _OF_A_FILE.sub("", line)) for line in done.stdout.split("\n")[:-1]]


def digest(*parts: object) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, (bytes, memoryview)) else ascii(part).encode()
        hashed.update(b"%d:" % len(data))
        hashed.update(data)
    return hashed.hexdigest()


def reached(root: _Node, describe: Callable[[_Node], tuple[str, Sequence[_Node]]]) -> tuple[str, list[_Node]]:
    """Return a digest of `root` and all that it leads to, and those nodes in the order of their first use.

    `describe` gives a digest of one function or variable without its addresses, and the nodes that those
    addresses stand for. A node counts by its place in that order, so its name does not matter.
    """
    order, numbers, parts = [root], {root: 0}, []
    for node in order:
        own, used = describe(node)
        for other in used:
            if other not in numbers:
                numbers[other] = len(order)
                order.append(other)
        parts.append((own, [numbers[other] for other in used]))
    return digest(parts), order


def dump(data: bytes | memoryview) -> Iterator[str]:
    """Yield the lines that show a constant in a listing. Lines of zeros are left out."""
    for start in range(0, len(data), 16):
        if any(line := bytes(data[start : start + 16])):
            yield f"    +{start:#x}: {line.hex(' ', -4)}"

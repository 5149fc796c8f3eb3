"""What CUDA's architecture names mean, and which cards run which code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mcpy.api import Backend, Error

NAME = re.compile(r"(sm_|compute_|)([1-9][0-9]{1,3})([af]?)")
# Tegra chips, which take only their own machine code.
_EMBEDDED = (53, 62, 72, 87, 101, 110)


class Arch(NamedTuple):
    number: int
    # `a`: this very chip. `f`: its family.
    suffix: str
    is_ptx: bool

    @property
    def level(self) -> str:
        return f"{self.number}{self.suffix}"

    def runs_on(self, card: Arch) -> bool:
        if self.suffix == "a" or (not self.is_ptx and {self.number, card.number} & {*_EMBEDDED}):
            return card.number == self.number
        same_major = card.number // 10 == self.number // 10
        return card.number >= self.number and (same_major or (self.is_ptx and not self.suffix))


def parse(name: str) -> Arch:
    """An architecture, or the bare number of a floor."""
    found = NAME.fullmatch(name)
    if found is None:
        help = "write it like sm_80 for machine code, or compute_80 for PTX"
        raise Error("accel-unknown-arch", f"`{name}` is not the name of a CUDA architecture", help=help)
    return Arch(int(found[2]), found[3], found[1] != "sm_")


def with_floor(backend: Backend) -> tuple[str, ...]:
    floor = [f"compute_{parse(backend.floor).level}"] if backend.floor else []
    return tuple(sorted({*backend.archs, *floor}, key=parse))


def check(backend: Backend, known: Sequence[str], version: str) -> None:
    floor = ["compute_" + re.sub("^(sm|compute)_", "", backend.floor)] if backend.floor else []
    for name in (*backend.archs, *floor):
        if name not in known:
            raise Error(
                "accel-unknown-arch",
                f"CUDA {version} has no architecture `{name}`",
                needs=str(backend),
                has=", ".join(each for each in known if each.startswith("sm_")),
                help="choose from those, with compute_ in place of sm_ for PTX" + _other_toolkit(name, known),
            )
        if name.startswith("sm_") and name + "f" in backend.archs:
            problem = f"nvcc cannot put {name} and {name}f in one file"
            raise Error("accel-invalid", problem, help=f"keep {name}f: it runs on the same cards")


def _other_toolkit(name: str, known: Sequence[str]) -> str:
    if re.fullmatch(r"(sm|compute)_(5[023]|6[012]|7[02]|101[af]?)", name):
        return "; or use --toolkit cuda=12.9, which has it"
    found = re.fullmatch(r"\w+_(\d{3})[af]?", name)
    return "; or use a newer toolkit" if found and int(found[1]) > parse(known[-1]).number else ""


def gencode(names: Iterable[str], *, lto: bool = False) -> list[str]:
    codes = ((parse(name).level, name.replace("sm_", "lto_") if lto else name) for name in names)
    return [f"-gencode=arch=compute_{level},code={code}" for level, code in codes]

"""What CUDA's architecture names mean, and which cards run which code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mcpy.api import Backend, Error

NAME = re.compile(r"(sm_|compute_|)([1-9][0-9]{1,3})([af]?)")
# These are Tegra chips, which run only their own machine code.
_EMBEDDED = (53, 62, 72, 87, 101, 110)
# CUDA 13 renamed this chip, and with that took it out of the family of sm_100.
_RENAMED = {101: 110}

CARDS = {
    name: f"sm_{number}"
    for number, names in {
        60: "p100",
        61: "gtx1060 gtx1070 gtx1080 gtx1080ti p4 p40",
        70: "v100",
        75: "t4 rtx2060 rtx2070 rtx2080 rtx2080ti",
        80: "a100 a30",
        86: "a10 a10g a40 a6000 rtx3060 rtx3070 rtx3080 rtx3090",
        87: "orin",
        89: "l4 l40 l40s rtx4060 rtx4070 rtx4080 rtx4090",
        90: "h100 h200 gh200",
        100: "b200 gb200",
        103: "b300 gb300",
        110: "thor",
        120: "rtx5060 rtx5070 rtx5080 rtx5090",
        121: "gb10",
    }.items()
    for name in names.split()
}


class Arch(NamedTuple):
    number: int
    # The suffix is `a` for code that needs exactly this chip, `f` for its family, or empty.
    suffix: str
    is_ptx: bool

    @property
    def level(self) -> str:
        return f"{self.number}{self.suffix}"

    def runs_on(self, card: Arch) -> bool:
        code_chip, card_chip = (_RENAMED.get(number, number) for number in (self.number, card.number))
        if code_chip == card_chip:
            return True
        if self.suffix == "a" or (not self.is_ptx and {code_chip, card_chip} & {*_EMBEDDED}):
            return False
        return card.number >= self.number and (
            code_chip // 10 == card_chip // 10 or (self.is_ptx and not self.suffix)
        )


def parse(name: str) -> Arch:
    """Parse the name of an architecture, or the bare number of a floor."""
    found = NAME.fullmatch(name)
    if found is None:
        help = "write it like sm_80 for machine code, compute_80 for PTX, or a card's name such as a100"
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
                has=", ".join(known_arch for known_arch in known if known_arch.startswith("sm_")),
                help="choose from those, with compute_ in place of sm_ for PTX" + _other_toolkit(name, known),
            )
        if name.startswith("sm_") and name + "f" in backend.archs:
            problem = f"nvcc cannot put {name} and {name}f in one file"
            raise Error("accel-invalid", problem, help=f"keep {name}f: it runs on the same cards")


def _other_toolkit(name: str, known: Sequence[str]) -> str:
    for old, new in _RENAMED.items():
        for renamed in (name.replace(f"_{old}", f"_{new}"), name.replace(f"_{new}", f"_{old}")):
            if renamed in known:
                return f"; this toolkit calls that chip {renamed}"
    if re.fullmatch(r"(sm|compute)_(5[023]|6[012]|7[02])", name):
        return "; or use --toolkit cuda=12.9, which has it"
    found = re.fullmatch(r"\w+_(\d{3})[af]?", name)
    return "; or use a newer toolkit" if found and int(found[1]) > parse(known[-1]).number else ""


def gencode(names: Iterable[str], *, lto: bool = False) -> list[str]:
    codes = ((parse(name).level, name.replace("sm_", "lto_") if lto else name) for name in names)
    return [f"-gencode=arch=compute_{level},code={code}" for level, code in codes]

"""Translates the architecture names of CMake, PyTorch and nvcc, and the names of cards, into mcpy's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from mcpy.api import Backend, Error

from . import archs

_NUMBERED = re.compile(r"(sm_?|compute_?|)([1-9][0-9]*)\.?([0-9][af]?)(-real|-virtual|)")


def canonical(backend: Backend, known: Sequence[str], cards: Sequence[str]) -> Backend:
    """Return `backend` with its architectures spelled as `sm_80` or `compute_80`.

    `known` has the architectures that the toolkit compiles for, and `cards` those of this machine's cards.
    """
    names = {name for word in backend.archs for name in _expand(word, known, cards)}
    floor = backend.floor
    if floor and not archs.NAME.fullmatch(floor):
        floor = archs.parse(single(floor)).level
    # Malformed names are kept, so that `archs.check` can refuse them and list the toolkit's architectures.
    return replace(backend, archs=tuple(sorted(names)), floor=floor)


def single(word: str) -> str:
    """Return the one architecture that `word` names, or `word` itself if it names none."""
    found = _NUMBERED.fullmatch(word.lower().removesuffix("+ptx"))
    if found is None:
        return archs.CARDS.get(re.sub("[-_]", "", word.lower().removesuffix("+ptx")), word)
    is_ptx = found[1].startswith("compute") or found[4] == "-virtual"
    return f"{'compute' if is_ptx else 'sm'}_{found[2]}{found[3]}"


def _expand(word: str, known: Sequence[str], cards: Sequence[str]) -> Sequence[str]:
    if word.lower().endswith("+ptx"):
        names = _expand(word[:-4], known, cards)
        return [*names, f"compute_{max(map(archs.parse, names)).level}"]
    if word.lower() == "native":
        if not cards:
            raise Error(
                "accel-no-arch",
                "cuda needs an architecture, and there is no card here to take one from",
                help='name one, as in --accel cuda+sm_80, or accel = "cuda+sm_80" under [build]',
            )
        return cards
    if word.lower() in ("all", "all-major") and known:
        # As in nvcc, the oldest architecture counts as major, and the newest major one also gets PTX.
        numbers = sorted({archs.parse(name).number for name in known})
        major = [number for number in numbers if number % 10 == 0 or number == numbers[0]]
        chosen = numbers if word.lower() == "all" else major
        return [*(f"sm_{number}" for number in chosen), f"compute_{major[-1]}"]
    return [single(word)]

"""The AMD cards that a HIP program would see: the kernel driver's list, as ROCm's variables change it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mcpy.api import Probe
from mcpy_rules.kit import queries

_VISIBLE = "HIP_VISIBLE_DEVICES"
_NODES = Path("/sys/class/kfd/kfd/topology/nodes")


class _Card(NamedTuple):
    arch: str
    uuid: str


def selectors(ctx: Probe, count: int) -> list[tuple[str, str]]:
    """Return, for each visible card, the variable and value that make HIP see only that card."""
    chosen = ctx.env(_VISIBLE) or ctx.env("CUDA_VISIBLE_DEVICES")
    entries = dict.fromkeys(map(str.strip, chosen.split(","))) if chosen else map(str, range(count))
    return [(_VISIBLE, entry) for entry in entries]


def visible(ctx: Probe) -> list[str]:
    """Return the architecture of each visible card.

    ROCr filters the list first, and HIP then numbers what is left.
    """
    queries.watch_cards(ctx)
    cards = [
        _Card(_override(ctx, number) or _arch_name(version), f"GPU-{node.get('unique_id', 0):016X}")
        for number, node in enumerate(_nodes(ctx))
        if (version := node.get("gfx_target_version"))
    ]
    # For ROCr an empty value hides every card. For HIP it is the same as an unset variable.
    if (chosen := ctx.env("ROCR_VISIBLE_DEVICES", default="all")) != "all":
        cards = _choose(cards, chosen)
    if chosen := ctx.env(_VISIBLE) or ctx.env("CUDA_VISIBLE_DEVICES"):
        cards = _choose(cards, chosen)
    return [card.arch for card in cards]


def _nodes(ctx: Probe) -> Iterator[dict[str, int]]:
    """Yield the properties of each processor and card that this process may use."""
    for path in sorted(ctx.glob("*/properties", _NODES), key=lambda path: int(path.parent.name)):
        try:
            text = path.read_text()
        except PermissionError:
            # This process's container or batch job is denied this card.
            continue
        except OSError:
            ctx.rerun_always()
            continue
        yield {key: int(value) for key, value in re.findall(r"^(\w+) (\d+)$", text, re.MULTILINE)}


def _arch_name(version: int) -> str:
    """Return the architecture for the kernel driver's decimal `version`: 90010 stands for gfx90a."""
    return f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"


def _override(ctx: Probe, node: int) -> str | None:
    for variable in (f"HSA_OVERRIDE_GFX_VERSION_{node}", "HSA_OVERRIDE_GFX_VERSION"):
        if value := ctx.env(variable).strip():
            if found := re.fullmatch(r"(\d{1,2})\.(\d{1,2})\.(\d{1,2})", value):
                return "gfx{}{:x}{:x}".format(*map(int, found.groups()))
            problem = f"${variable} is `{value}`, with which ROCm does not start"
            ctx.advise("environment-invalid", problem, help="write it like 10.3.0, or unset it")
    return None


def _choose(cards: list[_Card], listed: str) -> list[_Card]:
    """Return the cards that `listed` names, by number or by the start of a UUID.

    The list ends at the first entry that does not name exactly one card.
    """
    chosen: dict[int, _Card] = {}
    for entry in map(str.strip, listed.upper().split(",")):
        named = [
            number
            for number, card in enumerate(cards)
            if entry == str(number) or (len(entry) > len("GPU-") and card.uuid.startswith(entry))
        ]
        if len(named) != 1:
            break
        chosen[named[0]] = cards[named[0]]
    return list(chosen.values())

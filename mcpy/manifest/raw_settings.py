"""A table of settings as it was written: conditions not yet decided, placeholders not yet expanded."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mcpy.base.errors import nearest, suggest
from mcpy.lang import accel
from mcpy.lang.accel import Accel
from mcpy.lang.conditions import ALWAYS, Condition
from mcpy.manifest.node import Node
from mcpy.manifest.settings import LIST_KEYS

COMPILE_LISTS = tuple(name for name, key in LIST_KEYS.items() if not key.for_link)
LISTS = (*LIST_KEYS, "deps")
SETTINGS = (*LISTS, "sources", "public", "flags", "visibility", "runner", "pch", "unity", "warnings")
CXX_STANDARDS = [
    dialect + year
    for dialect in ("c++", "gnu++")
    for year in ("98", "03", "11", "14", "17", "20", "23", "26")
]
C_STANDARDS = [
    dialect + year for dialect in ("c", "gnu") for year in ("89", "90", "99", "11", "17", "18", "2x", "23")
]
# `unity = true` joins this many sources.
_USUAL_UNITY = 8


@dataclass(frozen=True)
class Item:
    """A string from a manifest, with where it was written and the condition under which it counts."""

    text: str
    at: str
    when: Condition = ALWAYS


class SourceEntry(NamedTuple):
    globs: tuple[Item, ...]
    at: str
    when: Condition = ALWAYS
    accel: Accel | None = None
    optional: bool = False
    rule: str | None = None

    @property
    def exclusion(self) -> bool:
        return all(glob.text.startswith("!") for glob in self.globs)


@dataclass(frozen=True, eq=False)
class Layer:
    """One table of settings, such as `[build]` or a target's, as it was written."""

    at: str
    when: Condition = ALWAYS
    lists: Mapping[str, tuple[Item, ...]] = field(default_factory=dict)
    sources: tuple[SourceEntry, ...] | None = None
    public: Layer | None = None
    # Each entry of `flags` is a layer, which has the `globs` of the sources that it is for.
    flags: tuple[Layer, ...] = ()
    globs: tuple[Item, ...] = ()
    visibility: str = ""
    warnings: str = ""
    runner: tuple[Item, ...] | None = None
    pch: Item | None = None
    automatic_pch: bool | None = None
    unity: int | None = None
    # In a `public` table, this is the oldest standard that the headers can be compiled with.
    standard: str = ""
    # These tables hold pack options, by pack. Only the pack can check them.
    rules: Mapping[str, Node] = field(default_factory=dict)

    def nested(self) -> Iterator[Layer]:
        yield self
        yield from self.flags
        if self.public:
            yield self.public


def read_layer(
    node: Node, settings: Collection[str] = SETTINGS, others: Collection[str] = (), when: Condition = ALWAYS
) -> Layer:
    """Read the `settings` in a table, which may also hold the keys in `others`."""
    known = (*settings, *others)
    rules = {}
    for key, child in node.entries():
        if key in known:
            continue
        if key in SETTINGS:
            raise child.error(f"`{key}` cannot be set here", "move it to [build] or to a target")
        if not isinstance(child.value, dict) or nearest(key, {"public"}.intersection(known)):
            raise child.error(f"unknown key `{key[:80]}`", suggest(key, known))
        rules[key] = child
    pch = node.child("pch").of(str, bool) if "pch" in node else None
    return Layer(
        at=node.at,
        when=when,
        lists={key: read_items(node.child(key)) for key in LISTS if key in node},
        sources=tuple(map(_source_entry, node.child("sources").elements())) if "sources" in node else None,
        public=_public(node.child("public")) if "public" in node else None,
        flags=tuple(
            read_layer(entry, (*COMPILE_LISTS, "unity", "warnings"), ("glob", "when"), entry.when())
            for entry in node.child("flags", []).elements()
        ),
        globs=read_globs(node.require("glob", 'glob = "src/fast/*"')) if "glob" in others else (),
        visibility=node.child("visibility").choice(["default", "hidden"]) if "visibility" in node else "",
        warnings=node.child("warnings").choice(["all", "error", "none"]) if "warnings" in node else "",
        runner=read_items(node.child("runner")) if "runner" in node else None,
        pch=Item(pch, node.child("pch").at) if isinstance(pch, str) else None,
        automatic_pch=pch if isinstance(pch, bool) else None,
        unity=_unity(node.child("unity")) if "unity" in node else None,
        rules=rules,
    )


def _public(node: Node) -> Layer:
    standard = node.child("standard").choice([*CXX_STANDARDS, *C_STANDARDS]) if "standard" in node else ""
    return replace(read_layer(node, LISTS, ["standard"]), standard=standard)


def _unity(node: Node) -> int:
    if isinstance(size := node.of(bool, int), bool):
        return _USUAL_UNITY if size else 1
    if size < 1:
        raise node.error(f"{size} is not a number of sources", "write true, false or a number such as 8")
    return size


def read_items(node: Node) -> tuple[Item, ...]:
    return tuple(map(read_item, node.elements()))


def read_item(node: Node) -> Item:
    if isinstance(node.value, dict):
        value = node.only(("value", "when")).require("value", 'value = "…"')
        return Item(value.of(str), node.at, node.when())
    return Item(node.of(str), node.at)


def read_globs(node: Node) -> tuple[Item, ...]:
    return (read_item(node),) if isinstance(node.of(str, list), str) else read_items(node)


def _source_entry(node: Node) -> SourceEntry:
    if isinstance(node.of(str, dict), str) or "value" in node:
        item = read_item(node)
        return SourceEntry((Item(item.text, item.at),), node.at, item.when)
    node.only(("glob", "accel", "optional", "rule", "when"))
    wanted = node.child("accel").parsed(accel.parse) if "accel" in node else None
    if wanted and len(wanted.backends) > 1:
        raise node.child("accel").error(
            "a source entry names one backend", "write an entry for each", "accel-invalid"
        )
    globs = read_globs(node.require("glob", 'glob = "src/*"'))
    return SourceEntry(
        globs=tuple(Item(glob.text, node.at, glob.when) for glob in globs),
        at=node.at,
        when=node.when(),
        accel=wanted,
        optional=node.get("optional", bool, False),
        rule=node.child("rule").of(str) if "rule" in node else None,
    )

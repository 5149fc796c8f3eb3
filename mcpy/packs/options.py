"""A pack's table in a manifest, checked against the pack's `Options` dataclass."""

from __future__ import annotations

import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any

from mcpy.manifest.node import Node, valid_name
from mcpy.manifest.raw_settings import Item, read_items
from mcpy.packs import user_code
from mcpy.packs.pack import Pack

# Text is kept as items, since it may hold placeholders and conditions.
Written = bool | int | Item | tuple[Item, ...] | dict[str, Any]


def read_options(pack: Pack, table: Node) -> dict[str, Written]:
    with user_code.pack_blamed(pack.name):
        hints = typing.get_type_hints(pack.Options)
        return {key: _read(node, hints[key]) for key, node in table.only(hints).entries()}


def make_options(pack: Pack, values: Iterable[tuple[str, str, Any]]) -> Any:
    """Return a pack's `Options` from its values. Lists append and scalars replace, as in other settings."""
    chosen: dict[str, Any] = {}
    for rule, key, value in values:
        if rule == pack.name:
            if isinstance(value, dict):
                value = {**chosen.get(key, {}), **value}
            chosen[key] = chosen.get(key, ()) + value if isinstance(value, tuple) else value
    return pack.Options(**chosen)


def _read(node: Node, hint: Any) -> Written:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType) and len(arguments) == 2 and type(None) in arguments:
        return _read(node, next(argument for argument in arguments if argument is not type(None)))
    if origin is typing.Literal:
        return Item(node.choice(arguments), node.at)
    if origin in (tuple, list) and arguments[0] is str:
        return read_items(node)
    if origin in (dict, Mapping):
        if keys := typing.get_args(arguments[0]):
            node.only(keys)
        return {child.parsed(valid_name, key): _read(child, arguments[1]) for key, child in node.entries()}
    if hint is str:
        return Item(node.of(str), node.at)
    if hint in (bool, int):
        value: int = node.of(hint)
        return value
    raise TypeError(f"an option cannot have the type {hint}")

"""From one table of settings, as it was written, to `Settings`."""

from __future__ import annotations

import os
from typing import Any

from mcpy.base.errors import Error
from mcpy.base.layout import shorten
from mcpy.manifest.layers import Item, Layer
from mcpy.manifest.settings import LIST_KEYS, Settings
from mcpy.packs.options import read_options
from mcpy.plan.scope import Scope


def evaluate(layer: Layer, scope: Scope) -> Settings:
    # The files that placeholders name, which become inputs of the compiles or of the link.
    compile_inputs: list[str] = []
    link_inputs: list[str] = []
    options: list[tuple[str, str, Any]] = []
    for rule, table in layer.rules.items():
        pack = scope.context.packs.get(rule, table.at)
        written = read_options(pack, table)
        if scope.context.config.is_active(pack):
            options += [
                (rule, key, _expanded(value, scope, compile_inputs)) for key, value in written.items()
            ]

    lists: dict[str, Any] = {}
    for name, key in LIST_KEYS.items():
        items = layer.lists.get(name, ())
        for item in items:
            if key.bare and (not item.text or item.text.startswith(("-D", "-l", "-I"))):
                help = "give the name alone, with no flag before it"
                raise Error(
                    "manifest-invalid", f"`{item.text}` does not belong in `{name}`", at=item.at, help=help
                )
        used = link_inputs if key.for_link else compile_inputs
        if key.paths:
            words = [
                shorten(os.path.join(scope.package.dir, word))
                for word in scope.words(items, absolute=True)
                if word
            ]
        else:
            words = scope.words(items, used, absolute=key.absolute)
        # An option that is empty names nothing. A flag with no name after it would take the next word.
        lists[name] = tuple(word for word in words if word or not key.bare)
    return Settings(
        **lists,
        visibility=(layer.visibility,) if layer.visibility else (),
        warnings=(layer.warnings,) if layer.warnings else (),
        pch=(_header(layer.pch, scope),) if layer.pch else (),
        unity=(layer.unity,) if layer.unity else (),
        standards=(layer.standard,) if layer.standard else (),
        options=tuple(options),
        compile_inputs=tuple(map(shorten, compile_inputs)),
        link_inputs=tuple(map(shorten, link_inputs)),
    )


def _header(item: Item, scope: Scope) -> str:
    path = shorten(os.path.join(scope.package.dir, scope.word(item, absolute=True)))
    if not path.startswith(scope.gen + "/") and not scope.context.reads.is_file(path):
        help = "name one header, starting from the manifest's directory"
        raise Error("input-missing", f"there is no header {path}", at=item.at, help=help)
    return path


def _expanded(value: Any, scope: Scope, used: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(each, scope, used) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(scope.words(value, used))
    return scope.word(value) if isinstance(value, Item) else value

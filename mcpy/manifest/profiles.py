"""The built-in profiles, and the profiles that the root manifest adds or changes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from mcpy.base.errors import Error, suggest
from mcpy.manifest.node import Node, valid_name
from mcpy.manifest.raw_settings import LISTS, Item, Layer, read_layer
from mcpy.manifest.targets import scalar_text

_OPT_LEVELS = ("0", "1", "2", "3", "s", "z", "g")


@dataclass(frozen=True)
class Profile:
    """The choices that say how code is compiled, such as optimisation and debug information."""

    name: str
    opt: str
    debug: bool
    lto: bool = False
    sanitize: tuple[str, ...] = ()
    # If this is true, each pack compiles as fast as it can, for one architecture.
    quick: bool = False
    # Device code gets this debug information: `lines` for a profiler, or `full`, unoptimised, for a debugger.
    device_debug: str = ""
    # If this is true, host code counts the lines that it runs.
    coverage: bool = False


_BUILT_IN = {
    "dev": (Profile("dev", "0", debug=True), ()),
    "release": (
        Profile("release", "3", debug=False),
        (Layer("the release profile", lists={"defines": (Item("NDEBUG", "the release profile"),)}),),
    ),
}
# These are built in too, but a manifest's profile of the same name replaces one, and inherits as any other.
_REPLACEABLE: dict[str, tuple[Profile, tuple[Layer, ...]]] = {
    "quick": (Profile("quick", "0", debug=False, quick=True), ()),
    "debug": (Profile("debug", "0", debug=True, device_debug="full"), ()),
    "profiling": (Profile("profiling", "3", debug=True, device_debug="lines"), _BUILT_IN["release"][1]),
}

# This maps a name to its profile, and to the settings that the profile gives every target.
Profiles = Mapping[str, tuple[Profile, tuple[Layer, ...]]]


def read_profiles(table: Node) -> Profiles:
    nodes = {node.parsed(valid_name, name): node for name, node in table.entries()}
    done: dict[str, tuple[Profile, tuple[Layer, ...]]] = {
        name: profile for name, profile in {**_BUILT_IN, **_REPLACEABLE}.items() if name not in nodes
    }
    for name in nodes:
        chain = [name]
        while chain[-1] not in done and chain[-1] not in _BUILT_IN:
            inherits = nodes[chain[-1]].child("inherits", "dev")
            chain.append(inherits.choice({*nodes, *done}))
            if chain[-1] in chain[:-1]:
                raise inherits.error(
                    f"profiles inherit in a circle: {' -> '.join(chain)}", "end at dev or release"
                )
        current = done.get(chain[-1]) or _BUILT_IN[chain[-1]]
        for ancestor in reversed(chain):
            if ancestor not in done:
                current = done[ancestor] = _derive(ancestor, nodes[ancestor], *current)
    return done


def choose_profile(profiles: Profiles, name: str) -> tuple[Profile, tuple[Layer, ...]]:
    if name not in profiles:
        raise Error(
            "profile-unknown", f"there is no profile `{name}`", at="--profile", help=suggest(name, profiles)
        )
    return profiles[name]


def _derive(
    name: str, node: Node, base: Profile, layers: tuple[Layer, ...]
) -> tuple[Profile, tuple[Layer, ...]]:
    layer = read_layer(node, (*LISTS, "warnings"), ("inherits", "opt", "debug", "lto", "sanitize"))
    if name in _BUILT_IN and "inherits" in node:
        raise node.child("inherits").error(f"`{name}` is built in, and inherits nothing", "remove the key")
    changes: dict[str, Any] = {key: node.child(key).of(bool) for key in ("debug", "lto") if key in node}
    if "opt" in node:
        opt = node.child("opt")
        changes["opt"] = opt._replace(value=scalar_text(opt.of(int, str))).choice(_OPT_LEVELS)
    for element in node.child("sanitize", []).elements():
        if not re.fullmatch(r"[a-z-]+", element.of(str)):
            raise element.error("this is not the name of a sanitizer", 'list one an element: ["address"]')
    return replace(base, name=name, sanitize=base.sanitize + node.strings("sanitize"), **changes), (
        *layers,
        layer,
    )

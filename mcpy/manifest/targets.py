"""The `[targets]` and `[actions]` of a manifest."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mcpy.lang.conditions import ALWAYS, Condition
from mcpy.manifest.node import Node, valid_name
from mcpy.manifest.raw_settings import Item, Layer, read_item, read_items, read_layer
from mcpy.model.expectations import ANY, FAILURE

KINDS = ("bin", "lib", "shared", "module", "test")
ROLES = ("source", "object", "artifact", "check")
_MAX_COUNT = 100_000

# Only these kinds of target take each of these keys.
_KINDS_OF_KEY = {
    "args": ("bin", "test"),
    "env": ("bin", "test"),
    "cwd": ("bin", "test"),
    "host": ("bin",),
    "whole_archive": ("lib",),
    "soversion": ("shared",),
    "python": ("module",),
    "timeout": ("test",),
    "needs_device": ("test",),
    "devices": ("test",),
    "command": ("test",),
    "labels": ("test",),
    "locks": ("test",),
    "ranks": ("bin", "test"),
    "expect": ("test",),
    "after": ("test",),
    "install": ("bin", "lib", "shared", "module"),
    "pic": ("lib",),
}
_ACTION_KEYS = (
    "role",
    "command",
    "inputs",
    "outputs",
    "depfile",
    "env",
    "when",
    "targets",
    "each",
    "blocking",
)


class Row(NamedTuple):
    """One table of an `each`."""

    values: Mapping[str, str | list[str]]
    when: Condition


class Each(NamedTuple):
    globs: tuple[Item, ...]
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class TargetSpec:
    name: str
    kind: str
    layer: Layer
    each: Each | None = None
    output: Item | None = None
    args: tuple[Item, ...] = ()
    env: Mapping[str, Item] = field(default_factory=dict)
    cwd: Item | None = None
    host: bool = False
    whole_archive: bool = False
    timeout: float = 300
    # A test needs this many devices to itself.
    devices: int = 0
    # A test that is not compiled runs this command.
    command: tuple[Item, ...] = ()
    labels: tuple[str, ...] = ()
    locks: tuple[str, ...] = ()
    # The MPI launcher starts this many copies. With 0, the target has no launcher.
    ranks: int = 0
    data: tuple[Item, ...] = ()
    # These are the version in a shared library's soname, and the one in the name of its installed file.
    soversion: str = ""
    file_version: str = ""
    # The keys of a test's `expect`, and the tests that must pass before it runs.
    expect: Mapping[str, object] = field(default_factory=dict)
    after: tuple[Item, ...] = ()
    # With None, the package decides whether the target is installed.
    install: bool | None = None
    pic: bool = False
    python: bool = False
    # This is true for a Python module for the stable ABI.
    abi3: bool = False


class ActionSpec(NamedTuple):
    name: str
    at: str
    role: str
    command: tuple[Item, ...]
    inputs: tuple[Item, ...]
    outputs: tuple[Item, ...]
    depfile: Item | None
    env: Mapping[str, Item]
    targets: tuple[Item, ...] | None
    blocking: bool
    each: Each | None
    when: Condition = ALWAYS


def read_target(name: str, node: Node) -> TargetSpec:
    layer = read_layer(
        node, others=("kind", "when", "each", "output", "data", *_KINDS_OF_KEY), when=node.when()
    )
    if "kind" not in node and (
        inner := next((key for key, table in layer.rules.items() if "kind" in table), None)
    ):
        raise node.error("a name with a dot needs quotes", f'write [targets."{name}.{inner}"]')
    kind = node.require("kind", 'kind = "bin", or one of ' + ", ".join(KINDS[1:])).choice(KINDS)
    for key, kinds in _KINDS_OF_KEY.items():
        if key in node and kind not in kinds:
            raise node.child(key).error(f"a {kind} has no `{key}`", f"it is for a {' or a '.join(kinds)}")
    timeout = node.child("timeout", TargetSpec.timeout)
    if not 0 < timeout.of(int, float) <= 1e6:
        raise timeout.error("this is not a usable timeout", "give a number of seconds, up to a million")
    python = node.child("python", False)
    soversion, file_version = _versions(node.child("soversion")) if "soversion" in node else ("", "")
    return TargetSpec(
        name=name,
        kind=kind,
        layer=replace(layer, sources=()) if "command" in node else layer,
        each=_each(node),
        output=_optional_item(node, "output"),
        args=read_items(node.child("args", [])),
        env=_env(node),
        cwd=_optional_item(node, "cwd"),
        host=node.get("host", bool, False),
        whole_archive=node.get("whole_archive", bool, False),
        timeout=timeout.value,
        devices=_count(node, "devices") or int(node.get("needs_device", bool, False)),
        command=_test_command(node),
        labels=node.strings("labels"),
        locks=node.strings("locks"),
        ranks=_count(node, "ranks"),
        data=read_items(node.child("data", [])),
        soversion=soversion,
        file_version=file_version,
        expect=read_expectation(node.child("expect", {})),
        after=read_items(node.child("after", [])),
        install=node.child("install").of(bool) if "install" in node else None,
        pic=node.get("pic", bool, False),
        python=bool(python.value),
        abi3=isinstance(python.of(bool, str), str) and bool(python.choice(["abi3"])),
    )


def _count(target: Node, key: str) -> int:
    node = target.child(key, 0)
    if key in target and not 0 < node.of(int) <= _MAX_COUNT:
        raise node.error(
            f"{node.value} is not a number of {key}", f"give one from 1 to {_MAX_COUNT:,}, or leave it out"
        )
    return node.of(int)


def _test_command(target: Node) -> tuple[Item, ...]:
    if "command" not in target:
        return ()
    for key in (key for key in ("sources", "output") if key in target):
        raise target.child(key).error(f"a test with a `command` has no `{key}`", "keep one of the two")
    return _command(target.child("command"))


def _command(node: Node) -> tuple[Item, ...]:
    if isinstance(node.value, str) or not node.elements():
        raise node.error("a command is a list of words", 'write ["program", "argument"]; no shell reads it')
    return read_items(node)


def _versions(node: Node) -> tuple[str, str]:
    """Return the version of the soname and that of the file, from a `soversion`."""
    is_list = isinstance(node.of(str, int, list), list)
    texts = [
        part.parsed(valid_name, scalar_text(part.of(str, int)))
        for part in (node.elements() if is_list else [node])
    ]
    if len(texts) not in (1, 2):
        raise node.error("this list must give the soname's version and the file's", 'write ["1.2", "1.2.3"]')
    if not is_list and re.fullmatch(r"\d+\.\d+\.\d+", texts[0]):
        return texts[0].partition(".")[0], texts[0]
    return texts[0], texts[-1]


def read_expectation(node: Node) -> dict[str, object]:
    """Return the keys that an `expect` table gives, as the fields of `Expectation`."""
    found: dict[str, object] = {}
    for key, child in node.only(("status", "output", "no_output", "skip")).entries():
        if key == "status":
            found[key] = (
                child.choice([ANY, FAILURE]) if isinstance(child.of(int, str), str) else _status(child)
            )
        elif key == "skip":
            signs = child.elements() if isinstance(child.of(int, str, list), list) else [child]
            found[key] = [
                _pattern(sign) if isinstance(sign.of(int, str), str) else _status(sign) for sign in signs
            ]
        else:
            found[key] = _pattern(child)
    return found


def _status(node: Node) -> int:
    if not 0 <= node.of(int) <= 255:
        raise node.error(f"no program exits with {node.value}", "give a number from 0 to 255")
    return node.of(int)


def _pattern(node: Node) -> str:
    if not node.of(str):
        raise node.error("an empty pattern matches any output", "give a pattern, or remove the key")
    try:
        re.compile(node.of(str))
    except (re.error, OverflowError, RecursionError) as error:
        help = "write it as Python does; in 'single quotes', a backslash stays as it is"
        raise node.error(f"this is no regular expression: {error}", help) from None
    return node.of(str)


def read_action(name: str, node: Node) -> ActionSpec:
    node.only(_ACTION_KEYS)
    role = node.require("role", 'role = "source", or one of ' + ", ".join(ROLES[1:])).choice(ROLES)
    command = _command(node.require("command", 'command = ["program", "argument"]'))
    if role != "check" and not node.child("outputs", []).elements():
        raise node.error(f"an action in the role `{role}` needs outputs", 'add outputs = ["${gen}/NAME"]')
    if role != "check" and "blocking" in node:
        raise node.child("blocking").error("only a check can be blocking", "remove the key")
    return ActionSpec(
        name=name,
        at=node.at,
        role=role,
        command=command,
        inputs=read_items(node.child("inputs", [])),
        outputs=read_items(node.child("outputs", [])),
        depfile=_optional_item(node, "depfile"),
        env=_env(node),
        targets=read_items(node.child("targets")) if "targets" in node else None,
        blocking=node.get("blocking", bool, False),
        each=_each(node),
        when=node.when(),
    )


def scalar_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _optional_item(node: Node, key: str) -> Item | None:
    return Item(node.child(key).of(str), node.child(key).at) if key in node else None


def _env(node: Node) -> dict[str, Item]:
    variables = dict(node.child("env", {}).entries())
    for name, child in variables.items():
        if not (name.isascii() and name.isidentifier()):
            raise child.error(f"`{name[:80]}` cannot name a variable", "use letters, digits and `_`")
    return {name: read_item(child) for name, child in variables.items()}


def _each(node: Node) -> Each | None:
    if "each" not in node:
        return None
    each = node.child("each")
    elements = [each] if isinstance(each.of(str, list), str) else each.elements()
    if elements and isinstance(elements[0].value, str):
        return Each(tuple(map(read_item, elements)), ())
    return Each((), tuple(map(_row, elements)))


def _row(node: Node) -> Row:
    values: dict[str, str | list[str]] = {}
    for key, child in node.entries():
        if isinstance(child.of(str, int, bool, list), list):
            values[key] = [scalar_text(element.of(str, int, bool)) for element in child.elements()]
        elif key != "when":
            values[key] = scalar_text(child.value)
    return Row(values, node.when())

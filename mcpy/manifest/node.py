"""A TOML value that knows where it was written, so that every error about it can say where."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, TypeVar

import tomli

from mcpy.base.errors import Error, suggest
from mcpy.base.reads import Reads
from mcpy.lang import conditions
from mcpy.lang.conditions import Condition

MAX_BYTES = 1 << 20
MAX_DEPTH = 32

T = TypeVar("T")

_TYPE_NAMES = {
    str: "a string",
    bool: "true or false",
    int: "an integer",
    float: "a number",
    list: "a list",
    dict: "a table",
}
_NAME = re.compile(r"\w[\w.+-]{0,99}")


class Node(NamedTuple):
    value: Any
    file: str
    path: str
    # This collects the file's conditions, to be checked once the names that they may use are known.
    conditions: list[tuple[Condition, str]]

    @property
    def at(self) -> str:
        return f"{self.file}, {self.path}" if self.path else self.file

    def error(self, problem: str, help: str, code: str = "manifest-invalid") -> Error:
        return Error(code, problem, at=self.at, help=help)

    def of(self, *types: type[T]) -> T:
        """Return the value, or raise an error if it has none of these types."""
        if type(self.value) not in types:
            wanted = " or ".join(_TYPE_NAMES[kind] for kind in types)
            found = _TYPE_NAMES.get(type(self.value), f"a {type(self.value).__name__}")
            help = f"write {wanted}"
            if list in types and isinstance(self.value, str):
                help = _in_brackets(self.value)
            elif str in types and type(self.value) in (int, float):
                # TOML has read 1.10 as 1.1, and 0x10 as 16, so the number cannot be shown.
                help = "put it in quotes"
            raise self.error(f"expected {wanted}, but found {found}", help)
        if isinstance(self.value, str) and "\0" in self.value:
            raise self.error("this string holds a NUL character", "remove it: no command can carry one")
        value: T = self.value
        return value

    def child(self, key: str, default: object = None) -> Node:
        shown = key if re.fullmatch(r"[\w-]+", key) else f"'{key[:120]}'"
        path = f"{self.path}.{shown}" if self.path else shown
        return Node(self.of(dict).get(key, default), self.file, path, self.conditions)

    def get(self, key: str, kind: type[T], default: T) -> T:
        return self.child(key).of(kind) if key in self else default

    def require(self, key: str, example: str) -> Node:
        if key not in self:
            raise self.error(f"`{key}` is missing", f"add {example}")
        return self.child(key)

    def __contains__(self, key: object) -> bool:
        return key in self.of(dict)

    def entries(self) -> Iterator[tuple[str, Node]]:
        return ((key, self.child(key)) for key in self.of(dict))

    def elements(self) -> list[Node]:
        return [
            Node(value, self.file, f"{self.path}[{index}]", self.conditions)
            for index, value in enumerate(self.of(list))
        ]

    def strings(self, key: str) -> tuple[str, ...]:
        return tuple(element.of(str) for element in self.child(key, []).elements())

    def only(self, keys: Collection[str]) -> Node:
        """Return this table, or raise an error if it has a key that is not in `keys`."""
        for key in self.of(dict):
            if key not in keys:
                raise self.child(key).error(f"unknown key `{key[:80]}`", suggest(key, keys))
        return self

    def choice(self, choices: Collection[str]) -> str:
        text = self.of(str)
        if text not in choices:
            raise self.error(f"unknown value `{text[:80]}`", suggest(text, choices))
        return text

    def parsed(self, parse: Callable[[str], T], text: str | None = None) -> T:
        try:
            return parse(self.of(str) if text is None else text)
        except Error as error:
            raise error.located(self.at) from None

    def condition(self, text: str | None = None) -> Condition:
        condition = self.parsed(conditions.parse, text)
        self.conditions.append((condition, self.at))
        return condition

    def when(self) -> Condition:
        return self.child("when").condition() if "when" in self else conditions.ALWAYS


def _in_brackets(text: str) -> str:
    if len(text.split()) > 1:
        return 'write a list, with each word or name in quotes of its own: ["a", "b"]'
    return f'put it in brackets: ["{text}"]' if re.fullmatch(r'[^"\\]{1,60}', text) else "put it in brackets"


def valid_name(text: str) -> str:
    """Return `text` if it is a valid name. Names go in paths, and `/` and `:` separate them in `deps`."""
    if not _NAME.fullmatch(text):
        raise Error(
            "manifest-invalid",
            f"`{text[:100]}` cannot be a name",
            help="use up to 100 letters, digits and `_ . + -`, and start with a letter, a digit or `_`",
        )
    return text


def read_toml(path: str, reads: Reads, code: str = "manifest-invalid") -> Node:
    def refuse(problem: str, help: str) -> Error:
        return Error(code, problem, at=path, help=help)

    reads.watch(path)
    with open(path, "rb") as file:
        data = (reads.unsaved and reads.unsaved.get(os.path.realpath(path))) or file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise refuse("the file is larger than 1 MiB", "use globs, `each` or build.py in place of long lists")
    too_deep = refuse(f"values nest more than {MAX_DEPTH} deep", "flatten them")
    try:
        text = data.decode("utf-8-sig")
        # The parser's time is quadratic in the parts of a dotted key, so those are counted first.
        if re.search(rf"^[ \t\[]*(?:[\w\"' -]+\.){{{MAX_DEPTH}}}", text, re.MULTILINE):
            raise too_deep
        table = tomli.loads(text)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise refuse(f"line {line} is not UTF-8 text", "save the file as UTF-8") from None
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        found = re.search(r"at line (\d+), column (\d+)", str(error))
        shown = text.split("\n")[int(found[1]) - 1].rstrip()[:200] if found else ""
        help = "mend the TOML; strings need straight quotes, and paths need `/`"
        raise Error(code, f"this is not valid TOML: {error}", at=path, line=shown, help=help) from None
    level: list[Any] = [table]
    for _ in range(MAX_DEPTH):
        level = [
            value
            for parent in level
            for value in (parent.values() if type(parent) is dict else parent)
            if type(value) in (dict, list)
        ]
    if level:
        raise too_deep
    return Node(table, path, "", [])

"""The parser of the conditions in `cfg(…)` and `when`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from mcpy.base.errors import suggest
from mcpy.lang.scanner import Scanner

MAX_DEPTH = 32

_WORDS = ("linux", "unix")
_KEYS = ("accelerator", "feature", "os", "arch", "compiler", "profile")
_OPERATORS = ("all", "any", "not")

# This maps each key to the values that hold. Bare words, such as `unix`, are under the empty key.
CfgValues = Mapping[str, Collection[str]]


class CfgTest(NamedTuple):
    key: str
    value: str

    def holds(self, cfg_values: CfgValues) -> bool:
        return self.value in cfg_values.get(self.key, ())

    def tests(self) -> Iterator[CfgTest]:
        yield self


class CfgGroup(NamedTuple):
    operator: str
    parts: tuple[Condition, ...]

    def holds(self, cfg_values: CfgValues) -> bool:
        results = (part.holds(cfg_values) for part in self.parts)
        if self.operator == "all":
            return all(results)
        return any(results) if self.operator == "any" else not any(results)

    def tests(self) -> Iterator[CfgTest]:
        for part in self.parts:
            yield from part.tests()


Condition = CfgTest | CfgGroup
ALWAYS = CfgGroup("all", ())


def both(a: Condition, b: Condition) -> Condition:
    return CfgGroup("all", (a, b))


def parse(text: str) -> Condition:
    scanner = Scanner(text, "manifest-invalid", "condition", 'all(unix, not(feature = "fast"))')
    wrapped = scanner.accept(r"cfg\s*\(")
    condition = _condition(scanner, 1)
    if wrapped:
        scanner.expect(r"\)", "`)`")
    scanner.expect(r"\Z", "the end")
    return condition


def _condition(scanner: Scanner, depth: int) -> Condition:
    if depth > MAX_DEPTH:
        raise scanner.error(f"more than {MAX_DEPTH} levels of nesting", help="flatten it")
    name = scanner.expect(r"[A-Za-z_][\w.-]*", "a name")
    if name in _OPERATORS:
        return _group(scanner, name, depth)
    if name in _WORDS:
        return CfgTest("", name)
    if name not in _KEYS and not name.startswith("option."):
        known = (*_WORDS, *_KEYS, *_OPERATORS, "option.NAME")
        raise scanner.error(f"unknown name `{name[:40]}`", back=len(name), help=suggest(name, known))
    scanner.expect("=", "`=`")
    return CfgTest(name, scanner.expect(r'"[^"]*"', "a value in double quotes")[1:-1])


def _group(scanner: Scanner, operator: str, depth: int) -> CfgGroup:
    scanner.expect(r"\(", "`(`")
    parts = []
    while not scanner.accept(r"\)"):
        parts.append(_condition(scanner, depth + 1))
        scanner.expect(r",|(?=\))", "a comma or `)`")
    if operator == "not" and len(parts) != 1:
        raise scanner.error("`not` takes one condition", back=1)
    return CfgGroup(operator, tuple(parts))

"""Templates in CMake's syntax: `@NAME@`, `#cmakedefine`, `#cmakedefine01` and, optionally, `${NAME}`."""

import re
from collections.abc import Mapping

from mcpy.base.errors import Error, suggest

_DEFINE = re.compile(r"(?m)^([ \t]*#[ \t]*)cmakedefine(01)?[ \t]+(\w+)(.*)")


def _variable(*, braces: bool) -> re.Pattern[str]:
    return re.compile(r"@(\w+)@|\$\{(\w+)\}" if braces else r"@(\w+)@")


def fill(text: str, values: Mapping[str, object], *, braces: bool) -> str:
    def define(found: re.Match[str]) -> str:
        start, as_number, name, rest = found.groups()
        if as_number:
            return f"{start}define {name} {int(bool(values.get(name)))}"
        return f"{start}define {name}{rest}" if values.get(name) else f"/* #undef {name} */"

    def replace(found: re.Match[str]) -> str:
        if (name := found[found.lastindex or 0]) not in values:
            raise Error(
                "build-program-failed", f"there is no value for {found[0]}", help=suggest(name, values)
            )
        return str(int(value) if isinstance(value := values[name], bool) else value)

    return _variable(braces=braces).sub(replace, _DEFINE.sub(define, text))


def values_in(template: str, filled: str, *, braces: bool) -> dict[str, object] | None:
    """Infer the values that turn `template` into `filled`, or return None. No value may span lines."""
    values: dict[str, object] = {}
    variable = _variable(braces=braces)
    for line, result in zip(template.splitlines(), filled.splitlines(), strict=False):
        if defined := _DEFINE.fullmatch(line):
            is_on = (
                result.rstrip().endswith(" 1") if defined[2] else not result.lstrip().startswith("/* #undef")
            )
            values.setdefault(defined[3], is_on)
            line = f"{defined[1]}define {defined[3]}{defined[4]}" if is_on and not defined[2] else ""
        names = [found[found.lastindex or 0] for found in variable.finditer(line)]
        pattern = "(.*?)".join(map(re.escape, variable.sub("\0", line).split("\0")))
        if 0 < len(names) < 8 and (found := re.fullmatch(pattern, result)):
            values.update(zip(names, found.groups(), strict=True))
    try:
        return values if fill(template, values, braces=braces).split() == filled.split() else None
    except Error:
        return None

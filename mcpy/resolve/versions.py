"""Ranges of versions, in Python's syntax or Cargo's. A text that both accept has Python's meaning."""

from __future__ import annotations

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from mcpy.base.errors import Error


def satisfies(version: str, wanted: str) -> bool:
    allowed, found = _range(wanted), _parsed(version)
    return allowed.contains(found, prereleases=True) if found else not allowed


def in_conda_syntax(wanted: str) -> str:
    clauses = sorted((specifier.operator, specifier.version) for specifier in _range(wanted))
    return (
        ",".join(text if (sign, text[-1]) == ("==", "*") else sign[:2] + text for sign, text in clauses)
        or "*"
    )


def compatible_with(version: str) -> str:
    """Return the range that is compatible with `version`: its numbers up to the first that is not 0."""
    found = re.match(r"(0\.)*[0-9]+", version)
    return found[0] if found and "!" not in version else "*"


def _range(wanted: str) -> SpecifierSet:
    try:
        return SpecifierSet(",".join(_translated(clause.strip()) for clause in wanted.split(",")))
    except (InvalidSpecifier, ValueError):
        problem = f"`{wanted[:80]}` is not a range of versions"
        raise Error("manifest-invalid", problem, help='write it like ">=1.2,<2", "^1.2" or "~1.2"') from None


def _parsed(version: str) -> Version | None:
    """Parse a version. One that is not in Python's form, such as `1.1.1w`, counts as its leading numbers."""
    try:
        return Version(version)
    except InvalidVersion:
        numbers = re.match(r"[0-9]+(\.[0-9]+)*", version)
        return Version(numbers[0]) if numbers else None


def _translated(clause: str) -> str:
    """Translate one of Cargo's clauses into Python's syntax. Return any other clause as it is."""
    if clause in ("*", "x", "X"):
        return ""
    found = re.fullmatch(r"([~^=]?)\s*(v?[0-9].*?)((?:\.[*xX])*)", clause)
    if found is None:
        return clause
    operator, text, wildcard = found.groups()
    release = Version(text).release
    if operator == "=" and len(release) > 2 and not wildcard:
        return f"=={text}"
    # `fixed` is how many of the leading numbers may not change.
    if operator == "~":
        fixed = 2
    elif operator == "=" or (wildcard and not operator):
        fixed = len(release)
    else:
        fixed = next((index for index, number in enumerate(release, 1) if number), len(release))
    return f">={text},=={'.'.join(map(str, release[:fixed]))}.*"

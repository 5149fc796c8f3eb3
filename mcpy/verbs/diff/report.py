"""The result of `mcpy diff`, as JSON, as text, and as Markdown."""

from __future__ import annotations

import html
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mcpy.base.reporting import Result

_FIGURES = ("registers", "spill_bytes", "stack_bytes", "shared_bytes", "bytes")


class Differences(Result):
    # These have the form of the JSON output.
    kernels: Sequence[dict[str, Any]]
    unknown: Sequence[dict[str, str]]
    # For a revision, these are the fields of the working tree's build, with the revision's `compiled`.
    of_the_builds: Mapping[str, object] = {}
    is_markdown: bool
    is_check: bool
    # Paths are shown relative to this directory.
    caller: str

    def fields(self) -> dict[str, object]:
        return {**self.of_the_builds, "kernels": self.kernels, "unknown": self.unknown}

    def lines(self) -> Iterator[str]:
        return self._markdown() if self.is_markdown else self._text()

    def exit_status(self) -> int:
        return int(self.is_check and bool(self.kernels or self.unknown))

    def _text(self) -> Iterator[str]:
        for row in self.kernels:
            yield f"{row['change']:<8} {row['arch']:<11} {row['kernel']}"
            figures = (f"{name} {text}" for name in _FIGURES if (text := _figure(row, name)))
            yield " " * 21 + ", ".join(figures)
            yield from row.get("diff", ())
        for doubt in self.unknown:
            yield f"{'unknown':<8} {doubt['arch']:<11} {self._shown(doubt['path'])}: {doubt['reason']}"
        yield self._summary()

    def _markdown(self) -> Iterator[str]:
        yield f"**{self._summary().capitalize()}.**"
        if self.kernels:
            yield "\n| Kernel | Architecture | Change | " + " | ".join(_FIGURES) + " |"
            yield "|---|---|---|" + "--:|" * len(_FIGURES)
        for row in self.kernels:
            cells = [_code(row["kernel"]), _code(row["arch"]), row["change"]]
            yield "| " + " | ".join([*cells, *(_figure(row, name) for name in _FIGURES)]) + " |"
        yield from ["\nThis code could not be compared:\n"] if self.unknown else []
        for doubt in self.unknown:
            yield f"- {_code(self._shown(doubt['path']))}, {_code(doubt['arch'])}: {_code(doubt['reason'])}"
        for row in (row for row in self.kernels if row.get("diff")):
            yield from ["", *(f"    {line}" for line in row["diff"])]

    def _summary(self) -> str:
        counts = Counter(row["change"] for row in self.kernels)
        parts = [f"{counts[change]} {change}" for change in ("changed", "added", "removed") if counts[change]]
        if self.unknown:
            return ", ".join([*parts, f"{len(self.unknown)} unknown"])
        return ", ".join(parts) or "no kernel differs"

    def _shown(self, path: str) -> str:
        return os.path.relpath(path, self.caller)


def _figure(row: Mapping[str, Any], name: str) -> str:
    """Return a figure before and after, or once if it is the same or there is only one side."""
    values = [side[name] for side in (row["before"], row["after"]) if side and name in side]
    return " → ".join(dict.fromkeys("?" if value is None else f"{value:,}" for value in values))


def _code(text: str) -> str:
    """Return text that stays text in a table's cell, whatever marks it has."""
    escaped = "".join(f"&#{ord(mark)};" if mark in "|*_`[]\\~$@#\n" else html.escape(mark) for mark in text)
    return f"<code>{escaped}</code>"

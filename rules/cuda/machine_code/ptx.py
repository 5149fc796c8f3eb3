"""The kernels of PTX, with the functions and variables that they name."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from mcpy.api import Kernel, Listing, Span
from mcpy_rules.kit import identity

from . import symbol_names

# These are comments, the directives that end with their lines, and the labels that only debuggers use.
_UNCOUNTED = re.compile(
    r"//.*|/\*[\s\S]*?\*/"
    r"|^[ \t]*(?:\.(?:version|target|address_size|file|loc)\s.*|\$L__(?:tmp|func_|info_)\w+:)",
    re.MULTILINE,
)
_FUNCTION = re.compile(r"\.(entry|func)\s*(?:\.attribute\([^)]*\)+\s*)?(?:\([^)]*\)\s*)?([\w$]+)")
_VARIABLE = re.compile(r"([\w$]+)\s*(?:\[\w*\]\s*)*(?:=|;)")
_DIRECT_CALL = re.compile(r"\bcall(?:\.uni)?\s+(?:\([^)]*\),\s*)?[\w$]+")
_LINKAGE = re.compile(r"\.(visible|weak|common) ")
_WORD = re.compile(r"(?<![\w$.%])[A-Za-z_$][\w$]*(?![\w$.])")
# Compilers make up such names for labels, parameters and local variables.
_MADE_UP = re.compile(r"[_$]|prototype_|.*_param_\d+$")


class _Item(NamedTuple):
    # This is `entry`, `func`, or empty for a variable or a function that is only declared.
    kind: str
    text: str


class Ptx:
    def __init__(self, image: bytes) -> None:
        self._items: dict[str, _Item] = {}
        for head, text in _statements(_UNCOUNTED.sub("", image.rstrip(b"\0").decode(errors="replace"))):
            if function := _FUNCTION.search(head):
                if text.endswith("}") or function[2] not in self._items:
                    self._items[function[2]] = _Item(function[1] if text.endswith("}") else "", text)
            elif (variable := _VARIABLE.search(text)) and ".section" not in head:
                self._items[variable[1]] = _Item("", text)
        self._names = symbol_names.of(self._items)
        self._plain = functools.cache(self._without_names)

    def kernels(self, *, sizes_only: bool) -> Iterator[Kernel]:
        for symbol, item in self._items.items():
            is_exported = (
                item.text.startswith((".visible", ".weak", ".common"))
                and (item.kind or not _FUNCTION.search(item.text))
                and not sizes_only
            )
            if item.kind == "entry" or is_exported:
                digest = "" if sizes_only else identity.reached(symbol, self._describe)[0]
                size = len(item.text if sizes_only else "".join(self._plain(symbol)[0]))
                yield Kernel(symbol, *self._names[symbol], size, digest=digest, is_entry=item.kind == "entry")

    def listing(self, symbol: str) -> Listing:
        digest, used = identity.reached(symbol, self._describe)
        lines = []
        for name in used:
            texts, named = self._plain(name)
            text = texts[0] + "".join(
                (self._names[other].key or "constant") + after
                for other, after in zip(named, texts[1:], strict=True)
            )
            lines += text.split("\n")
        return Listing(lines, digest)

    def _describe(self, symbol: str) -> tuple[str, list[str]]:
        texts, named = self._plain(symbol)
        if ".callprototype" in self._items[symbol].text:
            named = [*named, *self._pointed_to]
        # A function that is defined here counts by its text alone, and anything else by its name too.
        return identity.digest(texts, "" if self._items[symbol].kind else self._names[symbol].key), named

    @functools.cached_property
    def _pointed_to(self) -> list[str]:
        """The functions whose addresses are taken, any of which a call through a pointer may reach."""
        texts = (_DIRECT_CALL.sub("", _FUNCTION.sub("", item.text, count=1)) for item in self._items.values())
        named = {word for text in texts for word in _WORD.findall(text)}
        functions = (
            symbol for symbol, item in self._items.items() if item.kind == "func" and symbol in named
        )
        return sorted(functions, key=lambda symbol: self._names[symbol].key)

    def _without_names(self, symbol: str) -> tuple[list[str], list[str]]:
        """Return the pieces of an item's text between the names of items, and those names."""
        lines = (" ".join(line.split()) for line in self._items[symbol].text.split("\n"))
        local: dict[str, str] = {}
        named: list[str] = []

        def replaced(found: re.Match[str]) -> str:
            if found[0] in self._items:
                named.append(found[0])
                return "\0"
            return local.setdefault(found[0], f"${len(local)}") if _MADE_UP.match(found[0]) else found[0]

        return _WORD.sub(replaced, _LINKAGE.sub("", "\n".join(filter(None, lines)))).split("\0"), named


def _statements(text: str) -> Iterator[tuple[str, str]]:
    """Yield each statement at the top of the text, after the part of it that comes before any brace."""
    start, ends, braces = 0, re.compile(r"[{;]"), re.compile(r"[{}]")
    while found := ends.search(text, start):
        head, end = text[start : found.start()], found.end()
        # A function may have a pragma between its parameters and its body.
        while found[0] == ";" and ".pragma" in head and _FUNCTION.search(head) and text[end - 2] == '"':
            if not (found := ends.search(text, end)):
                raise Span.damaged("its PTX ends within a function")
            end = found.end()
        depth = int(found[0] == "{")
        while depth:
            if not (brace := braces.search(text, end)):
                raise Span.damaged("its PTX ends within braces")
            depth, end = depth + (1 if brace[0] == "{" else -1), brace.end()
        yield head, text[start:end].strip()
        start = end
    if text[start:].strip():
        raise Span.damaged("its PTX ends within a statement")

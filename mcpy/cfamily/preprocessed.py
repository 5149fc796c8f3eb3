"""Reads the text that a preprocessor writes: its line markers, its raw strings and its pragmas."""

import codecs
import os
import re
from collections.abc import Iterable

from mcpy.cfamily import syntax

# This matches a line marker. Its groups are the file, and the flag that marks a system header.
_LINE_MARKER = re.compile(rb'\n# \d+ "(.*)"(?: [12])?( 3)?')
_MARKER_OR_BLANK = re.compile(rb"\n(?:# \d.*|[ \t]*)(?=\n)")
# A raw string that is left open runs to the end of the text, so that nothing is scanned twice.
_RAW_STRING = re.compile(
    rb'R"(?:(?<!\wR")|(?<=\b[uUL]R")|(?<=\bu8R"))([^ ()\\\n"]{0,16})\((.*?)(?:\)\1"|\Z)', re.DOTALL
)
# This matches the quotes and the gap between two strings that the compiler joins.
_BETWEEN_STRINGS = re.compile(rb'(?<!\\)"(?:\s|(?<=\n)#.*)*"')
_PRAGMA = re.compile(rb"\n[ \t]*#[ \t]*pragma[ \t]+(.*)")


def marked_files(text: bytes) -> set[tuple[str, bool]]:
    """Return each file that a line marker names, with whether it is marked as a system header."""
    return {(unescaped(name), bool(flag)) for name, flag in set(_LINE_MARKER.findall(text))}


def without_positions(text: bytes) -> bytes:
    return _MARKER_OR_BLANK.sub(b"", text)


def raw_strings(text: bytes) -> list[tuple[bytes, bytes]]:
    """Return the delimiter and the contents of each raw string."""
    return _RAW_STRING.findall(text)


def files_with_other_pragmas(text: bytes, known: str) -> set[str]:
    """Return the files that have a pragma whose start the pattern `known` does not match."""
    is_known, files = re.compile(os.fsencode(known or "(?!)")).match, set()
    for pragma in _PRAGMA.finditer(text):
        if not is_known(pragma[1]):
            marker = _LINE_MARKER.match(text, max(0, text.rfind(b"\n# ", 0, pragma.start() + 1)))
            files.add(unescaped(marker[1]) if marker else "")
    return files


def assembler_lines(texts: Iterable[bytes]) -> bytes:
    """Return the lines that make the assembler read a file, with adjacent strings joined."""
    lines = (line for text in texts for line in _BETWEEN_STRINGS.sub(b"", text).split(b"\n"))
    return b"\n".join(filter(syntax.ASSEMBLER_READS.search, lines))


def unescaped(name: bytes) -> str:
    return os.fsdecode(codecs.escape_decode(name)[0])

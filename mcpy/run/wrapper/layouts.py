"""The layout of a source or header: its text with the comments blanked.

Preprocessed text has the tokens, but loses their columns and the comments. Those can reach debug information
and warnings, so layouts are compared as well. A layout alone never lets a compile be skipped.
"""

import hashlib
import re

_PIECE = re.compile(
    rb"""
      (?P<comment> /\*.*?\*/ | //(?:[^\r\n\\] | \\[ \t]*\r?\n | \\)* )
    | R" (?P<fence> [^ ()\\\n"]{0,16} ) \( .*? \) (?P=fence) "
    | " (?:[^"\\\n] | \\.)* "?
    | ' (?: (?<=[0-9a-fA-F]') (?<!u8') \w+ | (?:[^'\\\n] | \\.)* '? )  # A digit separator, or a character.
    """,
    re.DOTALL | re.VERBOSE,
)
# Such a comment silences a warning about a `case`.
_FALLS_THROUGH = re.compile(rb"(?i)falls?[ \t-]*thr")
# A macro with no statement in it. What it means shows in the preprocessed text.
_PLAIN_MACRO = re.compile(rb"[ \t]*#[ \t]*define\b[^;\\]*").fullmatch
# With these, a file that has not changed can still preprocess differently.
_VOLATILE = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__|#[ \t]*embed\b")
_BLANKS = bytes(byte if byte in b"\t\n" else ord(" ") for byte in range(256))


def digests(text: bytes) -> dict[str, str]:
    """A digest for each precision of `mcpy.api.Reuse`."""
    blanked = _PIECE.sub(_blank, text).split(b"\n")
    lines = [b"" if _PLAIN_MACRO(line) else line.rstrip() for line in blanked]
    forms = {
        "text": text,
        "positions": b"\n".join(lines) + b"\0" + (tokens := _without_gaps(text.split(b"\n"), lines)),
        "tokens": tokens,
    }
    return {precision: hashlib.sha256(form).hexdigest() for precision, form in forms.items()}


def is_volatile(text: bytes) -> bool:
    return bool(_VOLATILE.search(text))


def _blank(piece: re.Match[bytes]) -> bytes:
    is_idle = piece["comment"] and not _FALLS_THROUGH.search(piece[0])
    return piece[0].translate(_BLANKS) if is_idle else piece[0]


def _without_gaps(written: list[bytes], lines: list[bytes]) -> bytes:
    """The lines that have code. A comment that stands out to their left silences a warning, and so counts."""
    kept = []
    least = None  # The least indentation among the blanked lines since the last that has code.
    for whole, line in zip(written, lines, strict=True):
        if line:
            if least is not None and least < _indentation(line):
                kept.append(b"%d" % least)
            kept.append(line)
            least = None
        elif whole.strip():
            least = _indentation(whole) if least is None else min(least, _indentation(whole))
    return b"\n".join(kept)


def _indentation(line: bytes) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs())

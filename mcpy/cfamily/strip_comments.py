"""The layout of a source or header: its text with the comments blanked, and its macros set apart.

Preprocessed text has the tokens, but loses their columns, the comments, and which macro each came from. Those
can reach debug information and warnings, so layouts are compared as well. A layout alone never lets a compile
be skipped.
"""

import hashlib
import re

# Whatever is left open runs to the end of the file, so that nothing is scanned twice.
_PIECE = re.compile(
    rb"""
      (?P<comment> /\*.*?(?:\*/|\Z) | //[^\r\n\\]* (?:\\(?:[ \t]*\r?\n)? [^\r\n\\]*)* )
    | R" (?: (?<!\wR") | (?<=\b[uUL]R") | (?<=\bu8R") )
      (?P<fence> [^ ()\\\n"]{0,16} ) \( .*? (?: \) (?P=fence) " | \Z)
    | " [^"\\\n]* (?:\\. [^"\\\n]*)* "?
    | ' (?: (?<=[0-9a-fA-F]') (?<!u8') \w+ | [^'\\\n]* (?:\\. [^'\\\n]*)* '? )  # A separator, or a character.
    """,
    re.DOTALL | re.VERBOSE,
)
# Matching takes memory for each escape in a string. Any change to a larger file counts.
_LARGEST = 1 << 20
# Such a comment silences a warning about a `case`.
_FALLS_THROUGH = re.compile(rb"(?i)falls?[ \t-]*thr")
# A macro with no statement in it. It counts only for the compiles that can reach it.
_PLAIN_MACRO = re.compile(rb"[ \t]*#[ \t]*define\b[ \t]*(\w*)([^;\\]*)").fullmatch
_CONDITION = re.compile(rb"[ \t]*#[ \t]*(?:el)?if").match
_WORD = re.compile(rb"[A-Za-z_]\w{0,200}")
# With these, a file that has not changed can still preprocess differently.
_VOLATILE = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__|#[ \t]*embed\b")
_BLANKS = bytes(byte if byte in b"\t\n" else ord(" ") for byte in range(256))

# A digest for each precision of `mcpy.api.Reuse`; the words of its code; its plain macros' bodies, by name.
Layout = tuple[dict[str, str], set[bytes], dict[bytes, list[bytes]]]


def of(text: bytes) -> Layout:
    if len(text) > _LARGEST:
        whole = hashlib.sha256(text).hexdigest()
        return dict.fromkeys(("text", "positions", "tokens"), whole), _words_of(text), {}
    lines: list[bytes] = []
    macros: dict[bytes, list[bytes]] = {}
    for line in _PIECE.sub(_blank, text).split(b"\n"):
        if macro := _PLAIN_MACRO(line):
            macros.setdefault(macro[1], []).append(macro[2].rstrip())
        lines.append(b"" if macro else line.rstrip())
    conditions = [hashlib.sha256(b"\n".join(filter(_CONDITION, lines))).hexdigest().encode()]
    for bodies in macros.values():
        bodies += conditions if len(bodies) > 1 else ()  # They choose among its definitions.
    forms = {
        "text": text,
        "positions": b"\n".join(lines) + b"\0" + (tokens := _without_gaps(text.split(b"\n"), lines)),
        "tokens": tokens,
    }
    digests = {precision: hashlib.sha256(form).hexdigest() for precision, form in forms.items()}
    return digests, _words_of(b"\n".join(line for line in lines if not _CONDITION(line))), macros


def is_volatile(text: bytes) -> bool:
    return bool(_VOLATILE.search(text))


def _words_of(text: bytes) -> set[bytes]:
    return {word[0] for word in _WORD.finditer(text)}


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

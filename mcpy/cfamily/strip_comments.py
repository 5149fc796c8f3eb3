"""Computes the *layout* of a source or header: its text with the comments blanked and the macros set apart.

Preprocessed text has the tokens, but loses their columns, the comments, and which macro each token came from.
All three can reach debug information and warnings, so layouts are compared as well. A layout alone never lets
a compile be skipped.
"""

import hashlib
import re

# A comment or a literal that is left open runs to the end of the file, so that nothing is scanned twice.
_COMMENT_OR_LITERAL = re.compile(
    rb"""
      (?P<comment> /\*.*?(?:\*/|\Z) | //[^\r\n\\]* (?:\\(?:[ \t]*\r?\n)? [^\r\n\\]*)* )
    | R" (?: (?<!\wR") | (?<=\b[uUL]R") | (?<=\bu8R") )
      (?P<fence> [^ ()\\\n"]{0,16} ) \( .*? (?: \) (?P=fence) " | \Z)
    | " [^"\\\n]* (?:\\. [^"\\\n]*)* "?
    | ' (?: (?<=[0-9a-fA-F]') (?<!u8') \w+ | [^'\\\n]* (?:\\. [^'\\\n]*)* '? )  # A separator, or a character.
    """,
    re.DOTALL | re.VERBOSE,
)
# Matching takes memory for each escape in a string. So a larger file is hashed whole, and any change counts.
_MAX_BYTES = 1 << 20
# Such a comment silences a warning about a `case`.
_FALLS_THROUGH = re.compile(rb"(?i)falls?[ \t-]*thr")
# This matches a macro with no statement in it. Such a macro counts only for the compiles that can reach it.
_PLAIN_MACRO = re.compile(rb"[ \t]*#[ \t]*define\b[ \t]*(\w*)([^;\\]*)").fullmatch
_CONDITION = re.compile(rb"[ \t]*#[ \t]*(?:el)?if").match
_WORD = re.compile(rb"[A-Za-z_]\w{0,200}")
# With any of these constructs, a file that has not changed can still preprocess differently.
_VOLATILE = re.compile(rb"__(?:DATE|TIME|TIMESTAMP)__|#[ \t]*embed\b")
_BLANKS = bytes(byte if byte in b"\t\n" else ord(" ") for byte in range(256))

# A layout has a digest for each precision of `mcpy.api.Reuse`, the words of the code, and the bodies of the
# plain macros by name.
Layout = tuple[dict[str, str], set[bytes], dict[bytes, list[bytes]]]


def layout_of(text: bytes) -> Layout:
    if len(text) > _MAX_BYTES:
        whole = hashlib.sha256(text).hexdigest()
        return dict.fromkeys(("text", "positions", "tokens"), whole), _words_of(text), {}
    lines: list[bytes] = []
    macros: dict[bytes, list[bytes]] = {}
    for line in _COMMENT_OR_LITERAL.sub(_blank, text).split(b"\n"):
        if macro := _PLAIN_MACRO(line):
            macros.setdefault(macro[1], []).append(macro[2].rstrip())
        lines.append(b"" if macro else line.rstrip())
    conditions = [hashlib.sha256(b"\n".join(filter(_CONDITION, lines))).hexdigest().encode()]
    for bodies in macros.values():
        bodies += conditions if len(bodies) > 1 else ()  # The conditions choose among several definitions.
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
    is_ignorable = piece["comment"] and not _FALLS_THROUGH.search(piece[0])
    return piece[0].translate(_BLANKS) if is_ignorable else piece[0]


def _without_gaps(original_lines: list[bytes], lines: list[bytes]) -> bytes:
    """Return only the lines that have code, and the indentation of any comment that stands out to their left.

    Such a comment silences a warning, so it counts.
    """
    kept = []
    least = None  # This is the least indentation among the blanked lines since the last line of code.
    for original, line in zip(original_lines, lines, strict=True):
        if line:
            if least is not None and least < _indentation(line):
                kept.append(b"%d" % least)
            kept.append(line)
            least = None
        elif original.strip():
            least = _indentation(original) if least is None else min(least, _indentation(original))
    return b"\n".join(kept)


def _indentation(line: bytes) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs())

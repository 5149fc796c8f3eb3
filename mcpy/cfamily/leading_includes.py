"""Finds the outside headers that a source includes first, in its own text and once it is preprocessed."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence

from mcpy.base import records
from mcpy.base.layout import normalized
from mcpy.base.values import Value
from mcpy.cfamily import preprocessed

# No comment here holds a backslash or a trigraph, which could join it to the next line.
_GAP = rb"(?:\s|//(?:[^\n\\?]|\\(?=\S)|\?(?!\?/))*\n|/\*(?:[^*\\?]|\*(?!/)|\\(?=\S)|\?(?!\?/))*\*/)*"
_END = rb"(?=[ \t]*(?:\r?\n|//|/\*[^\n]*\*/[ \t]*\r?\n|\Z))"
_DIRECTIVE = re.compile(
    _GAP + rb'(?:#[ \t]*include[ \t]*(?P<include><[^>\n\\]+>|"[^"\n\\]+")|#[ \t]*pragma[ \t]+once'
    rb"|#[ \t]*ifndef[ \t]+(?P<guard>\w+)\s*\n[ \t]*#[ \t]*define[ \t]+(?P=guard)(?:[ \t]+1)?)" + _END
)
_ONLY_GAP = re.compile(_GAP)
_MOST_FILES = 200
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# This matches the line marker at which a file is entered (1) or returned to (2).
_ENTRY_OR_RETURN = re.compile(rb'\n# \d+ "(.*)" ([12])( 3)?')


class Leading(Value):
    # The outside headers, as the `#include` lines spell them.
    includes: list[str]
    # The project's headers that lead to them, and those headers' guard macros.
    files: list[str]
    guards: list[bytes]


def of(source: str, words: Sequence[str]) -> Leading:
    """Return what a source includes before its first line of any other kind.

    The project's headers, which lie beside their includer or in a `-I` directory of `words`, are followed.
    """
    directories = [word[2:] for word in words if word.startswith("-I")]
    leading = Leading(includes=[], files=[], guards=[])

    def follow(path: str) -> bool:
        """Add a file's leading lines, and return whether it has no others."""
        text, position = (records.read(path) or b"").removeprefix(_BYTE_ORDER_MARK), 0
        while directive := _DIRECTIVE.match(text, position):
            position = directive.end()
            leading.guards.extend([directive["guard"]] if directive["guard"] else [])
            if not directive["include"]:
                continue
            spelled = os.fsdecode(directive["include"])
            places = [os.path.dirname(path), *directories] if spelled[0] == '"' else directories
            own = next(filter(os.path.isfile, (os.path.join(place, spelled[1:-1]) for place in places)), "")
            if not own:
                leading.includes.append(spelled)
            elif normalized(own) in leading.files or len(leading.files) == _MOST_FILES:
                return False
            else:
                leading.files.append(normalized(own))
                if not follow(own):
                    return False
        return bool(_ONLY_GAP.fullmatch(text, position))

    follow(source)
    return leading


def count(text: bytes) -> int:
    """Return how many outside headers a preprocessed text enters from the project's files."""
    return sum(1 for name, _, _ in _entered(text) if not name)


def digest(text: bytes, count: int, leading: Leading) -> str:
    """Return a digest of a preprocessed text, up to the end of its first `count` outside headers.

    The text must have the macros' definitions. What `leading` allows is left out, so sources with the same
    outside headers have the same digest. It is empty if the text shows that `leading` is wrong.
    """
    found, position = hashlib.sha256(), 0
    for own, start, end in _entered(text):
        if own and own not in leading.files:
            return ""
        if own:
            continue
        between, headers = b"\n" + text[position:start] + b"\n", text[start:end]
        # An outside header that defined a guard would hide the project's header.
        if any(b" %b " % guard in headers or b" %b\n" % guard in headers for guard in leading.guards):
            return ""
        for guard in leading.guards:
            between = re.sub(rb"\n#define %b 1?(?=\n)" % guard, b"", between)
        found.update(preprocessed.without_positions(between) + headers)
        position, count = end, count - 1
        if count == 0:
            return found.hexdigest()
    return ""


def _entered(text: bytes) -> Iterator[tuple[str, int, int]]:
    """Yield what the project's files include: an own header's path, or "" and an outside header's span."""
    depth = start = 0
    for marker in _ENTRY_OR_RETURN.finditer(text):
        name, is_entry = marker[1], marker[2] == b"1"
        if depth:
            depth += 1 if is_entry else -1
            if not depth:
                yield "", start, marker.start()
        elif is_entry and (name.startswith(b"<") or (marker[3] and name.startswith(b"/"))):
            depth, start = 1, marker.start()
        elif is_entry:
            yield normalized(preprocessed.unescaped(name)), 0, 0

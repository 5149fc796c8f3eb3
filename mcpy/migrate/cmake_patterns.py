"""Translating CMake's regular expressions, which have fewer special characters than Python's."""

import re

_TOKEN = re.compile(r"\[\^?\]?[^\]]*\]|\\?.", re.DOTALL)
# In CMake, these match only at the two ends of the whole output.
_ANCHORS = {"^": r"\A", "$": r"\Z"}


def translated(patterns: list[str]) -> str:
    """Return a pattern for `expect` that matches the outputs which any of CTest's `patterns` match."""
    tokens = _TOKEN.findall("|".join(patterns))
    return ("(?s)" if "." in tokens else "") + "".join(map(_token, tokens))


def _token(token: str) -> str:
    if len(token) > 2:
        # Between brackets a backslash is an ordinary character, and there are no named classes.
        return "[" + re.sub(r"[\\\[\]&~|]", r"\\\g<0>", token[1:-1]).replace("\n", r"\n") + "]"
    if len(token) == 1 and token in "^$.*+?()|":
        return _ANCHORS.get(token, token)
    # A backslash only takes the meaning from the next character, so `\d` is the letter.
    return {" ": " ", "-": "-", "#": "#", "\n": r"\n", "\t": r"\t"}.get(token[-1]) or re.escape(token[-1])

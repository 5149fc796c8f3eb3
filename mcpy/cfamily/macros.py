"""Filters the `#define` lines that a preprocessor may be asked to leave in its output.

Some preprocessors leave the macros in a `#pragma` unexpanded, although their compilers expand them. So the
definitions that a pragma can reach count, and no others do.
"""

import re

_DEFINITION = re.compile(rb"\n#(?:define|undef) (\w+)(.*)")
# The definitions of the compiler and its command line follow a marker such as `# 1 "<built-in>"`.
_PREDEFINED = re.compile(rb'\n# \d+ "<.*(?:\n#(?:define|undef) .*)+')
_PRAGMA = re.compile(rb"#pragma (.*)")
_NAME = re.compile(rb"\w+")


def without_unreached(text: bytes) -> bytes:
    """Return `text` without the definitions that no pragma reaches. Each file's lines keep their numbers."""
    bodies: dict[bytes, list[bytes]] = {}
    for name, body in _DEFINITION.findall(text):
        bodies.setdefault(name, []).append(body)
    if not bodies:
        return text
    counted = reached(set(_NAME.findall(b" ".join(_PRAGMA.findall(text)))), bodies)
    if any(b"##" in body for name in counted for body in bodies[name]):  # Pasting can make any name.
        counted = set(bodies)

    def without_idle_lines(block: re.Match[bytes]) -> bytes:
        kept = _DEFINITION.sub(lambda line: line[0] if line[1] in counted else b"", block[0])
        # Some preprocessors give each definition a marker, which must go with it.
        return kept if kept.count(b"\n") > 1 else b""

    text = _PREDEFINED.sub(without_idle_lines, text)
    if not counted:  # This is the usual case, and needs no call for each line.
        return _DEFINITION.sub(b"\n", text)
    return _DEFINITION.sub(lambda line: line[0] if line[1] in counted else b"\n", text)


def without_definitions(text: bytes) -> bytes:
    return _DEFINITION.sub(b"", text)


def at_end(text: bytes) -> dict[bytes, bytes]:
    """Return the body of each macro that is still defined where the text ends."""
    # A definition has at least a space after its name, and `#undef` has nothing.
    return {name: body for name, body in dict(_DEFINITION.findall(text)).items() if body}


def reached(words: set[bytes], bodies: dict[bytes, list[bytes]]) -> set[bytes]:
    """Return the macros that `words` name, and the macros that their bodies name in turn.

    `lang.dependency_order` has such a walk, but importing it would slow the start of every compile.
    """
    found: set[bytes] = set()
    while new := (bodies.keys() & words) - found:
        found |= new
        words = set(_NAME.findall(b" ".join(body for name in new for body in bodies[name])))
    return found

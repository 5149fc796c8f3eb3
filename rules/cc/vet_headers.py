"""`vet_headers.py TEXT` fails if preprocessed headers set state that precompiling them would lose."""

import codecs
import os
import re
import sys
from collections import Counter
from pathlib import Path

_LINE_MARKER = re.compile(rb'\n# \d+ "(.*)" 1')
_PRAGMA = re.compile(rb"\n[ \t]*#[ \t]*pragma[ \t]+(.*)")
# These concern only their own file, or the statement or declaration after them. A lost `ignored` can only add
# a message, and a compile with any message is repeated without the precompiled header. So a `push` may stay
# open, as one of PyTorch's does.
_LOCAL = re.compile(
    rb"(?:once|(?:no)?unroll|ivdep|(?:GCC|clang) +(?:system_header|unroll|ivdep|novector|loop)"
    rb"|(?:GCC|clang) +diagnostic +(?:ignored|push|pop)"
    rb"|omp +(?:parallel|for|simd|atomic|critical|barrier|single|master|sections?|task\w*|declare +simd))\b"
)
# Each kind of state has a pragma that saves it, one that restores it, and those that may change it between.
_STACKS = [
    tuple(map(re.compile, patterns))
    for patterns in (
        (rb"GCC +visibility +push", rb"GCC +visibility +pop", rb"(?!)"),
        (rb"GCC +push_options", rb"GCC +pop_options", rb"GCC +target"),
        (rb"clang +attribute +push", rb"clang +attribute +pop", rb"(?!)"),
        (rb"pack *\( *push", rb"pack *\( *pop *\)", rb"pack *\( *\d* *\)"),
    )
]
# gcc's options are not quite as they were after a function with this attribute.
_OPTIMIZE = re.compile(rb'optimize(?:__)?\s*\(\s*["\d]')
_MACRO_STACK = re.compile(rb"(push|pop)_macro\s*\(\s*\\?\"(\w+)")


def main(path: str) -> int:
    text = Path(path).read_bytes()
    names = {os.fsdecode(codecs.escape_decode(name)[0]) for name in set(_LINE_MARKER.findall(text))}
    headers = (Path(name).read_bytes() for name in names if os.path.isfile(name))
    return 0 if _is_restored(text) and not any(map(_leaves_macro_pushed, headers)) else 1


def _is_restored(text: bytes) -> bool:
    """Whether each pragma in `text` is known, and has no effect after the text's end."""
    depths = Counter[int]()
    for pragma in _PRAGMA.findall(text):
        for kind, (saves, restores, changes) in enumerate(_STACKS):
            if saves.match(pragma):
                depths[kind] += 1
                break
            if depths[kind] and (restores.match(pragma) or changes.match(pragma)):
                depths[kind] -= bool(restores.match(pragma))
                break
        else:
            if not _LOCAL.match(pragma):
                return False
    return not depths.total() and not _OPTIMIZE.search(text)


def _leaves_macro_pushed(header: bytes) -> bool:
    """Whether a header's own text pushes a macro that it never pops. Preprocessed text does not show that."""
    found = _MACRO_STACK.findall(header) if b"push_macro" in header else []
    return any(verb == b"push" and (b"pop", name) not in found for verb, name in found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

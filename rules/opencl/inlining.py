"""Prints an OpenCL source with its headers inlined: `inlining.py CLANG WORDS… -MF DEPFILE SOURCE`.

Conditions are left to the driver, whose macros are not clang's. So the headers of every branch are inlined.
"""

from __future__ import annotations

import itertools
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence

_COMMENT = r"/\*[\s\S]*?\*/|//(?:\\\r?\n|[^\n])*"
_STRING = r"""(?:"(?:\\[\s\S]|[^"\\\n])*"|'(?:\\[\s\S]|[^'\\\n])*')"""
# This matches a logical line, which comments and continuations may spread over several physical lines.
_LINE = re.compile(rf"(?:{_COMMENT}|{_STRING}|\\\r?\n|[^\n])*\n")
_NAME = r'("[^"]+"|<[^>]+>)'
# An unguarded header that includes itself is inlined at most this many times, one inside the other.
_MOST_NESTED = 8

# A place in the text is described by one number for each `#if` around it, which identifies the branch.
Branches = tuple[int, ...]


class Inliner:
    def __init__(self, words: Sequence[str], preprocessed: str) -> None:
        self._system = _values(words, "-I") + _values(words, "-isystem") + _values(words, "-idirafter")
        self._quoted = _values(words, "-iquote") + self._system
        self._by_clang = _inclusions(preprocessed)
        self._numbers = itertools.count()
        # This maps each file that has been read to the places where it has been inlined under a guard.
        self.places: dict[str, list[Branches]] = {}
        self._undefined: set[str] = set()

    def find(self, name: str, directory: str) -> str | None:
        directories = [directory, *self._quoted] if name[0] == '"' else self._system
        return next(
            filter(os.path.isfile, (os.path.join(directory, name[1:-1]) for directory in directories)), None
        )

    def text(self, path: str, branches: Branches = (), stack: tuple[str, ...] = ()) -> Iterator[str]:
        real = os.path.realpath(path)
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            lines = _LINE.findall(file.read() + "\n")
        plain = [_plain(line) for line in lines]
        places, guard, once = self.places.setdefault(real, []), _guard(plain), "#pragma once" in plain
        if once or (guard and guard not in self._undefined):
            if any(branches[: len(place)] == place for place in places):
                return
            places.append(branches)
        elif stack.count(real) == _MOST_NESTED:
            yield "#error a header includes itself too often to be embedded\n"
            return

        mark, directory = f"MCPY_ONCE_{list(self.places).index(real)}", os.path.dirname(path)
        yield f"#ifndef {mark}\n#define {mark}\n" * once + _marker(1, path)
        number = 1
        for line, plain_line in zip(lines, plain, strict=True):
            number += line.count("\n")
            directive, _, rest = plain_line.partition(" ")
            if directive.startswith(("#endif", "#el")):
                branches = branches[:-1]
            # An include guard is no branch: whichever way it goes, its contents have been seen. It ends with
            # the file.
            if directive.startswith(("#if", "#el")) and plain_line != f"#ifndef {guard}":
                branches += (next(self._numbers),)
            self._undefined.update([rest] if directive == "#undef" else [])

            named = re.match(_NAME, rest) if directive == "#include" else None
            header = self.find(named[1], directory) if named else self._by_clang.get((real, number))
            if header and directive.startswith("#include"):
                yield from self.text(header, branches, (*stack, real))
            elif directive in ("#if", "#elif") and "__has_include" in rest:
                has_include = rf"__has_include\s*\(\s*{_NAME}\s*\)"
                yield (
                    re.sub(
                        has_include,
                        lambda match: "1" if self.find(match[1], directory) else match[0],
                        plain_line,
                    )
                    + "\n"
                )
            elif plain_line != "#pragma once":
                yield line
            if plain_line.startswith(("#include", "#if", "#el", "#endif", "#pragma once")):
                yield _marker(number, path)
        yield "#endif\n" * once


def _plain(line: str) -> str:
    """Return `line` without comments or continuations, and with a directive spelled as `#NAME REST`."""
    line = re.sub(rf"({_STRING})|{_COMMENT}", lambda found: found[1] or " ", line).replace("\\\n", "")
    return re.sub(r"^#\s*(\w+)\s*", r"#\1 ", line.strip()).strip()


def _guard(plain: Sequence[str]) -> str:
    """Return the macro of an include guard that encloses the whole file, or an empty string."""
    lines = [line for line in plain if line and line != "#pragma once"]
    opening = re.fullmatch(r"#ifndef (\w+)\n#define \1\b.*", "\n".join(lines[:2]))
    depth = 0
    for index, line in enumerate(lines):
        depth += line.startswith("#if") - line.startswith("#endif")
        if depth == 0 or (depth == 1 and line.startswith("#el")):
            return opening[1] if opening and index == len(lines) - 1 else ""
    return ""


def _marker(number: int, path: str) -> str:
    name = re.sub(r'(["\\])', r"\\\1", path)
    return f'#line {number} "{name}"\n'


def _values(words: Sequence[str], flag: str) -> list[str]:
    pairs = itertools.pairwise(words)
    return [word.removeprefix(flag) or after for word, after in pairs if word.startswith(flag)]


def _inclusions(preprocessed: str) -> dict[tuple[str, int], str]:
    """Return the header that clang took for each `#include`, by the includer and the next line's number.

    This resolves an `#include` whose header is named by a macro.
    """
    found, entered = {}, []
    for number, path, step in re.findall(r'(?m)^# (\d+) "(.*)" ([12])\b', preprocessed):
        if step == "1":
            entered.append(path)
        elif entered:
            found[os.path.realpath(path), int(number)] = entered.pop()
    return found


def main(*command: str) -> int:
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode:
        return done.returncode
    inliner = Inliner(command, os.fsdecode(done.stdout))
    forced = filter(None, (inliner.find(f'"{name}"', "") for name in _values(command, "-include")))
    for path in (*forced, command[-1]):
        sys.stdout.buffer.write("".join(inliner.text(path)).encode(errors="surrogateescape"))
    with open(command[-2], "a", errors="surrogateescape") as depfile:
        for path in inliner.places:
            name = re.sub("([ #])", r"\\\1", os.path.relpath(path)).replace("$", "$$")
            depfile.write(f"header: {name}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

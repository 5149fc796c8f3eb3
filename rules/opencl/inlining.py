"""Prints a kernel with its headers in it: `inlining.py CLANG WORDS… -MF DEPFILE SOURCE`.

Conditions are left to the driver, whose macros are not clang's. So the headers of every branch are put in.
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
# A line as the preprocessor sees it: comments and continuations may take it over several.
_LINE = re.compile(rf"(?:{_COMMENT}|{_STRING}|\\\r?\n|[^\n])*\n")
_NAME = r'("[^"]+"|<[^>]+>)'
# An unguarded header that includes itself is put in this many times, one inside the other.
_MOST_NESTED = 8

# Each `#if` around a place, as a number for the branch that the place is in.
Branches = tuple[int, ...]


class Inliner:
    def __init__(self, words: Sequence[str], preprocessed: str) -> None:
        self._system = _values(words, "-I") + _values(words, "-isystem") + _values(words, "-idirafter")
        self._quoted = _values(words, "-iquote") + self._system
        self._by_clang = _inclusions(preprocessed)
        self._numbers = itertools.count()
        # For each file that has been read, the places where it has been put in under a guard.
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
        for line, output in zip(lines, plain, strict=True):
            number += line.count("\n")
            directive, _, rest = output.partition(" ")
            if directive.startswith(("#endif", "#el")):
                branches = branches[:-1]
            # A guard is no branch: whichever way it goes, what it holds has been seen. Its end is the file's.
            if directive.startswith(("#if", "#el")) and output != f"#ifndef {guard}":
                branches += (next(self._numbers),)
            self._undefined.update([rest] if directive == "#undef" else [])

            named = re.match(_NAME, rest) if directive == "#include" else None
            header = self.find(named[1], directory) if named else self._by_clang.get((real, number))
            if header and directive.startswith("#include"):
                yield from self.text(header, branches, (*stack, real))
            elif directive in ("#if", "#elif") and "__has_include" in rest:
                asking = rf"__has_include\s*\(\s*{_NAME}\s*\)"
                yield re.sub(asking, lambda m: "1" if self.find(m[1], directory) else m[0], output) + "\n"
            elif output != "#pragma once":
                yield line
            if output.startswith(("#include", "#if", "#el", "#endif", "#pragma once")):
                yield _marker(number, path)
        yield "#endif\n" * once


def _plain(line: str) -> str:
    """With no comments or continuations, and a directive as `#NAME REST`."""
    line = re.sub(rf"({_STRING})|{_COMMENT}", lambda found: found[1] or " ", line).replace("\\\n", "")
    return re.sub(r"^#\s*(\w+)\s*", r"#\1 ", line.strip()).strip()


def _guard(plain: Sequence[str]) -> str:
    """The macro of an include guard that holds all of the file."""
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
    """The header that clang took, by its includer and the line after. This serves where a macro names it."""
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

"""From the words that were written to a command, with the files and variables that those words bring."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from mcpy.base.layout import shorten
from mcpy.machine.tools import Tool
from mcpy.model.graph import Action, Command
from mcpy.packs.words import ArgFile, File, Output, Word

# Among paths that stand between NULs, each is a sign that one may not be spelled as the graph has it.
_NEEDS_SPELLING = ("\0-", "\0@", "\0.", "\0/", "\0\0", "/.", "//", "/\0")


class Spelled(NamedTuple):
    command: Command
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def action(self, role: str, title: str, at: str) -> Action:
        return Action(self.inputs, self.outputs, self.command, role, str(title), at)


def spell(
    written: Iterable[Word],
    inputs: Iterable[str] = (),
    outputs: Iterable[str] = (),
    env: Mapping[str, str] | None = None,
) -> Spelled:
    read, made = [*map(str, inputs)], [*map(str, outputs)]
    variables: dict[str, str] = {}

    def text(word: str | os.PathLike[str]) -> str:
        if type(word) is str:
            return word
        path = shorten(word)
        if isinstance(word, File):
            read.append(path)
        elif isinstance(word, Output):
            made.append(path)
        return as_argument(path)

    words: list[str] = []
    response_file = None
    for word in written:
        if isinstance(word, Tool):
            words += map(str, word.words)
            read += map(shorten, word.files)
            variables.update(word.env)
        elif isinstance(word, ArgFile):
            # A command can have one response file.
            response_file = response_file or (len(words), len(words) + len(word.words), tuple(word.opener))
            if _are_spelled_files(word.words):  # As an archive's thousands of objects are.
                paths = [*map(str, word.words)]
                words += paths
                read += paths
            else:
                words += map(text, word.words)
        else:
            words.append(text(word))
    variables.update(env or {})
    command = Command(
        tuple(words), tuple((name, str(value)) for name, value in variables.items()), response_file
    )
    return Spelled(command, tuple(dict.fromkeys(read)), tuple(dict.fromkeys(made)))


def _are_spelled_files(words: Sequence[str]) -> bool:
    if set(map(type, words)) != {File}:
        return False
    text = "\0".join(["", *words, ""])
    return not any(sign in text for sign in _NEEDS_SPELLING)


def looks_like_flag(path: str) -> bool:
    """Whether a program would take it for a flag, or for a response file."""
    return path.startswith(("-", "@"))


def as_argument(path: str) -> str:
    return "./" + path if looks_like_flag(path) else str(path)

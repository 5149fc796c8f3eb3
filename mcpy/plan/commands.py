"""Expand written words into a command, with the files and variables that those words bring."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from mcpy.base import records
from mcpy.base.layout import shorten
from mcpy.lang.dependency_order import reachable
from mcpy.machine.tools import Tool
from mcpy.model.graph import Action, Command
from mcpy.packs.command_words import ArgFile, File, Output, Word
from mcpy.plan.context import PlanContext

# In paths that are joined by NULs, each of these shows that a path may not be spelled as the graph spells it.
_NEEDS_NORMALIZING = ("\0-", "\0@", "\0.", "\0/", "\0\0", "/.", "//", "/\0")


class ExpandedCommand(NamedTuple):
    command: Command
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def action(self, role: str, title: str, at: str) -> Action:
        return Action(self.inputs, self.outputs, self.command, role, str(title), at)


def expand_command(
    written: Iterable[Word],
    inputs: Iterable[str] = (),
    outputs: Iterable[str] = (),
    env: Mapping[str, str] | None = None,
) -> ExpandedCommand:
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
            if _are_normalized_files(word.words):  # This is a shortcut for an archive's thousands of objects.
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
    return ExpandedCommand(command, tuple(dict.fromkeys(read)), tuple(dict.fromkeys(made)))


def _are_normalized_files(words: Sequence[str]) -> bool:
    if set(map(type, words)) != {File}:
        return False
    text = "\0".join(["", *words, ""])
    return not any(sign in text for sign in _NEEDS_NORMALIZING)


def looks_like_flag(path: str) -> bool:
    """Whether a program would take this path for a flag, or for a response file."""
    return path.startswith(("-", "@"))


def as_argument(path: str) -> str:
    return "./" + path if looks_like_flag(path) else str(path)


# This matches `@NAME` in a response file. The name may be in quotes.
_NESTED = re.compile(r"""(?:^|[\s,])["']?@((?<=["']@)[^"']+|"[^"]+"|'[^']+'|[^\s,]+)""")


def response_files(context: PlanContext, words: Iterable[str]) -> list[str]:
    """Return the response files that `words` name, and those that they name in turn.

    `@FILE` may be a whole word, or a part of a word between commas.
    """
    reads, generated = context.reads, context.config.dir.path + "/"

    def files(names: Iterable[str]) -> list[str]:
        # A file that an action writes is not there yet. A name with a NUL stands for each source in turn.
        paths = (shorten(name) for name in names if name and "\0" not in name)
        return [path for path in paths if path.startswith(generated) or reads.is_file(path)]

    def nested(path: str) -> list[str]:
        if path.startswith(generated):
            return []
        reads.watch(path)
        text = os.fsdecode(records.read(path) or b"")
        return files(name.strip("\"'") for name in _NESTED.findall(text))

    names = (name for word in words if "@" in word for name in _response_file_names(word))
    return reachable(files(names), nested)


def mentioned_files(context: PlanContext, words: Iterable[str], written: Collection[str]) -> list[str]:
    """Return the files that a whole word or a `--flag=FILE` names, such as a script or its settings.

    In the build directory, only files that the planner has `written` count. Others may be the action's own.
    """
    generated = context.config.dir.path + "/"
    names = (word.partition("=")[2] if word.startswith("-") else word for word in words)
    return [
        path
        for path in map(shorten, filter(None, names))
        if (path in written if path.startswith(generated) else context.reads.is_file(path))
    ]


def generated_files(context: PlanContext, words: Iterable[str], outputs: Collection[str]) -> list[str]:
    """Return the `outputs` of actions that flags name through `${gen}`, such as a version script."""
    gen = context.config.dir.gen("")
    parts = (part for word in words if gen in word for part in word.split(",") if gen in part)
    return [path for part in parts if (path := part[part.rindex(gen) :]) in outputs]


def _response_file_names(word: str) -> Iterator[str]:
    parts = [word] if word.startswith("@") else word.split(",")
    return (part[1:] for part in parts if part.startswith("@"))

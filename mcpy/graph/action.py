"""The action graph. Paths in it are spelled as `layout.shorten` spells them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from mcpy import records
from mcpy.layout import shorten, shorten_all
from mcpy.machine import Tool

# Stand for each source and object in a batch's command. No text of a user's can hold a NUL.
SOURCE = "\0source\0"
OBJECT = "\0object\0"


class File(str):
    """A path that, as a word of a command, is also an input of the action."""


class Output(str):
    """A path that, as a word of a command, is also an output of the action."""


@dataclass(frozen=True)
class ArgFile:
    """Words that move into a response file when they are long. `{}` in `opener` is that file."""

    words: Sequence[str]
    opener: tuple[str, ...] = ("@{}",)


Word = str | os.PathLike[str] | Tool | ArgFile


@dataclass(frozen=True)
class Launch:
    """The terms on which one launcher may run a compile."""

    # With a source added, this command prints a depfile. ccache needs it, to see a header that hides another.
    headers: Sequence[Word] = ()
    # Words to leave out of the compile.
    without: Sequence[str] = ()
    # Why the launcher cannot do this compile right, and a range of its versions if only those cannot.
    refusal: str = ""
    versions: str = ""


class Command(NamedTuple):
    words: tuple[str | ArgFile, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    env: tuple[tuple[str, str], ...]

    @staticmethod
    def of(
        written: Iterable[Word],
        inputs: Iterable[str] = (),
        outputs: Iterable[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Command:
        """A command, with the files and variables that its words bring."""
        read, made = list(inputs), list(outputs)
        variables: dict[str, str] = {}

        def text(word: str | os.PathLike[str]) -> str:
            if type(word) is str:
                return word
            path = shorten(word)
            if isinstance(word, (File, Output)):
                (read if isinstance(word, File) else made).append(path)
            return as_argument(path)

        words: list[str | ArgFile] = []
        for word in written:
            if isinstance(word, Tool):
                words += word.words
                read += map(shorten, word.files)
                variables.update(word.env)
            elif isinstance(word, ArgFile) and {*map(type, word.words)} == {File}:  # A list of objects.
                paths = [*map(str, shorten_all(word.words))]
                read += paths
                spelled = map(as_argument, paths) if looks_like_flag(paths) else paths
                words.append(ArgFile(tuple(spelled), word.opener))
            elif isinstance(word, ArgFile):
                words.append(ArgFile(tuple(map(text, word.words)), word.opener))
            else:
                words.append(text(word))
        variables.update(env or {})
        return Command(tuple(words), (*dict.fromkeys(read),), (*dict.fromkeys(made),), (*variables.items(),))

    def flat(self) -> list[str]:
        return [text for word in self.words for text in (word.words if isinstance(word, ArgFile) else [word])]


def looks_like_flag(paths: Iterable[str]) -> bool:
    """Whether a program would take any of them for a flag or a response file."""
    lines = "\0".join(["", *paths])
    return "\0-" in lines or "\0@" in lines


def as_argument(path: str) -> str:
    return "./" + path if looks_like_flag([path]) else str(path)


@dataclass(frozen=True)
class Action:
    role: str
    label: str
    at: str
    command: Command
    depfile: str | None = None
    # Written last, when the action has succeeded. Only the link that makes a target goes without one.
    stamp: str | None = None
    # Bytes of memory that it may take, if that should limit how many run at once.
    memory: int = 0
    # An alias for what must exist before it starts. The same action for two targets waits for the first's.
    after: str = field(default="", compare=False)
    # Warnings that mean that it has failed.
    fails_on: tuple[str, ...] = ()

    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.stamp, *self.command.outputs) if self.stamp else self.command.outputs


@dataclass(frozen=True)
class Batch:
    """One compile for each source. They share a command, so that large projects plan and load quickly."""

    rule: str
    at: str
    command: Command
    sources: tuple[str, ...]
    objects: tuple[str, ...]
    # An alias for all that must exist before any of them starts.
    after: str
    # Whether the compiler leaves `#` and `$` unescaped in its depfile.
    raw_depfile: bool
    scans: tuple[Command, ...]
    search: tuple[str, ...]
    editor: tuple[str, ...]
    memory: int
    launchers: Mapping[str, Launch]

    @cached_property
    def launchable(self) -> str:
        """Its name for a launcher, if one may run it. Unlike its place in the graph, that is stable."""
        return records.name_for((self.command.words, self.command.inputs)) if self.launchers else ""

    def fill(self, words: Iterable[str], source: str, object: str) -> list[str]:
        return [word.replace(SOURCE, source).replace(OBJECT, object) for word in words]


class Graph(NamedTuple):
    actions: Sequence[Action]
    batches: Sequence[Batch]
    # Names for sets of files, and of other aliases.
    aliases: Mapping[str, Sequence[str]]
    written: Sequence[str]

    @property
    def heaviest(self) -> int:
        """The most memory that any one command may take."""
        return max([0, *(each.memory for each in self.actions), *(each.memory for each in self.batches)])

    def listed(self) -> Iterator[dict[str, Any]]:
        """Every action, as `mcpy plan` gives it."""
        for batch in self.batches:
            words = batch.command.flat()
            for source, object in zip(batch.sources, batch.objects, strict=True):
                yield {
                    "role": "object",
                    "label": f"{batch.rule} {source}",
                    "command": batch.fill(words, source, object),
                    "inputs": [source, *batch.command.inputs],
                    "outputs": [object],
                }
        for action in self.actions:
            yield {
                "role": action.role,
                "label": action.label,
                "command": action.command.flat(),
                "inputs": list(action.command.inputs),
                "outputs": list(action.command.outputs),
            }

"""The action graph. It has one kind of edge: a compile, a link and a generator are each an `Action`.

These are named tuples because a large project makes, compares and stores them by the hundred thousand.
Paths are spelled as `layout.shorten` spells them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from mcpy.base import records
from mcpy.model.compile_options import OBJECT, SOURCE, CompileOptions, fill

Words = tuple[str, ...]
Variables = tuple[tuple[str, str], ...]


class LaunchTerms(NamedTuple):
    """The terms on which one launcher may run a command. See `mcpy.api.Launch`."""

    launcher: str
    headers: Words
    without: Words
    refusal: str
    versions: str


class Command(NamedTuple):
    words: Words
    env: Variables = ()
    # If the command is too long, `words[start:end]` move into a response file, which the opener's words
    # name with `{}`: (start, end, opener).
    response_file: tuple[int, int, Words] | None = None
    # Warnings that mean that it has failed.
    fails_on: Words = ()
    # Whether it would add to an old output, as an archiver does. That is then removed first.
    appends: bool = False
    # More commands, each with its variables, that print rules for the depfile.
    scans: tuple[tuple[Words, Variables], ...] = ()
    # Whether the tool leaves some characters unescaped in its depfile.
    raw_depfile: bool = False
    # Whether a declared action is known to give the same output whatever the dates of its inputs.
    ignores_dates: bool = False
    # The pack that compiles SOURCE with it, if it is a compile. Editors are told of those.
    rule: str = ""
    # What editors are told in place of `words`, and of SOURCE.
    editor: Words = ()
    editor_file: str = SOURCE
    # The other sources that it compiles along with SOURCE, in a unity build.
    joined: Words = ()
    # The directories where it looks for headers.
    search: Words = ()
    launchers: tuple[LaunchTerms, ...] = ()
    # A command that runs once this one has succeeded.
    then: Words = ()
    options: CompileOptions = CompileOptions()


class Action(NamedTuple):
    # These two stay first: `Graph.alike`, and the graph's record, take all the later fields together.
    inputs: Words
    outputs: Words
    command: Command
    role: str
    title: str
    # Who declared it, for errors.
    at: str
    # An alias for what must exist before it starts, although a change there is no reason to run it.
    after: str = ""
    # Where the command lists the further files that it has read.
    depfile: str = ""
    # Another such list, which mcpy reads in ninja's place, because it may name files that are gone.
    also_read: str = ""
    # A file, written by another action, that tells ninja of further inputs. Those are outputs of actions
    # whose dyndep files that action writes, or is downstream of; or they are in its `may_add`.
    dyndep: str = ""
    # Whether an output that comes out unchanged spares the actions that read it.
    restat: bool = False
    # Bytes of memory that it may take. Actions with a cost start first, and only as many as fit.
    cost: int = 0
    # A file to write once the command has succeeded. With one, the action runs through `graph/step.py`.
    stamp: str = ""
    # If it writes dyndep files: the outputs of actions with no such file that those may add as inputs.
    may_add: Words = ()

    @property
    def is_per_source(self) -> bool:
        """Whether its command has placeholders, and so serves other sources too."""
        return bool(self.command.rule) or OBJECT in self.depfile

    @property
    def generates_code(self) -> bool:
        return bool(self.command.rule) and self.role == "object"

    @property
    def makes_interface_only(self) -> bool:
        return bool(self.command.rule) and self.role != "object"

    @property
    def key(self) -> str:
        """The file that it is known by. Removing that makes it run again."""
        return self.stamp or self.outputs[0]

    @property
    def files(self) -> Words:
        """All that it writes, the key first."""
        return (self.stamp, *self.outputs) if self.stamp else self.outputs

    @property
    def label(self) -> str:
        return self.fill(self.title)

    @property
    def words(self) -> list[str]:
        return [self.fill(word) for word in self.command.words]

    @property
    def launch_name(self) -> str:
        """What the wrapper knows its command by. Unlike a place in the graph, it is stable."""
        return records.name_for((self.command.words, self.inputs[1:]))

    def for_each(self, files: Iterable[tuple[Words, Words]]) -> list[Action]:
        """One like it for each pair of inputs and outputs."""
        rest = self[2:]
        return [tuple.__new__(Action, pair + rest) for pair in files]

    def fill(self, text: str) -> str:
        return fill(text, self.inputs[0], self.outputs[0]) if "\0" in text else text


class _GraphFields(NamedTuple):
    actions: Sequence[Action] = ()
    # Names for sets of files, and of other aliases.
    aliases: Mapping[str, Sequence[str]] = {}
    # Files that the planner wrote itself.
    written: Sequence[str] = ()


class Graph(_GraphFields):
    @cached_property
    def by_key(self) -> dict[str, Action]:
        return {action.key: action for action in self.actions}

    @cached_property
    def alike(self) -> list[list[Action]]:
        """Runs of actions that differ only in their first input and their outputs, like a unit's compiles."""
        return [list(run) for _, run in groupby(self.actions, lambda action: (action[2:], action.inputs[1:]))]


def files_of(run: Sequence[Action]) -> list[str]:
    """All that a run of `Graph.alike` writes."""
    if run[0].stamp:
        return [path for action in run for path in action.files]
    return [path for action in run for path in action.outputs]

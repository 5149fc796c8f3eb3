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
    # If the command is too long, `words[start:end]` move into a response file. This is (start, end, opener),
    # where the opener's words name that file with `{}`.
    response_file: tuple[int, int, Words] | None = None
    # The command has failed if it prints any of these warnings.
    fails_on: Words = ()
    # This is true if it would add to an old output, as an archiver does. That output is then removed first.
    appends: bool = False
    # These further commands, each with its variables, print rules for the depfile.
    scans: tuple[tuple[Words, Variables], ...] = ()
    # This is true if the tool leaves some characters unescaped in its depfile.
    raw_depfile: bool = False
    # This is true if a declared action is known to give the same output whatever the dates of its inputs.
    ignores_dates: bool = False
    # For a compile, this names the pack that compiles SOURCE. Only such commands are listed for editors.
    rule: str = ""
    # Editors are told these in place of `words` and of SOURCE.
    editor: Words = ()
    editor_file: str = SOURCE
    # In a unity build, these other sources are compiled along with SOURCE.
    joined: Words = ()
    # The compiler looks for headers in these directories.
    search: Words = ()
    launchers: tuple[LaunchTerms, ...] = ()
    # This further command runs once `words` has succeeded.
    then: Words = ()
    options: CompileOptions = CompileOptions()


class Action(NamedTuple):
    # These two stay first: `Graph.similar_runs`, and the graph's record, take all the later fields together.
    inputs: Words
    outputs: Words
    command: Command
    role: str
    title: str
    # This says where the action was declared, for error messages.
    at: str
    # This alias names the files that must exist before the action starts. A change to them does not rerun it.
    after: str = ""
    # The command lists the further files that it has read in this depfile.
    depfile: str = ""
    # mcpy reads this second depfile itself, in ninja's place, because it may name files that are gone.
    also_read: str = ""
    # Another action writes this file, which tells ninja of further inputs. Each such input is either in the
    # writer's `may_add`, or an output of an action whose dyndep file the writer makes or depends on.
    dyndep: str = ""
    # If this is true, an output that comes out unchanged does not rerun the actions that read it.
    restat: bool = False
    # The action may take this many bytes of memory. Actions with a cost start first, and only as many as fit.
    cost: int = 0
    # This file is written once the command has succeeded. An action that has one runs through
    # `graph/step.py`.
    stamp: str = ""
    # A writer of dyndep files lists here the inputs that it may add from actions with no dyndep file.
    may_add: Words = ()

    @property
    def is_per_source(self) -> bool:
        """Whether the command has placeholders, and so serves other sources too."""
        return bool(self.command.rule) or OBJECT in self.depfile

    @property
    def generates_code(self) -> bool:
        return bool(self.command.rule) and self.role == "object"

    @property
    def makes_interface_only(self) -> bool:
        return bool(self.command.rule) and self.role != "object"

    @property
    def key(self) -> str:
        """Return the file that identifies this action. Removing that file makes the action run again."""
        return self.stamp or self.outputs[0]

    @property
    def files(self) -> Words:
        """Return every file that this action writes, its key first."""
        return (self.stamp, *self.outputs) if self.stamp else self.outputs

    @property
    def label(self) -> str:
        return self.fill(self.title)

    @property
    def words(self) -> list[str]:
        return [self.fill(word) for word in self.command.words]

    @property
    def launch_name(self) -> str:
        """Return the compile wrapper's name for this command. Unlike an index, it is stable."""
        return records.name_for((self.command.words, self.inputs[1:]))

    def for_each(self, files: Iterable[tuple[Words, Words]]) -> list[Action]:
        """Return a copy of this action for each pair of inputs and outputs."""
        rest = self[2:]
        return [tuple.__new__(Action, pair + rest) for pair in files]

    def fill(self, text: str) -> str:
        return fill(text, self.inputs[0], self.outputs[0]) if "\0" in text else text


class _GraphFields(NamedTuple):
    actions: Sequence[Action] = ()
    # Each alias names a set of files and other aliases.
    aliases: Mapping[str, Sequence[str]] = {}
    # The planner wrote these files itself.
    written: Sequence[str] = ()


class Graph(_GraphFields):
    @cached_property
    def by_key(self) -> dict[str, Action]:
        return {action.key: action for action in self.actions}

    @cached_property
    def similar_runs(self) -> list[list[Action]]:
        """Group adjacent actions that differ only in first input and outputs, like a unit's compiles."""
        return [list(run) for _, run in groupby(self.actions, lambda action: (action[2:], action.inputs[1:]))]


def files_of(run: Sequence[Action]) -> list[str]:
    """Return every file that one group of `Graph.similar_runs` writes."""
    if run[0].stamp:
        return [path for action in run for path in action.files]
    return [path for action in run for path in action.outputs]


def one_for_each_command(actions: Iterable[Action]) -> Iterable[Action]:
    """Return one of these compiles for each launch name."""
    return {(action.command.words, action.inputs[1:]): action for action in actions}.values()

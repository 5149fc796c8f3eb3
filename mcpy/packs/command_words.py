"""The words from which a pack, or a build program, makes a command."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mcpy.machine.tools import Tool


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


class Reuse(NamedTuple):
    """How to tell, with the preprocessor alone, that a compile would give the object that is there."""

    # Commands that write all that the compiler reads, with line markers, as `*.ii` in `unit.scratch`.
    passes: Sequence[Sequence[Word]]
    # The compile's words that reach the object only through that text, or not at all.
    uncounted: Sequence[str] = ()
    # What of the sources can reach the object: `tokens`, `positions` too, all the `text`, or `dates` as well.
    precision: Literal["tokens", "positions", "text", "dates"] = "text"
    # If the text has one of these names, positions count as well as tokens.
    positional: Sequence[str] = ()
    # Words with which the compile leaves the same text as `OBJECT.*.ii`, and so needs no passes. All else
    # that it leaves as `OBJECT.*` is deleted, unless that ends in `.o`, `.d` or `.json`.
    keep: Sequence[str] = ()
    # Matches the start of each pragma that is known to define no macro, and to make no comment count.
    plain_pragmas: str = ""


class Modules(NamedTuple):
    """How a compile provides and imports modules.

    An importer reads each module's *interface file*, which the module's compile writes. mcpy gives those
    files their places, and lists them for each source in `unit.module_map`.
    """

    # Writes what `unit.source` provides and imports to `unit.object`, in P1689's format, and `unit.depfile`.
    scan: Sequence[Word]
    # Writes the interface file, which is `unit.object`, and `unit.depfile`. It generates no code.
    # Only an importer of another `dialect` needs it.
    interface_only: Sequence[Word] = ()
    # The flags on which a module and its importer must agree. mcpy appends them to the commands here.
    dialect: Sequence[str] = ()
    # The map's lines, with `{name}` and `{file}`: for the source's own module, and for each that it needs.
    provides: str = "{name} {file}"
    imports: str = "{name} {file}"
    # Matches the parts of an interface file that say when it was made.
    dates: str = ""
    # The sources of the compiler's own modules, by name. Each may import those before it.
    standard: Mapping[str, str] = {}
    # As `interface_only`, for those; and what editors are told in its place.
    standard_command: Sequence[Word] = ()
    standard_editor: Sequence[str] = ()
    # What to do about a module that nothing provides, by its name.
    help: Mapping[str, str] = {}
    # What to do about one that a source seems to declare, although its scan says otherwise. It has `{name}`.
    unseen: str = ""
    # The interface file is a zip archive. `mcpy install` unpacks it into `include`, and installs no source.
    zipped: bool = False

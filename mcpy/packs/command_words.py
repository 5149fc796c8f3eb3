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
    # These words are left out of the compile.
    without: Sequence[str] = ()
    # `refusal` says why the launcher cannot do this compile right. `versions` limits that to a range of them.
    refusal: str = ""
    versions: str = ""


class Reuse(NamedTuple):
    """The way to tell, with the preprocessor alone, that a compile would reproduce its existing object."""

    # These commands write all that the compiler reads, with line markers, as `*.ii` in `unit.scratch`.
    passes: Sequence[Sequence[Word]]
    # These words of the compile reach the object only through that text, or not at all.
    uncounted: Sequence[str] = ()
    # This says how much of the sources can reach the object: the `tokens`, their `positions` too, all the
    # `text`, or the files' `dates` as well.
    precision: Literal["tokens", "positions", "text", "dates"] = "text"
    # If the text has one of these names, positions count as well as tokens.
    positional: Sequence[str] = ()
    # With these words, the compile itself leaves the same text as `OBJECT.*.ii`, and so needs no passes. Any
    # other `OBJECT.*` that it leaves is deleted, unless that ends in `.o`, `.d` or `.json`.
    keep: Sequence[str] = ()
    # This matches the start of each pragma that is known to define no macro, and to make no comment count.
    plain_pragmas: str = ""


class Precompile(NamedTuple):
    """The way to precompile the outside headers that a source includes first.

    It needs a `Reuse` with one pass, which keeps the macros' definitions in its text. In these words
    `unit.source` is a file of `#include` lines, and `unit.object` is that name with `.gch` added.
    """

    make: Sequence[Word]
    # These words are appended to the compile. They must change nothing in its object.
    use: Sequence[str]
    # With a file of the headers' preprocessed text appended, this command fails if they must stay text.
    vet: Sequence[Word]


class Modules(NamedTuple):
    """The way in which a compile provides and imports modules.

    An importer reads each module's *interface file*, which the module's compile writes. mcpy chooses the
    paths of those files, and lists them for each source in `unit.module_map`.
    """

    # This command writes what `unit.source` provides and imports to `unit.object`, in P1689's format. It also
    # writes `unit.depfile`.
    scan: Sequence[Word]
    # This command writes the interface file, as `unit.object`, and `unit.depfile`. It generates no code. Only
    # an importer of another `dialect` needs it.
    interface_only: Sequence[Word] = ()
    # A module and its importer must agree on these flags. mcpy appends them to the commands here.
    dialect: Sequence[str] = ()
    # These are the module map's lines, with `{name}` and `{file}`: for the source's own module, and for each
    # module that it needs.
    provides: str = "{name} {file}"
    imports: str = "{name} {file}"
    # This pattern matches the parts of an interface file that say when it was made.
    dates: str = ""
    # These are the sources of the compiler's own modules, by name. Each may import those before it.
    standard: Mapping[str, str] = {}
    # `standard_command` is the `interface_only` for those modules. Editors are told `standard_editor`.
    standard_command: Sequence[Word] = ()
    standard_editor: Sequence[str] = ()
    # This maps a module's name to the help to give if nothing provides it.
    help: Mapping[str, str] = {}
    # This is the help, with `{name}`, for a module that a source seems to declare but its scan does not list.
    unseen: str = ""
    # If this is true, the interface file is a zip archive. `mcpy install` unpacks it into `include`, and
    # installs no source.
    zipped: bool = False

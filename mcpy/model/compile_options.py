"""The options that a pack gives a compile, in the form that the graph stores and the compile wrapper reads.

The wrapper starts once for each compile, so this module imports nearly nothing. To add an option, give it a
keyword in `packs/pack.py`, a field with a default here, a line in `plan/pack_context.py`, and its use.
"""

from mcpy.base.values import ComparableValue

# In an action's command, title and depfiles, these stand for its first input and its first output. Many
# actions can therefore share one command. A user's text cannot hold a NUL, so it never clashes with them.
SOURCE = "\0source\0"
OBJECT = "\0object\0"
# Appended to an object's name, these name its compile's interface file and its map of modules.
INTERFACE, MODULE_MAP = ".bmi", ".modules"


class ReuseOptions(ComparableValue):
    """The options for telling that a compile would reproduce its existing object. See `mcpy.api.Reuse`."""

    passes: tuple[tuple[str, ...], ...]
    uncounted: tuple[str, ...]
    precision: str
    positional: tuple[str, ...]
    keep: tuple[str, ...]
    plain_pragmas: str


class InterfaceOptions(ComparableValue):
    """The interface file, in which a compile describes its module to importers."""

    file: str
    # `mcpy.api.Modules` describes this field.
    dates: str
    # This is true if the file depends on no project, so that one copy in the user's store serves all.
    is_shared: bool = False


class PchOptions(ComparableValue):
    """The commands for an automatic precompiled header. See `mcpy.api.Precompile`."""

    make: tuple[str, ...]
    use: tuple[str, ...]
    vet: tuple[str, ...]


class CompileOptions(ComparableValue):
    reuse: ReuseOptions | None = None
    # This is a flag with `{}` for a number of threads, and the most that the compiler can use. The flag
    # changes no output.
    threads: tuple[str, int] | None = None
    # With the compile's command added, this command prints the steps that may run in its place.
    steps: tuple[str, ...] = ()
    pch: PchOptions | None = None
    # Only a compile that may provide a module has an interface file.
    interface: InterfaceOptions | None = None


def fill(text: str, source: str, object: str) -> str:
    """Replace the placeholders in a word of a command."""
    return text.replace(SOURCE, source).replace(OBJECT, object)

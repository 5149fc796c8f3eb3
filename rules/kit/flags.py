"""Reads a user's flags as gcc and clang do, to find the dependencies that no tool reports."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from mcpy.api import Context, Probe, Unit, Word

_SEARCH = ("-I", "-iquote", "-isystem", "-idirafter", "--include-directory=", "--embed-dir=")
# Each of these flags names a file that the driver or the compiler reads, but leaves out of the depfile.
_READS = ("-specs", "--specs", "--config", "-include-pch", "-fmodule-file=")
# Any other flag whose value is a file is assumed to read that file, except these, which write it or only name
# it.
_READS_NOTHING = (
    *(
        "-D",
        "-U",
        "-I",
        "-L",
        "-Wl,",
        "-Wa,--MD,",
        "-Wa,-a",
        "-Map",
        "--Map",
        "--dependency-file",
        "--out-implib",
    ),
    *("-fopt-info", "-fdump", "-ftime-trace", "-foptimization-record-file", "-fproc-stat", "-fdiagnostics"),
    *("-fprofile-generate", "-fprofile-instr-generate", "-fprofile-note", "-fmodule-output", "-fdeps"),
    *("-frandom-seed", "-ffile-prefix-map", "-fmacro-prefix-map", "-fdebug-prefix-map", "-std=", "-cuid="),
)
# These flags would move the depfile, or leave system headers out of it.
_DEPFILE = ("-MD", "-MMD", "-MP", "--write-dependencies", "--write-user-dependencies")
_DEPFILE_WITH_VALUE = ("-MF", "-Wp,-MD,", "-Wp,-MMD,")
_MAY_BE_DEPFILE = (*_DEPFILE, *_DEPFILE_WITH_VALUE, "@")
_PASSES_ON = ("-Xarch_host", "-Xarch_device", "-Xcompiler", "-Xpreprocessor")


def values(words: Sequence[str], *flags: str) -> list[str]:
    """Return the value of each use of `flags`: joined to the flag, after `=`, or as the next word."""
    pairs = zip(words, [*words[1:], ""], strict=False)
    return [
        word[len(flag) :].removeprefix("=") or after
        for word, after in pairs
        if word.startswith(flags)
        for flag in flags
        if word.startswith(flag)
    ]


def expanded(ctx: Context, words: Sequence[Word], within: tuple[str, ...] = ()) -> list[str]:
    """Return the strings among `words`, with each `@FILE` replaced by the words in that response file.

    A file that the build makes is not read.
    """
    found = []
    for word in (word for word in words if isinstance(word, str)):
        path = os.path.abspath(word[1:]) if word.startswith("@") and Unit.object not in word else ""
        if path and path not in within and _is_outside_file(ctx, path):
            found += expanded(ctx, _split(text_of(ctx, path)), (*within, path))
        else:
            found.append(word)
    return found


def text_of(ctx: Probe, path: str) -> str:
    """Watch a file of flags or file names, and return its text. Like arguments, it need not be UTF-8."""
    ctx.watch(path)
    return os.fsdecode(Path(path).read_bytes())


def searched(words: Sequence[str]) -> list[str]:
    """Return the directories that the flags in `words` add to the header search path."""
    # A forced header is first looked for in the working directory.
    forced = (name for name in values(words, "-include", "-imacros") if not os.path.isabs(name))
    return [*values(words, *_SEARCH), *(["."] if not all(map(os.path.exists, forced)) else [])]


def files_read(ctx: Context, words: Sequence[str]) -> list[str]:
    """Return the files that `words` name and no depfile lists, such as specs, plugins and profiles."""
    # A module's file may be given as `NAME=FILE`.
    names = [name for value in values(words, *_READS) for name in (value, value.partition("=")[2]) if name]
    others = (
        word for word in words if word[:1] == "-" and "=" in word and not word.startswith(_READS_NOTHING)
    )
    names += [
        name for word in others for name in (word.partition("=")[2], *re.split("[=,]", word)[1:]) if name
    ]
    names = [name for name in dict.fromkeys(names) if "\0" not in name]
    # In a directory of profiles, gcc reads a file named after each object, and clang reads a default file.
    directories = [os.path.abspath(name) for name in values(words, "-fprofile-use=")]
    profiles = [
        str(path) for directory in directories for path in ctx.glob("**/*.{gcda,profdata}", directory)
    ]
    return [path for path in map(os.path.abspath, (*names, *profiles)) if _is_outside_file(ctx, path)]


def without_depfile_flags(ctx: Context, words: Sequence[Word]) -> list[Word]:
    """Return `words` without the flags that ask for a depfile.

    mcpy asks for a depfile itself, and flags that were pasted from a Makefile would spoil it.
    """
    if not any(isinstance(word, str) and word.startswith(_MAY_BE_DEPFILE) for word in words):
        return list(words)
    kept: list[Word] = []
    remaining = iter(words)
    for word in remaining:
        if not isinstance(word, str):
            kept.append(word)
        elif _is_depfile_flag(word):
            if word == "-MF":
                next(remaining, None)
            if kept and kept[-1] in _PASSES_ON:
                kept.pop()
        elif word.startswith("@") and any(map(_is_depfile_flag, inside := expanded(ctx, [word]))):
            kept += without_depfile_flags(ctx, [nested for nested in inside if nested != word])
        else:
            kept.append(word)
    return kept


def _is_outside_file(ctx: Context, path: str) -> bool:
    """Whether `path` is an existing file outside the build directory.

    The build's own files are left out, because their placeholders make them inputs before they exist.
    """
    return not path.startswith(f"{ctx.build_dir}/") and ctx.exists(path) and os.path.isfile(path)


def _is_depfile_flag(word: str) -> bool:
    return word in _DEPFILE or word.startswith(_DEPFILE_WITH_VALUE)


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:  # A compiler lets an open quote run to the end of the file.
        return text.split()

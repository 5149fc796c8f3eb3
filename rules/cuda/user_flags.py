"""Reads and adjusts the flags that users write for a CUDA compile."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from mcpy.api import Probe
from mcpy_rules.kit.flags import searched as searched_by_host
from mcpy_rules.kit.flags import text_of, values

from . import escapes

_DEPFILE_SWITCH = re.compile(
    r"-MM?D|-MP|--generate-(nonsystem-)?dependencies-with-compile|--generate-dependency-targets"
    r"|-M[FTQ].+|--dependency-(output|target-name)=.*"
)
_DEPFILE_OPTION = ("-MF", "-MT", "-MQ", "--dependency-output", "--dependency-target-name")
# nvcc, ptxas and nvlink take lists of options files. The host compiler takes `@file` and `-specs=file`.
_OPTIONS_FILES = re.compile(r"(?:^|[\0=,])(?:--options-file|-optf)[\0=,]([^\0]+)")
_HOST_FILE = re.compile(r"(?:^|[\0=,])(?:@|--?specs=(?=[^\0,]*/))([^\0,]+)")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_RDC = re.compile(
    r"(?:^| )(?:(?:-rdc|--relocatable-device-code)[ =]true|-dc|--device-c|-f(?:gpu|cuda)-rdc)\b"
)


def ask_for_rdc(flags: Iterable[str]) -> bool:
    return bool(_RDC.search(" ".join(flags)))


def without_depfile(flags: Iterable[str]) -> list[str]:
    """Return `flags` without those that ask for a depfile.

    mcpy asks for a depfile itself. A second request would move it, or leave system headers out.
    """
    kept, words = [], iter(flags)
    for word in words:
        if word in _DEPFILE_OPTION:
            next(words, None)
        elif not _DEPFILE_SWITCH.fullmatch(word):
            kept.append(word)
    return kept


def for_nvcc(flags: Iterable[str]) -> list[str]:
    """Return a host compiler's preprocessor flags in the form that nvcc needs."""
    result, words = [], iter(flags)
    for word in words:
        # `-include` goes to nvcc itself. The host compiler also compiles the preprocessed text, and would
        # include the file a second time.
        result += [word, next(words, "")] if word == "-include" else escapes.to_host([word])
    return result


def searched(flags: Sequence[str]) -> list[str]:
    """Return the directories that `flags` add to the header search. nvcc's flags take lists with commas."""
    lists = [*searched_by_host(flags), *values(flags, "--include-path", "--system-include")]
    return [directory for joined in lists for directory in joined.split(",")]


def options_files(ctx: Probe, flags: Sequence[str]) -> tuple[str, ...]:
    """Return the options files that `flags` name, to any depth. No depfile lists these files."""
    found = list(dict.fromkeys(_named_files(flags)))
    for path in found:
        if ctx.exists(os.path.abspath(path)):
            words = split(text_of(ctx, os.path.abspath(path)))
            found += [name for name in dict.fromkeys(_named_files(words)) if name not in found]
    return tuple(found)


def split(text: str) -> list[str]:
    """Split `text` into words, and remove their quotes. Unlike a shell, this accepts an unclosed quote."""
    return [re.sub(r"""(["'])(.*?)\1""", r"\2", word) for word in _WORD.findall(text)]


def _named_files(flags: Sequence[str]) -> Iterator[str]:
    text = "\0".join(flag for flag in flags if not flag.startswith("-D"))
    for names in _OPTIONS_FILES.findall(text):
        yield from (name for name in names.split(",") if name and not name.startswith("-"))
    yield from _HOST_FILE.findall(text)

"""What mcpy must know of the flags that users write for a CUDA compile."""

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
    """mcpy asks for a depfile itself. A second request would move it, or leave system headers out."""
    kept, words = [], iter(flags)
    for word in words:
        if word in _DEPFILE_OPTION:
            next(words, None)
        elif not _DEPFILE_SWITCH.fullmatch(word):
            kept.append(word)
    return kept


def for_nvcc(flags: Iterable[str]) -> list[str]:
    """A host compiler's preprocessor flags, as nvcc must be given them."""
    result, words = [], iter(flags)
    for word in words:
        # The host compiler also compiles the preprocessed text, and would include the file a second time.
        result += [word, next(words, "")] if word == "-include" else escapes.to_host([word])
    return result


def searched(flags: Sequence[str]) -> list[str]:
    """The directories that they add to the search for headers. nvcc's own flags take lists."""
    lists = [*searched_by_host(flags), *values(flags, "--include-path", "--system-include")]
    return [directory for joined in lists for directory in joined.split(",")]


def options_files(ctx: Probe, flags: Sequence[str]) -> tuple[str, ...]:
    """The files that more flags are read from, to any depth. No depfile lists them."""
    found = list(dict.fromkeys(_named(flags)))
    for path in found:
        if ctx.exists(os.path.abspath(path)):
            words = split(text_of(ctx, os.path.abspath(path)))
            found += [name for name in dict.fromkeys(_named(words)) if name not in found]
    return tuple(found)


def split(text: str) -> list[str]:
    """Words, less their quotes. Unlike a shell, it takes a quote that is never closed."""
    return [re.sub(r"""(["'])(.*?)\1""", r"\2", word) for word in _WORD.findall(text)]


def _named(flags: Sequence[str]) -> Iterator[str]:
    text = "\0".join(flag for flag in flags if not flag.startswith("-D"))
    for names in _OPTIONS_FILES.findall(text):
        yield from (name for name in names.split(",") if name and not name.startswith("-"))
    yield from _HOST_FILE.findall(text)

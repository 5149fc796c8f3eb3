"""Translates a compiler's flags, so that clang-tidy reads the same source and the same headers."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

# A flag is an option with its value, if any.
Flag = tuple[str, ...]

# These flags bring in the source's own headers and macros. Every compiler takes them.
_PREPROCESSING = re.compile(r"-([DUI]|isystem|iquote|idirafter|include|imacros)")
_TAKES_VALUE = re.compile(r"-(X[^=]*|mllvm)")
# clang has these headers too, and would go on from its own copies to gcc's, which only gcc can read.
_STANDARD_HEADERS = re.compile(r"(std.*|limits|float|inttypes|tgmath|unwind)\.h")


def run(words: Iterable[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        list(words), capture_output=True, errors="surrogateescape", env={**os.environ, "LC_ALL": "C"}
    )


def split(words: Iterable[str]) -> tuple[list[str], list[Flag]]:
    """Split `words` into the preprocessor's flags, as plain words, and all other flags."""
    found: list[Flag] = []
    for word in words:
        if found and len(found[-1]) == 1 and (word[:1] != "-" or _TAKES_VALUE.fullmatch(found[-1][0])):
            found[-1] += (word,)
        else:
            found.append((word,))
    # Some `-M` flags would write depfiles into the project.
    found = [flag for flag in found if not flag[0].startswith("-M")]
    others = [flag for flag in found if not _PREPROCESSING.match(flag[0])]
    return joined(flag for flag in found if _PREPROCESSING.match(flag[0])), others


def joined(flags: Iterable[Flag]) -> list[str]:
    return [word for flag in flags for word in flag]


def accepted(flags: Sequence[Flag], complaints: Callable[[list[str]], set[str]]) -> list[Flag]:
    """Return the `flags` that a compiler accepts. `complaints` gives its errors for a list of words."""
    kept = list(flags)
    while errors := complaints(joined(kept)):
        candidates = [flag for flag in kept if flag[0] != "-x"]
        refused = [flag for flag in candidates if any(f"'{' '.join(flag)}'" in error for error in errors)]
        # If no error names a flag, look for a flag whose removal makes an error go away.
        for flag in () if refused else reversed(candidates):
            if errors - complaints(joined(other for other in kept if other != flag)):
                refused = [flag]
                break
        if not refused:
            break
        kept = [flag for flag in kept if flag not in refused]
    return kept


def headers(
    program: Sequence[str], flags: Sequence[Flag], empty: Path, links: Path, *, is_host: bool
) -> list[str]:
    """Return the flags that lead clang to the headers that the compiler `program` finds by itself.

    `empty` is an empty source to try the compiler on. The headers that come with the compiler, such as omp.h,
    are reached through symbolic links in the directory `links`.
    """
    if not os.path.isabs(program[0]):  # Such a program is only a name for editors, and is never run.
        return []
    output = run([*program, *joined(flags), "-E", "-v", str(empty), "-o", f"{empty}.i"]).stderr
    # A device compiler runs its host pass last.
    lists = re.findall(r"(?s)<\.\.\.> search starts here:\n(.*?)End of search list", output)
    if not lists:
        return []
    places = [os.path.realpath(line.strip()) for line in lists[-1].splitlines()]
    own = os.path.realpath(run([*program, "-print-file-name=include"]).stdout.strip())
    # Some builds of gcc keep their C++ library under the compiler's own directory too.
    is_own = [place.startswith(own) and not place.startswith(f"{own}/c++") for place in places]
    # The C++ library comes before the compiler's headers. With device code, clang has wrappers before both.
    first = is_own.index(True) if is_host and any(is_own) else 0
    words = ["-nostdlibinc", *(f"--target={name}" for name in re.findall(r"(?m)^Target: (\S+)", output)[:1])]
    words = words if is_host else []
    for number, place in enumerate(places):
        words += [] if is_own[number] else ["-isystem" if number < first else "-idirafter", place]
    return [*words, "-idirafter", str(_linked(own, links))] if any(is_own) else words


def _linked(directory: str, links: Path) -> Path:
    """Mirror the headers of `directory` under `links`, and return the mirror's path.

    That path is `links` followed by the real path, so removing the prefix corrects a depfile.
    """
    (place := Path(f"{links}{directory}")).mkdir(parents=True, exist_ok=True)
    for name in set(os.listdir(directory)) - set(os.listdir(place)):
        if not _STANDARD_HEADERS.fullmatch(name):
            with contextlib.suppress(FileExistsError):  # Another source's process was quicker.
                (place / name).symlink_to(f"{directory}/{name}")
    return place

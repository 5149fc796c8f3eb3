"""Drops the harmful repeats from the link flags of pkg-config modules that require a common module.

Most flags may be repeated, and archives that need each other must be. But a linker takes in an object, a
script or a whole archive each time that it is named. Asking pkg-config about all the modules at once is no
cure: pkgconf then drops repeated flags, even those that open and close a group.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from mcpy.platform import libraries

# This prefix starts a word that holds several arguments for the linker, between commas.
_FOR_LINKER = libraries.joined_flag("-Xlinker", "")
# This matches a word that has both a flag and its value.
_WITH_VALUE = re.compile(rf"(?:(?:{_FOR_LINKER})?-[\w-]+[=,]|-T)([^,]+)")


def without_repeats(words: Sequence[str], reach: Mapping[str, str]) -> list[str]:
    """Return `words` with only the last mention of each object, script and whole archive.

    The last mention stays because its needs follow it. `reach` maps each `-l` flag to the file that it
    selects.
    """
    split = [word.split(",")[1:] if word.startswith(_FOR_LINKER) else [word] for word in words]
    whole = dict(_in_whole_archives(split))
    last_whole = {reach.get(name, name): place for place, name in whole.items()}
    last = {word: number for number, word in enumerate(words)}

    def is_kept(place: tuple[int, int], name: str) -> bool:
        file = reach.get(name, name)
        # An archive's members would clash with themselves even if only one mention took all of them.
        return last_whole.get(file, place) == place or not (place in whole or libraries.is_static(file))

    kept = []
    for number, (word, parts) in enumerate(zip(words, split, strict=True)):
        left = [part for index, part in enumerate(parts) if is_kept((number, index), part)]
        if left and (last[word] == number or not _names_object_or_script(word)):
            kept.append(word if left == parts else _FOR_LINKER + ",".join(left))
    return kept


def _in_whole_archives(split: Sequence[Sequence[str]]) -> Iterator[tuple[tuple[int, int], str]]:
    """Yield each library that the linker takes whole, as ((word's index, index in that word), library)."""
    states = [False]
    for number, parts in enumerate(split):
        for index, part in enumerate(parts):
            option = part.lstrip("-")
            if option in ("whole-archive", "no-whole-archive"):
                states[-1] = option == "whole-archive"
            elif option == "push-state":
                states.append(states[-1])
            elif option == "pop-state":
                states = states[:-1] or states
            elif states[-1] and (part.startswith("-l") or libraries.is_static(part)):
                yield (number, index), part


def _names_object_or_script(word: str) -> bool:
    if found := _WITH_VALUE.fullmatch(word):
        return os.path.isfile(found[1]) and not libraries.is_library(found[1])
    return word.endswith(".o") and not word.startswith("-")

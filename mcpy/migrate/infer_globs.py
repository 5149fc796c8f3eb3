"""Inferring a few globs that match exactly a given list of files."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection

from mcpy.base.reads import Reads
from mcpy.lang import globs

_MAX_BRACES_LENGTH = 60


def cover(paths: Collection[str], reads: Reads) -> list[str]:
    """Return globs that match exactly `paths`. Exclusions come last."""
    left = {path for path in paths if globs.is_literal(path) and "," not in path}
    found, excluded = [path for path in paths if path not in left], list[str]()
    for extension in sorted({os.path.splitext(path)[1] for path in left}):
        own = {path for path in left if os.path.splitext(path)[1] == extension}
        tops = {path[:end] for path in own for end, character in enumerate(path) if character == "/"}
        for pattern in [
            *(f"{top}/**/*{extension}" for top in sorted(tops, key=len) if top.split("/")[-1] != ".."),
            *(os.path.join(top, f"*{extension}") for top in sorted({*map(os.path.dirname, own)})),
        ]:
            inside = {path for path in own if path.startswith(pattern.partition("*")[0])}
            if len(inside) < 2 or ("**" in pattern and len({*map(os.path.dirname, inside)}) < 2):
                continue
            if "**" in pattern and os.path.commonpath(inside) != pattern.partition("/**")[0]:
                continue
            matched = set(globs.find(pattern, ".", reads))
            taken, others = matched & own, matched - set(paths)
            if len(taken) > 1 and len(others) * 3 <= len(taken):
                found.append(pattern)
                excluded += others
                own -= taken
        found += _by_name(own, reads)
    return [*_merge_extensions(sorted(found)), *(f"!{text}" for text in _by_name(set(excluded), reads))]


def _by_name(paths: set[str], reads: Reads) -> list[str]:
    """Return patterns for exactly `paths`. Files that alone start with one word get a `dir/word-*.c`."""
    starts = (
        re.fullmatch(r"((?:.*/)?[^-_/]+[-_])[^/]*(\.\w+)", path) for path in paths if globs.is_literal(path)
    )
    counts = Counter(f"{found[1]}*{found[2]}" for found in starts if found)
    matches = {
        pattern: set(globs.find(pattern, ".", reads)) for pattern, count in counts.items() if count > 2
    }
    patterns = sorted(pattern for pattern, matched in matches.items() if matched <= paths)
    return [*patterns, *_in_braces(paths.difference(*map(matches.__getitem__, patterns)))]


def _in_braces(paths: Collection[str]) -> list[str]:
    """Return patterns such as `dir/{a,b}.c` for `paths`, each of a readable length."""
    rows: dict[tuple[str, str], list[list[str]]] = defaultdict(lambda: [[]])
    odd = [path for path in paths if not globs.is_literal(path) or "," in path]
    for directory, name in map(os.path.split, sorted(set(paths) - set(odd))):
        stem, extension = os.path.splitext(name)
        if len(",".join([*(own := rows[directory, extension])[-1], stem])) > _MAX_BRACES_LENGTH and own[-1]:
            own.append([])
        own[-1].append(stem)
    named = [
        os.path.join(directory, _choice(row) + end) for (directory, end), own in rows.items() for row in own
    ]
    return [*named, *odd]


def _merge_extensions(patterns: list[str]) -> list[str]:
    """Return `patterns`, with those that differ only in their extension merged into one."""
    ends: dict[str, list[str]] = defaultdict(list)
    for pattern in patterns:
        start, _, end = pattern.rpartition(".")
        ends[f"{start}." if start.endswith("*") else pattern].append(end if start.endswith("*") else "")
    return [start + _choice(own) for start, own in ends.items()]


def _choice(texts: list[str]) -> str:
    return texts[0] if len(texts) == 1 else "{" + ",".join(texts) + "}"

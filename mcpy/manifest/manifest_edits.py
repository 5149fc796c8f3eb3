"""Edits a manifest, keeping its comments, its layout, and whatever the user has saved in it meanwhile."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from pathlib import Path

import tomli
import tomlkit

from mcpy.base import records
from mcpy.base.reads import Reads
from mcpy.manifest.node import read_toml

Change = Callable[[tomlkit.TOMLDocument], object]


def changed(path: str, change: Change) -> bytes:
    """Read a manifest afresh, and return its text with `change` applied."""
    read_toml(path, Reads())
    text = Path(path).read_bytes().decode("utf-8")
    byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
    # tomlkit ends the lines that it adds with a line feed alone.
    ending = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
    old = text.removeprefix(byte_order_mark).replace(ending, "\n")
    change(document := tomlkit.parse(old))
    new = tomlkit.dumps(document)
    mended = _with_comments_in_place(old, new)
    return (byte_order_mark + (mended if _mean_the_same(mended, new) else new).replace("\n", ending)).encode()


def save(path: str, change: Change) -> None:
    records.write_users_file(path, changed(path, change))


def _with_comments_in_place(old: str, new: str) -> str:
    """Put back the comments above a table, which tomlkit takes for the end of the table before."""
    before, after = old.split("\n"), new.split("\n")
    lines: list[str] = []
    for kind, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, before, after, False
    ).get_opcodes():
        added, place = after[new_start:new_end], len(lines)
        if kind == "insert" and place and _is_comment(lines[-1]) and _leads_to_table(before[start:]):
            while place and _is_comment(lines[place - 1]):
                place -= 1
            while place and not lines[place - 1].strip():
                place -= 1
            added = "\n".join(added).rstrip("\n").split("\n")
        lines[place:place] = added
        if kind != "equal":
            lines += [line for line in before[start:end] if _is_comment(line) and line not in added]
    return "\n".join(lines)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _leads_to_table(lines: list[str]) -> bool:
    return next((line for line in lines if not _is_comment(line)), "").lstrip().startswith("[")


def _mean_the_same(one: str, other: str) -> bool:
    """Whether two texts parse to the same TOML. A line of a long string can look like a comment."""
    try:
        return tomli.loads(one) == tomli.loads(other)
    except tomli.TOMLDecodeError:
        return False

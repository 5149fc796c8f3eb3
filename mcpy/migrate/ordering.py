"""Telling the settings whose order counts: flags that act on each other, and directories with namesakes."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Sequence

from mcpy.install.headers import NO_HEADER
from mcpy.packs.hook_results import Setting

# The flags of each of these groups act on each other. Any other flag only overrides its own opposite.
_GROUPS = {
    "machine": r"-m.*",
    # Names do not tell which of these override each other: `-fsigned-char` undoes `-funsigned-char`.
    "code": r"-f.*|-Ofast",
    "forced headers": r"-include.*|-imacros.*",
    "directories": r"-i(quote|dirafter).*|-L.*",
}


def group_of(setting: Setting) -> tuple[str, str] | None:
    """Return what the flags that act on this one have in common, or None if it is no flag."""
    key, value = setting
    if not isinstance(value, tuple) or not key.endswith("flags"):
        return None
    named = next((name for name, pattern in _GROUPS.items() if re.fullmatch(pattern, value[0])), "")
    # A flag such as `-Xlinker` only passes the next word on.
    flag = value[-1] if value[0].startswith("-X") else value[0]
    return key, named or re.sub(r"^-[DU]|(?<=^-[fW])no-|=.*", "", flag)


def must_follow(setting: Setting, settings: Sequence[Setting], ordered: Collection[Setting]) -> list[Setting]:
    """Return those of `settings` that come before `setting`, and must. Only `ordered` directories count."""
    earlier = settings[: settings.index(setting)] if setting in settings else ()
    if setting in ordered:
        return [other for other in earlier if other in ordered]
    group = group_of(setting)
    return [other for other in earlier if group and group_of(other) == group]


class Namesakes:
    """Finds the directories in which one `#include` would find different files."""

    def __init__(self, suffixes: Collection[str]) -> None:
        self._suffixes = {*suffixes, ""}
        self.share_a_name = functools.cache(self._share_a_name)

    def _share_a_name(self, one: str, other: str) -> bool:
        if not os.path.isdir(one) or not os.path.isdir(other) or os.path.samefile(one, other):
            return False
        for name in (name for name in set(os.listdir(one)) & set(os.listdir(other)) if name[0] != "."):
            first, second = f"{one}/{name}", f"{other}/{name}"
            if os.path.isfile(first) and os.path.isfile(second):
                is_header = os.path.splitext(name)[1] in self._suffixes and not NO_HEADER.fullmatch(name)
                if is_header and not os.path.samefile(first, second):
                    return True
            elif not (os.path.islink(first) and os.path.islink(second)) and self.share_a_name(first, second):
                return True
        return False

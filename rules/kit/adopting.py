"""Turns another build's compile command, in gcc's spelling, into the settings of a manifest."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from mcpy.api import Adopted, Setting

_WITH_VALUE = (
    *("-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-isysroot", "-target"),
    *("-x", "-o", "-MF", "-MT", "-MQ", "-mllvm", "--param", "-L", "-T", "-u", "-z", "-e"),
)
# The build tool decides these flags itself, or adds them to keep track of files.
_NOT_SETTINGS = (
    "-c",
    "-o",
    "-x",
    "-MD",
    "-MMD",
    "-MP",
    "-MF",
    "-MT",
    "-MQ",
)
_PIC = ("-fPIC", "-fpic")
_FOR_PROGRAMS = ("-fPIE", "-fpie")
_BOOKKEEPING = (
    "-Wa,--MD,",
    "-frandom-seed=",
    "-fno-canonical-system-headers",
    "-cuid=",
    "-fdiagnostics-color",
)


def options(words: Sequence[str], with_value: Collection[str] = ()) -> list[tuple[str, ...]]:
    """Group each flag with the word that is its value. `with_value` names more flags that take a value."""
    found, rest = list[tuple[str, ...]](), iter(words)
    for word in rest:
        takes_value = (
            word in _WITH_VALUE or word in with_value or (word.startswith("-X") and not {"=", ","} & {*word})
        )
        found.append((word, next(rest, "")) if takes_value else (word,))
    return found


def compile(rule: str, key: str, words: Sequence[str], with_value: Collection[str] = ()) -> Adopted:
    """Return the manifest settings for a whole compile command, for the pack named `rule`.

    Flags other than defines and include directories go under the manifest key `key`. Of flags that override
    each other, only the one that counts is kept.
    """
    settings: list[Setting] = [("rule", rule)]
    last: dict[str, tuple[str, ...]] = {}
    # This maps a macro's name to the setting that has the last word on it.
    macros: dict[str, Setting] = {}
    for option in options(words, with_value):
        flag, text = option[0], "".join(option)
        if flag in (*_NOT_SETTINGS, *_FOR_PROGRAMS) or flag.startswith(_BOOKKEEPING):
            continue
        if flag in _PIC:
            settings.append(("pic", True))
        elif flag.startswith(("-D", "-U")):
            _define(macros, settings, text, key)
        elif flag.startswith(("-I", "-isystem")):
            settings.append(("include_dirs", (text[2:] if flag[1] == "I" else text[8:].removeprefix("="),)))
        elif flag.startswith(("-std=", "-O")):
            last[flag[:2]] = option
        else:
            settings = [setting for setting in settings if setting != (key, option)]
            settings.append((key, option))
    if standard := "".join(last.get("-s", ())).removeprefix("-std="):
        settings.append(("standard" if "++" in standard else "c_standard", standard))
    return Adopted([*settings, *((key, option) for option in last.values())], [])


def _define(macros: dict[str, Setting], settings: list[Setting], text: str, key: str) -> None:
    """Add a `-D` or a `-U` to `settings`, in place of an earlier definition of that macro."""
    name = re.split("[=(]", text[2:])[0]
    earlier = macros.pop(name, None)
    is_defined = earlier is not None and earlier != (key, (f"-U{name}",))
    if earlier and is_defined:
        settings.remove(earlier)
    if text.startswith("-U") and is_defined:
        return
    # A manifest's defines come before its flags, so a definition that follows a `-U` must stay a flag.
    is_flag = text.startswith("-U") or (key, (f"-U{name}",)) in settings
    macros[name] = (key, (text,)) if is_flag else ("defines", (text[2:],))
    settings.append(macros[name])

"""Reading another build's compile command, in gcc's spelling, as the settings of a manifest."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from mcpy.api import Adopted, Setting

_WITH_VALUE = (
    *("-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-isysroot", "-target"),
    *("-x", "-o", "-MF", "-MT", "-MQ", "-mllvm", "--param", "-L", "-T", "-u", "-z", "-e"),
)
# What the build tool decides, or adds to keep track of files.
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
    "-fPIC",
    "-fPIE",
    "-fpic",
    "-fpie",
)
_BOOKKEEPING = (
    "-Wa,--MD,",
    "-frandom-seed=",
    "-fno-canonical-system-headers",
    "-cuid=",
    "-fdiagnostics-color",
)


def options(words: Sequence[str], with_value: Collection[str] = ()) -> list[tuple[str, ...]]:
    """Each flag together with the word that is its value. `with_value` has more flags that take one."""
    found, rest = list[tuple[str, ...]](), iter(words)
    for word in rest:
        takes = (
            word in _WITH_VALUE or word in with_value or (word.startswith("-X") and not {"=", ","} & {*word})
        )
        found.append((word, next(rest, "")) if takes else (word,))
    return found


def compile(rule: str, key: str, words: Sequence[str], with_value: Collection[str] = ()) -> Adopted:
    """All of it, for that pack. `key` is where flags go that are no define and no include directory."""
    settings: list[Setting] = [("rule", rule)]
    last: dict[str, tuple[str, ...]] = {}
    for option in options(words, with_value):
        flag, text = option[0], "".join(option)
        if flag in _NOT_SETTINGS or flag.startswith(_BOOKKEEPING):
            continue
        if flag.startswith("-D"):
            settings.append(("defines", (text[2:],)))
        elif flag.startswith(("-I", "-isystem")):
            settings.append(("include_dirs", (text[2:] if flag[1] == "I" else text[8:].removeprefix("="),)))
        elif flag.startswith(("-std=", "-O")):
            last[flag[:2]] = option
        else:
            settings.append((key, option))
    if standard := "".join(last.get("-s", ())).removeprefix("-std="):
        settings.append(("standard" if "++" in standard else "c_standard", standard))
    return Adopted([*settings, *((key, option) for option in last.values())], [])

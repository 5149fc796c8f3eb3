"""Quote commands and paths for a ninja file. Nothing else in mcpy quotes a command."""

import re
import shlex
from collections.abc import Iterable, Sequence

from mcpy.model.compile_options import OBJECT, SOURCE

# A ninja file cannot hold a line break in a command, so the shell is asked to make one.
_SPECIAL = {
    "\n": '"$${IFS#??}"',
    "\r": "\"$$(printf '\\r')\"",
    SOURCE: "${in}",
    OBJECT: "${out}",
}
_SPLIT = re.compile("(" + "|".join(_SPECIAL) + ")")
_PLAIN = re.compile(r"[\w@%+=:,./-]+", re.ASCII).fullmatch
_SHELL_SYNTAX = re.compile(r".*=.*|case|do|done|elif|else|esac|fi|for|if|in|select|then|time|until|while")


def command(words: Iterable[str], env: Iterable[tuple[str, str]] = (), before: str = "") -> str:
    """Return a quoted shell command. `before` is shell text that goes, unquoted, before the program."""
    first, *rest = words
    # Unquoted, a first word such as `a=b` or `time` would be the shell's to interpret.
    program = f"''{_word(first)}" if _SHELL_SYNTAX.fullmatch(first) else _word(first)
    variables = (f"{name}={_word(value)}" for name, value in env)
    # A link has thousands of words, and they are usually all plain.
    quoted = rest if all(rest) and _PLAIN("".join(rest)) else map(_word, rest)
    return " ".join([*variables, *filter(None, [before]), program, *quoted])


def _word(word: str) -> str:
    if _PLAIN(word):
        return word
    parts = filter(None, _SPLIT.split(word))
    return "".join(_SPECIAL.get(part) or shlex.quote(part).replace("$", "$$") for part in parts) or "''"


def response_file(words: Iterable[str]) -> str:
    return " ".join(re.sub(r"""([\s"'\\])""", r"\\\1", word) or '""' for word in words).replace("$", "$$")


def path(name: str) -> str:
    return name.replace("$", "$$").replace(" ", "$ ").replace(":", "$:").replace("|", "${pipe}")


def each_path(names: Sequence[str]) -> list[str]:
    # No name has a NUL, so all can be quoted at once.
    return path("\0".join(names)).split("\0") if names else []


def paths(names: Sequence[str]) -> str:
    return path("\0".join(names)).replace("\0", " ")


def value(text: str) -> str:
    return " ".join(text.split()).replace("$", "$$")

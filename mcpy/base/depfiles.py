"""The one reader of depfiles: the rules, in make's syntax, in which a tool lists the files that it read.

As a script, `depfiles.py FILE` rewrites one so that ninja can read it. It imports nothing from mcpy.
"""

import os
import re
import sys
from collections.abc import Callable

# In one name whose spaces are not escaped.
_MOST_WORDS = 32


def parse(text: str, is_file: Callable[[str], bool] = os.path.isfile) -> list[str]:
    """The files that the rules depend on. Tools that leave `#`, `$` or spaces unescaped are understood."""
    names: list[str] = []
    for rule in text.replace("\\\n", " ").split("\n"):
        after_target = "".join(re.split(r":(?:[ \t]|$)", rule, maxsplit=1)[1:])
        if (
            "\\" not in after_target
            and "$" not in after_target
            and all(map(is_file, plain := after_target.split()))
        ):
            names += plain  # Nearly all rules are such, and they are long.
            continue
        words = re.findall(r"(?:\\ |[^ \t])+", after_target)
        names += _rejoined([re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words], is_file)
    return list(dict.fromkeys(names))


def _rejoined(words: list[str], is_file: Callable[[str], bool]) -> list[str]:
    """Words that are no files by themselves, but make one together, are a name with spaces in it."""
    names = []
    start = 0
    while start < len(words):
        ends = range(start + 1, min(start + _MOST_WORDS, len(words)) + 1)
        end = next((end for end in ends if is_file(" ".join(words[start:end]))), start + 1)
        names.append(" ".join(words[start:end]))
        start = end
    return names


def escaped(name: str) -> str:
    return re.sub("[ #]", r"\\\g<0>", name).replace("$", "$$")


def rewrite(path: str) -> None:
    if os.path.exists(path):
        with open(path, "r+", errors="surrogateescape") as file:
            names = parse(file.read())
            file.seek(0)
            file.truncate()
            file.write(f"output: {' '.join(map(escaped, names))}\n")


if __name__ == "__main__":
    rewrite(sys.argv[1])

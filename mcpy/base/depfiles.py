"""The reader of depfiles: the rules, in make's syntax, in which a tool lists the files that it read.

As a script, `depfiles.py FILE` rewrites a depfile so that ninja can read it. It imports nothing from mcpy.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable

# A file name whose spaces are not escaped may span this many words.
_MAX_WORDS_IN_NAME = 32


def parse(text: str, is_file: Callable[[str], bool] = os.path.isfile) -> list[str]:
    """Return the files that the rules depend on, even from tools that leave `#`, `$` or spaces unescaped."""
    names: list[str] = []
    for rule in text.replace("\\\n", " ").split("\n"):
        after_target = "".join(re.split(r":(?:[ \t]|$)", rule, maxsplit=1)[1:])
        if (
            "\\" not in after_target
            and "$" not in after_target
            and all(map(is_file, plain := after_target.split()))
        ):
            names += plain  # Nearly all rules take this quick path, and they are long.
            continue
        words = re.findall(r"(?:\\ |[^ \t])+", after_target)
        names += _rejoin_names([re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words], is_file)
    return list(dict.fromkeys(names))


def _rejoin_names(words: list[str], is_file: Callable[[str], bool]) -> list[str]:
    """Return the file names in `words`, joining adjacent words that name a file only together."""
    names = []
    start = 0
    while start < len(words):
        ends = range(start + 1, min(start + _MAX_WORDS_IN_NAME, len(words)) + 1)
        end = next((end for end in ends if is_file(" ".join(words[start:end]))), start + 1)
        names.append(" ".join(words[start:end]))
        start = end
    return names


def escaped(name: str) -> str:
    return re.sub("[ #]", r"\\\g<0>", name).replace("$", "$$")


def rule(target: str, files: Iterable[str]) -> str:
    return f"{escaped(target)}: {' '.join(map(escaped, dict.fromkeys(files)))}\n"


def rewrite(path: str) -> None:
    if os.path.exists(path):
        with open(path, "r+", errors="surrogateescape") as file:
            names = parse(file.read())
            file.seek(0)
            file.truncate()
            file.write(rule("output", names))


if __name__ == "__main__":
    rewrite(sys.argv[1])

"""legacy_closures.py FILE…: reports Mojo closures that are written the old way."""

import re
import sys
from pathlib import Path

NOT_CODE = re.compile(
    r"#.*|`[^`\n]*`|" + "|".join(rf"{q * 3}(?s:\\.|.)*?{q * 3}|{q}(?:\\.|[^\\\n])*?{q}" for q in "\"'")
)
BLOCK = re.compile(r"(?:async +)?(def|fn|struct|trait)\b")


def statements(text):
    """Each logical line, with its number and indent, and with no strings or comments."""
    code = NOT_CODE.sub(
        lambda found: " " if found[0][0] == "#" else "(" + "\n" * found[0].count("\n") + ")", text
    )
    pending, depth = [], 0
    for number, line in enumerate(code.split("\n"), start=1):
        if pending or line.strip():
            pending.append(line)
            depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        if pending and depth <= 0:
            yield (
                number - len(pending) + 1,
                len(pending[0]) - len(pending[0].lstrip()),
                "\n".join(pending).strip(),
            )
            pending, depth = [], 0


def outside_brackets(definition):
    """A definition up to its colon, with what is inside () and [] blanked."""
    kept, depth = "", 0
    for character in definition:
        depth -= character in ")]"
        if character == ":" and depth == 0:
            break
        kept += character if depth == 0 or character == "\n" else " "
        depth += character in "(["
    return kept


def problems(text):
    blocks, decorators = [], []
    for number, indent, statement in statements(text):
        blocks = [block for block in blocks if block[0] < indent]
        if statement.startswith("@"):
            decorators.append((number, statement))
            continue
        found = BLOCK.match(statement)
        if found and found[1] in ("def", "fn"):
            nested = bool(blocks) and blocks[-1][1] in ("def", "fn")
            signature = outside_brackets(statement)
            for line, decorator in decorators:
                if nested and decorator in ("@parameter", "@__parameter"):
                    yield line, f"`{decorator}` on a nested def is a legacy closure: give it a capture list"
                copied = re.fullmatch(r"@__copy_capture\s*\((.*)\)", decorator, re.DOTALL)
                if copied and not re.search(r"\bcapturing\b", signature):
                    names = ", ".join(f"var {name}" for name in re.findall(r"\w+", copied[1]))
                    yield line, f"`@__copy_capture` on a closure that is not `capturing`: write `{{{names}}}`"
            if empty := re.search(r"\{\s*\}", signature):
                yield (
                    number + signature.count("\n", 0, empty.start()),
                    "an empty capture list `{}`: remove it",
                )
        blocks += [(indent, found[1])] if found else []
        decorators = []


if __name__ == "__main__":
    reports = [
        f"{name}:{line}: error: {problem}"
        for name in sys.argv[1:]
        for line, problem in problems(Path(name).read_text("utf-8-sig"))
    ]
    sys.exit("\n".join(reports) or 0)

"""Prints the depfile rule that Mojo's compiler does not: `imports.py OBJECT SOURCE DIRECTORY…`."""

import re
import sys
from pathlib import Path

_IMPORT = re.compile(rb"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import|import[ \t]+([^#\n]+))", re.MULTILINE)


def imported(source: Path, directories: list[Path]) -> list[Path]:
    """Return `source` and every file that it may import. An imported package counts with all its files."""
    found = [source]
    for path in found:
        text = path.read_bytes() if path.suffix == ".mojo" else b""
        clauses = (clause for pair in _IMPORT.findall(text) for clause in b"".join(pair).split(b","))
        for name in {top[0].decode() for clause in clauses if (top := re.search(rb"\w+", clause))}:
            for directory in (path.parent, source.parent, *directories):
                files = [directory / f"{name}.{kind}" for kind in ("mojo", "mojoc", "mojopkg")]
                files += sorted((directory / name).rglob("*.mojo"))
                found += [file for file in files if file.is_file() and file not in found]
    return found


if __name__ == "__main__":
    target, first, *rest = sys.argv[1:]
    names = (
        re.sub(r"([ #])", r"\\\1", str(path)).replace("$", "$$")
        for path in imported(Path(first), [*map(Path, rest)])
    )
    print(f"{target}: {' '.join(names)}")

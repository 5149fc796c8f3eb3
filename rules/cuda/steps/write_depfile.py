"""`write_depfile.py DEPFILE TEXT…` lists the files that the line markers name, as nvcc does inside itself."""

import codecs
import os
import re
import sys

_LINE_MARKER = re.compile(rb'\n# \d+ "(.*)"')


def main(depfile: str, *texts: str) -> None:
    names: dict[bytes, None] = {}
    for path in texts:
        with open(path, "rb") as text:
            names.update(dict.fromkeys(_LINE_MARKER.findall(b"\n" + text.read())))
    files = filter(os.path.isfile, (codecs.escape_decode(name)[0] for name in names))
    # Like nvcc, this escapes only spaces.
    with open(depfile, "wb") as file:
        file.write(b"object : " + b" \\\n    ".join(name.replace(b" ", b"\\ ") for name in files) + b"\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

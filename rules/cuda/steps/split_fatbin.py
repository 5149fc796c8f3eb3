"""`split_fatbin.py NAME [--keep-size]` moves the device code out of the C file that fatbinary has written.

`NAME.whole` becomes `NAME.data`, which only the assembler reads, and `NAME.rest`, for the host compiler. So
a kernel can change while the host's assembly stays the same.
"""

import os
import re
import sys

_DATA_LINE = re.compile(rb'"(\.quad [0-9a-fx, ]+)\\n"\n')
_SIZE = re.compile(rb"(?<=fatbinData\[)\d+(?=\];)")


def main(name: str, flag: str = "") -> None:
    with open(f"{name}.whole", "rb") as file:
        text = file.read()
    start = text.find(b'\n".quad ') + 1
    end = text.find(b"\n", text.rfind(b'\n".quad ') + 1) + 1
    lines = _DATA_LINE.findall(text, start, end)
    if start and len(lines) == text.count(b"\n", start, end):
        with open(f"{name}.data", "wb") as file:
            file.write(b"\n".join(lines) + b"\n")
        include = b'".include \\"%b.data\\"\\n"\n' % os.fsencode(name)
        # Debug information has the array's size, and the lines of the declarations after it.
        rest = b"\n" * (len(lines) - 1) + text[end:] if flag == "--keep-size" else _SIZE.sub(b"", text[end:])
        text = text[:start] + include + rest
    with open(f"{name}.rest", "wb") as file:
        file.write(text)


if __name__ == "__main__":
    main(*sys.argv[1:])

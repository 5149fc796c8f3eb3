"""`find_host_headers.py TEXT` prints the outside headers that bring code which only the host can use.

It prints a JSON object. Each header has the share of the text that lies in its files without device code.
"""

import json
import os
import re
import sys
from collections import Counter

_LINE_MARKER = re.compile(rb'\n# \d+ "(.*)"(?: ([12]))?( 3)?.*')
_DEVICE_CODE = re.compile(rb"__attribute__\(\((?:device|global)\)\)")


def main(path: str) -> None:
    with open(path, "rb") as file:
        text = file.read()
    parts = _LINE_MARKER.split(text)
    sizes, with_device_code = Counter[tuple[bytes, bytes]](), set()
    # `header` is the outside header that is being read, and `depth` is how many files deep.
    header, depth, includer = b"", 0, b""
    for name, flag, is_system, lines in zip(*(parts[start::4] for start in range(1, 5)), strict=True):
        if depth:
            depth += {b"1": 1, b"2": -1}.get(flag, 0)
        elif flag == b"1" and (is_system or includer.startswith(b"<")):
            # nvcc itself includes some headers, from the command line.
            header, depth = b"" if includer.startswith(b"<") else name, 1
        includer = includer if depth else name
        sizes[header if depth else b"", name] += len(lines)
        if _DEVICE_CODE.search(lines):
            with_device_code.add(name)
    shares: dict[str, float] = {}
    for (header, name), size in sizes.items():
        if header and name not in with_device_code:
            shares[os.fsdecode(header)] = shares.get(os.fsdecode(header), 0) + size / sizes.total()
    print(json.dumps(shares))


if __name__ == "__main__":
    main(sys.argv[1])

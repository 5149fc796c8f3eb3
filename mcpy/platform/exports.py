"""`exports.py LIBRARY FILE`: write down all that a linker takes from a shared library.

Programs depend on that file in the library's place, and it is left alone while it would be the same. So they
are not linked again when only code has changed. This imports nothing from mcpy.
"""

import hashlib
import os
import struct
import sys
from collections.abc import Iterator

_DYNAMIC, _SYMBOLS = 6, 11
_FUNCTIONS = (2, 10)
# The tags of the needed libraries, the soname and the run paths.
_NAMING = (1, 14, 15, 29)
# These sections count byte for byte.
_WHOLE = (b".dynstr", b".gnu.version", b".gnu.warning", b".note.gnu.property", b".ARM.attributes")


def describe(data: bytes) -> Iterator[object]:
    """For a 64-bit little-endian file with section headers. Of any other, every byte counts."""
    table, step, count, names = struct.unpack_from("<40xQ10xHHH", data.ljust(64))
    if not data.startswith(b"\x7fELF\x02\x01") or not count:
        yield data
        return
    yield data[:20], data[48:52]  # The machine, and its flags.
    sections = [struct.unpack_from("<IIQQQQIIQ", data, table + index * step) for index in range(count)]
    start = sections[names][4]
    titles = [data[start + each[0] : data.index(b"\0", start + each[0])] for each in sections]
    for title, (_, kind, _, _, offset, size, *_) in zip(titles, sections, strict=True):
        body = data[offset : offset + size]
        if title.startswith(_WHOLE):
            yield title, body
        elif kind == _DYNAMIC:
            yield [entry for entry in struct.iter_unpack("<qQ", body) if entry[0] in _NAMING]
        elif kind == _SYMBOLS:
            first_at: dict[int, int] = {}
            for name, info, other, section, address, length in struct.iter_unpack("<IBBHQQ", body):
                yield name, info, other, bool(section)
                if section >= count:
                    yield section, address
                elif section and info & 15 not in _FUNCTIONS:
                    # A program copies a variable, with its size, its alignment and its other names.
                    alignment = min(sections[section][8], address & -address)
                    yield titles[section], length, alignment, first_at.setdefault(address, name)


def main(library: str, path: str) -> None:
    with open(library, "rb") as file:
        line = hashlib.sha256(ascii(list(describe(file.read()))).encode()).hexdigest().encode() + b"\n"
    if os.path.exists(path):
        with open(path, "rb") as old:
            if old.read() == line:
                return
    with open(path, "wb") as new:
        new.write(line)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"{error.filename or sys.argv[2]}: {error.strerror}")

"""A script that copies a device link's object, and makes its kernels and device variables protected symbols.

All files of a process share HIP's runtime, which knows each kernel and variable by an address on the host. If
the loader bound two copies of an archive to one symbol, the program would set one copy and read the other.
"""

import struct
import sys
from pathlib import Path

_SYMBOL_TABLE, _SYMBOL_SIZE, _PROTECTED = 2, 24, 3


def protected(data: bytes) -> bytearray:
    result = bytearray(data)
    table, step, count, index_of_names = struct.unpack_from("<Q10xHHH", data, 0x28)

    def section(index: int) -> tuple[int, ...]:
        return struct.unpack_from("<II16xQQI", data, table + index * step)

    def text(strings: int, offset: int) -> bytes:
        start = section(strings)[2] + offset
        return data[start : data.index(b"\0", start)]

    # Numbers that are too large for the file's header are in the first section's header.
    sections = [*map(section, range(count or section(0)[3]))]
    names = sections[0][4] if index_of_names == 0xFFFF else index_of_names
    images = (
        data[start : start + size]
        for name, _, start, size, _ in sections
        if text(names, name) == b".hip_fatbin"
    )
    on_the_device = {word for image in images for word in image.split(b"\0")}
    for _, kind, start, size, strings in sections:
        for place in range(start, start + size, _SYMBOL_SIZE) if kind == _SYMBOL_TABLE else ():
            name, info, visibility, defined_in = struct.unpack_from("<IBBH", data, place)
            is_global = info >> 4
            if is_global and defined_in and not visibility and text(strings, name) in on_the_device:
                result[place + 5] = _PROTECTED
    return result


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(protected(Path(sys.argv[1]).read_bytes()))

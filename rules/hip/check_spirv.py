"""A script that refuses a linked file whose SPIR-V would fail to load, or would not do what CUDA defines.

Its arguments are the file, and a stamp to write if all is well.
"""

import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

# A module starts with the magic number, the version 1.x and three more words.
_HEADER = re.compile(rb"\x03\x02\x23\x07\0[\0-\x09]\x01\0.{8}\0{4}", re.DOTALL)
_NAME, _EXTENSION, _FUNCTION, _PARAMETER, _FUNCTION_END, _DECORATE = 5, 10, 54, 55, 56, 71
_LINES = (8, 317)
_LINKAGE, _IMPORT = struct.pack("<I", 41), struct.pack("<I", 1)
# The driver, or chipStar's runtime, supplies these when it loads a module.
_SUPPLIED = (b"__spirv_", b"__chip_atomic_add_")
# chipStar gives a kernel one such parameter for each `extern __shared__` array. In CUDA those overlap.
_DYNAMIC_SHARED = b"__hidden_dyn_local_mem"


def problems(data: bytes, start: int) -> Iterator[str]:
    names, arrays = dict[bytes, bytes](), list[bytes]()
    for code, operands in _instructions(data, start):
        if code == _EXTENSION and operands.startswith(b"SPV_INTEL_inline_assembly"):
            yield "inline PTX"
        elif code == _DECORATE and (operands[4:8], operands[-4:]) == (_LINKAGE, _IMPORT):
            if not (name := _text(operands[8:])).startswith(_SUPPLIED):
                yield f"the function {name.decode()}"
        elif code == _NAME:
            names[operands[:4]] = _text(operands[4:])
        elif code == _FUNCTION:
            arrays = []
        elif code == _PARAMETER and _DYNAMIC_SHARED in (name := names.get(operands[4:8], b"")):
            arrays.append(name.partition(_DYNAMIC_SHARED)[0])
        elif code == _FUNCTION_END and arrays[1:]:
            yield f"several extern __shared__ arrays in one kernel: {b', '.join(arrays).decode()}"


def _instructions(data: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
    """Yield the code and the operands of each instruction. Nothing gives a module's length."""
    is_between_functions = False
    while offset + 4 <= len(data):
        code, words = struct.unpack_from("<HH", data, offset)
        if not words or (is_between_functions and code not in (_FUNCTION, *_LINES)):
            return
        yield code, data[offset + 4 : offset + 4 * words]
        is_between_functions = code == _FUNCTION_END or (is_between_functions and code in _LINES)
        offset += 4 * words


def _text(operand: bytes) -> bytes:
    return operand.partition(b"\0")[0]


def main(file: str, stamp: str) -> None:
    data = Path(file).read_bytes()
    if found := {problem for header in _HEADER.finditer(data) for problem in problems(data, header.end())}:
        lines = (f"cuda+spirv cannot build {file}: chipStar has nothing for {each}" for each in sorted(found))
        sys.exit("\n".join(lines))
    Path(stamp).touch()


if __name__ == "__main__":
    main(*sys.argv[1:])

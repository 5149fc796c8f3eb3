"""Writes a report of the registers and memory that each kernel in a file uses, and checks their budgets.

    resources.py FILE REPORT TARGET ORIGINS

ORIGINS has an object, its source and its budget for each compile that is in the file. The figures are in a
note of each code object, in MessagePack, so nothing is compiled again.
"""

import io
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

# This matches the end of an ELF note's header, with the type NT_AMDGPU_METADATA, and then the note's owner.
NOTE = re.compile(rb"\x20\0\0\0AMDGPU\0\0")
CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
# These MessagePack types give their value or length in further bytes. Each maps to its kind and the number of
# those bytes.
SIZED = {
    **{0xCC + n: ("number", 1 << n) for n in range(4)},
    **{0xD0 + n: ("number", 1 << n) for n in range(4)},
    **{0xD9 + n: ("text", 1 << n) for n in range(3)},
    **{0xDC + n: ("list", 2 << n) for n in range(2)},
    **{0xDE + n: ("map", 2 << n) for n in range(2)},
}


def main(file: str, report: str, target: str, origins: str) -> int:
    data, rows, status = Path(file).read_bytes(), [], 0
    compiles = [(Path(object).read_bytes(), source, budget) for object, source, budget in json.loads(origins)]
    if b"CCOB" in data and not NOTE.search(data):
        print(f"error[kernel-budget]: {file} has compressed code, which cannot be measured")
        print("  help:  add --no-offload-compress to hip.flags")
        return 1
    for note in (unpack(io.BytesIO(data[found.end() :])) for found in NOTE.finditer(data)):
        for kernel in note.get("amdhsa.kernels", ()):
            # The host half of a kernel's object holds the kernel's name, to register it by.
            name = kernel[".name"].encode() + b"\0"
            for _, source, budget in [compile for compile in compiles if not target or name in compile[0]][
                :1
            ]:
                row = {**measured(kernel, note), "source": source, **({"target": target} if target else {})}
                rows.append(row)
                status |= judge(row, budget, is_bounded=not kernel.get(".uses_dynamic_stack"))
    Path(report).write_text(json.dumps(rows))
    return status


def measured(kernel: dict[str, Any], note: dict[str, Any]) -> dict[str, Any]:
    symbol = kernel[".name"]
    return {
        "kernel": subprocess.run(
            ["c++filt", symbol], capture_output=True, text=True, check=True
        ).stdout.strip(),
        "symbol": symbol,
        "arch": note["amdhsa.target"].partition("--")[2],
        **figures(kernel),
    }


def figures(kernel: dict[str, Any]) -> dict[str, int]:
    return {
        "registers": kernel[".vgpr_count"],
        "spill_bytes": 4 * kernel.get(".vgpr_spill_count", 0),
        "stack_bytes": kernel[".private_segment_fixed_size"],
        "shared_bytes": kernel[".group_segment_fixed_size"],
    }


def judge(row: dict[str, Any], budget: dict[str, int], *, is_bounded: bool) -> bool:
    """Print each limit of `budget` that the kernel in `row` exceeds, and return whether there is any."""
    over = [key for key in budget if row[key] > budget[key]]
    for key in over:
        print(f"error[kernel-budget]: {row['kernel']} uses {row[key]} {key} on {row['arch']}, ", end="")
        print(f"and its budget is {budget[key]}\n  at:    {row['source']}")
        print("  help:  simplify the kernel, give it __launch_bounds__, or raise hip.budget")
    if "stack_bytes" in budget and not is_bounded:
        print(
            f"warning[kernel-budget]: {row['kernel']} may exceed its stack_bytes: its stack has no fixed size"
        )
    return bool(over)


def unpack(stream: io.BytesIO) -> Any:
    """Read one MessagePack value. Only the types that these notes use are supported."""
    first = stream.read(1)[0]
    if first in CONSTANTS:
        return CONSTANTS[first]
    if first in SIZED:
        kind, size = SIZED[first][0], int.from_bytes(stream.read(SIZED[first][1]), "big")
    elif 0x80 <= first < 0xC0:
        kind, size = (
            ("text", first - 0xA0) if first >= 0xA0 else ("list" if first >= 0x90 else "map", first % 16)
        )
    else:
        kind, size = "number", first
    if kind == "text":
        return stream.read(size).decode(errors="replace")
    if kind == "list":
        return [unpack(stream) for _ in range(size)]
    return {unpack(stream): unpack(stream) for _ in range(size)} if kind == "map" else size


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""`list_steps.py CLANG ARGUMENT…` prints the steps of that HIP compile as JSON, from clang's own dry run.

It prints nothing unless every line of the dry run is understood, and clang then runs as a whole.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from itertools import pairwise

Step = dict[str, object]

_BANNER = re.compile(
    r".*clang version .*|(Target|Thread model|InstalledDir|Build config|Configuration file): .*"
)
_COMMAND = re.compile(r'(?: "(?:[^"\\]|\\.)*")+')
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"')
# The values of these flags name outputs, or reach the machine code only through the IR.
_UNCOUNTED = ("-o", "-dependency-file", "-MT", "-D", "-U", "-I", "-isystem")


def main(command: Sequence[str]) -> None:
    done = subprocess.run([*command, "-###"], capture_output=True)
    lines = [line for line in os.fsdecode(done.stderr).splitlines() if not _BANNER.fullmatch(line)]
    if done.returncode or done.stdout or not all(map(_COMMAND.fullmatch, lines)):
        return
    steps: list[Step] = []
    for line in lines:
        words = [re.sub(r"\\(.)", r"\1", word) for word in _WORD.findall(line)]
        if not (step := _step(words, steps)):
            return
        steps.append({"command": words, **step})
    if steps and steps[-1]["name"] == "host compile":
        print(json.dumps({"steps": steps}))


def _step(words: Sequence[str], earlier: Sequence[Step]) -> Step | None:
    """Return the fields of one command's step, or None if the command is unknown."""
    program, everything = os.path.basename(words[0]), [*range(len(earlier))]
    if words[1:2] == ["-cc1"] and "-emit-obj" in words and _values(words, "-triple") == ["amdgcn-amd-amdhsa"]:
        return _device_compile(words)
    if words[1:2] == ["-cc1"] and "-emit-obj" in words and "-fcuda-include-gpubinary" in words:
        return {"name": "host compile", "after": everything}
    if program == "lld":
        inputs = [number for number, step in enumerate(earlier) if step.get("output") in words]
        return {"name": "device link", "after": inputs or everything}
    return {"name": "bundle", "after": everything} if program == "clang-offload-bundler" else None


def _device_compile(words: Sequence[str]) -> Step:
    counted = [
        word
        for before, word in pairwise(["", *words])
        if before not in _UNCOUNTED and word not in _UNCOUNTED and not word.startswith("-cuid=")
    ]
    # Some versions of clang link the device libraries after the point at which the IR is taken.
    libraries = [os.stat(path) for path in _values(words, "-mlink-builtin-bitcode")]
    stamps = [(status.st_size, status.st_ctime_ns) for status in libraries]
    script = os.path.join(os.path.dirname(os.path.abspath(__file__)), "device_key.py")
    return {
        "name": f"device compile for {''.join(_values(words, '-target-cpu'))}",
        "after": [],
        "identity": ascii([counted, stamps]),
        "output": _values(words, "-o")[-1],
        "probe": {"command": [sys.executable, "-IS", script, *words]},
    }


def _values(words: Sequence[str], flag: str) -> list[str]:
    return [word for before, word in pairwise(words) if before == flag]


if __name__ == "__main__":
    main(sys.argv[1:])

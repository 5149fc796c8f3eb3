"""`host_compile.py STUB FRONT_END COMPILE` runs the shell line COMPILE, so that its messages have true lines.

The stub from `cicc_key.py` may number every line 1. If a message then names a line 1, the shell line
FRONT_END writes the true stub, and the compile is repeated.
"""

import re
import subprocess
import sys

_FIRST_LINE = re.compile(rb":1[:,]")
# `cicc_key.py` ends such a stub with this.
_RENUMBERED = b"/* Renumbered. */\n"


def main(stub: str, front_end: str, compile: str) -> int:
    done = subprocess.run(compile, shell=True, stderr=subprocess.PIPE)
    with open(stub, "rb") as file:
        is_misleading = _FIRST_LINE.search(done.stderr) and file.read().endswith(_RENUMBERED)
    if is_misleading:
        subprocess.run(front_end, shell=True, capture_output=True)
        done = subprocess.run(compile, shell=True, stderr=subprocess.PIPE)
    sys.stderr.buffer.write(done.stderr)
    return done.returncode if done.returncode >= 0 else 128 - done.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""`device_key.py CLANG -cc1 FLAG… DIRECTORY` writes a device compile's IR, before any pass, as the `key`."""

import re
import subprocess
import sys

# The IR has the offset of each `asm` within all the text that clang has read. Only messages use it.
_OFFSET_NODE = re.compile(rb"!srcloc (!\d+)")
_NODE = re.compile(rb"(?m)^(!\d+) = !\{i(?:32|64) \d+(?:, i(?:32|64) \d+)*\}$")
# The IR does not have the contents of a file that an `asm` reads.
_ASSEMBLER_READS = re.compile(rb"(?i)\.inc(?:bin|lude)")


def main(*words: str) -> int:
    *command, directory = words
    command[command.index("-emit-obj")] = "-emit-llvm"
    command[command.index("-o") + 1] = "-"
    # The order of a value's uses can steer the optimiser.
    done = subprocess.run([*command, "-disable-llvm-passes", "-emit-llvm-uselists"], stdout=subprocess.PIPE)
    if _ASSEMBLER_READS.search(done.stdout):
        return 1
    offsets = set(_OFFSET_NODE.findall(done.stdout))
    # Equal nodes are shared, so one that is used for something else too must stay.
    others = set(re.findall(rb"!\d+\b(?! = )", _OFFSET_NODE.sub(b"", done.stdout))) if offsets else set()
    unneeded = offsets - others
    with open(f"{directory}/key", "wb") as key:
        key.write(_NODE.sub(lambda node: node[1] if node[1] in unneeded else node[0], done.stdout))
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

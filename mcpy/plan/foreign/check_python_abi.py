"""Refuse a foreign build that reads Python's headers without a stable ABI's limits.

`check_python_abi.py NINJA BUILD MINOR NAME`: the dependency NAME, built in BUILD, must run on Python 3.MINOR.
Python's inline functions reach into its objects and leave no symbol, so only the commands can tell.
"""

import os
import re
import subprocess
import sys


def main(ninja: str, build: str, minor: str, name: str) -> None:
    def ask(*words: str) -> str:
        return os.fsdecode(subprocess.check_output([ninja, "-C", build, "-t", *words]))

    wanted = 0x0300 + int(minor)
    for output, headers in re.findall(r"(?m)^(\S.*): #deps .*\n((?:    .*\n)*)", ask("deps")):
        if "/Python.h\n" in headers:
            limits = re.findall(r"-DPy_LIMITED_API=(0x[0-9a-fA-F]+|3)\b", ask("commands", "-s", output))
            if not limits or int(limits[-1], 16) >> 16 > wanted:
                flag = f"-DPy_LIMITED_API=0x{wanted:04X}0000"
                sys.exit(
                    f"error: {name} compiles {os.path.basename(output)} for one Python,"
                    f" not for the stable ABI of 3.{minor}\n"
                    f'  help: give it defines = ["CMAKE_C_FLAGS={flag}", "CMAKE_CXX_FLAGS={flag}"],'
                    " or write python = true"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])

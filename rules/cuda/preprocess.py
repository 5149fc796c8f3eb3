"""`preprocess.py NVCC ARGUMENT…`: run only the preprocessing steps of a compile.

`nvcc -E` shows only one pass. The host's and each architecture's can differ, and a dry run lists them all.
"""

import os
import re
import subprocess
import sys

_PREPROCESSES = re.compile(r' -E .* -o "[^"]*\.ii"\s*', re.DOTALL)


def main(command: list[str]) -> int:
    listed = subprocess.run([*command, "--dryrun"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    steps = ("\n" + os.fsdecode(listed.stderr)).split("\n#$ ")[1:]
    env = dict(os.environ)
    for step in steps:
        name, _, value = step.partition("=")
        if name in ("PATH", "LD_LIBRARY_PATH"):
            env[name] = value
        elif _PREPROCESSES.search(step) and subprocess.run(step, shell=True, env=env).returncode:
            return 1  # nvcc hands each step to a shell in just this way.
    return listed.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

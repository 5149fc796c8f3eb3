"""`host_key.py POSITIONAL COMPILER FLAG… SOURCE DIRECTORY` writes the `key` of the host compile's assembly.

cudafe++ leaves device code in its output under `#if 0`, so the preprocessor drops it.
"""

import re
import subprocess
import sys

_UNUSED_CODE = re.compile(rb"\n#if 0\n(?:(?!#(?:if|el|endif)).*\n)*#endif(?=\n)")
# The stubs name their parameters and locals by a counter, which device code advances too.
_TEMPORARY = re.compile(rb"__T(?<!\w__T)\d+\b")


def main(positional: str, *words: str) -> int:
    *compiler, source, directory = words
    with open(source, "rb") as file:
        written = file.read()
    has_positions = bool(re.search(positional.encode(), written))
    done = subprocess.run(
        [*compiler, "-E", *([] if has_positions else ["-P"]), source], stdout=subprocess.PIPE
    )
    if has_positions:
        # The preprocessor keeps lines, but not columns.
        with open(source.removesuffix(".cpp") + ".stub.c", "rb") as stub:
            key = done.stdout + _UNUSED_CODE.sub(b"", written) + stub.read()
    else:
        numbers: dict[bytes, int] = {}
        stubs = max(0, done.stdout.rfind(b"fatbinData:"))
        renumbered = _TEMPORARY.sub(
            lambda name: b"\0%d\0" % numbers.setdefault(name[0], len(numbers)), done.stdout[stubs:]
        )
        key = done.stdout[:stubs] + renumbered if stubs else done.stdout
    with open(f"{directory}/key", "wb") as file:
        file.write(key)
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""`host_key.py POSITIONAL COMPILER FLAG… SOURCE DIRECTORY` writes the `key` of the host compile's assembly.

cudafe++ leaves device code in its output under `#if 0`, so the preprocessor drops it.
"""

import re
import subprocess
import sys

_LINE_MARKER = re.compile(rb'\n# \d+ ".*"([ \d]*)')
_BLANK_LINE = re.compile(rb"\n *(?=\n)")
_UNUSED_CODE = re.compile(rb"\n#if 0\n(?:(?!#(?:if|el|endif)).*\n)*#endif(?=\n)")
# The stubs name their parameters and locals by a counter, which device code advances too.
_TEMPORARY = re.compile(rb"__T(?<!\w__T)\d+\b")


def main(positional: str, *words: str) -> int:
    *compiler, source, directory = words
    done = subprocess.run([*compiler, "-E", source], stdout=subprocess.PIPE)
    with open(source, "rb") as file:
        written = file.read()
    if re.search(positional.encode(), written):
        # The preprocessor keeps lines, but not columns.
        with open(source.removesuffix(".cpp") + ".stub.c", "rb") as stub:
            key = done.stdout + _UNUSED_CODE.sub(b"", written) + stub.read()
    else:
        key = _renumbered(_without_positions(done.stdout))
    with open(f"{directory}/key", "wb") as file:
        file.write(key)
    return done.returncode


def _without_positions(text: bytes) -> bytes:
    """Drop the line markers, but mark where system headers start and end, since they silence warnings."""
    _, *parts = _LINE_MARKER.split(b"\n" + text)
    kept, was_system = [], False
    for flags, lines in zip(parts[::2], parts[1::2], strict=True):
        if not lines.strip():
            continue
        if (b"3" in flags) != was_system:
            kept.append(b"\n\0")
            was_system = not was_system
        kept.append(lines)
    return _BLANK_LINE.sub(b"", b"".join(kept))


def _renumbered(text: bytes) -> bytes:
    """Number the stubs' temporaries from 0. The stubs come after the fat binary."""
    numbers: dict[bytes, int] = {}
    start, label, stubs = text.rpartition(b"fatbinData:")
    if not label:
        return text
    return start + _TEMPORARY.sub(lambda name: b"\0%d\0" % numbers.setdefault(name[0], len(numbers)), stubs)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

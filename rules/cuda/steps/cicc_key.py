"""`cicc_key.py POSITIONAL CICC FLAG… DIRECTORY` writes the key of the PTX that cicc would give.

The directory has `text.ii` and `module_id`, and gains `key` and the host's `probed-stub.c`. With `-lto`,
cicc stops after its front end and writes the IR. `-olto` would have a whole run write the IR too, but it
changes the PTX.
"""

import os
import re
import subprocess
import sys
from itertools import pairwise

_FILES = {
    "--module_id_file_name": "module_id",
    "--stub_file_name": "probed-stub.c",
    "--gen_c_file_name": "generated.c",
    "--gen_device_file_name": "lowered.c",
}
# This matches a line marker for one of the project's files, and the lines up to the next marker.
_OWN_LINES = re.compile(rb'\n# \d+ ("[^/<].*")((?: [12])?)(.*)((?:\n(?!# \d).*)*)')
# The IR names some locals by their line in the whole text. So each file starts at a multiple of this.
_PAGE_LINES = 1024
# In the C that cicc lowers device code to, these names have a line's number, a counter or a path's hash.
_MADE_UP_NAME = re.compile(
    rb"__cuda_local_var_\d+_\d+|\b__T\d+\b|(?<=_INTERNAL_)[0-9a-f]{8}|(?<=_GLOBAL__N__)[0-9a-f]{8}"
)
_FUNCTION_BODY = re.compile(rb"\)\s*\{")
_STUB_MARKER = re.compile(rb'(?m)^(# \d+ )".*/probed-stub\.c"')
# This tells `host_compile.py` that the stub's line numbers are not the true ones.
_RENUMBERED = b"\n/* Renumbered. */\n"
_POSITION = re.compile(rb"\n(?:# \d.*)?(?=\n)")


def main(positional: str, *words: str) -> int:
    *real, directory = words
    # The IR has the working directory, so that must stay the project's.
    command = [
        f"{directory}/{_FILES[before]}" if before in _FILES else word
        for before, word in pairwise(["", *real])
    ]
    command += ["-lto", "-o", f"{directory}/key"]
    with open(f"{directory}/text.ii", "rb") as file:
        text = file.read()

    flat = None if re.search(positional.encode(), text) else _without_line_numbers(text)
    if flat:
        with open(f"{directory}/flat.ii", "wb") as file:
            file.write(flat)
        done = subprocess.run([*command, f"{directory}/flat.ii"], capture_output=True)
    # Messages must give the true lines.
    is_renumbered = bool(flat) and not (done.returncode or done.stdout or done.stderr)
    if not is_renumbered:
        done = subprocess.run([*command, f"{directory}/text.ii"])
    if not done.returncode:
        _append_lowered(directory)
        name = real[real.index("--stub_file_name") + 1]
        _finish_stub(f"{directory}/probed-stub.c", name, _RENUMBERED if is_renumbered else b"")
    return done.returncode


def _without_line_numbers(text: bytes) -> bytes | None:
    """Renumber the lines of the project's files, so that the IR is the same when device code only moves.

    Return None if those files have a raw string, inside which a line marker would be text.
    """
    between, *rest = _OWN_LINES.split(b"\n" + text)
    parts, line_count = [between], between.count(b"\n")

    def add(part: bytes, *, starts_page: bool) -> None:
        nonlocal line_count
        parts.append(b"\n" * (-line_count % _PAGE_LINES if starts_page else 0) + part)
        line_count += parts[-1].count(b"\n")

    for name, entry_or_return, kind, lines, between in zip(*[iter(rest)] * 5, strict=True):
        if b'R"' in lines:
            return None
        marker = b"\n# 1 %b%b\n" % (name, kind)
        numbered = b"".join(marker + line for line in lines.split(b"\n") if line.strip())
        if entry_or_return:
            add(b"\n# 1 %b%b%b" % (name, entry_or_return, kind), starts_page=True)
        add(numbered, starts_page=False)
        add(between, starts_page=bool(between))
    return b"".join(parts)[1:] + b"\n"


def _append_lowered(directory: str) -> None:
    """Append the device functions, as the front end has lowered them to C, to their IR.

    The IR has been simplified a little, so two sources that the optimiser treats differently could share it.
    """
    numbers: dict[bytes, int] = {}
    with open(f"{directory}/lowered.c", "rb") as source, open(f"{directory}/key", "ab") as key:
        text = source.read()
        # The types come first, the host's among them. Any change to one that kernels use shows in the IR.
        text = _POSITION.sub(b"", text[body.start() :] if (body := _FUNCTION_BODY.search(text)) else text)
        key.write(_MADE_UP_NAME.sub(lambda name: b"\0%d\0" % numbers.setdefault(name[0], len(numbers)), text))


def _finish_stub(path: str, name: str, ending: bytes) -> None:
    """Give the stub's line markers the name under which the host compiler will read it."""
    quoted = b'"%b"' % os.fsencode(name).replace(b'"', b'\\"')
    with open(path, "rb") as file:
        text = file.read()
    with open(path, "wb") as file:
        file.write(_STUB_MARKER.sub(lambda marker: marker[1] + quoted, text) + ending)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

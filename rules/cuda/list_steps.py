"""`list_steps.py NVCC ARGUMENT…` prints the steps of that compile as JSON, from nvcc's own dry run.

It prints nothing unless every line of the dry run is understood, and nvcc then runs as a whole.
With `--depfile` or `--extend-key`, it is part of one of those steps.
"""

from __future__ import annotations

import codecs
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

Step = dict[str, Any]

_SELF = (sys.executable, "-IS", __file__)
_THREADS = re.compile(r"--threads=(\d+)")
_VARIABLE = re.compile(r"(\w+)=(.*)")
_DEPFILE = re.compile(r"-- Filter Dependencies -- > (.*)")
_LINE_MARKER = re.compile(rb'\n# \d+ "(.*)"')
# In the C that cicc lowers device code to, these names have a line's number, a counter or a path's hash.
_MADE_UP_NAME = re.compile(
    rb"__cuda_local_var_\d+_\d+|\b__T\d+\b|(?<=_INTERNAL_)[0-9a-f]{8}|(?<=_GLOBAL__N__)[0-9a-f]{8}"
)
_FUNCTION_BODY = re.compile(rb"\)\s*\{")
_POSITION = re.compile(rb"(?m)^(?:# \d.*)?\n")

# The flags of cicc whose values are names of temporary files, or reach the PTX only through the IR.
_CICC_NAMES = re.compile(r"--(frandom-seed|orig_src_(file|path)_name|\w+_file_name)")
# A step is reused only if all of its other words are listed here. None of them names a file.
# cicc's `-O0` must not be listed: under it, equal IR can give different PTX.
_CICC_WORDS = re.compile(
    r"--(c\+\+\d+|static-host-stub|device-hidden-visibility|(gnu|clang)_version=\d+|clang|display_error_number"
    r"|allow_managed|device-c|extended-lambda|relaxed_constexpr|no-version-ident|unsigned_chars"
    r"|promote_warnings|diag_\w+(=[\w,]+)?|gen_div_approx_ftz|simt-only|W[\w-]+|unicode_source_kind=[\w-]+|gen_module_id_file)"
    r"|-(arch|m64|tused|w|W[\w=-]+|fast-math|maxreg|(ftz|prec_div|prec_sqrt|fmad)=[01])|\w+"
)
_PTXAS_WORDS = re.compile(
    r"-(arch=sm_\w+|m64|O\d|v|w|maxrregcount=\d+|warn-[\w-]+|dlcm=\w+|Werror)"
    r"|--(compile-only|verbose|fmad=\w+|warn-[\w-]+|warning-as-error|disable-warnings)"
)


def main(command: Sequence[str]) -> None:
    threads = [int(found[1]) for found in map(_THREADS.fullmatch, command) if found]
    command = [word for word in command if not _THREADS.fullmatch(word)]
    done = subprocess.run([*command, "--dryrun"], capture_output=True)
    lines = os.fsdecode(done.stderr).split("\n")[:-1]
    # Any other line is a warning of nvcc's own, or part of a word that has a line break.
    if done.returncode or done.stdout or not all(line.startswith("#$ ") for line in lines):
        return
    if plan := _plan([line[3:] for line in lines]):
        print(json.dumps({**plan, "threads": max(threads, default=1) or os.cpu_count()}))


def _plan(lines: Sequence[str]) -> dict[str, Any] | None:
    env: dict[str, str] = {}
    steps: list[Step] = []
    temporary: list[str] = []
    # The number of the step that writes each file.
    writers: dict[str, int] = {}
    for line in lines:
        if variable := _VARIABLE.fullmatch(line):
            env[variable[1]] = variable[2]
        elif line.startswith("rm "):
            temporary.append(line[3:])
        elif depfile := _DEPFILE.fullmatch(line):
            command = [*_SELF, "--depfile", depfile[1], *writers]
            steps.append({"name": "depfile", "command": command, "after": [*writers.values()]})
        elif step := _step(line, words := shlex.split(line)):
            # A step that is not known to need only the files that it names waits for all before it.
            named = sorted({writers[word] for word in words if word in writers})
            step["after"] = [*range(len(steps))] if step["name"] in ("fatbinary", "host compile") else named
            writers.update(dict.fromkeys(_written(words), len(steps)))
            temporary += [step["key_file"]] if "probe" in step else []
            steps.append(step)
        else:
            return None
    if not steps or steps[-1]["name"] != "host compile":
        return None
    return {"env": env, "steps": steps, "temporary": temporary}


def _step(line: str, words: Sequence[str]) -> Step | None:
    """Return the step for one command of the dry run, or None if the command is unknown."""
    program = os.path.basename(words[0])
    step: Step = {"name": program, "command": ["sh", "-c", line]}
    # Only a shell knows what a variable or an escape in a file's name stands for.
    if re.search(r"[\\$`]", words[-1] if "-E" in words else line.replace("$CICC_PATH", "")):
        return None
    if program == "cicc":
        return step | _reusable_cicc(words)
    if program == "ptxas":
        return step | _reusable_ptxas(words)
    if program in ("cudafe++", "fatbinary"):
        return step
    if words[-2:-1] == ["-o"] and "-E" in words and words[-1].endswith(".ii"):
        return step | {"name": "preprocess"}
    if words[-2:-1] == ["-o"] and "-c" in words and words[-3].endswith(".cudafe1.cpp"):
        return step | {"name": "host compile"}
    return None


def _reusable_cicc(words: Sequence[str]) -> Step:
    """Key cicc's PTX by its front end's results, which a run with `-lto` gives at a fraction of the cost.

    That run also writes the stub for the host compile. `-olto` would have a whole run write the IR too, but
    it changes the PTX.
    """
    *start, flag, ptx = words[1:]
    flags = [
        word for before, word in zip(["", *start], start, strict=False) if not _CICC_NAMES.fullmatch(before)
    ]
    flags = [word for word in flags if not _CICC_NAMES.fullmatch(word.partition("=")[0])]
    flags = [word for word in flags if not word.endswith(".cpp1.ii")]
    if flag != "-o" or "--gen_device_file_name" not in start or not all(map(_CICC_WORDS.fullmatch, flags)):
        return {}
    lowered, key = start[start.index("--gen_device_file_name") + 1], f"{ptx}.key"
    front_end = f'"{words[0]}" ' + shlex.join([*start, "-lto", "-o", key])
    return {
        "name": f"cicc for {flags[flags.index('-arch') + 1]}",
        "probe": ["sh", "-c", f"{front_end} && {shlex.join([*_SELF, '--extend-key', key, lowered])}"],
        "identity": shlex.join(["cicc", *flags]),
        "key_file": key,
        "output": ptx,
    }


def _reusable_ptxas(words: Sequence[str]) -> Step:
    *flags, ptx, flag, cubin = words[1:]
    if flag != "-o" or not all(map(_PTXAS_WORDS.fullmatch, flags)):
        return {}
    archs = [word.removeprefix("-arch=") for word in flags if word.startswith("-arch=")]
    identity = shlex.join(["ptxas", *flags])
    return {"name": f"ptxas for {archs[-1]}", "identity": identity, "key_file": ptx, "output": cubin}


def _written(words: Sequence[str]) -> list[str]:
    """Return the files of this command that a preprocessor's, cicc's or ptxas's may read."""
    flags = ["-o", *(["--module_id_file_name"] if "--gen_module_id_file" in words else [])]
    return [words[words.index(flag) + 1] for flag in flags if flag in words]


def _write_depfile(depfile: str, *written: str) -> None:
    """List the files that the line markers name, as nvcc does inside itself. It escapes only spaces."""
    names: dict[bytes, None] = {}
    for path in (path for path in written if path.endswith(".ii")):
        with open(path, "rb") as text:
            names.update(dict.fromkeys(_LINE_MARKER.findall(b"\n" + text.read())))
    files = filter(os.path.isfile, (codecs.escape_decode(name)[0] for name in names))
    with open(depfile, "wb") as file:
        file.write(b"object : " + b" \\\n    ".join(name.replace(b" ", b"\\ ") for name in files) + b"\n")


def _extend_key(key: str, lowered: str) -> None:
    """Append the device functions, as the front end has lowered them to C, to their IR.

    The IR has been simplified a little, so two sources that the optimiser treats differently could share it.
    """
    numbers: dict[bytes, int] = {}
    with open(lowered, "rb") as source, open(key, "ab") as file:
        text = _POSITION.sub(b"", source.read())
        # The types come first, the host's among them. Any change to one that kernels use shows in the IR.
        text = text[body.start() :] if (body := _FUNCTION_BODY.search(text)) else text
        file.write(
            _MADE_UP_NAME.sub(lambda name: b"\0%d\0" % numbers.setdefault(name[0], len(numbers)), text)
        )


if __name__ == "__main__":
    if sys.argv[1] == "--depfile":
        _write_depfile(*sys.argv[2:])
    elif sys.argv[1] == "--extend-key":
        _extend_key(*sys.argv[2:])
    else:
        main(sys.argv[1:])

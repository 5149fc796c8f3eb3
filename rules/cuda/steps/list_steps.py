"""`list_steps.py POSITIONAL NVCC ARGUMENT…` prints that compile's steps as JSON, from nvcc's own dry run.

It prints nothing unless every line of the dry run is understood, and nvcc then runs as a whole.
POSITIONAL is a pattern. Line numbers can reach the object only if the preprocessed text matches it, so the
empty pattern says that they always can.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from itertools import pairwise

Step = dict[str, object]

_THREADS = re.compile(r"--threads=\d+")
_VARIABLE = re.compile(r"(\w+)=(.*)")
_DEPFILE = re.compile(r"-- Filter Dependencies -- > (.*)")
# This warning of nvcc's own says nothing about the steps.
_WARNING = "nvcc warning : Support for offline compilation for architectures prior to"
_EMBEDDED_FATBIN = "--embedded-fatbin="

# The flags of cicc whose values are names of temporary files, or reach the PTX only through the IR.
_CICC_NAMES = re.compile(r"--(frandom-seed|orig_src_(file|path)_name|\w+_file_name)")
# A step is reused only if all of its other words are listed here. None of them names a file.
# cicc's `-O0` must not be listed: under it, equal IR can give different PTX.
_CICC_WORDS = re.compile(
    r"--(c\+\+\d+|static-host-stub|device-hidden-visibility|(gnu|clang)_version=\d+|clang|display_error_number"
    r"|allow_managed|device-c|extended-lambda|relaxed_constexpr|no-version-ident|unsigned_chars"
    r"|promote_warnings|diag_\w+(=[\w,]+)?|gen_div_approx_ftz|simt-only|W[\w-]+|unicode_source_kind=[\w-]+)"
    r"|-(arch|m64|tused|w|W[\w=-]+|fast-math|maxreg|(ftz|prec_div|prec_sqrt|fmad)=[01])|[\w,]+"
)
_PTXAS_WORDS = re.compile(
    r"-(arch=sm_\w+|m64|O\d|v|w|maxrregcount=\d+|warn-[\w-]+|dlcm=\w+|Werror)"
    r"|--(compile-only|verbose|fmad=\w+|warn-[\w-]+|warning-as-error|disable-warnings)"
)
# With these, the host's assembly is not the end of its compile, or depends on the device code's size or on
# this machine.
_HOST_STAYS_WHOLE = re.compile(r"-(flto|mcmodel|mlarge-data|masm).*|-m\w+=native")
# The assembler, when it is started apart, would rename the paths in debug information a second time.
_RENAMES_PATHS = re.compile(r"-f(file|debug)-prefix-map=.*")


class NotUnderstoodError(Exception):
    pass


class Planner:
    """A reader of the dry run, which turns each line into steps."""

    def __init__(self, positional: str) -> None:
        self._positional = positional
        self.env: dict[str, str] = {}
        self.steps: list[Step] = []
        self.host_headers: list[str] = []
        # The number of the step that writes each file.
        self._writers: dict[str, int] = {}
        self._has_gcc_host = False
        # The host compile reads the last cicc's stub. These are its path, and a shell line that writes it.
        self._stub: list[str] = []
        # The C file through which the fat binary reaches the host compile, once a step has split it.
        self._fatbin_source = ""
        # The command that writes the depfile, and the steps before it. Longer steps should start ahead of it.
        self._depfile_step: tuple[list[str], list[int]] | None = None

    def read(self, line: str) -> None:
        if line.startswith(_WARNING):
            self._add("warning", ["printf", "%s\\n", line], [])
        elif variable := _VARIABLE.fullmatch(line):
            self.env[variable[1]] = variable[2]
        elif depfile := _DEPFILE.fullmatch(line):
            texts = [path for path in self._writers if path.endswith(".ii")]
            self._depfile_step = ([*_script("write_depfile"), depfile[1], *texts], self._writers_of(texts))
        elif not line.startswith("rm "):  # mcpy deletes all that is left beside the object.
            self._read_command(line, shlex.split(line))

    def _read_command(self, line: str, words: Sequence[str]) -> None:
        # Only a shell knows what a variable or an escape in a file's name stands for.
        if re.search(r"[\\$`]", words[-1] if "-E" in words else line.replace("$CICC_PATH", "")):
            raise NotUnderstoodError
        program, has_output = os.path.basename(words[0]), words[-2:-1] == ["-o"]
        if program == "cudafe++":
            self._add_cudafe(line, words)
        elif program == "cicc" and has_output:
            self._add_cicc(words)
        elif program == "ptxas" and has_output:
            self._add_ptxas(line, words)
        elif program == "fatbinary":
            self._add_fatbinary(words)
        elif has_output and "-E" in words and words[-1].endswith(".ii"):
            self._add("preprocess", _shell(line), [], writes=words[-1:], preprocesses=True)
        elif has_output and "-c" in words and words[-3].endswith(".cudafe1.cpp"):
            self._add_host_compile(words)
        else:
            raise NotUnderstoodError

    def _add_cudafe(self, line: str, words: Sequence[str]) -> None:
        self._has_gcc_host = "--clang" not in words and any(
            word.startswith("--gnu_version") for word in words
        )
        self.host_headers = [*_script("find_host_headers"), words[-1]]
        after, writes = self._writers_of(words), _module_id_written(words)
        self._add("cudafe++", _shell(line), after, writes=writes, front_end="cudafe++")

    def _add_cicc(self, words: Sequence[str]) -> None:
        *flags, _, ptx = words[1:]
        texts = [word for word in flags if word.endswith(".cpp1.ii")]
        if len(texts) != 1:
            raise NotUnderstoodError
        flags.remove(text := texts[0])
        name, fields = f"cicc for {_value(flags, '-arch')}", Step(front_end="cudafe++")
        module_id = _value(flags, "--module_id_file_name")
        if module_id in self._writers and not _module_id_written(flags):
            # cicc needs nothing else from cudafe++, and the module ID seldom changes.
            fields["guess"] = {"step": self._writers[module_id], "written": module_id, "read": f"{ptx}.id"}
            module_id = flags[flags.index("--module_id_file_name") + 1] = f"{ptx}.id"
        counted = [
            word
            for before, word in pairwise(["", *flags])
            if not _CICC_NAMES.fullmatch(before) and not _CICC_NAMES.fullmatch(word.partition("=")[0])
        ]
        program = self._cicc_program(words[0])
        if (
            "guess" in fields
            and "--gen_device_file_name" in flags
            and all(map(_CICC_WORDS.fullmatch, counted))
        ):
            fields["identity"], fields["output"] = shlex.join(["cicc", *counted]), ptx
            fields["probe"] = {
                "command": [*_script("cicc_key"), self._positional, program, *flags],
                "inputs": {"text.ii": text, "module_id": module_id},
                "outputs": {"probed-stub.c": _value(flags, "--stub_file_name")},
            }
        front_end = shlex.join([program, *flags, text, "-lto", "-o", f"{ptx}.ir"])
        self._stub = [_value(flags, "--stub_file_name"), front_end]
        command, writes = [program, *flags, text, "-o", ptx], [ptx, *_module_id_written(flags)]
        self._add(name, _shell(shlex.join(command)), self._writers_of(command), writes=writes, **fields)

    def _cicc_program(self, word: str) -> str:
        if "$CICC_PATH" in word and "CICC_PATH" not in self.env:
            raise NotUnderstoodError
        return word.replace("$CICC_PATH", self.env.get("CICC_PATH", ""))

    def _add_ptxas(self, line: str, words: Sequence[str]) -> None:
        *flags, ptx, _, cubin = words[1:]
        archs = [word.removeprefix("-arch=") for word in flags if word.startswith("-arch=")]
        is_known = all(map(_PTXAS_WORDS.fullmatch, flags))
        fields = Step(identity=shlex.join(["ptxas", *flags]), key_file=ptx, output=cubin) if is_known else {}
        self._add(
            f"ptxas for {''.join(archs[-1:])}", _shell(line), self._writers_of(words), writes=(), **fields
        )

    def _add_fatbinary(self, words: Sequence[str]) -> None:
        embedded = [
            word.removeprefix(_EMBEDDED_FATBIN) for word in words if word.startswith(_EMBEDDED_FATBIN)
        ]
        if len(embedded) != 1 or self._fatbin_source:
            raise NotUnderstoodError
        self._fatbin_source = embedded[0]
        whole = f"{self._fatbin_source}.whole"
        command = [_EMBEDDED_FATBIN + whole if word.startswith(_EMBEDDED_FATBIN) else word for word in words]
        self._add("fatbinary", _shell(shlex.join(command)), [*range(len(self.steps))])

    def _add_host_compile(self, words: Sequence[str]) -> None:
        *start, source, _, object = words
        if self._depfile_step:
            self._add("depfile", *self._depfile_step)
        included, everything = self._fatbin_source, [*range(len(self.steps))]
        if not included or not any(self._stub[:1]):
            raise NotUnderstoodError
        if not self._may_split_host(start):
            line = f"{shlex.join(['cp', f'{included}.whole', included])} && {shlex.join(words)}"
            self._add(
                "host compile",
                [*_script("host_compile"), *self._stub, line],
                everything,
                front_end="cudafe++",
            )
            return
        split = [*_script("split_fatbin"), included, "--keep-size" if not self._positional else ""]
        split_step = self._add("split fatbin", split, everything)
        flags, assembly = [word for word in start if word != "-c"], f"{object}.s"
        front_ends = [
            n for n, step in enumerate(self.steps) if str(step["name"]).startswith(("cudafe", "cicc"))
        ]
        self._add(
            "host compile",
            [*_script("host_compile"), *self._stub, shlex.join([*flags, "-S", source, "-o", assembly])],
            front_ends,
            front_end="cudafe++",
            identity=shlex.join([*flags, source]),
            output=assembly,
            probe={"command": [*_script("host_key"), self._positional, *flags, source], "is_cheap": True},
            guess={"step": split_step, "written": f"{included}.rest", "read": included},
        )
        assemble = [*flags, "-c", "-x", "assembler", assembly, "-o", object]
        self._add("assemble", _shell(shlex.join(assemble)), [*range(len(self.steps))])

    def _may_split_host(self, words: Sequence[str]) -> bool:
        """Whether compiling to assembly and then assembling gives the same object. With clang it may not."""
        if not self._positional and any(map(_RENAMES_PATHS.fullmatch, words)):
            return False
        is_quotable = '"' not in self._fatbin_source
        return self._has_gcc_host and is_quotable and not any(map(_HOST_STAYS_WHOLE.fullmatch, words))

    def _add(
        self, name: str, command: list[str], after: list[int], writes: Sequence[str] = (), **fields: object
    ) -> int:
        self._writers.update(dict.fromkeys(writes, len(self.steps)))
        self.steps.append({"name": name, "command": command, "after": after, **fields})
        return len(self.steps) - 1

    def _writers_of(self, words: Sequence[str]) -> list[int]:
        return sorted({self._writers[word] for word in words if word in self._writers})


def main(positional: str, command: Sequence[str]) -> None:
    command = [word for word in command if not _THREADS.fullmatch(word)]
    done = subprocess.run([*command, "--dryrun"], capture_output=True)
    lines = os.fsdecode(done.stderr).split("\n")[:-1]
    # Any other line may be part of a word that has a line break.
    if done.returncode or done.stdout or not all(line.startswith(("#$ ", _WARNING)) for line in lines):
        return
    planner = Planner(positional)
    try:
        for line in lines:
            planner.read(line.removeprefix("#$ "))
    except NotUnderstoodError:
        return
    if planner.steps and planner.steps[-1]["name"] in ("host compile", "assemble"):
        print(json.dumps({"env": planner.env, "steps": planner.steps, "host_headers": planner.host_headers}))


def _shell(line: str) -> list[str]:
    """Return the command that runs a line as nvcc would, with the PATH that nvcc sets."""
    return ["sh", "-c", line]


def _script(name: str) -> list[str]:
    return [sys.executable, "-IS", f"{os.path.dirname(os.path.abspath(__file__))}/{name}.py"]


def _value(words: Sequence[str], flag: str) -> str:
    return words[words.index(flag) + 1] if flag in words else ""


def _module_id_written(words: Sequence[str]) -> list[str]:
    return [_value(words, "--module_id_file_name")] if "--gen_module_id_file" in words else []


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])

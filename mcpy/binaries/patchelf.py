"""Giving a copy of a program or a shared library a new run path and new names, through patchelf."""

from __future__ import annotations

import functools
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path

from mcpy.base.errors import Error
from mcpy.binaries import elf


def patched(
    source: Path,
    scratch: Path,
    run_path: Sequence[str],
    *,
    inherited: bool = False,
    left_alone: Collection[str] = (),
    renamed: Mapping[str, str] | None = None,
    soname: str = "",
) -> Path:
    """Return `source` if it needs no change, and otherwise a changed copy in `scratch`.

    An `inherited` run path also serves the libraries that the file loads. A library with no soname is
    recorded by the path that the linker was given. That path is cut to its file name, unless it is in
    `left_alone`. `renamed` maps the file names of libraries to new ones, and `soname` is the file's own.
    """
    if not (old := elf.dynamic(source)):
        return source
    inherited = inherited or old.is_inherited
    by_path = [name for name in old.needed if "/" in name and name not in left_alone]
    short = {name: os.path.basename(name) for name in old.needed if name not in left_alone}
    new = {name: (renamed or {}).get(file, file) for name, file in short.items()}
    steps = [["--replace-needed", name, new[name]] for name in new if new[name] != name]
    steps += [["--set-soname", soname]] if soname else []
    if list(run_path) != old.run_path or (run_path and inherited != old.is_inherited):
        kind = ["--force-rpath"] if inherited else []
        steps.append([*kind, "--set-rpath", ":".join(run_path)] if run_path else ["--remove-rpath"])
    if not steps:
        return source
    copy = Path(tempfile.mkdtemp(dir=scratch), source.name)
    shutil.copyfile(source, copy)
    copy.chmod(source.stat().st_mode | stat.S_IWUSR)
    for step in steps:
        done = subprocess.run([_program(), *step, copy], capture_output=True, errors="replace")
        if done.returncode:
            problem, help = (
                f"the run path of {source} cannot be changed",
                "link it with the one that it needs",
            )
            raise Error("file-invalid", problem, patchelf=done.stderr.strip(), help=help)
    _erase_directories(copy, [":".join(old.run_path), *by_path])
    return copy


def _erase_directories(path: Path, texts: Iterable[str]) -> None:
    """Blank the paths of this machine that patchelf has left, unused, in a file's table of strings."""
    if not (new := elf.dynamic(path)):
        return
    offset, size = new.strings
    with path.open("r+b") as file:
        table = os.pread(file.fileno(), size, offset)
        for text in map(os.fsencode, set(texts) - {":".join(new.run_path), *new.needed}):
            # The last name stays: a linker stores a symbol such as `lib` as the end of a longer string.
            last = text.rpartition(b"/")[2]
            table = table.replace(b"\0" + text + b"\0", b"\0" + last.rjust(len(text), b"\0") + b"\0")
        os.pwrite(file.fileno(), table, offset)


@functools.cache
def _program() -> str:
    files = metadata.files("patchelf") or ()
    return next(os.path.abspath(file.locate()) for file in files if file.name == "patchelf")

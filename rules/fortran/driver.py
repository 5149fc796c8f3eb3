"""Compiles one Fortran source: `driver.py SCANNER SOURCE OUTPUT DEPFILE MAP COMPILER…`.

A source may define any number of modules, and gfortran names their files itself. So a source's interface file
is a zip archive of those files, and each compile gets a directory with just the modules that it may use. A
module that was renamed or removed thus leaves nothing behind to be found. This script imports nothing from
mcpy.
"""

import gzip
import os
import re
import runpy
import shutil
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

# This maps the number of a module file's format to the gfortran to pin for it. Format 16 came with gfortran
# 15, which also reads format 15. No later compiler reads the formats before that.
_WRITERS = {15: "14", 16: "15"}


def refuse_strays(source: str, names: Iterable[str]) -> None:
    """Exit with an error if a stray module file would hide one of the build's modules, `names`.

    gfortran looks in the current directory, and in the source's, before any directory that it is given.
    """
    places = {"", os.path.dirname(source)}
    for name in names:
        files = (os.path.join(place, name + ending) for place in places for ending in (".mod", ".smod"))
        for stray in filter(os.path.exists, files):
            sys.exit(f"{source}: error: {stray} would hide this build's module `{name}`: delete it")


def refuse_unreadable(source: str, file: str, search: Sequence[str]) -> None:
    """Exit with advice if the module `file` has a format that this gfortran cannot read.

    gfortran itself says only that the module is of "a different version", and not which version would read
    it.
    """
    path, own = _find(file, search), _find("ieee_features.mod", search[::-1])
    if path is None or own is None:
        return
    theirs, ours = _format(path), _format(own)
    if theirs == ours or min(_WRITERS) <= theirs < ours:
        return
    if theirs > ours:
        maker = f"gfortran {_WRITERS[theirs]} or later" if theirs in _WRITERS else "a later gfortran"
        pin = f'gfortran = "{_WRITERS[theirs]}"' if theirs in _WRITERS else "the newest gfortran"
        help = f"pin {pin} under [toolkits], or take a build of that library from an older gfortran"
    else:
        maker = "a gfortran before 8" if theirs else "another compiler"
        help = "take a build of that library from this gfortran, or build it from its sources"
    sys.exit(
        f"error[module-unsupported]: {source} uses a module that this gfortran cannot read\n"
        f"  found:  {path}, which {maker} made\n  help:   {help}\n{source} was not compiled"
    )


def _find(name: str, search: Sequence[str]) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(directory, name) for directory in search)), None)


def _format(path: str) -> int:
    """Return the number of a module file's format, or 0 if gfortran did not write the file.

    The file may be compressed or plain.
    """
    with open(path, "rb") as file:
        start = file.read(100)
    if start.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(path) as unpacked:
                start = unpacked.read(100)
        except (OSError, EOFError, zlib.error):
            return 0
    found = re.match(rb"GFORTRAN module version '(\d+)'", start)
    return int(found[1]) if found else 0


def compile(
    source: str, output: str, imported: Iterable[str], provided: Iterable[str], words: Sequence[str]
) -> int:
    """Compile `source` with only its own imports in reach, and return the exit status.

    `imported` has the interface files that the source may use, and `provided` its own, if it defines modules.
    """
    modules = Path(f"{output}.mods")
    shutil.rmtree(modules, ignore_errors=True)
    modules.mkdir()
    try:
        for file in imported:
            with zipfile.ZipFile(file) as archive:
                archive.extractall(modules)
        unpacked = set(modules.iterdir())
        # `-J` is searched after every `-I`, where a library may have a module of the same name.
        first = next(place for place, word in enumerate(words) if word.startswith(("-I", "-O")))
        command = [*words[:first], f"-I{modules}", f"-J{modules}", *words[first:], "-c", source, "-o", output]
        if status := subprocess.run(command).returncode:
            return status
        for file in provided:
            with zipfile.ZipFile(file, "w") as archive:
                for path in sorted(set(modules.iterdir()) - unpacked):
                    archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes())
        return 0
    finally:
        shutil.rmtree(modules)


def main() -> None:
    scanner, source, output, depfile, module_map, *compiler = sys.argv[1:]
    # The source may have been saved since its scan, and the depfile must list what this compile reads.
    rule = runpy.run_path(scanner)["scan"](source, depfile, compiler)
    rows = [line.split(" ", 2) for line in os.fsdecode(Path(module_map).read_bytes()).splitlines()]
    built = {name for _, name, _ in rows}
    refuse_strays(source, sorted(built))
    for require in rule["requires"]:
        if "_file" in require and require["logical-name"] not in built:
            refuse_unreadable(source, require["_file"], rule["_search"])
    imported, provided = (
        {file for role, _, file in rows if role == wanted} for wanted in ("uses", "defines")
    )
    sys.exit(compile(source, output, imported, provided, compiler))


if __name__ == "__main__":
    main()

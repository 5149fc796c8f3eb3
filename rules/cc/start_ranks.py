"""Runs a program under the launcher of its own MPI: `start_ranks.py KNOWN -n RANKS COMMAND…`.

Another MPI's launcher would start each rank as a world of its own, and nothing would say so.
This file imports nothing from mcpy.
"""

import glob
import json
import mmap
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_LIBRARY = re.compile(r"libmpi(ch)?(_\w+)?\.so[.\d]*")
_MAIN_LIBRARY = re.compile(r"libmpi(ch)?\.so[.\d]*")
# Where several MPIs share a prefix, as on Debian, the plain `mpiexec` may belong to any of them.
_NAMES = ("mpiexec", "mpiexec.openmpi", "mpiexec.mpich", "mpiexec.hydra", "mpirun")
# A shell exits with this status when it finds no such command.
_NOT_STARTED = 127


class LauncherHints(NamedTuple):
    # This is the launcher that the user named, if any.
    named: str
    # This maps the launcher beside each compiler wrapper to the directories of that wrapper's libraries.
    wrappers: Mapping[str, Sequence[str]]
    build_dir: str


class Refusal(Exception):
    pass


def choose(known: LauncherHints, command: Sequence[str]) -> str:
    built = [word for word in command if word.startswith(f"{known.build_dir}/") and _is_program(word)]
    # Wrappers and runners come before the program, so any word may name it.
    named = (path for path in map(shutil.which, command) if path and _is_program(path))
    libraries = _mpi_libraries(built) or _mpi_libraries(named)
    if not libraries and (static := [path for path in built if _contains(path, b"MPI_Init")]):
        # A statically linked MPI leaves its own directories among the program's strings.
        for launcher, directories in known.wrappers.items():
            if shutil.which(launcher) and any(
                _contains(static[0], os.fsencode(directory)) for directory in directories
            ):
                return launcher
        raise Refusal(f"nothing shows which MPI {os.path.basename(static[0])} was linked with")
    # A script may start any of the build's programs, and a program may open any of its libraries.
    everything = (str(path) for folder in ("bin", "lib") for path in Path(known.build_dir, folder).glob("*"))
    libraries = libraries or _mpi_libraries(filter(_is_program, everything))
    if not libraries:
        for launcher in filter(None, map(shutil.which, (*known.wrappers, "mpiexec"))):
            return launcher
        raise Refusal("there is no mpiexec on PATH")
    if len({os.path.dirname(path) for path in libraries}) > 1 or len(set(map(_is_open_mpi, libraries))) > 1:
        raise Refusal(f"several MPIs are linked: {', '.join(libraries)}")
    for launcher in filter(shutil.which, _candidates(known, libraries[0])):
        # A site's own launcher script may not say which MPI it belongs to.
        if _starts_open_mpi(launcher) in (None, _is_open_mpi(libraries[0])):
            return launcher
    raise Refusal(f"no mpiexec was found that belongs to {libraries[0]}")


def _mpi_libraries(files: Iterable[str]) -> list[str]:
    """Return the real paths of the MPI libraries that `files` load here, directly or indirectly."""
    listings = (_output_of("ldd", path) for path in files)
    pairs = {
        pair for text in listings for pair in re.findall(r"(?m)^\s*(?:(\S+) => )?(/.*) \(0x\w+\)$", text)
    }
    names = {os.path.realpath(path): name or os.path.basename(path) for name, path in pairs}
    found = [
        path for path in sorted(names) if _LIBRARY.fullmatch(names[path]) and _contains(path, b"PMPI_Init")
    ]
    return [path for path in found if _MAIN_LIBRARY.fullmatch(names[path])] or found


def _candidates(known: LauncherHints, library: str) -> Iterator[str]:
    """Yield the launchers of the wrappers that link `library`, and then the launchers in its own prefix."""
    for launcher, directories in known.wrappers.items():
        linked = (
            path for directory in directories for path in glob.glob(f"{glob.escape(directory)}/libmpi*.so")
        )
        if library in map(os.path.realpath, linked):
            yield launcher
    for lib in [parent for parent in Path(library).parents if parent.name in ("lib", "lib64")][:1]:
        yield from (str(lib.parent / "bin" / name) for name in _NAMES)


def _is_open_mpi(library: str) -> bool:
    return _contains(library, b"ompi_mpi_comm_world")


def _starts_open_mpi(launcher: str) -> bool | None:
    output = _output_of(launcher, "--version")
    if re.search(r"Open MPI|OpenRTE", output):
        return True
    return False if re.search(r"HYDRA|Intel\(R\) MPI", output) else None


def _is_program(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def _contains(path: str, text: bytes) -> bool:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(text) >= 0


def _output_of(program: str, argument: str) -> str:
    # The test's own PATH may lack the system's programs.
    words = [shutil.which(program) or shutil.which(program, path=os.defpath) or program, argument]
    return subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, errors="surrogateescape"
    ).stdout


def main() -> None:
    known, arguments = LauncherHints(*json.loads(sys.argv[1])), sys.argv[2:]
    try:
        words = [known.named or choose(known, arguments[2:])]
        if _starts_open_mpi(words[0]):
            # By default Open MPI refuses more ranks than cores, refuses root, and binds parallel tests to the
            # same cores.
            words += ["--oversubscribe", "--bind-to", "none"]
            words += ["--allow-run-as-root"] if os.geteuid() == 0 else []
        # Python ignores these signals, and the ranks would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execv(words[0], [*words, *arguments])
    except (Refusal, OSError) as problem:
        sys.stderr.write(
            f"error[tool-missing]: {problem}\n  help:   set MPIEXEC to the launcher of that MPI\n"
        )
        sys.exit(_NOT_STARTED)


if __name__ == "__main__":
    main()

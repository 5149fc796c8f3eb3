"""Command lines for the system's programs that mcpy's own actions run."""

import os
import sys

# ninja hands a command to the shell as one argument, which Linux limits to 128 KiB.
LONGEST_COMMAND = 60_000
# This is written in place of an exit status if a rank skipped the test, and the other ranks did not end.
ALONE = "alone"
# A shell gives these statuses for a program that could not start, or that a signal ended.
NOT_AN_EXIT = (126, 127, *range(129, 193))

# An MPI launcher ends all ranks when one fails. So a rank that skips waits up to ten seconds for the rest.
_RANK_SCRIPT = f"""folder=$0 count=$1 skip=$2 flag=${{3#-}}; shift 3
own=$(mktemp "$folder/XXXXXX") || exit
"$@" ${{flag:+"$flag$own.report"}}
status=$? tries=100
echo $status > "$own.status"
while [ $status = "$skip" ] && set -- "$folder"/*.status && [ $# -lt "$count" ]; do
    [ $((tries -= 1)) -gt 0 ] || {{ echo {ALONE} > "$own.status"; break; }}
    sleep 0.1
done
exit $status"""


def record_rank_status(folder: str, count: int, skip: int, flag: str) -> list[str]:
    """Return a prefix for an MPI rank's command, which writes its exit status to a `*.status` in `folder`.

    A `flag` is added to the command, joined to the name of a `*.report` file that is the rank's own.
    """
    # Some launchers drop an empty argument, so the flag travels behind one more dash.
    return ["sh", "-c", _RANK_SCRIPT, folder, str(count), str(skip), f"-{flag}"]


def run_main(module: str) -> list[str]:
    """Return the command that calls `main()` in a module of mcpy.

    Python starts quickest without its site packages, so it is told where mcpy is.
    """
    code = f"import sys; sys.path.append(sys.argv.pop(1)); from {module} import main; main()"
    return [sys.executable, "-X", "utf8", "-ISc", code, os.path.normpath(f"{__file__}/../../..")]


def copy(source: str, destination: str) -> list[str]:
    return ["cp", source, destination]


def symlink(target: str, link: str) -> list[str]:
    return ["ln", "-s", target, link]


def links_in(directory: str, files: str) -> list[str]:
    return ["ln", "-srt", directory, files]


def create(path: str) -> list[str]:
    """Return a command that creates an empty file. An existing file keeps its modification time."""
    return ["touch", "-a", path]


def remove(path: str) -> list[str]:
    return ["rm", "-f", path]


def run_script(path: str) -> list[str]:
    return ["sh", path]


def into_file(command: list[str], path: str) -> list[str]:
    return ["sh", "-c", '"$@" > "$0"', path, *command]

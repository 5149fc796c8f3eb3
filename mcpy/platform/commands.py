"""The system's programs that mcpy's own actions run."""

import os
import sys

# ninja hands a command to the shell as one argument, which Linux limits to 128 KiB.
LONGEST_COMMAND = 60_000
# In place of an exit status: a rank skipped, and the others did not end.
ALONE = "alone"

# A launcher ends all ranks when one exits with an error. So a rank that skips waits ten seconds for the rest.
_NOTING_RANK = f"""folder=$0 count=$1 skip=$2 flag=${{3#-}}; shift 3
own=$(mktemp "$folder/XXXXXX") || exit
"$@" ${{flag:+"$flag$own.report"}}
status=$? tries=100
echo $status > "$own.status"
while [ $status = "$skip" ] && set -- "$folder"/*.status && [ $# -lt "$count" ]; do
    [ $((tries -= 1)) -gt 0 ] || {{ echo {ALONE} > "$own.status"; break; }}
    sleep 0.1
done
exit $status"""


def noting_rank(folder: str, count: int, skip: int, flag: str) -> list[str]:
    """Words that go before a rank's command, and leave its exit status in a file `*.status` in `folder`.

    A `flag` is added to the command, joined to the name of a file `*.report` that is the rank's own.
    """
    # Some launchers drop an empty argument, so the flag travels behind one more dash.
    return ["sh", "-c", _NOTING_RANK, folder, str(count), str(skip), f"-{flag}"]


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
    """An empty file, unless there is one, which then keeps its time."""
    return ["touch", "-a", path]


def remove(path: str) -> list[str]:
    return ["rm", "-f", path]


def run_script(path: str) -> list[str]:
    return ["sh", path]


def into_file(command: list[str], path: str) -> list[str]:
    return ["sh", "-c", '"$@" > "$0"', path, *command]


def must_fail(command: list[str]) -> list[str]:
    """A crash, or a program that cannot start, is not the failure that is meant."""
    return ["sh", "-c", '"$@"; s=$?; [ $s -gt 0 -a $s -lt 126 -o $s -gt 192 ]', "must-fail", *command]


def with_status(command: list[str], old: int, new: int) -> list[str]:
    return ["sh", "-c", f'"$@"; s=$?; exit $((s == {old} ? {new} : s))', "with-status", *command]


def must_print(command: list[str], pattern: str) -> list[str]:
    """It passes, whatever its exit status, if its output matches this regular expression."""
    pattern = pattern.replace("\n", "\\n")
    return ["sh", "-c", '"$@" 2>&1 | tee /dev/stderr | grep -Pz -- "(?s)$0" > /dev/null', pattern, *command]

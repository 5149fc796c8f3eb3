"""The system's programs that mcpy's own actions run."""

# ninja hands a command to the shell as one argument, which Linux limits to 128 KiB.
LONGEST_COMMAND = 60_000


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

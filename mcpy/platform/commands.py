"""The system's programs that mcpy's own actions run."""

# ninja hands a command to the shell as one argument, which Linux limits to 128 KiB.
LONGEST_COMMAND = 60_000


def copy(source: str, destination: str) -> list[str]:
    return ["cp", source, destination]


def symlink(target: str, link: str) -> list[str]:
    return ["ln", "-s", target, link]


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
    return ["sh", "-c", '! "$@"', "must-fail", *command]


def must_print(command: list[str], pattern: str) -> list[str]:
    """It passes, whatever its exit status, if its output matches this regular expression."""
    return ["sh", "-c", '"$@" 2>&1 | tee /dev/stderr | grep -Pz -- "(?s)$0" > /dev/null', pattern, *command]

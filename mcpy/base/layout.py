"""Where things are on disk. mcpy works from the project's root, and these paths are relative to it."""

import os

MANIFEST = "mcpy.toml"
LOCK_FILE = "mcpy.lock"
BUILD_PROGRAM = "build.py"
COMPILE_COMMANDS = "compile_commands.json"
TARGET = "target"
STATE = ".mcpy"
# By custom, a directory of libraries that stand in for a driver's at link time, and must never be loaded.
STUBS = "stubs"
HOME_VARIABLES = ("MCPY_HOME", "XDG_CACHE_HOME", "HOME")
SHARED_STATE = f"{TARGET}/{STATE}"

# For `normalized`, by a directory's name that ends in `..`. A compiler names hundreds of files through a few.
_LEADS_WHERE_IT_READS: dict[str, bool] = {}


class BuildDir:
    """The directory of one configuration."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.ninja_file = f"{path}/build.ninja"
        self.ninja_log = f"{path}/.ninja_log"
        self.ninja_deps = f"{path}/.ninja_deps"
        self.compile_commands = f"{path}/{COMPILE_COMMANDS}"
        # Other tools keep their own state here, and the ledger leaves it alone.
        self.foreign = f"{path}/foreign"
        self.state = f"{path}/{STATE}"
        self.lock = f"{self.state}/lock"
        self.ledger = f"{self.state}/ledger"
        self.inventory = f"{self.state}/inventory"
        # The planner's graph, and a snapshot of the one that the ledger knows.
        self.graph = f"{self.state}/graph"
        self.snapshot = f"{self.state}/snapshot"
        # The part of the graph that one run of ninja was shown, and what that run did and why.
        self.run_file = f"{self.state}/run.ninja"
        self.last_run = f"{self.state}/last-run"
        # How each test last ended, and how long it took.
        self.tests = f"{self.state}/tests"
        # The digests of the project's files, by which a file that was only touched is told.
        self.digests = f"{self.state}/digests"
        # For `run.wrapper`: its orders, its journal, its two locks, and its directories of records.
        self.wrapper_config = f"{self.state}/orders"
        self.journal = f"{self.state}/journal"
        self.turnstile = f"{self.state}/turnstile"
        self.running = f"{self.state}/running"
        self.object_records = f"{self.state}/made"
        self.layouts = f"{self.state}/layouts"

    def gen(self, package: str) -> str:
        return f"{self.path}/gen/{package}"

    def obj(self, target: str, rule: str) -> str:
        return f"{self.path}/obj/{target}/{rule}"

    def for_wheel(self, output: str) -> str:
        """Where a target's file is linked a second time, to run on other machines."""
        return f"{self.path}/obj/~wheel/{output.removeprefix(self.path + '/')}"

    def exports(self, library: str) -> str:
        """The file that changes only when what a shared library offers the linker does."""
        return f"{self.state}/exports/{library.removeprefix(self.path + '/')}.txt"

    def alias(self, purpose: str, name: str) -> str:
        """A name for a set of files in the graph. No file has it."""
        return f"{self.state}/{purpose}/{name}"

    def is_private(self, path: str) -> bool:
        """Whether this is an object or a stamp, which no source includes."""
        return path.startswith(self.state) or (path.startswith(self.path) and path.endswith(".o"))


def above(directory: str) -> list[str]:
    """The directories that hold this absolute one, the nearest first."""
    parts = directory.rstrip("/").split("/")
    return ["/".join(parts[:count]) or "/" for count in range(len(parts) - 1, 0, -1)]


class Entered:
    """Within `with Entered(directory)`, that is the working directory."""

    def __init__(self, directory: str) -> None:
        self._directory, self._before = directory, os.getcwd()

    def __enter__(self) -> None:
        os.chdir(self._directory)

    def __exit__(self, *_: object) -> None:
        if os.path.isdir(self._before):  # `mcpy clean` may have removed it.
            os.chdir(self._before)


def shorten(path: str | os.PathLike[str]) -> str:
    """The one spelling that the graph has for a file: relative if it is under the root."""
    text = os.path.normpath(path)
    if text[0] != "/":
        return text
    root = os.getcwd()
    return "." if text == root else text.removeprefix(root.rstrip("/") + "/")


def normalized(path: str) -> str:
    """As `os.path.normpath`, unless a `..` follows a link, which would make that another file's name."""
    if "/../" not in path:
        return os.path.normpath(path)
    way = path[: path.rindex("/../") + 3]
    if way not in _LEADS_WHERE_IT_READS:
        _LEADS_WHERE_IT_READS[way] = os.path.realpath(way) == os.path.realpath(os.path.normpath(way))
    return os.path.normpath(path) if _LEADS_WHERE_IT_READS[way] else path


def home() -> str:
    """The per-user store."""
    if chosen := os.environ.get("MCPY_HOME"):
        return chosen
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(cache, "mcpy")

"""The layout of mcpy's files on disk. Paths are relative to the project's root, the working directory."""

import os
from collections.abc import Collection

from mcpy.base import records

MANIFEST = "mcpy.toml"
LOCK_FILE = "mcpy.lock"
BUILD_PROGRAM = "build.py"
COMPILE_COMMANDS = "compile_commands.json"
CMAKE_LISTS = "CMakeLists.txt"
# This line starts the CMakeLists.txt that mcpy writes.
EXPORTED = (
    "# Written by `mcpy export cmake`. The build is described in mcpy.toml, so this file needs no edits."
)
TARGET = "target"
STATE = ".mcpy"
# By custom, this directory's libraries stand in for a driver's at link time, and must never be loaded.
STUBS = "stubs"
HOME_VARIABLES = ("MCPY_HOME", "XDG_CACHE_HOME", "HOME")
# In the target directory, this link leads to the configuration that was built last.
LATEST = ".latest"

# This holds the real path of the directory that takes the place of `target/`, if the user chose one. Like the
# working directory, it is set once for the whole process.
_CHOSEN_TARGET: list[str] = []

# For each path that ends in `..`, `normalized` notes whether `normpath` keeps its meaning. A compiler names
# hundreds of files through a few such paths.
_SAFE_TO_NORMALIZE: dict[str, bool] = {}


class BuildDir:
    """The build directory of one configuration, with the paths of mcpy's files in it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.ninja_file = f"{path}/build.ninja"
        self.ninja_log = f"{path}/.ninja_log"
        self.ninja_deps = f"{path}/.ninja_deps"
        self.compile_commands = f"{path}/{COMPILE_COMMANDS}"
        # Other build tools keep their own state here, and the ledger leaves it alone.
        self.foreign = f"{path}/foreign"
        self.state = f"{path}/{STATE}"
        self.lock = f"{self.state}/lock"
        self.ledger = f"{self.state}/ledger"
        self.inventory = f"{self.state}/inventory"
        # `graph` is the planner's latest graph, and `snapshot` is the one that the ledger describes.
        self.graph = f"{self.state}/graph"
        self.snapshot = f"{self.state}/snapshot"
        # `run_file` is the part of the graph that ninja was last given. `last_run` says what ran, and why.
        self.run_file = f"{self.state}/run.ninja"
        self.last_run = f"{self.state}/last-run"
        # This records how each test last ended, and how long it took.
        self.tests = f"{self.state}/tests"
        # The digests of the project's files tell a file that was only touched from one that was edited.
        self.digests = f"{self.state}/digests"
        # The rest belong to the compile wrapper: its configuration, its journal, two locks that let a killed
        # compile run again alone, and three directories of records.
        self.wrapper_config = f"{self.state}/orders"
        self.journal = f"{self.state}/journal"
        self.turnstile = f"{self.state}/turnstile"
        self.running = f"{self.state}/running"
        self.object_records = f"{self.state}/made"
        self.layouts = f"{self.state}/layouts"
        self.step_reports = f"{self.state}/step-reports"
        # Wrappers note in the first of these how quick their compiles were. Once the second exists, the quick
        # kind of compile runs without the wrapper.
        self.compile_speeds = f"{self.state}/compile-speeds"
        self.unchecked = f"{self.state}/unchecked"

    def step_report(self, object: str) -> str:
        return f"{self.step_reports}/{records.digest(object)[:24]}"

    def gen(self, package: str) -> str:
        return f"{self.path}/gen/{package}"

    def obj(self, target: str, rule: str) -> str:
        return f"{self.path}/obj/{target}/{rule}"

    def for_wheel(self, output: str) -> str:
        """Return the path at which a target's file is linked a second time, to run on other machines."""
        return f"{self.path}/obj/~wheel/{output.removeprefix(self.path + '/')}"

    def exports(self, library: str) -> str:
        """Return the path of a file that changes only when what `library` offers the linker changes."""
        return f"{self.state}/exports/{library.removeprefix(self.path + '/')}.txt"

    def alias(self, purpose: str, name: str) -> str:
        """Return a name for a set of files in the graph. No file on disk has that name."""
        return f"{self.state}/{purpose}/{name}"

    def is_private(self, path: str) -> bool:
        """Whether `path` is an object or a stamp, which no source includes."""
        return path.startswith(self.state) or (path.startswith(self.path) and path.endswith(".o"))


def choose_target(directory: str) -> None:
    _CHOSEN_TARGET[:] = [os.path.realpath(directory)]


def chosen_target() -> str:
    """Return the real path of the directory that takes the place of `target/`, or an empty string."""
    return "".join(_CHOSEN_TARGET)


def target() -> str:
    """Return the directory that holds the build directories.

    It is spelled from the root even if it lies outside, since a relative path marks a file as the project's.
    """
    return os.path.relpath(_CHOSEN_TARGET[0]) if _CHOSEN_TARGET else TARGET


def shared_state(root: str = "") -> str:
    """Return the directory of the records that all configurations share, for this project or for `root`."""
    directory = (chosen_target() or f"{root}/{TARGET}") if root else target()
    return f"{directory}/{STATE}"


def configurations() -> list[BuildDir]:
    """Return the entries of the target directory that may be build directories."""
    directory = target()
    names = sorted(os.listdir(directory)) if os.path.isdir(directory) else []
    return [BuildDir(f"{directory}/{name}") for name in names if name not in (LATEST, STATE)]


def is_in_home(path: str) -> bool:
    return os.path.realpath(path).startswith(f"{os.path.realpath(home())}/")


def holds_a_build(names: Collection[str]) -> bool:
    """Whether a directory with these entries is mcpy's or CMake's output. A subdirectory ends in a slash."""
    return f"{STATE}/" in names or ("CMakeCache.txt" in names and "CMakeLists.txt" not in names)


def ancestors(directory: str) -> list[str]:
    """Return the ancestors of an absolute directory, the nearest first."""
    parts = directory.rstrip("/").split("/")
    return ["/".join(parts[:count]) or "/" for count in range(len(parts) - 1, 0, -1)]


class WorkingDirectory:
    """A context manager that makes `directory` the working directory, and then changes back."""

    def __init__(self, directory: str) -> None:
        self._directory, self._before = directory, os.getcwd()

    def __enter__(self) -> None:
        os.chdir(self._directory)

    def __exit__(self, *_: object) -> None:
        if os.path.isdir(self._before):  # `mcpy clean` may have removed it.
            os.chdir(self._before)


def shorten(path: str | os.PathLike[str]) -> str:
    """Return the graph's spelling of a path: normalized, and relative if it is the project's or built."""
    text = os.path.normpath(path)
    if text[0] != "/":
        return text
    if _CHOSEN_TARGET and f"{text}/".startswith(f"{_CHOSEN_TARGET[0]}/"):
        return target() + text.removeprefix(_CHOSEN_TARGET[0])
    root = os.getcwd()
    return "." if text == root else text.removeprefix(root.rstrip("/") + "/")


def normalized(path: str) -> str:
    """Return `os.path.normpath(path)`, or `path` itself if a `..` after a link would change its meaning."""
    if "/../" not in path:
        return os.path.normpath(path)
    prefix = path[: path.rindex("/../") + 3]
    if prefix not in _SAFE_TO_NORMALIZE:
        _SAFE_TO_NORMALIZE[prefix] = os.path.realpath(prefix) == os.path.realpath(os.path.normpath(prefix))
    return os.path.normpath(path) if _SAFE_TO_NORMALIZE[prefix] else path


def home() -> str:
    """Return the directory of the user's store."""
    if chosen := os.environ.get("MCPY_HOME"):
        return chosen
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(cache, "mcpy")

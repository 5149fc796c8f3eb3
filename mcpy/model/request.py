"""The flags of a command line, as values."""

from collections.abc import Sequence

from mcpy.base.values import Value

WHEEL, EDITABLE, BUNDLE = "wheel", "editable", "bundle"


class Request(Value):
    """The flags that choose a configuration."""

    # The command was typed in this directory. Relative paths in flags and variables start there.
    cwd: str
    # This is None if neither --accel nor --no-accel was given.
    accel: list[str] | None
    profile: str
    features: list[str]
    default_features: bool
    options: dict[str, str]
    pins: dict[str, str]
    facts: dict[str, str]
    toolkits: dict[str, str]
    # This is the triple of the machine to build for, or empty for this machine.
    target: str
    offline: bool
    locked: bool
    # These two ask the plan to include what `mcpy install` needs, and what `mcpy inspect --kernels` needs.
    installing: bool = False
    kernels: bool = False
    # With this, `installing` offers even the libraries that are not installed, since CMake may link any.
    for_cmake: bool = False
    coverage: bool = False
    # The builds for a wheel, an editable install and a bundle have directories of their own.
    purpose: str = ""
    # These dependencies are taken from the machine. `all` stands for every conda dependency.
    system: Sequence[str] = ()
    # In a build for a CMake project, these are its optimisation level, and whether it has debug information.
    cmake_profile: tuple[str, bool] | None = None
    # These directories are searched for Python distributions before `${python}`'s own.
    sites: Sequence[str] = ()
    # Each environment with an editable install of the project has a number, and so directories of its own.
    environment: int = 0
    # These choose among a workspace's members: the directory after -C, the names after -p, and --workspace.
    # Unless the request is `installing`, all members are planned, whichever are chosen.
    start: str
    members: list[str]
    workspace: bool

    @staticmethod
    def plain(root: str) -> "Request":
        """Return the request of a command with no flags, typed in `root`."""
        return Request(
            cwd=root,
            accel=None,
            profile="dev",
            features=[],
            default_features=True,
            options={},
            pins={},
            facts={},
            toolkits={},
            target="",
            offline=False,
            locked=False,
            start=root,
            members=[],
            workspace=False,
        )


class Options(Value):
    """The flags that say how to build and run. They have no effect on the plan."""

    jobs: int | None = None
    keep_going: bool = False
    verbose: bool = False
    timings: bool = False
    launcher: str | None = None
    runner: list[str] | None = None
    # These are the words of --with.
    tool: Sequence[str] = ()
    no_skip: bool = False
    listing: bool = False
    no_run: bool = False
    labels: Sequence[str] = ()
    failed: bool = False
    repeat: int = 1
    show_output: bool = False
    junit: str | None = None
    # This is the git revision of --affected.
    affected: str | None = None
    # This is the key of the one test to run for CTest, which runs the tests that come before it by itself.
    only: str = ""

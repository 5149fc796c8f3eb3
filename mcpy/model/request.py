"""What a command line asks for."""

from collections.abc import Sequence

from mcpy.base.values import Value

WHEEL, EDITABLE = "wheel", "editable"


class Request(Value):
    """The flags that choose a configuration."""

    # Where the command was typed. Relative paths in flags and variables start there.
    cwd: str
    # None if neither --accel nor --no-accel was given.
    accel: list[str] | None
    profile: str
    features: list[str]
    default_features: bool
    options: dict[str, str]
    pins: dict[str, str]
    facts: dict[str, str]
    toolkits: dict[str, str]
    # The triple of the machine to build for, if it is another.
    target: str
    offline: bool
    locked: bool
    # Whether to plan what `mcpy install`, and `mcpy inspect --kernels`, need as well.
    installing: bool = False
    kernels: bool = False
    coverage: bool = False
    # `wheel` or `editable` for a Python package's builds, which have directories of their own.
    purpose: str = ""
    # Where to look for Python distributions before `${python}`'s own directories.
    sites: Sequence[str] = ()
    # These choose among a workspace's members: where -C leads, the names after -p, and --workspace.
    # All members are planned whichever are chosen, unless it is `installing`.
    start: str
    members: list[str]
    workspace: bool


class Options(Value):
    """The flags that say how to build and run. They have no effect on the plan."""

    jobs: int | None = None
    keep_going: bool = False
    verbose: bool = False
    timings: bool = False
    launcher: str | None = None
    runner: list[str] | None = None
    # The words of --with.
    tool: Sequence[str] = ()
    no_skip: bool = False
    listing: bool = False
    no_run: bool = False
    labels: Sequence[str] = ()
    failed: bool = False
    repeat: int = 1
    show_output: bool = False
    junit: str | None = None
    # The git revision of --affected.
    affected: str | None = None

"""The configuration that a build hands to the compile wrapper, through a record file."""

from mcpy.base.values import Plain, Value
from mcpy.model.compile_options import CompileOptions, fill

# An object's name plus this suffix names a file with the compile's lines that make the assembler read files.
EMBEDDED = ".embedded"
# This variable names the file that holds a `PrefixConfig`.
PREFIX_VARIABLE = "MCPY_PREFIX_CONFIG"
# This variable is set for a compile that was killed, and is running again with no other beside it.
ALONE_VARIABLE = "MCPY_ALONE"


class CompileCommand(Value):
    """A compile command that serves any of its sources. Its words hold the graph's placeholders."""

    words: tuple[str, ...]
    # The files that the command reads whatever the source, such as the compiler's.
    inputs: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    search: tuple[str, ...]
    depfile: str
    costly: bool
    options: CompileOptions
    # Whether some launcher may run the command, and whether this build's launcher may. `mcpy.api.Launch`
    # describes the last two fields.
    launchable: bool
    launched: bool = False
    headers: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    # Whether the command runs without the wrapper, once `quick_compiles` finds that the checks do not repay.
    may_go_unchecked: bool = False


class LauncherConfig(Value):
    """The launcher, and how to call it. See `launchers.ccache_and_sccache.Launcher`."""

    program: str
    env: dict[str, str]
    passed: tuple[str, ...] | None
    key_variable: str
    # Whether an object that names its directory, as debug information does, may serve in another.
    shares_debug: bool
    # Whether the launcher's key leaves out the flag that asks for threads.
    takes_threads: bool
    # A file that grows by a byte for each compile that goes without the launcher.
    bypassed: str
    # With a cluster, a local compile must lock one of these files. Costly compiles have fewer to choose from.
    slots: list[str]
    costly_slots: list[str]
    # Variables that make the launcher start `prefix.py` before the compiler. Empty if it cannot.
    prefix_env: dict[str, str]
    # Where keys are cached, and when the project was last cleaned. Older keys are worked out again.
    cache: str
    cleaned: int


class Workload(Value):
    # The most compiles that this run has, and how many threads the cores and memory allow them in all.
    count: int
    width: int
    # The journal, which has a line for each compile that has ended.
    journal: str


class WrapperConfig(Value):
    # This build's directory, and the others in `target/`, whose objects may serve here too.
    build: str
    others: list[str]
    # Each `CompileCommand` in its plain form, by launch name. A wrapper needs only one of them.
    compiles: dict[str, Plain]
    launcher: LauncherConfig | None
    workload: Workload
    # For each source whose leading includes are worth precompiling, how many of them.
    pch_wanted: dict[str, int]
    # Whether the user asked for `--timings`.
    is_timed: bool


class Job(Value):
    """The compile of one source."""

    compile: CompileCommand
    source: str
    object: str
    # When the compile began, by the file system's clock.
    began: int

    def fill(self, word: str) -> str:
        return fill(word, self.source, self.object)

    @property
    def command(self) -> list[str]:
        return [*map(self.fill, self.compile.words)]

    @property
    def scratch(self) -> str:
        """The directory for preprocessed text, which packs know as `Unit.scratch`."""
        return self.object + ".tmp"

    @property
    def report_file(self) -> str:
        """The file for the compile's `StepReport`, if it has one."""
        return f"{self.scratch}/report"


class StepsConfig(Value):
    """What a compile needs in order to run as its pack's steps."""

    # With the compile's command added, this prints the steps.
    lister: tuple[str, ...]
    scratch: str
    # The directory of the source's `StepCache`, and a digest of the compiler's files and variables.
    cache: str
    tools: str
    workload: Workload
    report_file: str
    finds_host_headers: bool
    only_preprocess: bool = False


class PchConfig(Value):
    """What a compile needs in order to run with an automatic precompiled header."""

    job: Job
    # The source's preprocessed text.
    text_file: str
    # The source's `Leading` includes.
    leading: Plain
    # The store's directory for the source's first leading include, for its first two, and so on.
    directories: list[str]
    # How many of the includes to precompile, if that has not been done. With 0, none are.
    wanted: int


class PrefixConfig(Value):
    way: StepsConfig | PchConfig
    log: str

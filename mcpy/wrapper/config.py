"""What a build tells the wrapper, through a record."""

from mcpy.base.values import Plain, Value
from mcpy.model.compile_options import CompileOptions, fill

# After an object's name, this gives a file of its compile's lines that have the assembler read files.
EMBEDDED = ".embedded"


class CompileCommand(Value):
    """One command, for any of its sources. Its words hold the graph's placeholders."""

    words: tuple[str, ...]
    # The files that it reads whatever the source, such as the compiler's.
    inputs: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    search: tuple[str, ...]
    depfile: str
    costly: bool
    options: CompileOptions
    # Whether some launcher may run it, and whether this build's may. For the rest, see `mcpy.api.Launch`.
    launchable: bool
    launched: bool = False
    headers: tuple[str, ...] = ()
    without: tuple[str, ...] = ()


class LauncherConfig(Value):
    """The launcher, and how to call it. See `launchers.ccache_and_sccache.Launcher`."""

    program: str
    env: dict[str, str]
    passed: tuple[str, ...] | None
    key_variable: str
    # Whether an object that names its directory, as debug information does, may serve in another.
    shares_debug: bool
    # Whether its key leaves out the flag that asks for threads.
    takes_threads: bool
    # A file that grows by a byte for each compile that goes without the launcher.
    bypassed: str
    # With a cluster, a compile that runs here must lock one of these files. Costly ones have fewer.
    slots: list[str]
    costly_slots: list[str]
    # Where keys are cached, and when the project was last cleaned. Older keys are worked out again.
    cache: str
    cleaned: int


class WrapperConfig(Value):
    # This build's directory, and the others in `target/`, whose objects may serve here too.
    build: str
    others: list[str]
    # Each `CompileCommand` in its plain form, by launch name. A wrapper needs only one of them.
    compiles: dict[str, Plain]
    launcher: LauncherConfig | None
    # How many compiles this run has at most, and how many threads cores and memory allow them together.
    count: int
    width: int


class Job(Value):
    """The compile of one source."""

    compile: CompileCommand
    source: str
    object: str
    # When it began, by the file system's clock.
    began: int

    def fill(self, word: str) -> str:
        return fill(word, self.source, self.object)

    @property
    def command(self) -> list[str]:
        return [*map(self.fill, self.compile.words)]

    @property
    def scratch(self) -> str:
        """Where preprocessed text goes: `Unit.scratch`."""
        return self.object + ".tmp"

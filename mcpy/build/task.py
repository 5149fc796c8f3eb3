"""What the run stage is asked to do, and what it answers."""

from collections.abc import Callable

from mcpy.base.errors import Error
from mcpy.base.layout import BuildDir
from mcpy.base.values import Plain, Value
from mcpy.model.request import Options


class NewPlan(Value):
    """A plan that this process has just made."""

    # Its `Graph`. Naming that type would load it for a build with nothing to do.
    graph: Plain
    # Writes build.ninja and compile_commands.json, once. A large project's take long, so ninja starts first.
    publish: Callable[[], None]


class BuildTask(Value):
    package: str
    build: BuildDir
    # The aliases to bring up to date.
    goals: list[str]
    # What the planner wrote in the build directory. It stays even when nothing else there can be trusted.
    planner_files: list[str]
    new_plan: NewPlan | None
    options: Options
    # The launcher's name, or the empty string.
    launcher: str
    # If not, it is used only because it is installed, and nothing is said of what it cannot do.
    launcher_was_named: bool
    offline: bool

    def publish_plan(self) -> None:
        if self.new_plan:
            self.new_plan.publish()


class BuildOutcome(Value):
    # How many commands ran.
    ran: int = 0
    # How many sources had code generated, and how many were out of date by their stamps but needed none.
    compiled: int = 0
    reused: int = 0
    # The launcher's counts, if it was started.
    launched: dict[str, int] | None = None
    failure: Error | None = None

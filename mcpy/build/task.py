"""The task that the build stage is given, and the outcome that it returns."""

from collections.abc import Callable

from mcpy.base.errors import Error
from mcpy.base.layout import BuildDir
from mcpy.base.values import Plain, Value
from mcpy.model.request import Options


class NewPlan(Value):
    """A plan that this process has just made."""

    # This is a `Graph`. Naming that type would load it for a build with nothing to do.
    graph: Plain
    # This writes build.ninja and compile_commands.json, once. That is slow for a large project, so ninja
    # starts first.
    publish: Callable[[], None]


class BuildTask(Value):
    package: str
    build: BuildDir
    # The aliases to bring up to date.
    goals: list[str]
    # The files that the planner wrote in the build directory. They stay even if nothing else there can be
    # trusted.
    planner_files: list[str]
    new_plan: NewPlan | None
    options: Options
    # The launcher's name, or the empty string.
    launcher: str
    # Whether the user named the launcher. If not, it is used only because it is installed, and its limits
    # cause no warnings.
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

"""What is kept of a plan, so that building and running need no planner."""

import os
from collections.abc import Sequence

from mcpy.base.errors import Diagnostic
from mcpy.base.reporting import Result
from mcpy.base.values import Plain, Value
from mcpy.model.members import Membership


class Goal(Value):
    """One target, as much of it as building and running it needs."""

    package: str
    name: str
    # Its name in the manifest, which the rounds of an `each` share.
    group: str
    kind: str
    # Whether it is for the build machine, in a build for another.
    host: bool
    planned: bool
    path: str | None
    # The other files that its actions make for it to use when it runs.
    run_time_files: list[str]
    needs: list[str]
    # The words before its path. None if it is for another machine, and there are none.
    runner: list[str] | None
    # The words before those, which start its `ranks`; and those in place of its path, if it is a command.
    launcher: list[str]
    command: list[str]
    args: list[str]
    env: dict[str, str]
    cwd: str | None
    timeout: float
    devices: int
    ranks: int
    labels: list[str]
    locks: list[str]
    skip: str | None
    # Whether it may be a test framework's program, with cases of its own.
    may_have_cases: bool
    # Whether Python imports it; and the oldest Python 3 that can, if it is for the stable ABI.
    is_python_module: bool
    stable_abi: int
    # The directories of this build that hold shared libraries.
    library_dirs: Sequence[str] = ()
    # Why this configuration cannot build it: an error's code, summary and details.
    refusal: tuple[str, str, dict[str, str]] | None


class Configured(Result):
    """The part of the answer that every verb gives once it knows its configuration."""

    accel: str
    dir: str

    def fields(self) -> dict[str, object]:
        return {"accel": self.accel, "build_dir": self.dir}


class Summary(Value):
    # The root's name, or its directory's if it is no package.
    package: str
    membership: Membership
    accel: str
    dir: str
    # By `PACKAGE/TARGET`.
    goals: dict[str, Goal]
    # The members' targets that `when` turns off.
    off: list[str]
    diagnostics: list[Diagnostic]
    # What to say before a program or a test runs.
    on_running: list[Diagnostic]
    # For each device that tests take turns on, the variables that show a program only that one.
    device_slots: list[dict[str, str]]
    # The files that the planner wrote in `dir`.
    planner_files: list[str]

    def configured(self) -> Configured:
        return Configured(accel=self.accel, dir=os.path.abspath(self.dir))

    def to_record(self) -> Plain:
        goals = {key: vars(goal) for key, goal in self.goals.items()}
        return {**vars(self), "membership": vars(self.membership), "goals": goals}

    @staticmethod
    def from_record(record: Plain) -> "Summary":
        goals = {key: Goal(**goal) for key, goal in record["goals"].items()}
        return Summary(**{**record, "membership": Membership(**record["membership"]), "goals": goals})

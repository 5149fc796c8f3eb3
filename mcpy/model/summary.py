"""The summary of a plan, which is saved so that building and running need no planner."""

import os
from collections.abc import Sequence

from mcpy.base.errors import Diagnostic
from mcpy.base.reporting import Result
from mcpy.base.values import Plain, Value
from mcpy.model.expectations import Expectation
from mcpy.model.members import Membership


class Goal(Value):
    """One target, with as much detail as building and running it need."""

    package: str
    name: str
    # This is the target's name in the manifest. All the targets that one `each` makes share it.
    group: str
    kind: str
    # This is true if the target is for the build machine, in a build for another machine.
    host: bool
    planned: bool
    path: str | None
    # The target's actions make these other files for it to use when it runs.
    run_time_files: list[str]
    needs: list[str]
    # These words go before the path. It is None if the target is for another machine, and has no runner.
    runner: list[str] | None
    # `launcher` goes before `runner`, and starts the `ranks`. A test's `command`, if any, replaces the path.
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
    # These are the fields of a test's `Expectation`, and the keys of the tests that must pass before it runs.
    expect: dict[str, Plain]
    after: list[str]
    skip: str | None
    # This is true if the program may use a test framework, and so have cases of its own.
    may_have_cases: bool
    # These say whether Python imports the file and, for the stable ABI, the oldest Python 3 that can.
    is_python_module: bool
    stable_abi: int
    # These are the `StubGenerator.arguments` for a Python module, if it has a generator.
    stub_arguments: Sequence[str] = ()
    # These directories of the build hold shared libraries.
    library_dirs: Sequence[str] = ()
    # If this configuration cannot build the target, this has the error's code, summary and details.
    refusal: tuple[str, str, dict[str, str]] | None

    @property
    def key(self) -> str:
        return f"{self.package}/{self.name}"

    @property
    def expectation(self) -> Expectation:
        return Expectation(**self.expect)


class Configured(Result):
    """The part of its result that every verb gives once it knows its configuration."""

    accel: str
    dir: str

    def fields(self) -> dict[str, object]:
        return {"accel": self.accel, "build_dir": self.dir}


class Summary(Value):
    # This is the root's name, or its directory's name if the root is no package.
    package: str
    membership: Membership
    accel: str
    dir: str
    # The keys are `PACKAGE/TARGET`.
    goals: dict[str, Goal]
    # `when` turns off these targets of the members.
    off: list[str]
    diagnostics: list[Diagnostic]
    # These diagnostics are shown before a program or a test runs.
    run_diagnostics: list[Diagnostic]
    # Tests take turns on devices. Each device has the variables that make a program see only that device.
    device_slots: list[dict[str, str]]
    # The planner wrote these files in `dir`.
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

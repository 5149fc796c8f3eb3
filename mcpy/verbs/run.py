"""`mcpy run`."""

import os

from mcpy import programs
from mcpy.base.errors import Error
from mcpy.base.reporting import FieldsOnError, Reporter
from mcpy.build import goals
from mcpy.build.lock import BuildLock
from mcpy.manifest import roots
from mcpy.model.request import Options, Request
from mcpy.model.summary import Summary
from mcpy.programs import Ran
from mcpy.verbs.build import Built, build_goals, current_plan
from mcpy.verbs.with_tool import tool_words


def run(
    start: str, request: Request, options: Options, names: list[str], arguments: list[str], reporter: Reporter
) -> Ran:
    with FieldsOnError(Built()), roots.in_project(start):
        with BuildLock(reporter) as lock:
            summary, new_plan = current_plan(request, lock, reporter)
            with FieldsOnError(summary.configured()):
                key = _program(summary, request, names)
                built = build_goals(summary, [key], request, options, lock, reporter, new_plan)
        with FieldsOnError(built):
            reporter.report(summary.run_diagnostics)
            program = goals.runnable(summary, key, options)
            program = program.replace(
                runner=[*(program.runner or ()), *tool_words(request, options, reporter)]
            )
            if program.command:  # A `command` is written for its package's directory.
                directory = os.path.abspath(summary.membership.dirs[program.package])
                program = program.replace(cwd=program.cwd or directory)
            return Ran(status=programs.run(program, arguments, request.cwd, reporter), built=built)


def _program(summary: Summary, request: Request, names: list[str]) -> str:
    kinds = ("bin", "test") if names else ("bin",)
    keys = [key for key in goals.named(summary, request, names) if summary.goals[key].kind in kinds]
    keys = [key for key in keys if not summary.goals[key].host] or keys
    if len(keys) == 1:
        return keys[0]
    if keys:
        help = "name one: " + ", ".join(goals.shown(summary, key) for key in keys)
        raise Error("target-unknown", "there are several programs to run", help=help)
    members = summary.membership.chosen(request)
    owner = members[0] if len(members) == 1 else summary.package
    problem = f"`{names[0]}` is not a program" if names else f"{owner} has no program to run"
    help = 'add a `main` source under src/, or a target with kind = "bin"'
    raise Error("target-unknown", problem, help=help)

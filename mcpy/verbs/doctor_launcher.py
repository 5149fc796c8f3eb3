"""The launcher's part of `mcpy doctor`."""

from __future__ import annotations

import tempfile

from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.base.reporting import Result
from mcpy.launchers import launcher_choice
from mcpy.launchers.ccache_and_sccache import LAUNCHERS


class LauncherReport(Result):
    # The launcher as the JSON output has it. None if no launcher is chosen, or the chosen one is refused.
    launcher: dict[str, object] | None = None
    text: str = ""
    problems: tuple[Diagnostic, ...] = ()

    def fields(self) -> dict[str, object]:
        return {"launcher": self.launcher} if self.launcher else {}

    def lines(self) -> list[str]:
        return ["launcher", f"  {self.text}"] if self.text else []

    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return self.problems

    def exit_status(self) -> int:
        return 1 if any(problem["severity"] == "error" for problem in self.problems) else 0


def check_launcher(flag: str | None, *, offline: bool) -> LauncherReport:
    try:
        name, was_named = launcher_choice.chosen(flag)
        launcher = LAUNCHERS[name](offline=offline) if name else None
    except Error as error:
        return LauncherReport(problems=(error.diagnostic(),))
    if launcher is None:
        advice = "none; `mcpy toolkit install ccache` keeps compiles across branches and checkouts"
        return LauncherReport(text="" if was_named else advice)

    with tempfile.TemporaryDirectory() as scratch:
        problem = launcher.start(scratch)
    cache, answers = ("unknown", False) if problem else launcher.cache()
    problems = [] if answers else [problem or f"its {cache} cache does not answer"]
    if launcher.cpus == 0:
        problems.append("its scheduler does not answer, or has no worker")
    cluster = "" if launcher.cpus is None else f"; cluster: {launcher.cpus} processors"
    help = f"start that service, or correct {name}'s settings"
    return LauncherReport(
        launcher={"name": name, "version": launcher.version, "cache": cache, "cluster_cpus": launcher.cpus},
        text=f"{name} {launcher.version}; cache: {cache}{cluster}",
        problems=tuple(
            diagnostic("warning", "launcher-fallback", f"{name}: {problem}", help=help)
            for problem in problems
        ),
    )

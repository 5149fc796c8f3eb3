"""The launcher's part of `mcpy doctor`."""

from __future__ import annotations

import tempfile

from mcpy.errors import Error, diagnostic
from mcpy.launch import choice
from mcpy.launch.launchers import LAUNCHERS, find
from mcpy.terminal import Terminal


def report(flag: str | None, terminal: Terminal, *, offline: bool) -> int:
    """Returns 1 if a build would be refused."""
    try:
        name = choice.chosen(flag)
        launcher = LAUNCHERS[name](offline=offline) if name else None
    except Error as error:
        terminal.report([error.diagnostic()])
        return 1
    if launcher is None:
        if found := next(filter(find, LAUNCHERS), None):
            advice = f'put launcher = "{found}" in {choice.config_file()}'
            terminal.result(f"launcher\n  none; to cache compiles with {found}, {advice}")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        problem = launcher.start(scratch)
    cache, answers = ("unknown", False) if problem else launcher.cache()
    terminal.fields["launcher"] = {
        "name": name,
        "version": launcher.version,
        "cache": cache,
        "cluster_cpus": launcher.cpus,
    }
    cluster = "" if launcher.cpus is None else f"; cluster: {launcher.cpus} processors"
    terminal.result(f"launcher\n  {name} {launcher.version}; cache: {cache}{cluster}")
    problems = [problem or ("" if answers else f"its {cache} cache does not answer")]
    problems += ["its scheduler does not answer, or has no worker"] * (launcher.cpus == 0)
    help = f"start that service, or correct {name}'s settings"
    terminal.report(
        diagnostic("warning", "launcher-fallback", f"{name}: {p}", help=help) for p in problems if p
    )
    return 0

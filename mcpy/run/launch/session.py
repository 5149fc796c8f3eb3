"""The launcher's part in one run of ninja: what compiles are told, how wide it goes, and what came of it."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Mapping

from mcpy.base import layout, records
from mcpy.base.errors import diagnostic
from mcpy.base.reporting import Reporter
from mcpy.graph.ninja import Schedule
from mcpy.model.graph import SOURCE, Graph
from mcpy.platform import commands, processes
from mcpy.run.launch.launchers import LAUNCHERS
from mcpy.run.launch.orders import Compile, Orders
from mcpy.run.launcher_choice import COUNTS
from mcpy.run.task import Task

# Python starts quickest without its site packages, so it is told where mcpy is.
_WRAP = "import sys; sys.path.append(sys.argv.pop(1)); from mcpy.run.launch import wrap; wrap.main()"
_INSTALLED_IN = os.path.normpath(os.path.join(__file__, "../../../.."))


class Session:
    def __init__(self, task: Task, graph: Graph, schedule: Schedule, began: int, reporter: Reporter) -> None:
        self._launcher = launcher = LAUNCHERS[task.launcher](offline=task.offline)
        self._reporter, self._bypassed = reporter, f"{task.build.state}/bypassed"
        self._problem = launcher.start(task.build.state)
        if self._problem:
            self._fell_back(f"building without {launcher.name}: {self._problem}")
        compiles = {} if self._problem else self._accepted(graph)

        self.schedule = schedule
        if launcher.cpus:
            cores = processes.processor_count()
            remote = self._within_memory(compiles, min(cores, schedule.costly_jobs), cores)
            self.schedule = schedule._replace(local_jobs=cores, remote_jobs=launcher.cpus, remote=remote)
        slots = [f"{task.build.state}/slot{number}" for number in range(self.schedule.local_jobs)]
        orders = Orders(
            program=launcher.program,
            env=launcher.env,
            passed=launcher.passed,
            key_variable=launcher.key_variable,
            compiles={name: vars(compile) for name, compile in compiles.items()},
            bypassed=self._bypassed,
            # Other compiles start from the far end, to leave the costly ones theirs.
            slots=slots[::-1],
            costly_slots=slots[: schedule.costly_jobs],
            cache=os.path.join(layout.home(), "keys"),
            began=began,
        )
        records.remove(self._bypassed)
        # What goes before each compile. The shell splits it at spaces, so it names a script.
        self.words = " ".join(commands.run_script(_write_orders(orders, f"{task.build.state}/launch")))

    def finish(self) -> dict[str, int]:
        """Warn of any trouble, and return the `COUNTS`."""
        launcher = self._launcher
        counts: Mapping[str, int] = {} if self._problem else launcher.counts()
        shown = {key: counts.get(key, 0) for key in COUNTS}
        if counts.get("errors"):
            self._fell_back(f"{launcher.name} could not reach its cache, so compiles ran without it")
        if counts.get("fallbacks") or (launcher.cpus is not None and shown["local"]):
            self._fell_back(f"{launcher.name}'s cluster is down, full or failed, so some compiles ran here")
        shown["local"] += len(records.read(self._bypassed) or b"")
        return shown

    def _accepted(self, graph: Graph) -> dict[str, Compile]:
        """The commands that their packs let this launcher run, by launch name."""
        launcher, accepted = self._launcher, {}
        for action, *_ in graph.alike:
            command = action.command
            for terms in (each for each in command.launchers if each.launcher == launcher.name):
                if terms.refusal and launcher.is_version(terms.versions):
                    summary = f"some compiles go without {launcher.name}: {terms.refusal}"
                    self._reporter.report([diagnostic("warning", "launcher-skipped", summary)])
                    continue
                accepted[action.launch_name] = Compile(
                    source=next(n for n, word in enumerate(command.words) if word.endswith(SOURCE)),
                    inputs=action.inputs[1:],
                    variables=[name for name, _ in command.env],
                    search=command.search,
                    costly=bool(action.cost),
                    headers=terms.headers,
                    without=[n for n, word in enumerate(command.words) if word in terms.without],
                )
        return accepted

    def _within_memory(self, compiles: Mapping[str, Compile], depth: int, cores: int) -> set[str]:
        """The compiles that can go as wide as the cluster, and still fit here if it fails."""
        costly = {name for name, compile in compiles.items() if compile.costly}
        if not costly or depth == cores or self._launcher.limit_fallbacks(depth):
            return set(compiles)
        summary = (
            f"device compiles run {depth} at a time: if a worker failed, "
            f"{self._launcher.name}'s server would run more here than memory allows"
        )
        help = f"run `{self._launcher.name} --stop-server`, and let the next build start it"
        self._reporter.report([diagnostic("warning", "launcher-limited", summary, help=help)])
        return compiles.keys() - costly

    def _fell_back(self, summary: str) -> None:
        help = "`mcpy doctor` checks the launcher, its cache and its cluster"
        self._reporter.report([diagnostic("warning", "launcher-fallback", summary, help=help)])


def _write_orders(orders: Orders, path: str) -> str:
    """Returns a script that runs a compile under these orders."""
    records.save(path, vars(orders))
    wrap = shlex.join([sys.executable, "-ISc", _WRAP, _INSTALLED_IN, path])
    records.write_if_changed(f"{path}.sh", os.fsencode(f'exec {wrap} "$@"\n'))
    return f"{path}.sh"

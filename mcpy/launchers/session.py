"""The launcher's part in one run of ninja: the wrappers' settings, the numbers of jobs, and the counts."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Mapping, Sequence

from mcpy.base import records
from mcpy.base.errors import Diagnostic, diagnostic
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import Reporter
from mcpy.graph.ninja import Schedule
from mcpy.launchers import launcher_choice
from mcpy.launchers.ccache_and_sccache import LAUNCHERS
from mcpy.launchers.launcher_choice import COUNTS
from mcpy.model.graph import Action, one_for_each_command
from mcpy.platform import commands, processes
from mcpy.wrapper.config import CompileCommand, LauncherConfig


class LauncherSession:
    def __init__(
        self,
        name: str,
        build: BuildDir,
        actions: Sequence[Action],
        compiles: Mapping[str, CompileCommand],
        schedule: Schedule,
        reporter: Reporter,
        *,
        was_named: bool,
        offline: bool,
    ) -> None:
        """`actions` are the compiles that may run, and `compiles` their commands by launch name."""
        self._launcher = launcher = LAUNCHERS[name](offline=offline)
        self._reporter, self._bypassed = reporter, f"{build.state}/bypassed"
        self._was_named = was_named
        self._problem = launcher.start(build.state)
        if not self._was_named and not launcher.is_version(launcher.trusted):
            self._problem = "it is too old"
        if self._problem:
            self._warn_of_fallback(f"building without {launcher.name}: {self._problem}")
        accepted = {} if self._problem else self._accepted(actions, compiles)
        self.compiles = {**compiles, **accepted}
        # Whether compilers are the launcher's children, so that its peak memory is theirs.
        self.runs_compilers = launcher.runs_compilers

        self.schedule = schedule
        if launcher.cpus:
            cores = processes.processor_count()
            remote = self._within_memory(accepted, min(cores, schedule.costly_jobs), cores)
            self.schedule = schedule._replace(local_jobs=cores, remote_jobs=launcher.cpus, remote=remote)
        slots = [f"{build.state}/slot{number}" for number in range(self.schedule.local_jobs)]
        needs_prefix = any(compile.options.steps or compile.options.pch for compile in accepted.values())
        thread_flags = {
            command.options.threads[0] for command in accepted.values() if command.options.threads
        }
        self.config = LauncherConfig(
            program=launcher.program,
            env=launcher.env,
            passed=launcher.passed,
            key_variable=launcher.key_variable,
            shares_debug=self._was_named,
            takes_threads=launcher.ignore(thread_flags),
            bypassed=self._bypassed,
            prefix_env=launcher.starting_with(_prefix_program(build)) if needs_prefix else {},
            # Other compiles take slots from the far end, to leave the costly compiles theirs.
            slots=slots[::-1],
            costly_slots=slots[: schedule.costly_jobs],
            cache=launcher_choice.keys_dir(),
            cleaned=launcher_choice.last_cleaned(),
        )
        records.remove(self._bypassed)

    def hits(self) -> Collection[str]:
        """Return the sources that the cache served, if the launcher reports them."""
        return () if self._problem else self._launcher.hits()

    def finish(self) -> dict[str, int]:
        """Warn of any trouble, and return the `COUNTS`."""
        launcher = self._launcher
        counts: Mapping[str, int] = {} if self._problem else launcher.counts()
        shown = {key: counts.get(key, 0) for key in COUNTS}
        if counts.get("errors"):
            self._warn_of_fallback(f"{launcher.name} could not reach its cache, so compiles ran without it")
        if counts.get("fallbacks") or (launcher.cpus is not None and shown["local"]):
            self._warn_of_fallback(
                f"{launcher.name}'s cluster is down, full or failed, so some compiles ran here"
            )
        shown["local"] += len(records.read(self._bypassed) or b"")
        return shown

    def _accepted(
        self, actions: Sequence[Action], compiles: Mapping[str, CompileCommand]
    ) -> dict[str, CompileCommand]:
        """Return the commands that their packs let this launcher run, by launch name."""
        launcher, accepted = self._launcher, {}
        for action in one_for_each_command(actions):
            for terms in (terms for terms in action.command.launchers if terms.launcher == launcher.name):
                if terms.refusal and launcher.is_version(terms.versions):
                    summary = f"some compiles go without {launcher.name}: {terms.refusal}"
                    self._warn(diagnostic("warning", "launcher-skipped", summary))
                else:
                    name = action.launch_name
                    accepted[name] = compiles[name].replace(
                        launched=True, headers=terms.headers, without=terms.without
                    )
        return accepted

    def _within_memory(
        self, compiles: Mapping[str, CompileCommand], costly_jobs: int, cores: int
    ) -> set[str]:
        """Return the launch names of the compiles that may use the cluster and still fit here if it fails."""
        costly = {name for name, compile in compiles.items() if compile.costly}
        if not costly or costly_jobs == cores or self._launcher.limit_fallbacks(costly_jobs):
            return set(compiles)
        summary = (
            f"device compiles run {costly_jobs} at a time: if a worker failed, "
            f"{self._launcher.name}'s server would run more here than memory allows"
        )
        help = f"run `{self._launcher.name} --stop-server`, and let the next build start it"
        self._reporter.report([diagnostic("warning", "launcher-limited", summary, help=help)])
        return compiles.keys() - costly

    def _warn_of_fallback(self, summary: str) -> None:
        help = "`mcpy doctor` checks the launcher, its cache and its cluster"
        self._warn(diagnostic("warning", "launcher-fallback", summary, help=help))

    def _warn(self, warning: Diagnostic) -> None:
        if self._was_named:
            self._reporter.report([warning])


def _prefix_program(build: BuildDir) -> str:
    """Write a program that starts `wrapper.prefix`, and return its path."""
    path, start = f"{build.state}/bin/mcpy-prefix", shlex.join(commands.run_main("mcpy.wrapper.prefix"))
    records.write_if_changed(path, os.fsencode(f'#!/bin/sh\nexec {start} "$@"\n'))
    os.chmod(path, 0o755)
    return path

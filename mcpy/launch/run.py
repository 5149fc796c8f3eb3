"""One run of ninja with a launcher: what its compiles are told, how wide it goes, and what came of it."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Container
from pathlib import Path

from packaging.specifiers import SpecifierSet

from mcpy import layout, records
from mcpy.errors import diagnostic
from mcpy.graph import pools
from mcpy.launch.choice import COUNTS
from mcpy.launch.launchers import LAUNCHERS
from mcpy.layout import BuildDir
from mcpy.messages import Launchable
from mcpy.terminal import Terminal

_WRAP = "import sys; sys.path.append(sys.argv.pop(1)); from mcpy.launch import wrap; wrap.main(*sys.argv[1:])"


class Launched:
    def __init__(self, name: str, build: BuildDir, began: int, terminal: Terminal, *, offline: bool) -> None:
        self._terminal, self._bypassed = terminal, f"{build.state}/bypassed"
        self._launcher = launcher = LAUNCHERS[name](offline=offline)
        self.jobs = 0
        self._unusable = launcher.start(build.state)
        if self._unusable:
            self._fell_back(f"building without {name}: {self._unusable}")
        compiles = self._accepted(records.load(build.wiring)["launchable"]) if not self._unusable else {}
        self._remote: Container[str] = ()
        slots: dict[bool, list[str]] = {}
        if launcher.cpus:
            cores = len(os.sched_getaffinity(0))
            depth = min(cores, pools.device_depth(Path(build.ninja_file).read_bytes()))
            self.jobs, self._remote = launcher.cpus + cores, self._within_memory(compiles, depth, cores)
            files = [f"{build.state}/slot{number}" for number in range(cores)]
            slots = {False: files[::-1], True: files[:depth]}

        orders = f"{build.state}/launch"
        records.remove(self._bypassed)
        records.save(
            orders,
            {
                **{
                    key: getattr(launcher, key)
                    for key in ("name", "program", "env", "passed", "key_variable")
                },
                "compiles": compiles,
                "bypassed": self._bypassed,
                "slots": slots,
                "memos": os.path.join(layout.home(), "keys"),
                "began": began,
            },
        )
        wrap = shlex.join([sys.executable, "-ISc", _WRAP, str(Path(__file__).parents[2]), orders])
        records.write_if_changed(f"{orders}.sh", os.fsencode(f'exec {wrap} "$@"\n'))
        self.words = f"sh {orders}.sh"

    def widen(self, text: bytes) -> bytes:
        """A ninja file whose pools follow the cluster's size, if there is one."""
        remote = self._launcher.cpus
        return pools.widen(text, self._remote, here=self.jobs - remote, remote=remote) if remote else text

    def finish(self) -> str:
        """Report the counts, and return them as words for the summary."""
        launcher = self._launcher
        counts = {} if self._unusable else launcher.counts()
        shown = {key: counts.get(key, 0) for key in COUNTS}
        if counts.get("errors"):
            self._fell_back(f"{launcher.name} could not reach its cache, so compiles ran without it")
        if counts.get("fallbacks") or (launcher.cpus is not None and shown["local"]):
            self._fell_back(f"{launcher.name}'s cluster is down, full or failed, so some compiles ran here")
        shown["local"] += len(records.read(self._bypassed) or b"")
        self._terminal.fields["launcher"] = shown
        return f"; {launcher.name}: " + ", ".join(f"{key} {count}" for key, count in shown.items())

    def _accepted(self, compiles: dict[str, Launchable]) -> dict[str, Launchable]:
        name, accepted = self._launcher.name, {}
        for rule, compile in compiles.items():
            if (terms := compile["launchers"].get(name)) is None:
                continue
            if terms["refusal"] and self._launcher.version in SpecifierSet(terms["versions"]):
                summary = f"some compiles go without {name}: {terms['refusal']}"
                self._terminal.report([diagnostic("warning", "launcher-skipped", summary)])
            else:
                accepted[rule] = compile
        return accepted

    def _within_memory(self, compiles: dict[str, Launchable], depth: int, cores: int) -> set[str]:
        """The compiles that can go as wide as the cluster, and still fit here if it fails."""
        heavy = {rule for rule, compile in compiles.items() if compile["heavy"]}
        if not heavy or depth == cores or self._launcher.limit_fallbacks(depth):
            return set(compiles)
        summary = (
            f"device compiles run {depth} at a time: if a worker failed, "
            f"{self._launcher.name}'s server would run more here than memory allows"
        )
        help = f"run `{self._launcher.name} --stop-server`, and let the next build start it"
        self._terminal.report([diagnostic("warning", "launcher-limited", summary, help=help)])
        return compiles.keys() - heavy

    def _fell_back(self, summary: str) -> None:
        help = "`mcpy doctor` checks the launcher, its cache and its cluster"
        self._terminal.report([diagnostic("warning", "launcher-fallback", summary, help=help)])

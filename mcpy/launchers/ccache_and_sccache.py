"""Set up ccache and sccache so that their results are right, and ask them what they did.

Their messages and settings can hold passwords, so none is ever shown.
"""

from __future__ import annotations

import json
import os
import re
import socket
import subprocess
from collections import Counter
from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

from packaging.specifiers import SpecifierSet

from mcpy.base import records
from mcpy.base.errors import Error
from mcpy.launchers import sccache_server
from mcpy.launchers.launcher_choice import find
from mcpy.platform import processes, reaper

_TIMEOUT_SECONDS = 20


class Launcher:
    name: str
    # The environment variable that adds text to the launcher's cache key.
    key_variable: str
    # The user's environment variables that the launcher is given. None stands for all.
    passed: tuple[str, ...] | None = None
    # The versions that mcpy uses even if the user did not name this launcher.
    trusted = ""
    # Whether compilers run as the launcher's child processes.
    runs_compilers = False

    def __init__(self, *, offline: bool) -> None:
        program = find(self.name)
        if program is None:
            help = "install it, or use --launcher none. `pip install 'mcpy-build[sccache]'` brings sccache"
            raise Error("tool-missing", f"the launcher {self.name} is not installed", help=help)
        self.program, self.offline = program, offline
        self.version = "".join(re.findall(r"\d+(?:\.\d+)+", self._ask("--version"))[:1]) or "0"
        self.env: dict[str, str] = {}
        # How many processors the launcher's cluster has, or None if it has no cluster.
        self.cpus: int | None = None

    def is_version(self, versions: str) -> bool:
        return self.version in SpecifierSet(versions)

    def start(self, scratch: str) -> str:
        """Get ready for a build. Return why the launcher cannot be used, or ""."""
        raise NotImplementedError

    def limit_fallbacks(self, jobs: int) -> bool:
        """Limit the launcher to `jobs` local compiles when its cluster fails. Return whether that worked."""
        raise NotImplementedError

    def counts(self) -> Counter[str]:
        """Return the counts since `start`: `hits`, `misses`, `remote`, `local` and the cache's `errors`."""
        raise NotImplementedError

    def hits(self) -> Collection[str]:
        """Return the sources that the cache has served since `start`, if the launcher reports them."""
        return ()

    def ignore(self, flags: Collection[str]) -> bool:
        """Leave these flags, with any value for `{}`, out of the key. Return whether that is possible."""
        return False

    def starting_with(self, program: str) -> dict[str, str]:
        """Return the variables that put this program before the compiler on a miss, if there are any."""
        return {}

    def cache(self) -> tuple[str, bool]:
        """Return the kind of the launcher's cache, and whether that cache answers."""
        raise NotImplementedError

    def _ask(self, *words: str, **variables: str) -> str:
        """Run the launcher with these arguments, and return its output, or "" if it fails."""
        env = {**reaper.unmarked(os.environ), **variables}
        try:
            done = subprocess.run(
                [self.program, *words],
                env=env,
                capture_output=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return ""
        return "" if done.returncode else done.stdout


class Ccache(Launcher):
    name, key_variable = "ccache", "CCACHE_COMPILERCHECK"
    trusted, runs_compilers = ">=4.7", True

    def start(self, scratch: str) -> str:
        self._log = os.path.abspath(f"{scratch}/ccache.log")
        records.remove(self._log)
        # Outside depend mode ccache hashes one preprocessor pass, and a device compiler makes several.
        on = ("DEPEND", "DIRECT", "NOHASHDIR", "NOHARDLINK")
        empty = ("SLOPPINESS", "BASEDIR", *(("REMOTE_STORAGE", "PREFIX") if self.offline else ()))
        self.env = {f"CCACHE_{name}": "1" for name in on} | {f"CCACHE_{name}": "" for name in empty}
        self.env["CCACHE_STATSLOG"] = self._log
        return ""

    def counts(self) -> Counter[str]:
        lines = (records.read(self._log) or b"").decode(errors="replace").splitlines()
        events, calls = Counter(lines), sum(line.startswith("# ") for line in lines)
        hits = events["direct_cache_hit"] + events["preprocessed_cache_hit"]
        errors = events["remote_storage_error"] + events["remote_storage_timeout"]
        return Counter(hits=hits, misses=events["cache_miss"], local=calls - hits, errors=errors)

    def hits(self) -> Collection[str]:
        calls = ("\n" + os.fsdecode(records.read(self._log) or b"")).split("\n# ")
        return {os.path.normpath(call.partition("\n")[0]) for call in calls if "_cache_hit" in call}

    def ignore(self, flags: Collection[str]) -> bool:
        self.env["CCACHE_IGNOREOPTIONS"] = " ".join(sorted(flag.replace("{}", "*") for flag in flags))
        return True

    def starting_with(self, program: str) -> dict[str, str]:
        # The user's own prefix, such as distcc, stays. ccache splits a prefix at spaces, so PATH leads to it.
        directory, name = os.path.split(os.path.abspath(program))
        if os.pathsep in directory or self._ask("-k", "prefix_command").strip():
            return {}
        return {"CCACHE_PREFIX": name, "PATH": f"{directory}{os.pathsep}{os.environ.get('PATH', '')}"}

    def cache(self) -> tuple[str, bool]:
        urls = [urlsplit(url.partition("|")[0]) for url in self._ask("-k", "remote_storage").split()]
        served = [url for url in urls if url.hostname and not self.offline]
        try:
            for url in served:
                port = url.port or {"redis": 6379}.get(url.scheme, 80)
                socket.create_connection((url.hostname, port), timeout=2).close()
        except (OSError, ValueError):
            return url.scheme, False
        return ", ".join(["local disk", *(url.scheme for url in urls)]), True


class Sccache(Launcher):
    name, key_variable = "sccache", "SCCACHE_C_CUSTOM_CACHE_BUSTER"
    # The client's variables go to the worker. Secrets are only for the server, which `start` starts.
    passed = (
        *("PATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "TMPDIR", "SOURCE_DATE_EPOCH"),
        *("SCCACHE_CONF", "SCCACHE_DIR", "SCCACHE_SERVER_PORT", "SCCACHE_SERVER_UDS"),
    )

    def start(self, scratch: str) -> str:
        if self.offline:
            return "its server may use the network, and this build is --offline"
        # sccache's direct mode does not see a header that hides another.
        self.env = {"SCCACHE_DIRECT": "false", "SCCACHE_IGNORE_SERVER_IO_ERROR": "1"}
        status = self._ask("--dist-status")
        if not status:
            return "its server does not start, perhaps because its cache is down"
        answer = json.loads(status)
        if "Disabled" not in answer:
            self.cpus = answer.get("SchedulerStatus", ["", {}])[1].get("num_cpus", 0)
        self._before = self._totals()
        return ""

    def limit_fallbacks(self, jobs: int) -> bool:
        running = sccache_server.find()
        # Only a server that mcpy started, and that nothing has used, is replaced.
        if running and (running.jobs or 0) > jobs and not self._report()["stats"]["compile_requests"]:
            self._ask("--stop-server")
            sccache_server.wait_for_end(running)
            sccache_server.start_with(jobs, lambda: self._ask("--dist-status"))
            running = sccache_server.find()
        return bool(running and running.jobs and running.jobs <= jobs)

    def counts(self) -> Counter[str]:
        counts = self._totals() - self._before
        counts["local"] = max(0, counts.pop("compiled", 0) - counts["remote"])
        return counts

    def cache(self) -> tuple[str, bool]:
        kind = re.match(r"[\w ]+", self._report().get("cache_location", ""))
        return (kind[0].lower(), True) if kind else ("unknown", False)

    def _report(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(self._ask("--show-stats", "--stats-format=json") or "{}")
        return report

    def _ask(self, *words: str, **variables: str) -> str:
        # Any call of sccache may start its server.
        return super()._ask(*words, **variables, **{sccache_server.JOBS: str(processes.processor_count())})

    def _totals(self) -> Counter[str]:
        stats = self._report().get("stats", {})

        def total(*names: str) -> int:
            values = [stats.get(name, 0) for name in names]
            return sum(
                value if isinstance(value, int) else sum(value.get("counts", value).values())
                for value in values
            )

        return Counter(
            hits=total("cache_hits"),
            misses=total("cache_misses"),
            remote=total("dist_compiles"),
            compiled=total("cache_misses", "requests_not_cacheable", "requests_unsupported_compiler"),
            errors=total("cache_read_errors", "cache_write_errors", "cache_timeouts"),
            fallbacks=total("dist_errors"),
        )


LAUNCHERS: dict[str, type[Launcher]] = {"ccache": Ccache, "sccache": Sccache}

"""How each test of a configuration last ended, for `--failed` and for starting the slowest first.

Each verdict is appended to a file as one line of JSON, so that an interrupted run loses none.
"""

from __future__ import annotations

import contextlib
import json
import math
from collections.abc import Collection

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.model.summary import Goal
from mcpy.testrun.cases import Test
from mcpy.testrun.verdicts import Verdict

# The file is rewritten once it has more than this many lines for each test.
_MAX_LINES_PER_TEST = 8


class History:
    def __init__(self, build: BuildDir, *, is_partial: bool = False) -> None:
        """Load the history. `is_partial` says that arguments or variables may filter out some cases."""
        self._file, self._is_partial = build.tests, is_partial
        # Whether each test failed, and how many seconds it took, by package and name.
        self._results: dict[tuple[str, str], tuple[bool, float]] = {}
        lines = (records.read(self._file) or b"").splitlines()
        try:
            for package, name, has_failed, seconds in map(json.loads, lines):
                self._results[package, name] = has_failed, seconds
        except (ValueError, TypeError):
            self._results.clear()
        if len(lines) > _MAX_LINES_PER_TEST * len(self._results):
            records.write_if_changed(self._file, b"".join(map(self._line, self._results)))
        # The names of each program's failed tests, by the program's package and name.
        self._failures: dict[tuple[str, str], set[str]] = {}
        for (package, name), (has_failed, _) in self._results.items():
            failures = self._failures.setdefault((package, name.partition("::")[0]), set())
            failures.update([name] if has_failed else [])

    def seconds(self, test: Test) -> float:
        """Return how long `test` last took. A test that has never run counts as the slowest."""
        return self._results.get(test.key, (False, math.inf))[1]

    def may_have_failed(self, program: Goal) -> bool:
        """Whether `program` or one of its cases failed. With no history, any program may have failed."""
        return not self._results or bool(self._failures.get((program.package, program.name)))

    def failed_among(self, tests: list[Test]) -> list[Test]:
        """Return the failed tests among one program's `tests`, or all if a failed test has been renamed."""
        failures = self._failures.get(tests[0].whole().key, set())
        failed = [test for test in tests if test.name in failures]
        return failed if failed and len(failed) == len(failures) else tests

    def forget_renamed(self, program: Goal, judged: Collection[tuple[str, str]]) -> None:
        """After all of a program's tests have run, drop its failures under names that were not `judged`."""
        for name in self._failures.get((program.package, program.name), ()):
            if (program.package, name) not in judged and not self._is_partial:
                self._append((program.package, name), False, 0)

    def add(self, verdict: Verdict) -> None:
        key = verdict.package, verdict.name
        # An earlier failure stands if the test was skipped, or may have run only in part.
        stands = (verdict.status == "skipped" or self._is_partial) and self._results.get(key, (False, 0))[0]
        self._append(key, verdict.status == "failed" or stands, verdict.seconds)

    def _append(self, key: tuple[str, str], has_failed: bool, seconds: float) -> None:
        self._results[key] = has_failed, seconds
        # `mcpy clean` may have run meanwhile.
        with contextlib.suppress(FileNotFoundError), open(self._file, "ab") as file:
            file.write(self._line(key))

    def _line(self, key: tuple[str, str]) -> bytes:
        return json.dumps([*key, *self._results[key]]).encode() + b"\n"

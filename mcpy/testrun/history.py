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

# The file is rewritten once it has this many lines for each test.
_MOST_LINES_EACH = 8


class History:
    def __init__(self, build: BuildDir, *, is_partial: bool = False) -> None:
        """`is_partial` says that arguments or variables may keep a test from running all of itself."""
        self._file, self._is_partial = build.tests, is_partial
        # By package and name: whether it failed, and its seconds.
        self._ended: dict[tuple[str, str], tuple[bool, float]] = {}
        lines = (records.read(self._file) or b"").splitlines()
        try:
            for package, name, has_failed, seconds in map(json.loads, lines):
                self._ended[package, name] = has_failed, seconds
        except (ValueError, TypeError):
            self._ended.clear()
        if len(lines) > _MOST_LINES_EACH * len(self._ended):
            records.write_if_changed(self._file, b"".join(map(self._line, self._ended)))
        # The failed tests of each program, which is known by its package and name too.
        self._failures: dict[tuple[str, str], set[str]] = {}
        for (package, name), (has_failed, _) in self._ended.items():
            failures = self._failures.setdefault((package, name.partition("::")[0]), set())
            failures.update([name] if has_failed else [])

    def seconds(self, test: Test) -> float:
        """One that has never run may be the slowest."""
        return self._ended.get(test.key, (False, math.inf))[1]

    def may_have_failed(self, program: Goal) -> bool:
        """Whether it or one of its cases failed. With the record lost, any may have."""
        return not self._ended or bool(self._failures.get((program.package, program.name)))

    def failed_among(self, tests: list[Test]) -> list[Test]:
        """Those of one program's tests that failed. All of them, if a failure is under another name now."""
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
        # The earlier failure of a test that was skipped, or that may have run only in part, stands.
        stands = (verdict.status == "skipped" or self._is_partial) and self._ended.get(key, (False, 0))[0]
        self._append(key, verdict.status == "failed" or stands, verdict.seconds)

    def _append(self, key: tuple[str, str], has_failed: bool, seconds: float) -> None:
        self._ended[key] = has_failed, seconds
        # `mcpy clean` may have run meanwhile.
        with contextlib.suppress(FileNotFoundError), open(self._file, "ab") as file:
            file.write(self._line(key))

    def _line(self, key: tuple[str, str]) -> bytes:
        return json.dumps([*key, *self._ended[key]]).encode() + b"\n"

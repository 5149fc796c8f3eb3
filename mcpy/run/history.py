"""How each test of a configuration last ended, for `--failed` and for starting the slowest first."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.model.summary import Goal
from mcpy.run.tests import Verdict


class History:
    def __init__(self, build: BuildDir) -> None:
        self._build = build
        # By package and name: whether it failed, and its seconds.
        self._ended: dict[tuple[str, str], tuple[bool, float]] = records.load(build.tests) or {}
        self._failed = {key for key, (failed, _) in self._ended.items() if failed}

    def seconds(self, test: Goal) -> float:
        """One that has never run may be the slowest."""
        return self._ended.get((test.package, test.name), (False, math.inf))[1]

    def has_failed(self, test: Goal) -> bool:
        return (test.package, test.name) in self._failed

    def has_failed_case(self, program: Goal) -> bool:
        return any(
            (package, name.partition("::")[0]) == (program.package, program.name)
            for package, name in self._failed
        )

    def add(self, verdicts: Iterable[Verdict]) -> None:
        ended = {(each.package, each.name): (each.status == "failed", each.seconds) for each in verdicts}
        # A program that could not list its cases failed as a whole, and now has.
        listed = {(package, name.partition("::")[0]) for package, name in ended if "::" in name}
        kept = {
            key: value for key, value in (records.load(self._build.tests) or {}).items() if key not in listed
        }
        if os.path.isdir(self._build.state):  # `mcpy clean` may have run meanwhile.
            records.save(self._build.tests, {**kept, **ended})

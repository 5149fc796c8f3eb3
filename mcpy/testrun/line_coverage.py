"""`mcpy test --coverage`: clearing the line counts before the tests run, and reporting them afterwards."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from mcpy.base import records
from mcpy.base.reporting import Result
from mcpy.configure.registry import HOST
from mcpy.packs import user_code
from mcpy.plan import member_files
from mcpy.plan.pack_context import PackContext
from mcpy.plan.planner import Plan

# The suffix of the counts that a program writes beside each object, and adds to on every run.
_COUNTS_SUFFIX = ".gcda"
# These variables would make a program write its counts somewhere else.
_REDIRECT_VARIABLES = ("GCOV_PREFIX", "GCOV_PREFIX_STRIP")


class Covered(Result):
    counts: dict[str, int]
    directory: str

    def fields(self) -> dict[str, object]:
        files = {"html": f"{self.directory}/index.html", "lcov": f"{self.directory}/lcov.info"}
        return {"coverage": {**self.counts, **files}}

    def lines(self) -> Iterable[str]:
        lines, covered = self.counts["lines"], self.counts["covered"]
        if not lines:
            return ["coverage: there is no host code to count"]
        place = os.path.relpath(self.directory)
        return [f"coverage: {covered} of {lines} lines ({covered / lines:.1%}); see {place}/index.html"]


def clear(plan: Plan) -> None:
    for path in _objects(plan):
        Path(path).with_suffix(_COUNTS_SUFFIX).unlink(missing_ok=True)
    for name in _REDIRECT_VARIABLES:
        os.environ.pop(name, None)


def report(plan: Plan) -> Covered:
    context = plan.context
    pack, directory = context.packs.get(HOST), Path(context.config.dir.gen("~coverage")).absolute()
    records.remove(str(directory))
    directory.mkdir(parents=True)
    objects, others = _objects(plan), member_files.non_member_paths(plan, context.membership.dirs)
    with user_code.pack_blamed(pack.name):
        counts = pack.report_coverage(
            PackContext(context, plan.builder, context.root, pack), objects, directory, others
        )
    return Covered(counts=dict(counts), directory=str(directory))


def _objects(plan: Plan) -> list[str]:
    return [action.key for action in plan.graph.actions if action.generates_code]

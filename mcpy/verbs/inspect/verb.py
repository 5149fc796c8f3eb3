"""`mcpy inspect`: the device code in built files, whether it runs on a device, and what its kernels use."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mcpy import pipeline
from mcpy.base.reads import Reads
from mcpy.base.reporting import FieldsOnError, Reporter, Result
from mcpy.build import goals
from mcpy.build.lock import BuildLock
from mcpy.configure.registry import Packs
from mcpy.manifest import roots
from mcpy.model.request import Options, Request
from mcpy.packs.pack import Pack
from mcpy.plan.planner import Plan
from mcpy.verbs.build import build_goals
from mcpy.verbs.inspect import built_files, sizes
from mcpy.verbs.inspect.built_files import BuiltFile
from mcpy.verbs.inspect.verdicts import backend_for, describe, find_device
from mcpy.verbs.plan import chosen_graph

# A pack's action writes such a file for `--kernels`: a list of tables with `kernel`, `arch` and numbers.
_KERNEL_REPORT = ".kernels.json"
_WORST_FIRST = ("no", "unknown", "jit", "native")


class Inspected(Result):
    built: Result = Result()
    # These have the form of the JSON output. With --on, the verdict has `runs` and `reason`.
    files: Sequence[dict[str, Any]] = ()
    kernels: list[dict[str, Any]] | None = None
    verdict: dict[str, str] | None = None
    sizes: dict[str, Any] | None = None
    # Paths are shown relative to this directory.
    caller: str = "."

    def fields(self) -> dict[str, object]:
        kernels = {} if self.kernels is None else {"kernels": self.kernels}
        measured = {} if self.sizes is None else {"sizes": self.sizes}
        return {**self.built.fields(), **kernels, **measured, "files": self.files, **(self.verdict or {})}

    def lines(self) -> Iterator[str]:
        if self.kernels is not None:
            yield from _kernel_table(self.kernels)
        if self.sizes is not None:
            yield from sizes.lines(self.sizes, self.caller)
        if (self.kernels is None and self.sizes is None) or self.verdict:
            for file in self.files:
                yield from _file_lines(file, self.caller)

    def exit_status(self) -> int:
        return 1 if self.verdict and self.verdict["runs"] == "no" else 0


class Question(NamedTuple):
    """What `--on` and `--sizes` ask."""

    device: str | None
    sizes: bool


def inspect_files(start: str, request: Request, names: Sequence[str], question: Question) -> Inspected:
    paths, packs = (
        [os.path.normpath(os.path.join(start, name)) for name in names],
        Packs(Reads(), afresh=True),
    )
    found = _inspect(paths, packs, request, question.device, judge_all=True)
    return (
        found.replace(sizes=sizes.measure(built_files.opened(paths), [*packs.loadable()]))
        if question.sizes
        else found
    )


def inspect_project(
    start: str, request: Request, options: Options, question: Question, reporter: Reporter
) -> Inspected:
    with roots.in_project(start):
        with BuildLock(reporter) as lock:
            plan = pipeline.plan_and_write(request, lock, reporter)
            with FieldsOnError(plan.configured):
                keys = goals.named(plan.summary, request, [])
                built = build_goals(plan.summary, keys, request, options, lock, reporter)
        with FieldsOnError(built):
            paths = built_files.of_goals(plan, goals.with_needs(plan.summary, keys))
            packs = plan.context.packs
            found = _inspect(paths, packs, request, question.device, judge_all=False)
            if question.sizes:
                taken_in = _linked_archives(plan, keys)
                whole = [path for path in paths if path not in taken_in]
                found = found.replace(sizes=sizes.measure(built_files.opened(whole), [*packs.loadable()]))
            outputs = [path for action in chosen_graph(plan, request).actions for path in action.outputs]
            return found.replace(built=built, kernels=_kernels(outputs) if request.kernels else None)


def _linked_archives(plan: Plan, keys: list[str]) -> set[str]:
    """Return the archives that other built files take in, and whose code would otherwise count twice."""
    known = plan.summary.goals
    needs = [
        need
        for key in goals.with_needs(plan.summary, keys)
        if known[key].kind != "lib"
        for need in known[key].needs
    ]
    below = map(known.__getitem__, goals.with_needs(plan.summary, needs))
    return {os.path.abspath(goal.path) for goal in below if goal.path and goal.kind == "lib"}


def _inspect(
    paths: Sequence[str], packs: Packs, request: Request, device: str | None, *, judge_all: bool
) -> Inspected:
    """Describe `paths`, and judge them for `device` if one is given.

    A file with no code for the device counts in the verdict only with `judge_all`, and never in a wheel.
    """
    asked = find_device(device, packs) if device else None
    groups = [_described(path, packs, asked, request.facts) for path in paths]
    files = [file for group in groups for file in group]
    if asked is None:
        return Inspected(files=files, caller=request.cwd)
    if judge_all:
        judged = [file for group in groups for file in _deciding_files(group, *asked) or group]
    else:
        judged = _deciding_files(files, *asked)
    nothing = {"runs": "no", "reason": "there is no code"}
    worst = min(judged, key=lambda file: _WORST_FIRST.index(file["runs"]), default=nothing)
    return Inspected(files=files, verdict={key: worst[key] for key in nothing}, caller=request.cwd)


def _described(
    path: str, packs: Packs, asked: tuple[Pack, str] | None, facts: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Describe a file, or those of a wheel that have device code. A wheel with none is described itself."""
    files = (describe(file, packs, asked, facts) for file in built_files.opened([path]))
    with_code = [file for file in files if file["code"] or file["path"] == path]
    return with_code or [describe(BuiltFile(path, path, may_be_data=True), packs, asked, facts)]


def _deciding_files(files: Sequence[dict[str, Any]], pack: Pack, arch: str) -> list[dict[str, Any]]:
    """Return the files of a build that must suit a device. Of per-architecture variants, the best counts."""
    with_code = [file for file in files if backend_for(file["code"], pack, arch)]
    # A program that only loads kernels is judged by the files that hold them.
    holding = [file for file in with_code if any(code["bytes"] for code in file["code"])]
    worst_first = sorted(holding or with_code, key=lambda file: _WORST_FIRST.index(file["runs"]))
    best = {_without_arch(file): file for file in worst_first}
    return list(best.values()) or [file for file in files if file["runs"] == "unknown"]


def _without_arch(file: Mapping[str, Any]) -> str:
    """Return the file's path, without an architecture just before the extension."""
    level = re.escape(re.sub(r"^\D+", "", file["code"][0]["arch"]))
    return re.sub(rf"\.[^./\d]+{level}(?=\.[^./]+$)", "", file["path"])


def _kernels(outputs: Sequence[str]) -> list[dict[str, Any]]:
    reports = [Path(path) for path in outputs if path.endswith(_KERNEL_REPORT) and os.path.exists(path)]
    return [row for path in reports for row in json.loads(path.read_bytes())]


def _file_lines(file: Mapping[str, Any], caller: str) -> Iterator[str]:
    yield os.path.relpath(file["path"], caller) + ("" if file["code"] else ": no device code")
    for code in file["code"]:
        yield f"  {code['backend']:<8}{code['arch']:<16}{code['kind']:<9}{code['bytes']:>14,} bytes"
    if "runs" in file:
        yield f"  runs: {file['runs']}, as {file['reason']}"
    if file.get("help"):
        yield f"  help: {file['help']}"


def _kernel_table(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if not rows:
        yield "no pack in this build reports a kernel"
        return
    columns = list(dict.fromkeys(key for row in rows for key in row if isinstance(row[key], int)))
    yield f"{'arch':<10}" + "".join(f"{name:>14}" for name in columns) + "  kernel"
    for row in rows:
        yield (
            f"{row['arch']:<10}"
            + "".join(f"{row.get(name, ''):>14}" for name in columns)
            + f"  {row['kernel']}"
        )

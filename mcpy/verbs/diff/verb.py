"""`mcpy diff`: the working tree against a revision, or one built file against another."""

from __future__ import annotations

import difflib
import os
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mcpy import pipeline
from mcpy.base import records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import FieldsOnError, Reporter
from mcpy.build import goals
from mcpy.build.lock import BuildLock
from mcpy.configure.registry import Packs
from mcpy.manifest import roots
from mcpy.model.request import Options, Request
from mcpy.packs.capabilities import MachineCode
from mcpy.packs.hook_results import Listing
from mcpy.packs.pack import Pack, capabilities_of
from mcpy.plan.planner import Plan
from mcpy.resolve.lock import Lock
from mcpy.toolkits.choices import Toolkits
from mcpy.verbs.build import build_goals
from mcpy.verbs.diff import checkout, revision
from mcpy.verbs.diff.compare import Change, Comparison
from mcpy.verbs.diff.kernels import Found, KernelReader, Unknown
from mcpy.verbs.diff.report import Differences
from mcpy.verbs.inspect import built_files

_UNSEEN = "The listings are the same. The difference is in scheduling, or in how the kernel may be launched."


class Question(NamedTuple):
    # If this is set, only the kernels of this name count, and their instructions are shown.
    kernel: str
    is_check: bool
    is_markdown: bool


class _Sides(NamedTuple):
    before: Sequence[str]
    after: Sequence[str]
    shared: Sequence[str] = ()
    # On each side, the objects that may differ, each with its source.
    sources: tuple[Mapping[str, str], Mapping[str, str]] = ({}, {})
    unknown: Sequence[Unknown] = ()


def diff_files(old: str, new: str, request: Request, question: Question, reporter: Reporter) -> Differences:
    before, after = ([os.path.normpath(os.path.join(request.start, name))] for name in (old, new))
    return _compare(_Sides(before, after), Packs(Reads(), afresh=True), request, question, reporter)


def diff_revision(
    name: str, request: Request, options: Options, question: Question, reporter: Reporter
) -> Differences:
    with roots.in_project(request.start), BuildLock(reporter) as lock:
        copy = checkout.find(name)
        plan = pipeline.plan_and_write(request, lock, reporter)
        with FieldsOnError(plan.configured):
            keys = goals.with_needs(plan.summary, goals.of_members(plan.summary, request))
            built = build_goals(plan.summary, keys, request, options, lock, reporter)
            with revision.built(copy, plan, request, options, reporter) as old:
                before = old.own
                after = [path for path in built_files.of_goals(plan, keys) if path not in old.shared]
                compiles = [action for action in plan.graph.actions if action.generates_code]
                new_sources = {
                    os.path.abspath(action.key): action.inputs[0] for action in compiles if action.cost
                }
                unknown = _of_unread_backends(plan) if before or after else []
                sides = _Sides(before, after, old.shared, (old.sources, new_sources), unknown)
                found = _compare(sides, plan.context.packs, request, question, reporter)
        fields = {**plan.configured.fields(), "compiled": built.compiled + old.built.compiled}
        return found.replace(of_the_builds={**fields, "revision": copy.commit})


def _of_unread_backends(plan: Plan) -> list[Unknown]:
    return [
        Unknown(os.path.abspath(plan.summary.dir), backend, f"the {pack.name} pack does not read built files")
        for backend, pack in plan.context.config.backends.items()
        if type(pack).read is Pack.read and not capabilities_of(pack, MachineCode)
    ]


def _compare(
    sides: _Sides, packs: Packs, request: Request, question: Question, reporter: Reporter
) -> Differences:
    toolkits = Toolkits(request, {}, Lock(Reads()), Reads(), reporter)
    with tempfile.TemporaryDirectory(prefix="mcpy-") as scratch:
        reader = KernelReader(
            [*packs.loadable()],
            lambda name, version, recipe: toolkits.program(name, version, recipe) / recipe.root,
            Path(scratch),
        )
        comparison = Comparison(reader)
        changes = comparison.changes(reader.copies(sides.before, sides.after, sides.shared))
        if question.kernel:
            changes = [change for change in changes if _is_named(change.either, question.kernel)]
            if not changes and not any(
                _is_named(each, question.kernel) for each in reader.all_of([*sides.after, *sides.shared])
            ):
                help = "give its name without arguments; `mcpy diff` lists those that differ"
                raise Error("usage", f"there is no kernel `{question.kernel}`", help=help)
        found = [each for change in changes for each in change if each]
        reader.listings(each for each in found if question.kernel or None in each.kernel.resources.values())
        sources = [_sources({each.kernel.symbol for each in found}, objects) for objects in sides.sources]
        rows = [_row(change, reader, sources, with_diff=bool(question.kernel)) for change in changes]
    return Differences(
        kernels=list({ascii(row): row for row in rows}.values()),
        unknown=[
            doubt._asdict() for doubt in dict.fromkeys([*reader.unread, *comparison.unknown, *sides.unknown])
        ],
        is_markdown=question.is_markdown,
        is_check=question.is_check,
        caller=request.cwd,
    )


def _is_named(found: Found, name: str) -> bool:
    kernel = found.kernel
    pattern = rf"(^|[ :]){re.escape(name)}($|[(<])"
    return name == kernel.symbol or any(re.search(pattern, text) for text in (kernel.name, kernel.key))


def _sources(symbols: Collection[str], objects: Mapping[str, str]) -> dict[str, str]:
    """Return the source of each kernel. `objects` has the source of each object that may hold one."""
    found: dict[str, str] = {}
    for path, source in objects.items():
        if not (lacking := [symbol for symbol in symbols if symbol not in found]):
            break
        # The host half of a kernel's object holds the kernel's name, to register it by.
        data = records.read(path) or b""
        found |= {symbol: source for symbol in lacking if symbol.encode() + b"\0" in data}
    return found


def _row(
    change: Change, reader: KernelReader, sources: Sequence[Mapping[str, str]], *, with_diff: bool
) -> dict[str, Any]:
    kernel, source = change.either
    row: dict[str, Any] = {
        "kernel": kernel.name,
        "arch": source.arch,
        "change": "changed" if change.before and change.after else "added" if change.after else "removed",
    }
    for side, found, own in zip(("before", "after"), change, sources, strict=True):
        row[side] = found and _figures(found, reader, own.get(found.kernel.symbol))
    if with_diff:
        old, new = (_instructions(found, reader) for found in change)
        before, after = (f"{side}: {kernel.key} for {source.arch}" for side in ("before", "after"))
        row["diff"] = [*difflib.unified_diff(old, new, before, after, lineterm="")] or [_UNSEEN]
    return row


def _figures(found: Found, reader: KernelReader, source: str | None) -> dict[str, Any]:
    kernel, resources = found.kernel, dict(found.kernel.resources)
    if None in resources.values() and isinstance(listing := reader.listings([found])[0], Listing):
        resources |= listing.resources
    names = {"kernel": kernel.name, "symbol": kernel.symbol, "arch": found.source.arch, "source": source}
    return {**names, **resources, "bytes": kernel.bytes}


def _instructions(found: Found | None, reader: KernelReader) -> Sequence[str]:
    if found is None:
        return []
    if isinstance(listing := reader.listings([found])[0], Error):
        raise listing
    return listing.lines

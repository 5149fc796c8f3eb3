"""For `--timings`: the changes to a project that would save compile time."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from mcpy.base import records
from mcpy.build import ninja_logs
from mcpy.cfamily import syntax
from mcpy.model.graph import Action
from mcpy.wrapper.step_report import StepReport

# Each row has seconds of compile time, and a description of what took them.
Rows = list[tuple[float, str]]

# With fewer sources than this, sharing their headers' cost saves little.
_MIN_SOURCES = 3


def for_pch(compiles: Sequence[Action], seconds: Mapping[str, float]) -> Rows:
    """Return the headers that several host sources include.

    An action with a cost is a device compile, which cannot use a precompiled header.
    """
    includers = defaultdict(list)
    for action in compiles:
        if not action.cost and not action.command.options.interface:
            for opener, name in set(syntax.includes(records.read(action.inputs[0]) or b"")):
                written = opener + name + (b">" if opener == b"<" else opener)
                includers[os.fsdecode(written)].append(seconds[action.key])
    rows = [
        (sum(times), f"{name}, included by {len(times):,}")
        for name, times in includers.items()
        if len(times) >= _MIN_SOURCES
    ]
    return sorted(rows, reverse=True)


def for_unity(runs: Sequence[Sequence[Action]], seconds: Mapping[str, float], deps: ninja_logs.Deps) -> Rows:
    """Return the groups of sources that are compiled alike, and that mostly read the same files."""
    runs = [run for run in runs if len(run) >= _MIN_SOURCES and not run[0].command.options.interface]
    read = dict(deps.readers(set(deps.paths))) if runs else {}
    rows = []
    for run in runs:
        readers = Counter(path for action in run for path in read.get(action.key, ()))
        share = sum(count for count in readers.values() if count == len(run)) / (readers.total() or 1)
        if share >= 0.5:
            text = (
                f"{run[0].at}: {len(run):,} {run[0].command.rule} sources share {share:.0%} of what they read"
            )
            rows.append((sum(seconds[action.key] for action in run), text))
    return sorted(rows, reverse=True)


def for_host_headers(actions: Mapping[str, Action], reports: Mapping[str, StepReport]) -> Rows:
    """Return the device compiles that spend most of their time on headers without device code."""
    rows = []
    for key, report in reports.items():
        shares = report.host_headers
        lost = sum(step.reading for step in report.steps) * sum(shares.values())
        total = sum(step.end - step.start for step in report.steps)
        if lost > total / 2:
            largest = max(shares, key=shares.__getitem__)
            rows.append(
                (lost, f"{actions[key].label}: about {lost / total:.0%} of its time, led by {largest}")
            )
    return sorted(rows, reverse=True)


def for_quick(compiles: Sequence[Action], seconds: Mapping[str, float]) -> Rows:
    """Return the device compiles, which every profile but `quick` optimises."""
    return sorted(((seconds[action.key], action.label) for action in compiles if action.cost), reverse=True)

"""`mcpy build --timings`: a self-contained HTML page, and a trace for Chrome's or Perfetto's viewer."""

from __future__ import annotations

import heapq
import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import networkx

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import Result
from mcpy.build import ninja_logs
from mcpy.graph import store
from mcpy.model.graph import Action
from mcpy.verbs import speedup_hints
from mcpy.wrapper import journal, step_report
from mcpy.wrapper.step_report import StepReport

_ROWS, _WIDTH, _LANE = 15, 1000, 22
_STYLE = """
body { font: 15px system-ui, sans-serif; color: #1c2430; max-width: 1040px; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.1em; margin: 1.6em 0 .4em }
p { color: #56606e; margin: .3em 0 }
svg { width: 100% } rect { fill: #9db8d9 } rect.critical { fill: #e8833a } rect:hover { fill: #1c2430 }
text { font-size: 11px; pointer-events: none } line { stroke: #d9dee5 }
table { border-collapse: collapse; width: 100% } tr:nth-child(even) { background: #f3f5f8 }
td { padding: .15em .6em; overflow-wrap: anywhere }
td:first-child { text-align: right; width: 5em; white-space: nowrap }
"""

# When each job started and ended, in seconds, by its first output.
Spans = Mapping[str, tuple[float, float]]


class Timings(Result):
    page: str
    trace: str
    tables: Mapping[str, object]

    def fields(self) -> dict[str, object]:
        return {"timings": {"page": self.page, "trace": self.trace, **self.tables}}

    def lines(self) -> list[str]:
        return [self.page, self.trace]


def write(build: BuildDir, package: str, since: int) -> Timings:
    graph = store.load(build.graph)
    known = graph.by_key
    all_spans = {
        output: span
        for output, span in ninja_logs.finished_since(build.ninja_log, 0).items()
        if output in known
    }
    spans = {
        output: all_spans[output]
        for output in ninja_logs.finished_since(build.ninja_log, since)
        if output in all_spans
    }
    deps = ninja_logs.Deps(build.ninja_deps)
    lanes, critical = _lanes(spans), _critical_path(spans, known, deps)
    seconds = {output: end - start for output, (start, end) in all_spans.items()}

    sources = {job.inputs[0] for job in known.values() if job.inputs}
    cost, readers = Counter[str](), Counter[str]()
    # Nobody edits the system's headers.
    own = {path for path in deps.paths if not os.path.isabs(path) and os.path.isfile(path)} - sources
    for output, headers in deps.readers(own):
        for header in headers if output in seconds else ():
            cost[header] += round(seconds[output] * 1000)
            readers[header] += 1
    slowest = heapq.nlargest(_ROWS, spans, key=seconds.__getitem__)
    runs = [
        [action for action in run if action.key in seconds]
        for run in graph.similar_runs
        if run[0].command.rule
    ]
    compiles = [action for run in runs for action in run]
    of_last_run = step_report.of_run(build, journal.read(build.journal))
    reports = {output: of_last_run[output] for output in spans if output in of_last_run}
    tables = {
        "critical_path": [(seconds[output], known[output].label) for output in critical],
        "slowest": [(seconds[output], known[output].label) for output in slowest],
        "headers": [
            (ms / 1000, f"{path}, read by {readers[path]:,}") for path, ms in cost.most_common(_ROWS)
        ],
        "steps": [
            (step.end - step.start, f"{known[output].label}: {step.name}{' (reused)' * step.was_reused}")
            for output in slowest
            for step in (reports[output].steps if output in reports else ())
        ],
        "host_headers": speedup_hints.for_host_headers(known, reports)[:_ROWS],
        "pch": speedup_hints.for_pch(compiles, seconds)[:_ROWS],
        "unity": speedup_hints.for_unity(runs, seconds, deps)[:_ROWS],
        "quick": speedup_hints.for_quick(compiles, seconds)[:_ROWS],
    }
    wall, work = max((end for _, end in spans.values()), default=0), sum(map(seconds.__getitem__, spans))
    parts = [
        f"<!doctype html><meta charset=utf-8><title>{escape(package)} timings</title><style>{_STYLE}</style>",
        f"<h1>{escape(package)}</h1>",
        f"<p>{escape(build.path)}: {len(spans):,} jobs in {wall:.2f} s, {work:.2f} s of work</p>",
        "<h2>Timeline</h2><p>Orange is the critical path. Point at a job for its name.</p>",
        _timeline(spans, lanes, known, set(critical), wall) if spans else "<p>Nothing had to run.</p>",
        _table(
            "Critical path", "No number of cores can build faster than this chain.", tables["critical_path"]
        ),
        _table("Slowest jobs", "", tables["slowest"]),
        _table("Their steps", "A reused step's time is that of its check.", tables["steps"]),
        _table(
            "Headers that only host code needs",
            "Each pass of a device compiler reads them. Move the code that uses them to a host source.",
            tables["host_headers"],
        ),
        _table(
            "Headers that cost most to change", "The compile time of all that reads each.", tables["headers"]
        ),
        _table(
            "Worth precompiling",
            "Put these in a <code>pch</code> header. The time is their includers'.",
            tables["pch"],
        ),
        _table("Worth joining", "<code>unity</code> would read the shared headers once.", tables["unity"]),
        _table(
            "Worth <code>--profile quick</code>",
            "Other profiles optimise these, for every architecture.",
            tables["quick"],
        ),
    ]
    events: list[dict[str, Any]] = [
        {
            "name": known[output].label,
            "ph": "X",
            "pid": 1,
            "tid": lanes[output],
            "ts": round(start * 1e6),
            "dur": round((end - start) * 1e6),
        }
        for output, (start, end) in spans.items()
    ]
    for output, report in reports.items():
        events += _step_events(report, spans[output], lanes[output])
    page, trace = (os.path.abspath(f"{build.path}/timings{suffix}") for suffix in (".html", ".json"))
    records.write_if_changed(page, "\n".join(parts).encode(errors="replace"))
    records.write_if_changed(trace, json.dumps({"traceEvents": events}).encode())
    listed = {
        key: [{"seconds": round(duration, 3), "name": name} for duration, name in rows]
        for key, rows in tables.items()
    }
    return Timings(page=page, trace=trace, tables=listed)


def _step_events(report: StepReport, job: tuple[float, float], lane: int) -> list[dict[str, Any]]:
    """Return trace events for a job's steps. They may overlap, so they are of the asynchronous kind."""
    # The steps' clock is not ninja's. The last step ends just before its job does.
    offset = job[1] - max(step.end for step in report.steps)
    return [
        {
            "name": step.name + " (reused)" * step.was_reused,
            "cat": "step",
            "ph": phase,
            "id": f"{lane}:{step.start}",
            "pid": 1,
            "tid": lane,
            "ts": round((moment + offset) * 1e6),
        }
        for step in report.steps
        for phase, moment in (("b", step.start), ("e", step.end))
    ]


def _lanes(spans: Spans) -> dict[str, int]:
    free_at: list[float] = []
    lanes = {}
    for output, (start, end) in sorted(spans.items(), key=lambda pair: pair[1]):
        lane = lanes[output] = next((n for n, moment in enumerate(free_at) if moment <= start), len(free_at))
        free_at[lane : lane + 1] = [end]
    return lanes


def _critical_path(spans: Spans, known: Mapping[str, Action], deps: ninja_logs.Deps) -> list[str]:
    made_by = {path: output for output in spans for path in known[output].files}
    included = dict(deps.readers(made_by))
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    for output, (start, end) in spans.items():
        before = [
            made_by[path] for path in (*known[output].inputs, *included.get(output, ())) if path in made_by
        ]
        graph.add_edges_from(
            [(earlier, output) for earlier in ("", *before) if earlier != output], weight=end - start + 1e-9
        )
    return [output for output in networkx.dag_longest_path(graph) if output]


def _timeline(
    spans: Spans, lanes: Mapping[str, int], known: Mapping[str, Action], critical: set[str], wall: float
) -> str:
    scale, height = _WIDTH / (wall or 1), (max(lanes.values()) + 1) * _LANE
    shapes = []
    for tick in range(0, _WIDTH, _WIDTH // 8):
        shapes.append(f'<line x1="{tick}" x2="{tick}" y2="{height + 14}"/>')
        shapes.append(f'<text x="{tick + 3}" y="{height + 13}">{tick / scale:.2f} s</text>')
    # The critical path is drawn last, and wide enough to see among thousands of jobs.
    for output in sorted(spans, key=critical.__contains__):
        (start, end), label, y = spans[output], known[output].label, lanes[output] * _LANE
        width = max((end - start) * scale - 1, (end - start) * scale * 0.8, 2 if output in critical else 0)
        x, title = min(start * scale, _WIDTH - width), f"<title>{escape(label)}: {end - start:.2f} s</title>"
        marked = ' class="critical"' if output in critical else ""
        shapes.append(
            f'<rect{marked} x="{x:.2f}" y="{y}" width="{width:.2f}" height="{_LANE - 2}">{title}</rect>'
        )
        if (fits := int(width / 6.5) - 1) > 4:
            shapes.append(f'<text x="{x + 3:.0f}" y="{y + 14}">{escape(label[-fits:])}</text>')
    return f'<svg viewBox="0 0 {_WIDTH} {height + 18}">{"".join(shapes)}</svg>'


def _table(title: str, remark: str, rows: Iterable[Sequence[Any]]) -> str:
    cells = "".join(f"<tr><td>{seconds:,.2f} s<td>{escape(name)}" for seconds, name in rows)
    return f"<h2>{title}</h2><p>{remark}</p><table>{cells}</table>" if cells else ""

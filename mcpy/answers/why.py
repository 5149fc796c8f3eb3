"""`mcpy why`: why the last build ran what it ran, what became of a file, and who needs a package."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from typing import Any

import networkx

from mcpy import layout, pipeline, records
from mcpy.answers import jobs
from mcpy.answers.jobs import Job
from mcpy.errors import Error, suggest
from mcpy.layout import BuildDir
from mcpy.messages import Request
from mcpy.pipeline import Plan
from mcpy.plan import sources
from mcpy.run import logs
from mcpy.run.lock import BuildLock
from mcpy.terminal import Terminal

_SHOWN = 8


def last_build(terminal: Terminal) -> None:
    builds = [
        BuildDir(f"{layout.TARGET}/{name}")
        for name in (os.listdir(layout.TARGET) if os.path.isdir(layout.TARGET) else ())
    ]
    builds = [build for build in builds if os.path.exists(build.ledger) and os.path.exists(build.lock)]
    # Each build dates its lock, even one that has nothing to do.
    build = max(builds, key=lambda each: os.stat(each.lock).st_mtime_ns, default=None)
    page = records.load(build.ledger) if build else None
    causes: dict[str, list[str]] = {}
    if build and page and os.stat(build.lock).st_mtime_ns <= page["settled"]:
        causes = _causes(build, page["last"])
    terminal.fields["causes"] = [{"cause": cause, "ran": ran} for cause, ran in causes.items()]
    lines = []
    for cause, ran in causes.items():
        lines += [f"{cause}, so {len(ran)} ran:", *(f"  {label}" for label in ran[:_SHOWN])]
        lines += [f"  and {len(ran) - _SHOWN} more"] if ran[_SHOWN:] else []
    terminal.result("\n".join(lines) or ("the last build ran nothing" if page else "there has been no build"))


def _causes(build: BuildDir, last: dict[str, Any]) -> dict[str, list[str]]:
    now = jobs.load(build.followed)
    before = jobs.load(build.followed + ".before") if last["replanned"] else now
    ran = {output: now[output] for output in last["ran"] if output in now}
    made_by = {path: output for output, job in ran.items() for path in job.outputs}
    headers = dict(logs.Deps(build.ninja_deps).readers({*last["changed"], *made_by}))
    found: dict[str, list[str]] = {}
    for output, job in ran.items():  # In the order in which they finished, so each is after its inputs.
        read = [*job.inputs, *headers.get(output, ())]
        inherited = [cause for path in read if made_by.get(path) in found for cause in found[made_by[path]]]
        own = list(_own_causes(job, before.get(output), read, last, first=not before, blamed=bool(inherited)))
        found[output] = list(dict.fromkeys([*own, *inherited])) or ["an earlier change was not yet built"]
    causes: dict[str, list[str]] = {}
    for output, listed in found.items():
        for cause in listed:
            causes.setdefault(cause, []).append(ran[output].label)
    return dict(sorted(causes.items(), key=lambda pair: -len(pair[1])))


def _own_causes(
    job: Job, old: Job | None, read: list[str], last: Any, *, first: bool, blamed: bool
) -> Iterator[str]:
    if old is None:
        yield "nothing had been built here" if first else f"{job.label} is new"
        return
    if job.words != old.words:
        gone, new = (
            [word for word in a if word not in b] for a, b in ((old.words, job.words), (job.words, old.words))
        )
        texts = [shlex.join(words).replace("\0", "") for words in (gone, new)]
        if gone and new:
            yield "a command changed from {} to {}".format(*texts)
        else:
            yield (
                f"a command {'gained' if new else 'lost'} {''.join(texts)}"
                if gone or new
                else "flags changed order"
            )
    elif job.inputs != old.inputs and not blamed:
        yield f"the inputs of {job.label} changed"
    for path in dict.fromkeys(path for path in read if path in last["changed"]):
        yield (
            f"the tool {path} changed"
            if os.path.isfile(path) and os.access(path, os.X_OK)
            else f"{path} changed"
        )
    yield from (f"{path} was deleted or altered" for path in job.outputs if path in last["damaged"])


def about(subject: str, start: str, request: Request, terminal: Terminal) -> None:
    with BuildLock(terminal) as lock:
        plan = pipeline.plan_and_write(request, lock, terminal)
    path = layout.shorten(os.path.join(os.path.realpath(start), subject))
    names = [package.name for package in plan.draft.packages]
    if subject in names and not os.path.isfile(path):
        _package(subject, plan, terminal)
    elif os.path.isfile(path) or any(path in action.outputs for action in plan.graph.actions):
        _file(path, plan, terminal)
    else:
        raise Error(
            "target-unknown",
            f"`{subject}` is neither a file nor a package in this build",
            help=suggest(subject, names),
        )


def _package(name: str, plan: Plan, terminal: Terminal) -> None:
    graph: networkx.DiGraph[str] = networkx.DiGraph()
    packages = {package.name: package for package in plan.draft.packages}
    graph.add_nodes_from(packages)
    graph.add_edges_from((each.name, needed) for each in packages.values() for needed in each.needs)
    root = plan.summary["package"]
    paths = [[*networkx.shortest_path(graph, root, user), name] for user in sorted(graph.predecessors(name))]
    terminal.fields["needed_by"] = paths
    lines = []
    for path in paths:
        required = [capability for capability, each in packages[path[-2]].providers.items() if each == name]
        lines.append(" -> ".join(path) + (f" (for {', '.join(required)})" if required else ""))
    terminal.result("\n".join(lines) or f"{name} is the root")


def _file(path: str, plan: Plan, terminal: Terminal) -> None:
    targets = [target for member in plan.draft.members.values() for target in member.targets.values()]
    fates = [
        (t.key, *fate) for t in targets if t.key in plan.summary["goals"] for fate in sources.fates(t, path)
    ]
    commands = [each for each in plan.graph.listed() if path in each["inputs"] or path in each["outputs"]]
    build = BuildDir(plan.summary["dir"])
    labels = {output: job.label for output, job in jobs.load(build.wiring).items()}
    readers = sorted({labels[o] for o, _ in logs.Deps(build.ninja_deps).readers({path}) if o in labels})
    readers = [label for label in readers if label not in (each["label"] for each in commands)]
    terminal.fields["entries"] = [{"target": key, "at": at, "fate": fate} for key, at, fate in fates]
    terminal.fields.update(actions=commands, included_by=readers)
    lines = [f"{key}: {fate} ({at})" for key, at, fate in fates]
    lines += [f"{each['label']}:\n  {shlex.join(each['command'])}" for each in commands]
    lines += [f"included by {label}" for label in readers]
    terminal.result("\n".join(lines) or f"no entry matches {path}, and no action reads it")

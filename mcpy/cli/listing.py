"""`mcpy plan`."""

import shlex

from mcpy import pipeline
from mcpy.messages import Request
from mcpy.run.lock import BuildLock
from mcpy.terminal import Terminal


def show_plan(request: Request, terminal: Terminal, *, verbose: bool) -> None:
    with BuildLock(terminal) as lock:
        graph = pipeline.plan_and_write(request, lock, terminal).graph
    if terminal.json:
        terminal.fields["actions"] = list(graph.listed())
    elif verbose:
        terminal.result(
            "\n".join(f"{each['role']:<9}{shlex.join(each['command'])}" for each in graph.listed())
        )
    elif not terminal.quiet:
        lines = [f"object   {batch.rule} {source}" for batch in graph.batches for source in batch.sources]
        lines += [f"{each.role:<9}{each.label.removeprefix(each.role + ' ')}" for each in graph.actions]
        terminal.result("\n".join(lines))

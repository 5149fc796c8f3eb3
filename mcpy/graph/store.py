"""Save and load a graph, so that later builds can follow it without planning."""

from __future__ import annotations

from mcpy.base import records
from mcpy.base.values import Plain
from mcpy.model.compile_options import CompileOptions
from mcpy.model.graph import Action, Command, Graph, LaunchTerms


def save(path: str, graph: Graph) -> None:
    """Write the graph, unless the file has the same bytes. So an unchanged stamp means an unchanged graph."""
    records.save(
        path, ([_run_record(run) for run in graph.similar_runs], dict(graph.aliases), list(graph.written))
    )


def load(path: str, like: Graph | None = None) -> Graph:
    """Return the saved graph, or an empty graph if there is none.

    Actions that are also in `like` are shared with it, so that they compare quickly.
    """
    stored, aliases, written = records.load(path) or ((), {}, ())
    known = {run[0].outputs: run for run in like.similar_runs} if like else {}
    runs = []
    for record in stored:
        same = known.get(record[0][0][1])
        runs.append(same if same and _run_record(same) == record else _actions(*record))
    graph = Graph([action for run in runs for action in run], aliases, written)
    graph.similar_runs = runs
    return graph


def _run_record(actions: list[Action]) -> Plain:
    """Return the record of one run of `Graph.similar_runs`. What its actions share is stored once."""
    inputs, _, command, *rest = actions[0]
    launchers, options = tuple(map(tuple, command.launchers)), command.options.to_plain()
    plain = tuple({**command._asdict(), "launchers": launchers, "options": options}.values())
    return [(action.inputs[:1], action.outputs) for action in actions], inputs[1:], plain, rest


def _actions(files: Plain, shared_inputs: Plain, plain: Plain, rest: Plain) -> list[Action]:
    command = Command(*plain)
    launchers = tuple(LaunchTerms(*terms) for terms in command.launchers)
    command = command._replace(launchers=launchers, options=CompileOptions.from_plain(command.options))
    return Action((), (), command, *rest).for_each(
        (source + shared_inputs, outputs) for source, outputs in files
    )

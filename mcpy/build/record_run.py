"""Bring the ledger up to date with what a run of ninja did, even a run that was killed."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from mcpy.base import ownership, records
from mcpy.base.layout import BuildDir
from mcpy.base.reads import ABSENT, UNKNOWN, differing, stamp, stamp_if_older
from mcpy.build import content_digests, ledger_file, ninja_logs, unlisted_inputs
from mcpy.build.task import BuildTask
from mcpy.cfamily import header_lookups
from mcpy.cfamily.shadowing import EMBEDS, Lookups
from mcpy.decide import pending_actions
from mcpy.decide.ledger import Ledger, empty_ledger
from mcpy.graph import store
from mcpy.model.graph import Action, Graph
from mcpy.wrapper import journal


class Recorded(NamedTuple):
    ledger: Ledger
    # The actions that ran and succeeded, by key.
    ran: dict[str, Action]


def recover(ledger: Ledger | None, task: BuildTask, now: int) -> Ledger:
    """Return a trustworthy ledger in place of one that is lost, unfinished, or at odds with ninja's logs."""
    build = task.build
    if ledger and ledger.running_since:
        graph = store.load(build.snapshot)
        ledger = record(build, graph, ledger, (), now, failed=True).ledger
        if _knows_every_depfile(build, graph, ledger):
            return ledger
    ownership.wipe(build, keep=task.planner_files)
    return empty_ledger().replace(root=os.getcwd(), log_stamps=ledger_file.log_stamps(build))


def _knows_every_depfile(build: BuildDir, graph: Graph, ledger: Ledger) -> bool:
    """Whether ninja's log of depfiles has a record of every built action that has a depfile.

    A killed build leaves no stamp of that log, so damage since then shows only as gaps.
    """
    built = {key for key, action in graph.by_key.items() if action.depfile and ledger.outputs.get(key)}
    return built <= ninja_logs.Deps(build.ninja_deps).keys


def record(
    build: BuildDir, graph: Graph, ledger: Ledger, goals: Sequence[str], now: int, *, failed: bool
) -> Recorded:
    """Save the ledger after a run of ninja for some `goals`. A run that was killed counts as `failed`."""
    finished = ninja_logs.finished_since(build.ninja_log, ledger.running_since)
    ran = {key: graph.by_key[key] for key in finished if key in graph.by_key}
    kept = {key for key, entry in journal.read(build.journal).items() if entry.outcome == journal.KEPT}

    ledger = ledger.replace(outputs=_stamp_outputs(build, ledger.outputs, finished, failed=failed))
    finder = unlisted_inputs.InputFinder(ledger.outputs)
    listed = {key: finder.listed(action) for key, action in ran.items()}
    if os.path.exists(build.ninja_deps):
        ledger = _add_included(build, graph, ledger, finished, listed.values(), failed=failed)
    embedding = {path for path, names in ledger.asked.items() if EMBEDS in names}
    read = {key: finder.read_by(action, listed[key], embedding) for key, action in ran.items()}
    read.update({key: sorted({*read[key], *ledger.discovered.get(key, ())}) for key in kept & read.keys()})
    ledger = _add_discovered(build, ledger, read, [action for action in ran.values() if action.command.rule])
    if not failed and any(path.startswith(build.foreign) for path in finished):
        ledger = _restamp_foreign(build, ledger)
    pending = pending_actions.left_after(ledger.pending, graph, finished, () if failed else goals)
    remade_headers = finished.keys() & ledger.included
    readers = ninja_logs.Deps(build.ninja_deps).readers(remade_headers) if remade_headers else ()
    remade = ((key, [path for path in paths if path in finished]) for key, paths in ledger.discovered.items())
    too_early = pending_actions.read_too_early(finished, [*readers, *remade])
    ledger = ledger.replace(
        pending={**pending, **too_early},
        # With no fresh goals, the next build decides in full.
        fresh=[] if failed or too_early else pending_actions.fresh_aliases(graph, pending),
        log_stamps=ledger_file.log_stamps(build),
        running_since=0,
        recorded_at=now,
    )
    compile_sources = {
        action.inputs[0] for run in graph.similar_runs if run[0].command.rule for action in run
    }
    content_digests.renew(
        build, ledger.sources, compile_sources.difference(*(action.inputs for action in ran.values()))
    )
    ledger_file.save(build, ledger)
    for path in (path for action in ran.values() for path in unlisted_inputs.lists_of(action)):
        records.remove(path)
    return Recorded(ledger, ran)


def _stamp_outputs(
    build: BuildDir, outputs: Mapping[str, int], finished: Collection[str], *, failed: bool
) -> dict[str, int]:
    """Return the outputs' stamps after a run.

    After a failure, an output that has changed and is not `finished` may be half-written, so it is deleted.
    """
    changed = differing(outputs if failed else {path: outputs[path] for path in finished if path in outputs})
    unfinished = changed.keys() - finished
    if failed and finished:
        # ninja logs a command when it has ended. So no logged command made a change after the last entry.
        ended = os.stat(build.ninja_log).st_mtime_ns
        unfinished |= {path for path in changed if stamp_if_older(path, ended + 1) == UNKNOWN}
    ownership.remove(build, unfinished)
    return {**outputs, **changed, **dict.fromkeys(unfinished, ABSENT)}


def _add_included(
    build: BuildDir,
    graph: Graph,
    ledger: Ledger,
    remade: Collection[str],
    listed: Collection[unlisted_inputs.DepfileContents],
    *,
    failed: bool,
) -> Ledger:
    """Add to the ledger the files that depfiles listed, and the directories where they could be shadowed."""
    # ninja adds to its log, so only the end is new. Now and then it replaces the file, and after a
    # kill it may have cut the file short, so then all of it is read.
    (inode, size), log = ledger.deps_read, os.stat(build.ninja_deps)
    start = size if inode == log.st_ino and size <= log.st_size and not failed else 0
    known = set(ledger.included)
    named = {
        *ninja_logs.Deps(build.ninja_deps, start).paths,
        *(path for depfile in listed for path in depfile.misread),
    }
    new = [path for path in sorted(named - known) if not build.is_private(path)]
    stamps = {
        path: _stamp_read(build, path, ledger.running_since)
        for path in new
        if path not in ledger.sources and path not in ledger.outputs
    }
    # If a command read a file that is now gone, that file has changed since. A name that ninja misread never
    # was a file.
    absent = {
        path for path, file_stamp in stamps.items() if file_stamp == UNKNOWN and not os.path.lexists(path)
    }
    absent.update(path for path, file_stamp in ledger.sources.items() if file_stamp == ABSENT)
    really_read = {path for depfile in listed for path in absent & depfile.files}
    stamps.update({path: UNKNOWN if path in really_read else ABSENT for path in absent})

    to_scan = {*new, *known.intersection([*remade, *ledger.edited]), header_lookups.COMMANDS}
    asked = {path: names for path, names in ledger.asked.items() if path not in to_scan}
    asked |= header_lookups.asked_by(to_scan - {header_lookups.COMMANDS})
    asked |= header_lookups.asked_by_commands(
        {word for run in graph.similar_runs if run[0].command.rule for word in run[0].command.words}
    )
    searches = {run[0].command.search for run in graph.similar_runs}
    search = sorted({directory for search in searches for directory in search})
    included, directories = ledger.included + new, ledger.directories
    if new or asked != ledger.asked or search != ledger.search:
        directories = header_lookups.list_directories(
            Lookups(search, set(included), asked), directories, ledger.running_since
        )
    return ledger.replace(
        sources={**ledger.sources, **stamps},
        included=included,
        asked=asked,
        search=search,
        directories=directories,
        edited=[],
        deps_read=(log.st_ino, log.st_size),
    )


def _add_discovered(
    build: BuildDir, ledger: Ledger, read: Mapping[str, list[str]], compiles: Sequence[Action]
) -> Ledger:
    """Add to the ledger the unlisted files that each action has `read`, and the `compiles`' by-products."""
    written = unlisted_inputs.by_products(compiles, ledger.running_since)
    new = {path for paths in read.values() for path in paths if path not in ledger.sources}
    found = {key: read[key] + written.get(key, []) for key in read}
    return ledger.replace(
        discovered={key: paths for key, paths in {**ledger.discovered, **found}.items() if paths},
        sources={
            **ledger.sources,
            **{
                path: _stamp_read(build, path, ledger.running_since)
                for path in new
                if path not in ledger.outputs
            },
            **{path: stamp(path) for paths in written.values() for path in paths},
        },
    )


def _restamp_foreign(build: BuildDir, ledger: Ledger) -> Ledger:
    """Stamp anew the headers that a foreign build has just written.

    Their readers depend on that build's own output, and so are pending anyway.
    """
    foreign = [path for path in ledger.sources if _is_foreign(build, path)]
    return ledger.replace(sources={**ledger.sources, **{path: stamp(path) for path in foreign}})


def _is_foreign(build: BuildDir, path: str) -> bool:
    return build.foreign in path and os.path.abspath(path).startswith(os.path.abspath(build.foreign))


def _stamp_read(build: BuildDir, path: str, started: int) -> int:
    """Return a file's stamp as a command read it, or UNKNOWN if it may have changed since ninja `started`."""
    # A foreign build writes its headers during the run, but before anything reads them.
    found = stamp(path) if _is_foreign(build, path) else stamp_if_older(path, started)
    return UNKNOWN if found == ABSENT else found

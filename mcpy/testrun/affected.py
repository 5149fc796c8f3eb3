"""`mcpy test --affected`: finding the tests that the changes since a git revision can affect.

A test is left out only if every change is an edit to code that the test is not built from. A test may open
any other file, or that file may change the plan, so a change to it affects every test.
"""

from __future__ import annotations

import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.build import goals, ledger_file, ninja_logs
from mcpy.decide.ledger import Ledger, empty_ledger
from mcpy.lang.dependency_order import reachable
from mcpy.model.graph import Action
from mcpy.model.summary import Goal
from mcpy.plan.planner import Plan


class GitChanges(NamedTuple):
    """The files that differ from a revision now, committed or not, by their absolute paths."""

    edited: set[str]
    # The files that are new, deleted, or of another type.
    others: set[str]


def changes_since(revision: str) -> GitChanges:
    top = _git("rev-parse", "--show-toplevel").removesuffix("\n")
    commit = _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
    differing = ("diff", "--name-only", "--no-renames", "--ignore-submodules=none")

    def paths(*words: str) -> set[str]:
        names = _git("-C", top, words[0], "-z", *words[1:]).split("\0")
        return {os.path.normpath(os.path.join(top, name)) for name in names if name}

    others = paths(*differing, "--diff-filter=m", commit, "--")
    others |= paths("ls-files", "--others", "--exclude-standard")
    # mcpy keeps this link for editors.
    link = {os.path.abspath(layout.COMPILE_COMMANDS)} if os.path.islink(layout.COMPILE_COMMANDS) else set()
    return GitChanges(paths(*differing, "--diff-filter=M", commit, "--") - link, others - link)


def tests(plan: Plan, keys: Sequence[str], changes: GitChanges) -> list[str]:
    """Return the tests among `keys` that `changes` can affect. The tests must have just been built."""
    build, summary = plan.context.config.dir, plan.summary
    ledger = ledger_file.load(build) or empty_ledger()
    edited = {path for path in ledger.sources if os.path.realpath(path) in changes.edited}
    readers = _readers(plan, ledger, edited)
    # A declared action may copy or check a file that tests open too, so only what compilers read is code.
    code = {path for path in edited if any(action.command.rule for action in readers[path])}
    planned_from = {os.path.realpath(name) for kind, name in plan.context.reads.seen if kind == "stamp"}
    if changes.others or not changes.edited <= set(map(os.path.realpath, code)) - planned_from:
        return list(keys)
    remade = set(reachable(edited, lambda path: (file for action in readers[path] for file in action.files)))
    touched = {*changes.edited, *map(os.path.realpath, remade)}
    touched.update(directory for path in changes.edited for directory in layout.ancestors(path))

    def is_reached(key: str) -> bool:
        goal, needed = summary.goals[key], goals.with_needs(summary, [key])
        files = (path for goal_key in needed for path in plan.graph.aliases[build.alias("goal", goal_key)])
        named = _named_by(goal, summary.membership.dirs[goal.package])
        # A test's `command` is not part of the build, and may read any file, even a source.
        return bool(goal.command) or not touched.isdisjoint(named) or not remade.isdisjoint(files)

    return list(filter(is_reached, keys)) if edited else []


def _readers(plan: Plan, ledger: Ledger, sources: Collection[str]) -> Mapping[str, list[Action]]:
    """Return the actions that read each of `sources`, and each output of the build."""
    actions, readers = plan.graph.by_key, defaultdict(list)
    listed = ninja_logs.Deps(plan.context.config.dir.ninja_deps).readers({*sources, *ledger.outputs})
    declared = ((key, (*action.inputs, action.dyndep)) for key, action in actions.items())
    for key, paths in (*declared, *listed, *ledger.discovered.items()):
        for path in paths if key in actions else ():
            readers[path].append(actions[key])
    return readers


def _named_by(goal: Goal, package_dir: str) -> set[str]:
    """Return the paths that a test's arguments and variables may name: whole, after `=`, or in a list."""
    words = (*goal.args, *goal.env.values(), *(goal.runner or ()))
    names = {name for word in words for name in (word, *word.rpartition("=")[2].split(":")) if name}
    return {os.path.realpath(os.path.join(goal.cwd or package_dir, name)) for name in names}


def _git(*words: str) -> str:
    if not shutil.which("git"):
        raise Error("tool-missing", "--affected needs git, which is not on PATH", help="install git")
    done = subprocess.run(["git", *words], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        output = os.fsdecode(done.stderr).strip()[-2000:]
        help = "give a revision of the repository that holds this project; a shallow clone may lack it"
        raise Error("usage", "git cannot tell what has changed", at="--affected", git=output, help=help)
    return os.fsdecode(done.stdout)

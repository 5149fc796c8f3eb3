"""`mcpy test --affected`: from the files that git says have changed to the tests that those can reach."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.decide.ledger import Ledger, empty_ledger
from mcpy.lang.ordering import reachable
from mcpy.plan.planner import Plan
from mcpy.resolve.package import Package
from mcpy.run import logs, storing
from mcpy.verbs import goals


def changed_files(revision: str) -> set[str]:
    """Those that differ from it now, committed or not, by their absolute paths. One may be a submodule."""
    top = _git("rev-parse", "--show-toplevel").removesuffix("\n")
    commit = _git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
    names = _git("-C", top, "diff", "--name-only", "--no-renames", "-z", commit, "--")
    names += _git("-C", top, "ls-files", "--others", "--exclude-standard", "-z")
    return {os.path.normpath(os.path.join(top, name)) for name in names.split("\0") if name}


def tests(plan: Plan, keys: Sequence[str], changed: Collection[str]) -> list[str]:
    """Those of these tests, which have just been built, that the changes can reach."""
    build, summary = plan.context.config.dir, plan.summary
    ledger = storing.load(build) or empty_ledger()
    remade = _downstream(plan, ledger, _among(ledger.sources, changed))
    packages = _replanned(plan, ledger, changed)

    def is_reached(key: str) -> bool:
        goal, needed = summary.goals[key], goals.with_needs(summary, [key])
        files = (path for each in needed for path in plan.graph.aliases[build.alias("goal", each)])
        directory = goal.cwd or summary.membership.dirs[goal.package]
        words = (*goal.command, *goal.args, *goal.env.values(), *(goal.runner or ()))
        named = [os.path.join(directory, name) for word in words if (name := word.rpartition("=")[2])]
        is_named = any(_is_within(path, os.path.realpath(name)) for name in named for path in changed)
        return goal.package in packages or is_named or not remade.isdisjoint(files)

    return list(filter(is_reached, keys))


def _downstream(plan: Plan, ledger: Ledger, sources: set[str]) -> set[str]:
    """These files, and all that is made from them."""
    actions, readers = plan.graph.by_key, defaultdict(list)
    listed = logs.Deps(plan.context.config.dir.ninja_deps).readers({*sources, *ledger.outputs})
    declared = ((key, (*action.inputs, action.dyndep)) for key, action in actions.items())
    for key, paths in (*declared, *listed, *ledger.discovered.items()):
        for path in paths if key in actions else ():
            readers[path].append(actions[key])
    return set(reachable(sources, lambda path: (file for each in readers[path] for file in each.files)))


def _replanned(plan: Plan, ledger: Ledger, changed: Collection[str]) -> set[str]:
    """The packages whose actions may differ, for a file that planning read or that is gone."""
    context, seen = plan.context, plan.context.reads.seen
    by_dir = {os.path.realpath(each.dir): each.name for each in context.packages if _has_manifest(each)}
    asked = [
        name for kind, name in seen if kind == "stamp" or (kind == "type" and name not in ledger.sources)
    ]
    searched = {
        os.path.realpath(name) for name in (*ledger.directories, *(n for k, n in seen if k == "listing"))
    }

    owners: list[str | None] = []
    for path in map(os.path.realpath, _among(asked, changed)):
        directory, name = os.path.split(path)
        # Any package may have read another file, and the root's manifest speaks for all.
        is_own = name in (layout.MANIFEST, layout.BUILD_PROGRAM) and path != os.path.abspath(layout.MANIFEST)
        owners.append(by_dir.get(directory) if is_own else None)
    for above in (layout.above(path) for path in changed if not os.path.lexists(path)):
        if above[0] in searched or not os.path.isdir(above[0]):
            owners.append(next((by_dir[each] for each in above if each in by_dir), None))

    reached = set(owners)
    for package in context.packages:
        if None in reached or not reached.isdisjoint(package.needs):
            reached.add(package.name)
    return {each.name for each in context.packages if not reached.isdisjoint([each.name, *each.all_needs])}


def _has_manifest(package: Package) -> bool:
    return package.manifest.is_package and os.path.isfile(package.manifest.file)


def _among(paths: Iterable[str], changed: Collection[str]) -> set[str]:
    """Those that have changed, or that lie behind a link or in a submodule that has."""

    def has_changed(path: str) -> bool:
        return any(each in changed for each in (path, *layout.above(path)))

    return {
        path for path in paths if has_changed(os.path.abspath(path)) or has_changed(os.path.realpath(path))
    }


def _is_within(path: str, outer: str) -> bool:
    return f"{path}/".startswith(f"{outer}/")


def _git(*words: str) -> str:
    if not shutil.which("git"):
        raise Error("tool-missing", "--affected needs git, which is not on PATH", help="install git")
    done = subprocess.run(["git", *words], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        said = os.fsdecode(done.stderr).strip()[-2000:]
        help = "give a revision of the repository that holds this project; a shallow clone may lack it"
        raise Error("usage", "git cannot tell what has changed", at="--affected", git=said, help=help)
    return os.fsdecode(done.stdout)

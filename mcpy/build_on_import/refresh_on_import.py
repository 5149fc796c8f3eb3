"""The worker's side of an import: it builds, reports where the built files are, and leaves a receipt."""

from __future__ import annotations

import contextlib
import itertools
import marshal
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mcpy.base import layout, ownership, records, snapshots
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import Reporter, Result
from mcpy.build import goals, ledger_file, plan_cache, update
from mcpy.build.lock import BuildLock
from mcpy.build_on_import import client, package_files, snapshot_contents
from mcpy.build_on_import.package_files import PackageFiles
from mcpy.decide.ledger import is_settled
from mcpy.manifest import roots
from mcpy.model.request import EDITABLE, Request
from mcpy.model.summary import Summary
from mcpy.verbs.build import build_goals, current_plan
from mcpy.wheels import config_settings

# The kinds of `Reads` that are about a path, and whose answer cannot change while its stamp stays.
_ABOUT_PATHS = ("stamp", "type", "listing", "link")


class Refreshed(Result):
    answer: dict[str, Any]

    def fields(self) -> dict[str, object]:
        return self.answer


def refresh(job: dict[str, Any], reporter: Reporter) -> Refreshed:
    """Build the project of `job`, leave a receipt, and return where the modules and libraries are.

    A job has a `project`, its `flags`, the `python` that runs the worker, the path of its `receipt`, and the
    importer's `sites`. A job from `mcpy.load` also has the `manifest`, and the `files` of `load_inline`. One
    from an editable install has the package's `name` and `version`, a directory for `stubs`, and the
    importer's `prefix`.
    """
    os.chdir(job["project"])
    is_editable = "manifest" not in job
    if not is_editable:
        import tomlkit

        records.write_if_changed(layout.MANIFEST, tomlkit.dumps(job["manifest"]).encode())
        records.mirror("src", {name: text.encode() for name, text in job["files"].items()})
    request, options = config_settings.parse(job["flags"], EDITABLE if is_editable else "")
    request = request.replace(sites=job["sites"])
    options = options.replace(verbose=job.pop("verbose") or options.verbose)
    with roots.in_project("."), BuildLock(reporter) as lock:
        if is_editable:
            request = request.replace(environment=_number_of(job["prefix"]))
        summary, new_plan = current_plan(request, lock, reporter)
        keys = goals.with_needs(summary, goals.named(summary, request, []))
        build_goals(summary, keys, request, options, lock, reporter, new_plan)
        package = package_files.gather(job, summary, request, reporter) if is_editable else PackageFiles()
        answer = _publish(job, summary, keys, package, request)
        # The receipt speaks for the snapshot, which later builds in the same directories do not change.
        unwatched = os.path.abspath(layout.target()) if is_editable else os.getcwd()
        stamps = _stamps(package.read, unwatched, request, BuildDir(summary.dir), keys)
        records.write_if_changed(
            job["receipt"], marshal.dumps({"job": job, "answer": answer, "stamps": stamps})
        )
        snapshots.remove_unused(os.path.dirname(answer["snapshot"]), keep=[answer["snapshot"]])
        return Refreshed(answer=answer)


def _number_of(prefix: str) -> int:
    """Return the number of the environment at `prefix`. One that is unknown shares the first's."""
    ownership.create_target()
    os.makedirs(directory := f"{layout.shared_state()}/environments", exist_ok=True)
    for number in itertools.count() if prefix else ():
        with contextlib.suppress(FileExistsError):
            os.symlink(prefix, f"{directory}/{number}")
        if os.readlink(f"{directory}/{number}") == prefix:
            return number
    return 0


def _publish(
    job: Mapping[str, Any], summary: Summary, keys: list[str], package: PackageFiles, request: Request
) -> dict[str, Any]:
    """Take a snapshot of the build, and return the answer that leads to it."""
    build, plan = BuildDir(summary.dir), plan_cache.entry(request)
    loadable = [
        goal
        for goal in map(summary.goals.__getitem__, keys)
        if goal.path and not goal.host and goal.kind in ("module", "shared")
    ]
    snapshot = snapshot_contents.take_snapshot(job["receipt"] + snapshots.SUFFIX, build, loadable, package)
    files = [(goal, snapshot_contents.copy_of(goal, build, snapshot)) for goal in loadable]
    answer = {
        "snapshot": snapshot,
        "modules": {goal.name: file for goal, file in files if goal.is_python_module},
        "plugins": {goal.name: file for goal, file in files if goal.kind == "module"},
        "libraries": snapshot_contents.outside_libraries(loadable, client.sites()),
        "site": f"{snapshot}/{snapshot_contents.SITE}",
        "tops": sorted(
            {name.partition("/")[0].partition(".")[0] for name in (*package.paths, *package.texts)}
        ),
        "with_resources": sorted(
            {".".join(parent.parts) for name in package.resources for parent in Path(name).parents}
        ),
        "variables": {
            name: value for (kind, name), value in (plan.seen if plan else {}).items() if kind == "env"
        },
    }
    records.write_if_changed(f"{snapshot}/answer", marshal.dumps(answer))
    return answer


def _stamps(
    also_read: Iterable[str], unwatched: str, request: Request, build: BuildDir, keys: list[str]
) -> list[tuple[str, list[str], int]] | None:
    """Return a hash of the stamps of each directory's inputs, or None if they would prove nothing."""
    plan, ledger = plan_cache.entry(request), ledger_file.load(build)
    if not plan or not ledger:
        return None
    read = [*also_read, *(name for kind, name in plan.seen if kind in _ABOUT_PATHS)]
    paths = {os.path.join(os.getcwd(), path) for path in (*read, *ledger.sources, *ledger.directories)}
    names = defaultdict(list)
    for path in sorted(paths):
        if not f"{os.path.normpath(path)}/".startswith(f"{unwatched}/"):
            names[os.path.dirname(path)].append(os.path.basename(path) or ".")

    # The stamps are valid only if the build is still up to date after they are taken, and no file has changed
    # in this tick of the file system's clock. Such a file could change again and keep its stamp.
    with tempfile.TemporaryFile(dir=build.state) as fresh:
        now = os.fstat(fresh.fileno()).st_mtime_ns
    stamps = {directory: client.stamps(directory, file_names) for directory, file_names in names.items()}
    aliases = [build.alias("goal", key) for key in keys]
    if not plan.holds() or not is_settled(ledger, update.find_changes(ledger), aliases):
        return None
    if any(stamp >= (now,) for file_stamps in stamps.values() for stamp in file_stamps):
        return None
    return [
        (directory, names[directory], hash(tuple(file_stamps))) for directory, file_stamps in stamps.items()
    ]

"""What a build gives Python to import: a snapshot of its files and, for type checkers, a tree of stubs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mcpy.base import layout, records, snapshots
from mcpy.base.errors import diagnostic
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import Reporter
from mcpy.model.request import Request
from mcpy.model.summary import Goal, Summary

# In a snapshot, the first mirrors the build directory, and the second has files by their names in a wheel.
_BUILT, SITE = "built", "site"


class PackageFiles(NamedTuple):
    """The files that a build adds to an editable package, by their names in a wheel."""

    paths: Mapping[str, str] = {}
    texts: Mapping[str, bytes] = {}
    # These are the names of the files that are no modules.
    resources: Sequence[str] = ()
    # The files depend on these paths, besides on what the build reads.
    read: Sequence[str] = ()


def package_files(
    job: Mapping[str, Any], summary: Summary, request: Request, reporter: Reporter
) -> PackageFiles:
    from mcpy.wheels import generated_files, products, published_files, pyproject

    root, build = os.getcwd(), BuildDir(os.path.abspath(summary.dir))
    with layout.WorkingDirectory(job["project"]):
        built = products.gather(tool := pyproject.read_tool(), summary, request, root)
        modules = [goal.name for goal in built.modules.values()]
        packages = [*map(os.path.abspath, published_files.packages(tool, job["name"], modules))]
    texts = generated_files.generate(tool, built, job["version"], packages, build, reporter)
    paths = {**built.linked, **built.files}
    stubs = {name: Path(path).read_bytes() for name, path in paths.items() if name.endswith(".pyi")}
    typed = stubs | {name: text for name, text in texts.items() if name.endswith((".py", ".pyi"))}
    for package in (
        path for path in packages if os.path.isdir(path) and not any(Path(path).rglob("py.typed"))
    ):
        # A partial stub package cannot complete a package that type checkers do not see.
        unseen = [name for name in typed if name.startswith(f"{os.path.basename(package)}/")]
        typed = {name: text for name, text in typed.items() if name not in unseen}
        if any(name.endswith(".pyi") for name in unseen):
            text = "type checkers see an editable install's stubs only if its package is marked as typed"
            reporter.report([diagnostic("warning", "not-bundled", text, help=f"create {package}/py.typed")])
    _write_stub_packages(job["stubs"], typed)
    return PackageFiles(
        paths=paths,
        texts=texts,
        resources=[name for name in (*paths, *texts) if name not in built.modules],
        read=[f"{job['project']}/{pyproject.FILE}", *{os.path.dirname(path) for path in built.files.values()}]
        + [*(paths[name] for name in stubs), *(f"{package}/py.typed" for package in packages)],
    )


def take_snapshot(directory: str, build: BuildDir, goals: Iterable[Goal], package: PackageFiles) -> str:
    """Copy all that may be loaded. The copies keep their places, so that relative run paths still hold."""
    loaded = [path for goal in goals for path in (str(goal.path), *goal.run_time_files)]
    wanted = {f"{_BUILT}/{os.path.relpath(path, build.path)}": path for path in _files_under(loaded)}
    wanted |= {f"{SITE}/{name}": path for name, path in package.paths.items()}
    copies, links, inside = {}, {}, f"{os.path.realpath(build.path)}/"
    for name, path in wanted.items():
        if not (real := os.path.realpath(path)).startswith(inside):
            links[name] = real
            continue
        copies[copy := f"{_BUILT}/{real.removeprefix(inside)}"] = real
        if copy != name:
            links[name] = os.path.relpath(copy, os.path.dirname(name))
    texts = {f"{SITE}/{name}": text for name, text in package.texts.items()}
    return snapshots.take(directory, copies, links, texts)


def copy_of(goal: Goal, build: BuildDir, snapshot: str) -> str:
    return f"{snapshot}/{_BUILT}/{os.path.relpath(str(goal.path), build.path)}"


def _files_under(paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        is_tree = os.path.isdir(path) and not os.path.islink(path)
        yield from (str(file) for file in Path(path).rglob("*") if not file.is_dir()) if is_tree else [path]


def _write_stub_packages(directory: str, files: Mapping[str, bytes]) -> None:
    """Make `directory` hold these files as partial stub packages. Type checkers run no import hook."""
    wanted = {}
    for name, text in files.items():
        top, _, rest = os.path.splitext(name)[0].partition("/")
        wanted[f"{top}-stubs/{rest or '__init__'}.pyi"] = text
        wanted[f"{top}-stubs/py.typed"] = b"partial\n"
    os.makedirs(directory, exist_ok=True)
    sync_files(directory, wanted)


def sync_files(directory: str, files: Mapping[str, bytes]) -> None:
    """Make `directory` hold exactly `files`. One that is right already is left alone."""
    for parent, _, names in os.walk(directory):
        for path in (os.path.join(parent, name) for name in names):
            if os.path.relpath(path, directory) not in files:
                records.remove(path)
    for name, text in files.items():
        records.write_if_changed(os.path.join(directory, name), text)

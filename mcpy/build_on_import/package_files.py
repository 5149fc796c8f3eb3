"""The files that a build adds to an editable package, and the tree in which type checkers find its stubs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mcpy.base import layout, records
from mcpy.base.errors import diagnostic
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import Reporter
from mcpy.model.request import Request
from mcpy.model.summary import Summary


class PackageFiles(NamedTuple):
    """The files that a build adds to an editable package, by their names in a wheel."""

    paths: Mapping[str, str] = {}
    texts: Mapping[str, bytes] = {}
    # These are the names of the files that are no modules.
    resources: Sequence[str] = ()
    # The files depend on these paths, besides on what the build reads.
    read: Sequence[str] = ()


def gather(job: Mapping[str, Any], summary: Summary, request: Request, reporter: Reporter) -> PackageFiles:
    from mcpy.wheels import generated_files, products, published_files, pyproject

    root, build = os.getcwd(), BuildDir(os.path.abspath(summary.dir))
    with layout.WorkingDirectory(job["project"]):
        built = products.gather(tool := pyproject.read_tool(), summary, request, root)
        included = [
            os.path.abspath(path) for node in tool.include.values() for path, _, _ in os.walk(node.value)
        ]
        modules = [goal.name for goal in built.modules.values()]
        packages = [*map(os.path.abspath, published_files.packages(tool, job["name"], modules))]
    texts = generated_files.generate(tool, built, job["version"], packages, build, reporter)
    paths = {**built.linked, **built.files}
    stubs = {name: Path(path).read_bytes() for name, path in paths.items() if name.endswith(".pyi")}
    typed = stubs | {name: text for name, text in texts.items() if name.endswith((".py", ".pyi"))}
    _write_stub_packages(job["stubs"], _of_typed_packages(typed, packages, reporter))
    return PackageFiles(
        paths=paths,
        texts=texts,
        resources=[name for name in (*paths, *texts) if name not in built.modules],
        read=[
            f"{job['project']}/{pyproject.FILE}",
            *included,
            *{os.path.dirname(path) for path in built.files.values()},
            *(paths[name] for name in stubs),
            *(f"{package}/py.typed" for package in packages),
        ],
    )


def _of_typed_packages(
    files: Mapping[str, bytes], packages: Iterable[str], reporter: Reporter
) -> dict[str, bytes]:
    """Return the files of the packages that type checkers see. A stub package adds only to those."""
    kept = dict(files)
    for package in (
        path for path in packages if os.path.isdir(path) and not any(Path(path).rglob("py.typed"))
    ):
        unseen = [name for name in kept if name.startswith(f"{os.path.basename(package)}/")]
        kept = {name: text for name, text in kept.items() if name not in unseen}
        if any(name.endswith(".pyi") for name in unseen):
            text = "type checkers see an editable install's stubs only if its package is marked as typed"
            reporter.report([diagnostic("warning", "not-bundled", text, help=f"create {package}/py.typed")])
    return kept


def _write_stub_packages(directory: str, files: Mapping[str, bytes]) -> None:
    """Make `directory` hold these files as partial stub packages. Type checkers run no import hook."""
    wanted = {}
    for name, text in files.items():
        top, _, rest = os.path.splitext(name)[0].partition("/")
        top = top.removesuffix("-stubs")
        wanted[f"{top}-stubs/{rest or '__init__'}.pyi"] = text
        wanted[f"{top}-stubs/py.typed"] = b"partial\n"
    os.makedirs(directory, exist_ok=True)
    records.mirror(directory, wanted)

"""`mcpy install`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from mcpy import pipeline
from mcpy.base import records
from mcpy.base.errors import Diagnostic, diagnostic
from mcpy.base.reporting import FieldsOnError, Reporter, Result
from mcpy.build import goals
from mcpy.build.lock import BuildLock
from mcpy.install import write_files
from mcpy.install.prefix import Prefix, gather
from mcpy.manifest import roots
from mcpy.model.request import Options, Request
from mcpy.plan.planner import Plan
from mcpy.platform.libraries import loaded_by
from mcpy.toolkits import usage_notes
from mcpy.verbs.build import Built, build_goals


class InstallResult(Result):
    built: Built
    files: list[str]
    # A description of each shared library that the installed files need and cannot find.
    missing: list[str]

    def fields(self) -> dict[str, object]:
        return {**self.built.fields(), "installed": self.files, "missing": self.missing}


def install(
    start: str, request: Request, options: Options, prefix: str, reporter: Reporter, *, bundle: bool
) -> InstallResult:
    destination = Path(os.path.abspath(os.environ.get("DESTDIR", "") + prefix))
    request = request.replace(installing=True)
    with roots.in_project(start), BuildLock(reporter) as lock:
        plan = pipeline.plan_and_write(request, lock, reporter)
        keys = [key for key in goals.named(plan.summary, request, []) if not plan.summary.goals[key].host]
        with FieldsOnError(plan.configured):
            built = build_goals(plan.summary, keys, request, options, lock, reporter)
        with FieldsOnError(built), TemporaryDirectory(dir=plan.context.config.dir.state) as scratch:
            found = gather(plan, keys, destination, Path(scratch), bundle=bundle)
            _keep_parts(plan, found, destination)
            write_files.write_all(found.files, destination, plan.context.installing[0])
            if plan.interfaces:  # The CMake and pkg-config files name `include`, even with no headers.
                (destination / "include").mkdir(exist_ok=True)

    # The loader cannot list the libraries of a file that was built for another machine.
    missing = [] if request.target else _missing_libraries(found)
    reporter.report(list(_diagnostics(found, missing, bundle=bundle)))
    count = len(found.files)
    reporter.status("Installed", f"{count} {'file' if count == 1 else 'files'} in {destination}")
    return InstallResult(built=built, files=sorted(map(str, found.files)), missing=missing)


def _keep_parts(plan: Plan, prefix: Prefix, destination: Path) -> None:
    """Tell `mcpy toolkit gc` of the store's parts that the installed files will use."""
    used = [Path(path).resolve() for path in prefix.outside]
    parts = plan.context.prober.toolkits.used
    if needed := {part for part in parts if any(path.is_relative_to(part.resolve()) for path in used)}:
        # Files of an earlier install may still be there, so each set of parts gets a note of its own.
        usage_notes.note(f"{destination}/{records.digest(sorted(needed))[:12]}", needed)


def _missing_libraries(prefix: Prefix) -> list[str]:
    return sorted(
        {
            f"{path.name} needs {name}"
            for path, foreign in prefix.binaries.items()
            for name, found in loaded_by(path)
            # A copied library may find its neighbours only through the run path of what loads it.
            if not found and not (foreign and path.with_name(name) in prefix.files)
        }
    )


def _diagnostics(prefix: Prefix, missing: list[str], *, bundle: bool) -> Iterator[Diagnostic]:
    if missing:
        text = "some shared libraries cannot be found from here"
        help = "install them wherever these files will run"
        yield diagnostic("warning", "library-missing", text, missing="\n".join(missing), help=help)
    if prefix.outside:
        text = "the prefix still uses files outside itself"
        help = "have them at these paths wherever it is used" + ("" if bundle else ", or pass --bundle")
        yield diagnostic("note", "not-bundled", text, paths="\n".join(prefix.outside), help=help)
    for first, second in prefix.rivals:
        text = "two different libraries are loaded by one name, and only the first is installed"
        help = "have every target use the same one"
        yield diagnostic("warning", "duplicate-output", text, first=first, second=second, help=help)

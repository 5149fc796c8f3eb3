"""`mcpy install`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mcpy import pipeline
from mcpy.base import layout, records
from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.base.reads import Reads
from mcpy.base.reporting import FieldsOnError, Reporter, Result
from mcpy.build.lock import BuildLock
from mcpy.install import bundle, listed_files, tarball, write_files
from mcpy.install.builder_paths import DEFAULT_PREFIX
from mcpy.install.places import DEVELOPMENT, Places
from mcpy.install.prefix import Prefix, gather, installed_keys
from mcpy.machine.tools import Machine
from mcpy.manifest import roots
from mcpy.model.request import BUNDLE, Options, Request
from mcpy.plan.planner import Plan
from mcpy.platform.libraries import loaded_by
from mcpy.toolkits import usage_notes
from mcpy.verbs.build import Built, build_goals


class InstallOptions(NamedTuple):
    """The flags that say where an install goes, and what it holds. Paths are absolute."""

    prefix: str = DEFAULT_PREFIX
    # If this is set, the files go into this tarball, and not into the prefix.
    archive: str = ""
    libdir: str = "lib"
    bundle: bool = False
    strip: bool = False
    # This is `runtime` or `development`, or empty for both.
    only: str = ""


class InstallResult(Result):
    built: Built
    files: list[str]
    # A description of each shared library that the installed files need and cannot find.
    missing: list[str]

    def fields(self) -> dict[str, object]:
        return {**self.built.fields(), "installed": self.files, "missing": self.missing}


def install(
    start: str, request: Request, options: Options, wanted: InstallOptions, reporter: Reporter
) -> InstallResult:
    places = _places(wanted)
    request = request.replace(installing=True, purpose=BUNDLE if wanted.bundle else "")
    with roots.in_project(start), BuildLock(reporter) as lock:
        plan = pipeline.plan_and_write(request, lock, reporter)
        with FieldsOnError(plan.configured):
            listed = set(map(layout.shorten, listed_files.of_packages(plan, places).values()))
            generated = [action.key for action in plan.graph.actions if not listed.isdisjoint(action.outputs)]
            built = build_goals(
                plan.summary, installed_keys(plan), request, options, lock, reporter, files=generated
            )
        with (
            FieldsOnError(built),
            tempfile.TemporaryDirectory(dir=plan.context.config.dir.state) as directory,
        ):
            scratch = Path(directory).absolute()
            places = places._replace(root=scratch / "prefix") if wanted.archive else places
            strip = _stripper(request, scratch) if wanted.strip else Path
            found = gather(plan, places, scratch, strip, bundle=wanted.bundle)
            found, notes = bundle.complete(found, plan, places, scratch) if wanted.bundle else (found, [])
            found = _part_of(found, wanted.only)
            written = _write(found, plan, places, wanted)
            # The loader cannot list the libraries of a file that was built for another machine.
            missing = [] if request.target else _missing_libraries(found, places.root)

    reporter.report([*_diagnostics(found, missing, bundle=wanted.bundle), *notes])
    count = len(found.files)
    reporter.status(
        "Installed", f"{count} {'file' if count == 1 else 'files'} in {wanted.archive or places.root}"
    )
    return InstallResult(built=built, files=written, missing=missing)


def _places(wanted: InstallOptions) -> Places:
    libdir = os.path.relpath(os.path.join(wanted.prefix, wanted.libdir), wanted.prefix)
    if libdir.partition("/")[0] in (".", ".."):
        raise Error(
            "usage",
            f"{wanted.libdir} is no folder inside the prefix",
            at="--libdir",
            help="give one such as lib64",
        )
    if wanted.archive and not wanted.archive.endswith(tarball.SUFFIXES):
        help = f"end its name in {', '.join(tarball.SUFFIXES)}"
        raise Error("usage", f"{wanted.archive} is no name for a tarball", at="--archive", help=help)
    return Places(Path(os.path.abspath(os.environ.get("DESTDIR", "") + wanted.prefix)), wanted.prefix, libdir)


def _stripper(request: Request, scratch: Path) -> Callable[[Path], Path]:
    """Return a function that gives a copy of a file, without the symbols that only a debugger needs."""
    machine, name = Machine(Reads(), request.cwd), f"{request.target}-strip".removeprefix("-")
    if not (tool := machine.find_tool("STRIP", name)):
        raise Error(
            "tool-missing",
            f"--strip needs {name}, which is not on PATH",
            help="install binutils, or set STRIP",
        )

    def strip(path: Path) -> Path:
        copy = Path(tempfile.mkdtemp(dir=scratch), path.name)
        machine.run([tool, "--strip-unneeded", "-o", copy, path.absolute()])
        return copy

    return strip


def _part_of(prefix: Prefix, only: str) -> Prefix:
    if not only:
        return prefix
    files = {
        name: content
        for name, content in prefix.files.items()
        if (name in prefix.for_development) == (only == DEVELOPMENT)
    }
    binaries = {name: foreign for name, foreign in prefix.binaries.items() if name in files}
    return replace(
        prefix, files=files, binaries=binaries, folders=prefix.folders if only == DEVELOPMENT else []
    )


def _write(prefix: Prefix, plan: Plan, places: Places, wanted: InstallOptions) -> list[str]:
    """Write the files, and return the paths that were written."""
    package = plan.context.members[plan.context.installing[0]].package
    # The two parts may go into two packages of a system, which must not share a file.
    receipt = package.name + (f".{DEVELOPMENT}" if wanted.only == DEVELOPMENT else "")
    write_files.write_all(prefix.files, prefix.folders, places.root, receipt)
    if wanted.archive:
        tarball.write(wanted.archive, f"{package.name}-{package.version}", prefix.files, prefix.folders)
        return [wanted.archive]
    _keep_parts(plan, prefix, places.root)
    return sorted(str(places.root / name) for name in prefix.files)


def _keep_parts(plan: Plan, prefix: Prefix, destination: Path) -> None:
    """Tell `mcpy toolkit gc` of the store's parts that the installed files will use."""
    used = [Path(path).resolve() for path in prefix.outside]
    parts = plan.context.prober.toolkits.used
    if needed := {part for part in parts if any(path.is_relative_to(part.resolve()) for path in used)}:
        # Files of an earlier install may still be there, so each set of parts gets a note of its own.
        usage_notes.note(f"{destination}/{records.digest(sorted(needed))[:12]}", needed)


def _missing_libraries(prefix: Prefix, root: Path) -> list[str]:
    return sorted(
        {
            f"{os.path.basename(file)} needs {name}"
            for file, foreign in prefix.binaries.items()
            for name, found in loaded_by(root / file)
            # A copied library may find its neighbours only through the run path of what loads it.
            if not found and not (foreign and f"{os.path.dirname(file)}/{name}" in prefix.files)
        }
    )


def _diagnostics(prefix: Prefix, missing: list[str], *, bundle: bool) -> Iterator[Diagnostic]:
    if missing:
        text = "some shared libraries cannot be found from here"
        help = "install them wherever these files will run"
        yield diagnostic("warning", "library-missing", text, missing="\n".join(missing), help=help)
    if prefix.outside:
        text = "the prefix still uses files outside itself"
        help = "have them at these paths wherever it is used" + (
            "" if bundle else ", or pass --bundle or --system"
        )
        yield diagnostic("note", "not-bundled", text, paths="\n".join(prefix.outside), help=help)
    for first, second in prefix.rivals:
        text = "two different libraries are loaded by one name, and only the first is installed"
        help = "have every target use the same one"
        yield diagnostic("warning", "duplicate-output", text, first=first, second=second, help=help)

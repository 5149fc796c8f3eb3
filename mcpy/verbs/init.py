"""`mcpy init`: its steps, in order. It never overwrites a file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.registry import Packs
from mcpy.manifest import roots
from mcpy.migrate import (
    alternatives,
    compare_builds,
    inheritance,
    merge_configurations,
    read_cmake,
    scan_sources,
)
from mcpy.migrate.alternatives import PROFILES, Alternative
from mcpy.migrate.found_project import FoundProject, Remark
from mcpy.migrate.merge_configurations import Merged
from mcpy.migrate.write_manifest import Writer
from mcpy.model.request import Request
from mcpy.resolve.members import load_project
from mcpy.verbs.plan import plan_afresh

_MOST_SHOWN = 40


class Initialised(Result):
    path: str
    differences: Sequence[Remark] = ()
    lost: Sequence[Remark] = ()
    # Whether any remark is a failure, as it is for `--check`.
    must_agree: bool = False

    def fields(self) -> dict[str, object]:
        lists = {"differences": self.differences, "not_carried": self.lost}
        return {
            "path": self.path,
            **{key: [remark._asdict() for remark in remarks] for key, remarks in lists.items()},
        }

    def lines(self) -> Iterator[str]:
        for title, remarks in [("Not carried over:", self.lost), ("Differences:", self.differences)]:
            yield from [title] if remarks else []
            yield from (f"  {remark}" for remark in remarks[:_MOST_SHOWN])
            if more := remarks[_MOST_SHOWN:]:
                yield f"  and {len(more)} more, which --format json lists"

    def exit_status(self) -> int:
        return 1 if self.must_agree and (self.differences or self.lost) else 0


def from_sources(start: str, reporter: Reporter) -> Initialised:
    with layout.WorkingDirectory(start):
        _refuse_to_overwrite()
        if os.path.exists(layout.CMAKE_LISTS):
            reporter.status("Ignoring", f"{layout.CMAKE_LISTS}, which --from-cmake would read")
        packs = Packs(Reads(), afresh=True)
        project = scan_sources.scan(packs)
        inheritance.settle(project, packs)
        _write(
            [project],
            merge_configurations.merge([project], packs),
            alternatives.choose([project], [[]]),
            packs,
            reporter,
        )
        return Initialised(path=os.path.abspath(layout.MANIFEST), lost=project.lost)


def from_cmake(
    start: str, request: Request, configurations: Sequence[Sequence[str]], reporter: Reporter
) -> Initialised:
    with layout.WorkingDirectory(start):
        _refuse_to_overwrite()
        packs = Packs(Reads(), afresh=True)
        projects, merged, choices = _read(configurations, packs, reporter)
        _write(projects, merged, choices, packs, reporter)
        differences = _differences(projects, choices, request, reporter, own_accel=False)
        return _result(differences, _lost(projects), 0, reporter)


def check(
    start: str, request: Request, configurations: Sequence[Sequence[str]], reporter: Reporter
) -> Initialised:
    """Compare the manifest with the CMake project. What a comment of the manifest lists is accepted."""
    with roots.in_project(start):
        load_project(Reads())
        text = Path(layout.MANIFEST).read_text("utf-8-sig")
        accepted = set(re.findall(r"(?m)^\s*#\s*(?:\S+: )?(.*?)\s*$", text))
        projects, _, choices = _read(configurations, Packs(Reads(), afresh=True), reporter)
        found = _differences(projects, choices, request, reporter, own_accel=True), _lost(projects)
        differences, lost = (
            [remark for remark in remarks if remark.text not in accepted] for remarks in found
        )
        count = sum(map(len, found)) - len(differences) - len(lost)
        return _result(differences, lost, count, reporter).replace(must_agree=True)


def _refuse_to_overwrite() -> None:
    if os.path.lexists(layout.MANIFEST):
        problem = f"{os.path.abspath(layout.MANIFEST)} already exists"
        raise Error(
            "already-exists", problem, help="move it away to start afresh, or compare it with --check"
        )
    if os.path.lexists(layout.BUILD_PROGRAM):
        problem = (
            f"this project has a {layout.BUILD_PROGRAM} of its own, which mcpy would run as a build program"
        )
        raise Error("already-exists", problem, help="rename it first")


def _read(
    configurations: Sequence[Sequence[str]], packs: Packs, reporter: Reporter
) -> tuple[list[FoundProject], Merged, list[Alternative]]:
    """Return the CMake project in each configuration, all of them merged, and how to choose among them."""
    if not os.path.isfile(layout.CMAKE_LISTS):
        raise Error(
            "input-missing",
            f"there is no {layout.CMAKE_LISTS} in {os.getcwd()}",
            help="run plain `mcpy init`",
        )
    if layout.EXPORTED.partition(".")[0] in Path(layout.CMAKE_LISTS).read_text("utf-8", "replace"):
        problem = f"{layout.CMAKE_LISTS} was exported by mcpy, and describes no build of its own"
        raise Error("usage", problem, help="use the project's earlier one")
    projects: list[FoundProject] = []
    for arguments in configurations:
        reporter.status("Configuring", " ".join(["with CMake", *arguments]))
        projects += read_cmake.read(arguments, packs)
    return (
        projects,
        merge_configurations.merge(projects, packs),
        alternatives.choose(projects[:: len(PROFILES)], configurations),
    )


def _lost(projects: Sequence[FoundProject]) -> list[Remark]:
    return [*dict.fromkeys(remark for project in projects for remark in project.lost)]


def _write(
    projects: Sequence[FoundProject],
    merged: Merged,
    choices: Sequence[Alternative],
    packs: Packs,
    reporter: Reporter,
) -> None:
    writer = Writer(projects, merged, choices, packs)
    for name, text in {
        layout.BUILD_PROGRAM: writer.build_program(),
        layout.MANIFEST: writer.manifest(_lost(projects)),
    }.items():
        if text:
            with open(name, "x", encoding="utf-8") as file:
                file.write(text)
            reporter.status("Wrote", f"{name}: {len(text.splitlines())} lines")


def _differences(
    projects: Sequence[FoundProject],
    choices: Sequence[Alternative],
    request: Request,
    reporter: Reporter,
    *,
    own_accel: bool,
) -> list[Remark]:
    """Plan each configuration, and compare. With `own_accel`, the manifest chooses the architectures."""
    found: dict[str, Remark] = {}
    for config, project in enumerate(projects):
        choice, profile = choices[config // len(PROFILES)], PROFILES[config % len(PROFILES)]
        try:
            written = load_project(Reads()).root.manifest.accel if own_accel and not choice.features else None
            accel = [
                backend.name if written and backend.name in written else str(backend)
                for backend in choice.accel
            ]
            asked = request.replace(
                accel=accel if request.accel is None else request.accel,
                profile=profile,
                features=sorted({*request.features, *choice.features}),
                installing=True,
            )
            remarks = compare_builds.compare(project, plan_afresh(asked, reporter))
        except Error as error:
            remarks = [Remark(" ".join(f"mcpy cannot build it yet: {error}".split()), layout.MANIFEST)]
        for remark in remarks:
            is_debug = profile != PROFILES[0]
            found.setdefault(
                remark.text, remark._replace(text=f"in a debug build, {remark.text}") if is_debug else remark
            )
    return list(found.values())


def _result(differences: list[Remark], lost: list[Remark], accepted: int, reporter: Reporter) -> Initialised:
    if not differences:
        verdict = "nothing differs but what is listed" if lost or accepted else "they agree"
        reporter.status(
            "Compared",
            f"what CMake and mcpy build, test and install: {verdict}"
            + (" in the manifest's comments" if accepted and not lost else ""),
        )
    return Initialised(path=os.path.abspath(layout.MANIFEST), differences=differences, lost=lost)

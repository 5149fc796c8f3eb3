"""`mcpy init`: its steps, in order. It never overwrites a file."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.registry import Packs
from mcpy.migrate import (
    cmake_files,
    cmake_run,
    cmake_targets,
    cmake_tests,
    compare_commands,
    merge_configurations,
    scan_sources,
    write_manifest,
)
from mcpy.migrate.cmake_run import CMakeProject
from mcpy.migrate.found_project import FoundProject, Remark, as_name
from mcpy.migrate.paths import Paths
from mcpy.migrate.write_manifest import Alternative
from mcpy.model.request import Request
from mcpy.verbs.plan import plan_afresh

# CMake's build types, and the profiles that are most like them.
_PROFILES = {"debug": "dev", "relwithdebinfo": "profiling"}
_MOST_SHOWN = 40


class Initialised(Result):
    path: str
    differences: Sequence[Remark] = ()
    lost: Sequence[Remark] = ()

    def fields(self) -> dict[str, object]:
        lists = {"differences": self.differences, "not_carried": self.lost}
        return {
            "path": self.path,
            **{key: [remark._asdict() for remark in remarks] for key, remarks in lists.items()},
        }

    def lines(self) -> Iterator[str]:
        for title, remarks in [("Not carried over:", self.lost), ("Commands that differ:", self.differences)]:
            yield from [title] if remarks else []
            yield from (
                f"  {remark.at or 'CMakeLists.txt'}: {remark.text}" for remark in remarks[:_MOST_SHOWN]
            )
            if more := remarks[_MOST_SHOWN:]:
                yield f"  and {len(more)} more, which --format json lists"


def from_sources(start: str, reporter: Reporter) -> Initialised:
    with layout.WorkingDirectory(start):
        _refuse_to_overwrite()
        if os.path.exists("CMakeLists.txt"):
            reporter.status("Ignoring", "CMakeLists.txt, which --from-cmake would read")
        packs = Packs(Reads(), afresh=True)
        project = scan_sources.scan(packs)
        _write([project], [[]], packs, reporter)
        return Initialised(path=os.path.abspath(layout.MANIFEST), lost=project.lost)


def from_cmake(start: str, configurations: Sequence[Sequence[str]], reporter: Reporter) -> Initialised:
    with layout.WorkingDirectory(start):
        _refuse_to_overwrite()
        if not os.path.isfile("CMakeLists.txt"):
            raise Error(
                "input-missing", f"there is no CMakeLists.txt in {start}", help="leave --from-cmake out"
            )
        packs, projects, build_types = Packs(Reads(), afresh=True), [], []
        for arguments in configurations:
            reporter.status("Configuring", " ".join(["with CMake", *arguments]))
            with tempfile.TemporaryDirectory(prefix="mcpy-init-") as scratch:
                configured = cmake_run.configure(os.getcwd(), Path(scratch).resolve(), arguments)
                projects.append(_read_cmake_project(configured, packs))
            flags = [
                flag for name in ("C", "CXX") for flag in cmake_targets.build_type_flags(configured, name)
            ]
            build_types.append((configured.cache.get("CMAKE_BUILD_TYPE", "").lower(), flags))
        choices = _write(projects, configurations, packs, reporter)

        differences: list[Remark] = []
        for project, choice, (build_type, flags) in zip(projects, choices, build_types, strict=True):
            request = _request(choice, _PROFILES.get(build_type, "release"))
            try:
                differences += compare_commands.compare(project, plan_afresh(request, reporter), packs, flags)
            except Error as error:
                differences.append(Remark(f"mcpy cannot build it yet: {error}", layout.MANIFEST))
        lost = [*dict.fromkeys(remark for project in projects for remark in project.lost)]
        if not differences:
            reporter.status("Compared", "the compile and link commands with CMake's: they agree")
        return Initialised(
            path=os.path.abspath(layout.MANIFEST), differences=[*dict.fromkeys(differences)], lost=lost
        )


def _refuse_to_overwrite() -> None:
    if os.path.lexists(layout.MANIFEST):
        problem = f"{os.path.abspath(layout.MANIFEST)} already exists"
        raise Error("already-exists", problem, help="move it away to start afresh")


def _read_cmake_project(configured: CMakeProject, packs: Packs) -> FoundProject:
    version = re.fullmatch(r"\d+(\.\d+)*", configured.cache.get("CMAKE_PROJECT_VERSION", ""))
    project = FoundProject(as_name(configured.cache["CMAKE_PROJECT_NAME"]), version[0] if version else "")
    built, written = cmake_targets.built_files(configured), cmake_files.written_among_sources(configured)
    paths = Paths(configured.source, configured.build, configured.mirror, built, written)
    cmake_targets.Targets(configured, packs, paths, project).read(cmake_tests.programs_of(configured, paths))
    cmake_files.read_commands(configured, packs, paths, project)
    cmake_tests.read_tests(configured, paths, project)
    cmake_files.read_configured(configured, packs, paths, project)
    if not project.targets:
        help = "turn its programs or its tests on, with arguments for CMake after `--`"
        raise Error("target-unknown", "CMake builds nothing in this configuration", help=help)
    if rules := [call for call in configured.calls if call.name == "install"]:
        project.note_not_carried("install rules: `mcpy install` has a layout of its own", rules[0].at)
    return project


def _write(
    projects: Sequence[FoundProject], arguments: Sequence[Sequence[str]], packs: Packs, reporter: Reporter
) -> list[Alternative]:
    if os.path.lexists(layout.BUILD_PROGRAM):
        problem = (
            f"this project has a {layout.BUILD_PROGRAM} of its own, which mcpy would run as a build program"
        )
        raise Error("already-exists", problem, help="rename it first")
    choices = write_manifest.choices(projects, arguments)
    merged = merge_configurations.merge(projects, packs)
    for project in projects:
        for name, target in project.targets.items():
            if target.kind != (kind := merged.targets[name].kind):
                project.note_not_carried(
                    f"that {name} is `{target.kind}` in one configuration: it is `{kind}`", target.at
                )
    writer = write_manifest.Writer(projects, merged, choices, packs)
    for name, text in {
        layout.BUILD_PROGRAM: writer.build_program(),
        layout.MANIFEST: writer.manifest(),
    }.items():
        if text:
            with open(name, "x", encoding="utf-8") as file:
                file.write(text)
            reporter.status("Wrote", f"{name}: {len(text.splitlines())} lines")
    return choices


def _request(choice: Alternative, profile: str) -> Request:
    return Request(
        cwd=os.getcwd(),
        accel=[str(choice.accel)] if choice.accel else [],
        profile=profile,
        features=choice.features,
        default_features=True,
        options={},
        pins={},
        facts={},
        toolkits={},
        target="",
        offline=False,
        locked=False,
        start=os.getcwd(),
        members=[],
        workspace=False,
    )

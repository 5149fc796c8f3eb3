"""The steps of reading a CMake project, in order."""

from __future__ import annotations

import copy
import os
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mcpy.base.errors import Error
from mcpy.configure.registry import Packs
from mcpy.migrate import (
    build_types,
    cmake_commands,
    cmake_files,
    cmake_installs,
    cmake_leftovers,
    cmake_run,
    cmake_tests,
    inheritance,
    target_names,
)
from mcpy.migrate.ask_packs import usual_accel
from mcpy.migrate.cmake_project import CMakeProject
from mcpy.migrate.cmake_subprojects import Subprojects
from mcpy.migrate.cmake_targets import Targets
from mcpy.migrate.found_project import FoundProject, listed
from mcpy.migrate.paths import Paths

_BUILD_TYPE = re.compile(r"-DCMAKE_BUILD_TYPE(?::\w+)?=(?!(?i:debug)$)(.*)")


def read(arguments: Sequence[str], packs: Packs) -> tuple[FoundProject, FoundProject]:
    """Return the project in the working directory, as it is for a release build and for a debug one."""
    named = [found[1] for found in map(_BUILD_TYPE.fullmatch, arguments) if found]
    with tempfile.TemporaryDirectory(prefix="mcpy-init-") as scratch, ThreadPoolExecutor() as pool:
        configuring = [
            pool.submit(
                cmake_run.configure, os.getcwd(), Path(scratch, folder).resolve(), arguments, build_type
            )
            for folder, build_type in (("release", named[-1] if named else "Release"), ("debug", "Debug"))
        ]
        release = _read_configured(configuring[0].result(), packs)
        try:
            debug = _read_configured(configuring[1].result(), packs)
        except Error:
            debug = copy.deepcopy(release)
            release.note_not_carried("the Debug build, which CMake could not configure", "")
    build_types.leave_to_profiles(release, debug, packs)
    for project in (release, debug):
        inheritance.settle(project, packs)
    return release, debug


def _read_configured(configured: CMakeProject, packs: Packs) -> FoundProject:
    subprojects = Subprojects(configured)
    own = [
        name
        for name, found in configured.properties.items()
        if not subprojects.of_target(name) and found["TYPE"] != "UTILITY"
    ]
    names = target_names.choose(configured, own)
    built = {
        file: names.of_targets[target["name"]]
        for target in configured.targets
        if target["name"] in names.of_targets
        for file in configured.files_of(target)
    }
    written = cmake_files.written_among_sources(configured)
    paths = Paths(
        configured.source,
        configured.build,
        configured.mirror,
        built,
        written,
        subprojects.foreign_paths(),
        names.of_targets,
    )

    def is_foreign(test: Any) -> bool:
        graph, node = configured.tests["backtraceGraph"], test.get("backtrace")
        files = []
        while node is not None:
            files.append(configured.in_source(graph["files"][graph["nodes"][node]["file"]]))
            node = graph["nodes"][node].get("parent")
        lists = [file for file in files if file.endswith("/CMakeLists.txt")]
        return bool(lists and subprojects.holding(lists[0]))

    version = re.fullmatch(r"\d+(\.\d+)*", Path(configured.build, "mcpy/version").read_text("utf-8"))
    project = FoundProject(
        cmake_installs.package_name(configured, paths.is_foreign), version[0] if version else ""
    )
    project.facts.compilers.update(configured.compilers)
    installs = cmake_installs.Installs(configured, paths, project)
    Targets(configured, packs, paths, subprojects, project).read(
        cmake_tests.programs_of(configured, paths), names.tests, installs.folders()
    )
    cmake_commands.read_commands(configured, packs, paths, project)
    cmake_tests.Tests(configured, paths, names.of_tests, project).read(is_foreign)
    installs.read()
    cmake_files.read_configured(configured, packs, paths, project)
    cmake_leftovers.read(configured, packs, paths, project)
    project.for_offers = _accels_for_offers(project, packs)
    if not project.targets:
        help = "turn its programs or its tests on, with arguments for CMake after `--`"
        raise Error("target-unknown", "CMake builds nothing in this configuration", help=help)
    return project


def _accels_for_offers(project: FoundProject, packs: Packs) -> list[str]:
    """Return an accel for each backend that only host code uses, since an inactive pack offers nothing."""
    targets = project.targets.values()
    names = [
        name
        for target in targets
        for name in listed([*target.settings, *target.compile_deps, *target.usage, *target.passed], "deps")
    ]
    offering = {name.partition(":")[0] for name in names if ":" in name}
    compiling = {source.rule for target in targets for source in target.sources.values()}
    return [accel for rule in sorted(offering - compiling) for accel in usual_accel(packs.get(rule))]

"""`mcpy export cmake`, and the steps that the exported file has mcpy do."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mcpy import export
from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.build import plan_cache
from mcpy.build.lock import BuildLock
from mcpy.configure.registry import Packs
from mcpy.export.parent import Parent, is_true
from mcpy.manifest import roots
from mcpy.model.expectations import SKIP_STATUS
from mcpy.model.request import Options, Request
from mcpy.model.summary import Summary
from mcpy.verbs.build import build_goals

_LISTS = """{marker}
cmake_minimum_required(VERSION 3.20...4.0)
project({name} C CXX)
find_program(MCPY_EXECUTABLE mcpy)
if(NOT MCPY_EXECUTABLE)
    message(FATAL_ERROR "{name} is built by mcpy. Run `pip install mcpy-build`, or set MCPY_EXECUTABLE.")
endif()
execute_process(COMMAND "${{MCPY_EXECUTABLE}}" export cmake-script
    OUTPUT_VARIABLE mcpy_script OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include("${{mcpy_script}}")
"""


class Printed(Result):
    text: Sequence[str] = ()
    status: int = 0

    def lines(self) -> Iterable[str]:
        return self.text

    def exit_status(self) -> int:
        return self.status


class Exported(Result):
    path: str

    def fields(self) -> dict[str, object]:
        return {"path": self.path}


def write_lists(start: str, reporter: Reporter) -> Exported:
    from mcpy.resolve.members import load_project

    with roots.in_project(start):
        root = load_project(Reads()).root
        name = (
            root.name if root.manifest.is_package else re.sub(r"[^\w.+-]", "-", os.path.basename(os.getcwd()))
        )
        text, path = _LISTS.format(marker=layout.EXPORTED, name=name), Path(layout.CMAKE_LISTS).absolute()
        if os.path.lexists(path) and _without_name(_text_of(path)) != _without_name(text):
            problem = f"{path} is not as `mcpy export cmake` writes it"
            raise Error("already-exists", problem, help="once `mcpy init --check` agrees with it, delete it")
        records.write_users_file(str(path), text.encode())
        reporter.status("Wrote", layout.CMAKE_LISTS)
        return Exported(path=str(path))


def _text_of(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""


def _without_name(text: str) -> list[str]:
    """Return the words of an exported file, bar its project's name, which may have changed since."""
    return re.sub(r'(project\(|FATAL_ERROR ")\S+', r"\1", text).split()


def script() -> Printed:
    return Printed(text=[str(Path(export.__file__).with_name("hand_over.cmake"))])


def perform(start: str, step: str, directory: str, arguments: Sequence[str], reporter: Reporter) -> Result:
    """Do one step for the CMake project that is described in `directory`."""
    caller = os.getcwd()
    if staging := os.environ.get("DESTDIR"):
        os.environ["DESTDIR"] = os.path.abspath(staging)
    with roots.in_project(start):
        steps = _Steps(directory, reporter)
        if step == "install":
            return steps.install(
                os.path.join(caller, arguments[0]), strip=arguments[1] not in ("strip=", "strip=0")
            )
        if step == "test":
            return steps.test(arguments[0])
        return steps.configure() if step == "configure" else steps.build(only_libraries=step == "libraries")


class _Steps:
    def __init__(self, directory: str, reporter: Reporter) -> None:
        self._parent, self._reporter = Parent(directory), reporter
        self._inherited = self._parent.inherited(Packs(Reads()))
        os.environ.update(self._parent.environment(self._inherited))
        jobs, runner = (
            os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", ""),
            self._parent.get("CMAKE_CROSSCOMPILING_EMULATOR"),
        )
        self._options = Options(
            jobs=(int(jobs) or None) if jobs.isdecimal() else None,
            verbose=bool(os.environ.get("VERBOSE")) or is_true(self._parent.get("CMAKE_VERBOSE_MAKEFILE")),
            runner=runner.split(";") if runner else None,
        )
        self._script, self._accel = Path(directory, "targets.cmake"), Path(directory, "accel")

    def configure(self) -> Result:
        from mcpy import pipeline
        from mcpy.export import targets_script
        from mcpy.resolve.members import load_project

        *optional, last = self._parent.accels(load_project(Reads()).root.manifest.accel, self._inherited)
        for accel in (*optional, last):
            records.save(str(self._accel), None if accel is None else [str(backend) for backend in accel])
            reporter = self._reporter if accel is last else Reporter()
            with BuildLock(self._reporter) as lock:
                plan = pipeline.plan_and_write(self._request(), lock, reporter)
            if all(found["code"] != "accel-unused" for found in plan.summary.diagnostics):
                break
        self._reporter.report(plan.summary.diagnostics)
        text = targets_script.targets(plan, self._parent) + targets_script.surroundings(plan, self._parent)
        records.write_if_changed(str(self._script), os.fsencode(text))
        return Result()

    def build(self, *, only_libraries: bool) -> Result:
        request = self._request()
        with BuildLock(self._reporter) as lock:
            summary = self._summary(request, lock)
            members = set(summary.membership.chosen(request))
            kinds = {"lib", "shared"} | (set() if only_libraries else {"bin", "module"})
            kinds |= {"test"} if self._parent.has_tests else set()
            keys = [
                key for key, goal in summary.goals.items() if goal.package in members and goal.kind in kinds
            ]
            return build_goals(summary, keys, request, self._options, lock, self._reporter)

    def test(self, key: str) -> Result:
        from mcpy.verbs.test import test

        request, options = self._request(), self._options.replace(only=key, show_output=True)
        with BuildLock(self._reporter) as lock:
            earlier = self._summary(request, lock).goals[key].after
        # CTest runs a test after one that was skipped. mcpy does not, so each step notes whether it skipped.
        if skipped := [other for other in earlier if self._skip_mark(other).exists()]:
            self._skip_mark(key).touch()
            return Printed(text=[f"skipped, as {skipped[0]} was"], status=SKIP_STATUS)
        self._skip_mark(key).unlink(missing_ok=True)
        tested = test(".", request, options, [], [], self._reporter)
        if all(verdict.status == "skipped" for verdict in tested.verdicts):
            self._skip_mark(key).touch()
            return Printed(text=tested.lines(), status=SKIP_STATUS)
        return Printed(text=tested.lines(), status=tested.exit_status())

    def _skip_mark(self, key: str) -> Path:
        return self._parent.directory / f"{key.replace('/', '@')}.skipped"

    def install(self, prefix: str, *, strip: bool) -> Result:
        from mcpy.resolve.members import load_project
        from mcpy.verbs.install import InstallOptions, install

        fixed = {"CMAKE_INSTALL_BINDIR": "bin", "CMAKE_INSTALL_INCLUDEDIR": "include"}
        listed = (
            folder for each in load_project(Reads()).packages for folder in each.manifest.installed_files
        )
        if any(Path(folder).parts[:1] == ("share",) for folder in listed):
            fixed["CMAKE_INSTALL_DATADIR"] = "share"
        for name, folder in fixed.items():
            if os.path.relpath(os.path.join(prefix, self._parent.get(name)), prefix) != folder:
                problem = (
                    f"{name} is {self._parent.get(name)}, but mcpy installs into the prefix's `{folder}`"
                )
                raise Error("usage", problem, help="leave it unset")
        libdir = self._parent.get("CMAKE_INSTALL_LIBDIR")
        wanted = InstallOptions(prefix=os.path.normpath(prefix), libdir=libdir, strip=strip)
        files = install(
            ".", self._request().replace(for_cmake=False), self._options, wanted, self._reporter
        ).files
        staging = os.path.abspath(os.environ.get("DESTDIR") or "/").rstrip("/")
        return Printed(text=[path.removeprefix(staging) for path in files])

    def _request(self) -> Request:
        return self._parent.request(self._inherited).replace(accel=records.load(str(self._accel)))

    def _summary(self, request: Request, lock: BuildLock) -> Summary:
        """Return the current plan's summary, or refuse if CMake's targets were written from another."""
        if summary := plan_cache.recall(request, lock):
            return summary

        from mcpy import pipeline
        from mcpy.export import targets_script

        plan, new_plan = pipeline.plan_for_building(request, lock, self._reporter)
        if not self._script.read_bytes().startswith(os.fsencode(targets_script.targets(plan, self._parent))):
            self._script.touch()
            problem = f"what {self._parent.name} offers has changed since CMake last ran"
            raise Error("build-failed", problem, help="build again, and CMake will take the change in")
        new_plan.publish()
        return plan.summary

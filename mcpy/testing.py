"""A conformance suite for rule packs. Subclass `Conformance` in a file that pytest collects.

Each test starts from the pack's own template, and runs the real command.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

_ODD_DEFINES = ["ODD=(1 + 2)", 'TEXT="a, b $HOME `touch ran`"']


class Conformance:
    # What to build for, and the template's file of device code.
    accel: str
    kernel: str
    # A variable that names the pack's tool.
    tool_variable: str
    # What the template's program prints, or None if no device here can run it.
    prints: str | None = "12 24 36 48"
    # A header to put beside the kernel, the lines that include it, and lines that fail unless ODD is 3.
    header = "extra.h"
    includes_header = '#include "extra.h"\n'
    needs_odd = "#if ODD != 3\n#error\n#endif\n"
    comment = "//"

    def has_device_code(self, path: Path) -> bool:
        """Whether a built archive, shared library or program holds the template's kernel."""
        raise NotImplementedError

    def prepare(self, root: Path) -> dict[str, str]:
        """Change the new project if need be, and return any variables that building it needs."""
        return {}

    def test_device_code_reaches_the_archive_and_the_program(self, tmp_path: Path) -> None:
        project = _Project(self, tmp_path, "lib")
        self._check_built(project, holders=("core", "app"))
        project.check_nothing_runs()

        header = project.root / Path(self.kernel).with_name(self.header)
        header.write_text(f"{self.comment} first\n")
        project.append(self.kernel, self.includes_header)
        project.mcpy("build")
        project.check_nothing_runs()
        header.write_text("this is not valid in any language (\n")
        assert project.refusal("build") == "build-failed", "an edit to a header went unnoticed"

    def test_device_code_works_from_a_shared_library_with_odd_paths_and_defines(self, tmp_path: Path) -> None:
        project = _Project(self, tmp_path / "a b$c#d,é", "shared", _ODD_DEFINES)
        project.append(self.kernel, self.needs_odd)
        self._check_built(project, holders=("core",))
        project.check_nothing_runs()
        assert not list(tmp_path.rglob("ran")), "a shell ran the text of a define"

    def test_no_accel_loses_the_device_code_and_never_probes(self, tmp_path: Path) -> None:
        project = _Project(self, tmp_path, "lib")
        built = project.mcpy("build", "--no-accel")["artifacts"]
        assert len(built) == 2 and not any(self.has_device_code(Path(each["path"])) for each in built)
        assert len(list(project.root.glob("target/.mcpy/probe-*"))) == 1, (
            "more than the host's pack was probed"
        )

    def test_a_missing_tool_is_named(self, tmp_path: Path) -> None:
        project = _Project(self, tmp_path, "lib")
        project.env[self.tool_variable] = str(tmp_path / "missing")
        manifest = project.root / "mcpy.toml"
        manifest.write_text(re.sub(r"(?m)^\[toolkits\]\n(\w.*\n)*", "", manifest.read_text()))
        assert project.refusal("build") == "tool-missing"

    def _check_built(self, project: _Project, holders: tuple[str, ...]) -> None:
        paths = {each["target"]: Path(each["path"]) for each in project.mcpy("build")["artifacts"]}
        assert [name for name in holders if not self.has_device_code(paths[name])] == []
        if self.prints is not None:
            done = subprocess.run(
                [paths["app"]], env=project.env, capture_output=True, text=True, timeout=300
            )
            assert done.stdout.strip() == self.prints, done.stderr


class _Project:
    """The template, with all but its `main` moved into a library."""

    def __init__(self, suite: Conformance, parent: Path, kind: str, defines: list[str] | None = None) -> None:
        parent.mkdir(exist_ok=True)
        self.root, self.env, self._accel = parent, {**os.environ, "MCPY_LAUNCHER": "none"}, suite.accel
        self.mcpy("new", "app")
        self.root = parent / "app"
        main = json.dumps(str(next(self.root.glob("src/main.*")).relative_to(self.root)))
        manifest = self.root / "mcpy.toml"
        manifest.write_text(re.sub(re.escape(main) + ",?", "", manifest.read_text()))
        library = f'[targets.core]\nkind = "{kind}"\ndefines = {json.dumps(defines or [])}\n'
        self.append("mcpy.toml", f'{library}[targets.app]\nkind = "bin"\nsources = [{main}]\n')
        self.env.update(suite.prepare(self.root))

    def append(self, name: str, text: str) -> None:
        with open(self.root / name, "a") as file:
            file.write("\n" + text)

    def mcpy(self, *words: str, ok: bool = True) -> Any:
        accel = [] if "--no-accel" in words else ["--accel", self._accel]
        command = [sys.executable, "-m", "mcpy", *words, *accel, "--format", "json"]
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True)
        assert (done.returncode == 0) == ok, done.stdout + done.stderr
        return json.loads(done.stdout)

    def check_nothing_runs(self) -> None:
        ran = self.mcpy("build")["ran"]
        assert ran == 0, f"nothing changed, yet {ran} ran:" + "".join(
            f"\n  {', '.join(each['ran'])}: because {each['cause']}" for each in self.mcpy("why")["causes"]
        )

    def refusal(self, *words: str) -> str:
        return str(self.mcpy(*words, ok=False)["diagnostics"][-1]["code"])

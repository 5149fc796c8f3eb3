"""A conformance suite for rule packs. Subclass `Conformance` in a file that pytest collects.

Each test starts from the pack's own template, and runs the real command.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

_PINS = re.compile(r"(?m)^\[toolkits\]\n(\w.*\n)*")
_ODD_DEFINES = ["ODD=(1 + 2)", 'TEXT="a, b $HOME `touch ran`"']


class Conformance:
    # The accel to build for, and the template's file of device code.
    accel: str = ""
    kernel: str
    # For a language with no backend, and so no accel: the project to use in place of `mcpy new`'s.
    template: Path
    # An environment variable that names the pack's tool.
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
        self._check_built(project, with_device_code=("core", "app"))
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
        self._check_built(project, with_device_code=("core",))
        project.check_nothing_runs()
        assert not list(tmp_path.rglob("ran")), "a shell ran the text of a define"

    def test_no_accel_loses_the_device_code_and_never_probes(self, tmp_path: Path) -> None:
        project = _Project(self, tmp_path, "lib")
        if not self.accel:  # A language is left out by naming none of its files.
            targets = '[targets.core]\nkind = "lib"\n[targets.app]\nkind = "bin"\nsources = ["main.c"]\n'
            (project.root / "mcpy.toml").write_text(
                '[package]\nname = "app"\n[build]\nsources = ["core.c"]\n'
            )
            project.append("mcpy.toml", targets)
            project.append("core.c", "int core;")
            project.append("main.c", "int main() {}")
        built = project.mcpy("build", "--no-accel")["artifacts"]
        assert len(built) == 2 and not any(self.has_device_code(Path(artifact["path"])) for artifact in built)
        assert len(list(project.root.glob("target/.mcpy/probe-*"))) == 1, (
            "more than the host's pack was probed"
        )

    def test_it_builds_in_a_dependency(self, tmp_path: Path) -> None:
        """In a dependency, paths from the project's root differ from paths from the package's directory."""
        project = _Project(self, tmp_path, "lib")
        pins = _PINS.search((project.root / "mcpy.toml").read_text())
        project.root = tmp_path / "user"
        (project.root / "src").mkdir(parents=True)
        (project.root / "src/main.c").write_text("int main() {}")
        listed = '[package]\nname = "user"\n[dependencies]\napp = { path = "../app" }\n'
        project.append("mcpy.toml", listed + (pins[0] if pins else ""))
        project.mcpy("build")
        assert any(map(self.has_device_code, project.root.glob("target/*/**/libcore.*")))
        project.check_nothing_runs()

    def test_its_hooks_have_the_right_names_and_signatures(self, tmp_path: Path) -> None:
        diagnostics = _Project(self, tmp_path, "lib").mcpy("plan")["diagnostics"]
        assert [found["message"] for found in diagnostics if found["code"] == "pack-bug"] == []

    def test_a_missing_tool_is_named(self, tmp_path: Path) -> None:
        project = _Project(self, tmp_path, "lib")
        project.env[self.tool_variable] = str(tmp_path / "missing")
        manifest = project.root / "mcpy.toml"
        manifest.write_text(_PINS.sub("", manifest.read_text()))
        assert project.refusal("build") == "tool-missing"

    def _check_built(self, project: _Project, with_device_code: tuple[str, ...]) -> None:
        paths = {
            artifact["target"]: Path(artifact["path"]) for artifact in project.mcpy("build")["artifacts"]
        }
        assert [name for name in with_device_code if not self.has_device_code(paths[name])] == []
        if self.prints is not None:
            done = subprocess.run(
                [paths["app"]], env=project.env, capture_output=True, text=True, timeout=300
            )
            assert done.stdout.strip() == self.prints, done.stderr


class _Project:
    """A project made from the pack's template, with every source but `main` moved into a library."""

    def __init__(self, suite: Conformance, parent: Path, kind: str, defines: list[str] | None = None) -> None:
        parent.mkdir(exist_ok=True)
        self.root, self.env, self._accel = parent, {**os.environ, "MCPY_LAUNCHER": "none"}, suite.accel
        if suite.accel:
            self.mcpy("new", "app")
        else:
            shutil.copytree(suite.template, parent / "app")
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
        accel = [] if "--no-accel" in words or not self._accel else ["--accel", self._accel]
        command = [sys.executable, "-m", "mcpy", *words, *accel, "--format", "json"]
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True)
        expected = f"`mcpy {words[0]}` had to {'succeed' if ok else 'fail'}"
        assert (done.returncode == 0) == ok, f"{expected}:\n{done.stdout}{done.stderr}"
        return json.loads(done.stdout)

    def check_nothing_runs(self) -> None:
        ran = self.mcpy("build")["ran"]
        assert ran == 0, f"nothing changed, yet {ran} ran:" + "".join(
            f"\n  {', '.join(cause['ran'])}: because {cause['cause']}" for cause in self.mcpy("why")["causes"]
        )

    def refusal(self, *words: str) -> str:
        return str(self.mcpy(*words, ok=False)["diagnostics"][-1]["code"])

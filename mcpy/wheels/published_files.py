"""Which of a project's files are published. An sdist and a wheel go by the same rules.

Paths are relative to the directory of pyproject.toml, which is the working one.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mcpy.base import layout
from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.base.reads import Reads
from mcpy.lang import globs
from mcpy.manifest.node import Node
from mcpy.platform.libraries import PYTHON_MODULE
from mcpy.wheels import pyproject
from mcpy.wheels.pyproject import ToolTable

_PARENTS = (".", "src", "python")
_CACHES = re.compile(r"__pycache__|.*\.(pyc|egg-info)|\.(\w+_cache|DS_Store|gitignore|gitkeep)")
_LITTER = re.compile(r"\..*|.*~|#.*#|.*\.(orig|rej)")
_BESIDE_A_MANIFEST = (layout.TARGET, layout.COMPILE_COMMANDS)


class Walker:
    def __init__(self) -> None:
        # The paths that were passed over, other than caches.
        self.left_out: list[str] = []
        self.links_out: list[str] = []
        self._ignored = _ignored_by_git()

    def files(self, path: str, above: tuple[str, ...] = (), *, within: str = "/") -> Iterator[str]:
        """Yield the file `path`, or the files under it. Links are followed if they stay in `within`."""
        if not Path(os.path.realpath(path)).is_relative_to(within):
            self.links_out.append(path)
            return
        if os.path.isfile(path):
            yield path
            return
        real = os.path.realpath(path)
        if not os.path.isdir(path) or real in above:
            problem = f"{path} leads in a circle" if real in above else f"{path} is no file or directory"
            raise Error("io", problem, help="mend it or remove it, or have git ignore it")
        names = sorted(os.listdir(path))
        for name in names:
            child = os.path.normpath(os.path.join(path, name))
            if _CACHES.fullmatch(name) or (name in _BESIDE_A_MANIFEST and layout.MANIFEST in names):
                continue
            is_environment = any(os.path.exists(f"{child}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
            if (
                _LITTER.fullmatch(name)
                or PYTHON_MODULE.search(name)
                or is_environment
                or child in self._ignored
            ):
                self.left_out.append(child)
            else:
                yield from self.files(child, (*above, real), within=within)

    def skip(self, paths: Iterable[str]) -> None:
        self._ignored.update(paths)


def left_out(what: str, paths: Sequence[str], help: str) -> list[Diagnostic]:
    text = f"the {what} leaves out " + ", ".join(paths[:10]) + (", …" if paths[10:] else "")
    return [diagnostic("warning", "not-bundled", text, help=help)] if paths else []


def _ignored_by_git() -> set[str]:
    if os.path.exists(pyproject.SDIST_METADATA) or not shutil.which("git"):
        return set()
    command = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]
    found = {os.path.normpath(path) for path in os.fsdecode(_output(command)).split("\0") if path}
    # A repository that ignores the whole project, as one in a home directory may, is disregarded.
    return set() if found & {".", pyproject.FILE} else found


def _output(command: list[str]) -> bytes:
    return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).stdout


def matching(patterns: Iterable[Node]) -> set[str]:
    """Return the files that the globs match. A directory stands for all that it holds."""

    def find(pattern: str) -> list[str]:
        return globs.find(f"{pattern}/**" if os.path.isdir(pattern) else pattern, ".", Reads())

    return {path for node in patterns for path in node.parsed(find)}


def packages(tool: ToolTable, project: str, modules: Iterable[str]) -> list[str]:
    """Return the directories and files for the top of the wheel. `modules` names the built modules."""
    if tool.packages is not None:
        for node in (node for node in tool.packages if not os.path.exists(node.of(str))):
            raise node.error(f"there is no {node.value}", "name a package's directory, or a module's file")
        return [os.path.normpath(node.value) for node in tool.packages]
    parts = re.split(r"[-_.]+", project.lower())
    tops = {"_".join(parts), *(module.partition(".")[0].lower() for module in modules)}
    found: dict[str, str] = {}
    for parent in _PARENTS:
        for name in sorted(os.listdir(parent)) if os.path.isdir(parent) else ():
            path = os.path.normpath(f"{parent}/{name}")
            is_namespace = name.lower() == parts[0] and os.path.isdir(f"{path}/{'_'.join(parts[1:]) or '-'}")
            if (re.sub(r"(\.pyi?|-stubs)$", "", name).lower() in tops or is_namespace) and _is_python(path):
                found.setdefault(name, path)
    return list(found.values()) or other_packages([])


def other_packages(taken: Iterable[str]) -> list[str]:
    """Return the Python packages under `src/` and `python/`, except those in `taken`."""
    found = (globs.find(f"{parent}/*/__init__.py", ".", Reads()) for parent in _PARENTS[1:])
    return sorted({os.path.dirname(path) for paths in found for path in paths} - set(taken))


def _is_python(path: str) -> bool:
    return path.endswith((".py", ".pyi")) or bool(globs.find("**/*.{py,pyi}", path, Reads()))

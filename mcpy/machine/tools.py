"""The machine, as packs and build programs see it. Every read is tracked, so that a change is noticed."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mcpy.base import depfiles
from mcpy.base.errors import Error
from mcpy.base.layout import shorten
from mcpy.base.reads import Reads
from mcpy.lang import globs
from mcpy.lang.dependency_order import reachable
from mcpy.platform import environment, processes

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Tool:
    """A program. In a command it stands for its path and `args`, and its `files` become inputs."""

    path: str
    args: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    # These variables change the tool's output. They are set in each action that runs it.
    env: tuple[tuple[str, str], ...] = ()
    family: str = ""
    version: str = ""
    # The tool looks for headers in these directories by default.
    search: tuple[str, ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        return (self.path, *self.args)


class Machine:
    def __init__(self, reads: Reads, caller: str, base: str = ".") -> None:
        self._reads = reads
        # Relative paths in variables start from `caller`, where the command was typed. All other relative
        # paths start from `base`.
        self._caller = caller
        self._base = base

    def env(self, name: str, default: str = "") -> str:
        value = self._reads.env(name)
        return default if value is None else value

    def env_words(self, name: str) -> tuple[str, ...]:
        """Return a variable such as CFLAGS, split as a shell would split it."""
        try:
            return tuple(shlex.split(self.env(name)))
        except ValueError as error:
            raise Error("environment-invalid", f"{error} in ${name}", help="mend its quoting") from None

    def env_paths(self, name: str) -> list[Path]:
        """Return a variable such as PATH, as a list of absolute paths."""
        parts = filter(None, self.env(name).split(os.pathsep))
        return [Path(os.path.abspath(os.path.join(self._caller, part))) for part in parts]

    def exists(self, path: AnyPath) -> bool:
        return bool(self._reads.type(self._path(path)))

    def read(self, path: AnyPath) -> str:
        return self._reads.text(self._path(path))

    def read_depfile(self, path: AnyPath) -> list[str]:
        """Return the files in a depfile, spelled as the tool wrote them. They are not watched."""
        text = os.fsdecode(Path(self._path(path)).read_bytes())
        return depfiles.parse(text, lambda name: os.path.isfile(self._path(name)))

    def watch(self, path: AnyPath) -> None:
        """Run the probe or the plan again when this file or directory changes, appears or goes."""
        self._reads.watch(self._path(path))

    def glob(self, pattern: str, under: AnyPath = ".") -> list[Path]:
        return [Path(path).absolute() for path in globs.find(pattern, self._path(under), self._reads)]

    def rerun_always(self) -> None:
        self._reads.distrust()

    def which(self, name: AnyPath, *, env: Iterable[str] = ()) -> Tool | None:
        """Find the program at a path or, for a bare name, on PATH. `env` names variables that it obeys."""
        bare = isinstance(name, str) and "/" not in name
        places = [str(path / name) for path in self.env_paths("PATH")] if bare else [self._path(name)]
        path = next((place for place in places if self._reads.type(place) == "program"), None)
        if path is None:
            return None
        path = os.path.abspath(path)
        files = tuple(map(shorten, reachable([path], self._started_by)))
        return Tool(path, files=files, env=tuple((key, self.env(key)) for key in env if self.env(key)))

    def find_tool(self, variable: str, *names: AnyPath, env: Iterable[str] = ()) -> Tool | None:
        """Return the command in `variable`, which may have arguments, or else the first of `names` found."""
        value = self.env(variable).strip()
        if not value:
            return next(filter(None, (self.which(name, env=env) for name in names)), None)
        is_one_path = self._reads.type(os.path.join(self._caller, value)) == "program"
        program, *args = [value] if is_one_path else self.env_words(variable)
        tool = self.which(Path(self._caller, program) if "/" in program else program, env=env)
        if tool is None:
            raise Error(
                "tool-missing",
                f"${variable} names `{program}`, and there is no such program",
                help=f"correct {variable}, or unset it",
            )
        wrapped = [found for arg in args if not arg.startswith("-") and (found := self.which(arg))]
        return replace(tool, args=tuple(args), files=tool.files + tuple(f for t in wrapped for f in t.files))

    def run(
        self,
        command: Sequence[AnyPath | Tool],
        *,
        check: bool = True,
        env: Mapping[str, str] | None = None,
        timeout: float = 60,
        watch: bool = True,
    ) -> subprocess.CompletedProcess[str]:
        """Run a program in the package's directory, and capture its output. Named files are watched."""
        first = command[0] if isinstance(command[0], Tool) else self.which(command[0])
        if first is None:
            raise Error(
                "tool-missing", f"there is no program `{command[0]}`", help="install it, or mend PATH"
            )
        words: list[str] = []
        for word in (first, *command[1:]):
            words += word.words if isinstance(word, Tool) else [os.fspath(word)]
            for file in word.files if isinstance(word, Tool) else ():
                self._reads.watch(file)
        for word in words[1:] if watch else ():
            if os.path.isfile(self._path(word)):
                self.watch(word)
        try:
            done = _capture(
                words, self._base, {**environment.tool_env(), "LC_ALL": "C", **(env or {})}, timeout
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise _failed(words, str(error)) from None
        if check and done.returncode:
            raise _failed(words, (done.stderr + done.stdout).strip()[-2000:] or f"status {done.returncode}")
        return done

    def _path(self, path: AnyPath) -> str:
        return shorten(os.path.join(self._base, path))

    def _started_by(self, program: str) -> list[str]:
        """Return the programs that a wrapper script names by path. Replacing one replaces the tool."""
        self._reads.watch(program)
        if not os.access(program, os.R_OK):
            return []
        with open(program, "rb") as file:
            script = os.fsdecode(file.read(8192))
        named = (
            re.findall(r"/[^\s\"'`;:(){}<>|&$]+|(?<=[\"'])/[^\"'\n]+", script) if script[:2] == "#!" else []
        )
        beside = os.path.dirname(os.path.realpath(program))
        candidates = [os.path.normpath(path) for name in named for path in (name, beside + name)]
        return [path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)]


def _capture(
    words: list[str], cwd: str, env: Mapping[str, str], timeout: float
) -> subprocess.CompletedProcess[str]:
    with subprocess.Popen(
        words,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="surrogateescape",
    ) as process:
        try:
            output = process.communicate(timeout=timeout)
        finally:
            # `subprocess.run` would kill a wrapper, and leave the tool that hangs behind it.
            if process.poll() is None:
                processes.send(signal.SIGKILL, processes.process_tree(process.pid))
    return subprocess.CompletedProcess(words, process.returncode, *output)


def _failed(words: list[str], output: str) -> Error:
    return Error(
        "tool-failed",
        f"{words[0]} did not work",
        command=shlex.join(words)[:500],
        output=output,
        help="run that command yourself, and mend or replace the program",
    )

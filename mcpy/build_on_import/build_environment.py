"""The environment that an editable install is rebuilt in.

An installer deletes its isolated build environment, which holds mcpy and the other build requirements. Those
cannot be added to the user's environment, as some installers remove what the project does not list. So the
store keeps a copy.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from mcpy.base import layout, records
from mcpy.base.reporting import Reporter
from mcpy.build_on_import import client

# The names that pip, build, PDM, uv and Poetry give their temporary build environments.
_TEMPORARY = re.compile(r"/([\w-]*build-env-[^/]+|builds-v\d+/[^/]+|tmp\w{8}/\.venv)/")
_PYTHON_SCRIPT = re.compile(rb"#![^\n]*python[^\n]*\n")


class BuildEnvironment(NamedTuple):
    python: str
    # Changes to the interpreter's environment variables. None removes a variable.
    env: dict[str, str | None]
    # The site directories of the environment that is being installed into, if that is known.
    sites: list[str]


def installed_into() -> str:
    """Return the prefix of the environment that the installer is working for, or nothing if it hides that."""
    return "" if _TEMPORARY.search(f"{sys.prefix}/") else sys.prefix


def persistent_build_env(reporter: Reporter) -> BuildEnvironment:
    """Return the current Python environment, or a lasting copy if the installer is about to delete it."""
    temporary = [path for path in client.sites() if _TEMPORARY.search(path)]
    found = list(metadata.distributions(path=temporary))
    if not any(distribution.name == "mcpy-build" for distribution in found):
        return BuildEnvironment(sys.executable, {"VIRTUAL_ENV": None}, client.sites())

    # A RECORD has each file's hash. Files outside the site are scripts, whose text names their environment.
    contents = sorted(
        f"{file} {file.hash and file.hash.value}"
        for distribution in found
        for file in distribution.files or ()
        if file.parts[0] != ".." and file.suffix != ".pyc" and not file.parts[0].endswith(".dist-info")
    )
    name = records.digest(
        [sys.base_prefix, sys.version, sorted(distribution.version for distribution in found), contents]
    )
    place = Path(os.path.abspath(layout.home()), "build-environments", name[:16])
    if not place.exists():
        reporter.status("Keeping", f"the build requirements in {place}")
        _copy(found, place)
    path = [
        directory
        for directory in os.environ.get("PATH", "").split(os.pathsep)
        if not _TEMPORARY.search(f"{directory}/")
    ]
    env = {"VIRTUAL_ENV": None, "PYTHONPATH": None, "PATH": os.pathsep.join([str(place / "bin"), *path])}
    return BuildEnvironment(str(place / "bin/python"), env, [str(_site(place))])


def _site(environment: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(environment)}))


def _copy(distributions: Iterable[metadata.Distribution], place: Path) -> None:
    """Create a virtual environment at `place` with copies of `distributions`. It appears atomically."""
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=place.parent) as scratch:
        # Run from a virtual environment, Python 3.10 would link the new one to it, not to the real Python.
        python, made = os.path.realpath(sys.executable), Path(scratch, "new")
        subprocess.run([python, "-I", "-m", "venv", "--without-pip", made], check=True)
        for file in (file for distribution in distributions for file in distribution.files or ()):
            source, copy = Path(file.locate()), Path(os.path.normpath(_site(made) / file))
            if not source.is_file() or not copy.is_relative_to(made):
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, copy)
            if copy.parent == made / "bin" and (line := _PYTHON_SCRIPT.match(text := copy.read_bytes())):
                copy.write_bytes(b"#!%s/bin/python\n%s" % (bytes(place), text[line.end() :]))
        try:
            made.rename(place)
        except OSError:
            if not place.exists():  # Otherwise another install was quicker.
                raise

"""The environment that an editable install is rebuilt in.

An installer deletes its isolated one, with mcpy and the project's other build requirements. They cannot be
added to the user's, as some installers remove what the project does not list. So the store keeps a copy.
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

# What pip, build, PDM, uv and Poetry call their directories.
_TEMPORARY = re.compile(r"/([\w-]*build-env-[^/]+|builds-v\d+/[^/]+|tmp\w{8}/\.venv)/")
_PYTHON_SCRIPT = re.compile(rb"#![^\n]*python[^\n]*\n")


class BuildEnvironment(NamedTuple):
    python: str
    # What to change in its environment.
    env: dict[str, str | None]
    # Those of the environment that is being installed into, if that is known.
    sites: list[str]


def persistent_build_env(reporter: Reporter) -> BuildEnvironment:
    """This environment, or a copy of it if it is about to be deleted."""
    temporary = [path for path in client.sites() if _TEMPORARY.search(path)]
    found = list(metadata.distributions(path=temporary))
    if not any(distribution.name == "mcpy-build" for distribution in found):
        return BuildEnvironment(sys.executable, {"VIRTUAL_ENV": None}, client.sites())

    # A RECORD has the hash of each file. Those outside the site are scripts, which name their environment.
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
    """It appears whole or not at all."""
    place.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=place.parent) as scratch:
        # From inside an environment, Python 3.10 would link the new one to that, and not to itself.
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

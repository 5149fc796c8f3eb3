"""An editable wheel: the project's directories on the path, and a hook that builds before an import."""

from __future__ import annotations

import os
import platform
import sys
from pathlib import Path

from editables import EditableProject
from pyproject_metadata import StandardMetadata

from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.base.reporting import Reporter
from mcpy.build_on_import import build_environment, client
from mcpy.manifest import roots
from mcpy.wheels import archive, published_files, pyproject, tags
from mcpy.wheels.archive import Content, WrittenArchive
from mcpy.wheels.config_settings import ConfigSettings

_HOOK = """\
import sys

from .finder import Finder

# Python reads a .pth file twice in some virtual environments, but imports this once.
sys.meta_path.insert(0, Finder({tops!a}, {packages!a}, {job!a}, {env!a}))
"""


def prepare_editable_metadata(
    destination: str, settings: ConfigSettings, reporter: Reporter
) -> WrittenArchive:
    return archive.write_metadata(destination, _metadata(settings, reporter))


def _metadata(settings: ConfigSettings, reporter: Reporter) -> StandardMetadata:
    metadata = pyproject.read_metadata(pyproject.read_tool(), reporter)
    # An editable install follows its environment, so no label of what it was built for would stay true.
    pyproject.add_local_version(metadata, "" if settings.is_labelled_by_the_build else settings.local_version)
    return metadata


def build_editable(destination: str, settings: ConfigSettings, reporter: Reporter) -> WrittenArchive:
    project, tool, metadata = os.getcwd(), pyproject.read_tool(), _metadata(settings, reporter)
    build_env = build_environment.persistent_build_env(reporter)
    name = "import-" + records.name_for([project, settings.flags, build_env.python, sys.version])
    receipt = f"{layout.shared_state(str(roots.find_root(project)))}/{name}"
    job = {
        "project": project,
        "flags": settings.flags,
        "python": build_env.python,
        "receipt": receipt,
        "name": metadata.name,
        "version": str(metadata.version),
        "stubs": f"{receipt}.stubs",
    }
    try:
        first = client.for_environment(job, build_environment.installed_into(), build_env.sites)
        answer = client.built(first, build_env.env)
    except client.BuildError as error:
        raise Error("build-failed", str(error)) from None

    packages = published_files.packages(tool, metadata.name, answer["modules"])
    editable = EditableProject(metadata.name, project)
    for directory in [*dict.fromkeys(map(os.path.dirname, packages)), f"{receipt}.stubs"]:
        editable.add_to_path(directory)
    tops = {*answer["tops"], *(os.path.basename(path).partition(".")[0] for path in packages)}
    hook = "_mcpy_" + metadata.canonical_name.replace("-", "_")
    # Later builds use this build's compilers and flags, whatever the importing process's environment.
    env = {**answer["variables"], **build_env.env}
    starting = _HOOK.format(tops=sorted(tops), packages=[*map(os.path.abspath, packages)], job=job, env=env)
    files: dict[str, Content] = {
        **{name: os.fsencode(text) for name, text in editable.files()},
        **{f"{hook}/{name}": Path(__file__).with_name(name) for name in ("client.py", "finder.py")},
        f"{hook}/__init__.py": starting.encode(),
        f"{hook}.pth": f"import {hook}\n".encode(),
    }
    return archive.write_wheel(
        destination, metadata, tags.for_this_python(f"linux_{platform.machine()}"), files
    )

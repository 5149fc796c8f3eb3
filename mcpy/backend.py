"""A build backend for Python packages: `build-backend = "mcpy.backend"` in pyproject.toml.

The config settings `accel`, `features` and `profile` mean what those flags do.
"""

from __future__ import annotations

import base64
import hashlib
import io
import json
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import tomli
from pyproject_metadata import StandardMetadata

from mcpy import __version__
from mcpy.base import layout
from mcpy.base.reads import Reads
from mcpy.manifest.workspace import Workspaces
from mcpy.model.solutions import LIBRARIES
from mcpy.platform.libraries import loaded_by
from mcpy.toolkits import store

_Settings = Mapping[str, str | list[str]] | None


def build_wheel(
    wheel_directory: str, config_settings: _Settings = None, metadata_directory: str | None = None
) -> str:
    metadata = _metadata()
    files = {
        name: path.read_bytes()
        for name, path in (*_python_files(metadata), *_built_files(config_settings or {}))
    }
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"{python}-{python}{sys.abiflags}-{re.sub('[-.]', '_', sysconfig.get_platform())}"
    info = f"{_stem(metadata)}.dist-info"
    scripts = {
        "console_scripts": metadata.scripts,
        "gui_scripts": metadata.gui_scripts,
        **metadata.entrypoints,
    }
    sections = (
        f"[{g}]\n" + "".join(f"{k} = {v}\n" for k, v in each.items()) for g, each in scripts.items() if each
    )
    files[f"{info}/entry_points.txt"] = "".join(sections).encode()
    files[f"{info}/METADATA"] = bytes(metadata.as_rfc822())
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: mcpy {__version__}\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    digests = {
        name: base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        for name, data in files.items()
    }
    rows = [f'"{name}",sha256={digests[name].decode()},{len(data)}\n' for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"]).encode()
    name = f"{_stem(metadata)}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w") as wheel:
        for path, data in files.items():
            wheel.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return name


def build_sdist(sdist_directory: str, config_settings: _Settings = None) -> str:
    metadata = _metadata()
    stem, left_out = _stem(metadata), (layout.TARGET, layout.COMPILE_COMMANDS, "dist", "build")

    def kept(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if re.search(r"/(\.|__pycache__)", entry.name) else entry

    with tarfile.open(Path(sdist_directory, f"{stem}.tar.gz"), "w:gz") as archive:
        for name in sorted(set(os.listdir()) - {*left_out, "PKG-INFO"}):
            archive.add(name, f"{stem}/{name}", filter=kept)
        entry, text = tarfile.TarInfo(f"{stem}/PKG-INFO"), bytes(metadata.as_rfc822())
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    return f"{stem}.tar.gz"


def _metadata() -> StandardMetadata:
    """`[project]`, with the manifest's name and version where it has none."""
    project = tomli.loads(Path("pyproject.toml").read_text("utf-8-sig")).get("project", {})
    package = tomli.loads(Path(layout.MANIFEST).read_text("utf-8-sig")).get("package", {})
    if workspace := Workspaces(Reads()).of("."):
        package = {**workspace.table.child("package", {}).value, **package}
    project = {"name": package.get("name"), "version": package.get("version", "0.0.0"), **project}
    project["dynamic"] = [key for key in project.get("dynamic", ()) if key != "version"]
    return StandardMetadata.from_pyproject({"project": project})


def _stem(metadata: StandardMetadata) -> str:
    return f"{metadata.canonical_name.replace('-', '_')}-{metadata.version}"


def _python_files(metadata: StandardMetadata) -> Iterator[tuple[str, Path]]:
    name = metadata.canonical_name.replace("-", "_")
    for parent in (Path(), Path("src"), Path("python")):
        paths = (parent / name).rglob("*") if (parent / name / "__init__.py").exists() else ()
        yield from (
            (str(p.relative_to(parent)), p) for p in paths if p.is_file() and "__pycache__" not in p.parts
        )


def _built_files(settings: Mapping[str, str | list[str]]) -> Iterator[tuple[str, Path]]:
    if unknown := settings.keys() - {"accel", "features", "profile"}:
        sys.exit(
            f"error[usage]: there is no config setting `{unknown.pop()}`; use accel, features or profile"
        )
    chosen = {"profile": "release", **settings}
    flags = [
        f"--{key}={v}" for key, each in chosen.items() for v in ([each] if isinstance(each, str) else each)
    ]
    # `${python}` must be the one that the wheel is for.
    env = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    done = subprocess.run(
        [sys.executable, "-m", "mcpy", "build", "--format=json", *flags], stdout=subprocess.PIPE, env=env
    )
    answer = json.loads(done.stdout)
    for each in answer["diagnostics"]:
        print(f"{each['severity']}[{each['code']}]: {each['message']}", file=sys.stderr)
    if done.returncode:
        sys.exit(done.returncode)
    built, suffix = answer["artifacts"], sysconfig.get_config_var("EXT_SUFFIX")
    modules = {each["target"]: Path(each["path"]) for each in built if each["path"].endswith(suffix)}
    if not modules:
        sys.exit(
            'error[target-unknown]: no target is a Python module; give one kind = "module" and python = true'
        )
    shared = [Path(each["path"]) for each in built if each["kind"] == "shared"]
    for name, path in modules.items():
        package = Path(*name.split(".")[:-1])
        # A module finds the project's shared libraries in its own directory, by any of their names.
        for file in (path, *(each for library in shared for each in library.parent.glob(f"{library.name}*"))):
            yield str(package / file.name), file
        for file in _from_conda([path, *shared]):
            yield str(package / file.name), file


def _from_conda(files: Iterable[Path]) -> list[Path]:
    """The shared libraries that these load from `conda` dependencies, by the names that they ask for."""
    prefixes = [each.dir for each in store.installed() if each.part.toolkit == LIBRARIES]
    loaded = {Path(found) for file in files for _, found in loaded_by(file) if found}
    return sorted(path for path in loaded if any(map(path.is_relative_to, prefixes)))

"""`mcpy.load` and `mcpy.load_inline`. Each module is a project of its own in the store."""

from __future__ import annotations

import filecmp
import importlib.util
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any

from mcpy.base import records
from mcpy.build_on_import import client
from mcpy.build_on_import.client import BuildError
from mcpy.lang import placeholders
from mcpy.toolkits import load_store

__all__ = ["BuildError", "load", "load_inline"]

# What this process has loaded: each module by its project and its snapshot's name, and the path and stamp of
# each outside library by the name that it is loaded by.
_modules: dict[tuple[str, str], Any] = {}
_libraries: dict[str, tuple[str, tuple[int, ...]]] = {}
# These are the keywords of torch's loader, each with what to write in its place.
_OF_TORCH = {
    "extra_cflags": "`cxxflags`, `cflags` or `defines`",
    "extra_ldflags": "`ldflags` or `libs`",
    "extra_include_paths": "`include_dirs`",
    "build_directory": "`build_dir`",
    "is_python_module": "`python`",
}


def load(name: str, sources: Iterable[object] | str | os.PathLike[str], **settings: object) -> Any:
    """Build a module from these sources if it is out of date, and import it.

    The keywords are a manifest's settings, and `accel`, `profile`, `dependencies`, `toolkits`, `standard`,
    `c_standard`, `verbose` and `build_dir`. Paths start from the working directory. With `python=False`, the
    result is a plain library, which is loaded, and whose path is returned.
    """
    listed = [sources] if isinstance(sources, (str, os.PathLike)) else list(sources)
    return _load(name, {}, {**settings, "sources": listed})


def load_inline(name: str, files: Mapping[str, str], **settings: object) -> Any:
    """Like `load`, but `files` maps the name of each source and header to its text."""
    if not isinstance(files, Mapping) or not all(isinstance(s, str) for pair in files.items() for s in pair):
        raise BuildError("`files` takes each file's name, with its extension, and its text: {NAME: TEXT}")
    for file in files:
        if os.path.isabs(file) or any(part[:1] in ("", ".") for part in file.split("/")):
            raise BuildError(f"`{file}` cannot name a file here: write it like `kernels/add.h`")
    return _load(name, files, settings)


def _load(name: str, files: Mapping[str, str], given: Mapping[str, object]) -> Any:
    if not all(part.isidentifier() for part in name.split(".")):
        raise BuildError(f"Python cannot import a module named `{name}`")
    settings = {key: value for key, value in given.items() if value is not None}
    for key in settings:
        if key in _OF_TORCH or key.startswith(("extra_", "with_")):
            help = _OF_TORCH.get(key, "`accel`, or a table of the backend's such as {'flags': […]}")
            raise BuildError(f"`{key}` is a keyword of another loader: in its place, give {help}")
    try:
        settings = json.loads(json.dumps(settings, default=os.fspath))
        if _contains_none(settings):
            raise TypeError("None is no value of a setting")
    except TypeError as error:
        raise BuildError(f"a setting is not text, a number, a list or a dict: {error}") from None
    flags = [f"--{key}={settings.pop(key)}" for key in ("accel", "profile") if key in settings]
    verbose, home = settings.pop("verbose", False), settings.pop("build_dir", None) or load_store.home()
    if not isinstance(home, str):
        raise BuildError("`build_dir` takes the path of a directory")
    manifest = _manifest(name, settings, is_inline=bool(files))

    # Each choice of settings has its own project. Choices that differ only in their defines or in their
    # sources share one, and so share the objects that those do not reach. Each still has its own receipt.
    target = manifest["targets"][name]
    shared = {**target, "sources": _source_directory(target.get("sources")), "defines": None}
    key = records.digest([sys.executable, flags, {**manifest, "targets": shared}, bool(files)])
    project = os.path.join(os.path.abspath(home), f"{name}-{key[:16]}")
    sites = client.sites()
    job = {
        "project": project,
        "flags": flags,
        "python": sys.executable,
        "receipt": load_store.receipt(project, [manifest, sorted(files.items())]),
        # The worker finds the usual directories by itself.
        "sites": [] if all(path.endswith(client.SITE_NAMES) for path in sites) else sites,
        "manifest": manifest,
        "files": dict(files),
    }
    try:
        with load_store.Using(project, str(job["receipt"])):
            answer = client.built(job, {"VIRTUAL_ENV": None}, verbose=bool(verbose))
    except OSError as error:
        raise BuildError(f"{name} cannot be built in {project}: {error}") from None
    return _import(name, project, answer)


def _contains_none(value: object) -> bool:
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is None or any(map(_contains_none, inside))


def _manifest(name: str, settings: dict[str, Any], *, is_inline: bool) -> dict[str, Any]:
    package = {key: settings.pop(key) for key in ("standard", "c_standard") if key in settings}
    tables: dict[str, Any] = {
        key: settings.pop(key) for key in ("dependencies", "toolkits") if key in settings
    }
    if isinstance(dependencies := tables.get("dependencies"), dict):
        tables["dependencies"] = {
            alias: _change_keys(dependency, ("path", "prebuilt"), os.path.abspath)
            for alias, dependency in dependencies.items()
        }
    target = _change_keys(settings, ("sources", "include_dirs", "pch"), _absolute)
    if isinstance(target.get("flags"), list):
        target["flags"] = [
            _change_keys(flag, ("glob", "include_dirs"), _absolute) for flag in target["flags"]
        ]
    if is_inline and isinstance(target.get("sources"), list):
        target["sources"].append("src/**")
    # The dynamic loader shares some visible variables with all later libraries, even a newer build of this.
    target = {"kind": "module", "python": True, "visibility": "hidden", **target}
    return {"package": {"name": name, **package}, "targets": {name: target}, **tables}


def _change_keys(table: Any, keys: Iterable[str], change: Callable[[Any], Any]) -> Any:
    """Return `table` with `change` applied to the values of `keys`.

    A value that is not a dict is returned as it is, for the manifest's reader to refuse.
    """
    if not isinstance(table, dict):
        return table
    return {key: change(value) if key in keys else value for key, value in table.items()}


def _absolute(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_absolute, value)]
    if not isinstance(value, str) or value.startswith("${"):
        return _change_keys(value, ("glob", "value"), _absolute)
    if value.startswith("!"):
        return "!" + _absolute(value[1:])
    return os.path.join(placeholders.escape(os.getcwd()), value)


def _source_directory(sources: Any) -> str:
    first = sources[0] if isinstance(sources, list) and sources else None
    return os.path.dirname(first) if isinstance(first, str) else os.getcwd()


def _import(name: str, project: str, answer: Mapping[str, Any]) -> Any:
    for library, path in answer["libraries"].items():
        _refuse_if_hidden(library, path)
    key = (project, os.path.basename(answer["snapshot"]))
    if key not in _modules:
        try:
            file = answer["plugins"][name]
            _modules[key] = _import_module(name, file) if name in answer["modules"] else _open_library(file)
        except (ImportError, OSError) as error:
            raise BuildError(f"{name} was built, but cannot be loaded: {error}") from error
    return _modules[key]


def _refuse_if_hidden(name: str, path: str) -> None:
    """Raise an error if this process has loaded a different library of this name, which would be used."""
    loaded, stamp = _libraries.setdefault(name, (path, client.stamps("/", [path])[0]))
    if client.stamps("/", [loaded])[0] != stamp:
        raise BuildError(f"{loaded} has changed since this process loaded it: restart Python")
    if path != loaded and not filecmp.cmp(path, loaded, shallow=False):
        raise BuildError(f"this process has loaded {loaded}, which would stand in for {path}: restart Python")


def _import_module(name: str, file: str) -> ModuleType:
    # Some binding libraries know a module by its name, so a later build is in a package of its own.
    is_reload = any(getattr(module, "__name__", "") == name for module in _modules.values())
    spec = importlib.util.spec_from_file_location(
        f"_mcpy_{len(_modules)}.{name}" if is_reload else name, file
    )
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _open_library(file: str) -> str:
    import ctypes

    ctypes.CDLL(file)
    return file

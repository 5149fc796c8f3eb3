"""`mcpy.load` and `mcpy.load_inline`. Each module is a project of its own in the store."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any

from mcpy.base import layout, records
from mcpy.build_on_import import client
from mcpy.build_on_import.client import BuildError
from mcpy.lang import placeholders
from mcpy.platform import locks

__all__ = ["BuildError", "load", "load_inline"]

# What this process has loaded: each module by its file's path and stamp, and each shared library's stamp.
_modules: dict[tuple[str, tuple[int, ...]], ModuleType] = {}
_libraries: dict[str, tuple[int, ...]] = {}


def load(name: str, sources: Iterable[object] | str | os.PathLike[str], **settings: object) -> ModuleType:
    """Build a module from these sources if it is out of date, and import it.

    The keywords are a manifest's settings, and `accel`, `profile`, `dependencies`, `toolkits`, `standard` and
    `c_standard`. Paths start from the working directory.
    """
    listed = [sources] if isinstance(sources, (str, os.PathLike)) else list(sources)
    return _load(name, {}, {**settings, "sources": listed})


def load_inline(name: str, files: Mapping[str, str], **settings: object) -> ModuleType:
    """Like `load`, but `files` maps the name of each source and header to its text."""
    if not isinstance(files, Mapping) or not all(isinstance(s, str) for pair in files.items() for s in pair):
        raise BuildError("`files` takes each file's name, with its extension, and its text: {NAME: TEXT}")
    for file in files:
        if os.path.isabs(file) or any(part[:1] in ("", ".") for part in file.split("/")):
            raise BuildError(f"`{file}` cannot name a file here: write it like `kernels/add.h`")
    return _load(name, files, settings)


def _load(name: str, files: Mapping[str, str], given: Mapping[str, object]) -> ModuleType:
    if not all(part.isidentifier() for part in name.split(".")):
        raise BuildError(f"Python cannot import a module named `{name}`")
    settings = {key: value for key, value in given.items() if value is not None}
    try:
        settings = json.loads(json.dumps(settings, default=os.fspath))
        if _contains_none(settings):
            raise TypeError("None is no value of a setting")
    except TypeError as error:
        raise BuildError(f"a setting is not text, a number, a list or a dict: {error}") from None
    flags = [f"--{key}={settings.pop(key)}" for key in ("accel", "profile") if key in settings]
    manifest = _manifest(name, settings, is_inline=bool(files))

    # Each choice of settings has its own build. The key omits the sources' names, so that adding a source
    # does not recompile the others.
    target = {
        **manifest["targets"][name],
        "sources": _source_directory(manifest["targets"][name].get("sources")),
    }
    key = records.digest([sys.executable, flags, {**manifest, "targets": target}, bool(files)])
    project = os.path.join(os.path.abspath(layout.home()), "load", f"{name}-{key[:16]}")
    receipt = f"{layout.shared_state(str(project))}/import"
    job = {
        "project": project,
        "flags": flags,
        "python": sys.executable,
        "receipt": receipt,
        "manifest": manifest,
    }
    try:
        os.makedirs(project, exist_ok=True)
        # The lock is held until the module is loaded, or another process could replace it with its own.
        with open(f"{project}/.lock", "a") as lock:
            locks.lock_file(lock.fileno(), wait=True)
            _sync_files(f"{project}/src", files)
            return _import(name, client.built(job, {"VIRTUAL_ENV": None}))
    except OSError as error:
        raise BuildError(f"{name} cannot be built in {project}: {error}") from None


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


def _sync_files(directory: str, files: Mapping[str, str]) -> None:
    for parent, _, names in os.walk(directory):
        for path in (os.path.join(parent, name) for name in names):
            if os.path.relpath(path, directory) not in files:
                os.unlink(path)
    for name, text in files.items():
        records.write_if_changed(os.path.join(directory, name), text.encode())


def _import(name: str, answer: Mapping[str, Any]) -> ModuleType:
    file = answer["modules"][name]
    for path, stamp in zip(answer["libraries"], client.stamps("/", answer["libraries"]), strict=True):
        if _libraries.setdefault(path, stamp) != stamp:
            raise BuildError(f"{path} has changed since this process loaded it: restart Python")
    key = (file, client.stamps("/", [file])[0])
    if key not in _modules:
        # The dynamic loader knows a library by its path, and some binding libraries know a module by its
        # name. So a later build is loaded through a symlink to its directory, and in a package of its own.
        count, link = len(_modules), os.path.dirname(file)
        if count:
            link = f"{answer['state']}/loaded-{count}-{records.name_for(link)}"
            if not os.path.islink(link):
                os.symlink(os.path.dirname(file), link)
        is_reload = any(module.__name__ == name for module in _modules.values())
        spec = importlib.util.spec_from_file_location(
            f"_mcpy_{count}.{name}" if is_reload else name, os.path.join(link, os.path.basename(file))
        )
        assert spec and spec.loader
        try:
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        except ImportError as error:
            raise BuildError(f"{name} was built, but cannot be loaded: {error}") from error
        _modules[key] = module
    return _modules[key]

"""Which Pythons and which systems a wheel is for. auditwheel's policies say what each manylinux has."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging import tags

from mcpy.base import layout
from mcpy.binaries import elf, loader, symbols
from mcpy.model.summary import Goal

PURE = tags.Tag("py3", "none", "any")
# A wheel claims no system older than this, although its symbols may allow one.
_OLDEST = "manylinux_2_28"
_LOADERS = ("ld-linux", "ld64")


@functools.cache
def _policies() -> list[dict[str, Any]]:
    """Return auditwheel's manylinux policies, the oldest first."""
    file = metadata.distribution("auditwheel").locate_file("auditwheel/policy/manylinux-policy.json")
    policies = sorted(json.loads(Path(str(file)).read_bytes()), key=lambda policy: -policy["priority"])
    names = [policy["name"] for policy in policies]
    return [policy for policy in policies[names.index(_OLDEST) :] if policy["priority"]]


def is_in_manylinux(library: str) -> bool:
    return library in _policies()[0]["lib_whitelist"] or library.startswith(_LOADERS)


def manylinux(binaries: Iterable[Path], arch: str) -> str | None:
    """Return the oldest manylinux tag that has every symbol version that `binaries` need, or None."""
    needed = {version.partition("_")[::2] for path in binaries for version in _versions_needed(path)}
    for policy in _policies():
        has = policy["symbol_versions"].get(arch)
        if has and all(number in has.get(family, [number]) for family, number in needed):
            return f"{policy['name']}_{arch}"
    return None


def is_this_system(platform: str | None) -> bool:
    return platform in set(tags.platform_tags())


def unchecked_users_of_python(modules: Iterable[str], files: Iterable[str]) -> list[str]:
    """Return the `files` that call Python, and that were not checked with a module that loads them.

    A module's check takes the store's libraries on trust.
    """
    checked = set(
        map(os.path.realpath, loader.with_libraries(modules, lambda path: not layout.is_in_home(path)))
    )
    others = (path for path in files if elf.is_elf(path) and os.path.realpath(path) not in checked)
    return [
        path
        for path in others
        if any(symbols.OF_PYTHON.match(each.name) for each in symbols.imports_of(path))
    ]


def tag(modules: Sequence[Goal], platform: str) -> tags.Tag:
    if not modules:
        return tags.Tag(PURE.interpreter, PURE.abi, platform)
    if all(module.stable_abi for module in modules):
        return tags.Tag(f"cp3{max(module.stable_abi for module in modules)}", "abi3", platform)
    return for_this_python(platform)


def for_this_python(platform: str) -> tags.Tag:
    """Return the tag for this Python version alone."""
    best = next(iter(tags.sys_tags()))
    return tags.Tag(best.interpreter, best.abi, platform)


def _versions_needed(path: Path) -> list[str]:
    dynamic = elf.dynamic(path)
    return [version for library, version in dynamic.versions if is_in_manylinux(library)] if dynamic else []

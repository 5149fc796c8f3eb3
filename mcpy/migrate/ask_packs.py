"""Asking the packs what the flags and files of another build system mean."""

from __future__ import annotations

from collections.abc import Sequence

from mcpy.base import layout
from mcpy.base.reads import Reads
from mcpy.configure.registry import HOST, Packs
from mcpy.manifest.node import read_toml
from mcpy.packs import user_code
from mcpy.packs.capabilities import CMakeScripts
from mcpy.packs.hook_results import Adopted, Setting
from mcpy.packs.pack import Pack, capabilities_of


def adopt(packs: Packs, kind: str, words: Sequence[str]) -> Adopted:
    settings: list[Setting] = []
    for pack in sorted(packs.loadable(), key=lambda pack: pack.name == HOST):
        if (words or kind[0].isupper()) and not any(key == "rule" for key, _ in settings):
            with user_code.pack_blamed(pack.name):
                taken, words = pack.adopt(kind, words)
            settings += taken
    return Adopted(settings, list(words))


def flag_setting(packs: Packs, language: str, flag: str) -> list[Setting]:
    """Return the setting that gives one flag to the compiles of a language, if a pack compiles that."""
    return [setting for setting in adopt(packs, language, [flag]).settings if setting[1] == (flag,)]


def usual_accel(pack: Pack) -> tuple[str, ...]:
    """Return the accel that `mcpy new` would write for `pack`, or none for a host language."""
    if pack.name == HOST or not pack.backend:
        return ()
    manifests = [path for template in pack.templates if (path := template / layout.MANIFEST).is_file()]
    build = read_toml(str(manifests[-1]), Reads()).child("build", {}) if manifests else None
    return (build.get("accel", str, pack.backend) if build else pack.backend,)


def is_scripted(packs: Packs, path: str) -> bool:
    """Whether a pack knows the CMake module that makes this file."""
    return _scripts_for(packs, path) is not None


def scripted_compile(packs: Packs, path: str, build_type: str) -> tuple[str, str, Sequence[str]] | None:
    """Return the source, the language and the flags of an object that `is_scripted`, if it has a source."""
    if not (found := _scripts_for(packs, path)):
        return None
    name, scripts = found
    with user_code.pack_blamed(name):
        return scripts.compile_of(path, build_type)


def _scripts_for(packs: Packs, path: str) -> tuple[str, CMakeScripts] | None:
    for pack in packs.loadable():
        with user_code.pack_blamed(pack.name):
            for scripts in capabilities_of(pack, CMakeScripts):
                if scripts.makes(path):
                    return pack.name, scripts
    return None

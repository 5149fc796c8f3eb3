"""Reading the replies of CMake's file API: what the user project's programs were given by their libraries."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mcpy.base.layout import STUBS
from mcpy.manifest.settings import Settings
from mcpy.platform import libraries

# By CMake's name for a language and a year. Compilers before C23 know it only as `c2x`.
_STANDARDS = {("C", "90"): "", ("CXX", "98"): "", ("C", "23"): "c2x"}
_PREFIXES = {"C": "c", "CXX": "c++"}


def reply(build: Path, name: str) -> Any:
    """None if there is no such reply."""
    path = next(build.glob(f".cmake/api/v1/reply/{name}-*.json"), None)
    return path and json.loads(path.read_bytes())


def _user(build: Path, language: str) -> Any:
    return reply(build, f"target-mcpy_{language}_user")


def needed_targets(build: Path) -> list[str]:
    """What CMake builds before it compiles and links a user."""
    user = _user(build, "CXX")
    names = [each["id"].partition("::")[0] for each in user.get("dependencies", ())]
    return names + (["mcpy_sources"] if _has_sources(user) else [])


def compile_settings(build: Path, device_languages: Sequence[str], *, device: bool) -> Settings:
    """A device compiler also compiles C++ for the host, so with `device` code, flags for C++ go to all."""
    c, cxx = (_of_language(_user(build, language), language) for language in ("C", "CXX"))
    common = Settings(
        system_include_dirs=tuple(dict.fromkeys(cxx.system_include_dirs + c.system_include_dirs)),
        defines=tuple(each for each in cxx.defines if device or each in c.defines),
        host_flags=cxx.host_flags if device or c.host_flags == cxx.host_flags else (),
    )
    users = {language: user for language in device_languages if (user := _user(build, language))}
    return common + Settings(
        cflags=(*_beyond(c, common), *c.cflags),
        cxxflags=(*_beyond(cxx, common), *cxx.cxxflags),
        standards=cxx.standards + c.standards,
        language_flags=tuple(
            (language, word)
            for language, user in users.items()
            for word in _beyond(_of_language(user, language), common)
        ),
    )


def _beyond(own: Settings, common: Settings) -> list[str]:
    """As flags, what one language has on top of what all have."""
    shared = _options(common.host_flags)
    return [
        *(f"-D{each}" for each in own.defines if each not in common.defines),
        *(f"-I{each}" for each in own.system_include_dirs if each not in common.system_include_dirs),
        *(word for option in _options(own.host_flags) if option not in shared for word in option),
    ]


def _options(words: Iterable[str]) -> list[list[str]]:
    """Each flag together with its values."""
    options: list[list[str]] = []
    for word in words:
        if options and (word[0] != "-" or re.fullmatch(r"-X\w+", options[-1][-1])):
            options[-1].append(word)
        else:
            options.append([word])
    return options


def _of_language(user: Any, language: str) -> Settings:
    main = next(source for source in user["sources"] if _is_main(source["path"]))
    group = user["compileGroups"][main["compileGroupIndex"]]
    year = group.get("languageStandard", {}).get("standard") if language in _PREFIXES else None
    standard = year and _STANDARDS.get((language, year), _PREFIXES[language] + year)
    # A precompiled header is also one that every source includes.
    headers = (each["header"].strip('<>"') for each in group.get("precompileHeaders", ()))
    forced = tuple(word for header in headers for word in ("-include", header))
    includes = (each["path"] for each in group.get("includes", ()))
    return Settings(
        system_include_dirs=tuple(path for path in includes if path != libraries.SYSTEM_HEADERS),
        defines=tuple(each["define"] for each in group.get("defines", ())),
        host_flags=tuple(_words(filter(_is_from_a_target, group.get("compileCommandFragments", ())))),
        cflags=forced if language == "C" else (),
        cxxflags=forced if language == "CXX" else (),
        standards=(standard,) if standard else (),
    )


def link_settings(build: Path) -> Settings:
    user = _user(build, "CXX")
    objects = [build.parent / each["path"] for each in user["sources"] if each["path"].endswith(".o")]
    if _has_sources(user):
        made = (each["path"] for each in reply(build, "target-mcpy_sources")["artifacts"])
        objects += [build / path for path in made if path.endswith(".o") and _is_theirs(path)]
    fragments = user["link"].get("commandFragments", ())
    flags = _words(each for each in fragments if each["role"] == "flags" and _is_from_a_target(each))
    # CMake's own run path is worked out again below, without stubs.
    others = (each for each in fragments if each["role"] != "flags")
    words = _words(each for each in others if _is_from_a_target(each) or "-rpath," not in each["fragment"])
    libs = _as_libs(words, build)
    places = [os.path.dirname(word) for word in libs if word[0] == "/" and libraries.is_shared(word)]
    places += [word[2:] for word in libs if word.startswith("-L/")]
    places = [path for path in places if os.path.basename(path) != STUBS and not libraries.is_system(path)]
    return Settings(
        ldflags=tuple(flags),
        libs=(*map(os.path.normpath, objects), *libs),
        run_paths=tuple(dict.fromkeys(places)),
        linked_languages=() if _user(build, "C")["link"]["language"] == "C" else ("c++",),
    )


def _as_libs(words: Iterable[str], build: Path) -> list[str]:
    """Paths become absolute. A value is joined to its flag, since by itself it would name a library."""
    libs: list[str] = []
    for word in words:
        before = libs[-1] if libs else ""
        if joined := libraries.joined_flag(before, word):
            libs[-1] = joined
        elif word[0] != "-" and ("/" in word or libraries.name_of(word)):
            libs.append(os.path.normpath(build / word))
        else:
            libs.append(word)
    return libs


def _has_sources(user: Any) -> bool:
    """Whether its libraries have sources that they leave to their user to compile."""
    return any("compileGroupIndex" in each and _is_theirs(each["path"]) for each in user["sources"])


def _is_main(path: str) -> bool:
    return os.path.basename(path).startswith("mcpy_main.")


def _is_theirs(path: str) -> bool:
    return not _is_main(path) and not os.path.basename(path).startswith("cmake_pch.")


def _is_from_a_target(fragment: Any) -> bool:
    return "backtrace" in fragment


def _words(fragments: Iterable[Any]) -> list[str]:
    return [word for each in fragments for word in shlex.split(each["fragment"]) if word]

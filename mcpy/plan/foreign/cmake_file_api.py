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
    names = [dependency["id"].partition("::")[0] for dependency in user.get("dependencies", ())]
    return names + (["mcpy_sources"] if _has_sources(user) else [])


def compile_settings(build: Path, device_languages: Sequence[str], *, device: bool) -> Settings:
    """A device compiler also compiles C++ for the host, so with `device` code, flags for C++ go to all."""
    c, cxx = (_of_language(_user(build, language), language) for language in ("C", "CXX"))
    common = Settings(
        system_include_dirs=tuple(dict.fromkeys(cxx.system_include_dirs + c.system_include_dirs)),
        defines=tuple(define for define in cxx.defines if device or define in c.defines),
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
        *(f"-D{define}" for define in own.defines if define not in common.defines),
        *(
            f"-I{directory}"
            for directory in own.system_include_dirs
            if directory not in common.system_include_dirs
        ),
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
    headers = (header["header"].strip('<>"') for header in group.get("precompileHeaders", ()))
    forced = tuple(word for header in headers for word in ("-include", header))
    includes = (scanned["path"] for scanned in group.get("includes", ()))
    return Settings(
        system_include_dirs=tuple(path for path in includes if path != libraries.SYSTEM_HEADERS),
        defines=tuple(define["define"] for define in group.get("defines", ())),
        host_flags=tuple(_words(filter(_is_from_a_target, group.get("compileCommandFragments", ())))),
        cflags=forced if language == "C" else (),
        cxxflags=forced if language == "CXX" else (),
        standards=(standard,) if standard else (),
    )


def link_settings(build: Path) -> Settings:
    user = _user(build, "CXX")
    objects = [
        build.parent / package["path"] for package in user["sources"] if package["path"].endswith(".o")
    ]
    if _has_sources(user):
        made = (artifact["path"] for artifact in reply(build, "target-mcpy_sources")["artifacts"])
        objects += [build / path for path in made if path.endswith(".o") and _is_theirs(path)]
    fragments = user["link"].get("commandFragments", ())
    flags = _words(
        fragment for fragment in fragments if fragment["role"] == "flags" and _is_from_a_target(fragment)
    )
    # CMake's own run path is worked out again below, without stubs.
    others = (fragment for fragment in fragments if fragment["role"] != "flags")
    words = _words(
        other for other in others if _is_from_a_target(other) or "-rpath," not in other["fragment"]
    )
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
    return any("compileGroupIndex" in source and _is_theirs(source["path"]) for source in user["sources"])


def _is_main(path: str) -> bool:
    return os.path.basename(path).startswith("mcpy_main.")


def _is_theirs(path: str) -> bool:
    return not _is_main(path) and not os.path.basename(path).startswith("cmake_pch.")


def _is_from_a_target(fragment: Any) -> bool:
    return "backtrace" in fragment


def _words(fragments: Iterable[Any]) -> list[str]:
    return [word for dependency in fragments for word in shlex.split(dependency["fragment"]) if word]

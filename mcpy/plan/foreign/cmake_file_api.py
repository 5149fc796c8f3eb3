"""Read from CMake's file API the settings that libraries gave the programs of `cmake_consumer`."""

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

# These are the irregular standards, by CMake's language and year. Compilers before C23 know it only as `c2x`.
_STANDARDS = {("C", "90"): "", ("CXX", "98"): "", ("C", "23"): "c2x"}
_PREFIXES = {"C": "c", "CXX": "c++"}


def reply(build: Path, name: str) -> Any:
    """Return the parsed reply of this name, or None if there is none."""
    path = next(build.glob(f".cmake/api/v1/reply/{name}-*.json"), None)
    return path and json.loads(path.read_bytes())


def _consumer(build: Path, language: str) -> Any:
    return reply(build, f"target-mcpy_{language}_user")


def needed_targets(build: Path) -> list[str]:
    """Return the targets that CMake builds before it compiles and links the consumer."""
    consumer = _consumer(build, "CXX")
    names = [dependency["id"].partition("::")[0] for dependency in consumer.get("dependencies", ())]
    return names + (["mcpy_sources"] if _has_sources(consumer) else [])


def compile_settings(build: Path, device_languages: Sequence[str], *, device: bool) -> Settings:
    """Return the settings for compiling against the dependency.

    A device compiler also compiles C++ for the host, so with `device` code, the flags for C++ go to all.
    """
    c, cxx = (_language_settings(_consumer(build, language), language) for language in ("C", "CXX"))
    common = Settings(
        system_include_dirs=tuple(dict.fromkeys(cxx.system_include_dirs + c.system_include_dirs)),
        defines=tuple(define for define in cxx.defines if device or define in c.defines),
        host_flags=cxx.host_flags if device or c.host_flags == cxx.host_flags else (),
    )
    consumers = {
        language: consumer for language in device_languages if (consumer := _consumer(build, language))
    }
    return common + Settings(
        cflags=(*_extra_flags(c, common), *c.cflags),
        cxxflags=(*_extra_flags(cxx, common), *cxx.cxxflags),
        standards=cxx.standards + c.standards,
        language_flags=tuple(
            (language, word)
            for language, consumer in consumers.items()
            for word in _extra_flags(_language_settings(consumer, language), common)
        ),
    )


def _extra_flags(own: Settings, common: Settings) -> list[str]:
    """Return, as flags, the settings that one language has on top of the `common` settings."""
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
    """Group the words so that each flag is together with its values."""
    options: list[list[str]] = []
    for word in words:
        if options and (word[0] != "-" or re.fullmatch(r"-X\w+", options[-1][-1])):
            options[-1].append(word)
        else:
            options.append([word])
    return options


def _language_settings(consumer: Any, language: str) -> Settings:
    main = next(source for source in consumer["sources"] if _is_main(source["path"]))
    group = consumer["compileGroups"][main["compileGroupIndex"]]
    year = group.get("languageStandard", {}).get("standard") if language in _PREFIXES else None
    standard = year and _STANDARDS.get((language, year), _PREFIXES[language] + year)
    # A precompiled header is also one that every source includes.
    headers = (header["header"].strip('<>"') for header in group.get("precompileHeaders", ()))
    forced = tuple(word for header in headers for word in ("-include", header))
    includes = (include["path"] for include in group.get("includes", ()))
    return Settings(
        system_include_dirs=tuple(path for path in includes if path != libraries.SYSTEM_HEADERS),
        defines=tuple(define["define"] for define in group.get("defines", ())),
        host_flags=tuple(_words(filter(_is_from_a_target, group.get("compileCommandFragments", ())))),
        cflags=forced if language == "C" else (),
        cxxflags=forced if language == "CXX" else (),
        standards=(standard,) if standard else (),
    )


def link_settings(build: Path) -> Settings:
    consumer = _consumer(build, "CXX")
    objects = [
        build.parent / source["path"] for source in consumer["sources"] if source["path"].endswith(".o")
    ]
    if _has_sources(consumer):
        made = (artifact["path"] for artifact in reply(build, "target-mcpy_sources")["artifacts"])
        objects += [build / path for path in made if path.endswith(".o") and _is_from_dependency(path)]
    fragments = consumer["link"].get("commandFragments", ())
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
        linked_languages=() if _consumer(build, "C")["link"]["language"] == "C" else ("c++",),
    )


def _as_libs(words: Iterable[str], build: Path) -> list[str]:
    """Return link words in the form of `Settings.libs`, with absolute paths.

    A value is joined to its flag, since by itself it would name a library.
    """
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


def _has_sources(consumer: Any) -> bool:
    """Whether the libraries have sources that they leave to their consumer to compile."""
    return any(
        "compileGroupIndex" in source and _is_from_dependency(source["path"])
        for source in consumer["sources"]
    )


def _is_main(path: str) -> bool:
    return os.path.basename(path).startswith("mcpy_main.")


def _is_from_dependency(path: str) -> bool:
    return not _is_main(path) and not os.path.basename(path).startswith("cmake_pch.")


def _is_from_a_target(fragment: Any) -> bool:
    return "backtrace" in fragment


def _words(fragments: Iterable[Any]) -> list[str]:
    return [word for fragment in fragments for word in shlex.split(fragment["fragment"]) if word]


def targets(build: Path) -> list[Any]:
    return [
        document(build, entry["jsonFile"])
        for entry in reply(build, "codemodel-v2")["configurations"][0]["targets"]
    ]


def document(build: Path, name: str) -> Any:
    return json.loads((build / ".cmake/api/v1/reply" / name).read_bytes())


def saved_values(path: Path) -> dict[str, str]:
    """Return the names and values that one of mcpy's CMake scripts has written, between ASCII separators."""
    entries = (entry.partition("\x1f") for entry in os.fsdecode(path.read_bytes()).split("\x1e"))
    return {name: value for name, _, value in entries if name}

"""The CMake package files of an install. They find the prefix from their own location."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from mcpy.install.modules import ModuleSet
from mcpy.install.usage import PREFIX, Usage
from mcpy.manifest.settings import Settings
from mcpy.platform import libraries
from mcpy.resolve.package import Package

_VERSION_CHECK = """set(PACKAGE_VERSION "{version}")
if(PACKAGE_FIND_VERSION_RANGE)
    if(PACKAGE_VERSION VERSION_GREATER_EQUAL PACKAGE_FIND_VERSION_MIN
       AND (PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION_MAX
            OR (PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION_MAX
                AND PACKAGE_FIND_VERSION_RANGE_MAX STREQUAL "INCLUDE")))
        set(PACKAGE_VERSION_COMPATIBLE TRUE)
    endif()
elseif(PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION
       AND (NOT PACKAGE_FIND_VERSION OR PACKAGE_FIND_VERSION_MAJOR EQUAL {major}))
    set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
    set(PACKAGE_VERSION_EXACT TRUE)
endif()
"""
# CMake drops a definition that has parameters or a `#`, and reads some other characters as list syntax.
_PLAIN_DEFINE = re.compile(r"\w+(=[^#;\[\]\\$\n]*)?")
_EXPRESSIONS = {"$": "$<1:$>", ">": "$<ANGLE-R>", ",": "$<COMMA>", ";": "\\$<SEMICOLON>"}
# The condition under which a user's CMake can build modules. Other users get only the headers.
_HAS_MODULES = (
    'CMAKE_VERSION VERSION_GREATER_EQUAL 3.28 AND CMAKE_GENERATOR MATCHES "Ninja"'
    " AND CMAKE_CXX_SCANDEP_SOURCE"
)
_DRAFTS = {"03": "98", "0x": "11", "1y": "14", "1z": "17", "2a": "20", "2b": "23", "2c": "26"}


def files(
    package: Package, usages: Mapping[str, Usage], sets: Mapping[str, ModuleSet], installed: Collection[str]
) -> dict[str, bytes]:
    """Return the CMake package files of `package`, by their names in the prefix.

    `sets` are the module sets that it offers or needs. `installed` are the keys of the prefix's libraries.
    """

    def named(key: str) -> str:
        return key.replace("/", "::") + ("" if key in installed else "-modules")

    others = sorted({key.partition("/")[0] for key in sets if key in installed} - {package.name})
    lines = [f'include("${{CMAKE_CURRENT_LIST_DIR}}/../{name}/{name}Config.cmake")' for name in others]
    lines.append('get_filename_component(_mcpy_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)')
    for library, usage in usages.items():
        name = named(key := f"{package.name}/{library}")
        properties = _compile_properties(usage.settings, package.manifest.standard)
        body = _set_properties(
            name, "INTERFACE_", {**properties, "LINK_LIBRARIES": _list(_link_items(usage))}
        )
        # CMake makes interface files only for a target that an importer, or another set, links directly.
        lines += _imported_target(name, [*body, *(_modules(name, sets[key], named) if key in sets else ())])
    for key in (key for key in sets if key not in installed):
        lines += _imported_target(named(key), _modules(named(key), sets[key], named))
    check = _VERSION_CHECK.format(version=package.version, major=package.version.partition(".")[0])
    stem = f"lib/cmake/{package.name}/{package.name}Config"
    return {
        f"{stem}.cmake": os.fsencode("\n".join([*lines, "unset(_mcpy_prefix)\n"])),
        f"{stem}Version.cmake": os.fsencode(check),
    }


def _modules(name: str, modules: ModuleSet, named: Callable[[str], str]) -> list[str]:
    sources = f"BASE_DIRS {_quoted(modules.directory)} FILES {' '.join(map(_quoted, modules.sources))}"
    properties = _compile_properties(modules.settings, modules.standard)
    lines = [
        f"target_sources({name} INTERFACE FILE_SET CXX_MODULES {sources})",
        *_set_properties(
            name, "IMPORTED_CXX_MODULES_", {**properties, "LINK_LIBRARIES": _list(map(named, modules.needs))}
        ),
        *_set_properties(name, "", {"CXX_MODULE_STD": "ON" if modules.imports_standard else ""}),
    ]
    return [f"if({_HAS_MODULES})", *_indented(lines), "endif()"]


def _imported_target(name: str, body: Sequence[str]) -> list[str]:
    return [
        f"if(NOT TARGET {name})",
        *_indented([f"add_library({name} INTERFACE IMPORTED)", *body]),
        "endif()",
    ]


def _set_properties(name: str, prefix: str, properties: Mapping[str, str]) -> list[str]:
    return [
        f"set_property(TARGET {name} PROPERTY {prefix}{key} {_quoted(value)})"
        for key, value in properties.items()
        if value
    ]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _compile_properties(settings: Settings, standard: str) -> dict[str, str]:
    year = settings.raised(standard)[-2:]
    plain = [define for define in settings.defines if _PLAIN_DEFINE.fullmatch(define)]
    defines = [f"-D{define}" for define in settings.defines if not _PLAIN_DEFINE.fullmatch(define)]
    options = {
        "$<COMPILE_LANGUAGE:C>": [*defines, *settings.host_flags, *settings.cflags],
        "$<COMPILE_LANGUAGE:CXX>": [*defines, *settings.host_flags, *settings.cxxflags],
        "$<NOT:$<COMPILE_LANGUAGE:C,CXX>>": defines,
    }
    return {
        "INCLUDE_DIRECTORIES": _list(settings.include_dirs),
        "COMPILE_DEFINITIONS": _list(plain),
        # Each language's flags are one item, or CMake would drop the second `-include`.
        "COMPILE_OPTIONS": "".join(
            f"$<{when}:{_one_item(words)}>" for when, words in options.items() if words
        ),
        "COMPILE_FEATURES": f"cxx_std_{_DRAFTS.get(year, year)}",
    }


def _link_items(usage: Usage) -> list[str]:
    """Return the items of a library's `INTERFACE_LINK_LIBRARIES`.

    CMake may drop or move an item, and pastes an item that starts with `-` into the command as it is.
    """

    def pasted(words: Sequence[str]) -> str:
        return "-" + " ".join(map(shlex.quote, [words[0][1:], *words[1:]]))

    def items(words: Sequence[str], *, apart: bool) -> list[str]:
        if apart and len(set(words)) == len(words):
            return [pasted([word]) if word[0] == "-" else word for word in words]
        return [pasted([f"-L{PREFIX}/lib", *words])]

    def is_library(word: str) -> bool:
        is_file = word[:1] == "/" and libraries.is_library(word)
        return is_file or (word.startswith("-l") and word != "-l")

    words = usage.link_words
    # Flags may depend on their order, or take the next word, so all words up to the last flag stay together.
    flags = [index for index, word in enumerate(words) if not is_library(word)]
    end = flags[-1] + 1 if flags else 0
    found = items(usage.libraries, apart=True)
    found += items(words[:end], apart=end < 2 and all(word[:1] == "-" for word in words[:end]))
    found += items(words[end:], apart=True)
    # CMake works out a run path only for the libraries that are items.
    return found + ([pasted(usage.run_path_words)] if usage.run_path_words else [])


def _one_item(words: Iterable[str]) -> str:
    text = " ".join(re.sub(r"""([\s"'\\])""", r"\\\1", word) for word in words)
    return "SHELL:" + re.sub("[$>,;]", lambda found: _EXPRESSIONS[found[0]], text)


def _list(words: Iterable[str]) -> str:
    return ";".join(word.replace("$<", "$<1:$><").replace(";", "\\;") for word in words)


def _quoted(text: str) -> str:
    return '"' + re.sub(r'([\\"]|\$(?!<))', r"\\\1", text).replace(PREFIX, "${_mcpy_prefix}") + '"'

"""The CMake code that defines an imported target for a library, whether that is installed or only built."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from mcpy.install.modules import ModuleSet
from mcpy.install.usage import PREFIX, Usage
from mcpy.manifest.settings import Settings
from mcpy.platform import libraries

# CMake drops a definition that has parameters or a `#`, and reads some other characters as list syntax.
_PLAIN_DEFINE = re.compile(r"\w+(=[^#;\[\]\\$\n]*)?")
_EXPRESSIONS = {"$": "$<1:$>", ">": "$<ANGLE-R>", ",": "$<COMMA>", ";": "\\$<SEMICOLON>"}
# The condition under which a user's CMake can build modules. Other users get only the headers.
_HAS_MODULES = (
    'CMAKE_VERSION VERSION_GREATER_EQUAL 3.28 AND CMAKE_GENERATOR MATCHES "Ninja"'
    " AND CMAKE_CXX_SCANDEP_SOURCE"
)
_DRAFTS = {"03": "98", "0x": "11", "1y": "14", "1z": "17", "2a": "20", "2b": "23", "2c": "26"}


def usage_lines(name: str, usage: Usage, standard: str, run_path_if: str = "") -> list[str]:
    """Return the commands that give the target `name` its usage. `standard` is its package's.

    `run_path_if` may be a generator expression that says whether a user gets the run path.
    """
    linked = as_list(_link_items(usage))
    if usage.run_path_words:  # CMake works out a run path only for the libraries that are items.
        item = _pasted(usage.run_path_words)
        linked += ";" + (f"$<{run_path_if}:{_in_expression(item)}>" if run_path_if else as_list([item]))
    properties = {**compile_properties(usage.settings, standard), "LINK_LIBRARIES": linked}
    # CMake refuses a C++ feature in a directory that has no C++ compiler, once another directory has one.
    properties["COMPILE_FEATURES"] = f"$<$<BOOL:$<CXX_COMPILER_ID>>:{properties['COMPILE_FEATURES']}>"
    return set_properties(name, "INTERFACE_", properties)


def module_lines(name: str, modules: ModuleSet, named: Callable[[str], str]) -> list[str]:
    sources = f"BASE_DIRS {quoted(modules.directory)} FILES {' '.join(map(quoted, modules.sources))}"
    properties = compile_properties(modules.settings, modules.standard)
    lines = [
        f"target_sources({name} INTERFACE FILE_SET CXX_MODULES {sources})",
        *set_properties(
            name,
            "IMPORTED_CXX_MODULES_",
            {**properties, "LINK_LIBRARIES": as_list(map(named, modules.needs))},
        ),
        *set_properties(name, "", {"CXX_MODULE_STD": "ON" if modules.imports_standard else ""}),
    ]
    return [f"if({_HAS_MODULES})", *indented(lines), "endif()"]


def imported_target(name: str, body: Sequence[str]) -> list[str]:
    return [
        f"if(NOT TARGET {name})",
        *indented([f"add_library({name} INTERFACE IMPORTED)", *body]),
        "endif()",
    ]


def set_properties(name: str, prefix: str, properties: Mapping[str, str]) -> list[str]:
    return [
        f"set_property(TARGET {name} PROPERTY {prefix}{key} {quoted(value)})"
        for key, value in properties.items()
        if value
    ]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def compile_properties(settings: Settings, standard: str) -> dict[str, str]:
    year = settings.raised(standard)[-2:]
    plain = [define for define in settings.defines if _PLAIN_DEFINE.fullmatch(define)]
    defines = [f"-D{define}" for define in settings.defines if not _PLAIN_DEFINE.fullmatch(define)]
    options = {
        "$<COMPILE_LANGUAGE:C>": [*defines, *settings.host_flags, *settings.cflags],
        "$<COMPILE_LANGUAGE:CXX>": [*defines, *settings.host_flags, *settings.cxxflags],
        "$<NOT:$<COMPILE_LANGUAGE:C,CXX>>": defines,
    }
    return {
        "INCLUDE_DIRECTORIES": as_list(settings.include_dirs),
        "COMPILE_DEFINITIONS": as_list(plain),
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

    def items(words: Sequence[str], *, apart: bool) -> list[str]:
        if apart and len(set(words)) == len(words):
            return [_pasted([word]) if word[0] == "-" else word for word in words]
        return [_pasted([f"-L{usage.libdir}", *words])]

    def is_library(word: str) -> bool:
        is_file = word[:1] == "/" and libraries.is_library(word)
        return is_file or (word.startswith("-l") and word != "-l")

    words = usage.link_words
    # Flags may depend on their order, or take the next word, so all words up to the last flag stay together.
    flags = [index for index, word in enumerate(words) if not is_library(word)]
    end = flags[-1] + 1 if flags else 0
    found = items(usage.libraries, apart=True)
    found += items(words[:end], apart=end < 2 and all(word[:1] == "-" for word in words[:end]))
    return found + items(words[end:], apart=True)


def _pasted(words: Sequence[str]) -> str:
    return "-" + " ".join(map(shlex.quote, [words[0][1:], *words[1:]]))


def _in_expression(text: str) -> str:
    return re.sub("[$>,;]", lambda found: _EXPRESSIONS[found[0]], text)


def _one_item(words: Iterable[str]) -> str:
    text = " ".join(re.sub(r"""([\s"'\\])""", r"\\\1", word) for word in words)
    return "SHELL:" + _in_expression(text)


def as_list(words: Iterable[str]) -> str:
    return ";".join(word.replace("$<", "$<1:$><").replace(";", "\\;") for word in words)


def quoted(text: str) -> str:
    return '"' + re.sub(r'([\\"]|\$(?!<))', r"\\\1", text).replace(PREFIX, "${_mcpy_prefix}") + '"'


def target_name(key: str, libraries: Collection[str]) -> str:
    """Return CMake's name for a target. One that is not among the `libraries` offers only its modules."""
    return key.replace("/", "::") + ("" if key in libraries else "-modules")

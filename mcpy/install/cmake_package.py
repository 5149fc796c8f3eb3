"""The CMake package files of an install. They find the prefix from their own location."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from packaging.version import Version

from mcpy.base import records
from mcpy.install.cmake_targets import (
    imported_target,
    indented,
    module_lines,
    quoted,
    set_properties,
    target_name,
    usage_lines,
)
from mcpy.install.modules import ModuleSet
from mcpy.install.usage import PREFIX, Usage, release_of
from mcpy.packs.hook_results import Lookup
from mcpy.plan.library_interfaces import Outside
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

# This adds to the list `into` the target `item` or, if there is none, the library that has its last name.
_FIND_ITEM = """macro(_mcpy_find into item package)
    string(REGEX REPLACE ".*::" "" _mcpy_name "${item}")
    if(TARGET "${item}" OR "${item}" MATCHES "^[-$]")
        list(APPEND ${into} "${item}")
    else()
        set(_mcpy_entry "${CMAKE_FIND_PACKAGE_NAME}_${_mcpy_name}_LIBRARY")
        find_library(${_mcpy_entry} "${_mcpy_name}" HINTS ${${package}_LIBRARY_DIR})
        if(${_mcpy_entry})
            list(APPEND ${into} "${${_mcpy_entry}}")
        else()
            list(APPEND _mcpy_missing "the library ${_mcpy_name}")
        endif()
    endif()
endmacro()"""
_REFUSE = """if(_mcpy_missing)
    string(REPLACE ";" ", " _mcpy_missing "${_mcpy_missing}")
    set(${CMAKE_FIND_PACKAGE_NAME}_NOT_FOUND_MESSAGE "It needs ${_mcpy_missing}.")
    set(${CMAKE_FIND_PACKAGE_NAME}_FOUND FALSE)
    return()
endif()"""


class CMakePackage:
    def __init__(
        self,
        package: Package,
        sets: Mapping[str, ModuleSet],
        installed: Collection[str],
        programs: Mapping[str, str],
        libdir: str,
    ) -> None:
        """`sets` are the module sets that it offers or needs. `installed` has the libraries' keys.

        `programs` maps the name of each of its programs to the program's name in the prefix.
        """
        self._programs = programs
        self._package, self._sets, self._installed = package, sets, installed
        self._directory = f"{libdir}/cmake/{package.name}"

    def files(self, usages: Mapping[str, Usage], carried: Mapping[str, Usage]) -> dict[str, bytes]:
        """Return the files by their names in the prefix.

        A bundle also has `carried` usages, for users who have none of what `usages` look up.
        """
        package, version = self._package, Version(self._package.version)
        others = sorted(
            {key.partition("/")[0] for key in self._sets if key in self._installed} - {package.name}
        )
        lines = [f'include("${{CMAKE_CURRENT_LIST_DIR}}/../{name}/{name}Config.cmake")' for name in others]
        outside = [needed for usage in usages.values() for needed in usage.outside]
        if outside and carried:
            names = list(dict.fromkeys(needed.lookup.package for needed in outside))
            lines += [f"find_package({name} QUIET)" for name in names]
            lines += ["if(" + " OR ".join(f"{name}_FOUND" for name in names) + ")"]
            lines += [
                *indented(self._targets(usages)),
                "else()",
                *indented(self._targets(carried)),
                "endif()",
            ]
        else:
            lines += self._targets(usages)
        check = _VERSION_CHECK.format(version=".".join(map(str, version.release)), major=version.major)
        texts = {
            f"{package.name}Config.cmake": "\n".join([*lines, ""]),
            f"{package.name}ConfigVersion.cmake": check,
        }
        # Under these names, `find_package` finds it however the package's name is capitalised.
        for end, file in (("config", "Config"), ("config-version", "ConfigVersion")):
            texts[f"{package.name.lower()}-{end}.cmake"] = (
                f'include("${{CMAKE_CURRENT_LIST_DIR}}/{package.name}{file}.cmake")\n'
            )
        return {f"{self._directory}/{name}": os.fsencode(text) for name, text in texts.items()}

    def _named(self, key: str) -> str:
        return target_name(key, self._installed)

    def _targets(self, usages: Mapping[str, Usage]) -> Iterator[str]:
        package, sets = self._package, self._sets
        # Another package's script may set the same variables, so the prefix is worked out after those.
        yield from _lookups(package.name, (needed for usage in usages.values() for needed in usage.outside))
        up = os.path.relpath(".", self._directory)
        yield f'get_filename_component(_mcpy_prefix "${{CMAKE_CURRENT_LIST_DIR}}/{up}" ABSOLUTE)'
        for library, usage in usages.items():
            name = self._named(key := f"{package.name}/{library}")
            body = usage_lines(name, usage, package.manifest.standard)
            for needed in usage.outside:
                item = _target_for(package.name, needed)
                item = item if needed.is_public else f"$<LINK_ONLY:{item}>"
                body.append(
                    f"set_property(TARGET {name} APPEND PROPERTY INTERFACE_LINK_LIBRARIES {quoted(item)})"
                )
            # CMake makes interface files only for a target that an importer, or another set, links directly.
            yield from imported_target(
                name, [*body, *(module_lines(name, sets[key], self._named) if key in sets else ())]
            )
        for key in (key for key in sets if key not in self._installed):
            yield from imported_target(
                self._named(key), module_lines(self._named(key), sets[key], self._named)
            )
        for program, place in self._programs.items():
            name = f"{package.name}::{program}"
            location = set_properties(name, "IMPORTED_", {"LOCATION": f"{PREFIX}/{place}"})
            yield from [
                f"if(NOT TARGET {name})",
                *indented([f"add_executable({name} IMPORTED)", *location]),
                "endif()",
            ]
        yield "unset(_mcpy_prefix)"


def _target_for(package: str, needed: Outside) -> str:
    """Return the name of the target for a lookup. Libraries may need different parts of one thing."""
    return f"{package}::needs-{needed.name}-{records.name_for(needed.lookup)}"


def _lookups(package: str, outside: Iterable[Outside]) -> Iterator[str]:
    """Yield the commands that find what the libraries need, and that refuse the package if any is missing."""
    lookups = {_target_for(package, needed): needed.lookup for needed in outside}
    if not lookups:
        return
    yield "include(CMakeFindDependencyMacro)"
    yield from dict.fromkeys(filter(None, map(_find_dependency, lookups.values())))
    yield from [*_FIND_ITEM.splitlines(), 'set(_mcpy_missing "")']
    for name, lookup in lookups.items():
        yield from _find_parts(name, lookup)
    yield from _REFUSE.splitlines()


def _find_dependency(lookup: Lookup) -> str:
    if not lookup.package:
        return "find_dependency(PkgConfig)" if lookup.module else ""
    components = ["COMPONENTS", *lookup.components] if lookup.components else []
    words = filter(None, [lookup.package, release_of(lookup.version), *components])
    return f"find_dependency({' '.join(words)})"


def _find_parts(name: str, lookup: Lookup) -> Iterator[str]:
    """Yield the commands that define the target `name` from what `lookup` finds, or note what is missing."""
    stem = re.sub(r"\W", "_", name)

    def unless(condition: str, missing: str) -> list[str]:
        return [f"if(NOT {condition})", f'    list(APPEND _mcpy_missing "{missing}")', "endif()"]

    yield 'set(_mcpy_items "")'
    if lookup.is_exclusive and lookup.version:
        found, major = f"{lookup.package}_VERSION", int(lookup.version.partition(".")[0])
        yield from unless(
            f"{found} VERSION_LESS {major + 1}", f"{lookup.package} {major}, and not ${{{found}}}"
        )
    if lookup.module and not lookup.package:
        yield f"pkg_check_modules({stem} QUIET IMPORTED_TARGET {lookup.module})"
        yield from unless(f"{stem}_FOUND", f"{lookup.module}, from pkg-config")
        yield f"list(APPEND _mcpy_items PkgConfig::{stem})"
    for item in lookup.targets:
        yield f"_mcpy_find(_mcpy_items {quoted(item)} {lookup.package or stem})"
    body = [f'set_property(TARGET {name} PROPERTY INTERFACE_LINK_LIBRARIES "${{_mcpy_items}}")']
    if lookup.header:
        yield f"find_path({stem}_INCLUDE_DIR {quoted(lookup.header)})"
        yield from unless(f"{stem}_INCLUDE_DIR", f"the header {lookup.header}")
        body.append(
            f'set_property(TARGET {name} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "${{{stem}_INCLUDE_DIR}}")'
        )
    yield from ["if(NOT _mcpy_missing)", *indented(imported_target(name, body)), "endif()"]

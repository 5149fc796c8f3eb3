"""The packages that a CMake project finds on the machine, as dependencies."""

from __future__ import annotations

import re

from mcpy.migrate.cmake_project import CMakeProject, keywords, words_after

_FIND_KEYS = (
    *("COMPONENTS", "OPTIONAL_COMPONENTS", "REQUIRED", "QUIET", "EXACT", "CONFIG", "MODULE", "NO_MODULE"),
    *("GLOBAL", "NAMES", "HINTS", "PATHS", "PATH_SUFFIXES", "NO_DEFAULT_PATH"),
)
_FOUND_DETAILS_PREFIX = "FIND_PACKAGE_MESSAGE_DETAILS_"


def package_of(configured: CMakeProject, path: str) -> str:
    """Return the name of the `find_package` package that provides `path`, or an empty string.

    The best evidence is what its variables hold, then what its find module found, then its name, and then
    where its config file was found.
    """
    names = {call.arguments[0] for call in configured.called("find_package")}
    naming = [
        call.arguments[1 if call.name == "list" else 0]
        for call in configured.called("set", "list")
        if path in call.arguments
    ]

    def fit(name: str) -> tuple[bool, ...]:
        prefix = re.split(r"/(?:lib\w*|share)/", configured.cache.get(f"{name}_DIR", ""))[0]
        is_own_prefix = prefix not in ("", "/usr", "/usr/local")
        reported = re.findall(r"/[^\[\];]+", configured.cache.get(_FOUND_DETAILS_PREFIX + name, ""))
        is_reported = any(f"{path}/".startswith(f"{directory}/") for directory in reported)
        variables = (f"{name}_INCLUDE_DIRS".upper(), f"{name}_LIBRARIES".upper())
        is_given = any(variable.upper() in variables for variable in naming)
        return (
            is_given,
            is_reported,
            name.lower() in path.lower(),
            is_own_prefix and path.startswith(f"{prefix}/"),
        )

    return max(sorted(name for name in names if any(fit(name))), key=fit, default="")


def table_for(configured: CMakeProject, package: str) -> dict[str, object]:
    calls = (call for call in configured.called("find_package") if call.arguments[0] == package)
    components = {
        word
        for call in calls
        for word in words_after(keywords(call.arguments, _FIND_KEYS), "COMPONENTS", "REQUIRED")
    }
    linked = {
        name
        for target in configured.properties
        for public in (False, True)
        for name in configured.linked_names(target, public=public)
    }
    targets = sorted(name for name in linked if name.lower().startswith(f"{package.lower()}::"))
    return {"cmake": package, "components": sorted(components), "targets": targets}

"""The script that gives a CMake project a plan's targets and tests, and says when to ask for it again."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator

from mcpy.base import layout
from mcpy.configure.registry import HOST
from mcpy.export import built_usage
from mcpy.export.parent import Parent, is_true
from mcpy.install.cmake_targets import (
    as_list,
    compile_properties,
    module_lines,
    quoted,
    set_properties,
    target_name,
    usage_lines,
)
from mcpy.model.expectations import SKIP_STATUS
from mcpy.model.summary import Goal
from mcpy.plan import library_interfaces
from mcpy.plan.library_interfaces import Interfaces
from mcpy.plan.planner import Plan
from mcpy.plan.targets import Target

# CMake takes the build directory out of a run path when it installs a file, but only under this condition.
_TAKES_BUILD_RUN_PATH = (
    "$<NOT:$<OR:$<BOOL:$<TARGET_PROPERTY:SKIP_BUILD_RPATH>>,"
    "$<BOOL:$<TARGET_PROPERTY:BUILD_WITH_INSTALL_RPATH>>>>"
)
_CHOICES = {
    "ACCEL": "The devices to build for, as mcpy's --accel takes them",
    "FEATURES": "The features to turn on",
    "SYSTEM": "The dependencies to take from this machine, or `all`",
}
# mcpy ends a test that takes too long. CTest's own limit leaves it time to build, and to say so.
_SPARE_SECONDS = 1500


def targets(plan: Plan, parent: Parent) -> str:
    """Return the part of the script that a build must agree with."""
    steps = f"{parent.name}-mcpy"
    libraries = library_interfaces.offered(plan.context)
    programs = [
        goal for goal in plan.summary.goals.values() if goal.kind in ("bin", "module") and _is_own(goal, plan)
    ]
    made = [
        goal.path for goal in plan.summary.goals.values() if goal.kind in ("lib", "shared") and not goal.host
    ]
    made += [path for action in plan.graph.actions if action.role == "source" for path in action.outputs]
    made += [path for path in plan.builder.written if path.startswith(plan.context.config.dir.gen(""))]
    lines = [
        f'if(NOT DEFINED {parent.stem}_{end})\n    set({parent.stem}_{end} "" CACHE STRING "{text}")\nendif()'
        for end, text in _CHOICES.items()
    ]
    # At the top nothing waits for the libraries alone, so one run of mcpy builds all.
    first = steps if parent.is_top else f"{steps}-libraries"
    products = [goal.path for goal in programs]
    if parent.is_top:
        lines.append(f"_mcpy_add_step({steps} all ALL BYPRODUCTS {_paths([*made, *products])})")
    else:
        lines.append(f"_mcpy_add_step({first} libraries BYPRODUCTS {_paths(made)})")
        lines += [
            f"_mcpy_add_step({steps} all ALL BYPRODUCTS {_paths(products)})",
            f"add_dependencies({steps} {first})",
        ]
    has_run_paths = not is_true(parent.get("CMAKE_SKIP_RPATH"))
    lines += _libraries(plan, libraries, first, _TAKES_BUILD_RUN_PATH if has_run_paths else "0")
    for goal in programs:
        name = f"{goal.package}::{goal.name}"
        lines.append(
            f"add_executable({name} IMPORTED GLOBAL)"
            if goal.kind == "bin"
            else f"add_library({name} MODULE IMPORTED GLOBAL)"
        )
        lines += set_properties(name, "IMPORTED_", {"LOCATION": os.path.abspath(str(goal.path))})
        lines.append(f"add_dependencies({name} {steps})")
    for goal in plan.summary.goals.values() if parent.has_tests else ():
        lines += _test(goal, plan) if goal.kind == "test" and goal.package in plan.context.installing else []
    return "".join(f"{line}\n" for line in lines)


def surroundings(plan: Plan, parent: Parent) -> str:
    """Return the rest of the script: what makes CMake configure again, and the sources for an IDE."""
    own = tuple(
        f"{os.path.abspath(package.dir)}/" for package in plan.context.packages if not package.foreign
    )
    generated = (
        f"{os.path.abspath(layout.target())}/",
        f"{parent.get('CMAKE_BINARY_DIR')}/",
        f"{os.path.abspath(layout.home())}/",
    )

    def read(wanted: str) -> list[str]:
        paths = (os.path.abspath(name) for kind, name in plan.context.reads.seen if kind == wanted)
        return sorted(
            path for path in paths if f"{path}/".startswith(own) and not f"{path}/".startswith(generated)
        )

    files = _paths(path for path in read("stamp") if os.path.isfile(path))
    patterns = " ".join(quoted(glob.escape(path) + "/*") for path in read("listing"))
    lines = [f"set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS {files})"]
    lines += [f"file(GLOB _mcpy_names CONFIGURE_DEPENDS {patterns})"] if patterns else []
    lines += _sources(plan) if parent.is_top else []
    return "".join(f"{line}\n" for line in lines)


def _is_own(goal: Goal, plan: Plan) -> bool:
    return goal.package in plan.context.installing and bool(goal.path)


def _paths(paths: Iterable[str | None]) -> str:
    return " ".join(quoted(os.path.abspath(path)) for path in dict.fromkeys(paths) if path)


def _libraries(plan: Plan, libraries: list[Target], step: str, run_path_if: str) -> Iterator[str]:
    interfaces = Interfaces(plan.context, plan.builder, plan.assembly, {}, lambda _: False)
    sets, keys = built_usage.module_sets(plan, libraries), {library.key for library in libraries}
    build = os.path.abspath(plan.summary.dir) + "/"

    def named(key: str) -> str:
        return target_name(key, keys)

    for library in libraries:
        name, interface = named(library.key), interfaces.of(library)
        usage = built_usage.usage(plan, interface)
        # CMake refuses an include directory that is not there, as a generated one is before its first build.
        if generated := [path for path in usage.settings.include_dirs if path.startswith(build)]:
            yield f"file(MAKE_DIRECTORY {_paths(generated)})"
        yield from [f"add_library({name} INTERFACE IMPORTED GLOBAL)", f"add_dependencies({name} {step})"]
        yield from usage_lines(name, usage, library.package.manifest.standard, run_path_if)
        # CMake does not see a library that is inside a flag, as a whole archive is.
        files = as_list(os.path.abspath(linked.path) for linked in interface.libraries)
        yield from set_properties(name, "INTERFACE_", {"LINK_DEPENDS": files})
    for key, modules in sets.items():
        yield from [] if key in keys else [f"add_library({named(key)} INTERFACE IMPORTED GLOBAL)"]
        yield from module_lines(named(key), modules, named)


def _test(goal: Goal, plan: Plan) -> Iterator[str]:
    def named(key: str) -> str:
        return key if plan.summary.membership.is_workspace else key.partition("/")[2]

    name = quoted(named(goal.key))
    yield f'add_test(NAME {name} COMMAND ${{_mcpy_step}} test "${{_mcpy_dir}}" {quoted(goal.key)})'
    is_needed = any(goal.key in other.after for other in plan.summary.goals.values())
    properties = {
        "SKIP_RETURN_CODE": str(SKIP_STATUS),
        "TIMEOUT": str(round(goal.timeout) + _SPARE_SECONDS),
        "PROCESSORS": str(goal.ranks or ""),
        "LABELS": as_list(goal.labels),
        "RESOURCE_LOCK": as_list([*goal.locks, *(["mcpy-devices"] if goal.devices else [])]),
        "FIXTURES_SETUP": f"after-{goal.key}" if is_needed else "",
        "FIXTURES_REQUIRED": as_list(f"after-{key}" for key in goal.after),
    }
    given = " ".join(f"{key} {quoted(value)}" for key, value in properties.items() if value)
    yield f"set_tests_properties({name} PROPERTIES {given})"


def _sources(plan: Plan) -> Iterator[str]:
    """Yield libraries that are never built. They tell an IDE how the host sources are compiled."""
    for target, planned in plan.assembly.built.items():
        units = [unit for unit in planned.compiled.units if unit.rule == HOST and not unit.with_modules]
        for number, unit in enumerate(units if target.package.name in plan.context.installing else []):
            name = f"{target.package.name}-{target.name.replace('~', '-')}-sources{number or ''}"
            if files := _paths(path for path in unit.sources if not path.startswith(plan.summary.dir)):
                yield f"add_library({name} OBJECT EXCLUDE_FROM_ALL {files})"
                properties = compile_properties(built_usage.absolute(unit.settings), unit.standard)
                yield from set_properties(name, "", {**properties, "LINKER_LANGUAGE": "CXX"})

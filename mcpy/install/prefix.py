"""Listing the files that belong in a prefix, without writing anything there."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.build.goals import with_needs
from mcpy.cfamily import include_closure
from mcpy.configure.registry import HOST
from mcpy.install import listed_files, pkg_config, unused_dependencies
from mcpy.install.binaries import PrefixBinaries
from mcpy.install.cmake_package import CMakePackage
from mcpy.install.headers import Headers
from mcpy.install.modules import ModuleSources
from mcpy.install.origins import Origins
from mcpy.install.places import Places
from mcpy.install.usage import Relocator, Usage
from mcpy.install.write_files import Content, Symlink
from mcpy.packs.hook_results import Lookup
from mcpy.plan import library_interfaces
from mcpy.plan.library_interfaces import Interface, Interfaces
from mcpy.plan.planner import Plan
from mcpy.plan.targets import Target


@dataclass(frozen=True)
class Prefix:
    # These are by their names in the prefix.
    files: Mapping[str, Content]
    # Only those who build against the prefix need these files and folders.
    for_development: Collection[str]
    folders: Sequence[str]
    # The programs and shared libraries among the files, each mapped to whether it is foreign.
    binaries: Mapping[str, bool]
    # The files from outside the project that were copied, and the paths that the prefix still needs.
    copied: Sequence[str]
    outside: list[str]
    # Pairs of different libraries that are loaded by the same name. Only the first is installed.
    rivals: list[tuple[str, str]]


def installed_keys(plan: Plan) -> list[str]:
    """Return the goals of the targets to install."""
    targets = [*plan.assembly.built, *plan.assembly.refused]
    return [
        target.key
        for target in targets
        if target.package.name in plan.context.installing and target.is_installed
    ]


def gather(
    plan: Plan, places: Places, scratch: Path, strip: Callable[[Path], Path], *, bundle: bool
) -> Prefix:
    """List the contents of a prefix. Copies with new run paths are made in `scratch`."""
    keys, name = installed_keys(plan), plan.context.installing[0]
    if places.prefix == "/usr" and any(
        plan.summary.goals[key].run_time_files for key in keys if plan.summary.goals[key].kind == "bin"
    ):
        places = places._replace(bindir=f"libexec/{name}")
    origins, listed = Origins(plan.context, places, bundle=bundle), listed_files.of_packages(plan, places)
    headers = headers_of(plan, places, listed)
    offered = library_interfaces.offered(plan.context)
    unused = {library: unused_dependencies.of_library(plan, library, headers) for library in offered}

    def interfaces(is_looked_up: Callable[[Lookup], bool]) -> dict[Target, Interface]:
        made = Interfaces(plan.context, plan.builder, plan.assembly, unused, is_looked_up)
        return {library: made.of(library) for library in offered}

    looking_up = interfaces(lambda lookup: lookup.is_exclusive or not bundle)
    carrying = interfaces(lambda _: False) if bundle else {}
    if bundle:
        headers.needed = _needed_headers(carrying.values(), headers, origins)
    binaries = PrefixBinaries(origins)
    archives = [library.path for interface in looking_up.values() for library in interface.libraries]
    versions = {target.output: target.spec.file_version for target in plan.assembly.built}
    binaries.add_built([*dict.fromkeys([*_built_files(plan, keys), *archives])], versions)
    relocator = Relocator(name, origins, headers, binaries, plan.context.packs.get(HOST).link_words)
    usages, carried = (
        {library: relocator.usage(interface) for library, interface in found.items()}
        for found in (looking_up, carrying)
    )
    modules = ModuleSources(plan, origins, relocator)
    set_keys = {library: modules.add(library) for library in usages}

    running = {**binaries.contents(scratch, strip), **_program_links(plan, keys, places, binaries)}
    building: dict[str, Content] = {**headers.files, **relocator.files, **modules.files}
    programs = {
        target: binaries.built_name(target.output)
        for target in plan.assembly.built
        if target.kind == "bin" and target.key in keys
    }
    building |= _package_files(usages, carried, programs, modules, set_keys, {*running, *building}, places)
    for both in sorted(running.keys() & listed.keys()):
        problem = f"[install] would put {os.path.relpath(listed[both])} in the place of the built {both}"
        raise Error("duplicate-output", problem, help="rename one, or give it another folder")
    files = {**running, **building, **listed}
    sources = [*binaries.sources().values(), *headers.files.values(), *relocator.files.values()]
    return Prefix(
        files=files,
        for_development={
            name
            for name, content in files.items()
            if name in building or places.is_for_development(name, is_link=isinstance(content, Symlink))
        },
        # The CMake and pkg-config files name `include`, even with no headers.
        folders=["include"] if usages else [],
        binaries=binaries.programs_and_libraries(),
        copied=[
            str(path) for path in sources if isinstance(path, Path) and not origins.is_in_project(str(path))
        ],
        outside=sorted(binaries.outside | relocator.outside),
        rivals=sorted(binaries.rivals),
    )


def headers_of(plan: Plan, places: Places, listed: Mapping[str, Path]) -> Headers:
    """Return the prefix's headers, with only those that the manifests have `listed` so far."""
    context = plan.context
    suffixes = {suffix for pack in context.packs.loadable() for suffix in pack.headers}
    skipped = (layout.TARGET, layout.target(), str(places.root))
    headers = Headers(f"include/{context.installing[0]}.d", suffixes, skipped)

    def is_replaced(directory: str) -> bool:
        owner = context.owner_of(directory)
        return bool(owner and owner.name in context.installing and listed_files.has_headers(owner))

    headers.take_listed(
        {name: path for name, path in listed.items() if name.startswith("include/")}, is_replaced
    )
    return headers


def _needed_headers(interfaces: Collection[Interface], headers: Headers, origins: Origins) -> set[str]:
    """Return the files that the project's own public headers may include."""
    needed: set[str] = set()
    for settings in (interface.settings for interface in interfaces):
        flags = (*settings.host_flags, *settings.cflags, *settings.cxxflags)
        in_flags = [path for flag in flags if os.path.isdir(path := flag.removeprefix("-I"))]
        directories = [
            *map(os.path.abspath, (*settings.include_dirs, *settings.system_include_dirs, *in_flags))
        ]
        own = [
            *headers.in_directories([*filter(origins.is_in_project, directories)]),
            *filter(os.path.isfile, flags),
        ]
        needed |= include_closure.reached(
            map(os.path.abspath, own), [*filter(origins.is_copied, directories)]
        )[0]
    return needed


def _package_files(
    usages: Mapping[Target, Usage],
    carried: Mapping[Target, Usage],
    programs: Mapping[Target, str],
    modules: ModuleSources,
    set_keys: Mapping[Target, Sequence[str]],
    others: Collection[str],
    places: Places,
) -> dict[str, Content]:
    """Return the files for pkg-config and CMake. `others` names the rest of the prefix."""
    files: dict[str, Content] = {}
    packages = list(dict.fromkeys(library.package for library in usages))
    # pkg-config has one namespace. A library whose name another package has too is known as PACKAGE-NAME.
    owners = {
        *((package.name, package) for package in packages),
        *((target.name, target.package) for target in usages),
    }
    counts = Counter(name for name, _ in owners)
    for package in packages:
        own = [library for library in usages if library.package is package]
        named = {
            library.name
            if counts[library.name] == 1 or library.name == package.name
            else f"{package.name}-{library.name}": (carried or usages)[library]
            for library in own
        }
        files |= pkg_config.files(
            package.name, str(Version(package.version)), named, {*others, *files}, places.libdir
        )
        sets = {key: modules.sets[key] for library in own for key in set_keys[library]}
        own_programs = {target.name: name for target, name in programs.items() if target.package is package}
        writer = CMakePackage(package, sets, {library.key for library in usages}, own_programs, places.libdir)
        files |= writer.files(
            *({library.name: found[library] for library in own if found} for found in (usages, carried))
        )
    return files


def _built_files(plan: Plan, keys: list[str]) -> Iterator[str]:
    """Yield the files of the targets, and of what they load."""
    for key in with_needs(plan.summary, keys):
        goal = plan.summary.goals[key]
        if goal.host:
            continue
        if goal.path and (key in keys or goal.kind in ("shared", "module")):
            yield goal.path
        # The code of a dependency's archive is inside the targets, and reads its data from there.
        if key in keys or goal.kind in ("shared", "module", "lib"):
            yield from goal.run_time_files


def _program_links(
    plan: Plan, keys: list[str], places: Places, binaries: PrefixBinaries
) -> dict[str, Symlink]:
    """Return the links in `bin` to the programs, if those are elsewhere."""
    goals = (plan.summary.goals[key] for key in keys)
    names = (binaries.built_name(goal.path) for goal in goals if goal.path and goal.kind == "bin")
    return {
        f"bin/{os.path.basename(name)}": Symlink(f"../{name}")
        for name in names
        if os.path.dirname(name) == places.bindir != "bin"
    }

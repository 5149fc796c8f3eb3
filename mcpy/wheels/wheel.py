"""Building a project, and making a wheel of it."""

from __future__ import annotations

import os
import platform
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from packaging.tags import Tag
from pyproject_metadata import StandardMetadata

from mcpy import pipeline
from mcpy.base import layout
from mcpy.base.errors import Diagnostic, Error, diagnostic
from mcpy.base.layout import BuildDir
from mcpy.base.reporting import Reporter
from mcpy.binaries import elf
from mcpy.build import goals
from mcpy.build.lock import BuildLock
from mcpy.manifest import roots
from mcpy.model.request import WHEEL, Request
from mcpy.plan.planner import Plan
from mcpy.verbs.build import build_goals
from mcpy.wheels import (
    archive,
    config_settings,
    generated_files,
    products,
    published_files,
    pyproject,
    tags,
    unique_names,
)
from mcpy.wheels.archive import Content, WrittenArchive
from mcpy.wheels.binaries import WheelBinaries
from mcpy.wheels.config_settings import ConfigSettings
from mcpy.wheels.products import Products
from mcpy.wheels.pyproject import ToolTable
from mcpy.wheels.requirements import Requirements


def build_wheel(destination: str, settings: ConfigSettings, reporter: Reporter) -> WrittenArchive:
    project, tool = os.getcwd(), pyproject.read_tool()
    metadata = pyproject.read_metadata(tool, reporter)
    request, options = config_settings.parse(settings.flags, WHEEL)
    arch = request.target.partition("-")[0] or platform.machine()
    with roots.in_project(project), BuildLock(reporter) as lock, TemporaryDirectory() as scratch:
        plan, root = pipeline.plan_and_write(request, lock, reporter), os.getcwd()
        requirements, _ = _foreseen(plan, request, tool)
        build_goals(plan.summary, goals.named(plan.summary, request, []), request, options, lock, reporter)
        with layout.WorkingDirectory(project):
            built = products.gather(tool, plan.summary, request, root)
            packages = published_files.packages(
                tool, metadata.name, (goal.name for goal in built.modules.values())
            )
            plain = {**_python_files(tool, metadata, packages, built, reporter), **built.files}
        home = _library_directory(metadata, built)
        for library in built.libraries if built.linked else ():
            plain |= products.data_of(library, home, root)
        binaries, system = _binaries(plan, requirements, built, plain, home, arch)
        _complete(metadata, requirements, settings, reporter)

        files: dict[str, Content] = {name: Path(path) for name, path in plain.items()}
        contents = binaries.contents(Path(scratch), _new_names(binaries, plain, metadata, reporter))
        # A module's name says which processor it is for, and `${python}` is this machine's.
        files |= {
            name.replace(f"-{platform.machine()}-", f"-{arch}-"): path for name, path in contents.items()
        }
        build, sources = (
            BuildDir(os.path.abspath(plan.summary.dir)),
            [f"{project}/{path}" for path in packages],
        )
        files |= generated_files.generate(tool, built, str(metadata.version), sources, build, reporter)
        reporter.report([*_leaked_paths(contents, binaries, plan), *_unimportable(built, plain)])
        if system.startswith("linux"):
            reporter.report([_not_portable(binaries)])
        if os.environ.get("CIBUILDWHEEL") and binaries.provided:
            reporter.report([_unseen_by_auditwheel(binaries.provided)])
        tag = _tag(built, [*binaries.originals, *plain.values()], system, reporter)
        with layout.WorkingDirectory(project):
            return archive.write_wheel(destination, metadata, tag, files)


def prepare_metadata(destination: str, settings: ConfigSettings, reporter: Reporter) -> WrittenArchive:
    """Write the metadata that the wheel will have. If the plan tells all of it, nothing is compiled."""
    project, tool = os.getcwd(), pyproject.read_tool()
    metadata = pyproject.read_metadata(tool, reporter)
    request, _ = config_settings.parse(settings.flags, WHEEL)
    with roots.in_project(project), BuildLock(reporter) as lock:
        requirements, is_complete = _foreseen(pipeline.plan_and_write(request, lock, reporter), request, tool)
        if is_complete:
            _complete(metadata, requirements, settings, reporter)
            with layout.WorkingDirectory(project):
                return archive.write_metadata(destination, metadata)
    with (
        TemporaryDirectory() as scratch,
        ZipFile(f"{scratch}/{build_wheel(scratch, settings, reporter).name}") as wheel,
    ):
        info = os.path.dirname(wheel.namelist()[-1])
        wheel.extractall(destination, [name for name in wheel.namelist() if name.startswith(f"{info}/")])
    return WrittenArchive(name=info)


def _foreseen(plan: Plan, request: Request, tool: ToolTable) -> tuple[Requirements, bool]:
    """Return the requirements that the plan's links show, and whether the built files can show no more."""
    targets, requirements = products.shipped(tool, plan.summary, request, os.getcwd()), Requirements(plan)
    binaries = WheelBinaries(plan, requirements, "", {}, with_runtimes=False)
    linked = [*targets.placed.values(), *(targets.libraries if targets.placed else ())]
    are_known = [binaries.foresee(str(goal.path)) for goal in linked if goal.kind != "lib"]
    return requirements, all(are_known)


def _complete(
    metadata: StandardMetadata, requirements: Requirements, settings: ConfigSettings, reporter: Reporter
) -> None:
    reporter.report(requirements.add_to(metadata))
    label = requirements.label() if settings.is_labelled_by_the_build else settings.local_version
    pyproject.add_local_version(metadata, label)


def _new_names(
    binaries: WheelBinaries, plain: Mapping[str, str], metadata: StandardMetadata, reporter: Reporter
) -> dict[str, str]:
    """Map the file names of the wheel's libraries to unique ones, bar those that a file asks for by name."""
    copies = binaries.linked_copies()
    kept = unique_names.opened_by_name(copies, [*binaries.sources.values(), *plain.values()])
    # A package's own binary files are shipped unchanged, and so go on needing the old names.
    dynamics = {path: dynamic for path in plain.values() if (dynamic := elf.dynamic(path))}
    kept |= {name: path for path, dynamic in dynamics.items() for name in dynamic.needed if name in copies}
    for name, path in sorted(kept.items()):
        text = f"{name} keeps its name, since {os.path.basename(path)} asks for it by that name"
        help = "a process loads one library of each name, so give it one that no other wheel has"
        reporter.report([diagnostic("warning", "not-bundled", text, help=help)])
    free = {name: path for name, path in copies.items() if name not in kept}
    return unique_names.choose(free, metadata.canonical_name)


def _python_files(
    tool: ToolTable, metadata: StandardMetadata, packages: Sequence[str], built: Products, reporter: Reporter
) -> dict[str, str]:
    if not packages and not built.linked and not built.files:
        raise Error(
            "target-unknown",
            f"{metadata.name} has no Python package, and this build has no Python module",
            help='list `packages` under [tool.mcpy], or give a target kind = "module" and python = true',
        )
    walker, excluded = published_files.Walker(), published_files.matching(tool.exclude)
    walker.skip(excluded)
    files = {
        os.path.relpath(path, os.path.dirname(package) or "."): os.path.abspath(path)
        for package in packages
        for path in walker.files(package)
    }
    named = {*excluded, *map(os.path.relpath, built.files.values())}
    left_out = [
        *walker.left_out,
        *(published_files.other_packages(packages) if tool.packages is None else ()),
    ]
    help = "under [tool.mcpy], name them in `packages` or `include` to have them, or in `exclude`"
    reporter.report(published_files.left_out("wheel", [path for path in left_out if path not in named], help))
    for node in (node for node in tool.exclude if not published_files.matching([node])):
        text, help = f"`{node.value}` excludes nothing", "write it from the project's directory"
        reporter.report([diagnostic("warning", "glob-empty", text, at=node.at, help=help)])
    return files


def _unimportable(built: Products, plain: Iterable[str]) -> Iterator[Diagnostic]:
    tops = {name.partition("/")[0] for name in plain}
    for name, module in built.modules.items():
        top, last = module.name.partition(".")[0], module.name.rpartition(".")[2]
        if top != module.name and top not in tops:
            text = f"the wheel has the module {module.name}, and no other file of `{top}`"
            help = "correct the target's name, or list the package in `packages` under [tool.mcpy]"
            yield diagnostic("warning", "not-bundled", text, help=help)
        defined = elf.strong_symbols(built.linked[name])
        entries = [symbol.decode() for symbol in defined if b"PyInit_" in symbol]
        if entries and f"PyInit_{last}" not in entries:
            text = f"Python cannot import {module.name}: it defines {entries[0]}, and not PyInit_{last}"
            yield diagnostic("warning", "not-bundled", text, help="give the target and its source one name")
        elif not entries and f"PyModExport_{last}".encode() not in defined:
            text = f"Python cannot import {module.name}: it does not export PyInit_{last}"
            help = (
                "define that; or, for a library that is only loaded, drop `python` and name it in `include`"
            )
            yield diagnostic("warning", "not-bundled", text, help=help)


def _library_directory(metadata: StandardMetadata, built: Products) -> str:
    """Return the directory for libraries: the outermost module's, or `NAME.libs` for a top-level module."""
    outermost = min(
        built.linked, key=lambda name: (name not in built.modules, name.count("/"), name), default=""
    )
    return os.path.dirname(outermost) or f"{metadata.canonical_name.replace('-', '_')}.libs"


def _binaries(
    plan: Plan, requirements: Requirements, built: Products, plain: Mapping[str, str], home: str, arch: str
) -> tuple[WheelBinaries, str]:
    """Return the wheel's programs and libraries, and the platform tag that they allow."""

    def gather(*, with_runtimes: bool) -> WheelBinaries:
        binaries = WheelBinaries(
            plan, requirements, home, {**plain, **built.linked}, with_runtimes=with_runtimes
        )
        for name, path in built.linked.items():
            binaries.add(name, path)
        for library in built.libraries if built.modules else ():  # A module may open one by its name.
            binaries.add_library(str(library.path))
        for path in plain.values():
            binaries.check(path, [*plain, *binaries.sources])
        return binaries

    binaries = gather(with_runtimes=False)
    paths = [Path(path) for path in (*binaries.sources.values(), *plain.values())]
    native = [path for path in paths if elf.is_elf(path)]
    if not native:
        return binaries, tags.PURE.platform
    system = tags.manylinux(native, arch)
    if not plan.context.config.target and not tags.is_this_system(system):
        # The wheel needs a newer C++ library than even this machine has, and must at least work here.
        return gather(with_runtimes=True), f"linux_{arch}"
    return binaries, system if system and not binaries.outside else f"linux_{arch}"


def _tag(built: Products, files: Iterable[str], system: str, reporter: Reporter) -> Tag:
    tag = tags.tag([*built.modules.values()], system)
    modules = [built.linked[name] for name in built.modules]
    if tag != tags.for_this_python(system) and (others := tags.unchecked_users_of_python(modules, files)):
        text = f"the wheel is for this Python alone, since {os.path.basename(others[0])} calls Python"
        help = 'for all Pythons, build that file as a module with python = "abi3"'
        reporter.report([diagnostic("note", "not-bundled", text, help=help)])
        return tags.for_this_python(system)
    return tag


def _not_portable(binaries: WheelBinaries) -> Diagnostic:
    return diagnostic(
        "warning",
        "not-bundled",
        "the wheel is only for machines like this one, and an index will refuse it",
        needs="\n".join(sorted(binaries.outside)) or "a newer C or C++ library than manylinux has",
        help="link that statically, take it from conda-forge, or run `auditwheel repair` on the wheel",
    )


def _unseen_by_auditwheel(libraries: Iterable[str]) -> Diagnostic:
    flags = " ".join(f"--exclude '{name}'" for name in sorted(libraries))
    return diagnostic(
        "note",
        "not-bundled",
        "the wheel loads libraries from its requirements or a driver, where auditwheel does not look",
        help=f'under [tool.cibuildwheel], write\nrepair-wheel-command = "auditwheel repair {flags} '
        '-w {dest_dir} {wheel}"',
    )


def _leaked_paths(contents: Mapping[str, Path], binaries: WheelBinaries, plan: Plan) -> Iterator[Diagnostic]:
    """Yield a warning for each built file that holds a path of this machine.

    The compilers are told to leave such paths out, but a define or a generator can still put one in.
    """
    build = os.path.abspath(plan.summary.dir)
    own = {os.path.basename(path) for path in binaries.sources.values() if Path(path).is_relative_to(build)}
    places = {os.getcwd(), os.path.abspath(layout.home()), sys.prefix} - {"/", "/usr", "/usr/local"}
    places |= {str(distribution.site) for distribution in plan.builder.distributions}
    pattern = b"|".join(
        rb"(?<![\w./])" + re.escape(os.fsencode(place)) + rb"[/\0]" for place in sorted(places)
    )
    for name, path in contents.items():
        data = path.read_bytes() if path.name in own else b""
        if any(os.fsencode(place) in data for place in places) and (found := re.search(pattern, data)):
            text = f"{name} holds a path of this machine, under {os.fsdecode(found[0][:-1])}"
            yield diagnostic(
                "warning", "not-bundled", text, help="look for it in defines and generated files"
            )

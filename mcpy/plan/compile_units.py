"""Hand a target's sources to their packs, in units of files that are all compiled alike."""

from __future__ import annotations

import itertools
import os
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mcpy.base import layout
from mcpy.manifest.settings import Settings
from mcpy.packs import user_code
from mcpy.packs.options import make_options
from mcpy.packs.pack import Pack
from mcpy.packs.units import Unit
from mcpy.plan.commands import looks_like_flag
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.plan.sources import SourceGroup, is_main
from mcpy.plan.targets import Target
from mcpy.toolkits import header_store

_UNUSUAL = re.compile(r"[^\w.+/-]")
# This matches lines of relative paths that can serve unchanged as their objects' names.
_PLAIN_PATHS = re.compile(r"(?:[A-Za-z0-9_][A-Za-z0-9_.+/-]*\n)*")

# The files that one entry of `flags` matches, and its settings.
PerFile = tuple[set[str], Settings]


@dataclass(frozen=True)
class Compiled:
    units: tuple[Unit, ...] = ()
    # Each object, and the source that it came from.
    objects: Mapping[str, str] = field(default_factory=dict)
    # The packs whose sources here may provide modules to dependents.
    module_rules: frozenset[str] = frozenset()

    def __add__(self, other: Compiled) -> Compiled:
        objects = {**self.objects, **other.objects}
        return Compiled(self.units + other.units, objects, self.module_rules | other.module_rules)


def module_rules(groups: Iterable[SourceGroup], settings: Iterable[Settings]) -> frozenset[str]:
    """Return the names of the packs that find modules among these sources, under any of these settings."""
    kinds = {(group.pack, group.extension) for group in groups if group.pack and group.paths}
    found = set()
    for combined, (pack, extension) in itertools.product(settings, kinds):
        with user_code.pack_blamed(pack.name):
            if pack.has_modules(extension, make_options(pack, combined.options)):
                found.add(pack.name)
    return frozenset(found)


def compile_groups(
    context: PlanContext,
    builder: GraphBuilder,
    target: Target,
    groups: Sequence[SourceGroup],
    settings: Settings,
    per_file: Sequence[PerFile],
    *,
    pic: bool,
    importable: Collection[str],
) -> Compiled:
    """Have the packs compile these groups of sources, and return the units and objects.

    `importable` names the packs whose modules the target can import from its dependencies.
    """
    own_modules = module_rules(groups, [settings, *(settings for _, settings in per_file)])
    build, manifest = context.config.dir, target.package.manifest
    units, first_new = [], len(builder.actions)
    # A tool that runs during the build gets no coverage, since those runs would count too.
    is_covered = context.is_own(target.package) and not target.for_build
    profile = context.profile if is_covered else replace(context.profile, coverage=False)
    for (pack, extension, archs, entries, _), paths in _split_into_units(groups, per_file).items():
        context.prober.probe(pack)
        builder.use_backend(pack.backend)
        unit_settings = Settings.join([settings, *(per_file[index][1] for index in entries)])
        unit_settings = _with_warnings(context, target, unit_settings)
        directory = build.obj(target.key, pack.name)
        options = make_options(pack, unit_settings.options)
        with_modules = pack.name in own_modules or pack.name in importable
        with user_code.pack_blamed(pack.name):
            is_unity = unit_settings.unity and not with_modules and pack.joins(extension, options)
        size = unit_settings.unity[-1] if is_unity else 1
        for sources, others in _in_unity_groups(paths, size):
            names = _object_names(sources, target.package.dir, build.gen(""))
            unit = Unit(
                rule=pack.name,
                target=target.key,
                extension=extension,
                sources=tuple(sources),
                objects=tuple([f"{directory}/{name}.o" for name in names]),
                dir=Path(os.path.abspath(directory)),
                output_dir=Path(os.path.abspath(os.path.dirname(target.output))),
                archs=archs,
                settings=unit_settings,
                options=options,
                profile=profile,
                standard=unit_settings.raised(manifest.standard),
                c_standard=unit_settings.raised(manifest.c_standard),
                pic=pic,
                joined=tuple(others),
                with_modules=with_modules,
                renamed=_renamed_directories(context, builder, unit_settings, sources)
                if context.hides_paths
                else (),
            )
            with user_code.pack_blamed(pack.name):
                ctx = PackContext(context, builder, target.package, pack, target)
                context.pack_for(pack, for_build=target.for_build).compile(ctx, unit)
            units.append(unit)
    # A pack may make something else of a source, such as a header, and then there is no object.
    compiles = [action for action in builder.actions[first_new:] if action.command.rule]
    return Compiled(tuple(units), {action.outputs[0]: action.inputs[0] for action in compiles}, own_modules)


def _with_warnings(context: PlanContext, target: Target, settings: Settings) -> Settings:
    """Return the settings with warnings only for the project's own code.

    To that end, its dependencies' headers count as system headers.
    """
    if settings.warnings[-1:] in ((), ("none",)):
        return settings
    if not context.is_own(target.package):
        return replace(settings, warnings=())
    dependency_dirs = [path for path in settings.include_dirs if context.is_in_dependency(path)]
    return replace(
        settings,
        include_dirs=tuple(path for path in settings.include_dirs if path not in dependency_dirs),
        system_include_dirs=(*dependency_dirs, *settings.system_include_dirs),
    )


def _renamed_directories(
    context: PlanContext, builder: GraphBuilder, settings: Settings, sources: Sequence[str]
) -> tuple[tuple[str, str], ...]:
    """Return the absolute directories that objects for other machines must not name, with stand-ins.

    A wheel's build environment is often in a directory with a random name. The list leaves out what it can of
    that environment, since a change of the list has every source compiled again.
    """
    covered = (f"{header_store.home()}/", f"{os.path.abspath(context.config.dir.path)}/")
    searched = [*settings.include_dirs, *settings.system_include_dirs]
    names = {os.path.dirname(path): "src" for path in sources}
    names |= {path: "include" for path in searched if not path.startswith(covered)}
    of_tools = [path for tool in builder.findings.tools.values() for path in (tool.path, *tool.search)]
    flags = [os.environ.get(name, "") for name in ("CPPFLAGS", "CFLAGS", "CXXFLAGS")]
    flags += [*settings.host_flags, *settings.cflags, *settings.cxxflags]
    if sys.prefix not in ("/usr", "/usr/local") and any(sys.prefix in text for text in (*of_tools, *flags)):
        names[sys.prefix] = "python"
    names |= {os.path.abspath(layout.home()): "mcpy", os.getcwd(): ".", layout.chosen_target(): layout.TARGET}
    return tuple((path, names[path]) for path in sorted(filter(os.path.isabs, names), key=len) if path != "/")


# What the files of a unit share: a pack, an extension, architectures, the indexes of the entries of `flags`
# that match them, and whether their names look like flags.
_UnitKey = tuple[Pack, str, tuple[str, ...], tuple[int, ...], bool]


def _split_into_units(
    groups: Iterable[SourceGroup], per_file: Sequence[PerFile]
) -> dict[_UnitKey, list[str]]:
    entries: dict[str, tuple[int, ...]] = {}
    for index, (matched, _) in enumerate(per_file):
        entries.update({path: (*entries.get(path, ()), index) for path in matched})
    units: dict[_UnitKey, list[str]] = defaultdict(list)
    # Entries for two backends may both bring in one host file.
    taken: dict[Pack, set[str]] = defaultdict(set)
    for group in groups:
        if pack := group.pack:
            seen, plain_key = taken[pack], (pack, group.extension, group.archs, (), False)
            paths = [path for path in group.paths if path not in seen]
            seen.update(paths)
            if not entries and not any(map(looks_like_flag, {path[0] for path in paths})):
                units[plain_key] += paths
                continue
            for path in paths:
                units[
                    pack, group.extension, group.archs, entries.get(path, ()), looks_like_flag(path)
                ].append(path)
    return {key: paths for key, paths in units.items() if paths}


def _in_unity_groups(paths: list[str], size: int) -> list[tuple[list[str], list[str]]]:
    """Return each unit's sources, with the other sources that a unity build joins to them."""
    if size == 1:
        return [(paths, [])]
    # Tests link all of a program but the object of its `main`.
    apart = [path for path in paths if is_main(path) or looks_like_flag(path)]
    rest = [path for path in paths if path not in apart]
    groups = [rest[start : start + size] for start in range(0, len(rest), size)]
    return [(group[-1:], group[:-1]) for group in groups] + ([(apart, [])] if apart else [])


def _object_names(paths: Sequence[str], package_dir: str, gen: str) -> list[str]:
    """Return a distinct relative name for each source's object, in characters that every tool takes."""
    package = "" if package_dir == "." else os.path.join(package_dir, "")
    if not package and _PLAIN_PATHS.fullmatch(text := "\n".join([*paths, ""])) and gen not in text:
        return list(paths)
    return [_object_name(path, package, gen) for path in paths]


def _object_name(path: str, package: str, gen: str) -> str:
    if path.startswith(gen):
        prefix, name = "~gen/", path.removeprefix(gen)
    elif path.startswith(package):
        prefix, name = "", path.removeprefix(package)
    else:
        prefix, name = "~root/", path
    name = _UNUSUAL.sub(_escape, name)
    if name[0] in "./":
        name = "/".join({"..": "~up", "": "~abs"}.get(part, part) for part in name.split("/"))
    return prefix + name


def _escape(character: re.Match[str]) -> str:
    return f"~{ord(character[0]):x}~"

"""Hand a target's sources to their packs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

from mcpy.graph.action import looks_like_flag
from mcpy.manifest.settings import Settings
from mcpy.packs import trusted
from mcpy.packs.options import make_options
from mcpy.packs.pack import Pack, Unit
from mcpy.plan.context import Context
from mcpy.plan.settings import Own
from mcpy.plan.sources import Group
from mcpy.plan.targets import Target

_UNUSUAL = re.compile(r"[^\w.+/\n-]")


@dataclass
class Compiled:
    units: list[Unit] = field(default_factory=list)
    # Each object, and the source that it came from.
    objects: dict[str, str] = field(default_factory=dict)


def per_file_settings(own: Own, generated: Sequence[str]) -> list[tuple[set[str], Settings]]:
    return [
        (set(scope.matches(layer.globs, needed=True, generated=generated)), settings)
        for layer, scope, settings in own.flags
    ]


def compile_groups(
    target: Target,
    groups: Iterable[Group],
    settings: Settings,
    per_file: Sequence[tuple[set[str], Settings]],
    compiled: Compiled,
    *,
    pic: bool,
) -> None:
    draft, manifest = target.scope.draft, target.scope.package.manifest
    for (pack, extension, archs, extras, _), paths in _alike(groups, per_file).items():
        draft.packs.probe(pack)
        draft.used_backends.add(pack.backend)
        joined = Settings.join([settings, *(per_file[index][1] for index in extras)])
        directory = draft.config.dir.obj(target.key, pack.name)
        unit = Unit(
            rule=pack.name,
            target=target.key,
            extension=extension,
            sources=tuple(paths),
            objects=tuple(f"{directory}/{name}.o" for name in _object_names(paths, target)),
            dir=Path(os.path.abspath(directory)),
            output_dir=Path(os.path.abspath(os.path.dirname(target.output))),
            archs=archs,
            settings=joined,
            options=make_options(pack, joined.options),
            profile=draft.profile,
            standard=manifest.standard,
            c_standard=manifest.c_standard,
            pic=pic,
        )
        first = len(draft.batches)
        with trusted.pack_blamed(pack.name):
            (draft.packs.for_build(pack) if target.for_build else pack).compile(
                Context.of(pack, target.member, target), unit
            )
        compiled.units.append(unit)
        for batch in draft.batches[first:]:
            compiled.objects.update(zip(batch.objects, batch.sources, strict=True))


_Kind = tuple[Pack, str, tuple[str, ...], tuple[int, ...], bool]


def _alike(groups: Iterable[Group], per_file: Sequence[tuple[set[str], Settings]]) -> dict[_Kind, list[str]]:
    units: dict[_Kind, list[str]] = {}
    taken: dict[Pack, set[str]] = {}
    for group in groups:
        if group.pack is None:
            continue
        # Entries for two backends may both bring in one host file.
        known = taken.setdefault(group.pack, set())
        paths = [*filterfalse(known.__contains__, group.paths)]
        known.update(paths)
        kind = (group.pack, group.extension, group.archs)
        if paths and not per_file and not looks_like_flag(paths):
            units.setdefault((*kind, (), False), []).extend(paths)
            continue
        for path in paths:
            extras = tuple(i for i, (files, _) in enumerate(per_file) if path in files)
            units.setdefault((*kind, extras, looks_like_flag([path])), []).append(path)
    return units


def _object_names(paths: Sequence[str], target: Target) -> list[str]:
    """A different name for each source, inside the object directory, in characters that every tool takes."""
    package = os.path.join(target.scope.package.dir, "")
    gen = target.scope.draft.config.dir.gen("")
    lines = "\n".join(["", *paths])
    plain = not _UNUSUAL.search(lines)
    if plain and package == "./" and not any(f"\n{start}" in lines for start in (".", "/", gen)):
        return list(paths)
    names = []
    for path in paths:
        if path.startswith(gen):
            prefix, name = "~gen/", path[len(gen) :]
        elif path.startswith(package):
            prefix, name = "", path[len(package) :]
        else:
            prefix, name = "" if package == "./" else "~root/", path
        if not plain:
            name = _UNUSUAL.sub(lambda found: f"~{ord(found[0]):x}~", name)
        if name[0] in "./":
            name = "/".join({"..": "~up", "": "~abs"}.get(part, part) for part in name.split("/"))
        names.append(prefix + name)
    return names

"""The entries of `sources` that apply to a target, and the files that they match."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.lang.accel import Accel
from mcpy.manifest.raw_settings import Item, Layer, SourceEntry
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.scope import Scope
from mcpy.plan.targets import Target
from mcpy.resolve.package import Package

# These are the extensions of sources that compilers or generators take, and that no bundled pack does.
_OTHER_LANGUAGES = {
    *(".f", ".for", ".ftn", ".fpp", ".f77", ".f90", ".f95", ".f03", ".f08", ".f18", ".cuf"),
    *(".c++m", ".mpp", ".ii", ".m", ".mm", ".asm", ".nasm"),
    *(".ispc", ".pyx", ".l", ".ll", ".y", ".yy", ".hlsl", ".metal", ".slang", ".wgsl"),
}


class Matched(NamedTuple):
    entry: SourceEntry
    paths: list[str]


def target_entries(
    context: PlanContext, builder: GraphBuilder, target: Target, generated: Collection[str] | None
) -> list[Matched]:
    """Return the package's entries, if the target takes those, and then the target's own."""
    entries: list[Matched] = []
    if target.takes_package_sources:
        scope = Scope(context, target.package)
        if _has_default_sources(target.package):
            entries.append(_default_entry(scope))
        entries += _matched(builder.package_layers(target.package), scope, generated)
    return [*entries, *_matched(builder.target_layers(target), Scope.of(context, target), generated)]


def check_package_globs(context: PlanContext, builder: GraphBuilder, package: Package) -> None:
    """Refuse a package's glob that matches nothing, even if no target takes the package's sources."""
    list(_matched(builder.package_layers(package), Scope(context, package), None))


def unknown_sources(context: PlanContext, builder: GraphBuilder, package: Package) -> list[str]:
    """Return the files under `src/` that look like code, and that the default `sources` silently skips."""
    targets = context.members[package.name].targets.values()
    if builder.installed(package) or not _has_default_sources(package):
        return []
    if not any(target.takes_package_sources for target in targets):
        return []

    def looks_like_code(extension: str) -> bool:
        for_extension, lower = context.packs.for_extension, extension.lower()
        return not for_extension(extension) and (
            lower in _OTHER_LANGUAGES or any(lower in pack.extensions for pack in for_extension(lower))
        )

    scope = Scope(context, package)
    found = by_extension(scope.matches([Item("src/**", package.manifest.file)], needed=False))
    paths = [path for extension in filter(looks_like_code, found) for path in found[extension]]
    if not paths:
        return []
    named = {path for action in builder.actions_in(package) for path in action.inputs}
    for target in targets:
        named.update(
            path for matched in target_entries(context, builder, target, None) for path in matched.paths
        )
    return sorted(set(paths) - named - _conditional_files(scope))


def decide_files(entries: Sequence[Matched], accels: Sequence[Accel | None]) -> list[list[str]]:
    """Return the files that each entry decides. `accels` has each entry's accel, or None for a plain entry.

    Among plain entries, and among those for one backend, the last to match a file decides it. An entry with
    an accel takes a file from the plain ones. An exclusion takes it from all that stand before it.
    """
    # By backend, the index of the entry that decides each file.
    deciders: dict[str | None, dict[str, int]] = {None: {}}
    for index, ((entry, paths), accel) in enumerate(zip(entries, accels, strict=True)):
        if entry.exclusion:
            for decided in deciders.values():
                for path in paths:
                    decided.pop(path, None)
        else:
            backend = None if accel is None else "".join(backend.name for backend in accel)
            deciders.setdefault(backend, {}).update(dict.fromkeys(paths, index))
    for (_, paths), accel in zip(entries, accels, strict=True):
        if accel is not None:
            for path in paths:
                deciders[None].pop(path, None)
    files: list[list[str]] = [[] for _ in entries]
    for decided in deciders.values():
        for path, index in decided.items():
            files[index].append(path)
    return files


def by_extension(paths: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for path in paths:
        dot = path.rfind(".")
        groups[path[dot:] if dot > path.rfind("/") else ""].append(path)
    return groups


def _has_default_sources(package: Package) -> bool:
    written = package.manifest.layers[0].sources
    return written is None or (bool(written) and all(entry.exclusion for entry in written))


def _conditional_files(scope: Scope) -> set[str]:
    files: set[str] = set()
    for entry in (entry for layer in scope.package.manifest.layers[1:] for entry in layer.sources or ()):
        with contextlib.suppress(Error):  # An entry whose condition holds is checked later.
            files.update(scope.matches(entry.globs, needed=False))
    return files


def _default_entry(scope: Scope) -> Matched:
    """Return the default entry: all files under `src/` that a pack knows, bar those of conditional tables."""
    manifest = scope.package.manifest
    entry = SourceEntry((Item("src/**", manifest.file),), f"{manifest.file}, the default build.sources")
    conditional = _conditional_files(scope)
    found = by_extension(path for path in scope.matches(entry.globs, needed=False) if path not in conditional)
    known = filter(scope.context.packs.for_extension, found)
    return Matched(entry, [path for extension in known for path in found[extension]])


def _matched(layers: Iterable[Layer], scope: Scope, generated: Collection[str] | None) -> Iterator[Matched]:
    for layer in layers:
        for entry in layer.sources or ():
            if scope.holds(layer.when) and scope.holds(entry.when):
                globs = (
                    [replace(glob, text=glob.text[1:]) for glob in entry.globs]
                    if entry.exclusion
                    else entry.globs
                )
                yield Matched(entry, scope.matches(globs, needed=not entry.exclusion, generated=generated))

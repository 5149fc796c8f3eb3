"""From a target's `sources` to the files that each pack gets."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mcpy.errors import Error
from mcpy.lang.accel import Accel, Backend
from mcpy.manifest.layers import Item, SourceEntry
from mcpy.packs.pack import Pack
from mcpy.plan.narrowing import describe, narrow
from mcpy.plan.scope import Scope
from mcpy.plan.targets import Member, Target


class Group(NamedTuple):
    """Files that one entry brings in, and that share an extension."""

    entry: SourceEntry
    extension: str
    paths: Sequence[str]
    # None if no active pack takes them.
    pack: Pack | None = None
    archs: tuple[str, ...] = ()
    # The backend that the entry names or, if the files' pack is inactive, that pack's.
    backend: str | None = None


@dataclass
class Sources:
    groups: list[Group] = field(default_factory=list)
    # The entries whose files this configuration leaves out, each with the accel that it needs.
    dropped: list[tuple[SourceEntry, str]] = field(default_factory=list)


def target_sources(target: Target, generated: Collection[str] | None) -> Sources:
    """`generated` is what its `source` actions write, or None while those are still being declared."""
    return _choose(_entries(target, generated), generated or (), target.scope)


def fates(target: Target, path: str) -> Iterator[tuple[str, str]]:
    """Each entry that matches a file, and what it does with it."""
    sources = target_sources(target, None)
    taken = {group.entry.at: group for group in sources.groups if path in group.paths}
    dropped = {entry.at: needs for entry, needs in sources.dropped}
    for entry in (entry for entry, paths in _entries(target, None) if path in paths):
        if group := taken.get(entry.at):
            archs = f", for {', '.join(group.archs)}" if group.archs else ""
            yield (
                entry.at,
                f"taken by the {group.pack.name} pack{archs}" if group.pack else "taken, for an action",
            )
        elif entry.exclusion:
            yield entry.at, "excluded"
        elif entry.at in dropped:
            yield (
                entry.at,
                f"dropped: it needs {dropped[entry.at]}, "
                f"and the build has {target.scope.draft.config.describe()}",
            )
        else:
            yield entry.at, "matched, but it is a header or another entry decides"
    for layer in (*(target.member.layers if target.takes_package_sources else ()), *target.layers):
        for entry in layer.sources or ():
            if not (target.scope.holds(layer.when) and target.scope.holds(entry.when)):
                with contextlib.suppress(Error):
                    if path in target.scope.matches(entry.globs, needed=False):
                        yield entry.at, "dropped: its condition is false"


def _entries(target: Target, generated: Collection[str] | None) -> list[tuple[SourceEntry, list[str]]]:
    entries = list(_package_entries(target.member, generated)) if target.takes_package_sources else []
    for layer in target.layers:
        entries += _matched(layer.sources or (), target.scope, generated)
    return entries


def check_package_globs(member: Member) -> None:
    """A glob that matches nothing is refused even if no target takes the package's sources."""
    for layer in member.layers:
        if member.scope.holds(layer.when):
            list(_matched(layer.sources or (), member.scope, None))


def _package_entries(
    member: Member, generated: Collection[str] | None
) -> Iterator[tuple[SourceEntry, list[str]]]:
    scope, written = member.scope, member.layers[0].sources
    if written is None or (written and all(entry.exclusion for entry in written)):
        yield _default_entry(member)
    for layer in member.layers:
        if scope.holds(layer.when):
            yield from _matched(layer.sources or (), scope, generated)


def _default_entry(member: Member) -> tuple[SourceEntry, list[str]]:
    scope, manifest = member.scope, member.package.manifest
    entry = SourceEntry((Item("src/**", manifest.file),), f"{manifest.file}, the default build.sources")
    conditional: set[str] = set()
    for other in (each for layer in manifest.layers[1:] for each in layer.sources or ()):
        with contextlib.suppress(Error):  # If the entry is on, it is checked when its turn comes.
            conditional.update(scope.matches(other.globs, needed=False))
    paths = [path for path in scope.matches(entry.globs, needed=False) if path not in conditional]
    by_extension = _by_extension(paths).items()
    return entry, [
        path for extension, files in by_extension if scope.draft.packs.knowing(extension) for path in files
    ]


def _matched(
    entries: Iterable[SourceEntry], scope: Scope, generated: Collection[str] | None
) -> Iterator[tuple[SourceEntry, list[str]]]:
    for entry in entries:
        if scope.holds(entry.when):
            globs = [replace(g, text=g.text[1:]) for g in entry.globs] if entry.exclusion else entry.globs
            yield entry, scope.matches(globs, needed=not entry.exclusion, generated=generated)


def _choose(
    entries: list[tuple[SourceEntry, list[str]]], generated: Collection[str], scope: Scope
) -> Sources:
    draft = scope.draft
    made = SourceEntry((Item("a generated source", ""),), f"{scope.package.manifest.file}, a `source` action")
    entries = [
        (made, [path for path in generated if draft.packs.knowing(os.path.splitext(path)[1])]),
        *entries,
    ]
    # An exclusion acts on what stands before it. With nothing before it, it must mean what follows.
    while len(entries) > 2 and entries[1][0].exclusion and not all(e.exclusion for e, _ in entries[1:]):
        entries.append(entries.pop(1))
    accels = [_accel_of(entry, scope) for entry, _ in entries]
    # For plain entries, and for each backend, the index of the entry that decides each file.
    deciders: dict[str | None, dict[str, int]] = {None: {}}
    for index, ((entry, paths), accel) in enumerate(zip(entries, accels, strict=True)):
        if entry.exclusion:
            for decided in deciders.values():
                for path in paths:
                    decided.pop(path, None)
        else:
            key = None if accel is None else "".join(backend.name for backend in accel)
            deciders.setdefault(key, {}).update(dict.fromkeys(paths, index))
    for (_, paths), accel in zip(entries, accels, strict=True):
        for path in paths if accel is not None else ():
            deciders[None].pop(path, None)
    decided_by: dict[int, list[str]] = {}
    for decided in deciders.values():
        for path, index in decided.items():
            decided_by.setdefault(index, []).append(path)

    sources = Sources()
    for index, paths in sorted(decided_by.items()):
        entry, accel = entries[index][0], accels[index]
        wanted = next(iter(accel or ()), None)
        archs = () if accel is None else narrow(entry, wanted, draft)
        if archs is None:
            sources.dropped.append((entry, str(accel) or "none"))
            continue
        for extension, files in _by_extension(paths).items():
            _assign(
                Group(entry, extension, files, None, archs, wanted.name if wanted else None), scope, sources
            )
    return sources


def _accel_of(entry: SourceEntry, scope: Scope) -> Accel | None:
    backend = scope.draft.packs.get(entry.rule, entry.at).backend if entry.rule else None
    if backend is None:
        return entry.accel
    if entry.accel is not None and backend not in entry.accel:
        problem = f"the rule `{entry.rule}` builds for {backend}, not for {entry.accel or 'no accelerator'}"
        raise Error("manifest-invalid", problem, at=entry.at, help="drop `accel`, or make the two agree")
    return entry.accel or Accel((Backend(backend),))


def _assign(group: Group, scope: Scope, sources: Sources) -> None:
    config, packs, entry = scope.draft.config, scope.draft.packs, group.entry
    knowing = packs.knowing(group.extension)
    claimants = [pack for pack in knowing if group.extension in pack.extensions]
    if knowing and not claimants:
        return
    active = [packs.get(entry.rule)] if entry.rule else list(filter(config.is_active, claimants))
    active = [pack for pack in active if pack.backend == group.backend] or active
    if len(active) > 1:
        raise Error(
            "manifest-invalid",
            f"the packs {' and '.join(pack.name for pack in active)} both claim {group.paths[0]}",
            at=entry.at,
            help=f'choose one: {{ glob = "{describe(entry)}", rule = "{active[0].name}" }}',
        )
    if active:
        archs = group.archs if active[0].backend == group.backend else config.archs(active[0])
        sources.groups.append(group._replace(pack=active[0], archs=archs))
    elif claimants and entry.accel is None and config.source:
        sources.dropped.append((entry, claimants[0].backend or ""))
    else:
        sources.groups.append(group._replace(backend=claimants[0].backend) if claimants else group)


def _by_extension(paths: list[str]) -> dict[str, list[str]]:
    first = os.path.splitext(paths[0])[1] if paths else ""
    if first and "\0".join([*paths, ""]).count(first + "\0") == len(paths):
        return {first: paths}
    groups: dict[str, list[str]] = {}
    for path in paths:
        dot = path.rfind(".")
        groups.setdefault(path[dot:] if dot > path.rfind("/") else "", []).append(path)
    return groups


def check_consumed(target: Target, sources: Sources, read: Collection[str], *, empty: bool) -> None:
    """Refuse files that nothing would compile, and a target that is `empty` because they were dropped."""
    draft = target.scope.draft
    dropped = list(sources.dropped)
    for group in sources.groups:
        unread = [path for path in group.paths if path not in read] if group.pack is None else []
        inactive = group.backend if group.backend not in draft.config.backends else None
        if len(unread) < len(group.paths):
            draft.used_backends.update([group.backend] if group.pack is None else [])
        if unread and inactive and empty and target.member is not draft.root:
            dropped.append((group.entry, inactive))
        elif unread:
            help = 'exclude it with "!glob", name its pack with `rule`, or make it an action\'s input'
            if inactive:
                help = f"build it with --accel {inactive}, or leave it out with --no-accel"
            raise Error(
                "source-unconsumed",
                f"nothing in this build compiles or reads {unread[0]}"
                + (f" and {len(unread) - 1} more" if unread[1:] else ""),
                at=group.entry.at,
                needs=inactive or "",
                build=draft.config.describe() if inactive else "",
                help=help,
            )
    if empty and dropped:
        entry, needs = dropped[0]
        backend = "".join(filter(str.isalpha, needs.partition("+")[0].partition(" ")[0]))
        raise Error(
            "accel-mismatch",
            f"this build drops every source of {target.key}",
            at=entry.at,
            needs=needs,
            build=draft.config.describe(),
            help=f"build with --accel '{needs}', or give the target, or the dependency on it, "
            f"when = 'accelerator = \"{backend}\"'",
        )

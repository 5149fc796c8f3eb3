"""Turn a target's `sources` into the files that each pack gets, narrowed to the build's architectures."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.configure.configuration import Configuration
from mcpy.lang.accel import Accel, Backend, natural_order
from mcpy.manifest.raw_settings import Item, SourceEntry
from mcpy.packs import user_code
from mcpy.packs.pack import Pack
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.plan_checks import check_backend_name
from mcpy.plan.source_entries import Matched, by_extension, decide_files, target_entries
from mcpy.plan.targets import Target


class SourceGroup(NamedTuple):
    """Files that one entry brings in, and that share an extension."""

    entry: SourceEntry
    extension: str
    paths: Sequence[str]
    archs: tuple[str, ...]
    # The backend that the entry names or, if the files' pack is inactive, that pack's.
    backend: str | None
    # The pack is None if no active pack takes the files.
    pack: Pack | None = None


class Sources(NamedTuple):
    groups: list[SourceGroup]
    # The entries whose files this configuration leaves out, each with the accel that it needs.
    dropped: list[tuple[SourceEntry, str]]


def target_sources(
    context: PlanContext,
    builder: GraphBuilder,
    target: Target,
    generated: Collection[str] | None,
    brought: Sequence[str] = (),
) -> Sources:
    """Return the target's sources in groups, and the entries that this configuration drops.

    `generated` is what the target's `source` actions write, or None while those are still being declared.
    `brought` has its dependencies' `module_sources`.
    """
    # A glob also sees what a build program wrote, even in a target that does not take all such files.
    visible = None if generated is None else [*generated, *builder.written]
    written = target_entries(context, builder, target, visible)
    generated_entry = SourceEntry(
        (Item("a generated source", ""),), f"{target.package.manifest.file}, a `source` action"
    )
    known = [path for path in generated or () if context.packs.for_extension(os.path.splitext(path)[1])]
    entries = [Matched(generated_entry, [*known, *brought]), *_exclusions_last(written)]
    accels = [_accel_of(context, matched.entry) for matched in entries]

    sources = Sources([], [])
    for (entry, _), accel, paths in zip(entries, accels, decide_files(entries, accels), strict=True):
        if not paths:
            continue
        wanted = next(iter(accel or ()), None)
        if wanted and wanted.name not in context.config.accel:
            check_backend_name(wanted.name, entry.at, context.packs, builder.findings)
        archs = () if accel is None else narrow(entry, wanted, context.config)
        if archs is None:
            sources.dropped.append((entry, str(accel) or "none"))
            continue
        for extension, files in by_extension(paths).items():
            _assign(
                context, SourceGroup(entry, extension, files, archs, wanted.name if wanted else None), sources
            )
    return sources


def _exclusions_last(entries: list[Matched]) -> list[Matched]:
    """Move leading exclusions to the end.

    An exclusion acts on what stands before it. With nothing before it, it must mean what follows.
    """
    first = next((index for index, matched in enumerate(entries) if not matched.entry.exclusion), 0)
    return entries[first:] + entries[:first]


def _accel_of(context: PlanContext, entry: SourceEntry) -> Accel | None:
    """Return the accel that an entry asks for, by its `accel` or by the pack that its `rule` names."""
    backend = context.packs.get(entry.rule, entry.at).backend if entry.rule else None
    if backend is None:
        return entry.accel
    if entry.accel is not None and backend not in entry.accel:
        problem = f"the rule `{entry.rule}` builds for {backend}, not for {entry.accel or 'no accelerator'}"
        raise Error("manifest-invalid", problem, at=entry.at, help="drop `accel`, or make the two agree")
    return entry.accel or Accel((Backend(backend),))


def _assign(context: PlanContext, group: SourceGroup, sources: Sources) -> None:
    """Add a group to `sources`, with the pack that takes it."""
    config, packs, entry = context.config, context.packs, group.entry
    for_extension = packs.for_extension(group.extension)
    claimants = [pack for pack in for_extension if group.extension in pack.extensions]
    if for_extension and not claimants:
        return  # The files are headers.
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
    elif claimants and entry.accel is None and config.accel_was_chosen:
        # Somebody chose an accel without this backend, and so chose to leave its files out.
        sources.dropped.append((entry, claimants[0].backend or ""))
    else:
        sources.groups.append(group._replace(backend=claimants[0].backend) if claimants else group)


def check_consumed(
    context: PlanContext, builder: GraphBuilder, target: Target, sources: Sources, *, empty: bool
) -> None:
    """Refuse files that nothing would compile, and a target that is `empty` because they were dropped."""
    config, dropped = context.config, list(sources.dropped)
    unclaimed = [group for group in sources.groups if group.pack is None]
    read = {path for action in builder.actions_in(target.package) if unclaimed for path in action.inputs}
    for group in unclaimed:
        unread = [path for path in group.paths if path not in read]
        inactive = group.backend if group.backend not in config.backends else None
        if len(unread) < len(group.paths):
            builder.use_backend(group.backend)
        if unread and inactive and empty and not context.is_own(target.package):
            dropped.append((group.entry, inactive))
        elif unread:
            raise _unconsumed(unread, group.entry.at, inactive, config.describe())
    if empty and dropped:
        entry, needs = dropped[0]
        backend = "".join(filter(str.isalpha, needs.partition("+")[0].partition(" ")[0]))
        raise Error(
            "accel-mismatch",
            f"this build drops every source of {target.key}",
            at=entry.at,
            needs=needs,
            build=config.describe(),
            help=f"build with --accel '{needs}', or give the target, or the dependency on it, "
            f"when = 'accelerator = \"{backend}\"'",
        )


def _unconsumed(paths: list[str], at: str, inactive_backend: str | None, build: str) -> Error:
    problem = f"nothing in this build compiles or reads {paths[0]}"
    if len(paths) > 1:
        problem += f" and {len(paths) - 1} more"
    if inactive_backend:
        help = f"build it with --accel {inactive_backend}, or leave it out with --no-accel"
        return Error("source-unconsumed", problem, at=at, needs=inactive_backend, build=build, help=help)
    help = 'exclude it with "!glob", name its pack with `rule`, or make it an action\'s input'
    return Error("source-unconsumed", problem, at=at, help=help)


def is_main(path: str) -> bool:
    """Whether the file is named `main`, in any case, since old code often has its names in capitals."""
    return os.path.splitext(os.path.basename(path))[0].lower() == "main"


def narrow(entry: SourceEntry, wanted: Backend | None, config: Configuration) -> tuple[str, ...] | None:
    """Return the architectures to build an entry for, or None to drop the entry.

    `wanted` is the backend that the entry asks for, or None if it asks for no accelerator.
    """
    if wanted is None:
        return None if config.accel else ()
    built = config.accel.get(wanted.name)
    if built is None:
        return None
    pack = config.backends[wanted.name]
    have = config.archs(pack)
    try:
        with user_code.pack_blamed(pack.name):
            # The pack knows architectures' other spellings. Here the floor is a bound, and asks for no code.
            named = pack.architectures(replace(wanted, floor="")) if wanted.archs else ()
            for arch in named:
                pack.rank(arch)
            above = [arch for arch in have if wanted.floor and pack.rank(arch) >= pack.rank(wanted.floor)]
    except Error as error:
        raise error.located(entry.at) from None
    missing = [arch for arch in named if arch not in have]
    shared = tuple(arch for arch in have if wanted.bare or arch in named or arch in above)
    version = pack.version or built.version
    too_old = bool(wanted.version and version) and _numbers(version) < _numbers(wanted.version)
    if not too_old and not missing and (above or not wanted.floor):
        return shared
    if entry.optional:
        return shared if shared and not too_old else None
    fix = f"add {', '.join(missing) or f'one at or above {wanted.floor}'} to --accel"
    lack = "an architecture"
    if too_old:
        lack, fix = f"a version of {wanted.name}", f"use {wanted.name} {wanted.version} or later"
    raise Error(
        "accel-mismatch",
        f"{describe(entry)} needs {lack} that this build lacks",
        at=entry.at,
        needs=str(wanted),
        build=config.describe() + (f", with {wanted.name} {version}" if too_old else ""),
        help=f"{fix}, or mark the entry optional = true",
    )


def describe(entry: SourceEntry) -> str:
    return ", ".join(glob.text for glob in entry.globs)


def _numbers(version: str) -> list[int]:
    """Return a version's numbers, padded so that 13 and 13.0 are equal."""
    return ([part for part in natural_order(version)[0] if isinstance(part, int)] + [0] * 4)[:4]

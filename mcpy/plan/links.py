"""Work out what goes into each archive, library and program, and have the packs link it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mcpy.base.layout import shorten
from mcpy.configure.registry import HOST
from mcpy.manifest.settings import Settings
from mcpy.packs import user_code
from mcpy.packs.hook_results import StableAbi
from mcpy.packs.options import make_options
from mcpy.packs.pack import Pack
from mcpy.packs.units import Library, Link, Unit
from mcpy.plan.compile_units import Compiled
from mcpy.plan.context import PlanContext
from mcpy.plan.deferred_links import deferred
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.link_order import LinkOrder, link_order
from mcpy.plan.pack_context import PackContext
from mcpy.plan.settings import Need, SettingsFragment, join
from mcpy.plan.sources import is_main
from mcpy.plan.targets import Target
from mcpy.platform.libraries import OUTPUT_NAMES, PLACEHOLDER_RUN_PATH

# With more host objects than this, a program gives them to its tests in one archive.
_MOST_LOOSE_OBJECTS = 32


class TestObjects(NamedTuple):
    """The parts of a program that its tests link."""

    objects: tuple[str, ...] = ()
    libraries: tuple[Library, ...] = ()
    units: tuple[Unit, ...] = ()


class IndirectLinks(NamedTuple):
    """The offers and libraries that shared libraries have linked, at any depth."""

    offers: frozenset[str] = frozenset()
    # The paths of archives, and the words of `libs` and `ldflags`.
    libs: frozenset[str] = frozenset()


class PlannedTarget(NamedTuple):
    """A target whose compiles are planned."""

    fragments: tuple[SettingsFragment, ...]
    needs: tuple[Need, ...]
    compiled: Compiled
    # The outputs of the target's `object` actions.
    extra_objects: tuple[str, ...] = ()
    # The objects in the target's file, after the packs' merges and additions. None if it has no file.
    contents: tuple[str, ...] | None = None
    # Whether the target, or anything that it links, has code or offers of a pack other than the host's.
    with_device_packs: bool = False
    # This is set for a program whose tests link its code.
    test_objects: TestObjects | None = None
    # This is set for a shared library, so that its users need not walk what is behind it in quadratic time.
    held: IndirectLinks = IndirectLinks()
    # The names of the Python distributions whose settings it has, and the stable ABIs that it keeps to.
    distributions: tuple[str, ...] = ()
    stable_abis: Mapping[str, StableAbi] = {}

    @property
    def objects(self) -> list[str]:
        return [*self.compiled.objects, *self.extra_objects]


def link(
    context: PlanContext,
    builder: GraphBuilder,
    target: Target,
    built: Mapping[Target, PlannedTarget],
    settings: Settings,
) -> tuple[str, ...] | None:
    """Have the packs make the target's file, and return its objects, or None for an empty `lib`."""
    if target.kind == "lib":
        return _archive(context, builder, target, built, settings)
    made = _with_device_packs(context, builder, _gather(context, target, built), target, settings)
    _run_link_hook(context, builder, HOST, made, target, settings)
    if is_linked_for_wheel(context, target):
        # The first file runs here, and its run path shows what it loads. The wheel's has no local path.
        output = context.config.dir.for_wheel(target.output)
        for_wheel = replace(made, output=output, run_path=PLACEHOLDER_RUN_PATH)
        _run_link_hook(context, builder, HOST, for_wheel, target, settings)
    return made.objects


def _archive(
    context: PlanContext,
    builder: GraphBuilder,
    target: Target,
    built: Mapping[Target, PlannedTarget],
    settings: Settings,
) -> tuple[str, ...] | None:
    own = built[target]
    if not own.objects and not target.sealed:
        return None
    alone = replace(_gather(context, target, {target: own._replace(needs=())}), settings=Settings())
    if target.sealed:
        made = _with_device_packs(context, builder, _gather(context, target, built), target, settings)
    else:
        # Gathering all that each archive of a long chain needs would take quadratic time.
        made = deferred(alone, lambda: _gather(context, target, built))
        with_options = {name for name, _, _ in settings.options if own.with_device_packs}
        active = {pack.name for pack in context.config.backends.values()}
        for name in sorted({*_device_packs(alone), *(with_options & active)}):
            made = _run_link_hook(context, builder, name, made, target, settings)
    if not made.objects:
        return None
    _run_link_hook(context, builder, HOST, replace(alone, objects=made.objects), target, settings)
    compiled = own.compiled.objects  # These paths are spelled as the graph's are. A pack's may not be.
    return tuple(dict.fromkeys(path if path in compiled else shorten(path) for path in made.objects))


def is_linked_for_wheel(context: PlanContext, target: Target) -> bool:
    return context.for_wheel and target.kind in ("bin", "shared", "module") and not target.copy_of


class InterfaceLink(NamedTuple):
    link: Link
    # The fragments that the link takes its settings from, and what each device pack has added to those.
    fragments: Sequence[SettingsFragment]
    added: Mapping[str, Settings]


def interface(
    context: PlanContext, builder: GraphBuilder, library: Target, built: Mapping[Target, PlannedTarget]
) -> InterfaceLink:
    """Return the link of a program that has nothing of its own, and uses this library."""
    user = replace(library, spec=replace(library.spec, kind="interface"))
    built = {**built, user: PlannedTarget((), (Need(library, True),), Compiled())}
    made, added = _gather(context, user, built), {}
    for name in _interested_packs(context, made, library):
        before, made = made.settings, _run_link_hook(context, builder, name, made, library, Settings())
        added[name] = made.settings.beyond(before)
    made = _run_link_hook(context, builder, HOST, made, library, Settings())
    return InterfaceLink(made, _linked_fragments(_order(user, built), built), added)


def objects_for_tests(
    context: PlanContext, builder: GraphBuilder, program: Target, built: PlannedTarget
) -> TestObjects:
    """Return all of a program's objects but that of the source named `main`."""
    objects = built.compiled.objects
    kept = {name: source for name, source in objects.items() if not is_main(source)}
    if len(kept) == len(objects):  # No source is named `main`, so any might hold it, and none is taken.
        return TestObjects()
    units = tuple(
        replace(unit, objects=names, sources=tuple(kept[name] for name in names))
        for unit in built.compiled.units
        if (names := tuple(name for name in unit.objects if name in kept))
    )
    host = {name: kept[name] for unit in units if unit.rule == HOST for name in unit.objects}
    if len(host) <= _MOST_LOOSE_OBJECTS:
        return TestObjects((*kept, *built.extra_objects), (), units)
    output = context.config.dir.obj(program.key, os.path.basename(OUTPUT_NAMES["lib"].format("lent")))
    archive = replace(program, spec=replace(program.spec, kind="lib"), output=output)
    link(context, builder, archive, {archive: PlannedTarget((), (), Compiled((), host))}, Settings())
    loose = (*(name for name in kept if name not in host), *built.extra_objects)
    return TestObjects(loose, (Library(output, False, True, tuple(host)),), units)


def _device_packs(link: Link) -> list[str]:
    """Return the names of the packs, other than the host's, that have code or offers in the link."""
    offering = {offer.partition(":")[0] for offer in link.offers | link.indirect_offers}
    return sorted({*(unit.rule for unit in link.units), *offering} - {HOST})


def _with_device_packs(
    context: PlanContext, builder: GraphBuilder, link: Link, target: Target, settings: Settings
) -> Link:
    """Run the device packs' link hooks, and return the link as they leave it."""
    for name in _interested_packs(context, link, target):
        link = _run_link_hook(context, builder, name, link, target, settings)
    return link


def _interested_packs(context: PlanContext, link: Link, target: Target) -> list[str]:
    """Return the names of the device packs that see a link.

    Foreign files may hold any backend's code, so a link with any goes to each pack that can read built files.
    """
    names = set(_device_packs(link))
    compiled = sum(len(unit.objects) for unit in link.units)
    linked = len(link.objects) + sum(len(library.objects) for library in link.libraries)
    if (link.settings.libs or link.settings.ldflags or linked > compiled) and not target.for_build:
        names |= {pack.name for pack in context.config.backends.values() if type(pack).read is not Pack.read}
    return sorted(names)


def _run_link_hook(
    context: PlanContext, builder: GraphBuilder, name: str, link: Link, target: Target, settings: Settings
) -> Link:
    pack = context.pack_for(context.packs.get(name), for_build=target.for_build)
    directory = Path(
        os.path.abspath(context.config.dir.obj(target.key, name + ("~wheel" if link.run_path else "")))
    )
    with user_code.pack_blamed(name):
        given = link.replace(dir=directory, options=make_options(pack, settings.options))
        made = pack.link(PackContext(context, builder, target.package, pack, target), given)
        if not isinstance(made, Link):
            raise TypeError("`link` must return a Link")
    if name == HOST or target.kind == "lib" or made != given or name in _device_packs(link):
        builder.use_backend(pack.backend)
    return made


def indirect_links(library: Target, built: Mapping[Target, PlannedTarget]) -> IndirectLinks:
    inside = _order(library, built).inside
    behind, fragments = (
        _behind_shared(inside, built),
        [fragment for target in inside for fragment in built[target].fragments],
    )
    words = [word for fragment in fragments for word in (*fragment.settings.libs, *fragment.settings.ldflags)]
    return IndirectLinks(
        behind.offers.union(fragment.offer for fragment in fragments if fragment.offer),
        behind.libs.union(words, (target.output for target in inside if target.kind == "lib")),
    )


def _behind_shared(inside: Iterable[Target], built: Mapping[Target, PlannedTarget]) -> IndirectLinks:
    """Return what is held by the shared libraries that the `inside` targets need."""
    held = [built[need.target].held for target in inside for need in built[target].needs if need.linked]
    offers, libs = zip(IndirectLinks(), *held, strict=True)
    return IndirectLinks(frozenset().union(*offers), frozenset().union(*libs))


def _order(target: Target, built: Mapping[Target, PlannedTarget]) -> LinkOrder[Target]:
    return link_order(
        target,
        lambda node: [(need.target, need.public) for need in built[node].needs if need.linked],
        lambda node: node.kind == "shared",
    )


def _linked_fragments(
    linked: LinkOrder[Target], built: Mapping[Target, PlannedTarget]
) -> list[SettingsFragment]:
    fragments = [
        fragment
        for member in linked.order
        for fragment in built[member].fragments
        if fragment.public or member in linked.inside
    ]
    # What is compiled into an archive needs its offers wherever the archive is linked.
    archives = [target for target in linked.order if target.kind == "lib" and target not in linked.inside]
    return fragments + [
        fragment for target in archives for fragment in built[target].fragments if fragment.offer
    ]


def _gather(context: PlanContext, target: Target, built: Mapping[Target, PlannedTarget]) -> Link:
    linked = _order(target, built)
    behind, own_units = _behind_shared(linked.inside, built), built[target].compiled.units
    objects, libraries, units = built[target].objects, [], list(own_units)
    for library in linked.order[1:]:
        planned = built[library]
        if library.kind == "shared":
            libraries.append(Library(library.output, True, False, ()))
            continue
        if planned.test_objects:
            objects += planned.test_objects.objects
            libraries += planned.test_objects.libraries
            units += planned.test_objects.units
            own_units = (*own_units, *planned.test_objects.units)
            continue
        if planned.compiled.objects or planned.extra_objects:
            whole = library.spec.whole_archive and library.output not in behind.libs
            libraries.append(
                Library(library.output, False, whole, planned.contents or (), library in linked.circular)
            )
        units += planned.compiled.units

    fragments = _linked_fragments(linked, built)
    offers = frozenset(fragment.offer for fragment in fragments if fragment.offer)
    return Link(
        target=target.key,
        kind=target.kind,
        output=target.output,
        soname=target.soname,
        sealed=target.sealed,
        dir=Path(),
        objects=tuple(objects),
        libraries=tuple(libraries),
        units=tuple(units),
        offers=offers,
        indirect_offers=behind.offers - offers,
        settings=join(fragments),
        options=None,
        profile=context.profile,
        indirect_libs=behind.libs,
        own_units=own_units,
    )

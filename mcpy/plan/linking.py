"""What goes into each archive, library and program."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mcpy.base.layout import shorten
from mcpy.configure.registry import HOST
from mcpy.manifest.settings import Settings
from mcpy.packs import user_code
from mcpy.packs.options import make_options
from mcpy.packs.units import Library, Link, Unit
from mcpy.plan.builder import Builder
from mcpy.plan.compiling import Compiled
from mcpy.plan.context import PlanContext
from mcpy.plan.link_order import link_order
from mcpy.plan.pack_context import PackContext
from mcpy.plan.settings import Need, Piece, join
from mcpy.plan.sources import is_main
from mcpy.plan.targets import Target
from mcpy.platform.libraries import OUTPUT_NAMES, ROOM_FOR_A_RUN_PATH

# With more host objects than this, a program lends them to its tests in one archive.
_MOST_LENT_OBJECTS = 32


class Lent(NamedTuple):
    """What the tests of a program link of it."""

    objects: tuple[str, ...] = ()
    libraries: tuple[Library, ...] = ()
    units: tuple[Unit, ...] = ()


class Built(NamedTuple):
    """A target whose compiles are planned."""

    pieces: tuple[Piece, ...]
    needs: tuple[Need, ...]
    compiled: Compiled
    # The outputs of its `object` actions.
    extra_objects: tuple[str, ...] = ()
    # What its file holds, once the packs have merged objects and added theirs. None if it has no file.
    contents: tuple[str, ...] | None = None
    # Whether it, or anything that it links, has code or offers of a pack other than the host's.
    with_device_packs: bool = False
    # For a program whose tests link its code.
    lent: Lent | None = None

    @property
    def objects(self) -> list[str]:
        return [*self.compiled.objects, *self.extra_objects]


def link(
    context: PlanContext, builder: Builder, target: Target, built: Mapping[Target, Built], settings: Settings
) -> tuple[str, ...] | None:
    """Have the packs make the target's file, and return its objects. A `lib` with nothing in it has none."""
    if target.kind == "lib" and not built[target].with_device_packs:
        # The archive is just its own objects. Gathering for each in a long chain would take quadratic time.
        built = {target: built[target]._replace(needs=())}
    made = _gather(context, target, built)
    if target.kind == "lib" and not made.objects and not made.sealed:
        return None
    for name in _device_packs(made):
        made = _run_link_hook(context, builder, name, made, target, settings)
    if target.kind == "lib" and not made.objects:
        return None
    _run_link_hook(context, builder, HOST, made, target, settings)
    if is_linked_for_wheel(context, target):
        # The first file runs here, and its run path shows what it loads. This one has no path of the machine.
        output = context.config.dir.for_wheel(target.output)
        again = replace(made, output=output, run_path=ROOM_FOR_A_RUN_PATH)
        _run_link_hook(context, builder, HOST, again, target, settings)
    if target.kind != "lib":
        return made.objects
    own = built[target].compiled.objects  # These are spelled as the graph has them. Packs' may not be.
    return tuple(dict.fromkeys(path if path in own else shorten(path) for path in made.objects))


def is_linked_for_wheel(context: PlanContext, target: Target) -> bool:
    return context.for_wheel and target.kind in ("bin", "shared", "module") and not target.copy_of


def interface(context: PlanContext, builder: Builder, library: Target, built: Mapping[Target, Built]) -> Link:
    """The link of a program that has nothing of its own, and uses this library."""
    user = replace(library, spec=replace(library.spec, kind="interface"))
    made = _gather(context, user, {**built, user: Built((), (Need(library, True),), Compiled())})
    for name in (*_device_packs(made), HOST):
        made = _run_link_hook(context, builder, name, made, library, Settings())
    return made


def lend(context: PlanContext, builder: Builder, program: Target, built: Built) -> Lent:
    """All of a program but the object of the source that is named `main`."""
    objects = built.compiled.objects
    kept = {name: source for name, source in objects.items() if not is_main(source)}
    if len(kept) == len(objects):  # No source is named `main`, so any might hold it, and none is taken.
        return Lent()
    units = tuple(
        replace(unit, objects=names, sources=tuple(kept[name] for name in names))
        for unit in built.compiled.units
        if (names := tuple(name for name in unit.objects if name in kept))
    )
    host = {name: kept[name] for unit in units if unit.rule == HOST for name in unit.objects}
    if len(host) <= _MOST_LENT_OBJECTS:
        return Lent((*kept, *built.extra_objects), (), units)
    output = context.config.dir.obj(program.key, os.path.basename(OUTPUT_NAMES["lib"].format("lent")))
    archive = replace(program, spec=replace(program.spec, kind="lib"), output=output)
    link(context, builder, archive, {archive: Built((), (), Compiled((), host))}, Settings())
    loose = (*(name for name in kept if name not in host), *built.extra_objects)
    return Lent(loose, (Library(output, False, True, tuple(host)),), units)


def _device_packs(link: Link) -> list[str]:
    """The packs, bar the host's, that have code or offers in it."""
    offering = {offer.partition(":")[0] for offer in link.offers | link.indirect_offers}
    return sorted({*(unit.rule for unit in link.units), *offering} - {HOST})


def _run_link_hook(
    context: PlanContext, builder: Builder, name: str, link: Link, target: Target, settings: Settings
) -> Link:
    pack = context.pack_for(context.packs.get(name), for_build=target.for_build)
    builder.use_backend(pack.backend)
    directory = Path(
        os.path.abspath(context.config.dir.obj(target.key, name + ("~wheel" if link.run_path else "")))
    )
    with user_code.pack_blamed(name):
        mine = replace(link, dir=directory, options=make_options(pack, settings.options))
        made = pack.link(PackContext(context, builder, target.package, pack, target), mine)
        if not isinstance(made, Link):
            raise TypeError("`link` must return a Link")
    return made


def _gather(context: PlanContext, target: Target, built: Mapping[Target, Built]) -> Link:
    found = link_order(
        target,
        lambda each: [(need.target, need.public) for need in built[each].needs if need.linked],
        lambda each: each.kind == "shared",
    )
    objects, libraries, units = built[target].objects, [], list(built[target].compiled.units)
    for each in found.order[1:]:
        part = built[each]
        whole = each.spec.whole_archive and each not in found.behind_shared
        if each.kind == "shared":
            libraries.append(Library(each.output, True, whole, ()))
            continue
        if part.lent:
            objects += part.lent.objects
            libraries += part.lent.libraries
            units += part.lent.units
            continue
        if part.compiled.objects or part.extra_objects:
            libraries.append(Library(each.output, False, whole, part.contents or (), each in found.circular))
        units += part.compiled.units

    pieces = [p for each in found.order for p in built[each].pieces if p.public or each in found.inside]
    # What is compiled into an archive needs its offers wherever the archive is linked.
    archives = [each for each in found.order if each.kind == "lib" and each not in found.inside]
    pieces += [piece for each in archives for piece in built[each].pieces if piece.offer]
    offers = frozenset(piece.offer for piece in pieces if piece.offer)
    indirect = frozenset(p.offer for each in found.behind_shared for p in built[each].pieces if p.offer)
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
        indirect_offers=indirect - offers,
        settings=Settings() if target.kind == "lib" else join(pieces),
        options=None,
        profile=context.profile,
    )

"""What goes into each archive, library and program, and in which order."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mcpy.lang.ordering import needs_first, reachable
from mcpy.layout import shorten_all
from mcpy.manifest.settings import Settings
from mcpy.packs import trusted
from mcpy.packs.options import make_options
from mcpy.packs.pack import Library, Link
from mcpy.packs.registry import HOST
from mcpy.plan.compiling import Compiled
from mcpy.plan.context import Context
from mcpy.plan.settings import Need, Own, join
from mcpy.plan.targets import Target


@dataclass(frozen=True)
class Built:
    own: Own
    compiled: Compiled
    # The outputs of its `object` actions.
    foreign: list[str]
    # What its archive holds in the end, when the packs have merged objects and added theirs.
    members: list[str] = field(default_factory=list)

    @property
    def objects(self) -> list[str]:
        return [*self.compiled.objects, *self.foreign]


def link(target: Target, built: Mapping[Target, Built], settings: Settings) -> bool:
    """Have the packs make the target's file. A `lib` with nothing in it has none."""
    made = _gather(target, built)
    if target.kind == "lib" and not made.objects and not made.sealed:
        return False
    for name in _involved(made):
        made = _through(name, made, target, settings)
    if target.kind == "lib" and not made.objects:
        return False
    _through(HOST, made, target, settings)
    built[target].members.extend(dict.fromkeys(shorten_all(made.objects)))
    return True


def interface(library: Target, built: Mapping[Target, Built]) -> Link:
    """The link of a program that has nothing of its own, and uses this library."""
    user = replace(library, spec=replace(library.spec, kind="interface"))
    made = _gather(user, {**built, user: Built(Own([], [Need(library, True)], []), Compiled(), [])})
    for name in _involved(made):
        made = _through(name, made, library, Settings())
    return made


def _involved(link: Link) -> list[str]:
    offering = {offer.partition(":")[0] for offer in link.offers | link.indirect_offers}
    return sorted({*(unit.rule for unit in link.units), *offering} - {HOST})


def _through(name: str, link: Link, target: Target, settings: Settings) -> Link:
    draft = target.scope.draft
    pack = draft.packs.for_build(draft.packs.get(name)) if target.for_build else draft.packs.get(name)
    draft.used_backends.add(pack.backend)
    directory = Path(os.path.abspath(draft.config.dir.obj(target.key, name)))
    with trusted.pack_blamed(name):
        mine = replace(link, dir=directory, options=make_options(pack, settings.options))
        made = pack.link(Context.of(pack, target.member, target), mine)
        if not isinstance(made, Link):
            raise TypeError("`link` must return a Link")
    return made


def _gather(target: Target, built: Mapping[Target, Built]) -> Link:
    def needs(each: Target, *, private: bool) -> list[Target]:
        return [need.target for need in built[each].own.needs if need.linked and (private or need.public)]

    def is_boundary(each: Target) -> bool:
        return each is not target and each.kind == "shared"

    # A static library goes in with all that it needs. A shared one has already taken in its private needs.
    inside = set(reachable([target], lambda each: [] if is_boundary(each) else needs(each, private=True)))
    inside = {each for each in inside if not is_boundary(each)}
    order = needs_first([target], lambda each: needs(each, private=each in inside), "targets")[::-1]
    everything = reachable([target], lambda each: needs(each, private=True))
    shared_ones = [each for each in everything if is_boundary(each)]
    held_by_shared = set(reachable(shared_ones, lambda each: needs(each, private=True)))

    objects, libraries, units = built[target].objects, [], list(built[target].compiled.units)
    for each in order[1:]:
        part = built[each]
        if each.kind == "bin":
            part = _without_main(part)
            objects += part.objects
        elif each.kind == "shared" or part.objects:
            whole = each.spec.whole_archive and each not in held_by_shared
            shared = each.kind == "shared"
            libraries.append(Library(each.output, shared, whole, () if shared else tuple(part.members)))
        if each.kind != "shared":
            units += part.compiled.units
    pieces = [piece for each in order for piece in built[each].own.pieces if each in inside or piece.public]
    # What is compiled into an archive needs its offers wherever the archive is linked.
    pieces += [
        p
        for each in order
        if each.kind == "lib" and each not in inside
        for p in built[each].own.pieces
        if p.offer
    ]
    offers = frozenset(piece.offer for piece in pieces if piece.offer)
    indirect = frozenset(
        piece.offer for each in held_by_shared for piece in built[each].own.pieces if piece.offer
    )
    return Link(
        target=target.key,
        kind=target.kind,
        output=target.output,
        soname=target.soname,
        sealed=target is target.scope.draft.device_archive,
        dir=Path(),
        objects=tuple(objects),
        libraries=tuple(libraries),
        units=tuple(units),
        offers=offers,
        indirect_offers=indirect - offers,
        settings=Settings() if target.kind == "lib" else join(pieces),
        options=None,
        profile=target.scope.draft.profile,
    )


def _without_main(program: Built) -> Built:
    objects = program.compiled.objects
    kept = {name: source for name, source in objects.items() if Path(source).stem != "main"}
    if len(kept) == len(objects):  # Any of them may hold `main`.
        return Built(program.own, Compiled(), [])
    units = [
        replace(unit, objects=names, sources=tuple(kept[name] for name in names))
        for unit in program.compiled.units
        if (names := tuple(name for name in unit.objects if name in kept))
    ]
    return Built(program.own, Compiled(units, kept), program.foreign)

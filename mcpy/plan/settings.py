"""From the layers that apply to a target to its own settings, and the targets and offers that it needs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from mcpy.errors import Error, suggest
from mcpy.layout import shorten
from mcpy.manifest.layers import Item, Layer
from mcpy.manifest.settings import Settings
from mcpy.packs import trusted
from mcpy.packs.options import read_options
from mcpy.packs.registry import HOST
from mcpy.plan.context import Context
from mcpy.plan.draft import Draft
from mcpy.plan.narrowing import check_backend_name
from mcpy.plan.scope import Scope
from mcpy.plan.targets import Member, Target


@dataclass(frozen=True, eq=False)
class Piece:
    """Some settings. A piece that reaches a target by several ways counts once."""

    settings: Settings
    public: bool
    # The name, such as `cc:threads`, of the offer that it is.
    offer: str = ""
    # It describes something that is installed on the machine.
    external: bool = False


class Need(NamedTuple):
    target: Target
    public: bool
    # For a test of a package that is only a program: take that program's objects, bar its `main`.
    objects: bool = False

    @property
    def linked(self) -> bool:
        return self.objects or self.target.kind in ("lib", "shared")


class Own(NamedTuple):
    """What a target has before anything flows to it."""

    pieces: list[Piece]
    needs: list[Need]
    # Each `flags` entry that is on, with the scope that its globs are read in.
    flags: list[tuple[Layer, Scope, Settings]]


class Evaluator:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._pieces: dict[object, Piece] = {}
        self._twins: dict[Target, Target] = {}

    def own(self, target: Target) -> Own:
        member, root = target.member, self._draft.root
        layers = [
            *((layer, root.scope) for layer in self._draft.profile_layers),
            *((layer, member.scope) for layer in member.layers),
            *((layer, target.scope) for layer in target.layers),
        ]
        own = Own([], [], [])
        named = False
        for top, scope in [(layer, scope) for layer, scope in layers if scope.holds(layer.when)]:
            own.flags.extend(
                (each, scope, _evaluate(each, scope)) for each in top.flags if scope.holds(each.when)
            )
            for layer, public in [(top, False), *([(top.public, True)] if top.public else [])]:
                if (layer, scope) not in self._pieces:
                    self._pieces[layer, scope] = Piece(_evaluate(layer, scope), public)
                own.pieces.append(self._pieces[layer, scope])
                deps = layer.lists.get("deps")
                named |= deps is not None and (not deps or any(":" not in item.text for item in deps))
                for item in deps or ():
                    self._add_dep(item, scope, target, own, public=public)
        if not named and not target.spec.host:
            own.needs.extend(_default_needs(target))
        for name in member.package.providers.values() if not target.spec.host else ():
            own.needs.extend(Need(library, True) for library in self._draft.members[name].libraries())
        own.pieces.append(self._conventional(member))
        own.pieces.extend(Piece(each, False) for each in target.added)
        if target.for_build and self._draft.packs.target:
            needs = [
                need._replace(target=self._twin(need.target)) if need.linked else need for need in own.needs
            ]
            own.needs[:] = [need for need in needs if need.target is not target]
        return own

    def _twin(self, library: Target) -> Target:
        """The library as a tool for the build machine links it, in a build for another."""
        if library not in self._twins:
            output = f"{self._draft.config.dir.path}/host/{library.key}/{os.path.basename(library.output)}"
            self._twins[library] = replace(
                library, name=f"{library.name}~host", output=output, for_build=True
            )
        return self._twins[library]

    def offer(self, name: str, *, public: bool) -> Piece:
        if (name, public) not in self._pieces:
            rule, _, what = name.partition(":")
            pack = self._draft.packs.get(rule)
            self._draft.packs.probe(pack)
            with trusted.pack_blamed(rule):
                self._pieces[name, public] = Piece(
                    pack.offer(Context.of(pack, self._draft.root), what), public, name
                )
        return self._pieces[name, public]

    def generated(self, member: Member) -> Piece:
        return self._pieces.setdefault(
            member.scope.gen, Piece(Settings(include_dirs=(member.scope.gen,)), True)
        )

    def _conventional(self, member: Member) -> Piece:
        if member not in self._pieces:
            include = shorten(os.path.join(member.package.dir, "include"))
            directories = [include] if self._draft.findings.reads.type(include) == "directory" else []
            self._pieces[member] = Piece(
                member.installed or Settings(include_dirs=(*directories,)),
                True,
                external=bool(member.installed),
            )
        return self._pieces[member]

    def _add_dep(self, item: Item, scope: Scope, target: Target, own: Own, *, public: bool) -> None:
        owner = self._draft.members[scope.package.name]
        for name in scope.words([item]):
            rule, colon, what = name.partition(":")
            try:
                if not colon:
                    found = owner.find(name)
                    # A target may share its name with a dependency. In [build], its own name means nothing.
                    if target in found and (namesake := owner.dependency(name)):
                        found = namesake.libraries()
                    elif not item.at.startswith(target.spec.layer.at + "."):
                        found = [each for each in found if each is not target]
                    own.needs.extend(Need(each, public) for each in found)
                    continue
                pack = self._draft.packs.get(rule, item.at)
                if what not in pack.offers:
                    known = [f"{rule}:{offer}" for offer in pack.offers]
                    raise Error(
                        "manifest-invalid", f"the {rule} pack offers no `{what}`", help=suggest(name, known)
                    )
                if self._draft.config.is_active(pack):
                    own.pieces.append(self.offer(name, public=public))
            except Error as error:
                raise error.located(item.at) from None


def _default_needs(target: Target) -> Iterator[Need]:
    member = target.member
    if target.kind in ("bin", "test"):
        yield from (Need(library, True) for library in member.libraries())
        programs = [each for each in member.targets.values() if each.kind == "bin" and not each.spec.host]
        if (
            target.kind == "test"
            and len(programs) == 1
            and not member.libraries()
            and not target.takes_package_sources
        ):
            yield Need(programs[0], True, objects=True)
    for name in member.package.dependencies.values():
        yield from (Need(library, True) for library in target.scope.draft.members[name].libraries())


def _evaluate(layer: Layer, scope: Scope) -> Settings:
    compiling: list[str] = []
    linking: list[str] = []

    def words(key: str, used: list[str], *, absolute: bool = False) -> tuple[str, ...]:
        return tuple(scope.words(layer.lists.get(key, ()), used, absolute=absolute))

    options: list[tuple[str, str, Any]] = []
    for rule, table in layer.rules.items():
        pack = scope.draft.packs.get(rule, table.at)
        written = read_options(pack, table)
        for key, value in written.items() if scope.draft.config.is_active(pack) else ():
            options.append((rule, key, _expanded(value, scope, compiling)))
    for key in ("defines", "libs", "include_dirs"):
        for item in layer.lists.get(key, ()):
            if not item.text or item.text.startswith(("-D", "-l", "-I")):
                problem = f"`{item.text}` does not belong in `{key}`"
                raise Error(
                    "manifest-invalid",
                    problem,
                    at=item.at,
                    help="give the name alone, with no flag before it",
                )
    return Settings(
        include_dirs=tuple(scope.paths(layer.lists.get("include_dirs", ()))),
        # These two can end up in the program, which may run from anywhere.
        defines=words("defines", compiling, absolute=True),
        ldflags=words("ldflags", linking, absolute=True),
        libs=words("libs", linking),
        cflags=words("cflags", compiling),
        cxxflags=words("cxxflags", compiling),
        visibility=(layer.visibility,) if layer.visibility else (),
        options=tuple(options),
        compile_inputs=tuple(map(shorten, compiling)),
        link_inputs=tuple(map(shorten, linking)),
    )


def _expanded(value: Any, scope: Scope, used: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(each, scope, used) for key, each in value.items()}
    if isinstance(value, tuple):
        return tuple(scope.words(value, used))
    return scope.word(value) if isinstance(value, Item) else value


def join(pieces: Iterable[Piece]) -> Settings:
    return Settings.join({piece.offer or piece: piece.settings for piece in pieces}.values())


def check_names(member: Member) -> None:
    """Check what only the packs can, in every table: a mistake should not wait for its condition to hold."""
    draft, package = member.scope.draft, member.package
    # A dependency that is off may be what brings a pack, or a backend.
    complete = len(package.dependencies) == len(package.manifest.dependencies)
    for layer in package.manifest.all_layers():
        for rule, table in layer.rules.items():
            if complete or rule in draft.packs.names:
                read_options(draft.packs.get(rule, table.at), table)
    known = {"compiler": draft.packs.get(HOST).compilers}
    if member is draft.root:
        known["profile"] = list(package.manifest.profiles)
    for condition, at in package.manifest.conditions:
        for test in condition.tests():
            if test.key == "accelerator":
                check_backend_name(test.value, at, draft)
            elif test.key in known and test.value not in known[test.key]:
                help = suggest(test.value, known[test.key])
                raise Error("manifest-invalid", f"`{test.key}` is never `{test.value}`", at=at, help=help)

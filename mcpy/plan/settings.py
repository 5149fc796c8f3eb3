"""Turn the layers that apply to a target into its own settings, and the targets and offers that it needs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from mcpy.base.errors import Error, suggest
from mcpy.base.layout import shorten
from mcpy.manifest.raw_settings import Item, Layer
from mcpy.manifest.settings import LIST_KEYS, Settings
from mcpy.packs import user_code
from mcpy.packs.options import read_options
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.pack_context import PackContext
from mcpy.plan.scope import Scope
from mcpy.plan.targets import LIBRARY_KINDS, Target
from mcpy.resolve import prefixes
from mcpy.resolve.package import Package, PkgConfigModule


@dataclass(frozen=True, eq=False)
class SettingsFragment:
    """Settings from one origin. A fragment that reaches a target in several ways counts once."""

    settings: Settings
    public: bool
    # If the fragment is an offer, this is its name, such as `cc:threads`.
    offer: str = ""
    # Whether the fragment describes something that is installed on the machine.
    external: bool = False
    # The pkg-config module that the fragment comes from, if any.
    module: PkgConfigModule | None = None
    # The name of the Python distribution that the fragment describes, if any.
    distribution: str = ""


class Need(NamedTuple):
    target: Target
    public: bool
    # Whether to take a program's objects, bar its `main`, as a test does if its package is only a program.
    objects: bool = False
    # Whether the target has this dependency only because its `deps` name none.
    by_default: bool = False

    @property
    def linked(self) -> bool:
        return self.objects or self.target.kind in LIBRARY_KINDS


class DirectSettings(NamedTuple):
    """The settings and needs that a target has before it inherits any from its dependencies."""

    fragments: tuple[SettingsFragment, ...]
    needs: tuple[Need, ...]
    # Each `flags` entry whose condition holds, with the scope that its globs are read in, and its settings.
    flags: tuple[tuple[Layer, Scope, Settings], ...]


def join(fragments: Iterable[SettingsFragment]) -> Settings:
    """Join the fragments' settings, each once. An offer counts once, even if both public and private."""
    distinct = {fragment.offer or fragment: fragment for fragment in fragments}.values()
    modules = [fragment.module for fragment in distinct if fragment.module]
    if len(modules) < 2:
        return Settings.join(fragment.settings for fragment in distinct)
    # The pkg-config modules all go where the last one was, which is after whatever may need any of them.
    kept = (fragment for fragment in distinct if fragment.module in (None, modules[-1]))
    return Settings.join(
        prefixes.combined_settings(modules) if fragment.module else fragment.settings for fragment in kept
    )


class Evaluator:
    """The evaluator of targets' settings. Targets that share a layer or an offer share its fragment."""

    def __init__(self, context: PlanContext, builder: GraphBuilder) -> None:
        self._context, self._builder = context, builder
        self._scopes = {package: Scope(context, package) for package in context.packages}
        self._own: dict[Target, DirectSettings] = {}
        # Each is keyed by its origin: a layer, an offer, a package, or a package's `gen` directory.
        self._fragments: dict[object, SettingsFragment] = {}
        self._copies: dict[Target, Target] = {}

    def own(self, target: Target) -> DirectSettings:
        if target not in self._own:
            self._own[target] = self._work_out(target)
        return self._own[target]

    def offer(self, name: str, *, public: bool) -> SettingsFragment:
        if (name, public) not in self._fragments:
            rule, _, what = name.partition(":")
            pack = self._context.packs.get(rule)
            self._context.prober.probe(pack)
            with user_code.pack_blamed(rule):
                ctx = PackContext(self._context, self._builder, self._context.root, pack)
                self._fragments[name, public] = SettingsFragment(pack.offer(ctx, what), public, name)
        return self._fragments[name, public]

    def generated_headers(self, package: Package) -> SettingsFragment:
        gen = self._scopes[package].gen
        return self._fragments.setdefault(gen, SettingsFragment(Settings(include_dirs=(gen,)), public=True))

    def _work_out(self, target: Target) -> DirectSettings:
        fragments: list[SettingsFragment] = []
        needs = [Need(held, public=False) for held in target.holds]
        flags: list[tuple[Layer, Scope, Settings]] = []
        default_needs = True
        for layer, scope, public in self._layers(target):
            flags += [(flag, scope, evaluate(flag, scope)) for flag in layer.flags if scope.holds(flag.when)]
            # A target's layer can differ from round to round of an `each`.
            key = (layer, (target.copy_of or target) if scope.local else None)
            if key not in self._fragments:
                self._fragments[key] = SettingsFragment(evaluate(layer, scope), public)
            fragments.append(self._fragments[key])
            deps = layer.lists.get("deps")
            if deps is not None and (not deps or any(":" not in item.text for item in deps)):
                # `deps = []` or any target's name ends the defaults. Offers alone do not.
                default_needs = False
            # An install's archive of device code may hold nothing, and then needs none of `[build]`'s `deps`.
            named = [
                (name, item)
                for item in deps or ()
                for name in scope.words([item])
                if not target.sealed or target.holds or ":" in name
            ]
            for name, item in named:
                try:
                    if ":" in name:
                        fragments += self.named_offer(name, item.at, public=public)
                    else:
                        needs += [
                            Need(library, public)
                            for library in self._named(name, item, scope.package, target)
                        ]
                except Error as error:
                    raise error.located(item.at) from None
        if target.kind == "test" and not target.spec.command:
            needs += self._for_tests(target.package, needs)
        if not target.spec.host:
            needs += self._default_needs(target) if default_needs else ()
            needs += self._libraries_of(target.package.providers.values())
        fragments.append(
            self._pkg_config_fragment(target)
            if target.package.modules
            else self._package_fragment(target.package)
        )
        if target.for_build and self._context.config.target:
            needs = [
                need._replace(target=self._copy_for_build(need.target)) if need.linked else need
                for need in needs
            ]
            needs = [need for need in needs if need.target is not target]
        return DirectSettings(tuple(fragments), tuple(needs), tuple(flags))

    def _layers(self, target: Target) -> Iterator[tuple[Layer, Scope, bool]]:
        """Yield the layers whose conditions hold, in order, each with its scope and whether it is public."""
        context, scope = self._context, self._scopes[target.package]
        tables = [
            (context.profile_layers, self._scopes[context.root]),
            (self._builder.package_layers(target.package), scope),
            (self._builder.target_layers(target), scope.having(target.placeholders)),
        ]
        for layers, scope in tables:
            for layer in layers:
                if scope.holds(layer.when):
                    yield layer, scope, False
                    if layer.public:
                        yield layer.public, scope, True

    def _named(self, name: str, item: Item, asker: Package, target: Target) -> list[Target]:
        """Return the targets that a name in `deps` stands for."""
        members = self._context.members
        found, owner = members.find(asker, name), name.partition("/")[0]
        is_for_tests = owner in asker.dev_dependencies.keys() - asker.dependencies.keys()
        if is_for_tests and target.kind != "test" and name not in members[asker.name].named:
            problem = f"`{owner}` is a dev-dependency, and {target.key} is no test"
            raise Error(
                "manifest-invalid", problem, help="name it in a test's `deps`, or move it to [dependencies]"
            )
        # A target may share its name with a dependency. The name then means the dependency.
        if target in found and (namesake := members.dependency(asker, name)):
            return namesake.for_dependents(named=True)
        # In [build], a target's own name is meant for the others. In its own table, it is a cycle.
        in_own_table = item.at.startswith(target.spec.layer.at + ".")
        return found if in_own_table else [library for library in found if library is not target]

    def named_offer(self, name: str, at: str, *, public: bool) -> list[SettingsFragment]:
        """Return the fragment of the offer `PACK:NAME`, or nothing if that pack is not active."""
        rule, _, what = name.partition(":")
        pack = self._context.packs.get(rule, at)
        if what not in pack.offers:
            known = [f"{rule}:{offer}" for offer in pack.offers]
            raise Error("manifest-invalid", f"the {rule} pack offers no `{what}`", help=suggest(name, known))
        return [self.offer(name, public=public)] if self._context.config.is_active(pack) else []

    def _default_needs(self, target: Target) -> list[Need]:
        """Return the needs of a target with no `deps`.

        A program takes its package's libraries, and any target takes those of its package's dependencies.
        """
        member = self._context.members[target.package.name]
        if target.spec.command:  # A command may load the package's shared libraries, or import its modules.
            return [
                Need(needed, public=False)
                for needed in member.targets.values()
                if needed.kind in ("shared", "module")
            ]
        needs = self._libraries_of([target.package.name]) if target.kind in ("bin", "test") else []
        if target.kind == "test" and not needs and not target.takes_package_sources:
            programs = [
                other for other in member.targets.values() if other.kind == "bin" and not other.spec.host
            ]
            needs = [Need(programs[0], public=True, objects=True)] if len(programs) == 1 else []
        dependencies = (self._context.members[name] for name in target.package.dependencies.values())
        return needs + [
            Need(needed, public=True, by_default=True)
            for member in dependencies
            for needed in member.for_dependents(named=False)
        ]

    def _for_tests(self, package: Package, named: Iterable[Need]) -> list[Need]:
        """Return a test's needs on all the dev-dependencies, or none if it has `named` any of them."""
        members = [self._context.members[name] for name in package.dev_dependencies.values()]
        if any(need.target.package is member.package for need in named for member in members):
            return []
        return [
            Need(target, public=False) for member in members for target in member.for_dependents(named=False)
        ]

    def _libraries_of(self, packages: Iterable[str]) -> list[Need]:
        return [
            Need(target, public=True)
            for name in packages
            for target in self._context.members[name].libraries()
        ]

    def _package_fragment(self, package: Package) -> SettingsFragment:
        """Return the package's `include` directory or, if it has no manifest, all settings for using it."""
        if package not in self._fragments:
            include = shorten(os.path.join(package.dir, "include"))
            directories = (include,) if self._context.reads.type(include) == "directory" else ()
            installed = self._builder.installed(package)
            settings = installed or Settings(include_dirs=directories)
            found = self._builder.found(package)
            self._fragments[package] = SettingsFragment(
                settings,
                public=True,
                external=bool(installed),
                distribution=found.distribution if found else "",
            )
        return self._fragments[package]

    def _pkg_config_fragment(self, target: Target) -> SettingsFragment:
        """Return the settings for using a pkg-config package, on the machine that `target` is for."""
        package, for_build = target.package, target.for_build and bool(self._context.config.target)
        module = package.modules[for_build]
        if isinstance(module, Error):
            raise module
        fragment = SettingsFragment(module.settings, public=True, external=True, module=module)
        return self._fragments.setdefault(module, fragment)

    def _copy_for_build(self, library: Target) -> Target:
        """Return the copy of a library that tools for the build machine link, in a cross build."""
        if library not in self._copies:
            output = f"{self._context.config.dir.path}/host/{library.key}/{os.path.basename(library.output)}"
            self._copies[library] = replace(
                library, name=f"{library.name}~host", output=output, for_build=True, copy_of=library
            )
        return self._copies[library]


def evaluate(layer: Layer, scope: Scope) -> Settings:
    # The files that placeholders name, which become inputs of the compiles or of the link.
    compile_inputs: list[str] = []
    link_inputs: list[str] = []
    options: list[tuple[str, str, Any]] = []
    for rule, table in layer.rules.items():
        pack = scope.context.packs.get(rule, table.at)
        written = read_options(pack, table)
        if scope.context.config.is_active(pack):
            options += [
                (rule, key, _expanded(value, scope, compile_inputs)) for key, value in written.items()
            ]

    lists: dict[str, Any] = {}
    for name, key in LIST_KEYS.items():
        items = layer.lists.get(name, ())
        for item in items:
            if key.bare and (not item.text or item.text.startswith(("-D", "-l", "-I"))):
                help = "give the name alone, with no flag before it"
                raise Error(
                    "manifest-invalid", f"`{item.text}` does not belong in `{name}`", at=item.at, help=help
                )
        used = link_inputs if key.for_link else compile_inputs
        if key.paths:
            words = [
                shorten(os.path.join(scope.package.dir, word))
                for word in scope.words(items, absolute=True)
                if word
            ]
        else:
            words = scope.words(items, used, absolute=key.absolute)
        # An option that is empty names nothing. A flag with no name after it would take the next word.
        lists[name] = tuple(word for word in words if word or not key.bare)
    return Settings(
        **lists,
        visibility=(layer.visibility,) if layer.visibility else (),
        warnings=(layer.warnings,) if layer.warnings else (),
        pch=(_header(layer.pch, scope),) if layer.pch else (),
        automatic_pch=() if layer.automatic_pch is None else (layer.automatic_pch,),
        unity=(layer.unity,) if layer.unity else (),
        standards=(layer.standard,) if layer.standard else (),
        options=tuple(options),
        compile_inputs=tuple(map(shorten, compile_inputs)),
        link_inputs=tuple(map(shorten, link_inputs)),
    )


def _header(item: Item, scope: Scope) -> str:
    path = shorten(os.path.join(scope.package.dir, scope.word(item, absolute=True)))
    if not path.startswith(scope.gen + "/") and not scope.context.reads.is_file(path):
        help = "name one header, starting from the manifest's directory"
        raise Error("input-missing", f"there is no header {path}", at=item.at, help=help)
    return path


def _expanded(value: Any, scope: Scope, used: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item, scope, used) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(scope.words(value, used))
    return scope.word(value) if isinstance(value, Item) else value

"""Go through the targets, each after those that it needs, and turn each into compiles and a link."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.configure.registry import HOST
from mcpy.lang.dependency_order import groups_needs_first, needs_first, reachable
from mcpy.manifest.settings import Settings
from mcpy.plan import links, python_modules, symbol_checks
from mcpy.plan.compile_units import Compiled, compile_groups, module_rules
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.links import PlannedTarget
from mcpy.plan.scope import Scope
from mcpy.plan.settings import Evaluator, SettingsFragment, join
from mcpy.plan.sources import SourceGroup, Sources, check_consumed, target_sources
from mcpy.plan.targets import Target

_NO_SETTINGS = Settings()
_ACCEL_ERROR_CODES = ("accel-mismatch", "source-unconsumed")


class PlannedTargets(NamedTuple):
    """The planned targets. Each comes after those that it links, except within a cycle."""

    built: Mapping[Target, PlannedTarget]
    # The targets to build along with each target: those that it links, and the tools that its actions run.
    needs: Mapping[Target, list[Target]]
    # In a workspace, the targets that this accel cannot build. Only a command that needs one is refused.
    refused: Mapping[Target, Error]


def assemble(context: PlanContext, builder: GraphBuilder, wanted: Sequence[Target]) -> PlannedTargets:
    """Plan the `wanted` targets, and those of dependencies that they, or some action, need."""
    return _Assembler(context, builder).assemble(wanted)


class _Assembler:
    def __init__(self, context: PlanContext, builder: GraphBuilder) -> None:
        self._context, self._builder = context, builder
        self._evaluator = Evaluator(context, builder)
        self._by_output = {target.output: target for target in context.members.targets()}
        self._built: dict[Target, PlannedTarget] = {}
        self._exports: dict[Target, list[SettingsFragment]] = {}
        self._refused: dict[Target, Error] = {}
        # For each target, the names of the packs whose modules its dependents can import.
        self._importable: dict[Target, frozenset[str]] = {}
        # For each library of a module for Python's stable ABI, the oldest Python 3 that is to run it.
        self._python_floors: dict[Target, int] = {}

    def assemble(self, wanted: Sequence[Target]) -> PlannedTargets:
        tools = self._makers(path for action in self._builder.actions for path in action.inputs)
        groups = groups_needs_first(reachable([*wanted, *tools], self._needs), self._libraries)
        loaded = [
            target
            for group in groups
            for target in group
            if target.kind in ("shared", "module") or target.spec.pic
        ]
        # Whatever ends up in a shared library must be position-independent.
        pic = set(reachable(loaded, self._libraries))
        for module in (target for target in loaded if target.spec.abi3):
            self._note_python_floor(module)
        needs = {}
        for group in groups:
            try:
                self._add_group(group, pic=group[0] in pic)
            except Error as error:
                if not self._context.membership.is_workspace or error.code not in _ACCEL_ERROR_CODES:
                    raise
                self._refuse(group, error)
            # The group's packs may have added actions that run tools.
            needs.update({target: self._needs(target) for target in group})
        return PlannedTargets(self._built, needs, self._refused)

    def _note_python_floor(self, module: Target) -> None:
        """Keep a module's libraries to its ABI. Macros that reach into Python's objects leave no symbol."""
        _, *libraries = reachable([module], self._libraries)
        below = (fragment for library in libraries for fragment in self._evaluator.own(library).fragments)
        inherited = [fragment for fragment in below if fragment.public]
        minor = python_modules.floor(_merge(self._evaluator.own(module).fragments, inherited))
        for library in libraries:
            self._python_floors[library] = min(minor, self._python_floors.get(library, minor))

    def _refuse(self, group: Sequence[Target], error: Error) -> None:
        for target in group:
            self._refused[target] = error
            self._built.pop(target, None)
            # Some of the target's compiles may be in the graph already. No goal leads to them.
            self._builder.add_alias(self._context.config.dir.alias("ready", target.key), ())

    def _add_group(self, group: Sequence[Target], *, pic: bool) -> None:
        """Plan the compiles and links of one target, or of a cycle of static libraries."""
        for library in (
            library for target in group for library in self._libraries(target) if library in self._refused
        ):
            raise self._refused[library]
        if len(group) > 1 or group[0] in self._libraries(group[0]):
            if len(group) == 1 or any(target.kind != "lib" for target in group):
                # This raises the error for a cycle.
                needs_first(group, self._libraries, "targets", lambda target: target.key)
            self._settle_exports(group, {member: self._early_fragments(member) for member in group})
            self._builder.add_cycle(group)
            self._settle_modules(group, [self._early_modules(target) for target in group])
        settings = {target: self._compile(target, pic=pic) for target in group}
        self._settle_modules(group, [self._built[target].compiled.module_rules for target in group])
        self._settle_exports(group, {target: self._built[target].fragments for target in group})

        linked = [self._built[library] for target in group for library in (target, *self._libraries(target))]
        with_device_packs = any(planned.with_device_packs for planned in linked)
        for target in group:
            self._built[target] = self._built[target]._replace(with_device_packs=with_device_packs)
        for target in group:
            self._link(target, settings[target])
            self._add_aliases(target, group)

    def _compile(self, target: Target, *, pic: bool) -> Settings:
        context, builder, own = self._context, self._builder, self._evaluator.own(target)
        inherited = list(
            dict.fromkeys(
                fragment for library in self._libraries(target) for fragment in self._exports[library]
            )
        )
        implied, brought = list[SettingsFragment](), list[str]()
        if minor := self._python_floors.get(target):
            limited = python_modules.limited(_merge(own.fragments, inherited), minor)
            implied.append(SettingsFragment(limited, public=False))
        abis = {}
        if builder.distributions:
            abis = symbol_checks.stable_abis(context, builder, _merge(own.fragments, inherited))
            implied += [SettingsFragment(abi.settings, public=False) for abi in abis.values()]
        if target.spec.python:
            others = _merge(own.fragments, inherited)
            implied.append(
                SettingsFragment(python_modules.implied(context, builder, target, others), public=False)
            )
            brought += dict.fromkeys(others.module_sources)
        if minor or target.spec.abi3:
            so_far = _merge([*own.fragments, *implied], inherited)
            guard = python_modules.guard(context, builder, so_far, minor or python_modules.stable_abi(so_far))
            inherited.insert(0, SettingsFragment(guard, public=False))
        generated = self._generated(target)
        sources = target_sources(
            context, builder, target, () if builder.installed(target.package) else generated, brought
        )
        implied += [
            self._evaluator.offer(f"{pack.name}:{name}", public=False)
            for pack in dict.fromkeys(group.pack for group in sources.groups if group.pack)
            for name in pack.implied_offers
        ]
        importable = {rule for library in self._libraries(target) for rule in self._importable[library]}
        per_file = [
            (set(scope.matches(layer.globs, needed=True, generated=generated)), settings)
            for layer, scope, settings in own.flags
        ]

        # A source that an `object` action of the target reads is compiled by that action, and by no pack.
        taken = {
            path for action in builder.actions_of(target) if action.role == "object" for path in action.inputs
        }

        def compile_some(
            groups: list[SourceGroup],
        ) -> tuple[Compiled, tuple[SettingsFragment, ...], Settings]:
            fragments = (*own.fragments, *implied, *self._generated_headers(target))
            settings = _merge(fragments, inherited)
            compiled = compile_groups(
                context, builder, target, groups, settings, per_file, pic=pic, importable=importable
            )
            return compiled, fragments, settings

        # The host pack goes last, because the other packs may generate sources and headers for it.
        device_groups = _groups(sources, taken, host_pack=False)
        device_code = compile_some(device_groups)[0] if device_groups else Compiled()
        if (more := self._generated(target)) != generated:
            sources = target_sources(context, builder, target, more, brought)
        host_code, fragments, settings = compile_some(_groups(sources, taken, host_pack=True))

        compiled = device_code + host_code
        packs = {
            *(unit.rule for unit in compiled.units),
            *(fragment.offer.partition(":")[0] for fragment in fragments if fragment.offer),
        }
        extra = tuple(builder.outputs_of(target, "object"))
        built = self._built[target] = PlannedTarget(
            fragments,
            own.needs,
            compiled,
            extra,
            with_device_packs=bool(packs - {HOST}),
            distributions=tuple(each.distribution for each in (*fragments, *inherited) if each.distribution),
            stable_abis=abis,
        )
        check_consumed(context, builder, target, sources, empty=not built.objects)
        is_program = target.kind in ("bin", "test") and not target.spec.command
        if is_program and not built.objects and not self._libraries(target):
            help = "put them under src/, or list them in `sources`"
            raise Error("glob-empty", f"{target.key} has no sources", at=target.spec.layer.at, help=help)
        return settings

    def _early_fragments(self, target: Target) -> list[SettingsFragment]:
        """Return the target's fragments that are known before it is compiled."""
        return [*self._evaluator.own(target).fragments, *self._generated_headers(target)]

    def _early_modules(self, target: Target) -> frozenset[str]:
        sources = target_sources(self._context, self._builder, target, self._generated(target))
        return module_rules(sources.groups, [join(self._early_fragments(target))])

    def _settle_modules(self, group: Sequence[Target], own: Iterable[frozenset[str]]) -> None:
        needs = [need for target in group for need in self._evaluator.own(target).needs]
        below = [self._importable.get(need.target, ()) for need in needs if need.linked and need.public]
        self._importable.update(dict.fromkeys(group, frozenset[str]().union(*own, *below)))

    def _settle_exports(
        self, group: Sequence[Target], fragments: Mapping[Target, Sequence[SettingsFragment]]
    ) -> None:
        """Record what each target exports: its public fragments, and all that its public needs export."""

        def public_needs(target: Target) -> list[Target]:
            own = self._evaluator.own(target).needs if target in fragments else ()
            return [need.target for need in own if need.linked and need.public]

        def passed_on(target: Target) -> list[SettingsFragment]:
            if target not in fragments:
                return self._exports[target]
            return [
                fragment
                for fragment in fragments[target]
                if fragment.public and (fragment.offer or fragment.settings != _NO_SETTINGS)
            ]

        for target in group:
            reached = reachable([target], public_needs)
            self._exports[target] = list(
                dict.fromkeys(fragment for exporter in reached for fragment in passed_on(exporter))
            )

    def _link(self, target: Target, settings: Settings) -> None:
        context, builder, built = self._context, self._builder, self._built
        if target.spec.command:
            return
        for program in (need.target for need in built[target].needs if need.objects):
            if built[program].test_objects is None:
                test_objects = links.objects_for_tests(context, builder, program, built[program])
                built[program] = built[program]._replace(test_objects=test_objects)
        built[target] = built[target]._replace(contents=links.link(context, builder, target, built, settings))
        abis = built[target].stable_abis
        if target.spec.python or (abis and target.kind != "lib" and not target.copy_of):
            loaded = [other for other in reachable([target], self._libraries)[1:] if other.kind == "shared"]
            symbol_checks.declare(context, builder, target, settings, abis, loaded)
        if target.kind == "shared":
            built[target] = built[target]._replace(held=links.indirect_links(target, built))

    def _libraries(self, target: Target) -> list[Target]:
        return [need.target for need in self._evaluator.own(target).needs if need.linked]

    def _needs(self, target: Target) -> list[Target]:
        """Return the targets that it links, and those whose files its actions, settings or arguments name."""
        own, spec = self._evaluator.own(target), target.spec
        files = [path for action in self._builder.actions_of(target) for path in action.inputs]
        for settings in (
            *(fragment.settings for fragment in own.fragments),
            *(settings for _, _, settings in own.flags),
        ):
            files += [*settings.compile_inputs, *settings.link_inputs]
        if target.kind in ("bin", "test"):
            Scope.of(self._context, target).words([*spec.command, *spec.args, *spec.env.values()], used=files)
        return [*(need.target for need in own.needs), *self._makers(files)]

    def _makers(self, files: Iterable[str]) -> list[Target]:
        return [self._by_output[path] for path in files if path in self._by_output]

    def _generated(self, target: Target) -> list[str]:
        """Return the files that the target's `source` actions write, and that its build program wrote."""
        gen = self._context.config.dir.gen(target.package.name) + "/"
        written = self._builder.written if target.takes_package_sources else ()
        return [
            *self._builder.outputs_of(target, "source"),
            *(path for path in written if path.startswith(gen)),
        ]

    def _generated_headers(self, target: Target) -> list[SettingsFragment]:
        """Return a fragment for the package's `gen` directory, if there may be headers in it."""
        builder, package = self._builder, target.package
        if builder.has_program(package) or (self._generated(target) and not builder.installed(package)):
            return [self._evaluator.generated_headers(package)]
        return []

    def _add_aliases(self, target: Target, group: Sequence[Target]) -> None:
        """Add the target's three aliases.

        Its dependents' compiles wait for `generated`, and its own for `ready`. `goal` is the whole target.
        """
        builder, alias = self._builder, self._context.config.dir.alias
        own = [path for target in group for path in builder.outputs_of(target, "source")]
        below = [
            alias("generated", library.key)
            for target in group
            for library in self._libraries(target)
            if library not in group
        ]
        file = [] if self._built[target].contents is None else [target.output]
        if links.is_linked_for_wheel(self._context, target):
            file.append(self._context.config.dir.for_wheel(target.output))
        generated = alias("generated", target.key)
        builder.add_alias(generated, [*own, *below])
        builder.add_alias(
            alias("ready", target.key), [generated, *(action.key for action in builder.blocking(target))]
        )
        builder.add_alias(
            alias("goal", target.key), [*file, *(action.key for action in builder.actions_of(target))]
        )


def _groups(sources: Sources, taken: set[str], *, host_pack: bool) -> list[SourceGroup]:
    """Return the host pack's groups, or all the other packs', without the files that are `taken`."""
    return [
        group._replace(paths=[path for path in group.paths if path not in taken])
        for group in sources.groups
        if group.pack and (group.pack.name == HOST) == host_pack
    ]


def _merge(own: Sequence[SettingsFragment], inherited: Sequence[SettingsFragment]) -> Settings:
    """Join a target's own settings with those that it inherits.

    Its own flags come last and its own directories first, so that in both it has the last word.
    """
    mine = set(own)
    settings = join([*(fragment for fragment in inherited if fragment not in mine), *own])
    directories = dict.fromkeys(
        path for fragment in (*own, *inherited) for path in fragment.settings.include_dirs
    )
    system = dict.fromkeys(settings.system_include_dirs)
    return replace(settings, include_dirs=tuple(directories), system_include_dirs=tuple(system))

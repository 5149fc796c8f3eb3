"""What someone who uses a library without mcpy needs: its headers, its flags, and all that it links."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mcpy.lang.dependency_order import reachable
from mcpy.manifest.raw_settings import Layer
from mcpy.manifest.settings import Settings
from mcpy.manifest.targets import TargetSpec
from mcpy.packs import user_code
from mcpy.packs.capabilities import CMakeUsers
from mcpy.packs.hook_results import Lookup
from mcpy.packs.pack import capabilities_of
from mcpy.packs.units import Library
from mcpy.plan import links
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.links import PlannedTarget
from mcpy.plan.modules.views import libraries_of
from mcpy.plan.settings import SettingsFragment, join
from mcpy.plan.target_actions import PlannedTargets
from mcpy.plan.targets import Target
from mcpy.platform.libraries import OUTPUT_NAMES


class Outside(NamedTuple):
    """Something that a library needs, and that its users find on their own machine."""

    name: str
    lookup: Lookup
    # Whether they compile against it, and do not only link it.
    is_public: bool


class Interface(NamedTuple):
    # The settings for compiling, with only the project's own `include_dirs`; and for linking, after the
    # libraries.
    settings: Settings
    libraries: Sequence[Library]
    # These are linked last. The settings have nothing of them.
    outside: Sequence[Outside]
    # The name of the library's own file.
    file: str


def offered(context: PlanContext) -> list[Target]:
    """Return the libraries that users get: those that are installed, or all for a CMake project's build."""
    libraries = (library for name in context.installing for library in context.members[name].libraries())
    return [library for library in libraries if library.is_installed or context.for_cmake]


def device_archive(context: PlanContext) -> Target:
    """Return one sealed archive of the offered static libraries, whose user does no device link.

    With an archive for each library, two that share a dependency would clash.
    """
    package = context.members[context.installing[0]].package
    name, held = (
        f"{package.name}-device-code",
        tuple(target for target in offered(context) if target.kind == "lib"),
    )
    spec = TargetSpec(name, "lib", Layer("mcpy install", lists={"deps": ()}, sources=()), install=True)
    output = f"{context.config.dir.path}/{OUTPUT_NAMES['lib'].format(name)}"
    return Target(name, package, spec, output, (spec.layer,), sealed=True, holds=held)


class Interfaces:
    """The interfaces of a plan's libraries."""

    def __init__(
        self,
        context: PlanContext,
        builder: GraphBuilder,
        assembly: PlannedTargets,
        unused: Mapping[Target, Collection[Target]],
        is_looked_up: Callable[[Lookup], bool],
    ) -> None:
        """Leave out each library's `unused` needs. What `is_looked_up` is left to the users to find."""
        if refusal := next(filter(None, map(assembly.refused.get, offered(context))), None):
            raise refusal
        self._context, self._builder, self._is_looked_up = context, builder, is_looked_up
        self._sealed = [
            Library(target.output, False, False, ())
            for target, planned in assembly.built.items()
            if target.sealed and planned.contents
        ]
        # Each fragment that is looked up has a stand-in with no paths, and this says what it stands for.
        self._stand_ins: dict[SettingsFragment, SettingsFragment] = {}
        self._lookups: dict[SettingsFragment, tuple[str, Lookup]] = {}
        self._built: dict[Target, PlannedTarget] = {
            target: planned._replace(
                fragments=tuple(self._stand_in(fragment, target) for fragment in planned.fragments),
                needs=tuple(need for need in planned.needs if need.target not in unused.get(target, ())),
            )
            for target, planned in assembly.built.items()
        }

    def of(self, library: Target) -> Interface:
        built = self._built
        link, linked, added = links.interface(self._context, self._builder, library, built)
        public = reachable([library], lambda target: libraries_of(built[target], public=True))
        exported = [fragment for target in public for fragment in built[target].fragments if fragment.public]
        outside = [
            Outside(*self._lookups[fragment], is_public=fragment in exported)
            for fragment in dict.fromkeys(linked)
            if fragment in self._lookups
        ]
        for_link = link.settings
        for pack, settings in added.items():
            if settings.libs and (lookup := self._offer_lookup(f"{pack}:", settings)):
                outside.append(Outside(pack, lookup, is_public=False))
                for_link = for_link.beyond(settings)
        settings = join(exported)
        foreign = {
            path for fragment in exported if fragment.external for path in fragment.settings.include_dirs
        }
        system = [*map(os.path.abspath, sorted(foreign)), *settings.system_include_dirs]
        settings = replace(
            settings,
            include_dirs=tuple(dict.fromkeys(path for path in settings.include_dirs if path not in foreign)),
            system_include_dirs=tuple(dict.fromkeys(system)),
            ldflags=for_link.ldflags,
            libs=for_link.libs,
            run_paths=for_link.run_paths,
        )
        linked_files = [*(self._sealed if library.kind == "lib" else ()), *link.libraries]
        return Interface(settings, linked_files, outside, os.path.basename(library.output))

    def _stand_in(self, fragment: SettingsFragment, owner: Target) -> SettingsFragment:
        if fragment not in self._stand_ins:
            settings, found = fragment.settings, self._builder.found(owner.package)
            if fragment.offer:
                name, lookup = fragment.offer.replace(":", "-"), self._offer_lookup(fragment.offer, settings)
            else:
                name, lookup = owner.package.name, found.lookup if found and fragment.external else None
            self._stand_ins[fragment] = fragment
            if lookup and self._is_looked_up(lookup):
                kept = Settings(
                    options=settings.options,
                    standards=settings.standards,
                    linked_languages=settings.linked_languages,
                    defines=settings.defines if fragment.offer else (),
                )
                self._stand_ins[fragment] = SettingsFragment(kept, fragment.public, fragment.offer)
                self._lookups[self._stand_ins[fragment]] = name, lookup
        return self._stand_ins[fragment]

    def _offer_lookup(self, offer: str, settings: Settings) -> Lookup | None:
        rule, _, name = offer.partition(":")
        pack = self._context.packs.get(rule)
        with user_code.pack_blamed(rule):
            lookups = [
                users.lookup(name, pack.version, settings) for users in capabilities_of(pack, CMakeUsers)
            ]
        return next((lookup for lookup in lookups if lookup and self._is_looked_up(lookup)), None)

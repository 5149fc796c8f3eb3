"""Go through the targets, each after those that it needs, and turn them into actions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from mcpy.errors import Error
from mcpy.graph.action import Action, Graph
from mcpy.lang.ordering import needs_first, reachable
from mcpy.manifest.settings import Settings
from mcpy.packs.registry import HOST
from mcpy.plan import linking
from mcpy.plan.compiling import Compiled, compile_groups, per_file_settings
from mcpy.plan.draft import Draft
from mcpy.plan.interfaces import Interface, interface
from mcpy.plan.linking import Built
from mcpy.plan.settings import Evaluator, Own, Piece, join
from mcpy.plan.sources import Group, check_consumed, check_package_globs, target_sources
from mcpy.plan.targets import Target


class Outcome(NamedTuple):
    """What became of a target."""

    has_file: bool
    # The targets to build along with it.
    needs: list[Target]


class Assembler:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._evaluator = Evaluator(draft)
        self._own: dict[Target, Own] = {}
        self._built: dict[Target, Built] = {}
        self._exports: dict[Target, list[Piece]] = {}
        self._by_output = {t.output: t for member in draft.members.values() for t in member.targets.values()}

    def assemble(self) -> tuple[Graph, dict[Target, Outcome]]:
        draft = self._draft
        check_package_globs(draft.root)
        # A dependency's targets are planned only if something asks for them, or for their files.
        wanted = [target for target in draft.root.targets.values() if not target.skip]
        wanted += filter(None, [draft.device_archive])
        wanted = reachable([*wanted, *self._tools(draft.actions)], self._needs)
        order = needs_first(wanted, self._linked, "targets", lambda each: each.key)
        loaded = [target for target in order if target.kind in ("shared", "module")]
        pic = set(reachable(loaded, self._linked))
        outcomes = {
            target: Outcome(self._build(target, pic=target in pic), self._needs(target)) for target in order
        }
        for backend in draft.config.backends.keys() - draft.used_backends:
            draft.findings.warn(
                "accel-unused",
                f"{backend} was requested, but no action uses it",
                build=draft.config.describe(),
                help=f"add sources for {backend}, or take it out of the accel",
            )
        return Graph(list(draft.actions), draft.batches, draft.aliases, sorted(set(draft.written))), outcomes

    def interfaces(self) -> dict[str, Interface]:
        archive, libraries = self._draft.device_archive, self._draft.root.libraries()
        if archive is None:
            return {}
        return {each.name: interface(each, self._built, self._exports[each], archive) for each in libraries}

    def _own_of(self, target: Target) -> Own:
        if target not in self._own:
            self._own[target] = self._evaluator.own(target)
        return self._own[target]

    def _linked(self, target: Target) -> list[Target]:
        return [need.target for need in self._own_of(target).needs if need.linked]

    def _tools(self, actions: Iterable[Action], more: Iterable[str] = ()) -> list[Target]:
        paths = [*(path for action in actions for path in action.command.inputs), *more]
        return [self._by_output[path] for path in paths if path in self._by_output]

    def _needs(self, target: Target) -> list[Target]:
        own = self._own_of(target)
        settings = [*(piece.settings for piece in own.pieces), *(each for _, _, each in own.flags)]
        named = [path for each in settings for path in (*each.compile_inputs, *each.link_inputs)]
        if target.kind in ("bin", "test"):
            target.scope.words([*target.spec.args, *target.spec.env.values()], named)
        return [*(need.target for need in own.needs), *self._tools(target.actions, named)]

    def _build(self, target: Target, *, pic: bool) -> bool:
        own = self._own[target]
        generated = self._generated(target)
        sources = target_sources(target, () if target.member.installed else generated)
        for pack in {group.pack: None for group in sources.groups if group.pack}:
            own.pieces.extend(
                self._evaluator.offer(f"{pack.name}:{o}", public=False) for o in pack.implied_offers
            )
        inherited = [piece for each in self._linked(target) for piece in self._exports[each]]
        inherited = list(dict.fromkeys(inherited))
        per_file = per_file_settings(own, generated)
        taken = {
            path for action in target.actions if action.role == "object" for path in action.command.inputs
        }
        compiled = Compiled()

        def compile_some(groups: list[Group], *, host: bool) -> Settings:
            if target.member.has_program or (self._generated(target) and not target.member.installed):
                own.pieces.append(self._evaluator.generated(target.member))
            settings = _merge(own.pieces, inherited)
            groups = [group for group in groups if group.pack and (group.pack.name == HOST) == host]
            if taken:
                groups = [g._replace(paths=[path for path in g.paths if path not in taken]) for g in groups]
            compile_groups(target, groups, settings, per_file, compiled, pic=pic)
            return settings

        # The host pack goes last, because other packs may generate sources for it.
        compile_some(sources.groups, host=False)
        if (now := self._generated(target)) != generated:
            sources = target_sources(target, now)
        settings = compile_some(sources.groups, host=True)

        built = self._built[target] = Built(own, compiled, _outputs(target.actions, "object"))
        read = {path for action in target.member.actions for path in action.command.inputs}
        check_consumed(target, sources, read, empty=not built.objects)
        if not built.objects and target.kind in ("bin", "test") and not self._linked(target):
            raise Error(
                "glob-empty",
                f"{target.key} has no sources",
                at=target.spec.layer.at,
                help="put them under src/, or list them in `sources`",
            )
        passed_on = [
            piece for need in own.needs if need.linked and need.public for piece in self._exports[need.target]
        ]
        self._exports[target] = list(
            dict.fromkeys([*(piece for piece in own.pieces if piece.public), *passed_on])
        )
        has_file = linking.link(target, self._built, settings)
        self._name_files(target, has_file=has_file)
        return has_file

    def _generated(self, target: Target) -> list[str]:
        mine = target.scope.gen + "/"
        written = [
            path for path in self._draft.written if path.startswith(mine) and target.takes_package_sources
        ]
        return [*_outputs(target.actions, "source"), *written]

    def _name_files(self, target: Target, *, has_file: bool) -> None:
        """The aliases for what its dependents wait for, what its compiles wait for, and all of it."""
        alias = self._draft.config.dir.alias
        below = [alias("generated", each.key) for each in self._linked(target)]
        self._draft.aliases.update(
            {
                alias("generated", target.key): [*_outputs(target.actions, "source"), *below],
                alias("ready", target.key): [
                    alias("generated", target.key),
                    *(a.outputs[0] for a in target.blocking),
                ],
                alias("goal", target.key): [
                    *([target.output] * has_file),
                    *(a.outputs[0] for a in target.actions),
                ],
            }
        )


def _outputs(actions: Iterable[Action], role: str) -> list[str]:
    return [path for action in actions if action.role == role for path in action.command.outputs]


def _merge(own: list[Piece], inherited: list[Piece]) -> Settings:
    """A target's own flags come last and its own directories first, so that in both it has the last word."""
    mine = set(own)
    settings = join([*(piece for piece in inherited if piece not in mine), *own])
    directories = dict.fromkeys(path for piece in (*own, *inherited) for path in piece.settings.include_dirs)
    system = dict.fromkeys(settings.system_include_dirs)
    return replace(settings, include_dirs=tuple(directories), system_include_dirs=tuple(system))

"""The planner's implementation of `mcpy.api.Context`, where each method is documented."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mcpy.base import ownership, records
from mcpy.base.errors import Error
from mcpy.base.layout import shorten
from mcpy.machine.tools import AnyPath, Tool
from mcpy.model.compile_options import INTERFACE, OBJECT, SOURCE, CompileOptions, PchOptions, ReuseOptions
from mcpy.model.graph import Action, LaunchTerms
from mcpy.model.toolkits import Recipe
from mcpy.packs.command_words import Launch, Modules, Precompile, Reuse, Word
from mcpy.packs.pack import Context, Pack
from mcpy.packs.units import Link, Unit
from mcpy.plan import actions, link_by_exports
from mcpy.plan.commands import (
    ExpandedCommand,
    expand_command,
    generated_files,
    looks_like_flag,
    response_files,
)
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.modules.scanned import Scanned, with_interface
from mcpy.plan.targets import Target
from mcpy.resolve.package import Package


class PackContext(Context):
    def __init__(
        self,
        context: PlanContext,
        builder: GraphBuilder,
        package: Package,
        holder: Pack | str,
        target: Target | None = None,
    ) -> None:
        """`holder` is the pack that is handed this `ctx`, or else the place that errors should name."""
        self._pack = None if isinstance(holder, str) else holder
        who = holder if isinstance(holder, str) else f"the {holder.name} pack"
        super().__init__(builder.findings, who, context.caller, package.dir)
        self._context, self._builder, self._package, self._target = context, builder, package, target
        self._build = build = context.config.dir
        self.accel, self.profile, self.target = context.config.accel, context.profile, context.config.target
        self.name, self.version = package.name, package.version
        self.standard, self.c_standard = package.manifest.standard, package.manifest.c_standard
        self.features, self.options = package.features, package.options
        self.wants_kernels = context.wants_kernels
        root = os.getcwd()
        self.dir = _absolute(root, package.dir)
        self.build_dir = _absolute(root, build.path)
        self.gen = _absolute(root, build.gen(package.name))
        self.scratch = _absolute(root, build.gen("." + self._pack.name)) if self._pack else self.gen

    def tool(self, name: str) -> Tool:
        return self._context.tool(name)

    def toolkit_part(self, name: str) -> Path | None:
        return self._context.prober.toolkit(self._pack, name) if self._pack else None

    def install(self, name: str, version: str, recipe: Recipe) -> Path:
        return self._context.prober.toolkits.program(name, version, recipe) / recipe.root

    def borrow(self, name: str) -> tuple[Pack, Context]:
        pack = self._context.packs.get(name)
        self._context.prober.probe(pack)
        return pack, PackContext(self._context, self._builder, self._package, pack, self._target)

    def write(self, path: AnyPath, text: str) -> Path:
        place = self._claim(path)
        records.write_if_changed(place, os.fsencode(text))
        if text.startswith("#!") and not os.access(place, os.X_OK):
            os.chmod(place, 0o755)
        self._reads.wrote(place)
        return Path(place).absolute()

    def symlink(self, path: AnyPath, target: AnyPath) -> None:
        place, target = self._claim(path), os.path.abspath(self._path(target))
        if not os.path.islink(place) or os.readlink(place) != target:
            records.remove(place)
            os.makedirs(os.path.dirname(place), exist_ok=True)
            os.symlink(target, place)
        self._reads.wrote(place)

    def action(
        self,
        *,
        role: str,
        command: Sequence[Word],
        inputs: Iterable[AnyPath] = (),
        outputs: Iterable[AnyPath] = (),
        depfile: AnyPath | None = None,
        env: Mapping[str, str] | None = None,
        targets: Iterable[str] | None = None,
        blocking: bool = False,
        name: str = "",
        memory: int = 0,
        fails_on: Sequence[str] = (),
        waits: bool = False,
        raw_depfile: bool = False,
        ignores_dates: bool = False,
    ) -> None:
        if any(isinstance(value, (str, os.PathLike)) for value in (command, inputs, outputs, targets)):
            raise TypeError("`command`, `inputs`, `outputs` and `targets` are lists")
        depfile = "" if depfile is None else self._place(depfile)
        files = [*map(self._place, inputs)], [*map(self._place, outputs)]
        command_line = self._expand_command(command, *files, depfile, env or {})
        title = name or f"{role} {os.path.basename([*command_line.outputs, *command_line.inputs, ''][0])}"
        action = command_line.action(role, title, self._who)._replace(
            command=command_line.command._replace(
                fails_on=tuple(fails_on), raw_depfile=raw_depfile, ignores_dates=ignores_dates
            ),
            depfile=depfile,
            cost=memory,
            after=self._build.alias("ready", self._target.key) if waits and self._target else "",
        )
        if self._target and targets is None:
            owners = [self._target]
        else:
            owners = actions.choose_targets(self._context.members[self.name], action, targets)
        actions.declare(self._context, self._builder, self._package, action, owners, blocking=blocking)

    def compile(
        self,
        unit: Unit,
        command: Sequence[Word],
        *,
        inputs: Iterable[str] = (),
        search: Iterable[str] = (),
        editor: Sequence[str] = (),
        scans: Iterable[Sequence[Word]] = (),
        raw_depfile: bool = False,
        memory: int = 0,
        launchers: Mapping[str, Launch] | None = None,
        also_read: str = "",
        reuse: Reuse | None = None,
        threads: tuple[str, int] | None = None,
        modules: Modules | None = None,
        steps: Sequence[Word] = (),
        precompile: Precompile | None = None,
    ) -> None:
        if looks_like_flag(unit.sources[0]):  # Then all do, since such files have a unit of their own.
            command, scans = _with_dot_slash(command), map(_with_dot_slash, scans)
            reuse = reuse and reuse._replace(passes=[*map(_with_dot_slash, reuse.passes)])
            modules = modules and modules._replace(
                scan=_with_dot_slash(modules.scan), interface_only=_with_dot_slash(modules.interface_only)
            )
        settings = unit.settings
        command_line = expand_command(command, map(shorten, (*inputs, *settings.compile_inputs)))
        search = [*search, *(path for word in command if isinstance(word, Tool) for path in word.search)]
        shared = command_line.command._replace(
            rule=unit.rule,
            editor=tuple(map(str, editor)),
            joined=unit.joined,
            search=(*settings.include_dirs, *settings.system_include_dirs, *map(os.path.normpath, search)),
            scans=tuple((scan.command.words, scan.command.env) for scan in map(expand_command, scans)),
            raw_depfile=raw_depfile,
            launchers=tuple(_launch_terms(name, launch) for name, launch in (launchers or {}).items()),
            options=CompileOptions(
                reuse=reuse and _reuse_options(reuse),
                threads=threads and (str(threads[0]), int(threads[1])),
                steps=expand_command(steps).command.words,
                pch=_pch_options(precompile)
                if precompile and reuse and len(reuse.passes) == 1 and all(settings.automatic_pch[-1:])
                else None,
            ),
        )
        named = response_files(self._context, command_line.command.words)
        shared_inputs = tuple(
            path for path in dict.fromkeys([*command_line.inputs, *named]) if path != SOURCE
        )
        further_outputs = self._further_outputs(command_line, unit)
        title, at = f"{unit.rule} {SOURCE}", f"the target {unit.target}"
        title += f" (unity of {len(unit.joined) + 1})" if unit.joined else ""
        after = self._build.alias("ready", unit.target)
        template = Action(
            (), (), shared, "object", title, at, after, unit.depfile, also_read, restat=True, cost=memory
        )
        if modules and self._target:
            self._builder.add_scanned(scanned := Scanned(self._target, unit, modules, shared_inputs))
            template = with_interface(template, scanned, self._builder.group_of(self._target), self._build)
            further_outputs.append(OBJECT + INTERFACE)
        inputs_of = [(source, *shared_inputs) for source in unit.sources]
        compiles = template.for_each(zip(inputs_of, [(object,) for object in unit.objects], strict=True))
        if further_outputs:
            compiles = [
                action._replace(outputs=(*action.outputs, *map(action.fill, further_outputs)))
                for action in compiles
            ]
        self._builder.add(compiles)

    def make(
        self, link: Link, command: Sequence[Word], inputs: Iterable[str] = (), *, also_read: str = ""
    ) -> None:
        flags = [word for word in command if isinstance(word, str)]
        named = response_files(self._context, flags)
        named += generated_files(self._context, flags, self._builder.declared_outputs)
        command_line = expand_command(
            command, map(shorten, (*inputs, *link.settings.link_inputs, *named)), [link.output]
        )
        title = f"{'archive' if link.kind == 'lib' else 'link'} {os.path.basename(link.output)}"
        action = command_line.action("artifact", title, f"the target {link.target}")
        action = action._replace(
            command=command_line.command._replace(appends=True), also_read=also_read and shorten(also_read)
        )
        self._builder.add([link_by_exports.by_exports(action, link, self._builder, self._build)])

    def _further_outputs(self, command_line: ExpandedCommand, unit: Unit) -> list[str]:
        """Return a compile's `Output` words that are in the build directory and differ for each source."""
        return [
            path
            for path in command_line.outputs
            if path not in (unit.object, unit.depfile, *unit.objects[:1])
            if path.startswith((OBJECT, self._build.path + "/"))
            if OBJECT in path or SOURCE in path or len(unit.sources) == 1
        ]

    def _claim(self, path: AnyPath) -> str:
        place = shorten(os.path.join(self.gen, path))
        if not place.startswith(self._build.gen("")):
            raise Error(
                "manifest-invalid", f"{place} is not under ctx.gen", at=self._who, help="give a name there"
            )
        ownership.remove_link_on_path(self._build, place, self._builder.written)
        self._builder.add_written(place)
        return place

    # A build program's `ctx` overrides these two, to expand placeholders.

    def _place(self, path: AnyPath) -> str:
        return self._path(path)

    def _expand_command(
        self,
        words: Sequence[Word],
        inputs: list[str],
        outputs: list[str],
        depfile: str,
        env: Mapping[str, str],
    ) -> ExpandedCommand:
        return expand_command(words, inputs, outputs, env)


@functools.cache  # Every target's packs are given the same few paths.
def _absolute(root: str, path: str) -> Path:
    return Path(os.path.normpath(os.path.join(root, path)))


def _with_dot_slash(words: Sequence[Word]) -> Sequence[Word]:
    return [word.replace(SOURCE, "./" + SOURCE) if type(word) is str else word for word in words]


def _launch_terms(launcher: str, launch: Launch) -> LaunchTerms:
    headers = expand_command(launch.headers).command.words
    return LaunchTerms(launcher, headers, tuple(launch.without), launch.refusal, launch.versions)


def _pch_options(precompile: Precompile) -> PchOptions:
    make, vet = (expand_command(words).command.words for words in (precompile.make, precompile.vet))
    return PchOptions(make=make, use=tuple(map(str, precompile.use)), vet=vet)


def _reuse_options(reuse: Reuse) -> ReuseOptions:
    return ReuseOptions(
        passes=tuple(expand_command(words).command.words for words in reuse.passes),
        uncounted=tuple(map(str, reuse.uncounted)),
        precision=str(reuse.precision),
        positional=tuple(map(str, reuse.positional)),
        keep=tuple(map(str, reuse.keep)),
        plain_pragmas=str(reuse.plain_pragmas),
    )

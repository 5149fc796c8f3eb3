"""The actions that modules need besides the compiles: scans, collations, and interface files.

An importer can read only interface files of its own dialect. A *view* is one target's modules in one dialect:
a source that is compiled in it gives its interface file along with its object, and any other gets an action
that makes only the interface file. ninja runs such an action only if a dyndep file asks for its output.
Libraries that need each other share their views.
"""

from __future__ import annotations

import json
import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

from mcpy.base import ownership, records
from mcpy.lang.dependency_order import reachable
from mcpy.model.compile_options import INTERFACE, MODULE_MAP, OBJECT, SOURCE, CompileOptions, InterfaceOptions
from mcpy.model.graph import Action
from mcpy.packs.command_words import File, Word
from mcpy.plan.commands import expand_command
from mcpy.plan.context import PlanContext
from mcpy.plan.graph_builder import GraphBuilder
from mcpy.plan.links import PlannedTarget
from mcpy.plan.modules import collate
from mcpy.plan.modules.scanned import Scanned, View
from mcpy.plan.targets import Target


def plan_modules(context: PlanContext, builder: GraphBuilder, built: Mapping[Target, PlannedTarget]) -> None:
    if any(compile.target in built for compile in builder.scanned):
        _Planner(context, builder, built).plan()


def libraries_of(built: PlannedTarget, *, public: bool = False) -> list[Target]:
    return [need.target for need in built.needs if need.linked and (need.public or not public)]


class _Planner:
    def __init__(
        self, context: PlanContext, builder: GraphBuilder, built: Mapping[Target, PlannedTarget]
    ) -> None:
        self._context, self._builder, self._built, self._build = context, builder, built, context.config.dir
        self._scanned: dict[tuple[tuple[Target, ...], str], list[Scanned]] = defaultdict(list)
        for scanned in (compile for compile in builder.scanned if compile.target in built):
            self._scanned[builder.group_of(scanned.target), scanned.unit.rule].append(scanned)
        self._standard: dict[str, dict[str, str]] = {}
        # This list is only for messages: a failed import may be of a module in any of these sources.
        rules = {rule for _, rule in self._scanned}
        units = (unit for planned in built.values() for unit in planned.compiled.units if unit.rule in rules)
        sources = {path: unit.target for unit in units for path in unit.sources}
        self._all_sources = self._write("sources.json", json.dumps(sources))

    def plan(self) -> None:
        # Each view maps to a compile in its dialect, which knows the compiler's own modules for that dialect.
        views: dict[View, Scanned] = {}
        for (group, rule), compiles in self._scanned.items():
            for importer in {scanned.dialect: scanned for scanned in compiles}.values():
                view = View(group, rule, importer.dialect)
                views[view] = importer
                for lower in self._below(view):
                    views.setdefault(lower, importer)
        for view, importer in views.items():
            self._add_view(view, importer)

    def _below(self, view: View) -> dict[View, bool]:
        """Return the views of linked libraries that have modules, each with whether it may be imported."""
        visible = set(self._visible(view))
        return {
            view._replace(group=group): not visible.isdisjoint(group)
            for target in reachable(view.group, lambda dependent: libraries_of(self._built[dependent]))
            if view.rule in self._built[target].compiled.module_rules
            if (group := self._builder.group_of(target)) != view.group and (group, view.rule) in self._scanned
        }

    def _visible(self, view: View) -> list[Target]:
        direct = [library for target in view.group for library in libraries_of(self._built[target])]
        return [
            *view.group,
            *reachable(direct, lambda dependent: libraries_of(self._built[dependent], public=True)),
        ]

    def _add_view(self, view: View, importer: Scanned) -> None:
        sources = [
            row for scanned in self._scanned[view.group, view.rule] for row in self._add_unit(view, scanned)
        ]
        below = {lower.summary(self._build): visible for lower, visible in self._below(view).items()}
        standard, terms, name = self._standard_modules(importer), importer.terms, view.group[0].key
        config = collate.CollateConfig(
            summary=view.summary(self._build),
            dyndep=view.dyndep(self._build),
            sources=sources,
            below=below,
            standard=standard,
            provides=terms.provides,
            imports=terms.imports,
            help=dict(terms.help),
            unseen=terms.unseen,
            all_sources=self._all_sources,
            seen_targets=[target.key for target in self._visible(view)],
            importer="" if importer.target in view.group else importer.target.key,
        )
        file = self._write(f"{records.digest(config.summary)[:16]}.json", json.dumps(config))
        # ninja takes in finished outputs one by one. Were the summary first, a dependent's dyndep file could
        # lead it to these compiles before it knows their imports, and it would find them up to date.
        outputs = [config.dyndep, config.summary, *(row.map for row in sources)]
        command = [sys.executable, "-IS", File(collate.__file__), File(file)]
        command_line = expand_command(command, [*(row.scan for row in sources), *below], outputs)
        action = command_line.action("scan", f"order the modules of {name}", f"the target {name}")
        self._builder.add([action._replace(restat=True, may_add=tuple(standard.values()))])

    def _add_unit(self, view: View, scanned: Scanned) -> list[collate.ScannedSource]:
        unit, terms = scanned.unit, scanned.terms
        keys = list(unit.objects)
        interfaces, scans = [key + INTERFACE for key in keys], [f"{key}.scan" for key in keys]
        is_own = scanned.dialect == view.dialect
        if not is_own:
            prefix_length = len(self._build.obj(scanned.target.key, view.rule))
            directory, dyndep = view.directory(self._build, scanned.target), view.dyndep(self._build)
            keys = interfaces = [directory + path[prefix_length:] for path in interfaces]
            template = self._per_source(scanned, [*terms.interface_only, *view.dialect], "artifact")
            options = CompileOptions(interface=InterfaceOptions(file=OBJECT, dates=terms.dates))
            command = template.command._replace(rule=view.rule, options=options)
            title = f"{view.rule} interface {SOURCE}"
            self._add(
                template._replace(command=command, title=title, dyndep=dyndep, restat=True), scanned, keys
            )
        # A source without a module's extension rarely provides a module, and may not compile in another
        # dialect. So the scan in its own dialect is used.
        pack = self._context.packs.get(view.rule)
        if is_own or pack.has_modules(unit.extension, pack.Options()):
            scans = [f"{key}.scan" for key in keys]
            self._add(self._per_source(scanned, [*terms.scan, *view.dialect], "scan"), scanned, scans)
        return [
            collate.ScannedSource(source, scanned.target.key, scan, key, interface, key + MODULE_MAP)
            for source, scan, key, interface in zip(unit.sources, scans, keys, interfaces, strict=True)
        ]

    def _per_source(self, scanned: Scanned, words: Sequence[Word], role: str) -> Action:
        """Return a template action for each of the unit's sources. Its `inputs` leave out the source."""
        key = scanned.target.key
        action = expand_command(words, scanned.inputs).action(role, f"{role} {SOURCE}", f"the target {key}")
        return action._replace(after=self._build.alias("ready", key), depfile=scanned.unit.depfile)

    def _add(self, template: Action, scanned: Scanned, outputs: Sequence[str]) -> None:
        pairs = zip(scanned.unit.sources, outputs, strict=True)
        self._builder.add(
            template.for_each(((source, *template.inputs), (output,)) for source, output in pairs)
        )

    def _standard_modules(self, importer: Scanned) -> dict[str, str]:
        """Return the interface files of the compiler's own modules in `importer`'s dialect, by name."""
        terms, rule = importer.terms, importer.unit.rule
        if not terms.standard:
            return {}
        command_line = expand_command([*terms.standard_command, *terms.dialect])
        folder = f"standard-{records.digest([command_line.command, dict(terms.standard)])[:8]}"
        if folder not in self._standard:
            made = self._standard[folder] = {}
            interface = InterfaceOptions(file=OBJECT, dates=terms.dates, is_shared=True)
            command = command_line.command._replace(rule=rule, options=CompileOptions(interface=interface))
            for name, source in terms.standard.items():
                file = self._place(f"{folder}/{name}{INTERFACE}")
                text = collate.module_map(terms.provides, terms.imports, {name: file}, made)
                self._write(f"{folder}/{name}{INTERFACE}{MODULE_MAP}", text)
                # An editor looks for a file's command in the directories above that file.
                copy = self._write(
                    f"{folder}/{name}{os.path.splitext(source)[1]}", self._context.reads.text(source)
                )
                editor = tuple(
                    word.replace(SOURCE, copy) for word in (*terms.standard_editor, *terms.dialect)
                )
                inputs, own = (
                    (source, *command_line.inputs, *made.values()),
                    command._replace(editor=editor, editor_file=copy),
                )
                action = Action(inputs, (file,), own, "artifact", f"module {name}", f"the {rule} pack")
                self._builder.add([action._replace(depfile=importer.unit.depfile, restat=True)])
                made[name] = file
        return self._standard[folder]

    def _place(self, name: str) -> str:
        return f"{self._build.gen('.modules')}/{name}"

    def _write(self, name: str, text: str) -> str:
        ownership.remove_link_on_path(self._build, place := self._place(name), self._builder.written)
        records.write_if_changed(place, os.fsencode(text))
        self._builder.add_written(place)
        self._context.reads.wrote(place)
        return place

"""What mcpy's plan does, in the terms in which CMake's build was read, so that the two can be compared."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from mcpy.base import layout
from mcpy.configure.registry import HOST
from mcpy.install import listed_files, prefix
from mcpy.install.places import NOWHERE
from mcpy.lang.dependency_order import reachable
from mcpy.manifest.targets import TargetSpec
from mcpy.migrate import cmake_subprojects
from mcpy.migrate.cmake_commands import program_words
from mcpy.migrate.found_project import Facts, FoundSource, FoundTest, Product
from mcpy.migrate.paths import DIR, GEN, Paths
from mcpy.migrate.translate_flags import Translator
from mcpy.model.graph import one_for_each_command
from mcpy.model.summary import Goal
from mcpy.packs.hook_results import Setting
from mcpy.plan import library_interfaces
from mcpy.plan.foreign import cmake_file_api
from mcpy.plan.modules.views import libraries_of
from mcpy.plan.planner import Plan
from mcpy.plan.settings import SettingsFragment, join
from mcpy.plan.targets import Target


class PlanFacts:
    """The reader of a plan. Its targets get the names of `theirs` that make files of the same names."""

    def __init__(self, plan: Plan, theirs: Facts) -> None:
        self._plan, self._theirs, context = plan, theirs, plan.context
        self._targets = [
            target
            for target, planned in plan.assembly.built.items()
            if planned.contents is not None and not target.package.foreign and not target.sealed
        ]
        counts = Counter(product.file for product in theirs.products.values())
        by_file = {
            product.file: name for name, product in theirs.products.items() if counts[product.file] == 1
        }
        self._names = {
            target: by_file.get(os.path.basename(target.output), target.name) for target in self._targets
        }
        built = {os.path.abspath(target.output): name for target, name in self._names.items()}
        build, root = context.config.dir, os.getcwd()
        foreign = tuple(map(os.path.abspath, (build.foreign, build.gen(".offered"), build.obj("", ""))))
        self.paths = Paths(root, os.path.abspath(build.gen(context.root.name)), built=built, foreign=foreign)
        self._translator = Translator(context.packs, self.paths, root, lambda _: None)
        self._makers = {path: action for action in plan.graph.actions for path in action.outputs}
        self._languages = {
            (path, source.rule): source.language
            for product in theirs.products.values()
            for path, source in product.sources
        }

    def of_offers(self) -> list[Setting]:
        """Return the defines with which packs offer their libraries. Those are the packs' own business."""
        fragments = (
            fragment for planned in self._plan.assembly.built.values() for fragment in planned.fragments
        )
        return [
            ("defines", (define,)) for define in join(found for found in fragments if found.offer).defines
        ]

    def read(self) -> Facts:
        goals = self._plan.summary.goals.values()
        return Facts(
            products={self._names[target]: self._product(target) for target in self._targets},
            compilers=dict(self._compilers()),
            tests={goal.name: self._test(goal) for goal in goals if goal.kind == "test"},
            installed=dict(self._installed()),
            known_as=list(self._known_as()),
            texts={
                name: self.paths.word(Path(path).read_bytes().decode("utf-8", "replace"))
                for name in self._theirs.texts
                if os.path.isfile(path := self.real(name))
            },
            commands={
                name: self._command(path)
                for name in self._theirs.commands
                if (path := layout.shorten(self.real(name))) in self._makers
            },
            inputs={
                name: [*map(self._spelled, self._makers[path].inputs)]
                for name in self._theirs.commands
                if (path := layout.shorten(self.real(name))) in self._makers
            },
            subprojects={
                name: signatures
                for name in self._theirs.subprojects
                if (signatures := self._subproject(name)) is not None
            },
        )

    def fragments_of(self, name: str) -> Sequence[SettingsFragment]:
        """Return the settings of the library that has this name in CMake's build, if there is one."""
        for target, planned in self._plan.assembly.built.items():
            if self._names.get(target, target.name) == name and not target.package.foreign:
                return planned.fragments
        return []

    def real(self, spelled: str) -> str:
        """Return the path that a manifest's path stands for in this build."""
        return os.path.abspath(spelled.replace(GEN, self.paths.build).replace("$${", "${"))

    def _spelled(self, path: str) -> str:
        return self.paths.path(path, os.getcwd()) or os.path.relpath(path)

    def _product(self, target: Target) -> Product:
        sources, is_archive = list(self._sources(target)), target.kind == "lib"
        link = [] if is_archive else self._translator.link(self._makers[target.output].words[1:])
        link = [setting for setting in link if setting != ("deps", (self._names[target],))]
        words = " ".join([] if is_archive else self._makers[target.output].words)
        whole = [
            name
            for other, name in self._names.items()
            if other.spec.whole_archive and f"whole-archive {other.output} " in words
        ]
        return Product(
            target.kind,
            "",
            os.path.basename(target.output),
            target.soname if target.kind == "shared" else "",
            sources,
            link,
            whole,
        )

    def _sources(self, target: Target) -> Iterator[tuple[str, FoundSource]]:
        for unit in self._plan.assembly.built[target].compiled.units:
            backend = self._plan.context.packs.get(unit.rule).backend
            accels = tuple(f"{backend}+{arch}" for arch in unit.archs)
            for source, object in zip(unit.sources, unit.objects, strict=True):
                action = self._makers.get(object)
                # An editor's command has no flags for keeping track of files, and a plain forced header.
                words = (
                    [*map(action.fill, action.command.editor if unit.rule == HOST else action.command.words)]
                    if action
                    else []
                )
                for path in (self._spelled(file) for file in (source, *unit.joined)):
                    language = self._languages.get((path, unit.rule), "")
                    settings = (
                        self._translator.compile(
                            language, tuple(word for word in words[1:] if word != source)
                        )
                        if language and action
                        else []
                    )
                    yield (
                        path,
                        FoundSource(
                            language if action else "",
                            unit.rule,
                            accels,
                            tuple(setting for setting in settings if setting[0] not in ("rule", "accel")),
                        ),
                    )

    def _compilers(self) -> Iterator[tuple[str, str]]:
        probed = self._plan.context.prober.probed.values()
        versions = {tool.path: tool.version for found in probed for tool in found.tools.values()}
        for action in one_for_each_command(
            action for action in self._plan.graph.actions if action.generates_code
        ):
            if language := self._languages.get((self._spelled(action.inputs[0]), action.command.rule)):
                yield language, versions.get(action.words[0], "")

    def _test(self, goal: Goal) -> FoundTest:
        words = [*(goal.runner or ()), *(goal.command or [os.path.abspath(str(goal.path))]), *goal.args]
        cwd = self.paths.path(goal.cwd or self._plan.summary.membership.dirs[goal.package], os.getcwd())
        keys = {
            "command": program_words(words, self.paths),
            "ranks": goal.ranks,
            "cwd": None if cwd == "." else cwd or goal.cwd,
            "env": {name: self.paths.word(value) for name, value in goal.env.items()},
            "expect": goal.expect,
            "after": sorted(key.partition("/")[2] for key in goal.after),
            "labels": goal.labels,
            "locks": goal.locks,
            "timeout": goal.timeout if goal.timeout != TargetSpec.timeout else None,
        }
        return FoundTest("", {key: value for key, value in keys.items() if value})

    def _command(self, output: str) -> list[str]:
        gen, words = layout.shorten(self.paths.build), self._makers[output].words
        built = {target.output for target in self._targets}
        whole = [
            os.path.abspath(word)
            if os.path.normpath(word) in built
            else word.replace(self.paths.build, gen).replace(gen, self.paths.build)
            for word in words
        ]
        return [
            word.removeprefix(f"{DIR}/") if index else word
            for index, word in enumerate(program_words(whole, self.paths))
        ]

    def _subproject(self, name: str) -> dict[str, set[str]] | None:
        build = Path(self._plan.context.config.dir.foreign, name, "build")
        if cmake_file_api.reply(build, "codemodel-v2") is None:
            return None
        return cmake_subprojects.compile_signatures(
            cmake_file_api.targets(build), self._theirs.subprojects[name]
        )

    def _installed(self) -> Iterator[tuple[str, str]]:
        """Yield what an install holds, bar its package files and what it takes of dependencies."""
        plan, places, built = self._plan, NOWHERE, self._plan.assembly.built
        first = [target for target in self._targets if target.key in prefix.installed_keys(plan)]
        offered = library_interfaces.offered(plan.context)
        loaded = reachable(first, lambda target: libraries_of(built[target]))
        linked = reachable(
            offered, lambda target: libraries_of(built[target], public=target.kind == "shared")
        )
        for target in (
            target
            for target in self._targets
            if target in (*first, *linked) or (target in loaded and target.kind == "shared")
        ):
            name = os.path.relpath(target.output, plan.summary.dir)
            versions = (target.spec.soversion, target.spec.file_version)
            yield from (
                (file, "") for file in (name, *(f"{name}.{version}" for version in versions if version))
            )
            data = plan.summary.goals[target.key].run_time_files
            yield from ((os.path.relpath(path, plan.summary.dir), "") for path in data)
        files = listed_files.of_packages(plan, places)
        headers = prefix.headers_of(plan, places, files)
        for library in offered:
            public = join(
                fragment for fragment in built[library].fragments if fragment.public and not fragment.external
            )
            headers.add(public.include_dirs)
        for name, path in {**headers.files, **files}.items():
            yield name, self._spelled(str(path))

    def _known_as(self) -> Iterator[str]:
        offered = library_interfaces.offered(self._plan.context)
        for target in (
            target
            for target in self._plan.assembly.built
            if target in offered or (target.kind == "bin" and target.is_installed and offered)
        ):
            package = target.package.name
            yield from (f"find_package({package.lower()})", f"the CMake target {package}::{target.name}")
            yield from (f"{package}.pc", f"{target.name}.pc") if target in offered else ()

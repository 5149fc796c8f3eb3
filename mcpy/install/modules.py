"""Installing modules. Interface files suit one compiler, so users get sources, except of zipped modules."""

from __future__ import annotations

import functools
import os
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mcpy.base.errors import Error
from mcpy.build import ninja_logs
from mcpy.install.origins import Origins
from mcpy.install.usage import PREFIX, Relocator
from mcpy.lang.dependency_order import reachable
from mcpy.manifest.settings import Settings
from mcpy.plan.modules import collate
from mcpy.plan.modules.scanned import Scanned, View
from mcpy.plan.modules.views import libraries_of
from mcpy.plan.planner import Plan
from mcpy.plan.targets import Target


class ModuleSet(NamedTuple):
    """The installed modules of one target. Paths start with PREFIX."""

    directory: str
    sources: list[str]
    settings: Settings
    standard: str
    # The keys of the other sets that this set imports from, and whether it imports the compiler's modules.
    needs: list[str]
    imports_standard: bool


class ModuleSources:
    """The module sources of a prefix, and the project headers that they include, in the project's layout."""

    def __init__(self, plan: Plan, origins: Origins, relocator: Relocator) -> None:
        # The files, by their names in the prefix.
        self.files: dict[str, Path | bytes] = {}
        # The module sets, by their targets' keys.
        self.sets: dict[str, ModuleSet] = {}
        self._plan, self._origins, self._relocator = plan, origins, relocator
        self._build, self._deps = plan.context.config.dir, ninja_logs.Deps(plan.context.config.dir.ninja_deps)
        self._compiles = {
            (scanned.target.key, path): scanned
            for scanned in plan.builder.scanned
            for path in scanned.unit.sources
        }
        outside = [package for package in plan.context.packages if package.dir != "."]
        self._roots = {
            os.path.abspath(self._build.path): "_build",
            os.getcwd(): ".",
            **{os.path.abspath(package.dir): f"_{package.name}" for package in outside},
        }

    def add(self, library: Target) -> list[str]:
        """Install the modules that `library`'s users may import, and their imports. Return the sets' keys."""
        built = self._plan.assembly.built
        if not self._compiles:
            return []
        linked = reachable([library], lambda target: libraries_of(built[target]))
        public = reachable([library], lambda target: libraries_of(built[target], public=True))
        for module in self._provided(public, zipped=True).values():
            self._unpack(module)
        known = self._provided(linked, zipped=False)

        def needs(key: str) -> list[str]:
            if key not in self.sets:
                # A partition is of use only to the primary interface that imports it.
                own = {name: module for name, module in known.items() if module.target == key}
                primary = [name for name in own if ":" not in name]
                names = reachable(primary, lambda name: filter(own.__contains__, own[name].imports))
                self.sets[key] = self._add_set([own[name] for name in names], known)
            return self.sets[key].needs

        providers = {module.target for name, module in known.items() if ":" not in name}
        return reachable([target.key for target in public if target.key in providers], needs)

    def _unpack(self, module: collate.ProvidedModule) -> None:
        with zipfile.ZipFile(module.interface) as archive:
            for name in archive.namelist():
                if self.files.setdefault(f"include/{name}", data := archive.read(name)) != data:
                    problem = f"two libraries would install different modules as include/{name}"
                    raise Error("module-duplicate", problem, second=module.source, help="rename one module")

    def _provided(self, targets: Sequence[Target], *, zipped: bool) -> dict[str, collate.ProvidedModule]:
        group_of, built = self._plan.builder.group_of, self._plan.assembly.built
        views = {
            View(group_of(scanned.target), scanned.unit.rule, scanned.dialect): None
            for scanned in self._plan.builder.scanned
            if scanned.target in targets and scanned.unit.rule in built[scanned.target].compiled.module_rules
            if scanned.terms.zipped == zipped
        }
        summaries = (collate.read_summary(view.summary(self._build)) for view in views)
        return {name: module for summary in summaries for name, module in summary.items()}

    def _add_set(
        self, modules: Sequence[collate.ProvidedModule], known: dict[str, collate.ProvidedModule]
    ) -> ModuleSet:
        key, imported = modules[0].target, {name for module in modules for name in module.imports}
        directory = f"share/{key.partition('/')[0]}/modules"
        place = functools.partial(self._place, directory)
        compiles = {module.source: self._compiles[key, module.source] for module in modules}
        self.files.update(
            {place(path): Path(path).absolute() for path in self._read_by(compiles) if self._is_ours(path)}
        )
        # A set has only one list of flags, so the first module's is used.
        unit = compiles[modules[0].source].unit
        directories = [
            f"{PREFIX}/{place(path)}"
            if self._is_ours(path)
            else self._relocator.include_dir(os.path.abspath(path))
            for path in (*unit.settings.include_dirs, *unit.settings.system_include_dirs)
            if not self._is_ours(path) or any(name.startswith(place(path) + "/") for name in self.files)
        ]
        return ModuleSet(
            directory=f"{PREFIX}/{directory}",
            sources=[f"{PREFIX}/{place(source)}" for source in sorted(compiles)],
            settings=self._relocator.compiling(unit.settings, directories),
            standard=unit.standard,
            needs=sorted({known[name].target for name in imported & known.keys()} - {key}),
            imports_standard=not imported <= known.keys(),
        )

    def _read_by(self, compiles: dict[str, Scanned]) -> Iterable[str]:
        objects = {
            scanned.unit.objects[scanned.unit.sources.index(source)] for source, scanned in compiles.items()
        }
        listed = self._deps.readers(set(self._deps.paths))
        return [*compiles, *(path for key, paths in listed if key in objects for path in paths)]

    def _is_ours(self, path: str) -> bool:
        return self._origins.is_in_project(path) or not os.path.isabs(path)

    def _place(self, directory: str, path: str) -> str:
        whole = Path(os.path.abspath(path))
        root = next(filter(whole.is_relative_to, self._roots), None)
        name = f"{self._roots[root]}/{whole.relative_to(root)}" if root else os.path.normpath(path)
        return os.path.normpath(f"{directory}/{name.lstrip('/').replace('../', '_up/')}")

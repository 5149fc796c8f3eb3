"""The builder that planning, packs and build programs append to. Nothing in it is changed or removed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from mcpy.machine.findings import Findings
from mcpy.manifest.raw_settings import Layer
from mcpy.manifest.settings import Settings
from mcpy.model.graph import Action, Graph
from mcpy.packs.hook_results import Distribution, Lookup
from mcpy.plan.foreign.found import Found
from mcpy.plan.modules.scanned import Scanned
from mcpy.plan.targets import Target
from mcpy.resolve.package import Package


class GraphBuilder:
    def __init__(self, findings: Findings) -> None:
        # The findings hold facts, floors and warnings.
        self.findings = findings
        self._actions: list[Action] = []
        self._aliases: dict[str, list[str]] = {}
        self._written: list[str] = []
        self._backends: set[str | None] = set()
        # Declared actions, keyed by the action with `after` blanked. A pack may declare the same one for
        # several targets: it then runs once, after the first target's generators.
        self._declared: dict[Action, Action] = {}
        self._declared_outputs: set[str] = set()
        self._in_package: dict[Package, list[Action]] = defaultdict(list)
        # For each target, its declared actions, and whether its compiles wait for each.
        self._attached: dict[Target, dict[Action, bool]] = defaultdict(dict)
        self._layers: dict[Package | Target, list[Layer]] = defaultdict(list)
        self._found: dict[Package, Found] = {}
        self._distributions: list[Distribution] = []
        self._with_program: set[Package] = set()
        # The shared libraries that have a file of their exports, and the libraries that each linked file
        # loads.
        self._with_exports: set[str] = set()
        self._loaded: dict[str, Sequence[str]] = {}
        self._scanned: list[Scanned] = []
        self._cycles: dict[Target, tuple[Target, ...]] = {}

    # These methods append.

    def add(self, actions: Iterable[Action]) -> None:
        """Add the actions that make a target's own file, such as compiles and links."""
        self._actions += actions

    def declare(self, action: Action, package: Package, targets: Iterable[Target], *, blocking: bool) -> None:
        """Add an action that belongs to some targets, and is built along with them."""
        blanked = action._replace(after="")
        if blanked not in self._declared:
            self._declared[blanked] = action
            self._actions.append(action)
            self._in_package[package].append(action)
            self._declared_outputs.update(action.outputs)
        for target in targets:
            self._attached[target.copy_of or target].setdefault(self._declared[blanked], blocking)

    def add_alias(self, name: str, paths: Iterable[str]) -> None:
        self._aliases[name] = list(paths)

    def add_written(self, path: str) -> None:
        self._written.append(path)

    def add_layer(self, owner: Package | Target, layer: Layer) -> None:
        self._layers[owner].append(layer)

    def add_found(self, package: Package, found: Found) -> None:
        """Record how to use a package that has no manifest."""
        self._found[package] = found

    def add_distribution(self, distribution: Distribution) -> None:
        self._distributions.append(distribution)

    def add_program(self, package: Package) -> None:
        self._with_program.add(package)

    def use_backend(self, backend: str | None) -> None:
        self._backends.add(backend)

    def add_exports(self, library: str) -> None:
        self._with_exports.add(library)

    def add_loaded(self, file: str, libraries: Sequence[str]) -> None:
        self._loaded[file] = libraries

    def add_scanned(self, scanned: Scanned) -> None:
        self._scanned.append(scanned)

    def add_cycle(self, libraries: Sequence[Target]) -> None:
        self._cycles.update(dict.fromkeys(libraries, tuple(libraries)))

    # These methods read back.

    def group_of(self, target: Target) -> tuple[Target, ...]:
        """Return the cycle of static libraries that holds `target`, or `(target,)`."""
        return self._cycles.get(target, (target,))

    @property
    def scanned(self) -> Sequence[Scanned]:
        return self._scanned

    @property
    def distributions(self) -> Sequence[Distribution]:
        return self._distributions

    def link_of(self, file: str) -> Action:
        """Return the action that makes a target's file. The search is quick if that was added lately."""
        return next(action for action in reversed(self._actions) if action.outputs[:1] == (file,))

    def has_exports(self, library: str) -> bool:
        return library in self._with_exports

    @property
    def actions(self) -> Sequence[Action]:
        return self._actions

    @property
    def written(self) -> Sequence[str]:
        return self._written

    @property
    def declared_outputs(self) -> Collection[str]:
        return self._declared_outputs

    def actions_in(self, package: Package) -> Sequence[Action]:
        return self._in_package[package]

    def actions_of(self, target: Target) -> list[Action]:
        return list(self._attached[target.copy_of or target])

    def outputs_of(self, target: Target, role: str) -> list[str]:
        return [path for action in self.actions_of(target) if action.role == role for path in action.outputs]

    def blocking(self, target: Target) -> list[Action]:
        return [action for action, blocks in self._attached[target.copy_of or target].items() if blocks]

    def package_layers(self, package: Package) -> list[Layer]:
        """Return the package's layers of settings: the manifest's, and then those that were added."""
        return [*package.manifest.layers, *self._layers[package]]

    def target_layers(self, target: Target) -> list[Layer]:
        return [*target.layers, *self._layers[target.copy_of or target]]

    def installed(self, package: Package) -> Settings | None:
        return self._found[package].settings if package in self._found else package.installed

    def found(self, package: Package) -> Found | None:
        if package.installed:
            module = package.origin.removeprefix("pkg-config ")
            return Found(package.installed, package.version, Lookup(version=package.version, module=module))
        return self._found.get(package)

    def has_program(self, package: Package) -> bool:
        return package in self._with_program

    def uses_backend(self, backend: str) -> bool:
        return backend in self._backends

    def graph(self) -> Graph:
        """Return the graph with its compiles first, which is the order in which `mcpy plan` lists them."""
        actions = sorted(self._actions, key=lambda action: not action.command.rule)
        if self._loaded:
            actions = [self._with_loaded(action) for action in actions]
        return Graph(actions, self._aliases, sorted(set(self._written)))

    def _with_loaded(self, action: Action) -> Action:
        """Return the action with the shared libraries that its inputs load among its inputs.

        A program is not linked again when a library's code changes, but an action that runs it must run
        again.
        """
        if self._loaded.keys().isdisjoint(action.inputs):
            return action
        loaded = (library for path in action.inputs for library in self._loaded.get(path, ()))
        return action._replace(inputs=tuple(dict.fromkeys([*action.inputs, *loaded])))

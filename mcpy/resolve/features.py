"""Walk out from the project's own packages, turning on features and the dependencies that they bring."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from mcpy.base.errors import Error, suggest
from mcpy.lang.conditions import CfgValues
from mcpy.lang.dependency_order import reachable
from mcpy.manifest.dependencies import Dependency
from mcpy.model.request import Request
from mcpy.resolve.package import Package

# Such a function returns the package that a dependency names.
Load = Callable[[Dependency], Package]


@dataclass
class _PackageState:
    package: Package
    asked_at: str
    # This maps each feature, and each `dep:x` and `x/y` entry that one lists, to where it was asked for.
    enabled: dict[str, str] = field(default_factory=dict)
    # This maps each option that was set from outside the package to its value and where it was set.
    chosen: dict[str, tuple[str, str]] = field(default_factory=dict)


class Resolver:
    def __init__(self, roots: Sequence[Package], request: Request, cfg_values: CfgValues, load: Load) -> None:
        self._roots = roots
        self._request = request
        self._cfg_values = cfg_values
        self._load = load
        self._states: dict[str, _PackageState] = {}
        self._aliases: dict[str, _PackageState] = {}
        self._pending: deque[str] = deque()
        for root in roots:
            state = self._add_package(root, root.name, root.manifest.file)
            if request.default_features and "default" in root.manifest.features:
                self._enable(state, ["default"], root.manifest.file)
        for flag in request.features:
            for owner, feature in self._split_feature(flag):
                self._enable(self._states[owner], [feature], "--features")

    def resolve(self) -> dict[str, Package]:
        while self._pending:
            self._follow_dependencies(self._states[self._pending.popleft()])
        for flag in self._request.options:
            owners, name = self._split_option(flag)
            if self._states.keys().isdisjoint(owners):
                known = [
                    f"{owner}.{option}"
                    for owner, state in self._states.items()
                    for option in state.package.manifest.options
                ]
                help = suggest(flag, [text.removeprefix(self._roots[0].name + ".") for text in known])
                raise Error("option-invalid", f"there is no option `{name}`", at=f"-D {flag}", help=help)
        names = reachable(
            [root.name for root in self._roots], lambda name: self._states[name].package.all_needs
        )
        return {name: self._states[name].package for name in names}

    def _add_package(self, package: Package, alias: str, at: str) -> _PackageState:
        fresh = _PackageState(package, at)
        state = self._states.setdefault(package.name, fresh)
        for other in (state, self._aliases.setdefault(alias, state)):
            if other.package.manifest is not package.manifest:
                raise Error(
                    "dependency-conflict",
                    f"`{package.name if other is state else alias}` comes from two places",
                    first=f"{other.package.origin}, asked for by {other.asked_at}",
                    second=f"{package.origin}, asked for by {at}",
                    help="a build holds one copy of a package: make the two agree",
                )
        if state is fresh:
            self._pending.append(package.name)
            for flag, value in self._request.options.items():
                owners, name = self._split_option(flag)
                if package.name in owners:
                    self._set_options(state, {name: value}, "-D")
        return state

    def _split_feature(self, flag: str) -> list[tuple[str, str]]:
        """Return the packages that a --features flag is for, each with the feature as it spells it."""
        if len(self._roots) == 1:
            return [(self._roots[0].name, flag)]
        owner, slash, feature = flag.partition("/")
        if slash and any(root.name == owner for root in self._roots):
            return [(owner, feature)]
        known = {
            root.name: [dependency.name for dependency in root.manifest.dependencies]
            if slash
            else root.manifest.features
            for root in self._roots
        }
        if found := [(name, flag) for name, names in known.items() if owner.removesuffix("?") in names]:
            return found
        problem = f"no member has the {'dependency' if slash else 'feature'} `{owner}`"
        help = suggest(owner, {name for names in known.values() for name in names})
        raise Error("feature-unknown", problem, at="--features", help=help)

    def _split_option(self, flag: str) -> tuple[list[str], str]:
        """Return the packages that a -D flag is for, and the option's name."""
        if owners := [root.name for root in self._roots if flag in root.manifest.options]:
            return owners, flag
        owner, _, name = flag.rpartition("/" if "/" in flag else ".")
        return [owner], name

    def _enable(self, state: _PackageState, features: Iterable[str], at: str) -> None:
        manifest = state.package.manifest
        for feature in features:
            name, known = feature, set(manifest.features)
            if "/" in feature:
                name, known = (
                    feature.partition("/")[0].removesuffix("?"),
                    {dependency.name for dependency in manifest.dependencies},
                )
            if name not in known:
                what = "dependency" if "/" in feature else "feature"
                problem = f"{manifest.name} has no {what} `{name}`"
                raise Error("feature-unknown", problem, at=at, help=suggest(name, known))
            if feature not in state.enabled:
                self._pending.append(manifest.name)
                for enabled in reachable([feature], lambda listed: _implied(listed, manifest.features)):
                    state.enabled.setdefault(
                        enabled, at if enabled == feature else f"{manifest.file}, features"
                    )

    def _set_options(self, state: _PackageState, values: Mapping[str, str], at: str) -> None:
        options = state.package.manifest.options
        for name, text in values.items():
            if name not in options:
                problem = f"{state.package.name} has no option `{name}`"
                raise Error("option-invalid", problem, at=at, help=suggest(name, options))
            try:
                value = options[name].check(name, text)
            except Error as error:
                raise error.located(at) from None
            if name not in state.chosen:
                state.chosen[name] = (value, at)
                self._pending.append(state.package.name)
            elif state.chosen[name][0] != value and state.chosen[name][1] != "-D":
                raise Error(
                    "option-invalid",
                    f"the option `{name}` of {state.package.name} is given two values",
                    first="{} at {}".format(*state.chosen[name]),
                    second=f"{value} at {at}",
                    help=f"make them agree, or settle it with -D {state.package.name}.{name}=VALUE",
                )

    def _follow_dependencies(self, state: _PackageState) -> None:
        manifest = state.package.manifest
        options = {
            name: state.chosen.get(name, (option.default,))[0] for name, option in manifest.options.items()
        }
        features = frozenset(name for name in state.enabled if name in manifest.features)
        package = replace(state.package, features=features, options=options)
        cfg_values = {**self._cfg_values, **package.cfg_values()}
        is_own = any(root.manifest is manifest for root in self._roots)
        asks = [
            dependency
            for dependency in manifest.dependencies
            if dependency.when.holds(cfg_values) and _wanted(dependency, state)
        ]
        for_tests = [
            dependency
            for dependency in manifest.dev_dependencies
            if is_own and dependency.when.holds(cfg_values)
        ]
        state.package = replace(
            package,
            dependencies={dependency.name: self._add_dependency(dependency, state) for dependency in asks},
            dev_dependencies={
                dependency.name: self._add_dependency(dependency, state) for dependency in for_tests
            },
            asks=(*asks, *for_tests),
        )

    def _add_dependency(self, dependency: Dependency, asker: _PackageState) -> str:
        state = self._add_package(self._load(dependency), dependency.name, dependency.at)
        if dependency.default_features and "default" in state.package.manifest.features:
            self._enable(state, ["default"], dependency.at)
        self._enable(state, dependency.features, dependency.at)
        for entry, at in list(asker.enabled.items()):
            owner, slash, feature = entry.partition("/")
            if slash and owner.removesuffix("?") == dependency.name:
                self._enable(state, [feature], at)
        self._set_options(state, dependency.options, dependency.at)
        return state.package.name


def _implied(entry: str, features: Mapping[str, tuple[str, ...]]) -> Iterable[str]:
    owner, slash, _ = entry.partition("/")
    if slash and not owner.endswith("?"):
        return [f"dep:{owner}", *([owner] if features.get(owner) == (f"dep:{owner}",) else [])]
    return features.get(entry, ())


def _wanted(dependency: Dependency, state: _PackageState) -> bool:
    return not dependency.optional or f"dep:{dependency.name}" in state.enabled

"""The entry point of the stage, which finds all the packages of a build from the root package."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence

from mcpy.base import layout
from mcpy.base.errors import Error, suggest
from mcpy.lang.accel import Accel
from mcpy.lang.conditions import CfgValues
from mcpy.lang.dependency_order import needs_first, reachable
from mcpy.machine.findings import Findings, VersionClaim
from mcpy.manifest.dependencies import Dependency
from mcpy.manifest.raw_settings import Item
from mcpy.model.request import Request
from mcpy.resolve import capabilities
from mcpy.resolve.features import Resolver
from mcpy.resolve.loader import Loader
from mcpy.resolve.lock import Pin
from mcpy.resolve.package import Package

_SYSTEM_NAMES = {"darwin": "macos"}
_PROCESSOR_NAMES = {
    "amd64": "x86_64",
    "arm64": "aarch64",
    "i686": "x86",
    "armv7l": "arm",
    "powerpc64le": "ppc64le",
}


def build_cfg_values(accel: Accel, profile: str, target: str) -> CfgValues:
    """Return the values that conditions can test before the compiler is probed, bar features and options."""
    system, processor = os.uname().sysname.lower(), (target.partition("-")[0] or os.uname().machine).lower()
    return {
        "": {"unix", system} if os.name == "posix" else {system},
        "os": {_SYSTEM_NAMES.get(system, system)},
        "arch": {_PROCESSOR_NAMES.get(processor, processor)},
        "accelerator": {backend.name for backend in accel} or {"none"},
        "profile": {profile},
    }


def resolve(
    roots: Sequence[Package], request: Request, cfg_values: CfgValues, loader: Loader, findings: Findings
) -> list[Package]:
    """Return the build's packages, each after those that it needs. `roots` has the root, then its members."""
    root, names = roots[0], [package.name for package in roots]
    found = Resolver(roots, request, cfg_values, loader.load).resolve()
    pins = {**root.manifest.pins, **{name: Item(text, "--cap") for name, text in request.pins.items()}}
    packages = capabilities.bind(found, names, pins, findings)
    for_tests = [name for package in packages.values() for name in package.dev_dependencies.values()]
    order = needs_first([*names[1:], *for_tests, root.name], lambda name: packages[name].needs, "packages")
    # A dependency that is off may lead to pinned ones, so unused pins are dropped only if none is off.
    declared = [
        (package, dependency) for package in found.values() for dependency in _declared(package, names)
    ]
    asked = {*found, *(dependency.name for _, dependency in declared)}
    for name, patch in root.manifest.patches.items():
        if name not in asked:
            help = suggest(name, asked - set(names))
            findings.warn(
                "dependency-missing", f"nothing asks for `{name}`, which is patched", at=patch.at, help=help
            )
    known = {name for _, dependency in declared for name in (dependency.name, dependency.location)}
    for name in sorted(set(request.system) - known - {"all"}):
        help = suggest(name, {dependency.name for _, dependency in declared})
        raise Error("dependency-missing", f"there is no dependency `{name}`", at="--system", help=help)
    # The pin of a package that is patched or taken from the machine stays, for when it is needed again.
    if (
        not request.locked
        and not request.system
        and not root.manifest.patches
        and all(
            dependency in package.asks or dependency.source == "conda" for package, dependency in declared
        )
    ):
        loader.lock.pins = loader.used
        loader.lock.keep_only(
            [dependency.requirement for _, dependency in declared if dependency.source == "conda"]
        )
    for name in order:
        findings.floors += [
            VersionClaim(fact, floor.text, floor.at) for fact, floor in packages[name].manifest.floors.items()
        ]
    return [packages[name] for name in order]


def _declared(package: Package, own: Collection[str]) -> tuple[Dependency, ...]:
    return package.manifest.dependencies + (package.manifest.dev_dependencies if package.name in own else ())


def pinned_under(roots: Sequence[Package], loader: Loader) -> set[Pin]:
    """Pin every dependency that these packages have in any configuration."""
    names = [root.name for root in roots]
    reachable(
        roots,
        lambda package: [
            loader.load(dependency)
            for dependency in _declared(package, names)
            if dependency.source != "pkg_config"
        ],
    )
    return loader.used


def update_pins(roots: Sequence[Package], names: Collection[str], loader: Loader) -> None:
    """Update the pins of `names`, or all pins if there are no names."""
    loader.lock.release(names or [pin.name for pin in loader.lock.saved])
    pinned_under(roots, loader)
    # A patch hides the pin that it replaces, and the pins of what that package needs.
    used = {pin.name for pin in loader.used}
    hidden = {pin for pin in loader.lock.saved if roots[0].manifest.patches and pin.name not in used}
    loader.lock.pins = loader.used | hidden
    pinned = {pin.name for pin in loader.lock.pins}
    from_conda = {package.name for solution in loader.lock.solutions for package in solution.packages}
    for name in set(names) - pinned:
        problem = f"`{name}` is no git or conda dependency, so {layout.LOCK_FILE} has no pin for it"
        raise Error("dependency-missing", problem, help=suggest(name, pinned | from_conda))

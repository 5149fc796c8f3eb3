"""Bind each required capability to one provider, and take the providers that lose out of the build."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mcpy.base.errors import Error, suggest
from mcpy.lang.dependency_order import reachable
from mcpy.machine.findings import Findings
from mcpy.manifest.raw_settings import Item
from mcpy.resolve.package import Package


def providers_of(packages: Iterable[Package]) -> dict[str, list[Package]]:
    providers: dict[str, list[Package]] = {}
    for package in packages:
        for capability in dict.fromkeys(package.manifest.provides):
            providers.setdefault(capability, []).append(package)
    return providers


def bind(
    packages: Mapping[str, Package], roots: Sequence[str], pins: Mapping[str, Item], findings: Findings
) -> dict[str, Package]:
    """Return the packages that stay, with their providers bound. `roots` has the root, then its members."""
    root = roots[0]
    for package in packages.values():
        for capability in package.manifest.exclusive:
            if capability not in package.manifest.provides:
                findings.warn(
                    "exclusive-not-provided",
                    f"{package.name} lists `{capability}` as exclusive, but does not provide it",
                    at=f"{package.manifest.file}, package.exclusive",
                    help="add it to `provides`, or take it out of `exclusive`",
                )
    providers = providers_of(packages.values())
    _check_pins(pins, providers, packages)
    required = {capability for package in packages.values() for capability in package.manifest.requires}
    winners, losers = {}, set()
    asked = {
        root,
        *(pin.text for pin in pins.values()),
        *(needed for package in packages.values() for needed in package.all_needs),
    }
    for capability, candidates in providers.items():
        # A member that nothing depends on is no rival to a provider that something does.
        candidates = [package for package in candidates if package.name in asked] or candidates
        if winner := _winner(capability, candidates, capability in required, pins.get(capability)):
            winners[capability] = winner
            losers |= {candidate.name for candidate in candidates} - {winner}
    if root in losers:
        raise Error(
            "exclusive-capability",
            f"a pin would take the root package, {root}, out of its own build",
            help=f"pin {root} for what it provides, or take that out of its `provides`",
        )
    bound = {
        name: replace(
            package,
            dependencies={
                alias: dependency
                for alias, dependency in package.dependencies.items()
                if dependency not in losers
            },
            dev_dependencies={
                alias: dependency
                for alias, dependency in package.dev_dependencies.items()
                if dependency not in losers
            },
            providers={
                capability: winners[capability]
                for capability in package.manifest.requires
                if capability in winners and winners[capability] not in {name, *losers}
            },
        )
        for name, package in packages.items()
    }
    kept = {name: bound[name] for name in reachable(roots, lambda name: bound[name].all_needs)}
    for package in kept.values():
        for capability in package.manifest.requires:
            if winners.get(capability) not in kept:
                raise _missing(capability, package, providers)
    return kept


def _winner(capability: str, candidates: list[Package], required: bool, pin: Item | None) -> str | None:
    """Return the provider that stays, or None if they all do."""
    names = [candidate.name for candidate in candidates]
    exclusive = [candidate.name for candidate in candidates if capability in candidate.manifest.exclusive]
    if len(names) == 1:
        return names[0]
    if not exclusive and not required:
        return None
    if pin:
        return pin.text
    listed = ", ".join(f"{name} (exclusive)" if name in exclusive else name for name in names)
    code, problem = ("capability-ambiguous", "is required, and has several providers")
    if exclusive:
        code, problem = ("exclusive-capability", "has several providers, and tolerates only one")
    raise Error(
        code,
        f"`{capability}` {problem}",
        at=", ".join(candidate.manifest.file for candidate in candidates),
        providers=listed,
        help=f"choose one with --cap {capability}={names[0]}, or under [capabilities]",
    )


def _check_pins(
    pins: Mapping[str, Item], providers: Mapping[str, list[Package]], packages: Mapping[str, Package]
) -> None:
    declared = {
        dependency.name for package in packages.values() for dependency in package.manifest.dependencies
    }
    for capability, pin in pins.items():
        names = [package.name for package in providers.get(capability, [])]
        # A manifest may pin a provider that this configuration leaves out, as long as no choice is left.
        dormant = pin.at != "--cap" and pin.text in declared and pin.text not in packages and len(names) < 2
        if pin.text not in names and not dormant:
            raise Error(
                "capability-missing",
                f"`{capability}` is pinned to {pin.text}, which does not provide it in this build",
                at=pin.at,
                providers=", ".join(names) or "none",
                help=suggest(pin.text, names) if names else suggest(capability, providers),
            )


def _missing(capability: str, package: Package, providers: Mapping[str, list[Package]]) -> Error:
    lost = [provider.name for provider in providers.get(capability, [])]
    return Error(
        "capability-missing",
        f"{package.name} requires `{capability}`, and no package in this build provides it",
        at=f"{package.manifest.file}, package.requires",
        provided=", ".join(sorted(set(providers) - {capability})) or "nothing",
        help=f"{', '.join(lost)} did, but lost to a pin: change the pin, or add another provider"
        if lost
        else f'add a dependency that has provides = ["{capability}"], or turn one on',
    )

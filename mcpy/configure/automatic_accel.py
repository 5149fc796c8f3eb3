"""The accel `auto`: what a Python dependency was built for, or else what this machine can build and run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from mcpy.base.errors import Error
from mcpy.base.reporting import Reporter
from mcpy.configure.accel import Automatic
from mcpy.configure.installed_distributions import find_distribution
from mcpy.configure.prober import Prober
from mcpy.configure.registry import Packs
from mcpy.lang.accel import Backend
from mcpy.machine.findings import Findings
from mcpy.model.request import Request
from mcpy.packs import user_code
from mcpy.packs.capabilities import PythonPackages
from mcpy.packs.hook_results import BuiltFor
from mcpy.packs.pack import Pack, capabilities_of
from mcpy.packs.probe import Probe
from mcpy.resolve.lock import Lock
from mcpy.resolve.package import Package
from mcpy.toolkits.choices import Toolkits


def choose(
    packages: Sequence[Package], root: Package, packs: Packs, request: Request, findings: Findings
) -> Automatic:
    """Choose for a build of these packages. `packs` has their own packs too."""
    followed = dict(_followed(packages, packs, request, findings))
    if not followed:
        return _by_this_machine(root, packs, request, findings)
    # A distribution for the CPU can be used beside any device code.
    wanting = {name: built for name, built in followed.items() if built.backend}
    if not wanting:
        return Automatic(None, f"{next(iter(followed))} was built for no accelerator")
    if len({(built.backend, built.version.partition(".")[0]) for built in wanting.values()}) > 1:
        raise Error(
            "accel-mismatch",
            "the Python dependencies were built for different devices",
            found="\n".join(f"{name}, for {built.backend}{built.version}" for name, built in wanting.items()),
            help="install builds that agree, or name an accel",
        )
    name, built = max(wanting.items(), key=lambda pair: len(pair[1].version))
    is_toolkit_named = packs.backend(built.backend, name).toolkit in request.toolkits
    backend = Backend(built.backend, "" if is_toolkit_named else built.version, built.asked_archs)
    return Automatic(backend, f"{name} was built for {built.backend}{built.version}", built.usual_archs)


def _followed(
    packages: Sequence[Package], packs: Packs, request: Request, findings: Findings
) -> Iterator[tuple[str, BuiltFor]]:
    """Yield the name and version of each Python dependency that has a say, and what it was built for."""
    foreign = [package.foreign for package in packages if package.foreign]
    for dependency in (dependency for dependency in foreign if dependency.source == "python"):
        pack = packs.for_distribution(dependency.location)
        if pack is None or not (capabilities := capabilities_of(pack, PythonPackages)):
            continue
        ctx = Probe(findings, f"the {pack.name} pack", request.cwd)
        # The planner reports a distribution that is missing.
        if found := find_distribution(ctx, dependency.location, request.sites):
            with user_code.pack_blamed(pack.name):
                answers = [capability.built_for(ctx, found) for capability in capabilities]
            yield from ((f"{found.name} {found.version}", built) for built in answers if built is not None)


def _by_this_machine(root: Package, packs: Packs, request: Request, findings: Findings) -> Automatic:
    if request.target:
        return Automatic(None, "this machine's cards say nothing of another machine's")
    # The pins are left out, so that no toolkit is installed for a backend that has no card.
    own, unpinned = Findings(), request.replace(toolkits={})
    prober = Prober(packs, Toolkits(unpinned, {}, Lock(own.reads), own.reads, Reporter()), unpinned, own)
    cards: dict[Pack, str] = {}
    for pack in [pack for pack in packs.loadable() if pack.backend]:
        with contextlib.suppress(Error):
            prober.probe(pack)
        has_toolkit = pack.name not in prober.failed or pack.toolkit in {
            *root.manifest.toolkits,
            *request.toolkits,
        }
        names = [device.name for device in prober.probed[pack.name].devices if not device.software]
        if has_toolkit and names:
            cards[pack] = names[0]
    findings.reads.seen.update(own.reads.seen)
    if not cards:
        return Automatic(None, "no backend has both a card and a compiler here")
    if len(cards) > 1:
        # One card may serve several backends, and then the project's sources decide.
        ctx = Probe(findings, "", request.cwd)
        cards = {
            pack: card
            for pack, card in cards.items()
            if any(ctx.glob(f"**/*{extension}") for extension in pack.extensions)
        } or cards
    pack, card = next(iter(cards.items()))
    return Automatic(Backend(str(pack.backend)), f"this machine has a compiler for it, and the {card}")

"""`mcpy tree` and `mcpy update`. Neither needs a compiler."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from mcpy import layout
from mcpy.errors import Error
from mcpy.findings import Findings
from mcpy.manifest.profiles import choose_profile
from mcpy.messages import Request
from mcpy.packs.configuration import requested_accel
from mcpy.resolve.capabilities import providers_of
from mcpy.resolve.loader import Loader, load_directory
from mcpy.resolve.package import Package
from mcpy.resolve.tree import build_truths, resolve, update_pins
from mcpy.terminal import Terminal


def show_tree(request: Request, terminal: Terminal) -> None:
    findings = Findings()
    root = load_directory(".", "the root", findings.reads)
    profile, _ = choose_profile(root.manifest.profiles, request["profile"])
    loader = Loader(root, request, findings.reads, terminal)
    truths = build_truths(requested_accel(request, root).accel, profile.name)
    packages = {each.name: each for each in reversed(resolve(root, request, truths, loader, findings))}
    loader.lock.save()
    terminal.report(findings.diagnostics)
    providers = {
        name: [p.name for p in each] for name, each in sorted(providers_of(packages.values()).items())
    }
    terminal.fields["capabilities"] = providers
    terminal.fields["packages"] = [
        {
            "name": package.name,
            "version": package.version,
            "source": package.origin,
            "features": sorted(package.features),
            "options": dict(package.options),
            "dependencies": package.needs,
        }
        for package in packages.values()
    ]
    lines = [f"capability {name}: provided by {', '.join(each)}" for name, each in providers.items()]
    terminal.result("\n".join([*_lines(root.name, packages), *lines]))


def _lines(root: str, packages: Mapping[str, Package]) -> Iterator[str]:
    """A package's needs are shown once; `(*)` marks a repeat."""
    shown = set()
    pending = [(root, "", "")]
    while pending:
        name, branch, indent = pending.pop()
        package = packages[name]
        parts = [name, package.version, "" if name == root else f"({package.origin})"]
        parts += [f"features: {','.join(sorted(package.features))}"] if package.features else []
        parts += [f"{option}={value}" for option, value in package.options.items()]
        yield branch + " ".join(filter(None, [*parts, "(*)" * (name in shown and bool(package.needs))]))
        for index, need in enumerate(reversed(package.needs)) if name not in shown else ():
            pending.append(
                (need, indent + ("├── " if index else "└── "), indent + ("│   " if index else "    "))
            )
        shown.add(name)


def update(request: Request, names: Collection[str], terminal: Terminal) -> None:
    reads = Findings().reads
    root = load_directory(".", "the root", reads)
    loader = Loader(root, request, reads, terminal)
    if request["locked"]:
        raise Error("lock-outdated", f"--locked forbids changing {layout.LOCK_FILE}", help="leave it out")
    update_pins(root, names, loader)
    loader.lock.save()
    before = {pin.name: pin.commit for pin in loader.lock.saved}
    moved = sorted(loader.lock.pins - loader.lock.saved)
    terminal.fields["updated"] = [{"name": p.name, "from": before.get(p.name), "to": p.commit} for p in moved]
    lines = [f"{pin.name}: {before.get(pin.name, 'unpinned')[:10]} -> {pin.commit[:10]}" for pin in moved]
    terminal.result("\n".join(lines) or "no pin moved")

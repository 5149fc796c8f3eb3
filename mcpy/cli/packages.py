"""`mcpy tree` and `mcpy update`. Neither needs a compiler."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from mcpy import layout
from mcpy.cli import toolkit
from mcpy.errors import Error
from mcpy.findings import Findings
from mcpy.manifest.profiles import choose_profile
from mcpy.messages import Request
from mcpy.packs.configuration import requested_accel
from mcpy.resolve.capabilities import providers_of
from mcpy.resolve.loader import Loader, load_directory
from mcpy.resolve.lock import Pin
from mcpy.resolve.package import Package
from mcpy.resolve.tree import build_truths, resolve, update_pins
from mcpy.terminal import Terminal
from mcpy.toolkits.part import Part


def show_tree(request: Request, terminal: Terminal) -> None:
    findings = Findings()
    root = load_directory(".", "the root", findings.reads)
    profile, _ = choose_profile(root.manifest.profiles, request["profile"])
    loader = Loader(root, request, findings.reads, terminal)
    truths = build_truths(requested_accel(request, root).accel, profile.name, request["target"])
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
    toolkits = {*root.manifest.toolkits, *(key[0] for key in loader.lock.parts)}.intersection(names)
    if not names or set(names) - toolkits:
        update_pins(root, set(names) - toolkits, loader)
    if toolkits or (not names and (root.manifest.toolkits or loader.lock.parts)):
        toolkit.Commands(request, ".", terminal, loader.lock).update(toolkits)
    loader.lock.save()
    lock = loader.lock
    before, after = _versions(lock.saved, lock.saved_parts), _versions(lock.pins, lock.parts.values())
    moved = {name: now for name, now in sorted(after.items()) if before.get(name) != now}
    terminal.fields["updated"] = [{"name": k, "from": before.get(k), "to": now} for k, now in moved.items()]
    lines = [f"{name}: {before.get(name, 'unpinned')[:12]} -> {now[:12]}" for name, now in moved.items()]
    terminal.result("\n".join(lines) or "no pin moved")


def _versions(pins: Iterable[Pin], parts: Iterable[Part]) -> dict[str, str]:
    components = {f"{part.toolkit}/{c.name}": c.version for part in sorted(parts) for c in part.components}
    return {**{pin.name: pin.commit for pin in sorted(pins)}, **components}

"""`mcpy tree` and `mcpy update`. Neither needs a compiler."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from mcpy import pipeline
from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.conda_dependencies import CondaDependencies
from mcpy.lang import accel as accels
from mcpy.lang.dependency_order import reachable
from mcpy.machine.findings import Findings
from mcpy.manifest import roots
from mcpy.model.request import Request
from mcpy.model.solutions import NO_VARIANT, Solution
from mcpy.model.toolkits import PLATFORM, Part
from mcpy.resolve.capabilities import providers_of
from mcpy.resolve.loader import Loader
from mcpy.resolve.lock import Pin
from mcpy.resolve.members import load_project
from mcpy.resolve.package import Package
from mcpy.resolve.tree import pinned_under, update_pins
from mcpy.verbs.toolkit import ProjectToolkits


class PackageTree(Result):
    members: list[str]
    # The packages by name. Each comes before the packages that it needs.
    packages: Mapping[str, Package]

    def fields(self) -> dict[str, object]:
        packages = [
            {
                "name": package.name,
                "version": package.version,
                "source": package.origin,
                "features": sorted(package.features),
                "options": dict(package.options),
                "dependencies": package.all_needs,
            }
            for package in self.packages.values()
        ]
        return {"capabilities": self._providers(), "packages": packages}

    def lines(self) -> Iterator[str]:
        """Yield the tree. A package's dependencies are shown once; `(*)` marks a repeat."""
        shown = set()
        pending = [(name, "", "") for name in reversed(self.members)]
        while pending:
            name, branch, indent = pending.pop()
            package = self.packages[name]
            parts = [
                name,
                package.version,
                "" if package.dir == "." and not branch else f"({package.origin})",
            ]
            parts += [f"features: {','.join(sorted(package.features))}"] if package.features else []
            parts += [f"{option}={value}" for option, value in package.options.items()]
            parts += ["(*)"] if name in shown and package.all_needs else []
            yield branch + " ".join(filter(None, parts))
            for index, need in enumerate(reversed(package.all_needs)) if name not in shown else ():
                fork, stem = ("├── ", "│   ") if index else ("└── ", "    ")
                pending.append((need, indent + fork, indent + stem))
            shown.add(name)
        for name, providers in self._providers().items():
            yield f"capability {name}: provided by {', '.join(providers)}"

    def _providers(self) -> dict[str, list[str]]:
        found = providers_of(self.packages.values())
        return {name: [package.name for package in found[name]] for name in sorted(found)}


class Updated(Result):
    # Each pin that moved: its name, its old value if it had one, and its new value.
    moved: list[tuple[str, str | None, str]]

    def fields(self) -> dict[str, object]:
        return {"updated": [{"name": name, "from": before, "to": now} for name, before, now in self.moved]}

    def lines(self) -> list[str]:
        lines = [f"{name}: {(before or 'unpinned')[:12]} -> {now[:12]}" for name, before, now in self.moved]
        return lines or ["no pin moved"]


def tree(start: str, request: Request, reporter: Reporter) -> PackageTree:
    findings = Findings()
    with roots.in_project(start):
        project = pipeline.resolve_project(request, findings, reporter)
        project.lock.save()
        members = project.membership.chosen(request)
    reporter.report(findings.diagnostics)
    packages = {package.name: _as_locked(package, project) for package in reversed(project.packages)}
    needed = set(reachable(members, lambda name: packages[name].all_needs))
    return PackageTree(
        members=members, packages={name: package for name, package in packages.items() if name in needed}
    )


def _as_locked(package: Package, project: pipeline.Project) -> Package:
    """Return `package`, with the version and build that the lock has for this accel if it is from `conda`."""
    if package.foreign is None or package.foreign.source != "conda":
        return package
    name, asked = package.foreign.location, {backend.name for backend in project.accel.accel}
    found = {
        solution.package(name): {backend.name for backend in accels.parse(solution.variant)}
        for solution in sorted(project.lock.solutions, key=lambda solution: solution.variant == NO_VARIANT)
        if solution.platform == PLATFORM and solution.answers([package.foreign.requirement])
    }
    pinned = max((pin for pin in found if found[pin] <= asked), key=lambda pin: len(found[pin]), default=None)
    return (
        replace(package, version=pinned.version, origin=f"{package.origin} {pinned.build}")
        if pinned
        else package
    )


def update(start: str, request: Request, names: Collection[str], reporter: Reporter) -> Updated:
    with roots.in_project(start):
        reads = Reads()
        written = load_project(reads)
        loader = Loader(written.packages, request, reads, reporter)
        root, lock, chosen = written.root, loader.lock, written.membership.chosen(request)
        if request.locked:
            raise Error("lock-outdated", f"--locked forbids changing {layout.LOCK_FILE}", help="leave it out")
        declared = [
            dependency
            for package in written.members
            for dependency in (*package.manifest.dependencies, *package.manifest.dev_dependencies)
        ]
        if request.members and not names:
            members = [package for package in written.members if package.name in chosen]
            names = _pinned_names(members, Loader(written.packages, request, reads, reporter))
            if not names:
                return Updated(moved=[])
        toolkits = {*root.manifest.toolkits, *(key[0] for key in lock.parts)}.intersection(names)
        # A conda-forge package may be named by its own name, or by the dependency's.
        known = {pinned.name: pinned.name for solution in lock.solutions for pinned in solution.packages}
        known.update(
            {dependency.name: dependency.location for dependency in declared if dependency.source == "conda"}
        )
        if not names or set(names) - toolkits - known.keys():
            update_pins(written.packages, set(names) - toolkits - known.keys(), loader)
        project_toolkits = (
            ProjectToolkits(request, reporter, lock)
            if root.manifest.toolkits or lock.parts or lock.solutions
            else None
        )
        if project_toolkits and (toolkits or not names):
            project_toolkits.update(toolkits)
        if project_toolkits and lock.solutions:
            moving = {known[name] for name in names if name in known} if names else None
            CondaDependencies(lock, project_toolkits.prober, request, reporter).update(moving)
        lock.save()
    before = _versions(lock.saved, lock.saved_parts, lock.saved_solutions)
    after = _versions(lock.pins, lock.parts.values(), lock.solutions)
    return Updated(
        moved=[
            (name, before.get(name), now) for name, now in sorted(after.items()) if before.get(name) != now
        ]
    )


def _pinned_names(members: Sequence[Package], loader: Loader) -> set[str]:
    declared = [
        dependency
        for package in members
        for dependency in (*package.manifest.dependencies, *package.manifest.dev_dependencies)
    ]
    return {
        *(pin.name for pin in pinned_under(members, loader)),
        *(dependency.name for dependency in declared if dependency.source == "conda"),
    }


def _versions(pins: Iterable[Pin], parts: Iterable[Part], solutions: Iterable[Solution]) -> dict[str, str]:
    components = {
        f"{part.toolkit}/{component.name}": component.version
        for part in sorted(parts)
        for component in part.components
    }
    packages = {
        pinned.name + ("" if solution.variant == NO_VARIANT else f" ({solution.variant})"): pinned.version
        for solution in sorted(solutions)
        for pinned in solution.packages
        if solution.platform == PLATFORM
    }
    return {**{pin.name: pin.commit for pin in sorted(pins)}, **components, **packages}

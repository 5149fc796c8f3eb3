"""Loads the package that a line under `[dependencies]` names, and fetches it if need be."""

from __future__ import annotations

import os
from collections.abc import Sequence

from mcpy.base import layout, records
from mcpy.base.errors import Error, suggest
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter
from mcpy.lang.conditions import ALWAYS
from mcpy.machine.tools import Machine
from mcpy.manifest.dependencies import KINDS, Dependency, patched
from mcpy.manifest.load import bare_manifest, described_manifest, read_manifest
from mcpy.manifest.node import Node, read_toml
from mcpy.manifest.workspace import Workspaces
from mcpy.model.request import Request
from mcpy.model.toolkits import SYSTEM
from mcpy.resolve import git, pkg_config
from mcpy.resolve.lock import Lock, Pin
from mcpy.resolve.package import Package


class Loader:
    def __init__(self, own: Sequence[Package], request: Request, reads: Reads, reporter: Reporter) -> None:
        """`own` has the project's own packages, the root first."""
        self._patches = own[0].manifest.patches
        self.lock = Lock(reads)
        self.used: set[Pin] = set()
        self._request = request
        self._reads = reads
        self._reporter = reporter
        self._workspaces = Workspaces(reads)
        self._loaded = {os.path.relpath(os.path.realpath(package.dir)): package for package in own}

    def load(self, dependency: Dependency) -> Package:
        try:
            package = self._load(dependency)
            if (
                package.name != dependency.name and package.name in self._patches
            ):  # The manifest knows this package by another name.
                dependency = patched(dependency._replace(name=package.name), self._patches[package.name])
                package = self._load(dependency)
            if not dependency.foreign:
                check_version(dependency, package)
        except Error as error:
            raise error.located(dependency.at) from None
        return package

    def _load(self, dependency: Dependency) -> Package:
        if dependency.source == "pkg_config":
            origin = f"pkg-config {dependency.location}"
            if origin not in self._loaded:
                machine = Machine(self._reads, self._request.cwd)
                self._loaded[origin] = pkg_config.find(dependency, origin, machine, self._request.target)
            return self._loaded[origin]
        if dependency.source == SYSTEM or KINDS[dependency.source].location == "name":
            return self._foreign(dependency, ".", f"{dependency.source} {dependency.location}")
        if dependency.source == "git":
            commit = self._commit(dependency)
            directory = self._reads.real_path(os.path.join(git.checkout_dir(commit), dependency.subdir))
            origin = " ".join(filter(None, ["git", dependency.location, dependency.reference, commit[:10]]))
        elif dependency.source == "url":
            directory = self._reads.real_path(os.path.join(self._archive(dependency), dependency.subdir))
            origin = f"url {dependency.location} {dependency.reference[:10]}"
        else:
            directory = self._reads.real_path(os.path.join(dependency.base, dependency.location))
            if not os.path.isabs(dependency.base) and not os.path.isabs(dependency.location):
                directory = os.path.relpath(directory)
            origin = f"{dependency.source} {layout.shorten(directory)}"
        if dependency.foreign:
            return self._foreign(dependency, layout.shorten(directory), origin)
        if dependency.description and self._reads.type(directory) == "directory":
            return self._described(dependency.name, dependency.description, layout.shorten(directory), origin)
        if not self._reads.is_file(os.path.join(directory, layout.MANIFEST)):
            help = "correct its `path`" if dependency.source == "path" else "correct its `subdir`"
            if self._reads.type(directory) == "directory":
                help += ", or describe it there with `include_dirs` and `sources`"
            if self._reads.is_file(os.path.join(directory, "CMakeLists.txt")):
                help = 'it is a CMake project: give the dependency build = "cmake" and its `targets`'
                help += ", or describe it with `include_dirs` and `sources`"
            problem = f"there is no {layout.MANIFEST} for `{dependency.name}` in {directory}"
            if self._reads.type(directory) != "directory":
                problem += ", which is no directory"
                help += ", in [patch]" if dependency.name in self._patches else ""
            raise Error("dependency-missing", problem, help=help)
        package = self._package_at(directory, origin)
        return package if package.manifest.is_package else self._member(dependency.name, package)

    def _package_at(self, directory: str, origin: str) -> Package:
        if (place := os.path.relpath(directory)) not in self._loaded:
            directory = layout.shorten(directory)
            node = read_toml(layout.shorten(os.path.join(directory, layout.MANIFEST)), self._reads)
            manifest = read_manifest(node, self._workspaces.of(directory)).patched(
                self._patches, self._request.system
            )
            self._loaded[place] = Package(manifest, directory, origin, manifest.version)
        return self._loaded[place]

    def _member(self, name: str, root: Package) -> Package:
        """Return the member `name` of a workspace. A dependency on a root that is no package means that."""
        workspace = self._workspaces.at(root.dir)
        directories = [os.path.join(root.dir, member) for member in (workspace.members if workspace else ())]
        members = {
            package.name: package for package in (self._package_at(path, root.origin) for path in directories)
        }
        if name not in members:
            problem = f"the workspace at {root.origin} has no member `{name}`"
            raise Error("dependency-missing", problem, help=suggest(name, members))
        return members[name]

    def _foreign(self, dependency: Dependency, directory: str, origin: str) -> Package:
        asked = repr(
            dependency._replace(at="", when=ALWAYS, base="", location="", version="", optional=False)
        )
        fresh = Package(bare_manifest(dependency.name, origin), directory, origin, "", foreign=dependency)
        return self._loaded.setdefault(origin + asked, fresh)

    def _described(self, name: str, description: Node, directory: str, origin: str) -> Package:
        key = f"{directory} {name} {sorted(description.value.items())}"
        if key not in self._loaded:
            manifest = described_manifest(name, description)
            self._loaded[key] = Package(manifest, directory, origin, "", is_described=True)
        return self._loaded[key]

    def _archive(self, dependency: Dependency) -> str:
        from mcpy.resolve import url_archives

        directory = url_archives.directory(dependency.reference)
        if not self._is_fetched(directory) or not url_archives.came_from(dependency.location, directory):
            self._begin_fetching(dependency, dependency.location)
            url_archives.fetch(dependency.location, dependency.reference)
            _protect(dependency, directory)
        return directory

    def _is_fetched(self, directory: str | None) -> bool:
        for variable in layout.HOME_VARIABLES:
            self._reads.env(variable)
        return bool(directory and os.path.isdir(directory))

    def _begin_fetching(self, dependency: Dependency, what: str) -> None:
        if self._request.offline:
            raise Error(
                "offline",
                f"`{dependency.name}` has not been fetched, and this command may not use the network",
                needs=what,
                help="run `mcpy fetch` where there is a network",
            )
        self._reporter.status("Fetching", f"{dependency.name} from {dependency.location}")

    def _commit(self, dependency: Dependency) -> str:
        name, url, reference = dependency.name, dependency.location, dependency.reference
        commit = self.lock.commit(url, reference)
        if self._request.locked and Pin(name, url, reference, commit or "") not in self.lock.saved:
            raise Error(
                "lock-outdated",
                f"{layout.LOCK_FILE} has no pin for `{name}`, and --locked forbids adding one",
                needs=f"{url} {reference}",
                help=f"run `mcpy update {name}`, and commit {layout.LOCK_FILE}",
            )
        if git.COMMIT.fullmatch(reference.removeprefix("rev=")):
            commit = commit or reference.removeprefix("rev=")
        if not self._is_fetched(commit and git.checkout_dir(commit)) or commit is None:
            self._begin_fetching(dependency, f"{url} {commit or reference}")
            local = os.path.abspath(os.path.join(dependency.base, url))
            commit = git.fetch(local if os.path.exists(local) else url, reference, commit)
            _protect(dependency, git.checkout_dir(commit))
        pin = Pin(name, url, reference, commit)
        self.lock.pins.add(pin)
        self.used.add(pin)
        return commit


def _protect(dependency: Dependency, directory: str) -> None:
    """Make fetched sources read-only, except for a foreign build, which may copy them and edit the copies."""
    if not dependency.foreign:
        records.protect(directory)


def check_version(dependency: Dependency, package: Package) -> None:
    wanted = dependency.version.strip()
    if not wanted:
        return
    from mcpy.resolve import versions  # This module is slow to import.

    if not versions.satisfies(package.version, wanted):
        raise Error(
            "dependency-version",
            f"`{dependency.name}` is not a version that was asked for",
            needs=wanted,
            found=f"{package.version} ({package.origin})",
            help="widen `version`, or point the dependency at another release",
        )

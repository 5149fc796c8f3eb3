"""`mcpy toolkit`. In a project it follows the manifest and the lock; it works outside one too."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from mcpy import programs
from mcpy.base import layout
from mcpy.base.errors import Error, diagnostic, suggest
from mcpy.base.reporting import Reporter, Result
from mcpy.configure.prober import Prober, recipe
from mcpy.configure.registry import Packs
from mcpy.machine.findings import Findings
from mcpy.manifest import roots
from mcpy.model.request import Request
from mcpy.model.toolkits import PLATFORM, VERSION, is_within
from mcpy.packs.pack import Pack
from mcpy.programs import Ran
from mcpy.resolve.lock import Lock
from mcpy.resolve.members import load_project
from mcpy.toolkits import gc, install_parts, store
from mcpy.toolkits.choices import Choice, Toolkits

_CCACHE = "ccache"


class Listing(Result):
    installed: list[store.InstalledPart]

    def fields(self) -> dict[str, object]:
        toolkits = [
            {
                "name": installed.part.toolkit,
                "version": installed.part.version,
                "part": installed.part.name,
                "path": str(installed.dir),
                "bytes": installed.size,
            }
            for installed in self.installed
        ]
        return {"toolkits": toolkits}

    def lines(self) -> list[str]:
        return [
            f"{installed.part!s:<24}{installed.size / 1e6:>7,.0f} MB  {installed.dir}"
            for installed in self.installed
        ]


class Located(Result):
    path: str

    def fields(self) -> dict[str, object]:
        return {"path": self.path}

    def lines(self) -> list[str]:
        return [self.path]


def list_store(reporter: Reporter) -> Listing:
    found = store.installed()
    if not found:
        reporter.status("Empty:", f"there is no toolkit in {store.home()}")
    return Listing(installed=found)


def remove(spec: str, reporter: Reporter) -> Result:
    name, version, part = _parse_spec(spec)
    found = store.installed()
    matching = [
        installed
        for installed in found
        if installed.part.toolkit == name and (not version or is_within(installed.part.version, version))
    ]
    matching = [installed for installed in matching if part in ("", installed.part.name)]
    # A copy of a part that the user made has the same record, but another directory name.
    matching = [installed for installed in matching if installed.dir == store.directory_of(installed.part)]
    if not matching:
        known = {f"{installed.part.toolkit}={installed.part.version}" for installed in found}
        raise Error("tool-missing", f"the store has no {spec}", help=suggest(spec, known))
    for installed in matching:
        install_parts.remove(installed.dir, reporter)
        reporter.status("Removed", f"{installed.part}: {installed.size / 1e6:,.0f} MB")
    gc.drop_unused_packages()
    return Result()


def collect_garbage(days: int, reporter: Reporter) -> Listing:
    before = gc.size_on_disk()
    # Any build may use ccache, but no build records that use.
    idle = [installed for installed in gc.idle_parts(days) if installed.part.toolkit != _CCACHE]
    prefixes = gc.prefixes_by_part()
    for installed in (unused for unused in idle if unused.dir.name in prefixes):
        text = f"{installed.dir} stays, since what was installed in {prefixes[installed.dir.name]} needs it"
        help = f"if no copy of that is in use, run `mcpy toolkit remove {installed.part.toolkit}`"
        reporter.report([diagnostic("note", "file-left", text, help=help)])
    idle = [unused for unused in idle if unused.dir.name not in prefixes]
    for unused in idle:
        install_parts.remove(unused.dir, reporter)
    gc.drop_unused_packages()
    gc.drop_old_caches(days)
    reporter.status("Freed", f"{(before - gc.size_on_disk()) / 1e6:,.0f} MB")
    return Listing(installed=idle)


def install(start: str, request: Request, specs: list[str], reporter: Reporter) -> Result:
    with layout.WorkingDirectory(roots.find_root(start) or start):
        ProjectToolkits(request, reporter).install(specs)
    return Result()


def locate(start: str, request: Request, spec: str, reporter: Reporter) -> Located:
    with layout.WorkingDirectory(roots.find_root(start) or start):
        return Located(path=str(ProjectToolkits(request, reporter).root(spec)))


def run(start: str, request: Request, command: list[str], reporter: Reporter) -> Ran:
    with layout.WorkingDirectory(roots.find_root(start) or start):
        found, path = ProjectToolkits(request, reporter).find(command[0])
    return Ran(status=programs.spawn([found, *command[1:]], request.cwd, {"PATH": path}, reporter))


class ProjectToolkits:
    """The toolkits that the flags choose, and those of the manifest in the working directory, if any."""

    def __init__(self, request: Request, reporter: Reporter, lock: Lock | None = None) -> None:
        findings = Findings()
        in_project = os.path.isfile(layout.MANIFEST)
        packages = load_project(findings.reads).packages if in_project else []
        self._lock, self._caller = lock or Lock(findings.reads), request.cwd
        self._written = dict(packages[0].manifest.toolkits) if packages else {}
        self._toolkits = Toolkits(request, self._written, self._lock, findings.reads, reporter)
        self._packs = Packs(findings.reads, afresh=True)
        for package in packages:
            for listed in package.manifest.rule_packs:
                self._packs.add_local(listed, package.dir)
        # These verbs are about this machine's programs, whatever a build is for.
        self.prober = Prober(self._packs, self._toolkits, request.replace(target=""), findings)

    def install(self, specs: list[str]) -> None:
        pinned = [name for name, choice in self._toolkits.choices.items() if choice.pinned]
        if not specs and not pinned:
            raise Error(
                "usage", "no toolkit is named or pinned", help="write `mcpy toolkit install NAME=VERSION`"
            )
        for spec in specs or pinned:
            if _parse_spec(spec)[0] == _CCACHE:
                # ccache belongs to no pack and to no project: builds find it in the store.
                self._toolkits.program(_CCACHE, _parse_spec(spec)[1] or "4")
                continue
            name, part = self._choose(spec)
            version = self._toolkits.choice(name).value
            if not self._toolkits.choice(name).pinned:
                raise Error("usage", f"no version of {name} is pinned", help=f"write {name}=VERSION")
            # Only a version that the manifest names is written to the lock.
            is_in_manifest = name in self._written and self._written[name].text == version
            locked = [
                key[2] for key in self._lock.parts if key[:2] == (name, version) and self._is_for_here(key)
            ]
            for part_name in dict.fromkeys(["", *([part] if part else locked)]):
                self.prober.toolkit(self._packs.owner(name), part_name, locked=is_in_manifest)
        self._lock.save()

    def update(self, names: Collection[str]) -> None:
        """Resolve the manifest's toolkits afresh, and drop the pins that it no longer asks for."""
        before = [key for key in sorted(self._lock.parts) if not names or key[0] in names]
        wanted = {(name, item.text) for name, item in self._written.items() if VERSION.fullmatch(item.text)}
        cores = [(*spec, "", PLATFORM) for spec in wanted if not names or spec[0] in names]
        ours = [key for key in before if key[:2] in wanted and self._is_for_here(key)]
        for key in before:
            if key in ours or key[:2] not in wanted:
                del self._lock.parts[key]
        for key in sorted({*cores, *ours}):
            how = recipe(self._packs.owner(key[0]), key[1], key[2])
            self._lock.parts[key] = self._toolkits.resolve(key, how)

    def _is_for_here(self, key: tuple[str, str, str, str]) -> bool:
        """Whether the locked part `key` is for the platform that this machine would install it for."""
        return recipe(self._packs.owner(key[0]), key[1], key[2]).platform == key[3]

    def root(self, spec: str) -> Path:
        name, part = self._choose(spec)
        pack = self._packs.owner(name)
        root = self.prober.toolkit(pack, part, locked=False) or self._system(pack)
        if root is None:
            raise Error("tool-missing", f"{name} is not pinned", help=f"name a version: {name}=VERSION")
        return root

    def find(self, program: str) -> tuple[str, str]:
        """Return the path of a toolkit's program, or else of the machine's, and a PATH that leads to it."""
        path = os.pathsep.join([*self._bin_dirs(program), os.environ.get("PATH", "")])
        with layout.WorkingDirectory(self._caller):
            if found := shutil.which(program, path=path):
                return os.path.abspath(found), path
        help = suggest(program, [name for pack in self._packs.loadable() for name in pack.programs])
        raise Error("tool-missing", f"no toolkit has `{program}`, and it is not on PATH", help=help)

    def arguments(self, program: str) -> list[str]:
        name = os.path.basename(program)
        return [word for pack in self._packs.loadable() for word in pack.tool_arguments.get(name, ())]

    def _bin_dirs(self, program: str) -> list[str]:
        """Return the directories to search for `program`, installing the part that has it if need be."""
        owner = next((pack for pack in self._packs.loadable() if program in pack.programs), None)
        names = [owner.toolkit] if owner else list(self._toolkits.choices)
        roots = [self.prober.toolkit(self._packs.owner(name), "", locked=False) for name in names]
        if owner and roots[0] is None:
            roots = [self._system(owner)]
        is_pinned = bool(owner) and self._toolkits.choice(names[0]).pinned
        if owner and not _has_program(program, roots) and (is_pinned or not shutil.which(program)):
            if not is_pinned:
                self.prober.probe(owner)
                self._toolkits.choices[names[0]] = Choice(owner.version, "this machine's toolkit")
            roots.insert(0, self.prober.toolkit(owner, owner.programs[program], locked=False))
        return [str(root / "bin") for root in roots if root]

    def _choose(self, spec: str) -> tuple[str, str]:
        name, version, part = _parse_spec(spec)
        self._packs.owner(name)
        if version:
            self._toolkits.choices[name] = Choice(version, "the command line")
        return name, part

    def _system(self, pack: Pack) -> Path | None:
        found = self.prober.probe(pack).installations
        return next((Path(installation.path) for installation in found if installation.chosen), None)


def _has_program(name: str, roots: list[Path | None]) -> bool:
    return any(root and os.access(root / "bin" / name, os.X_OK) for root in roots)


def _parse_spec(spec: str) -> tuple[str, str, str]:
    found = re.fullmatch(r"([\w+-]+)(?::([\w+-]+))?(?:[=@](.+))?", spec)
    if found is None or (found[3] and not VERSION.fullmatch(found[3])):
        raise Error(
            "usage", f"`{spec}` does not name a toolkit", help="write NAME, NAME=VERSION or NAME:PART=VERSION"
        )
    return found[1], found[3] or "", found[2] or ""

"""`mcpy toolkit`. In a project it follows the manifest and the lock; it works outside one too."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from mcpy import layout
from mcpy.errors import Error, suggest
from mcpy.findings import Findings
from mcpy.messages import Request
from mcpy.packs.pack import Pack
from mcpy.packs.registry import Packs
from mcpy.resolve.loader import load_directory
from mcpy.resolve.lock import Lock
from mcpy.run import program
from mcpy.terminal import Terminal
from mcpy.toolkits import installing, store
from mcpy.toolkits.chosen import Choice, Toolkits
from mcpy.toolkits.part import PLATFORM, VERSION, is_within


def show(terminal: Terminal) -> None:
    found = store.installed()
    terminal.fields["toolkits"] = [
        {
            "name": e.part.toolkit,
            "version": e.part.version,
            "part": e.part.name,
            "path": str(e.dir),
            "bytes": e.size,
        }
        for e in found
    ]
    terminal.result("\n".join(f"{each.part!s:<24}{each.size / 1e6:>7,.0f} MB  {each.dir}" for each in found))
    if not found:
        terminal.status("Empty:", f"there is no toolkit in {store.home()}")


def remove(spec: str, terminal: Terminal) -> None:
    name, version, part = _split(spec)
    found = store.installed()
    matching = [
        e for e in found if e.part.toolkit == name and (not version or is_within(e.part.version, version))
    ]
    matching = [each for each in matching if part in ("", each.part.name)]
    if not matching:
        known = {f"{each.part.toolkit}={each.part.version}" for each in found}
        raise Error("tool-missing", f"the store has no {spec}", help=suggest(spec, known))
    for each in matching:
        installing.remove(each.dir, terminal)
        terminal.status("Removed", f"{each.part}: {each.size / 1e6:,.0f} MB")


class Commands:
    """Those that need to know which toolkits are chosen."""

    def __init__(self, request: Request, start: str, terminal: Terminal, lock: Lock | None = None) -> None:
        findings, project = Findings(), layout.find_root(start)
        os.chdir(project or start)
        manifest = load_directory(".", "the root", findings.reads).manifest if project else None
        self._lock = lock or Lock(findings.reads)
        self._written = dict(manifest.toolkits) if manifest else {}
        self._toolkits = Toolkits(request, self._written, self._lock, findings.reads, terminal)
        self._packs = Packs(findings, request["cwd"], afresh=True)
        for listed in manifest.rule_packs if manifest else ():
            self._packs.add_local(listed, ".")
        self._packs.use(self._toolkits)
        self._caller, self._terminal = request["cwd"], terminal

    def install(self, specs: list[str]) -> None:
        pinned = [name for name, choice in self._toolkits.choices.items() if choice.pinned]
        if not specs and not pinned:
            raise Error(
                "usage", "no toolkit is named or pinned", help="write `mcpy toolkit install NAME=VERSION`"
            )
        for spec in specs or pinned:
            name, part = self._choose(spec)
            version = self._toolkits.choice(name).value
            if not self._toolkits.choice(name).pinned:
                raise Error("usage", f"no version of {name} is pinned", help=f"write {name}=VERSION")
            # The lock follows the manifest only.
            own = name in self._written and self._written[name].text == version
            locked = [key[2] for key in self._lock.parts if (*key[:2], key[3]) == (name, version, PLATFORM)]
            for each in dict.fromkeys(["", *([part] if part else locked)]):
                self._packs.toolkit(self._packs.owner(name), each, locked=own)
        self._lock.save()

    def update(self, names: Collection[str]) -> None:
        """Resolve the manifest's toolkits afresh, and drop the pins that it no longer asks for."""
        before = [key for key in sorted(self._lock.parts) if not names or key[0] in names]
        wanted = {(name, item.text) for name, item in self._written.items() if VERSION.fullmatch(item.text)}
        cores = [(*each, "", PLATFORM) for each in wanted if not names or each[0] in names]
        for key in before:
            if key[3] == PLATFORM or key[:2] not in wanted:
                del self._lock.parts[key]
        for key in sorted({*cores, *(key for key in before if key[:2] in wanted and key[3] == PLATFORM)}):
            recipe = self._packs.recipe(self._packs.owner(key[0]), key[1], key[2])
            self._lock.parts[key] = self._toolkits.resolve(key, recipe)

    def path(self, spec: str) -> None:
        name, part = self._choose(spec)
        root = self._packs.toolkit(self._packs.owner(name), part, locked=False) or self._system(
            self._packs.owner(name)
        )
        if root is None:
            raise Error("tool-missing", f"{name} is not pinned", help=f"name a version: {name}=VERSION")
        self._terminal.fields["path"] = str(root)
        self._terminal.result(str(root))

    def run(self, command: list[str]) -> int:
        owner = next((pack for pack in self._packs.each() if command[0] in pack.programs), None)
        names = [owner.toolkit] if owner else list(self._toolkits.choices)
        roots = [self._packs.toolkit(self._packs.owner(name), "", locked=False) for name in names]
        if owner and roots[0] is None:
            roots = [self._system(owner)]
        if owner and not _find(command[0], roots):
            if not self._toolkits.choice(names[0]).pinned:
                self._packs.probe(owner)
                self._toolkits.choices[names[0]] = Choice(owner.version, "this machine's toolkit")
            roots.insert(0, self._packs.toolkit(owner, owner.programs[command[0]], locked=False))
        path = os.pathsep.join([*(str(root / "bin") for root in roots if root), os.environ.get("PATH", "")])
        os.chdir(self._caller)
        found = shutil.which(command[0], path=path)
        if found is None:
            known = [name for pack in self._packs.each() for name in pack.programs]
            raise Error("tool-missing", f"no toolkit has `{command[0]}`", help=suggest(command[0], known))
        return program.spawn([found, *command[1:]], self._caller, {"PATH": path}, self._terminal)

    def _choose(self, spec: str) -> tuple[str, str]:
        name, version, part = _split(spec)
        self._packs.owner(name)
        if version:
            self._toolkits.choices[name] = Choice(version, "the command line")
        return name, part

    def _system(self, pack: Pack) -> Path | None:
        found = self._packs.probe(pack).installations
        return next((Path(each.path) for each in found if each.chosen), None)


def _find(name: str, roots: list[Path | None]) -> bool:
    return any(root and os.access(root / "bin" / name, os.X_OK) for root in roots)


def _split(spec: str) -> tuple[str, str, str]:
    found = re.fullmatch(r"([\w+-]+)(?::([\w+-]+))?(?:[=@](.+))?", spec)
    if found is None or (found[3] and not VERSION.fullmatch(found[3])):
        raise Error(
            "usage", f"`{spec}` does not name a toolkit", help="write NAME, NAME=VERSION or NAME:PART=VERSION"
        )
    return found[1], found[3] or "", found[2] or ""

"""The packs that can be had. Each is imported, and probed, only when something needs it."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pkgutil
import site
import sys
from collections.abc import Iterator
from pathlib import Path

from mcpy import layout, records
from mcpy.errors import Error, suggest
from mcpy.findings import Findings
from mcpy.manifest.layers import Item
from mcpy.packs import trusted
from mcpy.packs.pack import API_VERSION, Pack
from mcpy.packs.probe import Circumstances, cached_probe, probe
from mcpy.reads import Reads, stamps
from mcpy.toolkits.chosen import Toolkits
from mcpy.toolkits.part import Recipe

# The pack that compiles host code and makes the final links.
HOST = "cc"


class Packs:
    def __init__(self, findings: Findings, caller: str, *, afresh: bool = False) -> None:
        self.probed: dict[str, Findings] = {}
        self.broken: dict[str, Error] = {}
        self.toolkits: Toolkits | None = None
        self.target = ""
        self._native: Pack | None = None
        self._findings = findings
        self._caller = caller
        self._afresh = afresh
        self._installed = _installed(findings.reads, afresh=afresh)
        self._loaded: dict[str, Pack] = {}
        self._local: dict[str, str] = {}
        self._claims: dict[str, list[Pack]] = {}

    @property
    def names(self) -> list[str]:
        return sorted({*self._installed, *self._loaded}, key=lambda name: (name != HOST, name))

    @property
    def loaded(self) -> list[Pack]:
        return list(self._loaded.values())

    def add_local(self, listed: Item, base: str) -> None:
        path = os.path.normpath(os.path.join(base, listed.text))
        if self._findings.reads.type(path) == "directory":
            path = os.path.join(path, "__init__.py")
        if not self._findings.reads.is_file(path):
            help = "name a Python file, or a directory with __init__.py"
            raise Error("manifest-invalid", f"there is no rule pack at {path}", at=listed.at, help=help)
        if path in self._local.values():
            return
        with trusted.pack_blamed(path), trusted.time_limit():
            module = trusted.import_file(path)
            classes = [
                value
                for value in vars(module).values()
                if isinstance(value, type) and issubclass(value, Pack)
                if value.__module__.startswith(module.__name__) and hasattr(value, "name")
            ]
            if not classes:
                raise TypeError("it defines no subclass of mcpy.api.Pack that has a `name`")
            for pack in map(_instantiate, classes):
                if self._local.setdefault(pack.name, path) != path:
                    raise Error(
                        "manifest-invalid",
                        f"two packs are named `{pack.name}`",
                        at=listed.at,
                        first=self._local[pack.name],
                        second=path,
                        help="rename one",
                    )
                self._loaded[pack.name] = pack

    def get(self, name: str, at: str = "") -> Pack:
        if name not in self.names:
            raise Error(
                "manifest-invalid", f"there is no pack `{name}`", at=at, help=suggest(name, self.names)
            )
        if name not in self._loaded:
            with trusted.pack_blamed(name), trusted.time_limit():
                pack = _instantiate(pkgutil.resolve_name(self._installed[name]))
                if pack.name != name:
                    raise TypeError(f"its entry point is `{name}`, but its `name` is `{pack.name}`")
            self._loaded[name] = pack
        return self._loaded[name]

    def each(self) -> Iterator[Pack]:
        """Every pack that loads. One that does not is no concern of a build that never names it."""
        for name in self.names:
            try:
                if name in self._loaded or name not in self.broken:
                    yield self.get(name)
            except Error as error:
                self.broken[name] = error

    def for_backend(self, backend: str) -> Pack | None:
        local = [self._loaded[name] for name in self._local]
        named = [self.get(backend)] if backend in self.names else []
        pack = next((pack for pack in (*local, *named) if pack.backend == backend), None)
        return pack or next((pack for pack in self.each() if pack.backend == backend), None)

    def backends(self) -> list[str]:
        return [pack.backend for pack in self.each() if pack.backend]

    def knowing(self, extension: str) -> list[Pack]:
        """The packs that take this extension as a source or a header. More load only if none does."""
        if extension not in self._claims:
            for packs in (self.loaded, self.each()):
                self._claims[extension] = [p for p in packs if extension in (*p.extensions, *p.headers)]
                if self._claims[extension]:
                    break
        return self._claims[extension]

    def owner(self, toolkit: str, at: str = "") -> Pack:
        for packs in (self.loaded, [self.get(toolkit)] if toolkit in self.names else [], self.each()):
            if pack := next((pack for pack in packs if pack.toolkit == toolkit), None):
                return pack
        help = suggest(toolkit, [pack.toolkit for pack in self.each() if pack.toolkit])
        raise Error("toolkit-unknown", f"no pack has a toolkit `{toolkit}`", at=at, help=help)

    def use(self, toolkits: Toolkits) -> None:
        self.toolkits = toolkits
        for name, choice in toolkits.choices.items():
            self.owner(name, choice.at)

    def recipe(self, pack: Pack, version: str, part: str) -> Recipe:
        with trusted.pack_blamed(pack.name):
            return pack.recipe(version, part)

    def toolkit(self, pack: Pack, part: str = "", *, locked: bool = True) -> Path | None:
        if self.toolkits is None or not pack.toolkit:
            return None
        return self.toolkits.directory(
            pack.toolkit, part, lambda v: self.recipe(pack, v, part), locked=locked
        )

    def look(self, pack: Pack, findings: Findings, *, for_build: bool = False) -> None:
        """Probe into `findings`, and not yet into the build's."""
        host = None if pack.name == HOST else self.probe(self.get(HOST))
        given = Circumstances(self._caller, self.toolkit(pack), "" if for_build else self.target, for_build)
        if self._afresh:
            probe(pack, findings, host, given)
        else:
            vars(findings).update(vars(cached_probe(pack, host, given)))

    def for_build(self, pack: Pack) -> Pack:
        """The pack as it builds tools for this machine, in a build for another."""
        if not self.target or pack.name != HOST:
            return pack
        if self._native is None:
            self._native, own = type(pack)(), Findings()
            self.look(self._native, own, for_build=True)
            self._findings.reads.seen.update(own.reads.seen)
        return self._native

    def probe(self, pack: Pack) -> Findings:
        if pack.name not in self.probed:
            self.probed[pack.name] = Findings()
            try:
                self.look(pack, self.probed[pack.name])
            except Error as error:
                self.broken[pack.name] = error
            self._findings.absorb(self.probed[pack.name])
        if pack.name in self.broken:
            raise self.broken[pack.name]
        return self.probed[pack.name]


def _installed(reads: Reads, *, afresh: bool) -> dict[str, str]:
    """Each installed pack's entry point. Looking them up costs as much as planning a small project."""
    extra = filter(os.path.isabs, (reads.env("PYTHONPATH") or "").split(os.pathsep))
    directories = [*site.getsitepackages(), site.getusersitepackages(), *extra]
    # Installing or removing a pack changes one of these directories.
    for directory in directories:
        reads.watch(directory)
    # The answer belongs to the Python environment, so every project shares it.
    path, key = f"{layout.home()}/packs/{records.name_for(sys.prefix)}", [sys.path, stamps(directories)]
    with contextlib.suppress(OSError):
        if not afresh and (saved := records.load(path)) and saved[0] == key:
            return dict(saved[1])
    from importlib import metadata

    points = {point.name: point.value for point in metadata.entry_points(group="mcpy.rules")}
    if not afresh:
        with contextlib.suppress(OSError):
            records.save(path, (key, points))
    return points


def _instantiate(found: object) -> Pack:
    if not (isinstance(found, type) and issubclass(found, Pack)):
        raise TypeError(f"{found!r} is not a subclass of mcpy.api.Pack")
    if not 1 <= found.api <= API_VERSION:
        raise TypeError(
            f"it is written for API {found.api}, and this mcpy has API {API_VERSION}: upgrade mcpy"
        )
    if found.backend is not None and not (found.backend.isascii() and found.backend.isalpha()):
        raise TypeError(f"its backend, {found.backend!r}, must be letters only")
    if any(not extension.startswith(".") for extension in (*found.extensions, *found.headers)):
        raise TypeError("`extensions` and `headers` must be lists of names that start with a dot")
    if not dataclasses.is_dataclass(found.Options):
        raise TypeError("`Options` must be a dataclass")
    found.Options()
    return found()

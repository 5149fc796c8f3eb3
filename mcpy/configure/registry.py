"""The registry of the installed and the local packs. An installed pack is imported only when it is needed."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import pkgutil
import site
import sys
from collections.abc import Callable, Iterator
from itertools import chain

from mcpy.base import cache, layout, records
from mcpy.base.errors import Diagnostic, Error, suggest
from mcpy.base.reads import Reads
from mcpy.lang.accel import Backend
from mcpy.manifest.raw_settings import Item
from mcpy.packs import hook_checks, user_code
from mcpy.packs.capabilities import Substitutes
from mcpy.packs.pack import API_VERSION, Pack, capabilities_of

# This pack compiles host code and makes the final links.
HOST = "cc"


class Packs:
    def __init__(self, reads: Reads, *, afresh: bool = False) -> None:
        """List the installed packs. With `afresh`, neither that list nor any probe uses a cache."""
        # This maps each pack that could not be imported to its error.
        self.broken: dict[str, Error] = {}
        self.afresh = afresh
        self._reads = reads
        self._installed = _installed(reads, afresh=afresh)
        self._loaded: dict[str, Pack] = {}
        self._local: dict[str, str] = {}
        self._claims: dict[str, list[Pack]] = {}
        self._distributions: set[str] = set()

    @property
    def names(self) -> list[str]:
        return sorted({*self._installed, *self._loaded}, key=lambda name: (name != HOST, name))

    @property
    def loaded(self) -> list[Pack]:
        return list(self._loaded.values())

    @property
    def warnings(self) -> list[Diagnostic]:
        """Return warnings about the mistakes in the hooks of the packs that have been loaded."""
        return [warning for pack in self.loaded for warning in hook_checks.warnings(pack)]

    def add_local(self, listed: Item, base: str) -> None:
        path = os.path.normpath(os.path.join(base, listed.text))
        if self._reads.type(path) == "directory":
            path = os.path.join(path, "__init__.py")
        if not self._reads.is_file(path):
            help = "name a Python file, or a directory with __init__.py"
            raise Error("manifest-invalid", f"there is no rule pack at {path}", at=listed.at, help=help)
        if path in self._local.values():
            return
        with user_code.pack_blamed(path), user_code.time_limit():
            module = user_code.import_file(path)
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

    def for_entry(self, backend: Backend, at: str) -> Pack:
        """Return the pack for an entry of the accel. A substitute takes the usual pack's place for good."""
        usual = self.backend(backend.name, at)
        with user_code.pack_blamed(usual.name):
            named = [capability.pack_for(backend) for capability in capabilities_of(usual, Substitutes)]
        if entry_point := next(filter(None, named), None):
            substitute = self._loaded[usual.name] = _load(usual.name, entry_point)
            vars(substitute).update(Options=usual.Options, offers=usual.offers)
            self._claims.clear()
        return self._loaded[usual.name]

    def is_local(self, pack: Pack) -> bool:
        return pack.name in self._local

    def add_distribution(self, name: str) -> None:
        """Note that the build depends on this Python distribution."""
        self._distributions.add(name.lower())

    def for_distribution(self, name: str) -> Pack | None:
        known = chain(self.loaded, self.loadable())
        return next((pack for pack in known if name.lower() in pack.distributions), None)

    def get(self, name: str, at: str = "") -> Pack:
        if name not in self.names:
            raise Error(
                "manifest-invalid", f"there is no pack `{name}`", at=at, help=suggest(name, self.names)
            )
        if name not in self._loaded:
            entry_point, *others = origins = self._installed[name]
            if others:
                raise _conflict(f"are named `{name}`", *origins.values())
            self._loaded[name] = _load(name, entry_point)
        return self._loaded[name]

    def loadable(self) -> Iterator[Pack]:
        """Yield every pack that loads. A broken pack is no concern of a build that never names it."""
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
        if pack is None:
            self._refuse_name_clash(lambda pack: pack.backend == backend)
            pack = _only(
                [pack for pack in self.loadable() if pack.backend == backend], f"the backend `{backend}`"
            )
        return pack

    def backends(self) -> list[str]:
        return [pack.backend for pack in self.loadable() if pack.backend]

    def for_extension(self, extension: str) -> list[Pack]:
        """Return the packs that take `extension` as a source or a header. Load more only if none does."""
        if extension not in self._claims:
            for packs in (self.loaded, self.loadable()):
                self._claims[extension] = [
                    pack
                    for pack in packs
                    if extension in (*pack.extensions, *pack.headers)
                    if not pack.distributions or self._distributions.intersection(pack.distributions)
                ]
                if self._claims[extension]:
                    break
            else:
                self._refuse_name_clash(lambda pack: extension in pack.extensions)
        return self._claims[extension]

    def owner(self, toolkit: str, at: str = "") -> Pack:
        for packs in (self.loaded, [self.get(toolkit)] if toolkit in self.names else [], self.loadable()):
            if pack := next((pack for pack in packs if pack.toolkit == toolkit), None):
                return pack
        self._refuse_name_clash(lambda pack: pack.toolkit == toolkit)
        help = suggest(toolkit, [pack.toolkit for pack in self.loadable() if pack.toolkit])
        raise Error("toolkit-unknown", f"no pack has a toolkit `{toolkit}`", at=at, help=help)

    def backend(self, name: str, at: str) -> Pack:
        pack = self.for_backend(name)
        if pack is None:
            raise Error(
                "accel-unknown-backend",
                f"no pack has the backend `{name}`",
                at=at,
                known=", ".join(self.backends()) or "none",
                help=f"{suggest(name, self.backends())}\nor install its pack, or list one in `rule_packs`",
            )
        return pack

    def _refuse_name_clash(self, wanted: Callable[[Pack], bool]) -> None:
        """Raise an error if a pack that `loadable` skipped, because its name is not unique, is `wanted`."""
        for name, origins in self._installed.items():
            for entry_point in origins if len(origins) > 1 and name not in self._loaded else ():
                pack = None
                with contextlib.suppress(Error):
                    pack = _load(name, entry_point)
                if pack and wanted(pack):
                    raise _conflict(f"are named `{name}`", *origins.values())


def _load(name: str, entry_point: str) -> Pack:
    with user_code.pack_blamed(name), user_code.time_limit():
        pack = _instantiate(pkgutil.resolve_name(entry_point))
        if pack.name != name:
            raise TypeError(f"its entry point is `{name}`, but its `name` is `{pack.name}`")
    return pack


def _only(packs: list[Pack], claim: str) -> Pack | None:
    if len(packs) > 1:
        raise _conflict(f"have {claim}", f"the pack `{packs[0].name}`", f"the pack `{packs[1].name}`")
    return next(iter(packs), None)


def _conflict(claim: str, first: str, second: str, *_: str) -> Error:
    problem = f"two installed packs {claim}"
    return Error("pack-conflict", problem, first=first, second=second, help="uninstall one")


def _installed(reads: Reads, *, afresh: bool) -> dict[str, dict[str, str]]:
    """Map each pack's name to its entry points and their origins. A lookup is slow, so it is cached."""
    if not afresh:
        # The answer belongs to the Python environment, so every project shares it.
        path = f"{layout.home()}/packs/{records.name_for(sys.prefix)}"
        with contextlib.suppress(OSError):  # A build needs no store.
            return dict(cache.cached(path, sys.path, _entry_points, reads))
    return _entry_points(reads)


def _entry_points(reads: Reads) -> dict[str, dict[str, str]]:
    from importlib import metadata

    # Installing or removing a pack changes one of these directories.
    extra = filter(os.path.isabs, (reads.env("PYTHONPATH") or "").split(os.pathsep))
    for directory in (*site.getsitepackages(), site.getusersitepackages(), *extra):
        reads.watch(directory)
    found: dict[str, dict[str, str]] = {}
    for point in metadata.entry_points(group="mcpy.rules"):
        origin = f"{point.dist.name} in {point.dist.locate_file('')}" if point.dist else "an unknown package"
        found.setdefault(point.name, {})[point.value] = f"{point.value}, from {origin}"
    return found


def _instantiate(pack_class: object) -> Pack:
    if not (isinstance(pack_class, type) and issubclass(pack_class, Pack)):
        raise TypeError(f"{pack_class!r} is not a subclass of mcpy.api.Pack")
    if not 1 <= pack_class.api <= API_VERSION:
        raise TypeError(
            f"it is written for API {pack_class.api}, and this mcpy has API {API_VERSION}: upgrade mcpy"
        )
    if pack_class.backend is not None and not (pack_class.backend.isascii() and pack_class.backend.isalpha()):
        raise TypeError(f"its backend, {pack_class.backend!r}, must be letters only")
    if any(not extension.startswith(".") for extension in (*pack_class.extensions, *pack_class.headers)):
        raise TypeError("`extensions` and `headers` must be lists of names that start with a dot")
    if not dataclasses.is_dataclass(pack_class.Options):
        raise TypeError("`Options` must be a dataclass")
    pack_class.Options()
    return pack_class()

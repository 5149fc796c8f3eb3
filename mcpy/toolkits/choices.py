"""The toolkits of one build: which was chosen for each name, and where its parts are."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter
from mcpy.manifest.raw_settings import Item
from mcpy.model.request import Request
from mcpy.model.toolkits import PLATFORM, SYSTEM, VERSION, Component, Part, Recipe, is_within, label
from mcpy.resolve.lock import Lock
from mcpy.toolkits import store


class Choice(NamedTuple):
    # This is a version, a directory, or SYSTEM.
    value: str
    at: str

    @property
    def pinned(self) -> bool:
        return bool(VERSION.fullmatch(self.value))


class Toolkits:
    def __init__(
        self, request: Request, written: Mapping[str, Item], lock: Lock, reads: Reads, reporter: Reporter
    ):
        self.choices = {name: Choice(item.text, item.at) for name, item in written.items()}
        self._request, self._lock, self._reads, self._reporter = request, lock, reads, reporter
        # These are the directories of the parts that the build asked for.
        self.used: set[Path] = set()
        for name, value in request.toolkits.items():
            if value != SYSTEM and not VERSION.fullmatch(value):
                value = os.path.abspath(os.path.join(request.cwd, value))
                if reads.type(value) != "directory":
                    help = f"give a version, `{SYSTEM}` or a directory"
                    raise Error(
                        "tool-missing", f"there is no directory {value}", at=f"--toolkit {name}", help=help
                    )
            self.choices[name] = Choice(value, "--toolkit")

    def choice(self, name: str) -> Choice:
        return self.choices.get(name, Choice(SYSTEM, ""))

    def in_store(self, name: str, version: str) -> list[Part]:
        self._watch_store()
        self._reads.watch(str(store.home()))
        parts = (installed.part for installed in store.installed())
        return [
            part
            for part in parts
            if (part.toolkit, part.platform) == (name, PLATFORM) and is_within(part.version, version)
        ]

    def directory(
        self, name: str, part: str, recipe: Callable[[str], Recipe], *, locked: bool = True
    ) -> Path | None:
        """Return a part's root, installed if need be, or None if the machine's own toolkit is to be used."""
        choice = self.choice(name)
        if not choice.pinned:
            return None if choice.value == SYSTEM or part else Path(choice.value)
        try:
            part_recipe = recipe(choice.value)
            chosen = self._part((name, choice.value, part, part_recipe.platform), part_recipe, locked=locked)
            directory = self.installed(chosen)
        except Error as error:
            raise error.located(choice.at) from None
        if locked:
            self._lock.parts[chosen.key] = chosen
        return Path(os.path.normpath(directory / part_recipe.root))

    def installed(self, part: Part, shown_as: str = "", builds: Mapping[str, str] | None = None) -> Path:
        """Return a part's directory in the store, and install the part if it is missing."""
        self._watch_store()
        if not (record := store.directory_of(part) / store.RECORD).exists():
            from mcpy.toolkits import install_parts

            self._need_network(shown_as or str(part))
            install_parts.install(part, shown_as or str(part), self._reporter, builds or {})
        self._reads.watch(str(record))
        self.used.add(record.parent)
        with contextlib.suppress(OSError):  # The store may be another user's.
            os.utime(store.lock_file(record.parent))
        return record.parent

    def program(self, name: str, version: str, recipe: Recipe | None = None) -> Path:
        """Return the directory of a program that mcpy itself uses, by default from conda-forge.

        Such a program is never pinned.
        """
        recipe = recipe or Recipe("conda", [f"{name}={version}"])
        return self.installed(self._part((name, version, "", PLATFORM), recipe, locked=False))

    def resolve(self, key: tuple[str, str, str, str], recipe: Recipe, *, locked: bool = True) -> Part:
        from mcpy.toolkits import install_parts

        self._need_network(label(key))
        return install_parts.resolve(
            key, recipe, self._siblings(key, recipe) if locked else [], self._reporter
        )

    def _part(self, key: tuple[str, str, str, str], recipe: Recipe, *, locked: bool) -> Part:
        if key in self._lock.parts:
            return self._lock.parts[key]
        if locked and self._request.locked:
            raise Error(
                "lock-outdated",
                f"{layout.LOCK_FILE} has no pin for {label(key)}, and --locked forbids one",
                help=f"build once without --locked, and commit {layout.LOCK_FILE}",
            )
        fixed = (
            {component.name: component.version for component in self._siblings(key, recipe)} if locked else {}
        )
        for part in reversed([installed.part for installed in store.installed()]):
            if part.key == key and all(
                fixed.get(component.name, component.version) == component.version
                for component in part.components
            ):
                return part
        return self.resolve(key, recipe, locked=locked)

    def _siblings(self, key: tuple[str, str, str, str], recipe: Recipe) -> list[Component]:
        """Return the components that the toolkit's other parts pin. A build has one version of each."""
        same = (key[0], key[1], key[3], recipe.source)
        others = [
            part
            for part in self._lock.parts.values()
            if (part.toolkit, part.version, part.platform, part.source) == same
        ]
        return sorted({component for part in others for component in part.components})

    def _need_network(self, what: str) -> None:
        if self._request.offline:
            raise Error(
                "offline",
                f"{what} is not in the toolkit store, and this command may not use the network",
                store=str(store.home()),
                help="build once with the network; for a toolkit, --toolkit NAME=system takes the machine's",
            )

    def _watch_store(self) -> None:
        for variable in layout.HOME_VARIABLES:
            self._reads.env(variable)

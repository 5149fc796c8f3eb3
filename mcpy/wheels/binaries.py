"""A wheel's programs and libraries, with all that they load, and with run paths that fit where they go."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from packaging.version import Version

from mcpy.base import layout
from mcpy.packs import user_code
from mcpy.packs.distributions import Published
from mcpy.plan.planner import Plan
from mcpy.platform import elf, libraries
from mcpy.verbs.install.origins import Origins
from mcpy.verbs.install.placing import Edited
from mcpy.wheels import tags


class Binaries:
    """Names are those in the wheel. The working directory is the root."""

    def __init__(self, plan: Plan, home: str, held: Mapping[str, str], *, with_runtimes: bool) -> None:
        """Libraries are copied to `home`, unless they are among the files that the wheel has `held` already.

        `with_runtimes` copies the store's builds of the libraries that every system has, too.
        """
        self.contents: dict[str, Edited] = {}
        self.requirements: set[str] = set()
        # The libraries that are loaded, and that neither the wheel, its requirements nor every system has.
        self.outside: set[str] = set()
        self._plan, self._home, self._with_runtimes = plan, home, with_runtimes
        self._origins = Origins(plan.context, Path(os.devnull), bundle=False)
        self._names = {(os.path.realpath(path), os.path.basename(name)): name for name, path in held.items()}
        self._linked = {os.path.realpath(g.path): g.path for g in plan.summary.goals.values() if g.path}

    def add(self, name: str, path: str, above: Sequence[str] = ()) -> set[str]:
        """Returns the directories that it loads from, at any remove. `above` is its loader's run path."""
        real = os.path.realpath(path)
        first = elf.read(path)
        if first is None:
            self.contents[name] = Edited(Path(path), ())
            return set()
        build = self._plan.context.config.dir
        source = os.path.abspath(build.for_wheel(self._linked[real])) if real in self._linked else path
        dynamic = elf.read(source) or first
        self.contents[name] = Edited(Path(source), ())  # So that a circle ends.

        searched = [*first.directories(os.path.dirname(path)), *above]
        loads = {needed: _find(needed, searched) for needed in dynamic.needed}
        if real not in self._linked:
            loads = {**libraries.opened_by(path, [os.path.dirname(path)]), **loads}
        places = {each for needed, found in loads.items() for each in self._provide(needed, found, searched)}
        wanted = [*_meant(dynamic.run_path if real in self._linked else ()), *_run_path(name, places)]
        # A library that has no room for its run path inherits that of the file which loads it.
        edits = dynamic.with_run_path(wanted, inherited=True)
        edits = dynamic.with_run_path([], inherited=True) or [] if edits is None else edits
        for needed in (needed for needed in dynamic.needed if "/" in needed):
            edits += dynamic.without_directory(needed)
        self.contents[name] = Edited(Path(source), tuple(edits))
        return places

    def add_library(self, path: str) -> None:
        dynamic = elf.read(path)
        self._copy((dynamic and dynamic.soname) or os.path.basename(path), os.path.abspath(path), [])

    def check(self, path: str, names: Iterable[str]) -> None:
        """A file of the package, which stays as it is. The wheel has files of these `names`."""
        dynamic = elf.read(path)
        for needed in set(dynamic.needed if dynamic else ()) - set(map(os.path.basename, names)):
            if not tags.is_everywhere(needed) and not self._origins.is_driver(needed):
                self.outside.add(needed)

    def _provide(self, needed: str, found: str, searched: Sequence[str]) -> set[str]:
        """See to one library. Returns where it and its own needs are: in the wheel, or by absolute paths."""
        name = os.path.basename(needed)
        in_store = os.path.realpath(found).startswith(os.path.realpath(layout.home()) + "/")
        if self._origins.is_driver(found or name):
            return set()
        if tags.is_everywhere(name) and not (self._with_runtimes and in_store):
            return set()
        if published := self._published(name, found):
            self.requirements.add(published.requirement)
            return {published.directory}
        if found and (in_store or self._origins.is_ours(found)):
            return self._copy(name, found, searched)
        self.outside.add(found or name)
        return {os.path.dirname(found)} if found and not libraries.is_system(found) else set()

    def _copy(self, needed: str, found: str, above: Sequence[str]) -> set[str]:
        key = (os.path.realpath(found), needed)
        if key not in self._names:
            self._names[key] = name = os.path.join(self._home, needed)
            if name not in self.contents:
                return {self._home, *self.add(name, found, above)}
        return {os.path.dirname(self._names[key])}

    def _published(self, name: str, found: str) -> Published | None:
        for pack in self._plan.context.config.backends.values():
            with user_code.pack_blamed(pack.name):
                if published := pack.published(name):
                    return published
        for each in self._plan.builder.distributions if found else ():
            if (path := os.path.relpath(found, each.site)) in each.files:
                # Nothing says how long a library keeps its ABI, so this takes the series that was linked.
                series = ".".join(map(str, Version(each.version).release[:2]))
                return Published(f"{each.name}=={series}.*", os.path.dirname(path))
        return None


def _find(needed: str, directories: Sequence[str]) -> str:
    """The empty string, if it is left to the system's loader."""
    places = [needed] if "/" in needed else [os.path.join(each, needed) for each in directories]
    return next(map(os.path.abspath, filter(os.path.isfile, places)), "")


def _meant(run_path: Iterable[str]) -> list[str]:
    """The entries that the user wrote for the machine where the file will run."""
    return [each for each in run_path if each != libraries.ROOM_FOR_A_RUN_PATH and not os.path.isdir(each)]


def _run_path(name: str, places: Iterable[str]) -> list[str]:
    here = os.path.dirname(f"/{name}")
    return [
        place
        if os.path.isabs(place)
        else f"{libraries.BESIDE_ITSELF}/{os.path.relpath(f'/{place}', here)}".removesuffix("/.")
        for place in sorted(places, key=lambda place: (os.path.isabs(place), place))
    ]

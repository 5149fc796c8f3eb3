"""A wheel's programs and libraries, with all that they load, and with run paths that fit where they go."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from mcpy.base import layout
from mcpy.base.errors import Error
from mcpy.binaries import elf, loader, patchelf
from mcpy.binaries.loader import Binary
from mcpy.install.origins import Origins
from mcpy.install.places import NOWHERE
from mcpy.plan.planner import Plan
from mcpy.platform import libraries
from mcpy.wheels import tags
from mcpy.wheels.requirements import Requirements


class WheelBinaries:
    """The programs and libraries of a wheel, by name in the wheel. The working directory is the root."""

    def __init__(
        self,
        plan: Plan,
        requirements: Requirements,
        home: str,
        held: Mapping[str, str],
        *,
        with_runtimes: bool,
    ) -> None:
        """Copy libraries to the directory `home`, unless they are among the files already `held`.

        With `with_runtimes`, the store's builds of the libraries that every system has are copied too.
        """
        # The file that each name is a copy of.
        self.sources: dict[str, str] = {}
        # The same files, but each target as it was first linked.
        self.originals: list[str] = []
        # The names of the libraries that come from the wheel's requirements, or from a driver.
        self.provided: set[str] = set()
        self._requirements = requirements
        # The libraries that are loaded, and that neither the wheel, its requirements nor every system has.
        self.outside: set[str] = set()
        self._plan, self._home, self._with_runtimes = plan, home, with_runtimes
        self._origins = Origins(plan.context, NOWHERE, bundle=False)
        self._names = {(os.path.realpath(path), os.path.basename(name)): name for name, path in held.items()}
        # A target is linked twice. The first file shows what it loads. The second has no path of this
        # machine, and is shipped.
        build, goals = plan.context.config.dir, plan.summary.goals.values()
        self._shipped = {
            os.path.realpath(goal.path): os.path.abspath(build.for_wheel(goal.path))
            for goal in goals
            if goal.path
        }
        self._run_paths: dict[str, list[str]] = {}

    def add(self, name: str, path: str) -> None:
        """Put a file in the wheel, with the libraries that it loads."""
        self.sources[name] = path
        for binary in loader.walk(path, self._shipped, self._takes):
            own = name if binary.path == path else self._name_of(binary.asked_as, binary.path)
            places = (
                self._directory_of(needed, found, binary.path) for needed, found in binary.loads.items()
            )
            self.sources[own] = binary.shipped
            self.originals.append(binary.path)
            self._run_paths[own] = [*_user_run_path(binary), *_run_path(own, set(filter(None, places)))]

    def add_library(self, path: str) -> None:
        dynamic, path = elf.dynamic(path), os.path.abspath(path)
        needed = (dynamic and dynamic.soname) or os.path.basename(path)
        if self._is_new(needed, path):
            self.add(self._name_of(needed, path), path)

    def foresee(self, output: str) -> bool:
        """Note the requirements of a target's file before it is built, by the libraries that its link names.

        Return False if they cannot be known yet, as when another build tool is to make one of the libraries.
        """
        build = self._plan.context.config.dir
        for path in filter(libraries.is_shared, self._plan.builder.link_of(output).inputs):
            found = os.path.abspath(path)
            if path.startswith(build.state) or os.path.realpath(path) in self._shipped:
                continue
            if path.startswith(f"{build.foreign}/"):
                return False
            if (
                not self._origins.is_driver(found)
                and os.path.isfile(found)
                and (dynamic := elf.dynamic(found))
            ):
                self._directory_of(needed := dynamic.soname or os.path.basename(found), found, output)
                if self._takes(needed, found):
                    self.add(self._name_of(needed, found), found)
        return True

    def linked_copies(self) -> dict[str, str]:
        """Return the files, by file name, of the libraries that were copied in and that some file links."""
        dynamics = filter(None, map(elf.dynamic, self.sources.values()))
        linked = {os.path.basename(name) for dynamic in dynamics for name in dynamic.needed}
        copies = {name: path for name, path in self.sources.items() if name not in self._names.values()}
        return {
            os.path.basename(name): path for name, path in copies.items() if os.path.basename(name) in linked
        }

    def contents(self, scratch: Path, renamed: Mapping[str, str]) -> dict[str, Path]:
        """Return the file for each name. Those that must be changed are copies, made in `scratch`.

        `renamed` has the new file names of some of `linked_copies`.
        """
        found = {}
        for name, source in self.sources.items():
            new = "" if name in self._names.values() else renamed.get(os.path.basename(name), "")
            found[os.path.join(os.path.dirname(name), new) if new else name] = patchelf.patched(
                Path(source),
                scratch,
                self._run_paths.get(name, ()),
                inherited=True,
                renamed=renamed,
                soname=new,
            )
        return found

    def check(self, path: str, names: Iterable[str]) -> None:
        """Note the outside libraries that a package's own file needs, without changing that file.

        `names` are the names of the wheel's files.
        """
        dynamic = elf.dynamic(path)
        for needed in set(dynamic.needed if dynamic else ()) - set(map(os.path.basename, names)):
            if not tags.is_in_manylinux(needed) and not self._origins.is_driver(needed):
                self.outside.add(needed)

    def _takes(self, needed: str, found: str) -> bool:
        """Whether a library is to be copied into the wheel, and has not been yet."""
        return self._is_copied(needed, found) and self._is_new(needed, found)

    def _is_copied(self, needed: str, found: str) -> bool:
        if self._is_on_every_machine(needed, found) or self._requirements.is_published(
            os.path.basename(needed), found
        ):
            return False
        return bool(found) and (layout.is_in_home(found) or self._origins.is_in_project(found))

    def _is_on_every_machine(self, needed: str, found: str) -> bool:
        name, is_replaced = os.path.basename(needed), self._with_runtimes and layout.is_in_home(found)
        return self._origins.is_driver(found or name) or (tags.is_in_manylinux(name) and not is_replaced)

    def _is_new(self, needed: str, found: str) -> bool:
        if (os.path.realpath(found), os.path.basename(needed)) in self._names:
            return False
        taken = self.sources.get(self._name_of(needed, found))
        if taken and not filecmp.cmp(taken, self._shipped.get(os.path.realpath(found), found), shallow=False):
            problem = f"the wheel would need two different libraries named {os.path.basename(needed)}"
            help = "a process loads one library of each name: use one of them, or link one statically"
            raise Error("already-exists", problem, first=taken, second=found, help=help)
        return not taken

    def _name_of(self, needed: str, found: str) -> str:
        name = os.path.basename(needed)
        return self._names.get((os.path.realpath(found), name)) or os.path.join(self._home, name)

    def _directory_of(self, needed: str, found: str, user: str) -> str:
        """Return the directory that a library is loaded from, and note what the wheel then requires.

        The directory is in the wheel or absolute. It is empty if the system's loader finds the library.
        """
        if self._origins.is_driver(found or needed):
            self.provided.add(os.path.basename(needed))
        if self._is_on_every_machine(needed, found):
            return ""
        if self._is_copied(needed, found):
            return os.path.dirname(self._name_of(needed, found)) or "."
        if self._requirements.is_published(name := os.path.basename(needed), found):
            self.provided.add(name)
            return self._requirements.require(name, found, user) or "."
        self.outside.add(found or os.path.basename(needed))
        return os.path.dirname(found) if found and not libraries.is_system(found) else ""


def _user_run_path(binary: Binary) -> list[str]:
    """Return the entries of a target's run path that the user wrote for the machine where it will run."""
    entries = [] if binary.is_foreign else binary.dynamic.run_path
    return [
        entry for entry in entries if entry != libraries.PLACEHOLDER_RUN_PATH and not os.path.isdir(entry)
    ]


def _run_path(name: str, places: Iterable[str]) -> list[str]:
    here = os.path.dirname(f"/{name}")
    return [
        place
        if os.path.isabs(place)
        else f"{libraries.ORIGIN}/{os.path.relpath(f'/{place}', here)}".removesuffix("/.")
        for place in sorted(places, key=lambda place: (os.path.isabs(place), place))
    ]

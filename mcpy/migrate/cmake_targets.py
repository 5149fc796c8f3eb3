"""CMake's targets, with their files, their links and what they take from outside the project."""

from __future__ import annotations

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from mcpy.configure.registry import Packs
from mcpy.lang.dependency_order import reachable
from mcpy.migrate import cmake_leftovers, cmake_packages
from mcpy.migrate.cmake_project import CMakeProject, needs_of
from mcpy.migrate.cmake_sources import Sources
from mcpy.migrate.cmake_subprojects import Subprojects
from mcpy.migrate.found_project import FoundProject, FoundSource, FoundTarget, Product, as_name, listed
from mcpy.migrate.paths import DIR, Paths
from mcpy.migrate.translate_flags import Translator
from mcpy.packs.hook_results import Setting
from mcpy.platform import libraries

_KINDS = {
    "EXECUTABLE": "bin",
    "STATIC_LIBRARY": "lib",
    "OBJECT_LIBRARY": "lib",
    "SHARED_LIBRARY": "shared",
    "MODULE_LIBRARY": "module",
}
# These flags act on the libraries that follow them, and a manifest's `ldflags` come before all its `libs`.
_BY_POSITION = re.compile(r".*,-(Bstatic|-as-needed|-no-as-needed)\b.*")


class Targets:
    def __init__(
        self,
        configured: CMakeProject,
        packs: Packs,
        paths: Paths,
        subprojects: Subprojects,
        project: FoundProject,
    ) -> None:
        self._configured, self._paths, self._subprojects, self._project = (
            configured,
            paths,
            subprojects,
            project,
        )
        self._by_name = {target["name"]: target for target in configured.targets}
        self._translator = Translator(packs, paths, configured.build, self._dependency_for)
        self._sources = Sources(configured, packs, paths, self._translator, project)
        # Where the target that is being read was declared.
        self._at = ""
        # The subprojects that the project uses, each with the targets of it that are linked.
        self._used: dict[str, set[str]] = defaultdict(set)
        self._own_sources: dict[str, list[tuple[str, FoundSource]]] = {}

    def read(self, also_wanted: Collection[str], tests: Collection[str], folders: Mapping[str, str]) -> None:
        """Read the targets that `all` builds and those `also_wanted`, with every target that they need.

        `tests` are the programs that become tests, and `folders` has the folder of each installed target.
        """
        configured, project, names = self._configured, self._project, self._paths.names
        first = [
            name
            for name, target in self._by_name.items()
            if names.get(name) in also_wanted or not configured.in_all.isdisjoint(configured.files_of(target))
        ]
        wanted = set(reachable(first, self._needs))
        for name in names:
            target = self._by_name.get(name, {"type": ""})
            self._at = configured.place_of(target) if target["type"] else ""
            if configured.properties[name]["TYPE"] == "INTERFACE_LIBRARY":
                project.targets[names[name]] = self._library_of_headers(name)
            elif target["type"] in _KINDS and name in wanted:
                project.targets[names[name]] = self._target(
                    target, "test" if name in tests else _KINDS[target["type"]]
                )
            elif target["type"] in _KINDS:
                project.note_not_carried(f"{name}, which a plain build leaves out", self._at)
        self._settle_objects()
        self._place_files(folders)
        for found in (found for found in self._subprojects.all if found.name in self._used):
            self._subprojects.add_dependency(found, self._used[found.name], self._paths, project)

    def _needs(self, name: str) -> list[str]:
        return needs_of(name, self._by_name)

    def _type(self, name: str) -> str:
        return self._configured.properties.get(name, {}).get("TYPE", "")

    def _has_users(self, name: str) -> bool:
        return self._type(name) in ("STATIC_LIBRARY", "SHARED_LIBRARY", "INTERFACE_LIBRARY")

    def _library_of_headers(self, name: str) -> FoundTarget:
        found = FoundTarget("lib")
        self._add_interface(found, name)
        return found

    def _target(self, target: Any, kind: str) -> FoundTarget:
        name, found = target["name"], FoundTarget(kind, self._at)
        for text in cmake_leftovers.of_target(target):
            self._project.note_not_carried(f"{text}, of {name}", self._at)
        sources = self._own_sources[name] = list(self._sources.of(target))
        objects = self._object_libraries(target)
        link, whole = self._link(target)
        if target["type"] != "OBJECT_LIBRARY":
            held = [
                pair
                for other in objects
                for pair in self._own_sources.get(other) or self._sources.of(self._by_name[other])
            ]
            self._project.facts.products[self._paths.names[name]] = Product(
                kind, self._at, target["nameOnDisk"], self._soname(target), [*sources, *held], link, whole
            )
            # An archive must hold the objects itself, for those who link it without mcpy.
            sources = [*sources, *held] if kind == "lib" else sources
        found.compile_deps += dict.fromkeys(
            setting for _, source in sources for setting in source.settings if setting[0] == "deps"
        )
        found.sources = {
            path: source._replace(
                settings=tuple(setting for setting in source.settings if setting[0] not in ("deps", "pic"))
            )
            for path, source in sources
        }
        if header := self._sources.precompiled_header([*found.sources.values()]):
            found.keys["pch"] = header.removeprefix(f"{DIR}/")
            found.sources = {
                path: source._replace(
                    settings=tuple(
                        setting for setting in source.settings if setting[1] != ("-include", header)
                    )
                )
                for path, source in found.sources.items()
            }
        found.settings = [setting for setting in link if not self._is_own(setting)]
        self._add_interface(found, name)
        below = reachable(found.links, self._links_below)
        found.links |= {
            other: False
            for other in listed(link, "deps")
            if self._is_own(("deps", (other,))) and other not in below
        }
        found.links |= {self._paths.names[other]: False for other in objects if kind != "lib"}
        found.links |= {
            self._paths.names[other]: False
            for other in self._needs(name)
            if self._type(other) == "MODULE_LIBRARY" and other in self._paths.names
        }
        return found

    def _is_own(self, setting: Setting) -> bool:
        return setting[0] == "deps" and listed([setting], "deps")[0] in self._paths.built.values()

    def _links_below(self, name: str) -> Iterator[str]:
        """Yield the libraries that mcpy links wherever it links the library of this name in the manifest."""
        theirs = next(theirs for theirs, ours in self._paths.names.items() if ours == name)
        return (
            other
            for other, is_public in self._links(theirs).items()
            if is_public or self._type(theirs) != "SHARED_LIBRARY"
        )

    def _add_interface(self, found: FoundTarget, name: str) -> None:
        """Give a target the libraries that it names, and what it passes on to its users."""
        found.links = self._links(name)
        found.usage, passed, found.for_some_languages = self._sources.usage(name)
        found.passed = [setting for setting in passed if not self._is_own(setting)]
        years = re.findall(r"cxx_std_(\d\d)", self._configured.properties[name]["INTERFACE_COMPILE_FEATURES"])
        found.usage += [("standard", f"c++{year}") for year in sorted(set(years) - {"98"})[-1:]]
        public = self._named(name, public=True) if self._has_users(name) else []
        for other in dict.fromkeys([*self._named(name, public=False), *public]):
            is_on = (
                other not in self._by_name
                or name not in self._by_name
                or other in reachable([name], self._needs)
            )
            if (
                (subproject := self._subprojects.of_target(other))
                and is_on
                and self._type(other) != "OBJECT_LIBRARY"
            ):
                self._used[subproject.name].add(other)
                found.compile_deps.append(("deps", (subproject.name,)))
                found.usage += [("deps", (subproject.name,))] if other in public else []
                found.given += [
                    setting for setting in self._sources.usage(other).compile if setting[0] != "deps"
                ]

    def _named(self, name: str, *, public: bool) -> list[str]:
        """Return the targets that a target links, or passes on, and those behind any that is dropped."""

        def behind(other: str) -> Iterator[str]:
            is_dropped = self._type(other) == "OBJECT_LIBRARY" or (
                other not in self._paths.names and not self._subprojects.of_target(other)
            )
            return self._configured.linked_names(other, public=True) if is_dropped else iter(())

        return [
            other
            for other in reachable(self._configured.linked_names(name, public=public), behind)
            if self._type(other)
        ]

    def _links(self, name: str) -> dict[str, bool]:
        built = reachable([name], self._needs) if name in self._by_name else self._by_name
        public = self._named(name, public=True) if self._has_users(name) else []
        return {
            self._paths.names[other]: other in public
            for other in (*self._named(name, public=False), *public)
            if other in self._paths.names and other != name
            if self._type(other) == "INTERFACE_LIBRARY"
            or (self._type(other) in ("STATIC_LIBRARY", "SHARED_LIBRARY") and other in built)
        }

    def _object_libraries(self, target: Any) -> list[str]:
        objects = {
            self._configured.in_source(source["path"])
            for source in target["sources"]
            if source["path"].endswith(".o")
        }
        makers = (other for other in self._paths.names if self._type(other) == "OBJECT_LIBRARY")
        return [
            other
            for other in makers
            if not objects.isdisjoint(self._configured.files_of(self._by_name[other]))
        ]

    def _link(self, target: Any) -> tuple[list[Setting], list[str]]:
        """Return the settings of a target's link, and the libraries that it takes whole."""
        link, words, whole, is_whole = target.get("link", {}), list[str](), list[str](), False
        # A link in a device language lists that compiler's flags, although the host compiler makes it.
        of_compiles = {
            word
            for group in target.get("compileGroups", ())
            if group["language"] == link.get("language") not in ("C", "CXX")
            for part in group.get("compileCommandFragments", ())
            for word in shlex.split(part["fragment"])
        }
        for part in link.get("commandFragments", ()):
            for word in shlex.split(part["fragment"]):
                words += [] if word in of_compiles and "backtrace" not in part else [word]
                is_whole = (
                    "no-whole" not in word and "pop-state" not in word
                    if "whole-archive" in word or "pop-state" in word
                    else is_whole
                )
                owner = self._paths.target_of(self._configured.in_build(word))
                whole += [owner] if owner and is_whole else []
                if word.endswith(".o") and not owner:
                    self._project.note_not_carried(
                        f"the object {self._paths.word(word)}, in the link of {target['name']}", self._at
                    )
                is_run_path = "backtrace" in part and re.search("-rpath[,=]", word)
                is_placed = part["role"] == "libraries" and _BY_POSITION.fullmatch(word)
                if is_run_path or is_placed or (is_whole and not owner and not word.startswith("-W")):
                    what = (
                        "linking all of"
                        if is_whole and not is_run_path
                        else "the link flag"
                        if is_run_path
                        else "the place in the link of"
                    )
                    self._project.note_not_carried(
                        f"{what} {self._paths.word(word)}, for {target['name']}", self._at
                    )
        return self._translator.link(words), whole

    def _soname(self, target: Any) -> str:
        properties = self._configured.properties[target["name"]]
        version = properties["SOVERSION"] or properties["VERSION"]
        return (
            libraries.versioned(target["nameOnDisk"], version) if target["type"] == "SHARED_LIBRARY" else ""
        )

    def _settle_objects(self) -> None:
        """Make whole archives of the object libraries that are linked, and drop those that archives hold."""
        targets = self._project.targets
        linked = {name for target in targets.values() for name in target.links}
        for name in (
            ours
            for theirs, ours in self._paths.names.items()
            if self._type(theirs) == "OBJECT_LIBRARY" and ours in targets
        ):
            is_held = any(
                self._paths.names[other] == name
                for target in self._by_name.values()
                for other in self._object_libraries(target)
            )
            if name in linked:
                targets[name].keys["whole_archive"] = True
            elif is_held:
                del targets[name]
        for name in {name for product in self._project.facts.products.values() for name in product.whole}:
            targets[name].keys |= {"whole_archive": True} if targets[name].kind == "lib" else {}

    def _place_files(self, folders: Mapping[str, str]) -> None:
        """Give each target its file's name and folder, and say whether it is installed."""
        project, exported = (
            self._project,
            {name for name in self._paths.names if self._type(name) == "INTERFACE_LIBRARY"},
        )
        counts = Counter(product.file for product in project.facts.products.values())
        for theirs, name in (
            (theirs, name) for theirs, name in self._paths.names.items() if name in project.targets
        ):
            found, properties = project.targets[name], self._configured.properties[theirs]
            usual = libraries.OUTPUT_NAMES[found.kind].format(name)
            if product := project.facts.products.get(name):
                folder = os.path.dirname(usual) + (f"/{name}.d" if counts[product.file] > 1 else "")
                # No target can be at the top of a build directory.
                folder = folder if folders.get(theirs, ".") == "." else folders[theirs]
                output = f"{folder}/{product.file}"
                found.keys |= {"output": output} if output != usual else {}
                if (
                    found.kind == "lib"
                    and theirs in folders
                    and all(("pic", True) in source.settings for _, source in product.sources)
                ):
                    found.keys["pic"] = True
            if found.kind == "shared" and (
                version := _soversion(properties["SOVERSION"], properties["VERSION"])
            ):
                found.keys["soversion"] = version
            if found.kind != "test" and theirs not in folders and theirs not in exported:
                found.keys["install"] = False
            for entry in filter(None, properties["INSTALL_RPATH"].split(";")) if theirs in folders else ():
                if self._is_lost_run_path(entry, folders[theirs], folders):
                    project.note_not_carried(f"the run path {entry} of the installed {theirs}", found.at)

    def _is_lost_run_path(self, entry: str, folder: str, folders: Mapping[str, str]) -> bool:
        """Whether a file that is installed in `folder` finds more by this entry than by mcpy's own."""
        prefix = self._configured.cache["CMAKE_INSTALL_PREFIX"]
        path = re.sub(r"^\\*\$(ORIGIN|\{ORIGIN\})", lambda _: f"{prefix}/{folder}", entry)
        searched = os.path.relpath(path, prefix)
        is_loaded_from = any(
            place == searched and self._type(name) in ("SHARED_LIBRARY", "MODULE_LIBRARY")
            for name, place in folders.items()
        )
        return searched.startswith("..") or (is_loaded_from and searched != "lib")

    def _dependency_for(self, path: str) -> Setting | None:
        """Add a dependency that provides `path`, and return its `deps` setting, or None if there is none."""
        path = self._configured.in_build(path)
        if subproject := self._subprojects.holding(path):
            self._used[subproject.name].update()
            return "deps", (subproject.name,)
        if name := cmake_packages.package_of(self._configured, path):
            self._project.dependencies[as_name(name)] = cmake_packages.table_for(self._configured, name)
            return "deps", (as_name(name),)
        self._project.note_not_carried(
            f"{path}, which is this machine's: add a dependency that has it", self._at
        )
        return None


def _soversion(of_soname: str, of_file: str) -> object:
    """Return the `soversion` for CMake's two properties. Each stands in for the other."""
    of_soname, of_file = of_soname or of_file, of_file or of_soname
    has_three = re.fullmatch(r"\d+\.\d+\.\d+", of_file)
    if of_soname == (of_file.partition(".")[0] if has_three else of_file):
        return of_file
    return list(dict.fromkeys([of_soname, of_file]))

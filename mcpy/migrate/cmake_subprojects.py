"""The projects inside a CMake project that stay CMake's to build: those that it fetches, or has a copy of."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mcpy.base import records
from mcpy.lang.dependency_order import reachable
from mcpy.migrate import cmake_run
from mcpy.migrate.cmake_project import Call, CMakeProject, keywords, needs_of, words_after
from mcpy.migrate.found_project import FoundProject, as_name
from mcpy.migrate.paths import Paths, is_within
from mcpy.platform.libraries import unversioned

_VENDORED = re.compile(r"(?i)(third|3rd)[-_]?party|vendor(ed)?|ext(ern(als?)?)?|deps|submodules|subprojects")
_LICENCE = re.compile(r"(?i)(licen[cs]e|copying).*|\.git")
_ARCHIVE = re.compile(r"\.(zip|tar|t?[gx]z|bz2|zst)$")
_CARRIED = ("GIT_REPOSITORY", "GIT_TAG", "URL", "URL_HASH", "URL_MD5", "SOURCE_SUBDIR")
# These say only how to download, or where to put what is downloaded.
_HARMLESS = re.compile(
    r"GIT_(SHALLOW|PROGRESS)|DOWNLOAD_(EXTRACT_TIMESTAMP|NO_PROGRESS|NAME|DIR)|PREFIX|EXCLUDE_FROM_ALL|SYSTEM|QUIET|TLS_VERIFY"
    r"|(INACTIVITY_)?TIMEOUT|UPDATE_DISCONNECTED|(OVERRIDE_FIND_PACKAGE|FIND_PACKAGE_ARGS)|NAMES|CONFIG|USES_TERMINAL_\w+"
)
# CMake itself obeys these variables, although no script of the subproject names them.
_OBEYED = re.compile(
    r"BUILD_SHARED_LIBS|CMAKE_(\w+_(STANDARD|EXTENSIONS|VISIBILITY_PRESET)|VISIBILITY_INLINES_HIDDEN|POLICY_\w+)"
)
# These flags change no behaviour of a library, or are the profile's to give.
_NOT_COMPARED = re.compile(
    r"-([OgwL]|W(?!l,)|fPI[CE]|DNDEBUG$|pedantic|f(color-)?diagnostics|-(generate-code|Werror)|Xcompiler=-(W|fPI))"
)


class Subproject(NamedTuple):
    name: str
    source: str
    build: str
    # This is the call that declares it, if it is fetched.
    declared: Call | None

    def holds(self, path: str) -> bool:
        return is_within(path, self.source) or is_within(path, self.build)


class Subprojects:
    def __init__(self, configured: CMakeProject) -> None:
        self._configured = configured
        self.all = [*self._fetched(), *self._vendored()]

    def holding(self, path: str) -> Subproject | None:
        """Return the subproject that has this source, or that builds this file."""
        path = os.path.normpath(path)
        makers = (
            target
            for target in self._configured.targets
            if unversioned(path) in self._configured.files_of(target)
        )
        places = [path, *(self._configured.in_source(target["paths"]["source"]) for target in makers)]
        return next((found for place in places for found in self.all if found.holds(place)), None)

    def of_target(self, name: str) -> Subproject | None:
        directory = self._configured.properties.get(name, {}).get("SOURCE_DIR", "/")
        return next((found for found in self.all if found.holds(directory)), None)

    def foreign_paths(self) -> tuple[str, ...]:
        """Return where their files are, bar the sources of a copy, which stay among the project's."""
        built = (
            file
            for target in self._configured.targets
            if self.of_target(target["name"])
            for file in self._configured.files_of(target)
        )
        return (
            *(found.build for found in self.all),
            *(found.source for found in self.all if found.declared),
            *built,
        )

    def add_dependency(
        self, found: Subproject, used: Iterable[str], paths: Paths, project: FoundProject
    ) -> None:
        """Add the dependency for a subproject, of which the project links the targets `used`."""
        configured, used = self._configured, sorted(set(used))
        table = self._location(found, project)
        if used:
            table |= {"build": "cmake", "targets": used}
            table |= {"defines": defines} if (defines := self._options(found, paths)) else {}
            theirs = [target for target in configured.targets if self.of_target(target["name"]) == found]
            project.facts.subprojects[found.name] = compile_signatures(theirs, used)
        else:
            groups = (group for target in configured.targets for group in target.get("compileGroups", ()))
            searched = {include["path"] for group in groups for include in group.get("includes", ())}
            table["include_dirs"] = sorted(
                os.path.relpath(path, found.source) for path in searched if is_within(path, found.source)
            )
        project.dependencies[found.name] = table

    def _fetched(self) -> Iterator[Subproject]:
        configured, seen = self._configured, set()
        for call in configured.called("fetchcontent_declare"):
            name = call.arguments[0].lower()
            top = os.path.join(configured.cache.get("FETCHCONTENT_BASE_DIR", configured.build), name)
            is_remote = "GIT_REPOSITORY" in call.arguments or "://" in "".join(
                _declared(call).get("URL", ())[:1]
            )
            if name not in seen and is_remote and os.path.isdir(f"{top}-src"):
                yield Subproject(as_name(name), f"{top}-src", f"{top}-build", call)
            seen.add(name)

    def _vendored(self) -> Iterator[Subproject]:
        """Yield the subdirectories that are someone else's whole project, and need nothing of this one."""
        configured, taken = self._configured, list[str]()
        for source, build in sorted(configured.directories.items()):
            inside = os.path.relpath(source, configured.source)
            if (
                source == configured.source
                or is_within(source, configured.build)
                or any(is_within(source, top) for top in taken)
            ):
                continue
            text = Path(source, "CMakeLists.txt").read_text("utf-8", "replace")
            is_whole = (
                bool(cmake_run.variables_in(configured, source)) and "cmake_minimum_required" in text.lower()
            )
            is_others = any(map(_VENDORED.fullmatch, inside.split("/"))) or any(
                map(_LICENCE.fullmatch, os.listdir(source))
            )
            own = {
                name
                for name, found in configured.properties.items()
                if is_within(found["SOURCE_DIR"], source)
            }
            needed = {
                other
                for name in own
                for public in (True, False)
                for other in configured.linked_names(name, public=public)
            }
            is_used = any(
                not own.isdisjoint(configured.linked_names(name, public=False))
                for name in configured.properties.keys() - own
            )
            if is_whole and is_others and is_used and needed & configured.properties.keys() <= own:
                taken.append(source)
                yield Subproject(as_name(os.path.basename(source).lower()), source, build, None)

    def _location(self, found: Subproject, project: FoundProject) -> dict[str, object]:
        if found.declared is None:
            return {"path": os.path.relpath(found.source, self._configured.source)}
        declared = _declared(found.declared)
        for key in (key for key in declared if key not in _CARRIED and not _HARMLESS.fullmatch(key)):
            project.note_not_carried(f"{key} of the fetched {found.name}", found.declared.at)
        subdir = {"subdir": words[0]} if (words := declared.get("SOURCE_SUBDIR")) else {}
        if urls := declared.get("GIT_REPOSITORY"):
            return {
                "git": urls[0],
                **_reference(found.source, "".join(declared.get("GIT_TAG", ())[:1])),
                **subdir,
            }
        url, (kind, _, digest) = declared["URL"][0], "".join(declared.get("URL_HASH", ())).partition("=")
        if kind.upper() != "SHA256":
            digest = _digest_of_download(url, found, declared.get("DOWNLOAD_DIR", []))
        return {"url": url, "sha256": digest.lower(), **subdir}

    def _options(self, found: Subproject, paths: Paths) -> dict[str, str]:
        """Return the variables that the project or its arguments have set, and that the subproject reads."""
        configured = self._configured
        top = min((source for source in configured.directories if is_within(source, found.source)), key=len)
        files = (
            path
            for path in Path(found.source).rglob("*")
            if path.name == "CMakeLists.txt" or path.suffix in (".cmake", ".in")
        )
        text = "\n".join(path.read_text("utf-8", "replace") for path in files if path.is_file())
        calls = configured.called("set", "option", "cmake_dependent_option")
        given = {
            call.arguments[0]
            for call in calls
            if call.is_direct and call.arguments and not found.holds(call.directory)
        }
        given |= {name for word in configured.arguments for name in re.findall(r"^(?:-D)?(\w+)[:=]", word)}
        named = set(re.findall(r"\w+", text))

        def is_read(name: str) -> bool:
            if name.startswith(("CMAKE_", "PROJECT_")) or name not in named:
                return bool(_OBEYED.fullmatch(name))
            # A name that the subproject only ever sets itself is one of its own variables.
            is_option = re.search(
                rf"(?i:option)\s*\(\s*{name}\s|(?i:set)\s*\(\s*{name}\s[^)]*CACHE|(NOT|DEFINED)\s+{name}\b",
                text,
            )
            return bool(is_option) or not re.search(rf"(?i:set|foreach)\s*\(\s*{name}[\s)]", text)

        values = cmake_run.variables_in(configured, top)
        options = {name: values[name] for name in given & values.keys() if is_read(name)}
        for name in (name for name in given & values.keys() if re.fullmatch(r"CMAKE_[A-Z]+_FLAGS", name)):
            flags = [flag for flag in values[name].split() if not _NOT_COMPARED.match(flag)]
            options |= {name: " ".join(flags)} if flags else {}
        return {name: paths.word(value) for name, value in sorted(options.items())}


def _declared(call: Call) -> dict[str, list[str]]:
    names = [word for word in call.arguments[1:] if re.fullmatch(r"[A-Z]{3,}(_[A-Z0-9]+)+|URL|SYSTEM", word)]
    parts = keywords(
        call.arguments[1:],
        [
            name
            for before, name in zip(call.arguments, call.arguments[1:], strict=False)
            if name in names and before != "GIT_TAG"
        ],
    )
    return {key: words_after(parts, key) for key, _ in parts if key}


def _digest_of_download(url: str, found: Subproject, directories: list[str]) -> str:
    """Return the SHA-256 of what CMake has downloaded, and has checked against any other kind of digest."""
    if url.startswith("file://"):
        return records.sha256_of(url.removeprefix("file://"))
    tops = [*directories, *(found.source.removesuffix("src") + end for end in ("subbuild", "tmp"))]
    paths = (path for top in tops for path in sorted(Path(top).rglob("*")) if _ARCHIVE.search(path.name))
    return next(map(records.sha256_of, paths), "")


def _reference(checkout: str, name: str) -> dict[str, str]:
    """Return the key that names a `GIT_TAG`, by what the checkout knows it as."""

    def has(reference: str) -> bool:
        return not cmake_run.run(
            ["git", "-C", checkout, "show-ref", "--verify", "--quiet", reference]
        ).returncode

    name = name.removeprefix("origin/")
    if not name or name == "HEAD":
        return {}
    return {
        "tag" if has(f"refs/tags/{name}") else "branch" if has(f"refs/remotes/origin/{name}") else "rev": name
    }


def compile_signatures(targets: Iterable[Any], used: Iterable[str]) -> dict[str, set[str]]:
    """Return the words that decide the code of each of the `used` targets, and of those below them."""
    by_name = {target["name"]: target for target in targets}

    def words(target: Any) -> Iterator[str]:
        yield target["type"]
        yield from (
            os.path.basename(source["path"]) for source in target["sources"] if "compileGroupIndex" in source
        )
        for group in target.get("compileGroups", ()):
            # A define that holds a path has another value in each build directory.
            yield from (f"-D{re.sub('=.*/.*', '', define['define'])}" for define in group.get("defines", ()))
            flags = (
                flag
                for part in group.get("compileCommandFragments", ())
                for flag in shlex.split(part["fragment"])
            )
            yield from (flag for flag in flags if not _NOT_COMPARED.match(flag) and "/" not in flag)

    below = reachable(filter(by_name.__contains__, used), lambda name: needs_of(name, by_name))
    return {name: set(words(by_name[name])) for name in below}

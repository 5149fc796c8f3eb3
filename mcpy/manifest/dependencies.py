"""The `[dependencies]`, `[patch]`, `[features]` and `[options]` of a manifest."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from mcpy.base.errors import Error, nearest, suggest
from mcpy.lang import accel
from mcpy.lang.accel import Accel
from mcpy.lang.conditions import Condition, both
from mcpy.manifest.node import Node, valid_name
from mcpy.manifest.raw_settings import SETTINGS
from mcpy.manifest.targets import scalar_text
from mcpy.model.solutions import Requirement
from mcpy.model.toolkits import SYSTEM

_REFERENCES = ("tag", "branch", "rev")
_PACKAGE_KEYS = ("features", "default_features", "default-features", "options")
_GIT_KEYS = (*_REFERENCES, "subdir")
_TREE_KEYS = ("include_dirs", "libs", "defines")
_BUILD_KEYS = ("build", "targets", "defines", "deps")
# With a key of _DESCRIBING, a directory, a checkout or an archive is described inline, and needs no manifest.
_STANDARDS = ("standard", "c_standard")
_DESCRIBING = (*(key for key in SETTINGS if key != "runner"), *_STANDARDS)
_PLACE_KEYS = {"path": (), "git": _GIT_KEYS, "url": ("sha256", "subdir")}
_SHARED_KEYS = ("version", "optional", "when")


class Kind(NamedTuple):
    """A kind of dependency."""

    # This kind takes these keys, besides the keys that every kind takes.
    keys: tuple[str, ...]
    # The kind's own key gives a `directory`, a `repository`, an `archive`, or a `name` to look up.
    location: str
    # A foreign dependency has no manifest, and `plan/foreign` finds it once the compilers are known.
    foreign: bool = False


# Each kind is named by the key that gives its location.
KINDS = {
    "path": Kind(_PACKAGE_KEYS, "directory"),
    "git": Kind((*_PACKAGE_KEYS, *_GIT_KEYS), "repository"),
    "url": Kind((*_PACKAGE_KEYS, *_PLACE_KEYS["url"]), "archive"),
    "pkg_config": Kind((), "name"),
    "cmake": Kind(("targets", "components", "defines", "deps"), "name", foreign=True),
    "python": Kind(_TREE_KEYS, "name", foreign=True),
    "conda": Kind(("targets", "libs", "build_string"), "name", foreign=True),
    "prebuilt": Kind((*_TREE_KEYS, "accel"), "directory", foreign=True),
}


class Dependency(NamedTuple):
    name: str
    at: str
    when: Condition
    # `source` is the key of its kind, such as `git`, and `location` is that key's value.
    source: str
    location: str
    # For git this is such as `tag=v1.2`, or empty for the default branch. For an archive it is the SHA-256.
    reference: str
    subdir: str
    version: str
    optional: bool
    features: tuple[str, ...]
    default_features: bool
    options: Mapping[str, str]
    # The rest is for dependencies with no manifest. `build` is the tool that builds a path or a checkout.
    build: str
    targets: tuple[str, ...]
    components: tuple[str, ...]
    defines: tuple[str, ...]
    include_dirs: tuple[str, ...]
    libs: tuple[str, ...] | None
    accel: Accel | None
    build_string: str
    # This is the directory of the manifest that gives the location.
    base: str
    # These are the dependency's settings, if they are written inline in place of a manifest.
    description: Node | None = None
    # CMake is to find these offers of the packs, such as a toolkit's libraries.
    offers: tuple[str, ...] = ()
    # If `--system` has made the source `system`, this is the source that was written.
    written_source: str = ""

    @property
    def requirement(self) -> Requirement:
        """Return the requirement for the solver, for a dependency whose source is `conda`."""
        return Requirement(self.location, self.version.strip().removeprefix("*"), self.build_string)

    @property
    def foreign(self) -> bool:
        return bool(self.build) or self.source == SYSTEM or KINDS[self.source].foreign


class Option(NamedTuple):
    default: str
    kind: type
    choices: tuple[str, ...]

    def check(self, name: str, text: str) -> str:
        """Return the value that `text` stands for, in its usual spelling. Raise an error if it is invalid."""
        if self.kind is int and text.removeprefix("-").isdecimal() and len(text) < 20:
            text = str(int(text))
        elif self.kind is int:
            raise Error(
                "option-invalid", f"the option `{name}` takes an integer, not `{text}`", help="give one"
            )
        if self.choices and text not in self.choices:
            help = "choose from " + ", ".join(self.choices)
            raise Error("option-invalid", f"the option `{name}` cannot be `{text}`", help=help)
        return text


def read_dependencies(table: Node, when: Condition, offered: Node | None) -> Iterator[Dependency]:
    """Yield the dependencies in a table. They may inherit from `offered`, the `[workspace.dependencies]`."""
    for name, node in table.entries():
        is_inherited = isinstance(node.value, dict) and "workspace" in node
        dependency = _from_workspace(name, node, offered) if is_inherited else _read_dependency(name, node)
        dependency = dependency._replace(when=both(when, dependency.when))
        if any(test.key == "compiler" for test in dependency.when.tests()):
            raise node.error(
                f"the compiler cannot choose the dependency `{name}`: it is probed after they are chosen",
                "choose the dependency with a feature or an option",
                "condition-too-late",
            )
        yield dependency


def read_workspace_dependency(name: str, node: Node) -> Dependency:
    """Read an entry of `[workspace.dependencies]`."""
    dependency = _read_dependency(name, node)
    for key in (key for key in ("optional", "when") if isinstance(node.value, dict) and key in node):
        raise node.child(key).error(f"`{key}` is each member's own choice", "move it beside workspace = true")
    return dependency


def _from_workspace(name: str, node: Node, offered: Node | None) -> Dependency:
    if not node.only(("workspace", "features", "options", "optional", "when")).get("workspace", bool, True):
        raise node.child("workspace").error("this can only be true", "remove it, and give a source")
    if offered is None:
        raise node.error("this package is in no workspace", "list it in a root's `members`, or give a source")
    if name not in offered:
        raise node.error(f"there is no `{name}` in {offered.at}", suggest(name, offered.value))
    shared = read_workspace_dependency(name, offered.child(name))
    return shared._replace(
        at=node.at,
        when=node.when(),
        optional=node.get("optional", bool, False),
        features=shared.features + node.strings("features"),
        options={**shared.options, **_options(node)},
    )


def _read_dependency(name: str, node: Node) -> Dependency:
    node.parsed(valid_name, name)
    if isinstance(node.value, str):
        node = node._replace(value={"conda": name, "version": node.value})
    known = {*_SHARED_KEYS, *KINDS, *_BUILD_KEYS, *_DESCRIBING}.union(*(kind.keys for kind in KINDS.values()))
    # The other tables in a description are packs' options.
    tables = [key for key, child in node.entries() if key not in known and isinstance(child.value, dict)]
    node.only({*known, *(key for key in tables if not nearest(key, ["options", "defines"]))})
    sources = [key for key in KINDS if key in node]
    if len(sources) != 1:
        raise node.error("a dependency has one source", "give one of " + ", ".join(KINDS))
    source = sources[0]
    keys = KINDS[source].keys
    described = {key: node.value[key] for key in (*_DESCRIBING, *tables) if key in node}
    if source not in _PLACE_KEYS or "build" in node:
        described = {}
    if "build" in node and source in _PLACE_KEYS:
        keys = (*_BUILD_KEYS, *_PLACE_KEYS[source])
        node.require("targets", 'targets = ["NAME"]')
    elif described:
        keys = (*described, *_PLACE_KEYS[source])
        for key in (key for key in ("version", *_PACKAGE_KEYS) if key in node):
            problem = f"a dependency that is described by `{next(iter(described))}` has no `{key}`"
            raise node.child(key).error(problem, "remove one of the two")
    for key, child in node.entries():
        if key not in (source, *_SHARED_KEYS, *keys):
            raise child.error(f"a `{source}` dependency has no `{key}`", "remove the key")
    references = [f"{key}={_argument(node.child(key))}" for key in _REFERENCES if key in node]
    if len(references) > 1:
        raise node.error("a git dependency follows one reference", "keep one of tag, branch and rev")
    if source == "url":
        references = [_sha256(node)]
    _conda_word(node, "conda", r"[a-z0-9_][a-z0-9_.-]*")
    subdir = node.get("subdir", str, "")
    if subdir.startswith("/") or ".." in subdir.split("/"):
        raise node.child("subdir").error("this leads out of what is fetched", "name a directory inside it")
    return Dependency(
        name=name,
        at=node.at,
        when=node.when(),
        source=source,
        location=node.child(source).of(str) if source == "path" else _argument(node.child(source)),
        reference="".join(references),
        subdir=subdir,
        version=node.get("version", str, ""),
        optional=node.get("optional", bool, False),
        features=node.strings("features"),
        default_features=node.get("default_features", bool, node.get("default-features", bool, True)),
        options=_options(node),
        build=node.child("build").choice(["cmake"]) if "build" in node else "",
        targets=node.strings("targets"),
        components=node.strings("components"),
        defines=() if described else _defines(node),
        include_dirs=() if described else node.strings("include_dirs"),
        libs=node.strings("libs") if "libs" in node and not described else None,
        accel=node.child("accel").parsed(accel.parse) if "accel" in node else None,
        build_string=_conda_word(node, "build_string", r"[\w.+*]+"),
        base=os.path.dirname(node.file) or ".",
        description=_description(node, described) if described else None,
        offers=() if described else _offers(node),
    )


def _offers(node: Node) -> tuple[str, ...]:
    for name in (name for name in node.strings("deps") if ":" not in name):
        raise node.child("deps").error(f"`{name}` is not a pack's library", "name only those, as PACK:NAME")
    return node.strings("deps")


def _description(node: Node, written: dict[str, object]) -> Node:
    if isinstance(written.get("defines"), dict):
        written["defines"] = list(_defines(node))
    return node._replace(value=written, conditions=[])


def _sha256(node: Node) -> str:
    if not re.match(r"(https?|file)://", node.child("url").of(str)):
        raise node.child("url").error("this is no URL", "start it with https://, http:// or file://")
    digest = node.require("sha256", 'sha256 = "…", which `sha256sum` prints for the archive')
    if not re.fullmatch("[0-9a-f]{64}", digest.of(str).lower()):
        raise digest.error("this is no SHA-256", "give its 64 hexadecimal digits")
    return digest.of(str).lower()


def read_patches(table: Node) -> dict[str, Dependency]:
    patches = {name: _read_dependency(name, node) for name, node in table.entries()}
    for name, node in table.entries():
        for key in ("optional", "when", *_PACKAGE_KEYS) if isinstance(node.value, dict) else ():
            if key in node:
                raise node.child(key).error(
                    f"a patch has no `{key}`", f"write it where `{name}` is asked for"
                )
    return patches


def patched(dependency: Dependency, patch: Dependency) -> Dependency:
    """Return `dependency` with the patch's location. What it asks of the package stays the same."""
    is_only_a_place = patch.source in _PLACE_KEYS and not patch.build and not patch.description
    if is_only_a_place and (dependency.build or dependency.description):
        place = ("source", "location", "reference", "subdir", "base")
        return dependency._replace(**{key: getattr(patch, key) for key in place})
    asked = ("name", "when", "optional", "features", "default_features", "options")
    version = "" if patch.description else patch.version or dependency.version
    return patch._replace(**{key: getattr(dependency, key) for key in asked}, version=version)


def from_system(dependency: Dependency, names: Collection[str]) -> Dependency:
    """Return `dependency` as one to look for on the machine, if the names of `--system` choose it."""
    is_conda = dependency.source == "conda"
    is_chosen = dependency.name in names or (is_conda and ("all" in names or dependency.location in names))
    if not is_chosen or dependency.source in ("pkg_config", "cmake", "python", SYSTEM):
        return dependency
    return dependency._replace(
        source=SYSTEM,
        written_source=dependency.source,
        location=dependency.location if is_conda else dependency.name,
        reference="",
        features=(),
        options={},
        build="",
        defines=(),
        description=None,
    )


def _conda_word(node: Node, key: str, pattern: str) -> str:
    """Return a key's text, checked against `pattern` because it becomes part of the solver's input."""
    if (text := node.get(key, str, "")) and not re.fullmatch(pattern, text, re.ASCII):
        help = "conda-forge's names are in lower case, and `mcpy search` finds them"
        raise node.child(key).error(f"`{text[:80]}` is nothing that conda-forge has", help)
    return text


def _options(node: Node) -> dict[str, str]:
    return {
        name: scalar_text(child.of(str, int, bool)) for name, child in node.child("options", {}).entries()
    }


def _defines(node: Node) -> tuple[str, ...]:
    """Return `defines` as `NAME=VALUE` words, whether it is written as a list or as a table."""
    if not isinstance(node.child("defines").value, dict):
        return node.strings("defines")
    values = ((name, child.of(str, int, bool)) for name, child in node.child("defines").entries())
    return tuple(f"{name}={int(value) if isinstance(value, bool) else value}" for name, value in values)


def _argument(node: Node) -> str:
    text = node.of(str)
    if not text or text.startswith("-") or not text.isprintable():
        raise node.error(f"{text!r} cannot be used here", "give printable text that does not start with `-`")
    return text


def read_features(table: Node, dependencies: Sequence[Dependency]) -> dict[str, tuple[str, ...]]:
    features = {node.parsed(valid_name, name): table.strings(name) for name, node in table.entries()}
    names = {dependency.name for dependency in dependencies}
    optional = {dependency.name for dependency in dependencies if dependency.optional}
    mentioned = {text for enabled in features.values() for text in enabled}
    # As in Cargo, an optional dependency that no `dep:` mentions is a feature of its own name.
    implied = {name: (f"dep:{name}",) for name in sorted(optional) if f"dep:{name}" not in mentioned}
    features = {**implied, **features}
    for _, node in table.entries():
        for element in node.elements():
            text = element.value
            if text.startswith("dep:"):
                what, name, known = "optional dependency", text[4:], optional
            elif "/" in text:
                what, name, known = "dependency", text.partition("/")[0].removesuffix("?"), names
            else:
                what, name, known = "feature", text, set(features)
            if name not in known:
                raise element.error(f"there is no {what} `{name}`", suggest(name, known))
    return features


def read_option(name: str, node: Node) -> Option:
    node.parsed(valid_name, name)
    default, listed = node, []
    if isinstance(node.value, dict):
        default = node.only(("default", "choices")).require("default", "default = …")
        listed = node.child("choices", []).elements()
    kind = type(default.of(str, int, bool))
    choices = tuple(scalar_text(choice.of(kind)) for choice in listed)
    if choices and scalar_text(default.value) not in choices:
        raise default.error("the default is not among the choices", "choose from " + ", ".join(choices))
    return Option(scalar_text(default.value), kind, choices or (("true", "false") if kind is bool else ()))

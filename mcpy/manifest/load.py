"""Reads a whole manifest, or makes one up for a dependency that has none."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from mcpy.base.errors import Error, suggest
from mcpy.lang import accel
from mcpy.lang.accel import Accel
from mcpy.lang.conditions import ALWAYS, Condition
from mcpy.manifest.dependencies import (
    Dependency,
    Option,
    from_system,
    patched,
    read_dependencies,
    read_features,
    read_option,
    read_patches,
)
from mcpy.manifest.node import Node, valid_name
from mcpy.manifest.profiles import Profiles, read_profiles
from mcpy.manifest.raw_settings import C_STANDARDS, CXX_STANDARDS, Item, Layer, read_globs, read_layer
from mcpy.manifest.targets import ActionSpec, TargetSpec, read_action, read_expectation, read_target
from mcpy.manifest.workspace import Workspace
from mcpy.model.toolkits import SYSTEM, VERSION

_TABLES = (
    *("package", "build", "target", "targets", "actions", "profile", "floors", "toolkits"),
    *("dependencies", "dev-dependencies", "features", "options", "capabilities", "workspace", "patch"),
    "install",
)
# A workspace's root that is no package has only these tables, and a name that no package can have.
_ROOT_TABLES = ("workspace", "profile", "toolkits", "capabilities", "floors", "patch")
_NO_PACKAGE = "~workspace"
_PACKAGE_KEYS = (
    *("name", "version", "description", "license", "standard", "c_standard"),
    *("provides", "exclusive", "requires", "rule_packs", "autotests"),
)
_SYSTEMS = ("linux", "macos", "windows", "freebsd", "netbsd", "openbsd", "android")
_PROCESSORS = ("x86_64", "x86", "aarch64", "arm", "riscv64", "ppc64le", "s390x", "loongarch64")


class Manifest(NamedTuple):
    file: str
    name: str
    version: str
    standard: str
    c_standard: str
    provides: tuple[str, ...]
    exclusive: tuple[str, ...]
    requires: tuple[str, ...]
    rule_packs: tuple[Item, ...]
    # If this is true, each source in `tests/` is a test.
    autotests: bool
    accel: Accel | None
    accel_at: str
    # These are the settings of `[build]`, and then of each `[target.'cfg(…)'.build]`.
    layers: tuple[Layer, ...]
    targets: tuple[TargetSpec, ...]
    actions: tuple[ActionSpec, ...]
    # `[build]` gives these defaults for its targets' `expect` and `install`.
    expect: Mapping[str, object]
    installs_targets: bool
    # This maps each folder of a prefix to the globs of the files that go there.
    installed_files: Mapping[str, tuple[Item, ...]]
    profiles: Profiles
    floors: Mapping[str, Item]
    toolkits: Mapping[str, Item]
    dependencies: tuple[Dependency, ...]
    dev_dependencies: tuple[Dependency, ...]
    patches: Mapping[str, Dependency]
    features: Mapping[str, tuple[str, ...]]
    options: Mapping[str, Option]
    pins: Mapping[str, Item]
    conditions: tuple[tuple[Condition, str], ...]

    @property
    def is_package(self) -> bool:
        return self.name != _NO_PACKAGE

    def patched(self, patches: Mapping[str, Dependency], system: Collection[str]) -> Manifest:
        def patch(dependency: Dependency) -> Dependency:
            if dependency.name in patches:
                dependency = patched(dependency, patches[dependency.name])
            return from_system(dependency, system)

        def patch_all(dependencies: tuple[Dependency, ...]) -> tuple[Dependency, ...]:
            return tuple(map(patch, dependencies))

        return self._replace(
            dependencies=patch_all(self.dependencies), dev_dependencies=patch_all(self.dev_dependencies)
        )

    def all_layers(self) -> Iterator[Layer]:
        profiles = [layer for _, layers in self.profiles.values() for layer in layers]
        for layer in (*self.layers, *(target.layer for target in self.targets), *profiles):
            yield from layer.nested()


def read_manifest(root: Node, workspace: Workspace | None = None) -> Manifest:
    """Read and check a manifest. `workspace` is the workspace that it is the root or a member of."""
    if "workspace" in root.only(_TABLES) and "package" not in root:
        return _read_bare_root(root, workspace)
    package = root.require("package", '[package] with name = "…"').only(_PACKAGE_KEYS)
    defaults = workspace.table.child("package", {}) if workspace else package
    offered = workspace.table.child("dependencies", {}) if workspace else None

    def inherited(key: str, default: str) -> Node:
        if workspace and package.child(key).value == {"workspace": True}:
            raise package.child(key).error("a member takes this from its workspace unasked", "remove the key")
        return (package if key in package else defaults).child(key, default)

    for key in ("description", "license"):
        inherited(key, "").of(str)
    build = root.child("build", {})
    accels = [table.child("accel") for table in (root.child("workspace", {}), build) if "accel" in table]
    if accels[1:]:
        raise accels[1].error("the workspace has an accel too", "keep only workspace.accel")
    layers = [read_layer(build, others=("accel", "expect", "install"))]
    dependencies = list(read_dependencies(root.child("dependencies", {}), ALWAYS, offered))
    for_tests = list(read_dependencies(root.child("dev-dependencies", {}), ALWAYS, offered))
    for key, node in root.child("target", {}).entries():
        if not re.match(r"\s*cfg\s*\(", key):
            raise node.error(
                f"`{key[:80]}` is not a condition", f"write [target.'cfg(…)'.build], or [targets.{key[:80]}]"
            )
        when = node.only(("build", "dependencies", "dev-dependencies")).condition(key)
        layers.append(read_layer(node.child("build", {}), when=when))
        dependencies += read_dependencies(node.child("dependencies", {}), when, offered)
        for_tests += read_dependencies(node.child("dev-dependencies", {}), when, offered)
    for dependency in (dependency for dependency in for_tests if dependency.optional):
        help = "remove `optional`, and use `when` if need be"
        raise Error("manifest-invalid", "a dev-dependency cannot be optional", at=dependency.at, help=help)
    manifest = Manifest(
        file=root.file,
        name=package.require("name", 'name = "…"').parsed(valid_name),
        version=inherited("version", "0.0.0").parsed(valid_version),
        standard=inherited("standard", "c++17").choice(CXX_STANDARDS),
        c_standard=inherited("c_standard", "c11").choice(C_STANDARDS),
        provides=package.strings("provides"),
        exclusive=package.strings("exclusive"),
        requires=package.strings("requires"),
        rule_packs=tuple(Item(node.of(str), node.at) for node in package.child("rule_packs", []).elements()),
        autotests=package.get("autotests", bool, True),
        accel=accels[0].parsed(accel.parse) if accels else None,
        accel_at=accels[0].at if accels else "",
        layers=tuple(layers),
        targets=tuple(read_target(*entry) for entry in root.child("targets", {}).entries()),
        actions=tuple(read_action(*entry) for entry in root.child("actions", {}).entries()),
        expect=read_expectation(build.child("expect", {})),
        installs_targets=build.get("install", bool, True),
        installed_files={
            node.parsed(valid_folder, folder): read_globs(node)
            for folder, node in root.child("install", {}).entries()
        },
        profiles=read_profiles(root.child("profile", {})),
        floors={
            name: Item(node.parsed(valid_version), node.at)
            for name, node in _dotted(root.child("floors", {}))
        },
        toolkits={
            name: Item(node.parsed(_valid_toolkit_version), node.at)
            for name, node in root.child("toolkits", {}).entries()
        },
        dependencies=tuple(dependencies),
        dev_dependencies=tuple(for_tests),
        patches=read_patches(root.child("patch", {})),
        features=read_features(root.child("features", {}), dependencies),
        options={name: read_option(name, node) for name, node in root.child("options", {}).entries()},
        pins={name: Item(node.of(str), node.at) for name, node in _dotted(root.child("capabilities", {}))},
        conditions=tuple(root.conditions),
    )
    for condition, at in manifest.conditions:
        check_condition(condition, at, manifest)
    return manifest


def _read_bare_root(root: Node, workspace: Workspace | None) -> Manifest:
    for key, node in root.entries():
        if key not in _ROOT_TABLES:
            help = "move it to a member, or give the root a [package]"
            raise node.error(f"this root is no package, and so has no `{key}`", help)
    named = root._replace(value={**root.value, "package": {"name": "workspace"}})
    return read_manifest(named, workspace)._replace(name=_NO_PACKAGE)


def bare_manifest(name: str, origin: str) -> Manifest:
    """Return a manifest for a dependency that has none. Its one library only passes settings on."""
    table = {"package": {"name": name}, "targets": {name: {"kind": "lib", "sources": []}}}
    return read_manifest(Node(table, origin, "", []))


def described_manifest(name: str, node: Node) -> Manifest:
    """Return a manifest for a dependency that has none, from the settings on the line that names it."""
    bare, node = bare_manifest(name, node.file), node._replace(conditions=[])
    layer = read_layer(node, others=("standard", "c_standard"))
    public = {key: items for key, items in layer.lists.items() if key in ("include_dirs", "defines", "deps")}
    private = {key: items for key, items in layer.lists.items() if key not in public}
    written_public = layer.public or Layer(node.at)
    lists = {
        key: (*public.get(key, ()), *written_public.lists.get(key, ()))
        for key in {**public, **written_public.lists}
    }
    layer = replace(
        layer, lists=private, public=replace(written_public, lists=lists), sources=layer.sources or ()
    )
    for condition, at in node.conditions:
        check_condition(condition, at, bare)
    return bare._replace(
        file=node.at,
        targets=(TargetSpec(name, "lib", layer),),
        standard=node.child("standard", bare.standard).choice(CXX_STANDARDS),
        c_standard=node.child("c_standard", bare.c_standard).choice(C_STANDARDS),
        conditions=tuple(node.conditions),
    )


def valid_version(text: str) -> str:
    try:
        Version(text[:100])
    except InvalidVersion:
        raise Error(
            "manifest-invalid", f"`{text[:80]}` is not a version", help='write it like "1.2.3"'
        ) from None
    return text


def valid_folder(text: str) -> str:
    if not text.isprintable() or text.startswith("/") or ".." in text.split("/") or not text:
        help = 'give a path inside the prefix, such as "share/app"'
        raise Error("manifest-invalid", f"`{text[:80]}` is no folder of a prefix", help=help)
    return text


def _valid_toolkit_version(text: str) -> str:
    if text != SYSTEM and not VERSION.fullmatch(text):
        help = f'write it like "13.0", or "{SYSTEM}"; a directory goes in --toolkit'
        raise Error("manifest-invalid", f"`{text[:80]}` is not a toolkit's version", help=help)
    return text


def check_condition(condition: Condition, at: str, manifest: Manifest) -> None:
    """Refuse a condition with a test that could never hold because it is misspelt."""
    for test in condition.tests():
        known = {"feature": tuple(manifest.features), "os": _SYSTEMS, "arch": _PROCESSORS}.get(test.key)
        if test.key.startswith("option."):
            name = test.key.removeprefix("option.")
            if name not in manifest.options:
                help = suggest(name, manifest.options)
                raise Error("manifest-invalid", f"there is no option `{name}`", at=at, help=help)
            known = manifest.options[name].choices or None
        if known is not None and test.value not in known:
            help = suggest(test.value, known)
            raise Error("manifest-invalid", f"`{test.key}` is never `{test.value}`", at=at, help=help)


def _dotted(table: Node) -> Iterator[tuple[str, Node]]:
    """Yield the entries of a table whose keys have dots, whether or not the writer quoted them."""
    for key, node in table.entries():
        if isinstance(node.value, dict):
            yield from ((f"{key}.{rest}", leaf) for rest, leaf in _dotted(node))
        else:
            yield key, node

"""Work out each package's targets: those that it declares, and those that it has by convention."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace

from mcpy.base.errors import Error
from mcpy.lang import placeholders
from mcpy.manifest.node import valid_name
from mcpy.manifest.raw_settings import Item, Layer, SourceEntry
from mcpy.manifest.targets import TargetSpec
from mcpy.plan import python_modules
from mcpy.plan.context import PlanContext
from mcpy.plan.scope import Scope
from mcpy.plan.targets import AllTargets, PackageTargets, Target
from mcpy.platform.libraries import OUTPUT_NAMES
from mcpy.resolve.package import Package


def declare_targets(context: PlanContext) -> AllTargets:
    declared = [_Declarations(context, package) for package in context.packages]
    # Two packages may each have a library `core`. The root's keeps its place, and then the nearest to it.
    taken: set[str] = set()
    for declarations in reversed(declared):
        declarations.make_room(taken)
        taken.update(target.output for target in declarations.targets.values())
    return AllTargets({declarations.package.name: declarations.member() for declarations in declared})


class _Declarations:
    """One package's targets, while they are being worked out."""

    def __init__(self, context: PlanContext, package: Package) -> None:
        self.package = package
        self.targets: dict[str, Target] = {}
        # The targets that each name stands for: a table's name for all its rounds, and a round's for itself.
        self._named: dict[str, list[str]] = {}
        self._context, self._scope = context, Scope(context, package)
        is_own = context.is_own(package)
        for spec in package.manifest.targets or (
            [self._default_target()] if package.manifest.is_package else []
        ):
            if spec.kind != "test" or is_own:
                self._declare(spec)
        if is_own and package.manifest.autotests:
            self._find_tests()

    def make_room(self, taken: set[str]) -> None:
        """Move each output whose path is `taken` into a directory named for its package.

        All of a workspace member's tests move too, since their data files would often clash.
        """
        for name, target in self.targets.items():
            is_members_test = target.kind == "test" and self.package is not self._context.root
            is_movable = target.kind in ("lib", "bin", "test")
            if (is_members_test or (target.output in taken and is_movable)) and not target.spec.output:
                directory, file = os.path.split(target.output)
                self.targets[name] = replace(target, output=f"{directory}/{self.package.name}.d/{file}")

    def member(self) -> PackageTargets:
        named = {written: [self.targets[name] for name in names] for written, names in self._named.items()}
        return PackageTargets(self.package, self.targets, named)

    def _default_target(self) -> TargetSpec:
        kind = "bin" if self._sources_in("src/{main,Main,MAIN}.*") else "lib"
        return TargetSpec(self.package.name, kind, Layer(self.package.manifest.file))

    def _sources_in(self, pattern: str) -> list[str]:
        def is_source(extension: str) -> bool:
            return any(extension in pack.extensions for pack in self._context.packs.for_extension(extension))

        paths = self._scope.matches([Item(pattern, "")], needed=False)
        return [path for path in paths if is_source(os.path.splitext(path)[1])]

    def _declare(self, spec: TargetSpec) -> None:
        at = spec.layer.at
        names = self._named.setdefault(spec.name, [])
        if not self._scope.holds(spec.layer.when):
            return
        for suffix, scope in self._scope.rounds(spec.each):
            name = scope.word(Item(spec.name, at))
            if suffix and "${" not in spec.name:
                name += f"-{suffix}"
            try:
                valid_name(name)
            except Error as error:
                raise error.located(at) from None
            if name in self.targets:
                first = self.targets[name].spec.layer.at
                problem = f"two targets are named `{name}`"
                if first == at:
                    raise Error(
                        "duplicate-output", problem, at=at, help="two rounds of its `each` give that name"
                    )
                raise Error("duplicate-output", problem, first=first, second=at, help="rename one")
            self.targets[name] = _target(name, spec, scope)
            names.append(name)
            self._named.setdefault(name, [name])

    def _find_tests(self) -> None:
        """Declare a test for each source under `tests/` that no `sources` names."""
        candidates = self._sources_in("tests/*")
        listed = set(self._listed_files()) if candidates else set()
        for path in [path for path in candidates if path not in listed]:
            stem, extension = os.path.splitext(os.path.basename(path))
            glob = Item(placeholders.escape(os.path.relpath(path, self.package.dir)), path)
            layer = Layer(path, sources=(SourceEntry((glob,), path),))
            namesake = self.targets.get(stem)
            if namesake and namesake.kind == "test" and namesake.takes_package_sources:
                # The manifest has settings for this test, and leaves its source to convention.
                self.targets[stem] = replace(namesake, layers=(layer, *namesake.layers))
            elif not self._is_turned_off(stem):
                name = _test_name(stem + extension if namesake else stem)
                self._declare(TargetSpec(name, "test", layer))
                claimants = self._context.packs.for_extension(extension)
                if not any(map(self._context.config.is_active, claimants)):
                    skip = f"it needs --accel {claimants[0].backend}"
                    self.targets[name] = replace(self.targets[name], skip=skip)

    def _is_turned_off(self, name: str) -> bool:
        return name in self._named and not self._named[name]

    def _listed_files(self) -> Iterator[str]:
        """Yield the files that any `sources` names, whether or not its condition holds."""
        manifest = self.package.manifest
        tables = [
            *((layer, None) for layer in manifest.layers),
            *((spec.layer, spec.each) for spec in manifest.targets),
        ]
        for layer, rounds_of in tables:
            # An entry that is off may use a placeholder that this build lacks. The others are checked later.
            with contextlib.suppress(Error):
                for _, scope in self._scope.rounds(rounds_of):
                    globs = [
                        Item(glob.text, glob.at) for entry in layer.sources or () for glob in entry.globs
                    ]
                    yield from scope.matches(globs, needed=False)


def _target(name: str, spec: TargetSpec, scope: Scope) -> Target:
    output = OUTPUT_NAMES[spec.kind].format(name)
    if spec.python:
        output = f"{os.path.dirname(output)}/{python_modules.file_name(scope.context, name, spec)}"
    if spec.output:
        output = os.path.normpath(scope.word(spec.output))
        if output.startswith((".", "/", "obj/")) or "/" not in output:
            problem = f"`{output}` is not a place for a built file"
            help = 'write it like "bin/NAME" or "lib/NAME"'
            raise Error("manifest-invalid", problem, at=spec.output.at, help=help)
    path = f"{scope.context.config.dir.path}/{output}"
    return Target(name, scope.package, spec, path, (spec.layer,), scope.local, for_build=spec.host)


def _test_name(text: str) -> str:
    name = "".join(char if char.isalnum() or char in "_.-" else "_" for char in text)
    return "_" + name if name[0] in ".-" else name

"""The targets of each package: those that it declares, and those that it has by convention."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from mcpy.errors import Error, suggest
from mcpy.graph.action import Action
from mcpy.lang import placeholders
from mcpy.manifest.layers import Item, Layer, SourceEntry
from mcpy.manifest.node import valid_name
from mcpy.manifest.settings import Settings
from mcpy.manifest.work import TargetSpec
from mcpy.plan.draft import Draft
from mcpy.plan.scope import Scope
from mcpy.resolve.package import Package

LIBRARY_KINDS = ("lib", "shared")
_FILES = {
    "bin": "bin/{}",
    "test": "bin/{}",
    "lib": "lib/lib{}.a",
    "shared": "lib/lib{}.so",
    "module": "lib/lib{}.so",
}


@dataclass(eq=False)
class Target:
    name: str
    spec: TargetSpec
    scope: Scope
    output: str
    # Its own table, then whatever the build program adds.
    layers: list[Layer]
    actions: list[Action] = field(default_factory=list)
    blocking: list[Action] = field(default_factory=list)
    # Private settings that its keys imply.
    added: list[Settings] = field(default_factory=list)
    # Why a test that was found in `tests/` cannot be built in this configuration.
    skip: str | None = None
    # It runs on the build machine, or is linked into something that does.
    for_build: bool = False

    @property
    def soname(self) -> str:
        return ".".join(filter(None, [os.path.basename(self.output), self.spec.soversion]))

    @property
    def key(self) -> str:
        return f"{self.scope.package.name}/{self.name}"

    @property
    def kind(self) -> str:
        return self.spec.kind

    @property
    def member(self) -> Member:
        return self.scope.draft.members[self.scope.package.name]

    @property
    def takes_package_sources(self) -> bool:
        return self.layers[0].sources is None


@dataclass(eq=False)
class Member:
    """A package's part in the plan."""

    scope: Scope
    layers: list[Layer]
    targets: dict[str, Target] = field(default_factory=dict)
    # What each name in the manifest stands for: several targets with `each`, none if `when` is false.
    named: dict[str, list[Target]] = field(default_factory=dict)
    actions: list[Action] = field(default_factory=list)
    has_program: bool = False
    # How to use it, if it has no manifest.
    installed: Settings | None = None

    @property
    def package(self) -> Package:
        return self.scope.package

    def libraries(self) -> list[Target]:
        return [target for target in self.targets.values() if target.kind in LIBRARY_KINDS]

    def dependency(self, name: str) -> Member | None:
        if name in self.package.dependencies or name in self.package.providers.values():
            return self.scope.draft.members[self.package.dependencies.get(name, name)]
        return None

    def own(self, name: str) -> list[Target]:
        if name not in self.named:
            problem = f"{self.package.name} has no target `{name}`"
            raise Error("manifest-invalid", problem, help=suggest(name, self.named))
        return self.named[name]

    def find(self, name: str) -> list[Target]:
        """What `target`, `dependency` or `dependency/target` stands for. What is turned off is nothing."""
        if name in self.named:
            return self.named[name]
        owner, slash, rest = name.partition("/")
        if member := self.dependency(owner):
            return member.own(rest) if slash else member.libraries()
        declared = {dependency.name for dependency in self.package.manifest.dependencies}
        if owner not in declared:
            help = suggest(name, {*self.named, *declared})
            raise Error("manifest-invalid", f"there is no target or dependency `{name}`", help=help)
        return []

    def built_file(self, name: str) -> str:
        others = [self.scope.draft.members[each] for each in self.package.needs]
        brought = [other.targets[name] for other in others if name in other.targets]
        found = brought if brought and name not in self.named else self.find(name)
        if len(found) != 1:
            raise Error(
                "manifest-invalid",
                f"`${{target.{name}}}` stands for {len(found)} files in this build",
                help="name one target, and give what uses it the target's own `when`",
            )
        return found[0].output


def declare_targets(draft: Draft) -> None:
    for package in draft.packages:
        member = draft.members[package.name] = Member(Scope(draft, package), list(package.manifest.layers))
        for spec in package.manifest.targets or [_default_target(member)]:
            if spec.kind != "test" or package is draft.packages[-1]:
                _declare(member, spec)
    _find_tests(draft.root)
    # Two packages may each have a library `core`. A dependency's then moves into a directory of its own.
    taken: set[str] = set()
    for member in reversed(draft.members.values()):
        for target in member.targets.values():
            if target.output in taken and target.kind in ("lib", "bin") and not target.spec.output:
                directory, name = os.path.split(target.output)
                target.output = f"{directory}/{member.package.name}.d/{name}"
        taken.update(target.output for target in member.targets.values())


def _default_target(member: Member) -> TargetSpec:
    mains = _sources_in(member, "src/main.*")
    return TargetSpec(member.package.name, "bin" if mains else "lib", Layer(member.package.manifest.file))


def _sources_in(member: Member, pattern: str) -> list[str]:
    packs = member.scope.draft.packs
    paths = member.scope.matches([Item(pattern, "")], needed=False)
    extensions = {path: os.path.splitext(path)[1] for path in paths}
    return [
        path for path, each in extensions.items() if any(each in p.extensions for p in packs.knowing(each))
    ]


def _declare(member: Member, spec: TargetSpec) -> None:
    at = spec.layer.at
    instances = member.named.setdefault(spec.name, [])
    for suffix, scope in member.scope.rounds(spec.each) if member.scope.holds(spec.layer.when) else ():
        name = scope.word(Item(spec.name, at)) + (f"-{suffix}" if suffix and "${" not in spec.name else "")
        try:
            valid_name(name)
        except Error as error:
            raise error.located(at) from None
        if name in member.targets:
            first = member.targets[name].spec.layer.at
            raise Error(
                "duplicate-output",
                f"two targets are named `{name}`",
                first=first,
                second=at,
                help="rename one",
            )
        output = os.path.normpath(scope.word(spec.output)) if spec.output else _FILES[spec.kind].format(name)
        if spec.output and (output.startswith((".", "/", "obj/")) or "/" not in output):
            problem = f"`{output}` is not a place for a built file"
            raise Error(
                "manifest-invalid", problem, at=spec.output.at, help='write it like "bin/NAME" or "lib/NAME"'
            )
        target = Target(
            name, spec, scope, f"{scope.draft.config.dir.path}/{output}", [spec.layer], for_build=spec.host
        )
        member.targets[name] = target
        instances.append(target)
        member.named.setdefault(name, [target])


def _find_tests(member: Member) -> None:
    candidates = _sources_in(member, "tests/*")
    listed = set(_listed_files(member)) if candidates else set()
    config, packs = member.scope.draft.config, member.scope.draft.packs
    for path in [path for path in candidates if path not in listed]:
        stem, extension = os.path.splitext(os.path.basename(path))
        sources = (SourceEntry((Item(placeholders.escape(path), path),), path),)
        declared = member.targets.get(stem)
        if declared and declared.kind == "test" and declared.takes_package_sources:
            declared.layers.insert(0, Layer(path, sources=sources))
            continue
        if member.named.get(stem) == []:
            continue
        name = "".join(
            c if c.isalnum() or c in "_.-" else "_" for c in stem + (extension if declared else "")
        )
        name = "_" + name if name[0] in ".-" else name
        _declare(member, TargetSpec(name, "test", Layer(path, sources=sources)))
        if not any(map(config.is_active, claimants := packs.knowing(extension))):
            member.targets[name].skip = f"it needs --accel {claimants[0].backend}"


def _listed_files(member: Member) -> Iterator[str]:
    """What any `sources` names, whether or not its condition holds."""
    tables = [(layer, None) for layer in member.layers] + [
        (t.layer, t.each) for t in member.package.manifest.targets
    ]
    for layer, each in tables:
        # An entry that is off may use a placeholder that this build lacks. One that is on is checked later.
        with contextlib.suppress(Error):
            for _, scope in member.scope.rounds(each):
                globs = [Item(glob.text, glob.at) for entry in layer.sources or () for glob in entry.globs]
                yield from scope.matches(globs, needed=False)

"""Listing the files that belong in a prefix, without writing anything there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mcpy.base import layout
from mcpy.build.goals import with_needs
from mcpy.configure.registry import HOST
from mcpy.install import cmake, pkg_config
from mcpy.install.binaries import PrefixBinaries
from mcpy.install.headers import Headers
from mcpy.install.modules import ModuleSources
from mcpy.install.origins import Origins
from mcpy.install.usage import Relocator
from mcpy.install.write_files import Content
from mcpy.plan.planner import Plan


@dataclass(frozen=True)
class Prefix:
    files: Mapping[Path, Content]
    # The programs and shared libraries among the files, each mapped to whether it is foreign.
    binaries: Mapping[Path, bool]
    # The paths of this machine that the prefix still needs.
    outside: list[str]
    # Pairs of different libraries that are loaded by the same name. Only the first is installed.
    rivals: list[tuple[str, str]]


def gather(plan: Plan, keys: list[str], root: Path, scratch: Path, *, bundle: bool) -> Prefix:
    """List the contents of the prefix `root`. Copies with new run paths are made in `scratch`."""
    packages, packs = (
        [plan.context.members[name].package for name in plan.context.installing],
        plan.context.packs,
    )
    origins = Origins(plan.context, root, bundle=bundle)
    binaries = PrefixBinaries(root, origins)
    binaries.add_built(_built_files(plan, keys))
    suffixes = {suffix for pack in packs.loadable() for suffix in pack.headers}
    headers = Headers(f"include/{packages[0].name}.d", suffixes, skipped=(layout.TARGET, str(root)))
    relocator = Relocator(packages[0].name, origins, headers, binaries, packs.get(HOST).link_words)
    usages = {library: relocator.usage(interface) for library, interface in plan.interfaces.items()}
    modules = ModuleSources(plan, origins, relocator)
    keys_of = {library: modules.add(library) for library in usages}

    files = {**binaries.contents(scratch), **headers.files, **relocator.files, **modules.files}
    # pkg-config has one namespace. A library whose name another package has too is known as PACKAGE-NAME.
    owners = {
        *((package.name, package) for package in packages),
        *((target.name, target.package) for target in usages),
    }
    counts = Counter(name for name, _ in owners)
    for package in packages:
        if own := {library.name: usage for library, usage in usages.items() if library.package is package}:
            is_plain = {name: counts[name] == 1 or name == package.name for name in own}
            named = {name if is_plain[name] else f"{package.name}-{name}": own[name] for name in own}
            files |= pkg_config.files(package.name, package.version, named, files)
            sets = {
                key: modules.sets[key]
                for target in usages
                if target.package is package
                for key in keys_of[target]
            }
            files |= cmake.files(package, own, sets, installed={target.key for target in usages})
    return Prefix(
        files={root / name: content for name, content in files.items()},
        binaries={root / name: foreign for name, foreign in binaries.programs_and_libraries().items()},
        outside=sorted(binaries.outside | relocator.outside),
        rivals=sorted(binaries.rivals),
    )


def _built_files(plan: Plan, keys: list[str]) -> list[str]:
    """Return the files of the targets, of what they load, and of the archives that their users link."""
    paths: list[str] = []
    for key in with_needs(plan.summary, keys):
        goal = plan.summary.goals[key]
        if goal.host:
            continue
        if key in keys or goal.kind in ("shared", "module"):
            paths += [goal.path] if goal.path else []
        # The code of a dependency's archive is inside the targets, and reads its data from there.
        if key in keys or goal.kind in ("shared", "module", "lib"):
            paths += goal.run_time_files
    paths += [library.path for interface in plan.interfaces.values() for library in interface.libraries]
    return list(dict.fromkeys(paths))

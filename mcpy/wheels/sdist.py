"""Making an sdist. That needs no compiler, so it goes by what the manifests say, and not by a plan."""

from __future__ import annotations

import gzip
import io
import os
import tarfile
from collections.abc import Iterator
from pathlib import Path

from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.base.reporting import Reporter
from mcpy.lang import globs
from mcpy.manifest import roots
from mcpy.manifest.dependencies import KINDS
from mcpy.manifest.load import Manifest, read_manifest
from mcpy.manifest.node import read_toml
from mcpy.manifest.raw_settings import Item
from mcpy.manifest.workspace import Workspaces
from mcpy.wheels import archive, linked_files, published_files, pyproject
from mcpy.wheels.archive import WrittenArchive
from mcpy.wheels.config_settings import ConfigSettings

_OUTPUTS = ("dist", "build", "wheelhouse", pyproject.SDIST_METADATA)


def build_sdist(destination: str, settings: ConfigSettings, reporter: Reporter) -> WrittenArchive:
    tool = pyproject.read_tool()
    metadata = pyproject.read_metadata(tool, reporter)
    # The vendor wheels that the package needs depend on the accel that it is later built for.
    metadata.dynamic_metadata = ["Requires-Dist"]
    walker = published_files.Walker()
    excluded = published_files.matching(tool.sdist_exclude)
    walker.skip([*_OUTPUTS, os.path.relpath(destination), *excluded])
    paths = set(walker.files(".", within=os.getcwd()))

    # Files that the wheel's build needs are taken even if git ignores them.
    named = [Item(node.of(str), node.at) for node in (*tool.include.values(), *(tool.packages or ()))]
    readme = metadata.readme and metadata.readme.file
    licence = getattr(metadata.license, "file", None)
    files = [tool.version_file, readme, licence, *(metadata.license_files or ())]
    named += [Item(str(file), pyproject.FILE) for file in files if file]
    by_manifests, dependencies = _named_by_manifests()
    for item in (*named, *by_manifests, *dependencies):
        _check_inside(item)
    paths.update(
        path for item in named if "${" not in item.text for path in walker.files(os.path.normpath(item.text))
    )

    # Package files that are left out are reported here, as a wheel made from this sdist cannot miss them.
    packages = tuple(f"{path}/" for path in published_files.packages(tool, metadata.name, ()))
    whole = (*packages, *(f"{item.text}/" for item in dependencies))
    paths |= _through_links(walker, whole, paths, [item.text for item in by_manifests], excluded, reporter)
    accounted_for = {
        *paths,
        *excluded,
        *published_files.matching(tool.exclude),
        *(item.text for item in named),
    }
    lacking = [path for path in dict.fromkeys(walker.left_out) if path.startswith(packages)]
    help = "under [tool.mcpy], name them in `include` to have them, or in `exclude`"
    reporter.report(
        published_files.left_out("sdist", [path for path in lacking if path not in accounted_for], help)
    )

    stem = pyproject.stem(metadata)
    contents = {path: (Path(path).read_bytes(), archive.mode_of(Path(path))) for path in paths}
    contents[pyproject.SDIST_METADATA] = (bytes(metadata.as_rfc822()), 0o644)
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=tarfile.PAX_FORMAT) as tar:
        for path, (data, mode) in sorted(contents.items()):
            entry = tarfile.TarInfo(f"{stem}/{path}")
            entry.size, entry.mode, entry.mtime = len(data), mode, archive.timestamp()
            tar.addfile(entry, io.BytesIO(data))
    records.write_if_changed(f"{destination}/{stem}.tar.gz", gzip.compress(buffer.getvalue(), mtime=0))
    return WrittenArchive(name=f"{stem}.tar.gz")


def _check_inside(item: Item) -> None:
    if os.path.normpath(item.text).split("/")[0] == "..":
        raise Error(
            "manifest-invalid",
            f"an sdist cannot hold {os.path.normpath(item.text)}, which is outside the project",
            at=item.at,
            help=f"link to it from inside, move {pyproject.FILE} up, or publish only wheels (build --wheel)",
        )


def _through_links(
    walker: published_files.Walker,
    whole: tuple[str, ...],
    taken: set[str],
    named: list[str],
    excluded: set[str],
    reporter: Reporter,
) -> set[str]:
    """Return the files to take from behind links that lead out of the project.

    The directories in `whole` are taken with all their files.
    """
    found: set[str] = set()
    linked: dict[str, set[str]] = {}
    for link in walker.links_out:
        if f"{link}/".startswith(whole):
            found.update(walker.files(link))
            continue
        found.update(path for top in whole if top.startswith(f"{link}/") for path in walker.files(top[:-1]))
        linked[link] = set([link] if os.path.isfile(link) else globs.find("**", link, Reads())) - excluded
    if others := set().union(*linked.values()) - found - taken:
        found |= linked_files.read_by_build(others, taken | found, named)
    lacking = [link for link, files in linked.items() if files - found - taken]
    help = "these links lead out of the project; under [tool.mcpy], name in `include` what you want of them"
    reporter.report(published_files.left_out("sdist", lacking, help))
    return found


def _named_by_manifests() -> tuple[list[Item], list[Item]]:
    """Return the paths that the manifests name, under any condition, and the dependencies' directories."""
    named, dependencies = [], []
    if (root := str(roots.find_root("."))) != os.path.realpath("."):
        named.append(Item(os.path.relpath(f"{root}/{layout.MANIFEST}"), "the workspace"))
    workspaces = Workspaces(reads := Reads())
    workspace = workspaces.at(".")
    directories = [".", *(workspace.members if workspace else ())]
    for directory in directories:
        if os.path.isfile(file := os.path.normpath(f"{directory}/{layout.MANIFEST}")):
            manifest = read_manifest(read_toml(file, reads), workspaces.of(directory))
            for item in _paths(manifest):
                named.append(
                    Item(os.path.join(directory, item.text.removeprefix("${package.dir}/")), item.at)
                )
            for dependency in manifest.dependencies:
                place = os.path.normpath(os.path.join(dependency.base, dependency.location))
                if KINDS[dependency.source].location == "directory":
                    dependencies.append(Item(place, dependency.at))
                    is_new = os.path.realpath(place) not in map(os.path.realpath, directories)
                    directories += [place] if is_new and not os.path.isabs(place) else []
    return named, dependencies


def _paths(manifest: Manifest) -> Iterator[Item]:
    yield from manifest.rule_packs
    yield from (item for action in manifest.actions for item in action.inputs)
    yield from (item for target in manifest.targets for item in target.data)
    for layer in manifest.all_layers():
        yield from (glob for entry in layer.sources or () for glob in entry.globs)
        yield from layer.lists.get("include_dirs", ())
        yield from [layer.pch] if layer.pch else []

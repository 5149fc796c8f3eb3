"""The tree of symlinks through which an editable install finds the files that a build adds to a wheel."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mcpy.base import layout, records
from mcpy.base.layout import BuildDir
from mcpy.model.request import Request
from mcpy.model.summary import Summary
from mcpy.wheels import products, pyproject


class LinkTree(NamedTuple):
    site: str
    # The top-level names in the tree, as they are imported.
    tops: list[str]
    # The packages that have files other than built modules in the tree.
    with_resources: list[str]
    # The files and directories that the tree depends on.
    read: list[str]


def make_link_tree(project: str, summary: Summary, request: Request) -> LinkTree:
    root, site = os.getcwd(), os.path.abspath(f"{BuildDir(summary.dir).state}/site")
    with layout.WorkingDirectory(project):
        built = products.gather(pyproject.read_tool(), summary, request, root)
    links = {**built.linked, **built.files}
    _sync_links(Path(site), links)
    resources = [Path(name) for name in links if name not in built.modules]
    sources = {os.path.dirname(path) for path in built.files.values()}
    return LinkTree(
        site=site,
        tops=sorted({name.partition("/")[0].partition(".")[0] for name in links}),
        with_resources=sorted({".".join(parent.parts) for path in resources for parent in path.parents}),
        read=[f"{project}/{pyproject.FILE}", *sources, *(f"{site}/{name}" for name in links)],
    )


def _sync_links(site: Path, links: Mapping[str, str]) -> None:
    """Make `site` hold exactly `links`. A correct link stays, since other processes may be using it."""
    site.mkdir(exist_ok=True)
    for path in sorted(site.rglob("*"), reverse=True):
        if path.is_symlink() and os.readlink(path) != links.get(str(path.relative_to(site))):
            path.unlink()
        elif path.is_dir() and (path.name == "__pycache__" or not any(path.iterdir())):
            records.remove(str(path))
    for name, target in links.items():
        if not (site / name).is_symlink():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).symlink_to(target)

"""A copy of a git revision under `target/`. It has an index of its own, so git's state is left alone."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from mcpy.base import layout, records
from mcpy.base.errors import Error

# These would make git work on another repository or index, as they do within a hook.
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
# The copy is whole, and its index is one file, whatever the repository's own settings.
_PLAIN = (
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
)
_SUBMODULE = "160000"


class Checkout(NamedTuple):
    """The copy mirrors absolute paths, so that a relative path leads to the same place in it."""

    base: str
    # This is the top of the working tree.
    top: str
    commit: str

    def copy_of(self, path: str) -> str:
        return f"{self.base}/tree{os.path.abspath(path)}".rstrip("/")

    def original_of(self, path: str) -> str:
        return path.removeprefix(f"{self.base}/tree")

    def is_tracked_place(self, path: str) -> bool:
        whole = os.path.abspath(path)
        return whole.startswith(f"{self.top}/") and not whole.startswith(f"{self.base}/")


def find(revision: str) -> Checkout:
    """Return the checkout for a revision of the repository that holds the working directory."""
    top = os.path.realpath(_git(".", "rev-parse", "--show-toplevel").removesuffix("\n"))
    commit = _git(top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
    return Checkout(os.path.abspath(f"{layout.shared_state()}/revision"), top, commit)


def has(checkout: Checkout, name: str) -> bool:
    """Whether the revision has a file of this name in the working directory."""
    return bool(_git(".", "ls-tree", checkout.commit, "--", name))


def update(checkout: Checkout, outside: Iterable[str]) -> None:
    """Bring the copy to its commit. It links to the `outside` directories, which the repository lacks."""
    parts = [*_parts(_Part(_git_dir(checkout.top), checkout.top, checkout.commit))]
    # git leaves the files of a submodule that has gone.
    places, record = [part.place for part in parts], f"{checkout.base}/places"
    if records.load(record) != places:
        for path in (f"{checkout.base}/tree", f"{checkout.base}/indexes"):
            records.remove(path)
        records.save(record, places)
    for part in parts:
        _check_out(checkout, part)
    for directory in sorted(outside, key=len):
        if os.path.isdir(directory) and not os.path.lexists(copy := checkout.copy_of(directory)):
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            os.symlink(directory, copy)


class _Part(NamedTuple):
    """The repository or one of its submodules, with its place in the working tree and its commit."""

    git_dir: str
    place: str
    commit: str

    def git(self, *words: str, work_tree: str = ".", env: Mapping[str, str] | None = None) -> str:
        return _git(self.git_dir, "--git-dir=.", f"--work-tree={work_tree}", *words, env=env)


def _parts(part: _Part) -> Iterator[_Part]:
    """Yield a part and its submodules, bar those that the working tree has too, and has not checked out."""
    yield part
    for line in part.git("ls-tree", "-r", "-z", "--full-tree", part.commit).split("\0"):
        description, _, path = line.partition("\t")
        if not description.startswith(_SUBMODULE):
            continue
        place, commit = f"{part.place}/{path}", description.split()[2]
        if os.path.exists(f"{place}/.git"):
            yield from _parts(_Part(_git_dir(place), place, commit))
        elif not os.path.isdir(place) or os.listdir(place):
            yield from _parts(_Part(_kept_git_dir(part, path), place, commit))


def _git_dir(directory: str) -> str:
    return _git(directory, "rev-parse", "--absolute-git-dir").removesuffix("\n")


def _kept_git_dir(part: _Part, path: str) -> str:
    """Return the repository that git keeps of a submodule which has since been removed or moved."""
    for entry in part.git("config", "-z", "--blob", f"{part.commit}:.gitmodules", "--list").split("\0"):
        found = re.fullmatch(rf"submodule\.(.+)\.path\n{re.escape(path)}", entry)
        if found and os.path.isdir(kept := f"{part.git_dir}/modules/{found[1]}"):
            return kept
    help = "check that revision out once, with `git submodule update --init`"
    raise Error("usage", f"the revision has the submodule {path}, which this clone lacks", help=help)


def _check_out(checkout: Checkout, part: _Part) -> None:
    index = f"{checkout.base}/indexes/{records.digest(part.place)[:16]}"
    for directory in (copy := checkout.copy_of(part.place), os.path.dirname(index)):
        os.makedirs(directory, exist_ok=True)
    records.remove(f"{index}.lock")  # Only a killed run can have left it.
    settings = [word for setting in _PLAIN for word in ("-c", setting)]
    reading = ["read-tree", "-u", "--reset", "--no-recurse-submodules", part.commit]
    part.git(*settings, *reading, work_tree=copy, env={"GIT_INDEX_FILE": index})


def _git(directory: str, *words: str, env: Mapping[str, str] | None = None) -> str:
    if not shutil.which("git"):
        raise Error("tool-missing", "a revision needs git, which is not on PATH", help="install git")
    kept = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    done = subprocess.run(
        ["git", "-C", directory, *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=kept | dict(env or {}),
    )
    if done.returncode:
        help = "give two built files, or a revision of this project's repository; a shallow clone may lack it"
        output = os.fsdecode(done.stderr).strip()[-2000:]
        raise Error("usage", "git cannot give that revision", git=output, help=help)
    return os.fsdecode(done.stdout)

"""A copy of a git revision under `target/`. It has an index of its own, so git's state is left alone."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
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
    _check_out(checkout, checkout.top, checkout.commit)
    for directory in sorted(outside, key=len):
        if os.path.isdir(directory) and not os.path.lexists(copy := checkout.copy_of(directory)):
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            os.symlink(directory, copy)


def _check_out(checkout: Checkout, repository: str, commit: str) -> None:
    os.makedirs(copy := checkout.copy_of(repository), exist_ok=True)
    index = f"{checkout.base}/index-{records.digest(repository)[:16]}"
    records.remove(f"{index}.lock")  # Only a killed run can have left it.
    settings = [word for setting in _PLAIN for word in ("-c", setting)]
    reading = ["read-tree", "-u", "--reset", "--no-recurse-submodules", commit]
    _git(repository, *settings, f"--work-tree={copy}", *reading, env={"GIT_INDEX_FILE": index})
    for line in _git(repository, "ls-tree", "-r", "-z", commit).split("\0"):
        description, _, name = line.partition("\t")
        if description.startswith(_SUBMODULE) and os.path.exists(f"{repository}/{name}/.git"):
            _check_out(checkout, f"{repository}/{name}", description.split()[2])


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

"""Checkouts of git dependencies. Each commit is checked out once, in the user's store, for all projects."""

from __future__ import annotations

import os
import re
import subprocess

from mcpy.base import layout
from mcpy.base.errors import Error

COMMIT = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")

# These are set while a git hook runs. They would point mcpy's git commands at the user's own repository.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
)


def checkout_dir(commit: str) -> str:
    return os.path.join(layout.home(), "git", commit)


def fetch(url: str, reference: str, commit: str | None) -> str:
    """Put `commit`, or else what `reference` names now, in the store, and return that commit."""
    import shutil
    import tempfile

    if not shutil.which("git"):
        raise Error("tool-missing", "a git dependency needs git, which is not on PATH", help="install git")
    kind, _, name = reference.partition("=")
    wanted = {"tag": f"refs/tags/{name}", "branch": f"refs/heads/{name}", "rev": name, "": "HEAD"}[kind]
    store = os.path.dirname(checkout_dir("any"))
    os.makedirs(store, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=store) as scratch:
        work = os.path.join(scratch, "checkout")
        try:
            found = _fetch_one(url, wanted, commit, work)
        except Error:
            if not commit and kind != "rev" and not _git(scratch, "ls-remote", "--", url, wanted):
                raise
            # Not every server has shallow fetches or hands out a commit by its hash, none takes a shortened
            # hash, and only a clone learns which hash function the repository uses.
            shutil.rmtree(work, ignore_errors=True)
            found = _clone(url, wanted, commit, work)
        if not os.path.isdir(checkout_dir(found)):
            _git(work, "checkout", "--quiet", "--detach", found)
            _git(work, "submodule", "update", "--quiet", "--init", "--recursive")
            shutil.rmtree(os.path.join(work, ".git"))
            try:
                os.rename(work, checkout_dir(found))
            except OSError:
                if not os.path.isdir(checkout_dir(found)):  # Otherwise another build won the race.
                    raise
    return found


def _fetch_one(url: str, wanted: str, commit: str | None, work: str) -> str:
    """Fetch just the commit that is wanted, with no history."""
    _git(os.path.dirname(work), "init", "--quiet", work)
    _git(work, "remote", "add", "--", "origin", url)
    _git(work, "fetch", "--quiet", "--depth=1", "--", "origin", commit or wanted)
    return _commit_named(work, "FETCH_HEAD")


def _clone(url: str, wanted: str, commit: str | None, work: str) -> str:
    _git(os.path.dirname(work), "clone", "--quiet", "--no-checkout", "--origin=origin", "--", url, work)
    try:
        return _commit_named(work, commit or wanted.replace("refs/heads/", "refs/remotes/origin/", 1))
    except Error:
        # A clone has only branches and tags. If the server has no such name either, its answer says so.
        _git(work, "fetch", "--quiet", "--", "origin", wanted)
        return _commit_named(work, commit or "FETCH_HEAD")


def _commit_named(work: str, name: str) -> str:
    return _git(work, "rev-parse", "--verify", "--end-of-options", name + "^{commit}")


def _git(directory: str, *words: str) -> str:
    done = subprocess.run(
        ["git", "-c", "protocol.ext.allow=never", "-c", "core.autocrlf=false", *words],
        cwd=directory,
        env={name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if done.returncode:
        raise Error(
            "fetch-failed",
            f"`git {' '.join(words)}` failed",
            git=done.stderr.strip()[-2000:],
            help="check the URL, the reference and your access; if the commit is gone, run `mcpy update`",
        )
    return done.stdout.strip()

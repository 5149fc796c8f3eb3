"""Adding parts to the store, and removing them. A part appears, and goes, whole or not at all."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from mcpy.base import layout, records
from mcpy.base.errors import Error
from mcpy.base.reporting import Reporter
from mcpy.model.toolkits import Component, Part, Recipe, label
from mcpy.platform import locks
from mcpy.toolkits.store import FORMAT, RECORD, directory_of, home, lock_file, packages

_HELP = {
    "fetch-failed": "check the version, the network and the free space, then run the command again",
    "hash-mismatch": f"restore {layout.LOCK_FILE} from version control, or trust the source: `mcpy update`",
}


def resolve(
    key: tuple[str, str, str, str], recipe: Recipe, fixed: Iterable[Component], reporter: Reporter
) -> Part:
    reporter.status("Resolving", label(key))
    with explained(f"{label(key)} could not be found"):
        client = importlib.import_module(f"mcpy.toolkits.{recipe.source}")
        components = client.resolve(recipe, fixed, lambda text: reporter.progress(f"  {text}", piped=False))
    return Part(*key, recipe.source, tuple(sorted(components)))


def install(part: Part, name: str, reporter: Reporter, builds: Mapping[str, str]) -> None:
    """Install a part, which messages call `name`. `builds` has any known conda build strings."""
    final = directory_of(part)
    with packages_held(alone=False), _locked(final, reporter), explained(f"{name} could not be installed"):
        if (final / RECORD).exists():
            return
        reporter.status("Installing", f"{name}, in {len(part.components)} components")
        with tempfile.TemporaryDirectory(prefix=f".{final.name}.part-", dir=home()) as scratch:
            fresh = Path(scratch, "root")
            client = importlib.import_module(f"mcpy.toolkits.{part.source}")
            client.install(part, fresh, final, lambda text: reporter.progress(f"  {text}"), builds)
            records.protect(str(fresh))
            size = sum(path.lstat().st_size for path in fresh.rglob("*"))
            fields = {**part._asdict(), "components": [component._asdict() for component in part.components]}
            (fresh / RECORD).write_text(
                json.dumps({"format": FORMAT, "part": fields, "size": size}, indent=1)
            )
            shutil.rmtree(final, ignore_errors=True)
            os.rename(fresh, final)
    reporter.status("Installed", f"{name}: {size / 1e6:,.0f} MB in {final}")


def remove(directory: Path, reporter: Reporter) -> None:
    with _locked(directory, reporter):
        aside = directory.with_name(f".{directory.name}.part-removed")
        os.rename(directory, aside)
        records.remove(str(aside))


@contextlib.contextmanager
def packages_held(*, alone: bool) -> Iterator[None]:
    """Hold the package cache's lock. Installs share it, and whatever deletes packages holds it `alone`."""
    packages("").mkdir(parents=True, exist_ok=True)
    with open(packages(".lock"), "a+") as lock:
        if alone:
            locks.lock_file(lock.fileno(), wait=True)
        else:
            locks.share_file(lock.fileno())
        yield


@contextlib.contextmanager
def _locked(directory: Path, reporter: Reporter) -> Iterator[None]:
    """Hold one part's lock, and clear away what a killed install of that part left."""
    home().mkdir(parents=True, exist_ok=True)
    with open(lock_file(directory), "w") as lock:
        if not locks.lock_file(lock.fileno(), wait=False):
            reporter.say(f"Waiting for another process that is installing {directory.name}")
            locks.lock_file(lock.fileno(), wait=True)
        for leftover in home().glob(f".{directory.name}.part-*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


@contextlib.contextmanager
def explained(problem: str) -> Iterator[None]:
    """Give the summary `problem`, and a help line, to any error of the pip or conda client."""
    try:
        yield
    except Error as error:
        if error.summary:  # Only the errors of the pip and conda clients lack a summary.
            raise
        raise Error(error.code, problem, **error.details, help=_HELP[error.code]) from None

"""The client that asks a worker to build a project, at little cost if the project is up to date.

The worker copies what it built to a snapshot, and leaves a *receipt*, with a stamp of each file and the value
of each variable that the build depends on. While those are unchanged, no worker starts. An editable install
has a copy of this file, in an environment that may lack mcpy, so it imports only the standard library, and
the slow modules lazily.
"""

from __future__ import annotations

import fcntl
import marshal
import os
import sys

TYPE_CHECKING = False  # An editable install imports this file whenever Python starts.
if TYPE_CHECKING:
    import subprocess
    from collections.abc import Iterable, Mapping
    from typing import Any

REBUILD = "MCPY_REBUILD"
SITE_NAMES = ("site-packages", "dist-packages")
# The working directory must not be searched: a project may have a `build.py` or a `packaging/`.
_WORKER = "import sys; sys.path[:] = filter(None, sys.path); from mcpy.worker import main; main()"
# This process holds these snapshots.
_held: set[str] = set()


class BuildError(ImportError):
    """A module could not be built. The message has the compiler's text."""


def built(job: Mapping[str, Any], env: Mapping[str, str | None], *, verbose: bool = False) -> dict[str, Any]:
    """Return the answer of `refresh_on_import.refresh` to `job`, from the receipt if that is still valid.

    The answer's snapshot stays for as long as this process lives. `env` changes the worker's environment.
    """
    receipt = read_record(job["receipt"])
    is_valid = receipt.get("job") == job and _is_valid(receipt, {**os.environ, **env})
    answer = receipt["answer"] if is_valid else None
    # Another process may build again, and remove the snapshot before this one holds it.
    while not (answer and hold(answer["snapshot"])):
        answer = _ask_worker({**job, "verbose": verbose}, env)
    return dict(answer)


def hold(snapshot: str) -> bool:
    """Keep a snapshot from being removed while this process lives. Return False if it is gone already."""
    mark = f"{snapshot}/in-use"
    if snapshot not in _held:
        try:
            descriptor = os.open(mark, os.O_RDONLY)
        except FileNotFoundError:
            return False
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        if not os.fstat(descriptor).st_nlink:
            os.close(descriptor)
            return False
        _held.add(snapshot)
    return os.path.exists(mark)


def read_record(path: str) -> dict[str, Any]:
    """Return a receipt or a snapshot's answer. It is empty if the file is missing or damaged."""
    try:
        with open(path, "rb") as file:
            return dict(marshal.loads(file.read()))
    except (OSError, ValueError, EOFError, TypeError):
        return {}


def for_environment(job: Mapping[str, Any], prefix: str, sites: list[str]) -> dict[str, Any]:
    """Return an editable install's job for the Python environment at `prefix`, which is empty if unknown."""
    import zlib

    receipt = f"{job['receipt']}-{zlib.crc32(os.fsencode(prefix)):08x}"
    return {**job, "receipt": receipt, "prefix": prefix, "sites": sites}


def _ask_worker(job: Mapping[str, Any], env: Mapping[str, str | None]) -> dict[str, Any]:
    import json
    import warnings

    try:
        answer: dict[str, Any] = json.loads(run_worker(job["python"], "import", job, env).stdout)
    except OSError as error:
        problem = f"mcpy cannot be started: {error}\nReinstall the project, or set {REBUILD}=0."
        raise BuildError(problem) from None
    except ValueError:
        problem = f"mcpy gave no answer, run by {job['python']}\n"
        problem += "If mcpy-build was removed from that environment, install it again."
        raise BuildError(problem) from None
    output = [
        f"{diagnostic['severity']}[{diagnostic['code']}]: {diagnostic['message']}"
        for diagnostic in answer["diagnostics"]
    ]
    if not answer["ok"]:
        raise BuildError("\n".join([f"the build in {job['project']} failed", *output]))
    for text in output:
        if text.startswith("warning"):
            warnings.warn(text, stacklevel=2)
        else:
            sys.stderr.write(f"{text}\n")
    return answer


def stamps(directory: str, names: Iterable[str]) -> list[tuple[int, ...]]:
    """Return a stamp for each name in `directory`. It starts with the ctime, or is empty for a missing file.

    A module may include thousands of headers, and looking each up from `/` would take twice as long.
    """
    try:
        opened = os.open(directory, os.O_PATH | os.O_DIRECTORY)
    except OSError:
        return [() for _ in names]
    found: list[tuple[int, ...]] = []
    for name in names:
        try:
            status = os.stat(name, dir_fd=opened)
        except OSError:
            found.append(())
        else:
            found.append((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))
    os.close(opened)
    return found


def sites() -> list[str]:
    """Return the directories in which this process finds distributions."""
    return [
        os.path.abspath(path) for path in sys.path if path.endswith(SITE_NAMES) or _has_distributions(path)
    ]


def _has_distributions(directory: str) -> bool:
    try:
        return any(name.endswith(".dist-info") for name in os.listdir(directory or "."))
    except OSError:
        return False


def run_worker(
    python: str, kind: str, job: Mapping[str, Any], env: Mapping[str, str | None]
) -> subprocess.CompletedProcess[str]:
    """Run a worker. Its progress and its compilers' warnings go to this process's stderr."""
    import json
    import subprocess

    # An action may import the package that is being built, and must not wait for its own build.
    changed = {**os.environ, **env, REBUILD: "0"}
    return subprocess.run(
        [python, "-X", "utf8", "-c", _WORKER, kind],
        input=json.dumps(job),
        stdout=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        env={name: value for name, value in changed.items() if value is not None},
    )


def _is_valid(receipt: Mapping[str, Any], env: Mapping[str, str | None]) -> bool:
    variables = receipt["answer"]["variables"]
    if receipt["stamps"] is None or any(env.get(name) != variables[name] for name in variables):
        return False
    return all(
        hash(tuple(stamps(directory, names))) == stamps_hash
        for directory, names, stamps_hash in receipt["stamps"]
    )

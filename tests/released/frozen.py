"""Each release has a folder here: a project with its lock, a store, and lists of what it promised.

The first also has a pack. Nothing in those folders is ever edited.
"""

import os
import shutil
from pathlib import Path

from harness import Project, output

HERE = Path(__file__).parent
RELEASES = ("0.1.0", "0.2.0")
DATA = HERE / RELEASES[0]
PINNED = ("--locked", "--offline")


def thaw(scratch, release=RELEASES[0]):
    """Copy a release's project, with the pack installed and the store filled."""
    for source in (HERE / release / "app", HERE / release / "home", DATA / "site"):
        shutil.copytree(source, scratch / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(HERE / "signatures.py", scratch / "site")
    (scratch / "witness").mkdir()
    platform = f"{os.uname().sysname.lower()}-{os.uname().machine}"
    for path in (scratch / "app/mcpy.lock", *scratch.glob("home/toolkits/*/mcpy-toolkit.json")):
        path.write_bytes(path.read_bytes().replace(b"linux-x86_64", platform.encode()))
    project = Project(scratch / "app", scratch)
    project.env.update(PYTHONPATH=str(scratch / "site"), WITNESS=str(scratch / "witness"))
    # If mcpy misses the store, it fails instead of asking an index for a toy.
    project.env["PIP_NO_INDEX"] = "1"
    return project


def printed(built):
    """What the project's program prints, by label."""
    (path,) = [each["path"] for each in built["artifacts"] if each["kind"] == "bin"]
    return dict(line.split(": ", 1) for line in output(path).splitlines())


def witnessed(project):
    """Each hook that has been called, and the members of its `ctx`."""
    return {path.name: path.read_text().splitlines() for path in (project.scratch / "witness").iterdir()}


def promised(name):
    """Return the lines of every release's NAME.txt, by the heading that they stand under."""
    found = {}
    for release in RELEASES:
        for block in (HERE / release / f"{name}.txt").read_text().split("\n\n"):
            heading, *lines = block.splitlines()
            found[heading.strip("[]")] = [*dict.fromkeys([*found.get(heading.strip("[]"), ()), *lines])]
    return found

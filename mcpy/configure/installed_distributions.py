"""Finding `${python}`, and the distributions that are installed for it."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from mcpy.machine.tools import Machine
from mcpy.packs.hook_results import Distribution

# In the C locale, Python cannot start if a .pth file names a directory that is not ASCII.
LOCALE = {"LC_ALL": "C.UTF-8"}

# `Distribution.files` would look at each file, and some distributions have ten thousand.
_ASK = """
import sys
sys.path[:] = sys.argv[2:] + [each for each in sys.path if each]
import csv, importlib.metadata, json
found = importlib.metadata.distribution(sys.argv[1])
record = found.read_text("RECORD")
files = [row[0] for row in csv.reader(record.splitlines()) if row] if record else found.files or ()
print(json.dumps([found.version, str(found.locate_file("")), list(map(str, files))]))
"""


def python_program(machine: Machine) -> str:
    active = machine.env("VIRTUAL_ENV")
    return os.path.join(active, "bin", "python") if active else sys.executable


def find_distribution(machine: Machine, name: str, sites: Sequence[str]) -> Distribution | None:
    """Return the distribution called `name`. `sites` are searched before `${python}`'s own directories."""
    program = python_program(machine)
    machine.env("PYTHONPATH")
    for directory in sites:
        machine.watch(directory)
    answer = machine.run([program, "-c", _ASK, name, *sites], check=False, env=LOCALE)
    if answer.returncode:
        return None
    version, site, files = json.loads(answer.stdout)
    machine.watch(site)
    return Distribution(name.lower(), version, Path(site), tuple(files), program)

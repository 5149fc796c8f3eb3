"""The plain compiler as the judge of an object that mcpy made in steps, or with a precompiled header."""

import shutil
import subprocess

from mcpy.base import records
from mcpy.wrapper.steps.cache import History


def record_step_seconds(project, seconds):
    """Rewrite the steps' recorded times, so that whether a probe runs does not depend on this machine."""
    for path in map(str, project.root.glob("target/.mcpy/steps/*/*.history")):
        history = History.from_plain(records.load(path))
        records.save(path, history.replace(seconds=seconds, probe_seconds=1).to_plain())


def reused_steps(project, *words):
    return [name for row in project.json("why", *words)["reused_steps"] for name in row["steps"]]


def run_plainly(project, command):
    """Return the object that a compile's command gives by itself, and what it prints."""
    plain, aside = project.scratch / "plain", project.scratch / "aside"
    shutil.rmtree(plain, ignore_errors=True)
    shutil.copytree(project.root, plain, ignore=shutil.ignore_patterns("target"), symlinks=True)
    object_file = command[command.index("-o") + 1]
    (plain / object_file).parent.mkdir(parents=True)
    # Debug information records the directory, so the compiler runs in the project's place.
    project.root.rename(aside)
    plain.rename(project.root)
    done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
    project.root.rename(plain)
    aside.rename(project.root)
    return (None if done.returncode else (plain / object_file).read_bytes()), done.stderr


def build_and_compare(project, label, *words):
    """Build, check the objects with this label against the plain compiler's, and return the reused steps."""
    project.build(*words)
    commands = project.commands(label, *words)
    assert commands
    for command in commands:
        built = (project.root / command[command.index("-o") + 1]).read_bytes()
        assert built == run_plainly(project, command)[0], command
    return reused_steps(project, *words)

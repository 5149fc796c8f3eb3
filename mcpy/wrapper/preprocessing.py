"""Get a source's preprocessed text into the job's scratch directory, at the least cost."""

import os

from mcpy.base.layout import BuildDir
from mcpy.wrapper import fingerprints, spawn, ways
from mcpy.wrapper.config import EMBEDDED, Job, WrapperConfig
from mcpy.wrapper.fingerprints import Fingerprint


def fingerprint(job: Job, config: WrapperConfig) -> Fingerprint | None:
    output = run(job, config, is_needed_first=True)
    return None if output is None else fingerprints.collect(job, BuildDir(config.build), output)


def run(job: Job, config: WrapperConfig, *, is_needed_first: bool) -> bytes | None:
    """Run the preprocessor, and return what it printed.

    Return None if it fails, and the compile will then say why. Return None too if the text is not needed
    first, and a compiler that runs as a whole will leave it behind.
    """
    reuse = job.compile.options.reuse
    assert reuse
    done = ways.preprocess(job, config) if job.compile.options.steps and reuse.keep else None
    if done and not done.status:
        for path in _leftovers(job):
            os.symlink(os.path.abspath(path), f"{job.scratch}/{os.path.basename(path)}")
        return done.output
    if reuse.keep and not is_needed_first:
        return None
    output = b""
    for words in reuse.passes:
        done = spawn.run([*map(job.fill, words)], os.environ, f"{job.scratch}/output")
        if done.status:
            return None
        output += done.output
    return output


def gather_leftovers(job: Job) -> None:
    """Move the intermediate files that the compile has left beside its object into the scratch directory."""
    for path in _leftovers(job):
        os.replace(path, f"{job.scratch}/{os.path.basename(path)}")


def _leftovers(job: Job) -> list[str]:
    options = job.compile.options
    if not options.steps and not (options.reuse and options.reuse.keep):
        return []
    directory, object = os.path.split(job.object)
    return [
        f"{directory}/{name}"
        for name in os.listdir(directory)
        if name.startswith(object + ".") and not name.endswith((".o", ".d", ".json", ".tmp", EMBEDDED))
    ]

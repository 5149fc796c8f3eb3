"""Tell, at little cost, whether a precompiled header could serve a compile."""

import os

from mcpy.base import records
from mcpy.base.reads import stamps
from mcpy.cfamily import leading_includes
from mcpy.toolkits import pch_store
from mcpy.wrapper.config import Job, PchConfig


def config_for(job: Job, wanted: int) -> PchConfig | None:
    """Return None unless the store has a header, or should get one of the first `wanted` includes."""
    texts = [name for name in os.listdir(job.scratch) if name.endswith(".ii")]
    # Only the preprocessor's text can show that a header fits.
    if len(texts) != 1 or not job.compile.options.pch:
        return None
    compile = job.compile
    leading = leading_includes.of(job.source, compile.words)
    identity = [
        job.compile.options.pch.make,
        compile.env,
        compile.inputs,
        stamps(compile.inputs),
        os.getcwd(),
    ]
    command_digest = records.digest(identity)
    directories = [
        pch_store.directory(records.digest([command_digest, leading.includes[:count]]))
        for count in range(1, len(leading.includes) + 1)
    ]
    wanted = min(wanted, len(directories))
    if not wanted and not any(map(os.path.isdir, directories)):
        return None
    return PchConfig(
        job=job,
        text_file=f"{job.scratch}/{texts[0]}",
        leading=leading.to_plain(),
        directories=directories,
        wanted=wanted,
    )

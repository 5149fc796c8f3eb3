"""Notes, in the directory $WITNESS, each hook that is called and what its `ctx` has."""

import functools
import inspect
import os
from pathlib import Path

from mcpy_toy import Toy
from signatures import members


def note(name, ctx=None):
    lines = [] if ctx is None else members(ctx)
    if hasattr(ctx, "accel"):
        lines += [f"accel.{line}" for line in members(ctx.accel)]
    Path(os.environ["WITNESS"], name).write_text("\n".join(lines))


def watched(hook):
    takes_ctx = "ctx" in inspect.signature(hook).parameters

    @functools.wraps(hook)
    def call(self, *args, **keywords):
        given = inspect.signature(hook).bind(self, *args, **keywords).arguments
        note(hook.__name__, given["ctx"] if takes_ctx else None)
        return hook(self, *args, **keywords)

    return call


class Watched(Toy):
    pass


for name, hook in inspect.getmembers(Toy, inspect.isfunction):
    if name in vars(Toy):
        setattr(Watched, name, watched(hook))

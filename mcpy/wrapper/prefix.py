"""The program that stands before a compiler's command, to run it as steps or with precompiled headers.

It is a process of its own, so that ccache can start it too when its cache has no object.
"""

import os
import sys

from mcpy.base import records
from mcpy.wrapper.config import PREFIX_VARIABLE, PchConfig, PrefixConfig


def main() -> None:
    config, command = PrefixConfig.from_plain(records.load(os.environ[PREFIX_VARIABLE])), sys.argv[1:]
    try:
        if isinstance(config.way, PchConfig):
            from mcpy.wrapper.pch import compile

            done = compile.run(config.way, command, os.environ)
            sys.stderr.buffer.write(done.output)
            status = done.status
        else:
            from mcpy.wrapper.steps import main as steps

            status = steps.run(config.way, command)
    except OSError as error:
        sys.exit(f"{error.filename or command[0]}: {error.strerror}")
    sys.stderr.flush()
    os._exit(status)

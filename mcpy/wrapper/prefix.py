"""The program that ccache starts before a compiler's command, when its cache has no object."""

import os
import sys

from mcpy.base import records
from mcpy.wrapper import ways
from mcpy.wrapper.config import PREFIX_VARIABLE, PrefixConfig


def main() -> None:
    config, command = PrefixConfig.from_plain(records.load(os.environ[PREFIX_VARIABLE])), sys.argv[1:]
    try:
        done = ways.run(config.way, command, os.environ, config.log)
    except OSError as error:
        sys.exit(f"{error.filename or command[0]}: {error.strerror}")
    sys.stderr.buffer.write(done.output)
    sys.stderr.flush()
    os._exit(done.status)

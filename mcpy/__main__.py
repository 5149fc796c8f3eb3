"""The entry point: repeat a known command line or parse a new one, and turn failures into messages."""

from __future__ import annotations

import atexit
import gc
import os
import sys

from mcpy.errors import Error, interrupted
from mcpy.run import memo, verbs
from mcpy.terminal import Terminal


def main() -> None:
    # The process is short and makes many objects that stay. Collecting or freeing them is time lost.
    gc.disable()
    terminal = Terminal()
    try:
        status = _run(sys.argv[1:], terminal)
        terminal.finish(status)
        sys.stdout.flush()
        sys.stderr.flush()
    except BrokenPipeError:
        status = 141
    atexit._run_exitfuncs()
    os._exit(status)


def _run(argv: list[str], terminal: Terminal) -> int:
    cut = argv.index("--") if "--" in argv else len(argv)
    words, passed_on = argv[:cut], argv[cut + 1 :]
    try:
        if chosen := os.environ.get("MCPY_HOME"):
            os.environ["MCPY_HOME"] = os.path.abspath(chosen)
        invocation = memo.recall_invocation(words)
        if invocation and (invocation["verb"] == "run" or not passed_on):
            return verbs.perform(invocation, passed_on, terminal)
        from mcpy.cli import commands

        return commands.dispatch(words, passed_on, terminal)
    except BrokenPipeError:
        raise
    except KeyboardInterrupt:
        failure = interrupted(2)
    except Error as error:
        failure = error
    except OSError as error:
        failure = Error(
            "io",
            f"{error.filename or 'a file'}: {error.strerror or error}",
            help="check the path, its permissions and the free space, then run the command again",
        )
    except Exception:
        import traceback

        failure = Error("internal", "this is a bug in mcpy", trace=traceback.format_exc().rstrip())
    terminal.report([failure.diagnostic()])
    return failure.status


if __name__ == "__main__":
    main()

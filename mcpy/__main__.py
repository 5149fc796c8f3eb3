"""The entry point: run the verb that the command line names, and show its result or its failure."""

import atexit
import gc
import os
import sys

from mcpy.base import layout
from mcpy.base.errors import Error, as_error
from mcpy.base.reporting import Result
from mcpy.cli import invocation, streams
from mcpy.cli.terminal import Terminal


def main() -> None:
    # A manifest's text must reach the compiler as UTF-8, whatever the locale.
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # The process is short-lived, and most of its objects live to the end, so collecting them wastes time.
    gc.disable()
    streams.reopen_closed_streams()
    try:
        status = _run_and_show(sys.argv[1:], Terminal())
    except KeyboardInterrupt as raised:  # The interrupt came while a failure was being shown.
        status = as_error(raised).status
    atexit._run_exitfuncs()
    os._exit(status)


def _run_and_show(argv: list[str], terminal: Terminal) -> int:
    try:
        return terminal.show(_run(argv, terminal))
    except (Exception, KeyboardInterrupt) as raised:
        return terminal.show_failure(as_error(raised))


def _run(argv: list[str], terminal: Terminal) -> Result:
    separator = argv.index("--") if "--" in argv else len(argv)
    words, passed_on = argv[:separator], argv[separator + 1 :]
    # Some errors come before any flag is read, and must be JSON too.
    terminal.structured = " --format json " in f" {' '.join(words)} ".replace("--format=", "--format ")
    try:
        os.getcwd()
    except FileNotFoundError:
        raise Error(
            "io", "the working directory has been deleted", help="change to one that exists"
        ) from None
    if home := os.environ.get("MCPY_HOME"):
        os.environ["MCPY_HOME"] = os.path.abspath(home)
    if directory := _target_dir(words):
        layout.choose_target(directory)
    cached = invocation.recall(words)
    if cached and (cached.verb != "build" or not passed_on):
        return cached.perform(passed_on, terminal)

    from mcpy.cli import commands

    return commands.dispatch(words, passed_on, terminal)


def _target_dir(words: list[str]) -> str:
    """Return the directory that --target-dir or its variable names. It is needed before flags are parsed.

    The variable is removed, since a program that mcpy starts may build another project.
    """
    directory = os.environ.pop("MCPY_TARGET_DIR", "")
    for before, word in zip(["", *words], words, strict=False):
        if before == "--target-dir" or word.startswith("--target-dir="):
            directory = word.removeprefix("--target-dir=")
    return directory


if __name__ == "__main__":
    main()

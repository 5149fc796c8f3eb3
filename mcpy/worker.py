"""The process in which a Python package is built, for an installer or for an import.

A build changes directory and handles signals, so it cannot run in the process that asked for it.
"""

import json
import sys

from mcpy.base.errors import as_error
from mcpy.base.reporting import Result
from mcpy.cli.terminal import Terminal
from mcpy.platform import reaper


def main() -> None:
    terminal = Terminal()
    reaper.attach()
    try:
        status = terminal.show(_work(sys.argv[1], terminal))
    except (Exception, KeyboardInterrupt) as raised:
        status = terminal.show_failure(as_error(raised))
    sys.exit(status)


def _work(kind: str, terminal: Terminal) -> Result:
    job = json.load(sys.stdin)
    if kind == "import":
        from mcpy.build_on_import.refresh_on_import import refresh

        terminal.structured = True
        return refresh(job, terminal)

    from mcpy.build_on_import.editable import build_editable, prepare_editable_metadata
    from mcpy.packs import user_code
    from mcpy.wheels.config_settings import read_settings
    from mcpy.wheels.generated_files import further_requirements
    from mcpy.wheels.sdist import build_sdist
    from mcpy.wheels.wheel import build_wheel, prepare_metadata

    settings = read_settings(job["settings"])
    terminal.quiet = "--quiet" in settings.flags
    if kind == "requires":
        with user_code.prints_to_stderr():
            return further_requirements()
    build = {
        "wheel": build_wheel,
        "wheel-metadata": prepare_metadata,
        "editable": build_editable,
        "editable-metadata": prepare_editable_metadata,
        "sdist": build_sdist,
    }[kind]
    with user_code.prints_to_stderr():  # The backend reads the file's name from stdout.
        return build(job["destination"], settings, terminal)

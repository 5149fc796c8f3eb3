"""Run one compile: `main CONFIG NAME SOURCE OBJECT COMMAND…`. ninja calls this in the command's place."""

import os
import sys

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.wrapper.config import EMBEDDED, CompileCommand, Job, WrapperConfig


def main() -> None:
    config_file, name, source, object, *command = sys.argv[1:]
    config = WrapperConfig.from_plain(records.load(config_file))
    try:
        plain = config.compiles.get(name)
        job = (
            Job(compile=CompileCommand.from_plain(plain), source=source, object=object, began=0)
            if plain
            else None
        )
        if not job or job.command != command:  # Two commands can have one name.
            os.execvp(command[0], command)
        _remove_directory(job.scratch)
        for left in (job.fill(job.compile.depfile), object + EMBEDDED):  # A failed compile leaves these.
            records.remove(left)
        os.mkdir(job.scratch)
        try:
            status = _make(job.replace(began=os.stat(job.scratch).st_ctime_ns), config)
        finally:
            _remove_directory(job.scratch)
    except OSError as error:
        sys.exit(f"{error.filename or object}: {error.strerror}")
    os._exit(status)


def _remove_directory(directory: str) -> None:
    """Remove a directory by hand, since it is nearly always flat and `shutil` is slow to load."""
    if os.path.isdir(directory):
        for name in os.listdir(directory):
            records.remove(f"{directory}/{name}")
        os.rmdir(directory)


def _make(job: Job, config: WrapperConfig) -> int:
    """Make the object, and return the exit status.

    Each kind of compile imports only its own code, since a small compile takes little longer than the
    imports.
    """
    if job.compile.options.interface:
        from mcpy.wrapper import module_compile

        return module_compile.make(job, job.compile.options.interface, BuildDir(config.build))

    from mcpy.wrapper import skip

    return skip.make(job, config)

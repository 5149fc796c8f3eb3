"""One compile: `main ORDERS NAME SOURCE OBJECT COMMAND…`. ninja calls this in the command's place."""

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
        _empty(job.scratch)
        for left in (job.fill(job.compile.depfile), object + EMBEDDED):  # By a compile that failed.
            records.remove(left)
        os.mkdir(job.scratch)
        try:
            status = _make(job.replace(began=os.stat(job.scratch).st_ctime_ns), config)
        finally:
            _empty(job.scratch)
    except OSError as error:
        sys.exit(f"{error.filename or object}: {error.strerror}")
    os._exit(status)


def _empty(directory: str) -> None:
    """Remove it. It is nearly always flat, and `shutil` takes long to load."""
    if os.path.isdir(directory):
        for name in os.listdir(directory):
            records.remove(f"{directory}/{name}")
        os.rmdir(directory)


def _make(job: Job, config: WrapperConfig) -> int:
    """Each kind loads only its own code, since small compiles take little longer than that does."""
    if job.compile.options.interface:
        from mcpy.wrapper import module_compile

        return module_compile.make(job, job.compile.options.interface, BuildDir(config.build))

    from mcpy.wrapper import skip

    return skip.make(job, config)

"""Run one declared action for ninja: `step.py STAMP DEPFILE FATAL OUTPUT… -- COMMAND…`.

The action starts with none of its outputs present, as in a clean build. An output that comes out the same
keeps its old time, so that its readers do not run again. FATAL is a tab-separated list of texts: the action
fails if it prints any. This file imports nothing from mcpy.
"""

import os
import sys

# This starts each of ninja's own progress lines, to set them apart from what commands print.
STATUS_MARK = "\x01mcpy "
_SIGPIPE = 13


def main(words: list[str]) -> int:
    separator = words.index("--")
    (stamp, depfile, fatal, *outputs), command = words[:separator], words[separator + 1 :]
    promised = [*outputs, *filter(None, [depfile])]
    _remove(stamp)
    for path in promised:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    kept = {path: f"{stamp}.{index}" for index, path in enumerate(outputs) if os.path.isfile(path)}
    for path, aside in kept.items():
        os.replace(path, aside)
    for path in promised:
        _remove(path)

    status, output = _run(command, watched=bool(fatal))
    if status:
        print(
            f"{command[0]} " + (f"exited with {status}" if status > 0 else f"was ended by signal {-status}")
        )
    elif fatal and any(text in output for text in fatal.split("\t")):
        print(f"{command[0]} only warned of that, but its result would not work")
        status = 1
    elif missing := [path for path in outputs if not os.path.exists(path)]:
        print(f"{command[0]} succeeded, but did not write {', '.join(missing)}")
        status = 1
    else:
        if depfile and not os.path.exists(depfile):
            print(f"warning: {command[0]} wrote no {depfile}, so only its declared inputs are tracked")
        for path in outputs:
            if path in kept and _same(path, kept[path]):
                os.replace(kept[path], path)
            elif not os.path.islink(path) and os.stat(path).st_nlink == 1:  # A link may be a user's file.
                os.utime(path)
        open(stamp, "w").close()
    for aside in kept.values():
        _remove(aside)
    return 1 if status else 0


def _run(command: list[str], *, watched: bool) -> tuple[int, str]:
    # A ninja that the action runs would otherwise print lines that pass for the outer one's.
    if os.environ.get("NINJA_STATUS", "").startswith(STATUS_MARK):
        del os.environ["NINJA_STATUS"]
    if not watched:
        child = os.posix_spawnp(command[0], command, os.environ, setsigdef=[_SIGPIPE])
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), ""
    import subprocess

    # The descriptors may be make's job server.
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, close_fds=False)
    sys.stdout.buffer.write(done.stdout)
    return done.returncode, os.fsdecode(done.stdout)


def _same(new: str, old: str) -> bool:
    new_stat, old_stat = os.lstat(new), os.lstat(old)
    if os.path.islink(new) or (new_stat.st_mode, new_stat.st_size) != (old_stat.st_mode, old_stat.st_size):
        return False
    with open(new, "rb") as first, open(old, "rb") as second:
        return all(block == second.read(1 << 20) for block in iter(lambda: first.read(1 << 20), b""))


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")

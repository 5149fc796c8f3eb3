"""Run a foreign build: `rebuild.py BUILD SOURCE MARK DEPFILE NINJA TARGET…`.

That build notices only files that are newer than their objects. So it starts clean if a file has changed and
is older, or if a new file may hide one that it read. DEPFILE gets all the files that it read, in its tree or
not. MARK gets a digest of the text files that it generated, for the compiles that may include them.
"""

import contextlib
import hashlib
import json
import os
import subprocess
import sys

# These start the names of the files that ninja, CMake and this script keep for themselves.
_RECORDS = (".ninja", "build.ninja", "CMakeCache.txt", "mcpy")


def main(build: str, source: str, mark: str, depfile: str, program: str, *targets: str) -> int:
    ninja, record = [program, "-C", build], os.path.join(build, "mcpy-read.json")
    last, tree = os.path.join(build, "mcpy-last-build"), _files_under(source, build)
    open(last + ".next", "w").close()
    if os.path.exists(last) and _needs_clean_build(record, tree, os.stat(last).st_mtime_ns):
        _output_lines([*ninja, "-t", "clean"])
    _output_lines([*ninja, "-t", "cleandead"])
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "")
    command = [*ninja, *(["-j", jobs] if jobs else []), *targets]
    # The open descriptors may be make's job server.
    done = subprocess.run(command, stdout=subprocess.PIPE, close_fds=False)
    read = _files_read(ninja, targets, build)
    with open(record + ".next", "w") as file:
        json.dump([read, {path: _identity(path) for path in (*read, *tree)}], file)
    os.replace(record + ".next", record)
    os.replace(last + ".next", last)
    with open(depfile, "w", errors="surrogateescape") as file:
        file.write(f"output: {' '.join(read)}\n")
    if done.returncode:
        sys.stdout.buffer.write(done.stdout)
    else:
        with open(mark, "w") as file:
            file.write(_digest_of_texts(build))
    return done.returncode


def _needs_clean_build(record: str, tree: list[str], since: int) -> bool:
    """Whether ninja would trust something that a clean build would make otherwise."""
    try:
        with open(record) as file:
            read, known = json.load(file)
    except (OSError, ValueError):
        return True
    for path, before in known.items():
        # Redirecting a link or renaming a directory changes which file a path names, but none of its times.
        if (now := _identity(path)) and now[1] <= since and (since < now[2] or now != before):
            return True
    new = set(tree).difference(known)
    return not set(map(os.path.basename, new)).isdisjoint(map(os.path.basename, read))


def _identity(path: str) -> list[int]:
    """Return the file's inode, modification time and change time, or [] if it is missing."""
    try:
        found = os.stat(path)
    except OSError:
        return []
    return [found.st_ino, found.st_mtime_ns, found.st_ctime_ns]


def _files_under(source: str, build: str) -> list[str]:
    files = []
    for directory, inner, names in os.walk(source) if source else ():
        # The tree may hold the build directory.
        inner[:] = [name for name in inner if name != ".git" and not build.startswith(f"{directory}/{name}/")]
        files += [os.path.join(directory, name) for name in names]
    return files


def _digest_of_texts(build: str) -> str:
    digest = hashlib.sha256()
    for directory, inner, names in os.walk(build):
        inner[:] = sorted(name for name in inner if name not in ("CMakeFiles", ".cmake"))
        for path in sorted(os.path.join(directory, name) for name in names if not name.startswith(_RECORDS)):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                if b"\0" not in (start := file.read(4096)):
                    digest.update(os.fsencode(path) + start + file.read())
    return digest.hexdigest()


def _files_read(ninja: list[str], targets: tuple[str, ...], build: str) -> list[str]:
    """Return the headers that compilers reported and the project's declared inputs, less what it made."""
    names = {line[4:] for line in _output_lines([*ninja, "-t", "deps"]) if line.startswith("    ")}
    for line in _output_lines([*ninja, "-t", "inputs", *targets]):
        names.add(line[1:-1].replace("'\\''", "'") if line.startswith("'") else line)
    paths = {os.path.normpath(os.path.join(build, name)) for name in names}
    return sorted(
        path for path in paths if not path.startswith(os.path.dirname(build) + "/") and os.path.isfile(path)
    )


def _output_lines(command: list[str]) -> list[str]:
    return os.fsdecode(subprocess.run(command, stdout=subprocess.PIPE).stdout).split("\n")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

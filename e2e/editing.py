"""What the seeded tests share. MCPY_EDIT_STEPS and MCPY_EDIT_SEED make a longer or a different run."""

import fcntl
import os
import random
import shutil
import signal
import subprocess

import ninja

STEPS = int(os.environ.get("MCPY_EDIT_STEPS", "8"))
NINJA = os.path.join(ninja.BIN_DIR, "ninja")


def seeded(seed):
    return random.Random(int(os.environ.get("MCPY_EDIT_SEED", seed)))


class Editor:
    """Each edit is a method. A subclass has `change`, which edits some source."""

    def __init__(self, project, seed, flags):
        self.project, self.flags = project, flags
        self.random = seeded(seed)

    def pick(self, *patterns):
        root = self.project.root
        paths = sorted(path for pattern in patterns for path in root.glob(pattern) if path.is_file())
        paths = [path for path in paths if path.name != "keep.c"]
        return self.random.choice(paths) if paths else None

    def lose(self):
        if path := self.pick("target/**/*"):
            path.unlink()

    def damage(self):
        if path := self.pick("target/**/*"):
            before = path.stat()
            path.write_bytes(bytes(before.st_size))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def kill(self):
        self.change()
        process = self.project.start("build", *self.flags.values(), start_new_session=True)
        for _ in range(self.random.randrange(4)):
            process.stderr.readline()
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        for path in self.project.root.glob("target/[!.]*/.mcpy/lock"):
            with open(path, "a") as lock:
                fcntl.lockf(lock, fcntl.LOCK_EX)  # ninja holds it until its jobs have stopped.

    def built(self):
        return self._files(self.project.build(*self.flags.values()))

    def built_by_ninja_alone(self):
        """With none of what mcpy does to skip a compile, which could otherwise spoil both sides alike."""
        answer = self.project.json("plan", *self.flags.values())
        command = [NINJA, "-f", f"{answer['build_dir']}/build.ninja"]
        subprocess.run(command, cwd=self.project.root, env=self.project.env, check=True, capture_output=True)
        return self._files(answer)

    def _files(self, answer):
        root = self.project.root / answer["build_dir"]
        files = [
            path for part in ("bin", "lib", "gen") for path in (root / part).rglob("*") if path.is_file()
        ]
        # An archiver that is killed leaves its temporary file, which nothing reads.
        files = [path for path in (*files, *root.rglob("*.o")) if not path.match("lib/st??????")]
        return {path: path.read_bytes() for path in files}


def follow(editor, edits, *, alone=True):
    """Make random edits, and after each compare the build with one from nothing. `alone` is without mcpy."""
    project, done = editor.project, []
    target, aside = project.root / "target", project.root / ".target"
    for _ in range(STEPS):
        done.append(editor.random.choices(edits.split(), k=editor.random.choice([1, 1, 2, 3])))
        for edit in done[-1]:
            getattr(editor, edit)()
        incremental = editor.built()
        # The clean build has the same path, which debug information records.
        target.rename(aside)
        clean = editor.built_by_ninja_alone() if alone else editor.built()
        shutil.rmtree(target)
        aside.rename(target)
        different = [path for path in {*incremental, *clean} if incremental.get(path) != clean.get(path)]
        assert len(clean) > 4 and not different, (len(done), done[-3:])
        assert project.ran(*editor.flags.values()) == [], (len(done), done[-3:], project.mcpy("why").stdout)

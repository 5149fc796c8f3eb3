"""A user's files lie wherever mcpy works. After each of a seeded sequence of verbs, all are as they were."""

import os
import threading

import pytest
from channel import Channel
from editing import STEPS, seeded
from harness import PACKAGE, prints

MANIFEST = PACKAGE + '[dependencies]\none = "1"\n[targets.app]\nkind = "bin"\ndata = ["res/*"]\n'
# With `@` for the prefix.
VERBS = (
    *("build", "build --release", "run", "check", "test", "plan", "fetch", "update"),
    *("clean", "clean", "clean -p app", "toolkit gc", "toolkit gc --days 0", "toolkit remove libraries"),
    *("install --prefix @", "install --prefix @", "install --bundle --prefix @"),
)


class User:
    """Puts files and links beside what mcpy has made, or where it was."""

    def __init__(self, project, random):
        self.project, self.random, self.files = project, random, {}
        self.tops = [project.root, project.scratch / "home", project.scratch / "prefix"]
        self.seen = set(self.tops)

    def look(self):
        for top in self.tops:
            self.seen.update(path for path in top.rglob("*") if not self._is_private(path))

    def _is_private(self, path):
        """The manual gives mcpy its reserved directories, and each entry of the store, whole."""
        parts = path.relative_to(self.project.scratch).parts
        is_reserved = not {".mcpy", "obj", "gen", "foreign"}.isdisjoint(parts)
        return is_reserved or (parts[0] == "home" and len(parts) > 3)

    def plant(self):
        near = self.random.choice(sorted(self.seen))
        names = [near.name, f"{near.name}.bak", f".{near.name}", "notes.txt", f"{near.name}-mine/a.txt"]
        path = near.parent / self.random.choice(names)
        if os.path.lexists(path) or any(parent.is_file() or parent.is_symlink() for parent in path.parents):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.random.random() < 0.3:
            path.symlink_to(path := self.project.scratch / f"elsewhere-{len(self.files)}")
        path.write_text(text := f"// The user's, number {len(self.files)}.\n")
        os.utime(path, (1e9, 1e9))
        self.files[path] = text

    def lost(self):
        return [path for path, text in self.files.items() if not path.is_file() or path.read_text() != text]


@pytest.mark.slow
def test_no_verb_deletes_or_changes_a_file_of_the_users(project):
    project.write({"mcpy.toml": MANIFEST, "src/main.cpp": prints("one()", "#include <one.h>"), "res/a": ""})
    random, prefix = seeded(0), str(project.scratch / "prefix")
    user, done = User(project, random), []
    with Channel(project.scratch / "channel") as channel:
        channel.library("one", "1.0", 1)
        threading.Thread(target=channel.serve_forever, daemon=True).start()
        project.env["CONDA_CHANNEL_ALIAS"] = f"http://127.0.0.1:{channel.server_port}"
        project.mcpy("install", "--prefix", prefix)
        for _ in range(2 * STEPS):
            user.look()
            for _ in range(4):
                user.plant()
            done.append(random.choice(VERBS))
            process = project.start(*done[-1].replace("@", prefix).split())
            said = process.communicate()[1]
            assert process.returncode in (0, 1) and not user.lost(), (done[-3:], said)
            # A refusal may have a file of the user's as its cause. With those gone, the verbs work again.
            if process.returncode and random.random() < 0.5:
                for path in user.files:
                    path.unlink()
                user.files.clear()
        channel.shutdown()

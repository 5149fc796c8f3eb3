"""strace says which of a project's files a compiler opened, or sought and missed. Each of them is watched."""

import os
import re
import subprocess

import pytest
from editing import Editor, follow
from harness import CCACHE, PACKAGE, needs

NAMES = ("a.h", "sub/b.h", "sub/deep/c.h", "d.inc", "e;f.h")
# The ways to name a header. Each header has a copy in `last`, so that none of them fails.
INCLUDES = (
    '#include "{name}"',
    "#include <{name}>",
    '#include "./{name}"',
    '#include "../last/{name}"',
    '#define NAME{n} "{name}"\n#include NAME{n}',
    '#  /* Remark */ include \\\n"{name}"',
)
# The ways to test for one that may be nowhere.
TESTS = (
    '#if __has_include("{name}")',
    "#if __has_include ( <{name}> )",
    '#if __has_include("../{name}")',
    '#define NAME{n} "{name}"\n#if __has_include(NAME{n})',
    '#define HAS{n}(x) __has_include(x)\n#if HAS{n}("{name}")',
    "#define HAS{n} __has_include(<{name}>)\n#if HAS{n}",
    "#if __has_include(GIVEN)",
)
OPTIONAL = ("x.h", "sub/y.h", "new/z.h")
MANIFEST = """[build]
include_dirs = ["first", "linked", "absent", "last"]
defines = ['GIVEN="sub/given.h"']
cflags = ["-iquote", "quoted", "-idirafter", "after"]
"""


class LookupEditor(Editor):
    def __init__(self, project, seed):
        super().__init__(project, seed, {"profile": "--profile=dev"})
        self.count = 0
        project.write({"mcpy.toml": PACKAGE + MANIFEST, "first/sub/kept": "", "../vendor/include/kept": ""})
        (project.root / "linked").symlink_to("../vendor/include")
        for name in (*(f"last/{name}" for name in NAMES), *(f"src/{n}.c" for n in range(4))):
            self.save(name)

    def text(self, lines):
        """It has a variable of its own for being read, and one for each test that succeeds."""
        self.count += 1
        parts = [f"#ifndef SEEN{self.count}\n#define SEEN{self.count}", self.variable()]
        for _ in range(lines):
            if self.random.random() < 0.5:
                parts.append(
                    self.random.choice(INCLUDES).format(name=self.random.choice(NAMES), n=self.count)
                )
            else:
                test = self.random.choice(TESTS).format(name=self.random.choice(OPTIONAL), n=self.count)
                parts += [test, self.variable(), "#endif"]
            self.count += 1
        return "\n".join([*parts, "#endif\n"])

    def variable(self):
        self.count += 1
        return f"__attribute__((used)) static int v{self.count} = {self.count};"

    def save(self, name):
        self.project.write({name: self.text(5 if name.endswith(".c") else self.random.randrange(2))})
        if self.random.random() < 0.25:
            self.project.backdate(name)

    def traced(self, *, found):
        """One of the files around the project that a compile opened, or one that it missed."""
        command = self.random.choice(self.project.commands("cc ", *self.flags.values()))
        words = [word for word in command[: command.index("-MF")] if word != "-MD"]
        source, log = next(word for word in command if word.endswith(".c")), self.project.scratch / "trace"
        tracing = ["strace", "-f", "-qq", "-e", "trace=%file", "-o", log, *words, "-E", source]
        subprocess.run(tracing, cwd=self.project.root, check=True, capture_output=True)
        calls = re.findall(r'"([^/"][^"]*\.(?:h|inc))", .* = (-?)\d', log.read_text())
        names = {name for name, failed in calls if bool(failed) != found}
        # A directory can be made only where no `..` depends on it, and the system's own headers stay.
        names = {name for name in names if ".." not in name or self.exists(name.rpartition("..")[0])}
        names = sorted(name for name in names if re.search(r"\b([a-fxyz]|given)\.\w+$", name))
        return self.random.choice(names) if names else None

    def exists(self, name):
        return (self.project.root / name).exists()

    def change(self):
        self.save(self.traced(found=True) or "src/0.c")

    def appear(self):
        if name := self.traced(found=False):
            self.save(name)

    def vanish(self):
        name = self.traced(found=True)
        if name and "/last/" not in os.path.realpath(self.project.root / name):
            (self.project.root / name).unlink()

    def rewrite(self):
        self.save(f"src/{self.random.randrange(4)}.c")

    def compiler(self):
        self.project.env["CC"] = self.random.choice(["gcc", "clang-19"])

    def profile(self):
        self.flags["profile"] = "--profile=" + self.random.choice(["dev", "release"])


@needs("strace", "clang-19")
@pytest.mark.parametrize("launcher", ["none", pytest.param("", marks=CCACHE, id="ccache")])
def test_what_a_compiler_opened_or_missed_is_watched(project, farm, launcher):
    project.env["MCPY_LAUNCHER"] = launcher
    edits = "change appear appear appear vanish vanish rewrite compiler profile"
    follow(LookupEditor(project, len(launcher)), edits)

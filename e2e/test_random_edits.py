"""After each of a seeded sequence of edits, the incremental build equals a clean one, byte for byte."""

import os
import re

import pytest
from editing import Editor, follow
from harness import CCACHE, needs

HEADERS = ("a.h", "b.h", "sub/c.h")
INCLUDES = "".join(f'#include "{name}"\n' for name in (*HEADERS, "made.h"))
MANIFEST = """
[package]
name = "app"
standard = "c++20"
[profile.lines]
inherits = "release"
cuda.flags = ["-lineinfo"]
[features]
extra = []
[build]
include_dirs = ["early", "late"]
defines = [
    "FLAG={flag}", "IDLE={idle}", "PACKING={packing}",
    {{ value = "EXTRA=5", when = 'feature = "extra"' }},
]
[targets.core]
kind = "lib"
whole_archive = true
[targets.plain]
kind = "lib"
whole_archive = true
sources = ["plain/*.c"]
[targets.loaded]
kind = "shared"
sources = ["loaded/*.cpp"]
[targets.app]
kind = "bin"
sources = ["app/*.c"]
[actions.made]
role = "source"
inputs = ["data/made.txt"]
outputs = ["${{gen}}/made.h"]
targets = ["core", "app"]
command = ["cp", "${{inputs}}", "${{outputs}}"]
"""
MAIN = """#include "program.h"
extern int table[], loaded();
int main(void) { return PROGRAM + *table + loaded(); }
"""
LOADED = """// Remark
#include <source_location>
extern "C" {{
#pragma pack(PACKING)
struct Packed {{ char a; int b; }} packed[2];
int table[{size}];
int loaded() {{ /* Remark */ return {value}; }}
}}
"""
PLACES = ("std::source_location::current().line()", "std::source_location::current().column()")


class SourceEditor(Editor):
    def __init__(self, project, seed):
        super().__init__(
            project, seed, {"accel": "--no-accel", "features": "--features=", "profile": "--profile=dev"}
        )
        self.history = []
        for name in (
            "src/keep.c",
            "src/one.c",
            "src/k.cu",
            "plain/keep.c",
            "plain/one.c",
            "app/main.c",
            "loaded/keep.cpp",
            "data/made.txt",
            "mcpy.toml",
            "build.py",
        ):
            self.save(name)
        for name in HEADERS:
            self.save(f"late/{name}")

    def text(self, name):
        value, stem = self.random.randrange(10, 99), os.path.basename(name).partition(".")[0]
        if name == "mcpy.toml":
            return MANIFEST.format(flag=value % 2, idle=value, packing=1 + value % 3 // 2)
        if name == "build.py":
            return f"def build(ctx):\n    ctx.write('program.h', '#define PROGRAM {value}')\n"
        if name.endswith(".cu"):
            check = "assert(*out);" if value % 2 else ""
            kernel = f"__global__ void kernel(int* out) {{ {check} /* Remark */ *out = b + {value}; }}"
            return f'#include <assert.h>\n#include "b.h"\n// Remark\n{kernel}\n'
        if name.endswith(".cpp"):
            return LOADED.format(size=value % 2 + 1, value=self.random.choice([value, *PLACES]))
        if not name.endswith(".c"):
            code = f"static inline int in_{stem}(void) {{ return {self.random.choice([1, 1, '__LINE__'])}; }}"
            return f"// Remark\n#define {stem} {value}\n/* Remark */ {code} // Remark\n"
        head = "// Remark\n#include <assert.h>\n#ifndef EXTRA\n#define EXTRA 0\n#endif\n"
        head += INCLUDES if value % 3 else ""
        body = f"{{ a, b, c, made, EXTRA, {value} }}" if value % 3 else f"{{ FLAG, {value} }}"
        if name.startswith("plain/"):  # It waits for no generator, so it is standalone.
            head = head.replace('#include "made.h"', "#define made 0")
        result = self.random.choice(["n", "__LINE__", "in_a()" if value % 3 else "n"])
        code = f"__attribute__((used)) static int f(int n) {{ assert(n); /* Remark */ return {result}; }}"
        main = MAIN if stem == "main" else ""
        return f"{head}__attribute__((used)) static int values[] = {body};\n{code}\n{main}"

    def save(self, name, text=None):
        self.history.append((name, text or self.text(name)))
        self.project.write(dict(self.history[-1:]))
        if self.random.random() < 0.25:
            self.project.backdate(name)

    def change(self):
        path = self.pick("src/**/*", "plain/*", "app/*", "loaded/*", "early/**/*", "late/**/*", "data/*")
        self.save(str(path.relative_to(self.project.root)))

    def _rewrite(self, edit):
        path = self.pick("src/**/*", "plain/*", "app/*", "loaded/*", "early/**/*", "late/**/*", "data/*")
        self.save(str(path.relative_to(self.project.root)), edit(path.read_text()))

    def touch(self):
        self._rewrite(lambda text: text)

    def reword(self):
        endings = ["", "", "s", "ed"]
        self._rewrite(
            lambda text: re.sub(r"Remark\w*", lambda _: "Remark" + self.random.choice(endings), text)
        )

    def shift(self):
        self._rewrite(lambda text: "//\n" * self.random.choice([1, 12]) + text)

    def declare(self):
        self._rewrite(lambda text: f"{text}int unused{self.random.randrange(9)}(void);\n")

    def profile(self):
        self.flags["profile"] = "--profile=" + self.random.choice(["dev", "release", "lines"])

    def restore(self):
        self.save(*self.random.choice(self.history))

    def add(self):
        self.save(f"{self.random.choice(['src', 'src/deep', 'plain'])}/new{self.random.randrange(3)}.c")

    def delete(self):
        if path := self.pick("src/**/*.[ch]", "plain/*", "early/**/*.h"):
            path.unlink()

    def rename(self):
        if path := self.pick("src/**/*.c"):
            path.rename(self.project.root / f"src/new{self.random.randrange(3)}.c")

    def hide(self):
        directory = self.random.choice(["early", "src", "src/deep", "plain"])
        self.save(f"{directory}/{self.random.choice(HEADERS)}")

    def flag(self):
        self.save("mcpy.toml")

    def program(self):
        self.save("build.py")

    def variable(self):
        self.project.env["CFLAGS"] = self.random.choice(["", "-O1", "-fno-common -O2"])

    def compiler(self):
        family = self.random.choice([("gcc", "g++"), ("gcc", "g++"), ("clang-19", "clang++-19")])
        self.project.env.update(zip(("CC", "CXX"), family, strict=True))

    def feature(self):
        self.flags["features"] = self.random.choice(["--features=", "--features=extra"])

    def accel(self):
        self.flags["accel"] = self.random.choice(["--accel=cuda+sm_80", *["--no-accel"] * 5])

    def fail(self):
        self.change()
        self.project.write({"src/broken.c": "broken"}).mcpy("build", "-k", *self.flags.values(), status=1)
        (self.project.root / "src/broken.c").unlink()
        self.restore()

    def build_part(self):
        self.change()
        self.project.build(self.random.choice(["core", "plain"]), *self.flags.values())


EDITS = """change restore add delete rename hide flag program variable compiler feature accel
lose damage kill fail build_part touch reword reword shift shift declare flag profile"""


@pytest.mark.slow
@needs("clang++-19")
@pytest.mark.parametrize("launcher", ["none", pytest.param("ccache", marks=CCACHE), "sccache"])
def test_incremental_builds_equal_clean_ones(project, farm, launcher):
    # A ccache that is chosen, and not just found, may give debug information from an earlier compile.
    project.env["MCPY_LAUNCHER"] = "" if launcher == "ccache" else launcher
    # sccache runs a device compiler's steps its own way, which gives other bytes.
    follow(SourceEditor(project, len(launcher)), EDITS, alone=launcher != "sccache")

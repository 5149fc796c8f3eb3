"""Fortran sources in random forms, under random flags. FC chooses the gfortran that they are judged by.

MCPY_EDIT_STEPS and MCPY_EDIT_SEED make a longer or a different run.
"""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
from editing import STEPS, Editor, follow
from fortran_layouts import FLAGS, Layout
from harness import FORTRAN, PACKAGE, output

from mcpy.base import depfiles
from mcpy_rules.fortran import scan

pytestmark = FORTRAN

FC = os.environ.get("FC", "gfortran")
OUTSIDE = ("m0", "m1", "m2", "only", "use", "intrinsic", "procedures")
USES = ("use {}", "use :: {}", "use, non_intrinsic :: {}", "use {}, only:", "use {}, w{} => v")
# Each has something of a `use`, of a `module` or of an `include`, and is none.
DECOYS = (
    "use_absent = 1",
    "useabsent = 2; moduleabsent = 3",
    "print *, 'a; use absent; b'",
    'print *, "it\'s; use absent ! &"',
    "print *, 'a'';use absent;'",
    "print *, 'C:\\', ';use absent;'",
    "print *, \"include 'absent'\"",
    "includeabsent = 4",
)
PARENT = "module parent\ninterface\nmodule subroutine s\nend subroutine\nend interface\nend\n"


def make_outside(directory, texts):
    """Module files, with no source that a build could find."""
    directory.mkdir(parents=True, exist_ok=True)
    output(FC, "-fsyntax-only", "-ffree-form", "-x", "f95", "-", input="".join(texts), cwd=directory)


class Sample:
    """One source, with the files that it includes."""

    def __init__(self, chance):
        self.chance, self.files = chance, {}
        self.flags = chance.sample(FLAGS, chance.randrange(4))
        self.name = "src/s" + chance.choice([".f", ".F", ".for", ".fpp", ".FTN", ".f90", ".F90", ".f08"])
        is_fixed = not self.name[-1].isdigit()
        if chance.random() < 0.2:
            is_fixed = not is_fixed
            self.flags.append("-ffixed-form" if is_fixed else "-ffree-form")
        self.is_preprocessed = self.name[6].isupper() or self.name.endswith(".fpp")
        self.flags += chance.choice([["-Iinc"], ["-I", "inc"], ["--include-directory=inc"], ["@flags"]])
        self.layout = Layout(chance, is_fixed, any("fixed-line" in flag for flag in self.flags))
        self.marks = ["", "", "!$", *(["c$", "*$"] if is_fixed else [])]
        self.marks += (
            ["D"] if is_fixed and any(flag.startswith(("-fd-", "-fdec")) for flag in self.flags) else []
        )
        units = [self.module, self.program, self.submodule]
        self.files[self.name] = self.layout.file(
            [line for unit in chance.sample(units, chance.randint(1, 3)) for line in unit()]
        )

    def say(self, *texts):
        return [line for text in texts for line in self.layout.statement(text)]

    def uses(self, depth=0):
        lines = []
        for _ in range(self.chance.randrange(4)):
            kind, mark = self.chance.random(), self.chance.choice(self.marks)
            if kind < 0.35 and depth < 2:
                name = f"{self.chance.choice(['i', 'i é', 'sub/i'])}{self.chance.randrange(10**6)}.inc"
                self.files[f"{self.chance.choice(['src', 'inc'])}/{name}"] = self.layout.file(
                    self.uses(depth + 1)
                )
                if self.is_preprocessed and not depth and kind < 0.1:
                    lines.append(f'#include "{name}"')
                elif "-fdec-include" in self.flags:
                    lines += self.layout.statement(f"include '{name}'")
                else:
                    lines += self.layout.include(name, mark.strip("D"))
            else:
                names = self.chance.choices(OUTSIDE, k=self.chance.choice([1, 1, 2]))
                text = "; ".join(self.chance.choice(USES).format(name, name[:2]) for name in names)
                lines += self.layout.statement(text, mark)
        if self.is_preprocessed and not depth:
            lines += ["#if 0", "      use absent", "#endif"]
        return lines

    def module(self):
        name = self.chance.choice(
            ["mine", "subroutines", "procedure_set", "functions", "module", "my_subroutine_set"]
        )
        bound = ["type t", "contains", "procedure, nopass :: p", "end type"]
        generic = ["interface g", "module procedure p", "end interface"]
        separate = ["interface", "module subroutine q", "end", "end interface"]
        body = [text for part in self.chance.sample([bound, generic, separate], 2) for text in part]
        body += [
            "contains",
            "subroutine p",
            *self.chance.choice([["end"], ["contains", "function f()", "end", "end"]]),
        ]
        return [
            *self.say(f"module {name}"),
            *self.uses(),
            *self.say(*body, self.chance.choice(["end", "end module"])),
        ]

    def submodule(self):
        start = self.chance.choice(["submodule (parent) child", "submodule(parent : first)child"])
        inner = self.chance.choice(["module procedure s", "module subroutine s"])
        return [*self.say(start), *self.uses(), *self.say("contains", inner, "end", "end")]

    def program(self):
        block = [*self.say("block"), *self.uses(), *self.say("end block")]
        return [
            *self.say("program p"),
            *self.uses(),
            *self.say(*self.chance.sample(DECOYS, 2)),
            *block,
            *self.say("end"),
        ]


@pytest.mark.slow
def test_the_scan_agrees_with_gfortrans_own_depfile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    modules = [f"module {name}\ninteger :: v\nend\n" for name in OUTSIDE]
    make_outside(Path("mods"), [*modules, PARENT, "submodule (parent) first\nend\n"])
    Path("flags").write_text("-I inc")
    chance, judged = random.Random(int(os.environ.get("MCPY_EDIT_SEED", 1))), 0
    for _ in range(tries := 15 * STEPS):
        sample = Sample(chance)
        for directory in ("src", "inc", "made"):
            shutil.rmtree(directory, ignore_errors=True)
            Path(directory, "sub").mkdir(parents=True)
        for name, data in sample.files.items():
            Path(name).write_bytes(data)
        compiler = [FC, *sample.flags, "-Imods"]
        # gfortran writes a depfile only with its preprocessor on.
        asking = [*compiler, "-cpp", "-fsyntax-only", "-Jmade", "-MD", "-MF", "theirs.d", sample.name]
        if subprocess.run(asking, capture_output=True).returncode:
            continue
        judged += 1
        rule = scan.scan(sample.name, "ours.d", compiler)
        theirs, ours = (set(depfiles.parse(Path(name).read_text())) for name in ("theirs.d", "ours.d"))
        about = repr((sample.flags, sample.files))
        assert {path for path in theirs if not path.startswith("made/")} <= ours, about
        used = {path for path in theirs if path.startswith("mods/")}
        assert {f"mods/{require['_file']}" for require in rule["requires"]} == used, about
        made = {path.stem for path in Path("made").glob("*mod")}
        assert {provide["logical-name"] for provide in rule["provides"]} == made, about
    assert judged > tries / 2


EDITS = """change change reword rewire rename include include header header outside outside switch variable
stray late lose damage kill"""
# The places of each kind of file, the first that the compiler tries first.
PLACES = {
    "inc": ("src", "early", "late"),
    "h": ("src", "early", "one", "two"),
    "mod": (".", "src", "early", "late"),
}


class FortranEditor(Editor):
    def __init__(self, project, seed):
        super().__init__(project, seed, {})
        self.modules = [{"name": f"m{n}", "value": n, "uses": [*range(n)], "file": None} for n in range(3)]
        self.made = 0
        project.env.update(FC=FC, CPATH=str(project.root / "one"))
        for kind, place in (("inc", "late"), ("h", "one"), ("h", "two"), ("mod", "late")):
            self.put(kind, place)
        self.switch()
        self.save()

    def put(self, kind, place):
        directory, value = self.project.root / place, self.random.randrange(99)
        directory.mkdir(exist_ok=True)
        if kind == "mod":
            make_outside(directory, [f"module shared\ninteger, parameter :: from_mod = {value}\nend\n"])
        else:
            text = f"#define FROM_H {value}\n" if kind == "h" else f"      parameter (i_inc = {value})\n"
            (directory / f"shared.{kind}").write_text(text)

    def toggle(self, kind):
        """The file changes or goes in one place, or appears there. The last places always have it."""
        place = self.random.choice(PLACES[kind])
        path = self.project.root / place / f"shared.{kind}"
        if path.exists() and place not in ("late", "one", "two") and self.random.random() < 0.6:
            path.unlink()
        else:
            self.put(kind, place)

    def write(self, module):
        if module["file"]:
            module["file"].unlink()
        ending = self.random.choice([".f", ".F", ".f90", ".F90"])
        layout = Layout(self.random, is_fixed=len(ending) == 2)
        name, used = module["name"], [self.modules[n]["name"] for n in module["uses"]]
        mark, total = (
            self.random.choice(["", "!$"]),
            " + ".join([str(module["value"]), *(f"v{n}" for n in used)]),
        )
        lines = ['#include "shared.h"'] if ending.isupper() else []
        lines += layout.statement(f"module {name}")
        lines += [line for each in used for line in layout.statement(f"use {each}, only: v{each}")]
        lines += [*layout.statement("use shared", mark), *layout.include("shared.inc", mark)]
        lines += layout.statement(f"integer, parameter :: v{name} = {total}")
        lines += [*layout.statement("contains"), *layout.statement(f"subroutine s{name}")]
        lines += [
            *layout.statement("print *, from_mod, i_inc", mark),
            *["      print *, FROM_H"] * ending.isupper(),
        ]
        module["file"] = self.project.root / f"src/{name}{ending}"
        module["file"].parent.mkdir(exist_ok=True)
        module["file"].write_bytes(layout.file([*lines, "      end subroutine", "      end"]))

    def save(self):
        for module in self.modules:
            self.write(module)
        uses = "".join(f"use {module['name']}, only: s{module['name']}\n" for module in self.modules)
        calls = "".join(f"call s{module['name']}\n" for module in self.modules)
        self.project.write({"src/main.f90": f"{uses}{calls}end\n"})

    def change(self):
        module = self.random.choice(self.modules)
        module["value"] = self.random.randrange(9)
        self.write(module)

    def reword(self):
        self.write(self.random.choice(self.modules))

    def rewire(self):
        self.random.shuffle(self.modules)
        for number, module in enumerate(self.modules):
            module["uses"] = [n for n in range(number) if self.random.random() < 0.5]
        self.save()

    def rename(self):
        self.made += 1
        self.random.choice(self.modules)["name"] = f"r{self.made}"
        self.save()

    def include(self):
        self.toggle("inc")

    def header(self):
        self.toggle("h")

    def outside(self):
        self.toggle("mod")

    def switch(self):
        spelling = self.random.choice(["-I{}", "--include-directory={}", "-fintrinsic-modules-path={}"])
        chosen = [*self.random.sample(FLAGS, 2), self.random.choice(["-fopenmp-simd", "-fopenmp", "-Wall"])]
        words = [*chosen, *(spelling.format(place) for place in ("early", "late"))]
        self.project.write({"mcpy.toml": f"{PACKAGE}[build]\nfortran.flags = {json.dumps(words)}"})

    def variable(self):
        used, unused = self.random.sample(["CPATH", "C_INCLUDE_PATH"], 2)
        self.project.env.pop(unused, None)
        self.project.env[used] = str(self.project.root / self.random.choice(["one", "two"]))

    def stray(self):
        name = self.random.choice(self.modules)["name"]
        (path := self.project.root / self.random.choice([".", "src"]) / f"{name}.mod").touch()
        assert "would hide" in self.project.mcpy("build", status=1).stderr
        path.unlink()

    def late(self):
        """A module is missed, and then comes from outside."""
        self.made += 1
        self.project.write({"src/late.f90": f"subroutine late\nuse late{self.made}\nend\n"})
        self.project.refused("module-missing")
        make_outside(self.project.root / "late", [f"module late{self.made}\nend\n"])


@pytest.mark.slow
def test_incremental_builds_of_fortran_equal_clean_ones(project):
    follow(FortranEditor(project, 1), EDITS, alone=False)

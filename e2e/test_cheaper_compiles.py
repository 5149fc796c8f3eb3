"""`pch`, `unity` and the `quick` profile."""

import json
import sys
from pathlib import Path

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, device_code, members, needs, output, prints


def told_to_editors(project):
    entries = json.loads((project.root / "compile_commands.json").read_text())
    return {entry["file"]: entry["arguments"] for entry in entries}


def clangd_reads(project, source):
    output(
        Path(sys.executable).with_name("clangd"),
        f"--check={source}",
        "--check-locations=false",
        cwd=project.root,
    )


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=needs("clang++"))])
def test_a_precompiled_header(project, compiler):
    files = {"src/pch.h": '#pragma once\n#include "inner.h"\n', "src/inner.h": "#define VALUE 1\n"}
    manifest = PACKAGE + '[build]\npch = "src/pch.h"\ncxxflags = ["-H", "-Werror"]'
    project.write({"mcpy.toml": manifest, "src/main.cpp": prints("VALUE + a()", "int a();"), **files})
    project.write({"src/a.cpp": '#include "pch.h"\nint a() { return 10 * VALUE; }'}).env["CXX"] = compiler
    first = project.mcpy("run")
    # -H lists the headers that are read as text, so only the precompiling may show this one.
    assert (
        first.stdout == "11\n"
        and first.stderr.count(". src/inner.h") + first.stderr.count(". ./src/inner.h") <= 1
    )
    clangd_reads(project, "src/main.cpp")

    project.write(files).backdate("src/pch.h")
    project.edit("src/a.cpp", "10", "20")
    assert project.ran() == ["cc src/a.cpp", "link app"]
    assert project.write({"src/inner.h": "#define VALUE 2\n"}).run() == "42"
    assert project.write({"inner.h": "", "src/inner.h": "#define VALUE 3\n"}).run() == "63"


def test_a_define_that_nothing_reads_compiles_only_the_precompiled_header(project):
    manifest = PACKAGE + '[build]\npch = "src/pch.h"\ndefines = ["IDLE=1"]'
    project.write(
        {"mcpy.toml": manifest, "src/pch.h": "int n;", "src/main.c": "int main() { return n; }"}
    ).build()
    project.edit("mcpy.toml", "IDLE=1", "IDLE=2")
    assert project.build()["compiled"] == 0


@pytest.mark.slow
def test_unity_joins_sources_but_main_and_those_taken_out(project):
    manifest = '[build]\nunity = 2\nflags = [{ glob = "src/own.cpp", unity = false }]'
    sources = {f"src/{name}.cpp": f"static int {name}_only;\nint {name}() {{ return 1; }}" for name in "abc"}
    main = prints("a() + b() + c()", "int a(), b(), c();")
    project.write(
        {"mcpy.toml": PACKAGE + manifest, "src/main.cpp": main, "src/own.cpp": "static int c_only;"}
    )
    assert project.write(sources).build()["compiled"] == 5 and project.run() == "3"
    assert project.objects() == ["b.cpp.o", "c.cpp.o", "main.cpp.o", "own.cpp.o"]
    told = told_to_editors(project)
    assert len(told) == 5 and told["src/a.cpp"][-3] == "src/a.cpp" and "src/a.cpp" not in told["src/b.cpp"]
    project.edit("src/a.cpp", "return 1", "return 5")
    assert project.ran() == ["cc src/b.cpp (unity of 2)", "link app"] and project.run() == "7"
    project.edit("src/a.cpp", "5; }", "5; } // A remark.")
    assert project.build()["reused"] == 2


@pytest.mark.slow
def test_device_sources_are_joined_and_get_the_header(project):
    sources = {
        f"src/{name}.cu": KERNEL.replace("kernel", name).replace("1", "VALUE") for name in ("one", "two")
    }
    manifest = PACKAGE + '[build]\nunity = true\npch = "src/pch.h"'
    archive = project.write({"mcpy.toml": manifest, "src/pch.h": "#define VALUE 1", **sources}).artifact(
        "app", *SM80
    )
    assert members(archive) == ["two.cu.o"] and b"_Z3onePi" in archive.read_bytes()
    clangd_reads(project, "src/one.cu")
    project.edit("src/one.cu", "VALUE", "2")
    assert project.build(*SM80)["compiled"] == 2


@pytest.mark.parametrize(
    "line,code,text",
    [
        ("unity = 0", "manifest-invalid", "not a number of sources"),
        ('unity = "yes"', "manifest-invalid", "build.unity"),
        ('pch = "src/none.h"', "input-missing", "no header src/none.h"),
        ("pch = 1", "manifest-invalid", "build.pch"),
    ],
)
def test_bad_values_are_refused(project, line, code, text):
    assert text in project.write({"mcpy.toml": f"{PACKAGE}[build]\n{line}", "src/main.c": MAIN}).refused(code)


@pytest.mark.slow
def test_quick_builds_one_architecture_and_says_so(project):
    project.write({"mcpy.toml": PACKAGE + '[build]\naccel = "cuda+{sm_80,sm_90}"', "src/k.cu": KERNEL})
    project.pretend_driver(13000, card=90)
    answer = project.build("--profile", "quick")
    assert "only cuda+{sm_90}" in answer["diagnostics"][0]["message"]
    assert device_code(Path(answer["artifacts"][0]["path"]), section="") == {"sm_90"}
    assert "-Ofc=max" in project.commands("cuda", "--profile", "quick")[0]


def test_a_manifests_own_quick_profile_means_what_it_did(project):
    project.write({"mcpy.toml": PACKAGE + "[profile.quick]\nopt = 1", "src/k.cu": KERNEL})
    (command,) = project.commands("cuda", "--profile", "quick", "--accel", "cuda+{sm_80,sm_90}")
    assert "-Xcompiler=-g" in command and "sm_90" in str(command) and "-Ofc=max" not in command


@pytest.mark.slow
def test_timings_name_what_would_repay(project):
    sources = {
        f"src/{name}.cpp": f"#include <cstdio>\n#include <{name}>" for name in ("climits", "cfloat", "cerrno")
    }
    timings = project.write({"mcpy.toml": PACKAGE, "src/k.cu": "", **sources}).build("--timings", *SM80)[
        "timings"
    ]
    named = {key: [row["name"] for row in timings[key]] for key in ("pch", "unity", "quick")}
    assert named["pch"] == ["<cstdio>, included by 3"] and named["quick"] == ["cuda src/k.cu"]
    assert named["unity"][0].startswith("the target app/app: 3 cc sources share")


@pytest.mark.slow
def test_a_large_project_of_quick_compiles_stops_checking_them_and_stays_right(project):
    sources = {f"src/f{n}.c": f'#include "value.h"\nint f{n}(void) {{ return VALUE; }}' for n in range(110)}
    main = '#include <stdio.h>\nint f99(void);\nint main(void) { printf("%d", f99()); }'
    project.write({"mcpy.toml": PACKAGE, **sources, "src/main.c": main, "src/value.h": "#define VALUE 1"})
    assert project.run() == "1"
    assert 20 <= len(list(project.root.glob("target/[!.]*/.mcpy/made/*"))) < 110
    project.write({"src/value.h": "#define VALUE 2"}).backdate("src/value.h")
    assert project.run() == "2"
    assert project.build()["ran"] == 0

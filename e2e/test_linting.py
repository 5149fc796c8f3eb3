"""`lint` reads what builds, says when it cannot, and fixes only the chosen members' own files."""

import os
from pathlib import Path

import pytest
from harness import HIP, MAIN, MODULES, OPENMP, PACKAGE, output

NULLPTR = "Checks: '-*,modernize-use-nullptr,modernize-use-default-member-init'\nHeaderFilterRegex: .*"


def zero(name):
    """A function in which `modernize-use-nullptr` finds fault."""
    return f"inline int* {name}() {{ return 0; }}\n"


def test_gccs_flags_headers_and_leniency_are_no_faults(pinning):
    flags = '["-fipa-pta", "-mtune=intel", "--param", "max-unroll-times=2", "-fexec-charset=latin1"'
    flags += ', "-funsigned-char", "-Werror=unused-value", "-Wlogical-op", "-MMD"]'
    project = pinning.write({
        "mcpy.toml": f'{PACKAGE}[build]\ncflags = {flags}\ncxxflags = {flags}\ndeps = ["cc:openmp"]',
        "src/atomic.c": "#include <omp.h>\n#include <stdatomic.h>\n"
        "atomic_int n;\nint next(void) { return atomic_load(&n); }",
        "src/old.c": "int old(void) { return next(); }",
        "src/main.cpp": """
            #include <backtrace.h>
            #include <omp.h>
            static_assert(char(-1) > 0 && _OPENMP, "the flags that clang knows are kept");
            int main(int count, char**) { return char{count}; }
        """,
    })  # fmt: skip
    project.env.update(CC="gcc", CXX="g++")
    project.build()
    assert project.warnings(verb="lint") == {} and not list(project.root.glob("*.d"))
    project.edit("src/main.cpp", "char{count}", "char{count} + (2.0 * (count / 3) > 1)")
    assert "bugprone-integer-division" in project.refused("lint-failed", verb="lint")


def test_what_only_gcc_can_read_is_named_each_time(pinning):
    nested = "int main(void) { int one(void) { return 1; } return one(); }"
    project = pinning.write({"mcpy.toml": PACKAGE, "src/main.c": nested})
    project.env["CC"] = "gcc"
    for _ in range(2):
        assert "cannot read src/main.c" in project.warnings(verb="lint")["build-warning"]
    project.edit("src/main.c", "return 1", "return missing")
    assert "missing" in project.refused("lint-failed", verb="lint")


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang", marks=MODULES)])
def test_modules_of_another_compiler_are_read(pinning, request, compiler):
    project = pinning.write({
        "mcpy.toml": PACKAGE + 'standard = "c++20"\n[dependencies]\nlow = { path = "low" }\n'
        '[build]\ncxxflags = ["-fno-rtti"]',
        "low/mcpy.toml": '[package]\nname = "low"\nstandard = "c++20"\n[build]\ndefines = ["NUMBER=int"]',
        "low/src/low.cppm": "export module low;\nexport using Number = NUMBER;",
        "src/part.cppm": "export module sums:part;\nexport import low;\nexport Number three();",
        "src/sums.cppm": "export module sums;\nexport import :part;",
        "src/sums.cpp": "module sums;\nNumber three() { return 3; }",
        "src/main.cpp": "import sums;\nint main() { return 2.0 * (three() / 2) > 1; }",
    })  # fmt: skip
    project.env["CXX"] = request.getfixturevalue("gcc15") if compiler == "gcc" else "clang++-19"
    project.edit("low/mcpy.toml", "=int", "=double")
    assert project.warnings(verb="lint") == {}
    project.edit("low/src/low.cppm", "NUMBER", "int")
    said = project.refused("lint-failed", verb="lint")
    assert "main.cpp:2" in said and "bugprone-integer-division" in said and "clang-diagnostic" not in said


@OPENMP
def test_offloaded_sources_are_read(pinning):
    pinning.mcpy("new", "made", "--accel", "openmp")
    pinning.root /= "made"
    (source,) = pinning.root.glob("src/openmp/*")
    source.write_text(source.read_text() + "double half(int n) { return 2.0 * (n / 2); }")
    assert "bugprone-integer-division" in pinning.refused("lint-failed", verb="lint")


@HIP
def test_hip_that_is_older_than_the_linter_is_read(pinning):
    kernel = "#include <hip/hip_runtime.h>\n__global__ void k(float* p, int n) { *p = 2.0f * (n / 3); }"
    project = pinning.write({"mcpy.toml": PACKAGE, "src/k.hip": kernel})
    assert "bugprone-integer-division" in project.refused("lint-failed", "--accel", "hip+gfx90a", verb="lint")


def test_sycl_is_read_in_its_host_pass(pinning):
    project = pinning.write({
        "mcpy.toml": PACKAGE + '[toolkits]\nsycl = "2025.3"\n'
        '[build]\nsources = [{ glob = "src/sycl/*", rule = "sycl" }]',
        ".clang-tidy": NULLPTR,
        "src/sycl/k.cpp": "#include <sycl/sycl.hpp>\n"
        "void k(sycl::queue queue, int** out) { queue.single_task([=] { *out = 0; }); }",
    })  # fmt: skip
    said = project.refused("lint-failed", "--accel", "sycl", verb="lint")
    assert "k.cpp:2" in said and "modernize-use-nullptr" in said


def test_the_first_example_has_no_fault(pinning):
    answer = pinning.copy_example("saxpy").json("lint")
    assert answer["examined"] == ["src/cuda/saxpy.cu", "src/main.cpp"] and not answer["diagnostics"]


def test_a_broken_configuration_is_not_passed_over(pinning):
    project = pinning.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, ".clang-tidy": "Checks: [unclosed"})
    assert ".clang-tidy" in project.refused("lint-failed", verb="lint")


def test_a_fix_changes_only_the_chosen_members_files(pinning):
    foreign = {
        "../outside/linked.h": zero("linked"),
        "vendor/vendored.h": zero("vendored") + "#include <string>\nint size(std::string text);\n",
        "other/include/other.h": zero("other"),
        "made.in": zero("made"),
    }
    headers = ("linked.h", "vendored.h", "other.h", "made.h", "own é.h")
    project = pinning.write({
        **foreign,
        "mcpy.toml": PACKAGE + """
            [workspace]
            members = ["other"]
            [dependencies]
            vendor = { path = "vendor", include_dirs = ["."] }
            other = { path = "other" }
            [actions.header]
            role = "source"
            outputs = ["${gen}/made.h"]
            command = ["cp", "made.in", "${outputs}"]
        """,
        ".clang-tidy": NULLPTR.replace("-*", "-*,performance-unnecessary-value-param"),
        "other/mcpy.toml": '[package]\nname = "other"',
        "include/own é.h": zero("own") + "struct S { S() : a(1), b(2) {} int a; int b; };\n",
        "src/main.cpp": "".join(f'#include "{name}"\n' for name in headers)
        + "int size(std::string text) { return text.empty(); }\n" + MAIN,
    })  # fmt: skip
    (project.root / "include/linked.h").symlink_to("../../outside/linked.h")
    os.link(project.root / "include/own é.h", backup := project.scratch / "backup.h")
    # A fix that a dependency's declaration would need too is left out whole.
    said = project.refused("lint-failed", "--fix", "-p", "app", verb="lint")
    assert "main.cpp:6" in said and "other.h" not in said and "made.h" not in said
    assert {name: (project.root / name).read_text() for name in foreign} == foreign
    assert (
        "nullptr"
        not in backup.read_text() + next(project.root.glob("target/[!.]*/gen/app/made.h")).read_text()
    )
    fixed = (project.root / "include/own é.h").read_text()
    assert "nullptr" in fixed and "int b{2}" in fixed and project.run("-p", "app") == ""

    project.write(
        {
            "other/src/o.cpp": '#include "../../include/top.h"\n#include <other.h>',
            "include/top.h": zero("top"),
        }
    )
    project.mcpy("lint", "--fix", "-p", "other")
    assert "nullptr" in (project.root / "other/include/other.h").read_text()
    assert (project.root / "include/top.h").read_text() == zero("top")


def test_what_is_saved_during_a_fix_survives(pinning):
    project = pinning.write({"mcpy.toml": PACKAGE, ".clang-tidy": NULLPTR, "src/a.cpp": zero("f")})
    project.refused("lint-failed", verb="lint")
    real = next(Path(project.env["MCPY_HOME"]).glob("toolkits/clang-tidy-*/bin/clang-tidy"))
    saving = f'#!/bin/sh\n"{real}" "$@"; status=$?\ncase "$*" in *-fix*) sed -i "1i // saved" src/a.cpp; '
    project.write({"../tidy": saving + "echo '// saved' >> ../expected;; esac\nexit $status"})
    project.env["CLANG_TIDY"] = str(project.scratch / "tidy")
    assert "changed meanwhile" in project.mcpy("lint", "--fix", status=1).stderr
    assert (project.root / "src/a.cpp").read_text() == (project.scratch / "expected").read_text() + zero("f")
    assert output("ls", "-A", project.root / "src") == "a.cpp"


def test_a_fix_is_formatted_as_the_project_asks(pinning):
    project = pinning.write({
        "mcpy.toml": PACKAGE,
        ".clang-tidy": "Checks: '-*,readability-braces-around-statements'\nFormatStyle: file",
        ".clang-format": "IndentWidth: 5",
        "src/a.cpp": "int f(int n) {\n     if (n)\n          return 1;\n     return 0;\n}\n",
    })  # fmt: skip
    project.mcpy("lint", "--fix")
    assert "if (n) {\n          return 1;\n     }\n" in (project.root / "src/a.cpp").read_text()


NAMING = "Checks: '-*,readability-identifier-naming'\nHeaderFilterRegex: .*\n"
LOWER_CASE = "CheckOptions: {readability-identifier-naming.FunctionCase: lower_case}\n"


def test_a_headers_own_configuration_counts_and_a_name_is_fixed_in_all_its_uses(pinning):
    project = pinning.write({
        "mcpy.toml": PACKAGE, ".clang-tidy": NAMING, "include/h.h": "int BadName();",
        "src/a.cpp": '#include "h.h"\nint BadName() { return 0; }',
        "src/main.cpp": '#include "h.h"\nint main() { return BadName(); }',
        "src/vendor/v.cpp": "int Theirs();", "src/vendor/.clang-tidy": "Checks: '-*'",
    })  # fmt: skip
    project.mcpy("lint")
    project.write({"include/.clang-tidy": NAMING + LOWER_CASE}).refused("lint-failed", verb="lint")
    project.mcpy("lint", "--fix")
    assert "bad_name" in (project.root / "src/main.cpp").read_text() and project.run() == ""

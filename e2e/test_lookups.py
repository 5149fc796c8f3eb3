"""What a compiler sought and missed, or read and left out of its depfile, is an input too."""

import platform

import pytest
from harness import CCACHE, PACKAGE, needs, output, prints

CLANG = needs("clang++-19")
LAUNCHERS = pytest.mark.parametrize("launcher", ["none", pytest.param("ccache", marks=CCACHE)])


def with_build(lines):
    return {"mcpy.toml": f"{PACKAGE}[build]\n{lines}\n"}


@pytest.mark.slow
@LAUNCHERS
@pytest.mark.parametrize(
    "test",
    [
        '#define HAVE(x) __has_include(x)\n#if HAVE("local.h")',
        '#define NAME "local.h"\n#if __has_include(NAME)',
        "#define TEXT(x) #x\n#define HAVE(x) __has_include(TEXT(x.h))\n#if HAVE(local)",
        '#if __has_\\\ninclude("../src/local.h")',
    ],
)
def test_a_header_that_a_macro_tests_for_comes_and_goes(project, farm, launcher, test):
    project.env["MCPY_LAUNCHER"] = launcher
    main = prints("N", f"{test}\n#define N 2\n#else\n#define N 1\n#endif")
    assert project.write({"mcpy.toml": PACKAGE, "src/main.cpp": main}).run() == "1"
    assert project.write({"src/local.h": ""}).run() == "2"
    (project.root / "src/local.h").unlink()
    assert project.run() == "1"
    assert project.write({"src/unrelated.txt": ""}).ran() == []


def test_check_sees_a_header_that_hides_another_in_a_subdirectory(project):
    files = {"second/lib/value.h": "#define VALUE 0", "first/lib/other.h": ""}
    main = prints("VALUE", "#include <lib/value.h>")
    project.write({**with_build('include_dirs = ["first", "second"]'), "src/main.cpp": main, **files})
    project.mcpy("check")
    project.write({"first/lib/value.h": "#error comes first"})
    assert "comes first" in project.mcpy("check", status=1).stderr


@LAUNCHERS
def test_a_header_above_a_linked_directory(project, farm, launcher):
    project.env["MCPY_LAUNCHER"] = launcher
    files = {"../vendor/include/v.h": '#include "../config.h"', "config.h": "#error not this one"}
    project.write({**with_build('include_dirs = ["linked"]'), "src/main.cpp": prints("V", "#include <v.h>")})
    (project.write(files).root / "linked").symlink_to("../vendor/include")
    for value in "34":
        assert project.write({"../vendor/config.h": f"#define V {value}"}).run() == value
        assert project.ran() == []


@LAUNCHERS
def test_the_second_of_two_equal_headers_with_pragma_once(project, farm, launcher):
    project.env.update(MCPY_LAUNCHER=launcher, CXX="g++")
    main = prints("N", '#include "board.h"\n#include "site.h"\n#ifndef N\n#define N 1\n#endif')
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": main})
    for name in ("src/board.h", "src/site.h"):
        project.write({name: "#pragma once\n"}).backdate(name)
    assert project.run() == "1"
    assert project.write({"src/site.h": "#pragma once\n#define N 2\n"}).run() == "2"


@pytest.mark.parametrize("name", ["a;b", "a&b", "a'b", "a^b"])
def test_a_name_that_ninja_cannot_read_in_a_depfile(project, name):
    files = {
        f"src/{name}.cpp": f'#include "{name}.h"\nint n = N;',
        "src/main.cpp": prints("n", "extern int n;"),
    }
    project.write({"mcpy.toml": PACKAGE, **files})
    for value in "34":
        assert project.write({f"src/{name}.h": f"#define N {value}"}).run() == value
        assert project.ran() == []


@CLANG
def test_a_macro_that_changes_only_a_warning(project):
    project.env["CXX"] = "clang++-19"
    files = {"src/h.h": "#include <sys/mman.h>\n#define BAD MAP_FAILED\n"}
    main = '#include "h.h"\nvoid *p = BAD;\nint main() {}'
    project.write({**with_build('cxxflags = ["-Werror=old-style-cast"]'), "src/main.cpp": main, **files})
    project.build("--release")
    project.edit("src/h.h", "MAP_FAILED", "((void *) -1)")
    assert "old-style" in project.refused("build-failed", "--release")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the pragma names an x86 feature")
def test_a_macro_in_code_that_only_a_pragma_makes_active(project):
    project.env["CC"] = "gcc"
    project.write({"mcpy.toml": PACKAGE, "src/main.c": """
        #include <stdio.h>
        #include "width.h"
        #pragma GCC target("sse4.2")
        #ifdef __SSE4_2__
        int main(void) { printf("%d", WIDTH); }
        #endif
    """})  # fmt: skip
    for value in "48":
        assert project.write({"src/width.h": f"#define WIDTH {value}"}).run() == value


@CLANG
def test_a_list_that_only_the_compiler_proper_reads(project):
    project.env["CC"] = "clang-19"
    project.write(with_build('cflags = ["-fxray-instrument", "-fxray-attr-list=list.txt"]'))
    project.write({"src/f.c": "int f(int x) { return x + 1; }"})
    for function in ("other", "f"):
        library = project.write({"list.txt": f"[always]\nfun:{function}\n"}).artifact("app")
        assert ("xray_instr_map" in output("readelf", "-SW", library)) == (function == "f")


def test_lines_count_when_only_the_assembler_records_them(project):
    project.write(
        {**with_build('cflags = ["-Wa,-g", "-gdwarf-4"]'), "src/f.c": "int f(void) { return 1; }\n"}
    )
    project.build("--release")
    project.edit("src/f.c", "int f", "\n\nint f")
    incremental = project.artifact("app", "--release").read_bytes()
    project.mcpy("clean")
    assert project.artifact("app", "--release").read_bytes() == incremental


def test_a_directory_that_only_the_compiler_can_work_out(project):
    flags = 'cxxflags = ["-iprefix", "vendor/", "-iwithprefixbefore", "early"]'
    main = prints("N", "#include <ctype.h>\n#ifndef N\n#define N 1\n#endif")
    assert project.write({**with_build(flags), "vendor/early/other.h": "", "src/main.cpp": main}).run() == "1"
    assert project.write({"vendor/early/ctype.h": "#include_next <ctype.h>\n#define N 2"}).run() == "2"


def test_a_dangling_link_gains_its_header(project):
    main = prints("N", '#if __has_include("opt.h")\n#define N 2\n#else\n#define N 1\n#endif')
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": main, "vendor/other": ""})
    (project.root / "src/opt.h").symlink_to("../vendor/opt.h")
    assert project.run() == "1" and project.ran() == []
    assert project.write({"vendor/opt.h": ""}).run() == "2"


def test_check_fails_on_a_warning_that_gcc_gives_only_when_it_generates_code(project):
    project.write({**with_build('warnings = "error"'), "src/f.c": "int f(int x) { if (x) return 1; }"})
    project.env["CC"] = "gcc"
    assert "return-type" in project.refused("build-failed", verb="check") and project.objects() == []

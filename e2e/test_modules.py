"""C++ modules, with clang 19 and with a pinned gcc 15."""

import shutil
import subprocess
import sys
from pathlib import Path

import ninja
import pytest
from harness import MAIN, MODULES, PACKAGE, SM80, Project, device_code, needs, output, symbols

pytestmark = MODULES

BIN = Path(sys.executable).parent
CXX20 = PACKAGE + 'standard = "c++20"\n'
TARGETS = """
[targets.geo]
kind = "lib"
sources = ["geo/*"]
[targets.app]
kind = "bin"
deps = ["geo"]
"""
GEO = {
    "geo/geo.cppm": """
        export module geo;
        export import :side;
        export int area();
        export int one() {
            return 1;
        }
    """,
    "geo/side.ixx": "export module geo:side;\nexport inline int side() { return 4; }\n",
    "geo/hidden.cpp": "module geo:hidden;\nint square(int x) { return x * x; }\n",
    "geo/area.cpp": "module geo;\nimport :hidden;\nint area() { return square(side()); }\n",
}
MIDDLE = "export int middle() { return base() * 20; }"


def program(expression, *imported):
    imports = "".join(f"import {name};\n" for name in imported)
    return f'#include <stdio.h>\n{imports}int main() {{ printf("%d", {expression}); }}\n'


def module(name, *imported, body=""):
    return f"export module {name};\n" + "".join(f"import {each};\n" for each in imported) + body + "\n"


def compiled(project, *words):
    return [line for line in project.ran(*words) if line.startswith(("cc ", "module "))]


@pytest.fixture
def clang(project):
    project.env["CXX"] = "clang++-19"
    return project


@pytest.fixture
def gcc(project, gcc15):
    project.env["CXX"] = gcc15
    return project


@pytest.fixture(params=["clang", "gcc"])
def either(request):
    return request.getfixturevalue(request.param)


def geo(project, manifest=TARGETS):
    main = program("area() * 100 + side() * 10 + one()", "geo")
    return project.write({"mcpy.toml": CXX20 + manifest, "src/main.cpp": main, **GEO})


@pytest.mark.slow
def test_partitions_and_implementation_units_build_and_follow_edits(either):
    assert geo(either).run() == "1641"
    assert "area@geo" in symbols(either.artifact("geo")) and either.ran() == []

    either.edit("geo/side.ixx", "4", "5")
    assert either.run() == "2551"
    (cause,) = either.json("why")["causes"]
    assert cause["cause"] == "geo/side.ixx changed" and "cc src/main.cpp" in cause["ran"]

    either.edit("geo/area.cpp", "square(side())", "side()")
    assert compiled(either) == ["cc geo/area.cpp"] and either.run() == "551"
    (either.root / "geo/geo.cppm").touch()
    assert either.ran() == []


@pytest.mark.slow
def test_a_body_that_leaves_the_interface_alone_compiles_no_importer(gcc):
    geo(gcc).build()
    gcc.edit("geo/geo.cppm", "return 1;", "return 3 + 4;")
    assert compiled(gcc) == ["cc geo/geo.cppm"] and gcc.run() == "1647"
    gcc.edit("geo/geo.cppm", "export int one", "export inline int one")
    assert "cc src/main.cpp" in compiled(gcc)

    geo(gcc, TARGETS + 'cxxflags = ["-fno-rtti"]').build()
    gcc.edit("geo/geo.cppm", "return 1;", "return 3 + 4;")
    assert compiled(gcc) == ["cc geo/geo.cppm", "cc interface geo/geo.cppm"] and gcc.run() == "1647"


@pytest.mark.slow
def test_two_modules_swap_their_roles(either):
    def write(top, bottom):
        return either.write({
            f"src/{top}.cppm": module(top, bottom, body=f"export int {top}() {{ return {bottom}() * 2; }}"),
            f"src/{bottom}.cppm": module(bottom, body=f"export int {bottom}() {{ return 1; }}"),
        })  # fmt: skip

    either.write({"mcpy.toml": CXX20, "src/main.cpp": program("a() * 10 + b()", "a", "b")})
    assert [write("a", "b").run(), write("b", "a").run()] == ["21", "12"]


@pytest.mark.slow
def test_packages_generated_sources_and_tests(either):
    either.write({
        "mcpy.toml": CXX20 + '[dependencies]\nmiddle = { path = "a dir/middle" }',
        "src/main.cpp": program("own()", "own"),
        "src/own.ccm": module("own", "middle", "base", body="export int own() { return middle() + base(); }"),
        "tests/sees.cpp": "import own;\nint main() { return own() - 21; }",
        "a dir/middle/mcpy.toml": """
            [package]
            name = "middle"
            standard = "c++20"
            [dependencies]
            base = { path = "../base" }
            [actions.made]
            role = "source"
            inputs = ["middle.txt"]
            outputs = ["${gen}/middle.cxxm"]
            command = ["cp", "${inputs}", "${outputs}"]
        """,
        "a dir/middle/middle.txt": module("middle", "base", body=MIDDLE),
        "a dir/base/mcpy.toml": '[package]\nname = "base"\nstandard = "c++20"\n[build]\ncc.modules = true',
        "a dir/base/src/base.cc": module("base", body="export int base() { return 1; }"),
    })  # fmt: skip
    assert either.run() == "21" and "1 passed" in either.mcpy("test").stdout


@pytest.mark.slow
def test_libraries_that_need_each_other(clang):
    manifest = "".join(
        f'[targets.{name}]\nkind = "lib"\nsources = ["{name}/*"]\ndeps = ["{other}"]\n'
        for name, other in ("ab", "ba")
    )
    clang.write({
        "mcpy.toml": CXX20 + manifest + '[targets.app]\nkind = "bin"',
        "a/a.cppm": module("a", body="export inline int a() { return 1; }"),
        "a/use.cpp": "import b;\nint in_a() { return b(); }",
        "b/b.cppm": module("b", "a", body="export inline int b() { return a() + 1; }"),
        "src/main.cpp": "int in_a();\n" + program("in_a()"),
    })  # fmt: skip
    assert clang.run() == "2"
    clang.edit("a/a.cppm", "1", "5")
    assert clang.run() == "6"


@pytest.mark.slow
@pytest.mark.parametrize("setting", ['cxxflags = ["-fno-exceptions"]', 'cxxflags = ["-std=c++23"]'])
def test_an_importer_with_other_flags_gets_interfaces_of_its_own(either, setting):
    assert "cc interface geo/geo.cppm" in compiled(geo(either, TARGETS + setting))
    assert either.run() == "1641" and either.ran() == []
    either.edit("geo/side.ixx", "4", "5")
    assert either.run() == "2551"
    assert (either.root / "compile_commands.json").read_text().count('"file": "geo/geo.cppm"') == 1


@pytest.mark.slow
def test_flags_that_are_no_part_of_the_dialect_share_interfaces(clang):
    geo(clang, TARGETS + 'defines = ["OWN"]\ncxxflags = ["-O2", "-Wall", "-isystem", "src"]')
    assert not [line for line in compiled(clang) if "interface" in line]
    geo(clang, TARGETS + '[[targets.geo.flags]]\nglob = "geo/area.cpp"\ncxxflags = ["-pthread"]')
    assert "cc interface geo/hidden.cpp" in compiled(clang) and clang.run() == "1641"


@pytest.mark.slow
def test_the_standard_module_is_built_once_for_all_projects(either):
    """A script stands before the compiler, and notes what it is given."""
    log, compiler = either.scratch / "log", Path(shutil.which(either.env["CXX"])).resolve()
    is_clang = "clang" in compiler.name
    driver = compiler.with_name("clang++") if is_clang else compiler
    # An install that links a header of the store moves its change time, as chmod does.
    install = "" if is_clang else f"chmod u+r {next(compiler.parents[1].glob('lib/gcc/**/c++/vector'))}\n"
    either.write({"../noting/c++": f'#!/bin/sh\necho "$@" >> {log}\n{install}exec {driver} "$@"'})
    either.env["CXX"] = str(either.scratch / "noting/c++")
    flags = 'cxxflags = ["-stdlib=libc++"]' if is_clang else ""
    files = {
        "mcpy.toml": f"{CXX20}[build]\ncc.modules = true\n{flags}",
        "src/main.cpp": 'import std;\nvoid say();\nint main() { std::cout << std::format("{}", 4); say(); }',
        "src/say.cpp": 'import std.compat;\nvoid say() { printf("%zu", strlen("ab")); }',
    }

    def times_built():
        return sum("/std.c" in line and "compat" not in line for line in log.read_text().splitlines())

    assert either.write(files).run() == "42" and either.ran() == [] and times_built() == 1
    other = Project(either.scratch / "other", either.scratch)
    other.env = either.env
    assert other.write(files).run("--features=") == "42" and times_built() == 1
    next(other.root.glob("target/**/std.bmi")).write_text("damaged")
    other.edit("src/main.cpp", "4", "5")
    assert other.run() == "52" and times_built() == 1


def test_a_new_project_with_modules_runs(pinning):
    pinning.mcpy("new", "made", "--modules")
    assert pinning.run("-C", "made") == "Hello, modules!"


def test_a_project_without_modules_is_not_scanned(clang):
    clang.write({"mcpy.toml": CXX20, "src/main.cpp": MAIN})
    assert [action["label"] for action in clang.json("plan")["actions"]] == ["cc src/main.cpp", "link app"]


@pytest.mark.slow
def test_a_dependent_in_an_older_standard_uses_the_headers(clang):
    clang.write({
        "mcpy.toml": PACKAGE + '[dependencies]\nlib = { path = "lib" }',
        "src/main.cpp": "int plain();\n" + program("plain()"),
        "lib/mcpy.toml": '[package]\nname = "lib"\nstandard = "c++20"\n[build]\nunity = true',
        "lib/src/m.cppm": module("m", body="export int m() { return 7; }"),
        "lib/src/plain.cpp": "import m;\nint plain() { return m(); }",
        "lib/src/more.cpp": "module m;",
    })  # fmt: skip
    assert clang.run() == "7"
    message = clang.write({"src/main.cpp": program("m()", "m")}).refused("module-missing")
    assert "lib/src/m.cppm" in message and 'standard = "c++20"' in message


@pytest.mark.slow
def test_a_target_mixes_modules_with_kernels(either, card):
    either.write({
        "mcpy.toml": CXX20,
        "src/launch.h": "int launch();",
        "src/launch.cu": "__global__ void k() {}\nint launch() { k<<<1, 1>>>(); return 7; }",
        "src/gpu.cppm": 'module;\n#include "launch.h"\nexport module gpu;\nexport using ::launch;',
        "src/main.cpp": program("launch()", "gpu"),
    })  # fmt: skip
    assert either.run(*card.accel) == "7" and device_code(either.artifact("app", *card.accel)) == {card.arch}
    message = either.write({"src/launch.cu": "import gpu;"}).refused("module-unsupported", *SM80)
    assert "src/launch.cu has `import gpu;`, and the cuda compiler cannot" in message and "header" in message


@pytest.mark.slow
@pytest.mark.parametrize(
    "files,code,named",
    [
        ({"src/main.cpp": program(0, "goe")}, "module-missing", ["src/main.cpp", "`goe`"]),
        ({"src/b.cppm": module("geo")}, "module-duplicate", ["src/b.cppm", "geo/geo.cppm"]),
        ({"geo/b.cppm": module("geo")}, "module-duplicate", ["geo/b.cppm", "geo/geo.cppm"]),
        (
            {"src/a.cppm": module("a", "b"), "src/b.cppm": module("b", "a")},
            "module-cycle",
            ["a (src/a.cppm) -> b (src/b.cppm)"],
        ),
        (
            {"src/main.cpp": "import <vector>;\n" + MAIN},
            "module-unsupported",
            ["src/main.cpp", "header unit"],
        ),
        ({"mcpy.toml": PACKAGE + TARGETS}, "module-unsupported", ["geo/geo.cppm", 'standard = "c++20"']),
        (
            {"mcpy.toml": CXX20 + TARGETS.replace('["geo"]', "[]")},
            "module-missing",
            ["src/main.cpp", "geo/geo.cppm, in the target app/geo", "`deps`"],
        ),
        (
            {"mcpy.toml": CXX20 + TARGETS.replace('["geo"]', "[]"), "src/a.cppm": module("a")},
            "module-missing",
            ["src/main.cpp", "geo/geo.cppm, in app/geo", "`deps`"],
        ),
    ],
    ids=[
        "missing",
        "twice",
        "twice in one",
        "cycle",
        "header",
        "standard",
        "not in deps",
        "the same, scanned",
    ],
)
def test_mistakes_name_their_files_and_can_be_mended(gcc, files, code, named):
    message = geo(gcc).write(files).refused(code)
    assert [text for text in named if text not in message] == [], message
    for name in files:
        (gcc.root / name).unlink()
    assert geo(gcc).run() == "1641"


def test_a_header_unit_is_refused_under_clang_too(clang):
    geo(clang).write({"src/main.cpp": "import <vector>;\n" + MAIN})
    assert "header unit" in clang.refused("module-unsupported")


@pytest.mark.slow
def test_a_private_dependency_cannot_be_imported(clang):
    middle = '[targets.middle]\nkind = "lib"\nsources = ["middle.cppm"]\n{}deps = ["geo"]\n'
    manifest = TARGETS.replace('["geo"]', '["middle"]')
    geo(clang, manifest + middle.format("")).write({"middle.cppm": module("middle", "geo")})
    assert "geo/geo.cppm, in app/geo" in clang.refused("module-missing")
    assert geo(clang, manifest + middle.format("public.")).run() == "1641"


@pytest.mark.slow
def test_a_module_that_is_declared_wrongly_is_not_blamed_on_deps(clang):
    geo(clang).write({"src/own.cppm": "module own;"})
    assert "`export module own;`" in clang.refused("module-missing")
    clang.write({"src/own.cppm": module("own", "plain"), "plain.cpp": module("plain")})
    clang.edit(
        "mcpy.toml", '["geo"]', '["geo", "plain"]\n[targets.plain]\nkind = "lib"\nsources = ["plain.cpp"]'
    )
    message = clang.refused("module-missing")
    assert "plain.cpp, in app/plain" in message and "cc.modules = true" in message


# With gcc 12 as the newest, the C++ library that clang takes unasked has no module.
OLD_LIBRARY = pytest.mark.skipif(
    any(Path("/usr/lib/gcc").glob("*/*/libstdc++.modules.json")), reason="libstdc++ has `std`"
)


@pytest.mark.slow
@OLD_LIBRARY
def test_the_importer_is_named_when_its_flags_lack_a_module(clang):
    manifest = TARGETS.replace('"lib"', '"lib"\ncxxflags = ["-stdlib=libc++"]')
    geo(clang, manifest).write({"geo/more.cppm": module("more", "std")})
    assert "those of app/app" in clang.refused("module-missing")


@OLD_LIBRARY
def test_what_is_lacking_is_named(clang):
    clang.write({"mcpy.toml": CXX20, "src/main.cpp": "import std;\n" + MAIN})
    assert "cc.modules = true" in clang.refused("module-unsupported")
    clang.write({"mcpy.toml": CXX20 + "[build]\ncc.modules = true"})
    assert "-stdlib=libc++" in clang.refused("module-missing")


@needs("g++-12")
def test_a_compiler_that_is_too_old(project):
    project.env["CXX"] = "g++-12"
    message = geo(project).refused("module-unsupported")
    assert "geo/area.cpp" in message and "gcc 12" in message and 'gcc = "15"' in message


@pytest.mark.slow
def test_ninja_alone_builds_it_and_then_has_nothing_to_do(clang):
    directory = geo(clang, TARGETS + 'cxxflags = ["-pthread"]').json("plan")["build_dir"]
    command = [Path(ninja.BIN_DIR, "ninja"), "-f", f"{directory}/build.ninja"]
    output(*command, cwd=clang.root)
    assert output(f"{directory}/bin/app") == "1641" and "no work" in output(*command, cwd=clang.root)


@pytest.mark.slow
def test_clangd_opens_a_file_that_imports(either):
    def check():
        command = [BIN / "clangd", "--experimental-modules-support", "--check=src/main.cpp"]
        env = {**either.env, "TMPDIR": str(either.scratch)}
        return subprocess.run(command, cwd=either.root, env=env, capture_output=True, text=True).stderr

    main = "import geo;\nimport std;\nint main() { return std::max(area(), side()); }"
    geo(either).write(
        {"src/main.cpp": main if "clang" not in either.env["CXX"] else program("area()", "geo")}
    )
    either.json("plan")
    assert "All checks completed, 0 errors" in check()
    either.write({"geo/geo.cppm": module("geo"), "src/main.cpp": program("area()", "geo")})
    assert "undeclared" in check()


CONSUMER = """
    cmake_minimum_required(VERSION 3.28)
    project(user CXX)
    find_package({0} REQUIRED)
    find_package({0} REQUIRED)
    add_executable(user main.cpp)
    target_link_libraries(user {1})
"""


def through_cmake(project, prefix):
    user, env = project.scratch / "user", {**project.env, "PATH": f"{BIN}:{project.env['PATH']}"}
    output(BIN / "cmake", "-B", "b", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=user, env=env)
    output(BIN / "cmake", "--build", "b", cwd=user, env=env)
    return output(user / "b/user")


@pytest.mark.slow
def test_cmake_imports_installed_modules(either):
    either.write({
        "mcpy.toml": CXX20 + """
            [dependencies]
            base = { path = "../base" }
            [build]
            include_dirs = ["private"]
            defines = ["SCALE=10"]
        """,
        "src/top.cppm": """
            module;
            #include <detail.h>
            export module top;
            import base;
            export inline int top() { return base() * SCALE + DETAIL; }
            export int linked();
        """,
        "src/linked.cpp": "module top;\nint linked() { return 100; }",
        "private/detail.h": "#define DETAIL 3",
        "private/unread.h": "",
        "../base/mcpy.toml": '[package]\nname = "base"\nstandard = "c++20"',
        "../base/src/base.cppm": module("base", body="export int base() { return 2; }"),
        "../user/main.cpp": program("top() + linked() + base()", "top", "base"),
        "../user/CMakeLists.txt": CONSUMER.format("app", "app::app base::base-modules"),
    })  # fmt: skip
    installed = either.json("install", "--prefix", str(either.scratch / "first"))["installed"]
    assert sorted(path.partition("/modules/")[2] for path in installed if "/modules/" in path) == [
        "_base/src/base.cppm",
        "private/detail.h",
        "src/top.cppm",
    ]
    (either.scratch / "first").rename(prefix := either.scratch / "moved")
    shutil.rmtree(either.root)
    shutil.rmtree(either.scratch / "base")
    assert through_cmake(either, prefix) == "125"


@pytest.mark.slow
def test_installed_members_share_their_modules(clang):
    clang.write({
        "mcpy.toml": '[workspace]\nmembers = ["*"]\npackage.standard = "c++20"',
        "base/mcpy.toml": '[package]\nname = "base"',
        "base/src/base.cppm": module("base", body="export int base() { return 2; }"),
        "middle/mcpy.toml": '[package]\nname = "middle"\n[dependencies]\nbase = { path = "../base" }',
        "middle/src/middle.cppm": module("middle", "base", body=MIDDLE),
        "../user/main.cpp": program("middle() + base()", "middle", "base"),
        "../user/CMakeLists.txt": CONSUMER.format("middle", "middle::middle base::base"),
    })  # fmt: skip
    clang.mcpy("install", "--prefix", str(prefix := clang.scratch / "prefix"))
    assert through_cmake(clang, prefix) == "42"

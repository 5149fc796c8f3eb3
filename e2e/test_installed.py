"""An installed prefix gives its users what an mcpy dependent gets, and needs nothing of the builder's."""

import shlex

import pytest
from harness import PACKAGE, needs, output
from test_export import CMAKE, installed_and_moved

pytestmark = needs("pkg-config")

C_MAIN = '#include <stdio.h>\n{}\nint main(void) {{ printf("{}", {}); }}'
CMAKE_WAYS = {
    "find_package": ("find_package(app REQUIRED)", "app::{}"),
    "pkg_check_modules": (
        "find_package(PkgConfig REQUIRED)\npkg_check_modules(IT REQUIRED IMPORTED_TARGET {})",
        "PkgConfig::IT",
    ),
}
EVERY_WAY = pytest.mark.parametrize("way", ["pkg-config", *CMAKE_WAYS])


def used_from_c(project, way, main, target="app"):
    """What a C program prints that is built, with no mcpy, against the installed and moved project."""
    prefix = installed_and_moved(project)[0].rename(project.scratch / "prefix")
    project.root.rename(project.scratch / "gone")
    user = project.scratch / "user"
    user.mkdir()
    (user / "main.c").write_text(main)
    for description in (*prefix.glob("lib/pkgconfig/*"), *prefix.glob("lib/cmake/*/*")):
        assert str(project.scratch) not in description.read_text()
    if way == "pkg-config":
        flags = output("pkg-config", "--cflags", "--libs", prefix / f"lib/pkgconfig/{target}.pc")
        output("cc", "main.c", *shlex.split(flags), "-o", "user", cwd=user)
    else:
        find, library = (each.format(target) for each in CMAKE_WAYS[way])
        lists = f"cmake_minimum_required(VERSION 3.20)\nproject(user C)\n{find}\n"
        lists += f"add_executable(user main.c)\ntarget_link_libraries(user {library})"
        (user / "CMakeLists.txt").write_text(lists)
        output(CMAKE, ".", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=user)
        output(CMAKE, "--build", user)
    return output(user / "user", env={})


@EVERY_WAY
def test_c_links_a_cxx_archive_and_gets_its_defines_as_they_are(project, way):
    project.write({
        "mcpy.toml": PACKAGE + """[build]\npublic.defines = ['TEXT="<a;b> #c"']""",
        "src/it.cpp": 'extern "C" int it() { try { throw 6; } catch (int n) { return n; } }',
    })  # fmt: skip
    plain = way == "pkg_check_modules"  # That module splits flags at a semicolon itself.
    if plain:
        project.edit("mcpy.toml", "<a;b> #c", "a")
    main = C_MAIN.format("int it(void);", "%d %s", "it(), TEXT")
    assert used_from_c(project, way, main) == ("6 a" if plain else "6 <a;b> #c")


def test_a_define_is_no_generator_expression(project):
    manifest = PACKAGE + """[build]\npublic.defines = ['TEXT="$<0:x>"', "TWICE(n)=2*n"]"""
    project.write({"mcpy.toml": manifest, "src/it.c": "int it;"})
    assert used_from_c(project, "find_package", C_MAIN.format("", "%s %d", "TEXT, TWICE(4)")) == "$<0:x> 8"


@EVERY_WAY
def test_archives_that_need_each_other_or_must_be_whole(project, way):
    project.write({
        "mcpy.toml": PACKAGE + """
            [targets.ping]
            kind = "lib"
            sources = ["ping.c", "last.c"]
            deps = ["pong", "hooks"]
            [targets.pong]
            kind = "lib"
            sources = ["pong.c"]
            deps = ["ping"]
            [targets.hooks]
            kind = "lib"
            sources = ["hooks.c"]
            whole_archive = true
        """,
        "ping.c": "int pong(void), hooked;\nint ping(void) { return pong() + hooked; }",
        "pong.c": "int last(void);\nint pong(void) { return last(); }",
        "last.c": "int last(void) { return 5; }",
        "hooks.c": "extern int hooked;\n__attribute__((constructor)) static void run(void) { hooked = 10; }",
    })  # fmt: skip
    assert used_from_c(project, way, C_MAIN.format("int ping(void);", "%d", "ping()"), "ping") == "15"


@pytest.mark.parametrize("way", ["pkg-config", "find_package"])
def test_each_include_finds_the_header_that_it_found_in_the_build(project, way):
    project.write({
        "mcpy.toml": PACKAGE + """
            [dependencies]
            low = { path = "low" }
            [build]
            public.include_dirs = ["api"]
        """,
        "src/it.c": "int it;",
        "api/Dense": '#include "table.tbl"',
        "api/table.tbl": "enum { TABLE = 3 };",
        "api/notes.txt": "",
        "include/config.h": "enum { OURS = 1 };",
        "low/mcpy.toml": '[package]\nname = "low"',
        "low/include/config.h": "enum { THEIRS = 2 };",
        "low/include/low.h": '#include "config.h"',
    })  # fmt: skip
    (project.root / "include/app").symlink_to(".")
    includes = "#include <app/config.h>\n#include <low.h>\n#include <Dense>"
    assert used_from_c(project, way, C_MAIN.format(includes, "%d%d%d", "OURS, THEIRS, TABLE")) == "123"
    assert not list(project.scratch.glob("prefix/**/notes.txt"))


def test_an_old_program_keeps_its_version_of_a_library(project):
    prefix = project.scratch / "prefix"
    project.write({"main.c": C_MAIN.format("int version(void);", "%d", "version()")})
    for number in (1, 2):
        project.write({
            "mcpy.toml": f'{PACKAGE}[targets.app]\nkind = "shared"\nsoversion = {number}',
            "src/it.c": f"int version(void) {{ return {number}; }}",
        }).mcpy("install", "--prefix", prefix)  # fmt: skip
        flags = [f"-L{prefix}/lib", "-lapp", f"-Wl,-rpath,{prefix}/lib"]
        output("cc", "main.c", *flags, "-o", f"user{number}", cwd=project.root)
    assert [output(project.root / name) for name in ("user1", "user2")] == ["1", "2"]


def test_bundle_takes_what_a_library_opens_and_leaves_the_driver(project):
    sdk = project.scratch / "sdk"
    sdk.mkdir()
    opener = """
        #include <dlfcn.h>
        int cuInit(int);
        int front(void) {
            int (*part)(void) = dlsym(dlopen("libpart.so.9", RTLD_NOW), "part");
            return part() + cuInit(0);
        }
    """
    for name, code, more in [
        ("libcuda.so.1", "int cuInit(int flags) { return 1; }", []),
        ("libpart.so.9", "int part(void) { return 40; }", []),
        ("libfront.so.9", opener, ["-xnone", "libcuda.so.1", "-Wl,-rpath,$ORIGIN"]),
    ]:
        output(
            "cc",
            "-shared",
            "-fPIC",
            "-xc",
            "-",
            *more,
            f"-Wl,-soname,{name}",
            "-o",
            name,
            input=code,
            cwd=sdk,
        )
    project.write({
        "mcpy.toml": f'{PACKAGE}[build]\nlibs = ["{sdk}/libfront.so.9"]\nldflags = ["-Wl,-rpath,{sdk}"]',
        "src/main.c": C_MAIN.format("int front(void);", "%d", "front()"),
    })  # fmt: skip
    notes = project.json("install", "--prefix", project.scratch / "plain")["diagnostics"]
    assert [note["code"] for note in notes] == ["not-bundled"]

    prefix, _ = installed_and_moved(project, "--bundle")
    assert sorted(path.name for path in prefix.glob("lib/*")) == ["libfront.so.9", "libpart.so.9"]
    assert str(sdk) not in output("readelf", "-d", prefix / "bin/app")
    (project.scratch / "driver").mkdir()
    (sdk / "libcuda.so.1").rename(project.scratch / "driver/libcuda.so.1")
    sdk.rename(project.scratch / "gone")
    assert output(prefix / "bin/app", env={"LD_LIBRARY_PATH": str(project.scratch / "driver")}) == "41"


def test_an_install_removes_what_a_killed_one_left(project):
    prefix = project.scratch / "prefix"
    project.write(
        {"mcpy.toml": PACKAGE, "src/main.c": "int main(void) {}", "../prefix/bin/app.mcpy-part": ""}
    )
    project.mcpy("install", "--prefix", prefix)
    assert [path.name for path in prefix.glob("bin/*")] == ["app"]

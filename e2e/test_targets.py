import json
import shutil

import pytest
from harness import MAIN, OPENMP, PACKAGE, members, output, prints, symbols


@pytest.mark.slow
@pytest.mark.parametrize("cc,cxx", [("gcc", "g++"), pytest.param("clang-19", "clang++-19", marks=OPENMP)])
def test_c_cxx_and_assembly_with_threads_openmp_and_lto(project, cc, cxx):
    manifest = """
        [build]
        deps = ["cc:threads", "cc:openmp"]
        defines = [
            { value = "CLANG=1", when = 'compiler = "clang"' },
            { value = "CLANG=0", when = 'compiler = "gcc"' },
        ]
        [profile.fast]
        inherits = "release"
        lto = true
    """
    note = '\n.section .note.GNU-stack,"",%progbits\n'
    project.write({
        "mcpy.toml": PACKAGE + manifest,
        "src/c.c": "int class = __STDC_VERSION__ == 201112L;\nint from_c(void) { return class; }",
        "src/plain.s": ".data\n.globl plain\nplain: .long 10" + note,
        "src/cooked.S": '#include "value.h"\n.data\n.globl cooked\ncooked: .long VALUE' + note,
        "src/value.h": "#define VALUE 100",
        "src/main.cpp": """
            #include <cstdio>
            extern "C" { int from_c(); extern int plain, cooked; }
            int main() {
                int threads = 0;
                #pragma omp parallel num_threads(3) reduction(+ : threads)
                threads += 1;
                std::printf("%d %d %d", from_c() + plain + cooked, threads, CLANG);
            }
        """,
    })  # fmt: skip
    project.env.update(CC=cc, CXX=cxx)
    assert project.run() == project.run("--profile", "fast") == f"111 3 {int(cc != 'gcc')}"
    assert project.ran() == []
    assert project.write({"src/value.h": "#define VALUE 200"}).run().startswith("211")


def test_every_kind_of_target(project):
    project.write({
        "mcpy.toml": """
            [package]
            name = "app"
            [targets.base]
            kind = "lib"
            sources = ["base.cpp"]
            [targets.inner]
            kind = "shared"
            sources = ["inner.cpp"]
            deps = ["base"]
            [targets.outer]
            kind = "shared"
            sources = ["outer.cpp"]
            deps = ["inner"]
            [targets.plugin]
            kind = "module"
            sources = ["plugin.cpp"]
            output = "bin/plugin.so"
            [targets.app]
            kind = "bin"
            sources = ["main.cpp"]
            deps = ["outer", "plugin"]
            libs = ["dl"]
            args = ["${target.plugin}"]
        """,
        "base.cpp": "int global = 1;\nint base() { return global; }",
        "inner.cpp": "int base();\nint inner() { return base() + 10; }",
        "outer.cpp": "int inner();\nint outer() { return inner() + 100; }",
        "plugin.cpp": "int extra = 1000;",
        "main.cpp": """
            #include <cstdio>
            #include <dlfcn.h>
            int outer();
            int main(int, char** argv) {
                std::printf("%d", outer() + *(int*)dlsym(dlopen(argv[1], RTLD_NOW), "extra"));
            }
        """,
    })  # fmt: skip
    assert project.run() == "1111"
    paths = {artifact["path"].partition("target/dev/")[2] for artifact in project.build()["artifacts"]}
    assert paths == {"bin/app", "bin/plugin.so", "lib/libbase.a", "lib/libinner.so", "lib/libouter.so"}
    assert "plugin" not in output("readelf", "-d", project.artifact("app"))
    moved = shutil.move(project.root / "target/dev", project.scratch / "moved")
    assert output(f"{moved}/bin/app", f"{moved}/bin/plugin.so") == "1111"


def test_settings_apply_in_order_and_flags_pick_files(project):
    project.write({
        "mcpy.toml": """
            [package]
            name = "app"
            version = "4.5"
            [build]
            cxxflags = ["-DA=1", "-DB=1", "-DC=1"]
            [target.'cfg(all(unix, not(profile = "release")))'.build]
            cxxflags = ["-UB", "-DB=2", "-UC", "-DC=2"]
            [targets.app]
            kind = "bin"
            cxxflags = ["-UC", "-DC=3"]
            flags = [{ glob = ["src/*", "!src/main.cpp"], defines = ["ONLY=int(${package.version})"] }]
        """,
        "src/other.cpp": "int other = ONLY;",
        "src/main.cpp": prints("A * 1000 + B * 100 + C * 10 + other", "extern int other, ONLY;"),
    })  # fmt: skip
    assert project.run() == "1234"
    assert project.run("--release") == "1134"


def test_each_repeats_a_target(project):
    manifest = """
        [targets.variant]
        kind = "bin"
        each = [{ name = "small", defines = ["N=1"] }, { name = "large", defines = ["N=2"] }]
        defines = ["${each.defines}"]
    """
    project.write({"mcpy.toml": PACKAGE + manifest, "src/main.cpp": prints("N")})
    assert (project.run("variant-small"), project.run("variant-large")) == ("1", "2")
    assert "variant-small, variant-large" in project.refused("target-unknown", verb="run")


@pytest.mark.slow
def test_profiles(project):
    manifest = '[profile.checked]\nsanitize = ["address"]\nopt = 1'
    level = "#ifdef NDEBUG\n#define N 2\n#elif defined(__OPTIMIZE__)\n#define N 1\n#else\n#define N 0\n#endif"
    project.write({"mcpy.toml": PACKAGE + manifest, "src/main.cpp": prints("N", level)})
    project.env["ASAN_OPTIONS"] = "detect_leaks=0"
    assert [project.run("--profile", name) for name in ("dev", "checked", "release")] == ["0", "1", "2"]
    assert "__asan_init" in output("nm", project.artifact("app", "--profile", "checked"))
    assert ".debug_info" in output("readelf", "-S", project.artifact("app"))
    assert ".debug_info" not in output("readelf", "-S", project.artifact("app", "--release"))
    project.refused("profile-unknown", "--profile", "chekced")


def test_a_deleted_source_leaves_the_archive_and_the_program(project):
    manifest = "[targets.core]\nkind = 'lib'\nwhole_archive = true\n"
    manifest += "[targets.app]\nkind = 'bin'\nsources = ['main.cpp']"
    project.write(
        {"mcpy.toml": PACKAGE + manifest, "main.cpp": MAIN, "src/a.cpp": "int a;", "src/b.cpp": "int gone;"}
    )
    assert "gone" in symbols(project.artifact("app"))
    (project.root / "src/b.cpp").unlink()
    assert members(project.artifact("core")) == ["a.cpp.o"]
    assert "gone" not in symbols(project.artifact("app"))
    assert "b.cpp.o" not in project.objects()


def test_compile_commands_follow_the_latest_configuration(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN})
    for flags, level in [((), "-O0"), (("--release",), "-O3"), ((), "-O0")]:
        project.build(*flags)
        (entry,) = json.loads((project.root / "compile_commands.json").read_text())
        assert level in entry["arguments"] and entry["file"] == "src/main.cpp"
        assert entry["directory"] == str(project.root)


def test_a_name_alone_is_a_valid_manifest(project):
    assert project.write({"mcpy.toml": PACKAGE}).build()["artifacts"] == []


def test_a_manifest_saved_on_windows_works(project):
    project.write({"src/main.cpp": prints("N")})
    text = PACKAGE + "[build]\ndefines = [\n  'N=3', # three\n]\n"
    (project.root / "mcpy.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert project.run() == "3"

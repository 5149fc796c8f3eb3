"""`mcpy export cmake`: CMake's users build the project, and never type `mcpy`."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import KERNEL, MCPY, MODULES, PACKAGE, device_code, needs, output, prints
from test_device_links import Launches, as_targets
from test_export import CMAKE, through_cmake

CTEST = str(Path(CMAKE).with_name("ctest"))
GENERATORS = pytest.mark.parametrize(
    "generator", ["Ninja", pytest.param("Unix Makefiles", marks=needs("make"))]
)
WAVE = {
    "mcpy.toml": """
        [package]
        name = "wave"
        version = "1.2"
        [features]
        loud = []
        [targets.core]
        kind = "shared"
        soversion = 1
        sources = ["core.c"]
        [targets.wave]
        kind = "lib"
        sources = ["src/*"]
        deps = ["core"]
        public.defines = [{ value = "LOUD=1000", when = 'feature = "loud"' }]
        [targets.tool]
        kind = "bin"
        sources = ["tool.cpp"]
        [actions.table]
        role = "source"
        targets = ["wave"]
        inputs = ["table.in"]
        outputs = ["${gen}/table.h"]
        command = ["cp", "${inputs}", "${outputs}"]
    """,
    "table.in": "#define TABLE 100",
    "core.c": "int core(void) { return 1; }",
    "include/wave.h": '#include "table.h"\nint wave();\n#ifndef LOUD\n#define LOUD 0\n#endif',
    "src/wave.cpp": 'extern "C" int core();\n#ifndef PARENT\n#define PARENT 0\n#endif\n'
    "int wave() { return core() + PARENT; }",
    "tool.cpp": prints("wave()", "#include <wave.h>"),
}
HEAD = "cmake_minimum_required(VERSION 3.20)\n"


def run(project, *words, status=0):
    env = {**project.env, "PATH": f"{Path(MCPY).parent}:{project.env['PATH']}"}
    done = subprocess.run(words, cwd=project.scratch, env=env, capture_output=True, text=True)
    assert bool(done.returncode) == bool(status), done.stdout + done.stderr
    return done.stdout + done.stderr


def configure(project, source, *words, **options):
    return run(project, CMAKE, "-S", source, "-B", "b", "-GNinja", *words, **options)


def exported(project, parent=None, main=None):
    project.mcpy("export", "cmake")
    if parent:
        project.write({"../parent/CMakeLists.txt": HEAD + parent, "../parent/main.cpp": main})
    return project


@pytest.mark.slow
@GENERATORS
def test_a_parent_links_the_library_and_follows_every_edit(project, generator):
    parent = """
        project(parent CXX)
        add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-DPARENT=20>)
        set(WAVE_FEATURES loud)
        add_subdirectory(../app wave)
        add_custom_command(OUTPUT said.txt COMMAND wave::tool > said.txt DEPENDS wave::tool)
        add_executable(user main.cpp said.txt)
        target_link_libraries(user wave::wave)
    """
    exported(project.write(WAVE), parent, prints("wave() + TABLE + LOUD", "#include <wave.h>"))
    before, build = sorted(project.root.rglob("*")), project.scratch / "the build"
    run(
        project,
        CMAKE,
        "-S",
        "parent",
        "-B",
        build,
        "-G",
        generator,
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
        "-DCMAKE_C_FLAGS=-DFOR_C",
    )

    def built():
        run(project, CMAKE, "--build", build)
        return output(build / "user")

    assert built() == "1121" and (build / "said.txt").read_text() == "21\n"
    (command,) = re.findall(
        r".*core\.c\.o.*", (build / "wave/mcpy/.latest/compile_commands.json").read_text()
    )[:1]
    assert all(flag in command for flag in ("-O2", "-g", "-DNDEBUG", "-DFOR_C")) and "PARENT" not in command
    again = run(project, CMAKE, "--build", build)
    assert "nothing to do" in again and not re.search("Building|Linking|compile|Configuring", again)
    assert sorted(project.root.rglob("*")) == before

    project.edit("core.c", "1", "2")
    project.edit("table.in", "100", "300")
    assert built() == "1322"
    project.edit("src/wave.cpp", "core() +", "core() * 2 +")
    assert built() == "1324"
    project.edit("mcpy.toml", "LOUD=1000", "LOUD=5000")
    assert built() == "5324"
    project.write({"src/new.cpp": "int more() { return 1; }"}).edit(
        "src/wave.cpp", "int wave() { return", "int more();\nint wave() { return more() +"
    )
    assert built() == "5325"


@pytest.mark.slow
@GENERATORS
def test_the_usual_four_commands_work_at_the_top(project, generator):
    tests = """
        [targets.setup]
        kind = "test"
        command = ["touch", "${gen}/ready"]
        [targets.later]
        kind = "test"
        command = ["test", "-e", "${gen}/ready"]
        after = ["setup"]
        labels = ["quick"]
    """
    project.write({
        **WAVE,
        "mcpy.toml": WAVE["mcpy.toml"] + tests,
        "tests/sums.cpp": "#include <wave.h>\nint main() { return wave() != 1; }",
        "tests/skips.c": "int main(void) { return 77; }",
    })  # fmt: skip
    exported(project)
    build, prefix = project.root / "b", project.scratch / "prefix"
    run(
        project,
        CMAKE,
        "-S",
        "app",
        "-B",
        build,
        "-G",
        generator,
        "-DCMAKE_INSTALL_LIBDIR=lib64",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    )
    run(project, CMAKE, "--build", build)
    assert "wave.cpp" in (build / "compile_commands.json").read_text()
    assert "out of 2" in run(project, CTEST, "--test-dir", build, "-L", "quick")
    said = run(project, CTEST, "--test-dir", build, "-j2", "-V")
    assert "out of 4" in said and "skips (Skipped)" in said and "compile" not in said
    project.write({"tests/new.c": "int main(void) { return 1; }"})
    run(project, CMAKE, "--build", build)
    assert "new (Failed)" in run(project, CTEST, "--test-dir", build, status=1)

    run(project, CMAKE, "--install", build, "--prefix", "prefix", "--strip")
    assert str(prefix / "lib64/libcore.so.1") in (build / "install_manifest.txt").read_text().split("\n")
    assert output(prefix / "bin/tool") == "1" and ".symtab" not in output(
        "readelf", "-S", prefix / "bin/tool"
    )
    main = prints("wave() + TABLE", "#include <wave.h>")
    assert (
        output(through_cmake(project, prefix, f"wave PATHS {prefix}/lib64/cmake", "wave::wave", main))
        == "101"
    )


@pytest.mark.slow
def test_fetched_device_code_is_built_for_the_parents_architectures(project, card):
    launches, main = Launches(as_targets(project), card), (project.root / "src/main.cpp").read_text()
    level = card.arch.removeprefix("sm_")
    parent = f"""
        project(parent CXX CUDA)
        include(FetchContent)
        FetchContent_Declare(app SOURCE_DIR {project.root})
        FetchContent_MakeAvailable(app)
        add_executable(user main.cpp)
        target_link_libraries(user app::left app::right)
    """
    exported(project, parent, main)
    configure(
        project,
        "parent",
        f"-DCMAKE_CUDA_ARCHITECTURES={level}-real",
        "-DCMAKE_CUDA_FLAGS=-Wall",
    )
    run(project, CMAKE, "--build", "b", "--target", "user")
    assert device_code(project.scratch / "b/user") == {f"sm_{level}"}
    launches.check(project.scratch / "b/user", left=1, right=1)
    assert "nothing to do" in run(project, CMAKE, "--build", "b", "--target", "user")


@pytest.mark.slow
@MODULES
def test_a_parent_imports_a_module_with_its_own_compiler(project):
    project.write({
        "mcpy.toml": PACKAGE + 'standard = "c++20"',
        "src/greeting.cppm": "export module greeting;\nexport int compiler() { return __clang_major__; }",
    })  # fmt: skip
    parent = "cmake_policy(VERSION 3.28)\nproject(parent CXX)\nadd_subdirectory(../app app)\n"
    parent += "add_executable(user main.cpp)\n"
    parent += (
        "set_target_properties(user PROPERTIES CXX_EXTENSIONS OFF)\ntarget_link_libraries(user app::app)"
    )
    exported(project, parent, prints("compiler()", "import greeting;"))
    configure(
        project,
        "parent",
        "-DCMAKE_CXX_COMPILER=clang++-19",
        "-DCMAKE_CXX_EXTENSIONS=OFF",
    )
    run(project, CMAKE, "--build", "b")
    assert output(project.scratch / "b/user") == "19"


def test_export_replaces_only_its_own_file_and_says_how_to_get_mcpy(project):
    project.write({"mcpy.toml": PACKAGE, "CMakeLists.txt": "project(mine)"})
    assert (
        project.mcpy("export", "cmake", status=1)
        and (project.root / "CMakeLists.txt").read_text() == "project(mine)"
    )
    (project.root / "CMakeLists.txt").unlink()
    exported(project).edit("mcpy.toml", "app", "renamed")
    assert len((exported(project).root / "CMakeLists.txt").read_text().splitlines()) <= 10
    assert "exported" in project.refused("usage", "--check", verb="init", status=2)
    done = subprocess.run(
        [CMAKE, "-B", "b"], cwd=project.root, env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True
    )
    assert (
        done.returncode
        and "renamed is built by mcpy" in done.stderr
        and "pip install mcpy-build" in " ".join(done.stderr.split())
    )
    project.edit("CMakeLists.txt", "include(", "message(edited)\ninclude(")
    project.mcpy("export", "cmake", status=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "lines,wanted",
    [
        ('set(CMAKE_C_FLAGS "-O2 -DNDEBUG")', "11"),
        ("set(CMAKE_BUILD_TYPE Release)\nset(CMAKE_C_FLAGS_RELEASE -O2)", "10"),
        ("add_compile_options($<$<COMPILE_LANGUAGE:C>:-O2>)\nadd_compile_definitions(NDEBUG)", "11"),
        ('set(CMAKE_C_FLAGS "-Ofast -UNDEBUG -O0 -DNDEBUG")', "1"),
    ],
)
def test_a_parent_in_c_gives_its_own_flags(project, lines, wanted):
    code = "int core(void) { return 0\n#ifdef __OPTIMIZE__\n+ 10\n#endif\n#ifdef NDEBUG\n+ 1\n#endif\n; }"
    project.write(
        {"mcpy.toml": PACKAGE + '[targets.core]\nkind = "shared"\nsources = ["core.c"]', "core.c": code}
    )
    parent = f"""
        project(parent C)
        {lines}
        set(CMAKE_SHARED_LINKER_FLAGS -Wl,-z,now)
        add_subdirectory(../app app)
        add_executable(user main.c)
        target_link_libraries(user app::core)
    """
    main = '#include <stdio.h>\nint core(void);\nint main(void) { printf("%d", core()); }'
    exported(project).write({"../parent/CMakeLists.txt": HEAD + parent, "../parent/main.c": main})
    configure(project, "parent")
    run(project, CMAKE, "--build", "b")
    assert output(project.scratch / "b/user") == wanted
    assert "NOW" in output("readelf", "-d", project.scratch / "b/app/mcpy/.latest/lib/libcore.so")


@pytest.mark.slow
def test_link_options_with_generator_expressions_reach_the_link(project):
    manifest = PACKAGE + '[targets.core]\nkind = "shared"\nsources = ["core.c"]'
    conditions = {
        "always": "1",
        "on_the_host": "HOST_LINK",
        "in_its_language": "$<LINK_LANGUAGE:CXX>",
        "in_another_language": "$<LINK_LANGUAGE:Fortran>",
        "on_the_device": "DEVICE_LINK",
    }
    options = " ".join(f"$<{when}:-Wl,--defsym,mark_{name}=1>" for name, when in conditions.items())
    parent = f"project(parent CXX)\nadd_link_options({options})\nadd_subdirectory(../app app)"
    exported(project.write({"mcpy.toml": manifest, "core.c": "int core;"}))
    project.write({"../parent/CMakeLists.txt": HEAD + parent})
    configure(project, "parent")
    run(project, CMAKE, "--build", "b")
    defined = output("nm", project.scratch / "b/app/mcpy/.latest/lib/libcore.so")
    assert [name for name in conditions if f"mark_{name}" in defined] == list(conditions)[:3]


@pytest.mark.slow
def test_ctest_skips_what_mcpy_skips_and_another_bindir_is_refused(project):
    tests = """
        [targets.setup]
        kind = "test"
        command = ["sh", "-c", "exit 77"]
        [targets.later]
        kind = "test"
        command = ["false"]
        after = ["setup"]
    """
    exported(project.write({**WAVE, "mcpy.toml": WAVE["mcpy.toml"] + tests}))
    configure(project, "app", "-DCMAKE_INSTALL_BINDIR=tools")
    run(project, CMAKE, "--build", "b")
    assert "later (Skipped)" in run(project, CTEST, "--test-dir", "b")
    assert "BINDIR is tools" in run(project, CMAKE, "--install", "b", "--prefix", "prefix", status=1)
    assert not (project.scratch / "prefix").exists()


@pytest.mark.slow
@pytest.mark.parametrize("choice", ["SKIP_RPATH", "SKIP_BUILD_RPATH", "BUILD_WITH_INSTALL_RPATH", "OTHER"])
def test_a_parents_installed_program_does_not_look_in_the_build_directory(project, choice):
    manifest = PACKAGE + '[targets.core]\nkind = "shared"\nsources = ["core.c"]'
    parent = """
        project(parent CXX)
        add_subdirectory(../app app)
        add_executable(user main.cpp)
        target_link_libraries(user app::core)
        install(TARGETS user)
    """
    project.write({"mcpy.toml": manifest, "core.c": "int core;"})
    configure(exported(project, parent, prints("core", "extern int core;")), "parent", f"-DCMAKE_{choice}=ON")
    run(project, CMAKE, "--build", "b")
    run(project, CMAKE, "--install", "b", "--prefix", "prefix")
    assert "/b/app" not in output("readelf", "-d", project.scratch / "prefix/bin/user")
    assert ("/b/app" in output("readelf", "-d", project.scratch / "b/user")) == (choice == "OTHER")


@pytest.mark.slow
@needs("pkg-config")
def test_pkg_config_searches_the_prefixes_as_the_parent_would(project):
    first = (
        f"first/lib/{output('cc', '-print-multiarch')}" if output("cc", "-print-multiarch") else "first/lib64"
    )
    for folder, value in {first: 1, "second/lib": 2}.items():
        project.write(
            {f"../{folder}/pkgconfig/dep.pc": f"Name: d\nDescription: d\nVersion: 1\nCflags: -DV={value}"}
        )
    manifest = PACKAGE + '[dependencies]\ndep = { pkg_config = "dep" }'
    exported(project.write({"mcpy.toml": manifest, "src/main.cpp": prints("V")}))
    configure(project, "app", f"-DCMAKE_PREFIX_PATH={project.scratch}/first;{project.scratch}/second")
    run(project, CMAKE, "--build", "b")
    assert output(project.scratch / "b/mcpy/.latest/bin/app") == "1"


@pytest.mark.slow
@pytest.mark.parametrize("variable,folder", [("Foo_ROOT", ""), ("Foo_DIR", "/lib/cmake/Foo")])
def test_a_package_is_found_where_the_parent_is_told_to_look(project, variable, folder):
    for value in "12":
        config = "add_library(Foo::Foo INTERFACE IMPORTED)\n"
        config += f"set_property(TARGET Foo::Foo PROPERTY INTERFACE_COMPILE_DEFINITIONS V={value})"
        project.write({f"../foo{value}/lib/cmake/Foo/FooConfig.cmake": config})
    manifest = PACKAGE + '[dependencies]\nfoo = { cmake = "Foo" }'
    exported(project.write({"mcpy.toml": manifest, "src/main.cpp": prints("V")}))
    project.env["CMAKE_PREFIX_PATH"] = str(project.scratch / "foo1")
    configure(project, "app", f"-D{variable}={project.scratch}/foo2{folder}")
    run(project, CMAKE, "--build", "b")
    assert output(project.scratch / "b/mcpy/.latest/bin/app") == "2"


@pytest.mark.slow
@GENERATORS
def test_a_language_that_the_parent_turns_on_later_counts_from_the_first_build(project, generator):
    project.write({"mcpy.toml": PACKAGE + '[build]\naccel = "cuda+sm_80"', "src/k.cu": KERNEL})
    exported(project, "project(parent CXX)\nadd_subdirectory(../app app)\nenable_language(CUDA)", "")
    project.env["CUDAARCHS"] = "90-real"
    run(project, CMAKE, "-S", "parent", "-B", "b", "-G", generator)
    run(project, CMAKE, "--build", "b")
    assert device_code(project.scratch / "b/app/mcpy/.latest/lib/libapp.a", section="") == {"sm_90"}
    assert "Configuring" not in run(project, CMAKE, "--build", "b")


@pytest.mark.slow
def test_another_datadir_is_refused_only_if_there_is_data(project):
    exported(project.write({"mcpy.toml": PACKAGE, "src/main.cpp": prints("1"), "a.txt": ""}))
    for listed, status in (("", 0), ('[install]\n"share/app" = ["a.txt"]', 1)):
        configure(
            project.write({"mcpy.toml": PACKAGE + listed}), "app", "-DCMAKE_INSTALL_DATADIR=share/games"
        )
        said = run(project, CMAKE, "--install", "b", "--prefix", "prefix", status=status)
    assert "DATADIR is share/games" in said

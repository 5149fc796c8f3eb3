"""`mcpy init`: the manifest that it writes builds the project, and reads well."""

import pytest
import tomli
from harness import KERNEL, MAIN, device_code, output, prints

HEAD = "cmake_minimum_required(VERSION 3.20)\n"
OPENS_A_FILE = '#include <stdio.h>\nint main() { return !fopen("file", "r"); }'
ASKS_MORE = "#include <math.h>\nvolatile double x = 49;\nint root(void) { return sqrt(x); }"


def moved_in(project, *words):
    """Returns the answer and the manifest. Nothing else may have changed."""
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    answer = project.json("init", *words)
    assert {path: path.read_bytes() for path in before} == before
    made = {path.name for path in project.root.iterdir() if path.is_file() and path not in before}
    assert made <= {"mcpy.toml", "build.py", "compile_commands.json", "mcpy.lock"}
    for name in made - {"compile_commands.json", "mcpy.lock"}:
        text = (project.root / name).read_text()
        assert "mcpy-init-" not in text and "/usr/" not in text and str(project.root) not in text
    return answer, tomli.loads((project.root / "mcpy.toml").read_text())


def verdicts(project, *words):
    return {test["name"]: test["status"] for test in project.json("test", *words)["tests"]}


@pytest.mark.slow
def test_a_folder_with_one_program(project):
    project.write({
        "main.cpp": prints("root() + N", '#include "sub/n.h"\n#include "part.cpp"\nextern "C" int root();'),
        "part.cpp": "int once;",
        "headers/sub/n.h": "#define N 1",
        "lib/root.c": ASKS_MORE + "\n/*\nint main() {}\n*/",
        "lib/k.cu": KERNEL,
        "build/old.cpp": "broken",
    })  # fmt: skip
    assert list(moved_in(project)[1]["targets"]) == ["app"]
    assert project.run() == "8" and "sm_80" in device_code(project.artifact("app"))
    assert "already exists" in project.refused("already-exists", verb="init")


def test_a_folder_with_a_library_programs_and_tests(project):
    tools = {f"tools/{name}.c": "int root(void);\nint main(void)\n{ return root() != 7; }" for name in "abc"}
    project.write(
        {**tools, "src/root.c": ASKS_MORE, "tests/t.c": "int help(void);\nint main() { return help(); }"}
    )
    project.write({"tests/help.c": "int root(void);\nint help(void) { return root() - 7; }"})
    assert moved_in(project)[1]["targets"]["${each.stem}"]["each"] == ["tools/*.c"]
    assert project.run("b") == "" and verdicts(project) == {"t": "passed"}


@pytest.mark.slow
def test_a_folder_with_nothing_to_build_is_refused(project):
    project.write({"notes.txt": ""}).refused("glob-empty", verb="init")
    project.refused("input-missing", "--from-cmake", verb="init")
    project.write({"CMakeLists.txt": HEAD + "project(p C)\nmessage(FATAL_ERROR broken)"})
    assert "broken" in project.refused("tool-failed", "--from-cmake", verb="init")
    text = 'project(p C)\nadd_library(f f.c)\ntarget_compile_definitions(f PRIVATE "M=\\"a;b\\"")'
    project.write({"CMakeLists.txt": HEAD + text, "f.c": ""})
    assert "own command for f.c" in project.refused("tool-failed", "--from-cmake", verb="init")
    assert not (project.root / "mcpy.toml").exists()


LIBRARY = """
    project(shop VERSION 1.2.3 LANGUAGES C CXX)
    set(CMAKE_CXX_STANDARD 20)
    add_compile_options(-Wall)
    set(HAVE_SIZE 1)
    set(SIZE 5)
    configure_file(config.h.in include/config.h)
    configure_file(own.h.in ${CMAKE_CURRENT_SOURCE_DIR}/include/own.h)
    find_package(Threads)
    add_executable(tabulate tools/tabulate.c)
    add_custom_command(OUTPUT table.c COMMAND tabulate 30 > table.c DEPENDS tabulate)
    add_library(parts OBJECT parts/registered.cpp)
    add_library(core src/a.c src/b.c src/c.c src/deep/d.c ${CMAKE_CURRENT_BINARY_DIR}/table.c)
    target_include_directories(core PUBLIC include ${CMAKE_CURRENT_BINARY_DIR}/include)
    target_compile_definitions(core PUBLIC WITH_CORE PRIVATE "WHERE=\\"${CMAKE_CURRENT_SOURCE_DIR}/data\\"")
    target_link_libraries(core PUBLIC m Threads::Threads)
    set_source_files_properties(src/b.c PROPERTIES COMPILE_DEFINITIONS ONLY_B=2)
    add_executable(app main.cpp $<TARGET_OBJECTS:parts>)
    target_link_libraries(app core)
    add_custom_target(docs COMMAND echo docs)
    add_custom_command(TARGET app POST_BUILD COMMAND echo done)
    enable_testing()
    foreach(name one two three)
      add_executable(test_${name} tests/${name}.c)
      target_link_libraries(test_${name} core)
      add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/data)
    endforeach()
    add_test(NAME says COMMAND app)
    set_tests_properties(says PROPERTIES PASS_REGULAR_EXPRESSION "^44" LABELS quick)
    add_test(NAME fails COMMAND tabulate)
    set_tests_properties(fails PROPERTIES WILL_FAIL TRUE)
"""


@pytest.mark.slow
def test_a_library_with_generated_files_and_tests(project):
    declarations = '#include <config.h>\n#include <own.h>\nextern "C" int root(), b, table;\nint hooks;'
    project.write({
        "CMakeLists.txt": HEAD + LIBRARY,
        "config.h.in": '#cmakedefine HAVE_SIZE\n#cmakedefine LACKING\n#define SIZE ${SIZE}\n'
        '#define V "@PROJECT_VERSION@"',
        "own.h.in": "#define OWN (@SIZE@ - 6)",
        "include/core.h": "",
        "tools/tabulate.c": '#include <stdio.h>\n'
        'int main(int n, char** v) { return n < 2 || !printf("int table = %s;", v[1]); }',
        "parts/registered.cpp": "extern int hooks;\nint registered = ++hooks;\n"
        "static_assert(__cplusplus == 202002);",
        "src/a.c": ASKS_MORE,
        "src/b.c": "int b = ONLY_B;",
        "src/c.c": "const char* where = WHERE;\n#ifdef ONLY_B\n#error\n#endif",
        "src/deep/d.c": "typeof(1) d;",
        "src/windows.c": "broken",
        "main.cpp": prints("root() + b + table + SIZE + OWN + hooks * WITH_CORE", declarations),
        "data/file": "",
        "tests/unbuilt.c": "broken",
        **{f"tests/{name}.c": OPENS_A_FILE for name in ("one", "two", "three")},
    })  # fmt: skip
    answer, manifest = moved_in(project, "--from-cmake")
    assert project.run("app") == "44"
    assert verdicts(project) == dict.fromkeys(["one", "two", "three", "says", "fails"], "passed")

    core = manifest["targets"]["core"]
    assert manifest["package"]["version"] == "1.2.3" and manifest["build"]["cflags"] == ["-Wall"]
    assert core["sources"] == ["${gen}/table.c", "src/**/*.c", "!src/windows.c"]
    assert core["public"]["defines"] == ["WITH_CORE"] and "defines" not in manifest["targets"]["app"]
    assert manifest["targets"]["${each.stem}"]["output"] == "bin/test_${each.stem}"
    lost = {each["at"]: each["text"] for each in answer["not_carried"]}
    assert "docs" in lost["CMakeLists.txt:21"] and "when app is built" in lost["CMakeLists.txt:22"]
    assert [
        difference["text"] for difference in answer["differences"] if "only CMake" in difference["text"]
    ] == []

    # The template is still what counts, and a test can still fail.
    project.edit("own.h.in", "6", "5")
    assert project.json("test", "says", status=1)["tests"][0]["output"] == "45"


@pytest.mark.slow
def test_two_configurations_make_one_manifest(project):
    project.write({
        "CMakeLists.txt": HEAD + """
            project(app CXX)
            add_executable(app main.cpp)
            if(WITH_CUDA)
              enable_language(CUDA)
              set_target_properties(app PROPERTIES CUDA_ARCHITECTURES "80-real;90-real")
              add_library(kernels gpu/a.cu gpu/b.cu)
              add_library(newest gpu/new/c.cu)
              set_target_properties(kernels PROPERTIES CUDA_SEPARABLE_COMPILATION ON
                CUDA_ARCHITECTURES "80-real;90-real")
              set_target_properties(newest PROPERTIES CUDA_ARCHITECTURES 90-real)
              target_compile_options(kernels PRIVATE --extended-lambda -Xcompiler=-Wall,-Wextra)
              target_link_libraries(app kernels newest cuda)
              target_compile_definitions(app PRIVATE N=2)
            else()
              target_sources(app PRIVATE cpu.cpp)
              target_compile_definitions(app PRIVATE N=1)
            endif()
        """,
        "main.cpp": prints("N + part()", "int part();"),
        "cpu.cpp": "int part() { return 10; }",
        "gpu/a.cu": "__device__ int far();\n__global__ void k(int* p) { *p = far(); }\n"
        "int part() { return 20; }",
        "gpu/b.cu": "__device__ int far() { return 1; }",
        "gpu/new/c.cu": KERNEL,
    })  # fmt: skip
    answer, manifest = moved_in(project, "--from-cmake", "--also", "-DWITH_CUDA=OFF", "--", "-DWITH_CUDA=ON")
    project.pretend_driver(13000)
    assert project.run() == "22" and project.run("--no-accel") == "11"
    assert manifest["build"]["accel"] == "cuda+{sm_80,sm_90}" and "cuda:driver" in str(
        manifest["targets"]["app"]
    )
    assert device_code(project.artifact("app")) == {"sm_80", "sm_90"}
    assert device_code(project.artifact("newest"), section="") == {"sm_90"}
    assert manifest["targets"]["kernels"]["cuda"] == {
        "flags": ["--extended-lambda"],
        "host_flags": ["-Wall", "-Wextra"],
        "rdc": True,
    }
    assert [difference for difference in answer["differences"] if "only CMake" in difference["text"]] == []


@pytest.mark.slow
def test_a_configuration_with_no_other_backend_is_a_feature(project):
    text = "project(app CXX)\nadd_executable(app main.cpp)\nconfigure_file(n.h.in n.h)\n"
    text += "include_directories(${CMAKE_BINARY_DIR})"
    project.write(
        {
            "CMakeLists.txt": HEAD + text,
            "n.h.in": "#cmakedefine01 FAST",
            "main.cpp": prints("FAST", "#include <n.h>"),
        }
    )
    moved_in(project, "--from-cmake", "--also", "-DFAST=ON", "--also", "-DSLOW=ON")
    assert (project.run(), project.run("--features", "fast")) == ("0", "1")
    assert "whole configuration" in project.refused("usage", "--features", "fast,slow", status=2)


@pytest.mark.slow
def test_what_is_fetched_or_found_becomes_a_dependency(project):
    library = "project(far C)\nadd_library(far far.c)\ntarget_include_directories(far PUBLIC .)"
    found = "add_library(near_n INTERFACE IMPORTED)\n"
    found += 'target_include_directories(near_n INTERFACE "${CMAKE_CURRENT_LIST_DIR}/../../../include")'
    project.write({
        "../far/CMakeLists.txt": HEAD + library,
        "../far/far.c": "int far = 3;",
        "../far/far.h": 'extern "C" int far;',
        "../prefix/lib/cmake/Near/NearConfig.cmake": found,
        "../prefix/include/near.h": "#define NEAR 4",
        "main.cpp": prints("far + NEAR", "#include <far.h>\n#include <near.h>"),
        "CMakeLists.txt": HEAD + f"""
            project(app C CXX)
            include(FetchContent)
            FetchContent_Declare(far GIT_REPOSITORY {(project.scratch / "far").as_uri()} GIT_TAG v1)
            FetchContent_MakeAvailable(far)
            find_package(Near REQUIRED)
            add_executable(app main.cpp)
            target_link_libraries(app far near_n)
        """,
    })  # fmt: skip
    for words in (["init"], ["add", "."], ["commit", "-m", "One"], ["tag", "v1"]):
        output(
            "git",
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.invalid",
            *words,
            cwd=project.scratch / "far",
        )
    project.env["CMAKE_PREFIX_PATH"] = str(project.scratch / "prefix")
    dependencies = moved_in(project, "--from-cmake")[1]["dependencies"]
    assert (
        project.run() == "7"
        and dependencies["Near"] == {"cmake": "Near"}
        and dependencies["far"]["tag"] == "v1"
    )


def test_a_difference_is_listed_with_its_place(project):
    """mcpy searches `include` unasked, and here that hides a header."""
    project.write(
        {
            "CMakeLists.txt": HEAD + "project(app C)\nadd_executable(app m.c)",
            "m.c": MAIN,
            "include/stdio.h": "",
        }
    )
    (difference,) = moved_in(project, "--from-cmake")[0]["differences"]
    assert difference == {
        "text": "only mcpy has include_dirs include, for m.c of app",
        "at": "CMakeLists.txt:3",
    }


@pytest.mark.slow
def test_the_old_find_module_for_cuda(project):
    project.write({
        "CMakeLists.txt": HEAD + """
            project(app CXX)
            find_package(CUDA REQUIRED)
            set(CUDA_SEPARABLE_COMPILATION ON)
            include_directories("my headers")
            add_definitions(-DA=1)
            cuda_add_executable(app main.cpp a.cu b.cu OPTIONS -gencode arch=compute_90,code=sm_90 -DB=20)
        """,
        "main.cpp": prints("part()", "int part();"),
        "my headers/far.h": "__device__ int far();",
        "a.cu": "#include <far.h>\n__global__ void k(int* p) { *p = far(); }\nint part() { return A + B; }",
        "b.cu": "__device__ int far() { return 1; }",
    })  # fmt: skip
    assert moved_in(project, "--from-cmake")[0]["not_carried"] == []
    assert project.run() == "21" and device_code(project.artifact("app")) == {"sm_90"}


@pytest.mark.slow
def test_links_that_hold_a_device_compilers_flags_and_an_odd_version(project):
    project.write({
        "CMakeLists.txt": HEAD + """
            set(CMAKE_CUDA_ARCHITECTURES 90)
            set(CMAKE_CUDA_FLAGS "--use_fast_math -Xptxas -O2 -DPAIR=1\\\\\\\\,2")
            project(app C CUDA)
            add_library(far SHARED far.c)
            set_target_properties(far PROPERTIES VERSION 1.3-motley)
            add_executable(app main.cu)
            target_link_libraries(app far)
        """,
        "far.c": "int far = 3;",
        "main.cu": prints("far * n[1]", 'extern "C" int far;\nint n[] = {PAIR};\n' + KERNEL),
    })  # fmt: skip
    assert "ldflags" not in str(moved_in(project, "--from-cmake")[1]) and project.run() == "6"


def test_tests_keep_their_meaning_and_stay_out_of_the_sources(project):
    project.write({
        "CMakeLists.txt": HEAD + r"""
            project(app C)
            add_executable(crash crash.c)
            configure_file(data/in.txt sub/in.txt COPYONLY)
            enable_testing()
            add_test(NAME removes COMMAND rm -rf data)
            add_test(NAME reads COMMAND grep word sub/in.txt)
            add_test(NAME crashes COMMAND crash)
            add_test(NAME skips COMMAND sh -c "exit 2")
            add_test(NAME lines COMMAND seq 2)
            add_test(NAME script COMMAND ${CMAKE_COMMAND} -P ${CMAKE_SOURCE_DIR}/check.cmake)
            set_tests_properties(crashes PROPERTIES WILL_FAIL ON)
            set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 2)
            set_tests_properties(lines PROPERTIES PASS_REGULAR_EXPRESSION "1\n2")
        """,
        "crash.c": "#include <stdlib.h>\nint main() { abort(); }",
        "check.cmake": "message(fine)",
        "data/in.txt": "word",
    })  # fmt: skip
    moved_in(project, "--from-cmake")
    found = {test["name"]: test["status"] for test in project.json("test", status=1)["tests"]}
    passed = dict.fromkeys(["removes", "reads", "lines", "script"], "passed")
    assert found == {**passed, "crashes": "failed", "skips": "skipped"}
    assert (project.root / "data/in.txt").exists()


def test_a_script_finds_the_programs_where_it_runs(project):
    project.write({
        "CMakeLists.txt": HEAD + "project(p C)\nenable_testing()\nadd_subdirectory(checks)",
        "checks/CMakeLists.txt": """
            add_executable(one one.c)
            add_executable(two one.c)
            add_test(NAME both COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/both.sh)
        """,
        "checks/one.c": "int main() { return 0; }",
        "checks/both.sh": "#!/bin/sh\n./one && ./two",
    })  # fmt: skip
    moved_in(project, "--from-cmake")
    assert verdicts(project) == {"both": "passed"} and project.json("test")["ran"] == 0
    project.edit("checks/one.c", "0", "1")
    assert project.json("test", status=1)["tests"][0]["status"] == "failed"

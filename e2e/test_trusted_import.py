"""What `mcpy init --from-cmake` carries of names, dependencies and tests, what it lists, and `--check`."""

import shutil

import pytest
from harness import KERNEL, MAIN, MPI, needs, output, prints
from test_export import through_cmake
from test_init import HEAD, moved_in, verdicts

from mcpy.migrate.cmake_patterns import translated

pytestmark = pytest.mark.slow

WAVE = {
    "CMakeLists.txt": HEAD + """
        project(waves VERSION 2.1.0 LANGUAGES CXX)
        add_library(wave_shared SHARED wave.cpp)
        set_target_properties(wave_shared PROPERTIES OUTPUT_NAME wave
            EXPORT_NAME wave VERSION 2.1.0 SOVERSION 2)
        target_include_directories(wave_shared PUBLIC $<BUILD_INTERFACE:${CMAKE_SOURCE_DIR}>)
        target_compile_definitions(wave_shared INTERFACE USING=100 PRIVATE $<$<CONFIG:Debug>:CHECKED>)
        target_precompile_headers(wave_shared PRIVATE inner.h)
        add_executable(tool main.cpp)
        target_link_libraries(tool wave_shared)
        install(TARGETS wave_shared tool EXPORT all)
        install(EXPORT all NAMESPACE Wave:: DESTINATION lib/cmake/Wave)
        install(FILES wave.h TYPE INCLUDE)
        enable_testing()
        add_test(NAME smoke COMMAND tool)
    """,
    "wave.h": "int wave();",
    "inner.h": "#ifdef CHECKED\n#define N 2\n#else\n#define N 1\n#endif",
    "wave.cpp": "#ifdef USING\n#error\n#endif\nint wave() { return N; }",
    "main.cpp": prints("wave() + USING", "#include <wave.h>"),
}  # fmt: skip


def texts(answer):
    return [remark["text"] for remark in (*answer["differences"], *answer["not_carried"])]


def test_those_outside_see_the_same_library(project):
    answer, manifest = moved_in(project.write(WAVE), "--from-cmake")
    assert texts(answer) == [] and manifest["targets"]["wave"]["pch"] == "inner.h"
    assert (project.run("--release"), project.run()) == ("101", "102") and verdicts(project) == {
        "smoke": "passed"
    }
    project.mcpy("install", "--release", "--prefix", prefix := project.scratch / "prefix")
    assert [path.name for path in prefix.glob("include/*")] == ["wave.h"] and output(
        prefix / "bin/tool"
    ) == "101"
    assert (prefix / "lib/libwave.so.2").resolve().name == "libwave.so.2.1.0"
    assert output(through_cmake(project, prefix, "WAVE 2.1", "Wave::wave", WAVE["main.cpp"])) == "101"


def test_check_follows_edits_to_either_build(project):
    moved_in(project.write(WAVE), "--from-cmake")
    project.edit("mcpy.toml", "[targets.tool]", '[targets.renamed]\noutput = "bin/tool"')
    project.edit("mcpy.toml", "target.tool", "target.renamed")
    assert texts(project.json("init", "--check", status=1)) == [
        "only CMake's install answers to the CMake target Wave::tool"
    ]
    project.edit("mcpy.toml", "renamed", "tool")
    assert "they agree" in project.mcpy("init", "--check").stderr

    project.edit("mcpy.toml", '"2.1.0"\n', '"3.0.0"\n')
    project.edit("mcpy.toml", "[targets.smoke]", '[targets.smoke]\nargs = ["-q"]')
    project.edit(
        "CMakeLists.txt",
        "enable_testing()",
        "enable_testing()\nadd_custom_target(docs echo)\nadd_definitions(-DNEW)",
    )
    found = "\n".join(texts(project.json("init", "--check", status=1)))
    for text in (
        "soname is libwave.so.2 in CMake and libwave.so.3",
        "only CMake has defines NEW",
        "'-q'",
        "custom target docs",
    ):
        assert text in found
    with (project.root / "mcpy.toml").open("a") as manifest:
        manifest.write("".join(f"# {line}\n" for line in found.splitlines()))
    assert "they agree" not in project.mcpy("init", "--check").stderr


def test_what_is_not_carried_stays_in_the_manifest(project):
    project.write({
        "CMakeLists.txt": HEAD + """
            project(app C)
            execute_process(COMMAND git rev-parse HEAD OUTPUT_VARIABLE HASH ERROR_QUIET)
            add_executable(app main.c)
            add_custom_target(stamp ALL COMMAND touch stamp)
            add_dependencies(app stamp)
            target_link_libraries(app -Wl,-Bstatic m -Wl,-Bdynamic)
            install(CODE "message(hello)")
            install(FILES main.c DESTINATION /etc)
            enable_testing()
            add_test(NAME wide COMMAND app)
            set_tests_properties(wide PROPERTIES PROCESSORS 4 RESOURCE_GROUPS gpus:1 RUN_SERIAL ON COST 3)
        """,
        "main.c": MAIN,
    })  # fmt: skip
    found = texts(moved_in(project, "--from-cmake")[0])
    comments = [
        line for line in (project.root / "mcpy.toml").read_text().splitlines() if line.startswith("#  ")
    ]
    for text in (
        "git rev-parse",
        "target stamp",
        "-Bstatic",
        "CODE",
        "/etc",
        "PROCESSORS",
        "RESOURCE_GROUPS",
        "RUN_SERIAL",
    ):
        assert sum(text in line for line in found) == sum(text in line for line in comments) == 1, text
    assert len(found) == 8 and project.json("init", "--check")["not_carried"] == []


@needs("/usr/src/googletest")
def test_a_project_that_fetches_googletest(project):
    archive = shutil.make_archive(project.scratch / "googletest", "zip", "/usr/src", "googletest")
    project.write({
        "CMakeLists.txt": HEAD + f"""
            project(app CXX)
            include(FetchContent)
            FetchContent_Declare(googletest URL file://{archive})
            set(BUILD_GMOCK OFF)
            set(INSTALL_GTEST OFF)
            FetchContent_MakeAvailable(googletest)
            enable_testing()
            add_executable(sums sums.cpp)
            target_link_libraries(sums GTest::gtest_main)
            include(GoogleTest)
            gtest_discover_tests(sums PROPERTIES ENVIRONMENT V=1)
        """,
        "sums.cpp": '#include <gtest/gtest.h>\nTEST(Sums, Set) { EXPECT_TRUE(getenv("V")); }\n'
        'TEST(Sums, Bad) { FAIL(); }',
    })  # fmt: skip
    assert texts(project.json("init", "--from-cmake")) == []
    assert "version" not in (project.root / "mcpy.toml").read_text()
    found = {test["name"]: test["status"] for test in project.json("test", status=1)["tests"]}
    assert found == {"sums::Sums.Set": "passed", "sums::Sums.Bad": "failed"}


def test_a_vendored_project_stays_cmakes_with_its_options(project):
    project.write({
        "CMakeLists.txt": HEAD + """
            project(app CXX)
            set(FAR_WIDE ON CACHE BOOL "")
            set(SOURCES main.cpp)
            string(APPEND CMAKE_CXX_FLAGS " -Wall")
            set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -funsigned-char")
            add_subdirectory(third_party/far)
            add_executable(app ${SOURCES})
            target_link_libraries(app far::far)
        """,
        "third_party/far/CMakeLists.txt": HEAD + """
            project(far CXX)
            option(FAR_WIDE "" OFF)
            set(SOURCES far.cpp)
            add_library(far ${SOURCES})
            add_library(far::far ALIAS far)
            set_target_properties(far PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
            target_include_directories(far PUBLIC .)
            target_compile_definitions(far PUBLIC FAR=1000 PRIVATE BITS=$<IF:$<BOOL:${FAR_WIDE}>,64,32>)
        """,
        "third_party/far/far.h": "int far();",
        "third_party/far/far.cpp": "int far() { return BITS + (char(-1) > 0); }",
        "main.cpp": prints("far() + FAR", "#include <far.h>"),
    })  # fmt: skip
    answer, manifest = moved_in(project, "--from-cmake")
    assert texts(answer) == [] and project.run() == "1065"
    assert manifest["dependencies"]["far"]["defines"] == {
        "CMAKE_CXX_FLAGS": "-funsigned-char",
        "FAR_WIDE": "ON",
    }
    assert (
        list(manifest["targets"]) == ["app"]
        and "FAR=" not in str(manifest)
        and "include_dirs" not in str(manifest)
    )
    project.edit("mcpy.toml", '"ON"', '"OFF"')
    assert "-DBITS=64" in texts(project.json("init", "--check", status=1))[0]


@MPI
def test_a_test_under_mpiexec_has_ranks(project):
    project.write({
        "CMakeLists.txt": HEAD + """
            project(app C)
            find_package(MPI REQUIRED)
            add_executable(count count.c)
            target_link_libraries(count MPI::MPI_C)
            enable_testing()
            add_test(NAME three COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3
                $<TARGET_FILE:count> 3)
            set_tests_properties(three PROPERTIES PROCESSORS 3)
        """,
        "count.c": "#include <mpi.h>\nint main(int n, char** v) { MPI_Init(0, 0);"
        " MPI_Comm_size(MPI_COMM_WORLD, &n);"
        " MPI_Finalize(); return n != v[1][0] - '0'; }",
    })  # fmt: skip
    answer, manifest = moved_in(project, "--from-cmake")
    assert (
        texts(answer) == []
        and manifest["targets"]["three"]["ranks"] == 3
        and verdicts(project) == {"three": "passed"}
    )


def test_named_architectures_are_the_same_and_host_code_gets_its_toolkit(project):
    lists = "project(k CXX CUDA)\nadd_library(k k.cu)\n"
    lists += "set_property(TARGET k PROPERTY CUDA_ARCHITECTURES all-major)"
    assert (
        texts(moved_in(project.write({"CMakeLists.txt": HEAD + lists, "k.cu": KERNEL}), "--from-cmake")[0])
        == []
    )
    (project.root / "mcpy.toml").unlink()
    lists = "project(app CXX)\nfind_package(CUDAToolkit)\nadd_executable(app m.cpp)\n"
    lists += "target_link_libraries(app CUDA::cudart)"
    project.write(
        {"CMakeLists.txt": HEAD + lists, "m.cpp": prints("CUDART_VERSION > 0", "#include <cuda_runtime.h>")}
    )
    assert texts(project.json("init", "--from-cmake")) == [] and project.run() == "1"


@pytest.mark.parametrize(
    "theirs,ours",
    [
        ("a.b", "(?s)a.b"),
        ("^ok$", r"\Aok\Z"),
        (r"\d{2}", r"d\{2\}"),
        (r"[\w]\.", r"[\\w]\."),
        ("[]a]+", r"[\]a]+"),
    ],
)
def test_cmakes_patterns_are_not_pythons(theirs, ours):
    assert translated([theirs]) == ours


@needs("clang++")
def test_another_compiler_and_a_removed_header_are_listed(project):
    lists = "project(app CXX)\nfile(RENAME ${CMAKE_SOURCE_DIR}/a.h ${CMAKE_SOURCE_DIR}/a.old)\n"
    lists += "add_executable(app m.cpp)"
    project.write({"CMakeLists.txt": HEAD + lists, "m.cpp": MAIN, "a.h": ""})
    compiler, removal, copy = texts(
        moved_in(project, "--from-cmake", "--", "-DCMAKE_CXX_COMPILER=clang++")[0]
    )
    assert "the compiler for CXX" in compiler and "removal of a.h" in removal and "a.old" in copy


def test_a_package_of_variables_and_a_quoted_define_for_device_code(project):
    found = """
        include(CheckIncludeFileCXX)
        check_include_file_cxx(cstdio HAS_STDIO)
        get_filename_component(headers "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
        list(APPEND NEAR_INCLUDE_DIRS "${headers}")
    """
    project.write({
        "../prefix/lib/cmake/Prefix/PrefixConfig.cmake": "",
        "../prefix/lib/cmake/Near/NearConfig.cmake": found,
        "../prefix/include/near.h": "#define NEAR 4",
        "CMakeLists.txt": HEAD + """
            set(CMAKE_CUDA_ARCHITECTURES 80)
            project(app CXX CUDA)
            find_package(Prefix REQUIRED)
            find_package(Near REQUIRED)
            include_directories(${NEAR_INCLUDE_DIRS})
            add_compile_definitions("TEXT=\\"a b\\"")
            add_executable(app m.cu)
        """,
        "m.cu": prints("NEAR + int(sizeof(TEXT))", "#include <near.h>"),
    })  # fmt: skip
    project.env["CMAKE_PREFIX_PATH"] = str(project.scratch / "prefix")
    assert texts(moved_in(project, "--from-cmake")[0]) == [] and project.run() == "8"

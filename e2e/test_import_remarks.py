"""What `mcpy init --from-cmake` cannot carry is listed, and `--check` sees edits that change a result."""

import pytest
from harness import KERNEL, MAIN, device_code, needs, output, prints
from test_expectations import verdicts
from test_export import through_cmake
from test_init import HEAD, moved_in
from test_trusted_import import texts

pytestmark = pytest.mark.slow

GENERATE = "add_custom_command(OUTPUT g.h COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh ${CMAKE_BINARY_DIR}/g.h %s)"
FILES = {"main.c": MAIN, "lib.c": "int lib;", "gen.sh": 'echo "#define V 2" > "$1"', "data/VERSION": "1.2"}


def imported(project, lists, **files):
    project.write(
        {"CMakeLists.txt": f"{HEAD}\nproject(app VERSION 1.0 LANGUAGES C)\n{lists}", **FILES, **files}
    )
    return texts(moved_in(project, "--from-cmake")[0])


def test_each_loss_is_listed(project):
    lists = (
        """
        file(COPY data DESTINATION .)
        file(STRINGS data/VERSION V)
        add_library(plugin MODULE lib.c)
        add_library(core SHARED lib.c)
        set_target_properties(core PROPERTIES NO_SONAME ON C_COMPILER_LAUNCHER env)
        target_compile_definitions(core INTERFACE $<INSTALL_INTERFACE:INSTALLED> PRIVATE "U=$ENV{NO_SUCH}")
        add_executable(app main.c g.h h.h)
        target_link_libraries(app ${CMAKE_SOURCE_DIR}/ready.o)
        set_target_properties(app PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../lib;$ORIGIN/../lib/plugins")
        add_custom_command(OUTPUT h.h COMMAND touch h.h)
        add_custom_command(OUTPUT h.h APPEND COMMAND touch h.h)
        install(TARGETS core)
        install(TARGETS app PERMISSIONS OWNER_READ OWNER_EXECUTE)
        install(TARGETS plugin DESTINATION lib/plugins)
    """
        + GENERATE % "WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/data DEPENDS $<1:${CMAKE_SOURCE_DIR}/gen.sh>"
    )
    found = imported(project, lists)
    wanted = [
        "data/VERSION, which CMake writes",
        "reading data/VERSION",
        "reading NO_SUCH from the environment",
        "NO_SONAME of core",
        "C_COMPILER_LAUNCHER of core",
        "INTERFACE_COMPILE_DEFINITIONS says only",
        "ready.o, in the link of app",
        "the run path $ORIGIN/../lib/plugins",
        "the custom command for h.h",
        "the permissions of the installed bin/app",
        "WORKING_DIRECTORY of the custom command for g.h",
        "the input $<1:",
    ]
    assert [text for text in wanted if not any(text in line for line in found)] == []
    assert len(found) == len(wanted)


def test_order_repeated_link_flags_and_tests_of_some_build_types_are_carried(project):
    lists = (
        GENERATE % ""
        + """
        add_custom_target(gen DEPENDS g.h)
        include_directories(${CMAKE_BINARY_DIR})
        add_executable(other main.c g.h)
        add_executable(app app.cpp lib.c)
        enable_language(CXX)
        add_dependencies(app gen)
        target_link_options(app PRIVATE "SHELL:-Xlinker --wrap -Xlinker f -Wl,--wrap -Wl,g -Wl,--wrap -Wl,h")
        enable_testing()
        add_test(NAME both COMMAND other CONFIGURATIONS Release Debug)
    """
    )
    wrapped = "".join(f"int {name}(); int __wrap_{name}() {{ return 10; }}" for name in "fgh")
    app = prints("V + f() + g() + h()", f'#include "g.h"\nextern "C" {{ {wrapped} }}')
    assert imported(project, lists, **{"app.cpp": app}) == [] and project.run("app") == "32"
    assert [test["name"] for test in project.json("test")["tests"]] == ["both"]


def test_flags_that_undo_each_other_under_other_names_keep_their_order(project):
    lists = """
        enable_language(CXX)
        add_library(core lib.c)
        target_compile_options(core INTERFACE -fsigned-char -fno-stack-protector)
        add_executable(app app.cpp)
        target_compile_options(app PRIVATE -funsigned-char -fstack-protector-all)
        target_link_libraries(app core)
    """
    app = prints("(char)-1 + GUARD", "#ifdef __SSP_ALL__\n#define GUARD 9\n#else\n#define GUARD 0\n#endif")
    assert imported(project, lists, **{"app.cpp": app}) == [] and project.run() == "-1"


@needs("clang++")
def test_so_do_opposites_that_another_flag_passes_on(project):
    project.env["CXX"] = "clang++"
    lists = """
        enable_language(CXX)
        add_library(core lib.c)
        target_compile_options(core INTERFACE "SHELL:-Xclang -fno-char8_t")
        add_executable(app app.cpp)
        target_compile_options(app PRIVATE "SHELL:-Xclang -fchar8_t")
        target_link_libraries(app core)
    """
    app = prints("HAS", "#ifdef __cpp_char8_t\n#define HAS 1\n#else\n#define HAS 0\n#endif")
    assert imported(project, lists, **{"app.cpp": app}) == [] and project.run() == "0"


def test_check_sees_what_no_target_of_the_project_uses(project):
    lists = (
        GENERATE % "DEPENDS gen.sh data/VERSION"
        + """
        set(TEXT "a b")
        configure_file(text.h.in text.h)
        add_library(core lib.c g.h)
        target_include_directories(core PRIVATE ${CMAKE_BINARY_DIR})
        target_compile_definitions(core INTERFACE WIDTH=64)
        target_link_libraries(core PRIVATE m)
        install(TARGETS core)
    """
    )
    assert imported(project, lists, **{"text.h.in": '#define TEXT "@TEXT@"\n'}) == []
    for old, new in [("WIDTH=64", "WIDTH=8"), ('["m"]', "[]"), (', "data/VERSION"', ""), ('"1.0"', '"2.0"')]:
        project.edit("mcpy.toml", old, new)
    project.edit("build.py", "a b", "a   b")
    found = "\n".join(texts(project.json("init", "--check", status=1)))
    for text in (
        "CMake has defines WIDTH=64",
        "mcpy has defines WIDTH=8",
        "libs m",
        "to data/VERSION",
        "is 1.0",
    ):
        assert text in found
    assert "text.h has another text" in found


def test_an_accepted_difference_covers_only_its_own_files(project):
    imported(project, "add_executable(app main.c lib.c z.c)", **{"z.c": "int z;"})
    line = "\nset_source_files_properties(main.c lib.c PROPERTIES COMPILE_DEFINITIONS NEW)"
    project.edit("CMakeLists.txt", "z.c)", f"z.c){line}")
    (remark,) = texts(project.json("init", "--check", status=1))
    project.edit("mcpy.toml", "[package]", f"# {remark}\n[package]")
    project.mcpy("init", "--check")
    project.edit("CMakeLists.txt", "lib.c PROPERTIES", "z.c PROPERTIES")
    project.mcpy("init", "--check", status=1)


def test_a_package_with_no_namespace_keeps_its_name_for_find_package(project):
    lists = """
        add_library(core lib.c)
        install(TARGETS core EXPORT all)
        install(EXPORT all FILE kern-config.cmake DESTINATION lib/cmake/kern)
    """
    assert [text for text in imported(project, lists) if "find_package" in text] == []
    project.mcpy("install", "--prefix", prefix := project.scratch / "prefix")
    assert (
        output(through_cmake(project, prefix, "kern", "kern::core", prints("lib", "extern int lib;"))) == "0"
    )


def test_a_program_with_cudas_shared_runtime_has_no_remark(project):
    lists = """
        set(CMAKE_CUDA_ARCHITECTURES 80)
        enable_language(CUDA)
        find_package(CUDAToolkit REQUIRED)
        add_library(core k.cu)
        target_link_libraries(core PUBLIC CUDA::cudart)
        add_executable(app main.cu)
        target_link_libraries(app core)
    """
    assert imported(project, lists, **{"k.cu": KERNEL, "main.cu": MAIN}) == []


def test_tests_of_one_name_in_two_directories_are_both_kept(project):
    files = {"a/t.c": "int main(void) { return 1; }", "b/t.c": MAIN}
    for name in "ab":
        files[f"{name}/CMakeLists.txt"] = f"add_executable({name} t.c)\nadd_test(NAME unit COMMAND {name})"
    found = imported(project, "enable_testing()\nadd_subdirectory(a)\nadd_subdirectory(b)", **files)
    assert found == ["the name unit, which an earlier test has too, of the test unit-2"]
    assert verdicts(project, status=1) == {"unit": "failed", "unit-2": "passed"}


@pytest.mark.parametrize(
    "words,printed",
    [
        ("--name='wave' \"a b\"", "[--name=wave][a b]"),
        ("--name='wave' * VERBATIM", "[--name='wave'][*]"),
        ("${CMAKE_SOURCE_DIR}/data/*", None),
        ("2>/dev/null", None),
        ("`date`", None),
        ("2>&1 VERBATIM", None),
    ],
)
def test_a_custom_command_means_what_it_does_to_cmakes_shell(project, words, printed):
    script = """out=$1; shift; printf '#define V "%s"' "$(printf '[%s]' "$@")" > "$out" """
    main = '#include <stdio.h>\n#include "g.h"\nint main(void) { puts(V); }'
    lists = "include_directories(${CMAKE_BINARY_DIR})\nadd_executable(app main.c g.h)\n" + GENERATE % words
    found = imported(project, lists, **{"gen.sh": script, "main.c": main})
    if printed:
        assert (found, project.run()) == ([], printed)
    else:
        assert "the custom command for g.h" in found


def test_a_configured_file_keeps_its_carriage_returns_and_a_script_runs(project):
    lists = """
        enable_testing()
        configure_file(reply.txt reply.txt COPYONLY)
        configure_file(tool.in tool @ONLY)
        install(FILES ${CMAKE_BINARY_DIR}/reply.txt DESTINATION share)
        add_test(NAME script COMMAND ${CMAKE_BINARY_DIR}/tool)
    """
    project.write({"tool.in": "#!/bin/sh\necho @PROJECT_NAME@\n"})
    (project.root / "tool.in").chmod(0o755)
    (project.root / "reply.txt").write_bytes(b"OK\r\n\r\n")
    imported(project, lists)
    assert verdicts(project) == {"script": "passed"}
    project.mcpy("install", "--prefix", prefix := project.scratch / "prefix")
    assert (prefix / "share/reply.txt").read_bytes() == b"OK\r\n\r\n"
    project.edit("build.py", "OK\\r", "OK")
    assert "reply.txt has another text" in "".join(texts(project.json("init", "--check", status=1)))


@pytest.mark.parametrize("name", ["main.c", "data/here.h"])
def test_a_source_that_asks_for_its_own_path_is_listed(project, name):
    (found,) = imported(project, "add_executable(app main.c)", **{name: f"char here[] = __FILE__;\n{MAIN}"})
    assert "__FILE__" in found and f"{name}:1: " in (project.root / "mcpy.toml").read_text()


def test_the_install_prefix_in_a_header_or_a_define_is_listed(project):
    lists = """
        set(CMAKE_INSTALL_PREFIX /opt/app CACHE PATH "" FORCE)
        include(GNUInstallDirs)
        configure_file(where.h.in where.h)
        configure_file(other.h.in other.h)
        add_executable(app main.c)
        target_include_directories(app PRIVATE ${CMAKE_BINARY_DIR})
        target_compile_definitions(app PRIVATE DATA="${CMAKE_INSTALL_FULL_DATADIR}" N=1)
    """
    files = {
        "where.h.in": '#define WHERE "@CMAKE_INSTALL_PREFIX@"',
        "other.h.in": "#define V @PROJECT_VERSION@",
    }
    (found,) = imported(project, lists, **files)
    assert found.startswith("the install prefix in where.h, DATA:")


def test_findcudas_scripts_are_read_with_their_escapes_and_comments(project):
    lists = r"""
        enable_language(CXX)
        find_package(CUDA REQUIRED)
        set(CUDA_NVCC_FLAGS -gencode=arch=compute_80,code=\\\"sm_80,compute_80\\\")
        include_directories(last)
        cuda_add_executable(app main.cu)
    """
    imported(
        project, lists, **{"last/n.h": "#define N 4", "main.cu": prints("N", f"#include <n.h>\n{KERNEL}")}
    )
    assert project.run() == "4" and device_code(project.artifact("app")) == {"sm_80", "compute_80"}


def test_a_directory_that_only_configuring_makes_is_listed(project):
    lists = """
        set(B ${CMAKE_BINARY_DIR})
        file(MAKE_DIRECTORY ${B}/logs ${B}/made ${B}/work ${B}/bin results data)
        make_directory(${B}/old)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${B}/bin)
        add_custom_command(OUTPUT made/g.h COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh ${B}/made/g.h)
        add_executable(app main.c made/g.h)
        enable_testing()
        add_test(NAME t COMMAND app WORKING_DIRECTORY ${B}/work)
    """
    assert imported(project, lists) == ["logs, old, results, which CMake writes while configuring"]
    assert verdicts(project) == {"t": "passed"}


@pytest.mark.parametrize(
    "kind,scope", [("SHARED lib.c", "PUBLIC"), ("STATIC lib.c", "PUBLIC"), ("INTERFACE", "INTERFACE")]
)
def test_check_sees_the_flags_that_an_installed_library_gives(project, kind, scope):
    lists = f"""
        add_library(core {kind})
        target_compile_options(core {scope} -fshort-enums "SHELL:-include ${{CMAKE_SOURCE_DIR}}/first.h")
        target_link_options(core {scope} -Wl,-z,now)
        add_executable(app main.c)
        install(TARGETS core EXPORT app)
        install(EXPORT app FILE appConfig.cmake NAMESPACE app:: DESTINATION lib/cmake/app)
    """
    assert [text for text in imported(project, lists, **{"first.h": ""}) if "only" in text] == []
    project.edit("mcpy.toml", "public.cflags", "cflags")
    project.edit("mcpy.toml", '"-Wl,-z,now"', "")
    found = "\n".join(texts(project.json("init", "--check", status=1)))
    assert "only CMake has cflags -fshort-enums, for the users of core" in found
    assert "only CMake has ldflags -Wl,-z,now" in found


def test_a_public_define_for_one_language_is_listed_and_a_host_flag_is_carried(project):
    lists = """
        set(CMAKE_CUDA_ARCHITECTURES 80)
        enable_language(CUDA)
        add_library(core lib.c k.cu)
        target_compile_definitions(core PUBLIC $<$<COMPILE_LANGUAGE:C>:ONLY_C>)
        target_compile_options(core PUBLIC $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-fwrapv>)
        install(TARGETS core)
    """
    assert imported(project, lists, **{"k.cu": KERNEL}) == [
        "defines ONLY_C, for those who use the installed core in only some languages"
    ]


def test_ctests_settings_for_all_tests_are_listed(project):
    lists = """
        set(DART_TESTING_TIMEOUT 1 CACHE STRING "")
        include(CTest)
        file(WRITE ${CMAKE_BINARY_DIR}/CTestCustom.cmake "set(CTEST_CUSTOM_POST_TEST false)")
        add_executable(app main.c)
        add_test(NAME nightly COMMAND app CONFIGURATIONS Nightly)
    """
    found = "\n".join(imported(project, lists))
    assert "CTestCustom.cmake" in found and "timeout of 1 seconds" in found and "the test nightly" in found


@pytest.mark.parametrize("in_the_build", ["", "$<BUILD_INTERFACE:${CMAKE_SOURCE_DIR}/inc>"])
def test_a_folder_of_installed_headers_is_offered_or_listed(project, in_the_build):
    lists = f"""
        add_library(core lib.c)
        target_include_directories(core INTERFACE $<INSTALL_INTERFACE:include/app-1> {in_the_build})
        install(TARGETS core EXPORT all)
        install(DIRECTORY inc/ DESTINATION include/app-1)
        install(EXPORT all NAMESPACE app:: DESTINATION lib/cmake/app)
    """
    found = imported(project, lists, **{"inc/app/n.h": "#define N 5"})
    assert found == ([] if in_the_build else ["the folder include/app-1, which an install's users search"])
    if in_the_build:
        project.mcpy("install", "--prefix", prefix := project.scratch / "prefix")
        assert (
            output(through_cmake(project, prefix, "app", "app::core", prints("N", "#include <app/n.h>")))
            == "5"
        )

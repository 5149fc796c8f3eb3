"""A CMake dependency gives what `target_link_libraries` would, and is as fresh as a clean build."""

import sys
import textwrap
from pathlib import Path

import pytest
from harness import PACKAGE, SM80, device_code, output, prints


def building(project, lists, files, languages="C CXX"):
    project.env["CMAKE"] = str(Path(sys.executable).with_name("cmake"))
    head = f"cmake_minimum_required(VERSION 3.20)\nproject(theirs {languages})\n"
    line = 'theirs = { path = "../theirs", build = "cmake", targets = ["theirs"] }'
    manifest = f"{PACKAGE}[dependencies]\n{line}"
    return project.write(
        {"../theirs/CMakeLists.txt": head + textwrap.dedent(lists), "mcpy.toml": manifest, **files}
    )


@pytest.mark.slow
def test_usage_requirements(project):
    lists = """
        add_library(theirs OBJECT object.cpp)
        add_library(archive STATIC kept.c also.c)
        target_link_libraries(theirs PUBLIC archive "-u also")
        target_link_options(theirs INTERFACE "SHELL:-Xlinker -u -Xlinker kept")
        target_sources(theirs INTERFACE given.cpp)
        target_compile_features(theirs INTERFACE cxx_std_20 c_std_17)
        target_precompile_headers(theirs PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:<span$<ANGLE-R>>")
        target_compile_definitions(theirs INTERFACE
            $<$<COMPILE_LANGUAGE:C>:WHICH=1> $<$<COMPILE_LANGUAGE:CXX>:WHICH=2>
            $<$<COMPILE_LANGUAGE:CXX>:CXX_ONLY>)
        target_compile_options(theirs INTERFACE -Werror $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
    """
    main = """
        #include <cstdio>
        int object(), given();
        extern "C" int in_c();
        extern "C" int marks;
        int main() {
            int all[] = {object(), given(), in_c(), WHICH, marks};
            for (int each : std::span(all)) std::printf("%d ", each);
        }
    """
    marks = "extern int marks;\nint {};\n__attribute__((constructor)) static void run(void) {{ marks++; }}"
    files = {
        "../theirs/object.cpp": "int object() { return 7; }",
        "../theirs/given.cpp": "int given() { return 8; }",
        "../theirs/kept.c": marks.format("kept"),
        "../theirs/also.c": marks.format("also"),
        "src/main.cpp": main,
        "src/c.c": "int marks, CXX_ONLY;\nint in_c(void) { return __STDC_VERSION__ + WHICH; }",
    }
    assert building(project, lists, files).run() == "7 8 201711 2 2"
    assert project.ran() == []
    project.edit("../theirs/given.cpp", "8", "9")
    assert project.run() == "7 9 201711 2 2"


@pytest.mark.slow
def test_a_c_program_links_a_cxx_archive(project):
    files = {
        "../theirs/it.cpp": 'extern "C" int it() { try { throw 4; } catch (int n) { return n; } }',
        "src/main.c": '#include <stdio.h>\nint it(void);\nint main(void) { printf("%d", it()); }',
    }
    assert building(project, "add_library(theirs it.cpp)", files).run() == "4"


@pytest.mark.slow
def test_what_its_build_reads(project):
    lists = """
        add_custom_command(OUTPUT made.h COMMAND cp ${PROJECT_SOURCE_DIR}/../made.in made.h
            DEPENDS ${PROJECT_SOURCE_DIR}/../made.in)
        add_library(theirs it.c made.h)
        target_include_directories(theirs PRIVATE first ../sdk PUBLIC ${PROJECT_BINARY_DIR})
    """
    files = {
        "../theirs/it.c": "#include <sdk.h>\nint it(void) { return SDK; }",
        "../sdk/sdk.h": "#define SDK 1",
        "../spare/sdk.h": "#define SDK 3",
        "../made.in": "#define MADE 10",
        "src/main.cpp": prints("it() + MADE", '#include <made.h>\nextern "C" int it();'),
    }
    assert building(project, lists, files, "C").run() == "11"
    project.edit("../sdk/sdk.h", "1", "2")
    assert project.run() == "12"
    (project.scratch / "sdk").rename(project.scratch / "retired")
    (project.scratch / "spare").rename(project.scratch / "sdk")
    assert project.run() == "13"
    assert project.ran() == []
    project.edit("../made.in", "10", "20")
    assert project.run() == "23"
    assert project.write({"../theirs/first/sdk.h": "#define SDK 4"}).run() == "24"
    assert project.ran() == []
    project.root = project.root.rename(project.scratch / "moved")
    assert project.run() == "24"


@pytest.mark.slow
def test_what_its_configuration_reads(project):
    lists = """
        set(DEFAULT 1 CACHE STRING "")
        file(STRINGS number.txt NUMBER)
        file(GLOB extras ../extras/*.txt)
        list(LENGTH extras COUNT)
        configure_file(config.in config.h)
        add_library(theirs INTERFACE)
        target_include_directories(theirs INTERFACE ${PROJECT_BINARY_DIR} .)
        target_compile_definitions(theirs INTERFACE ALL=${DEFAULT}${NUMBER}${COUNT}$ENV{LAST_DIGIT})
    """
    files = {
        "../theirs/number.txt": "1",
        "../theirs/config.in": "#define CONFIG 1",
        "../theirs/config.h": "#define CONFIG 2",
        "../extras/a.txt": "",
        "src/main.cpp": prints("10 * ALL + CONFIG", "#include <config.h>"),
    }
    project.env["LAST_DIGIT"] = "1"
    assert building(project, lists, files, "NONE").run() == "11111"
    assert project.ran() == []
    project.edit("../theirs/number.txt", "1", "2")
    assert project.run() == "12111"
    assert project.write({"../extras/b.txt": ""}).run() == "12211"
    project.env["LAST_DIGIT"] = "2"
    assert project.run() == "12221"
    project.edit("../theirs/CMakeLists.txt", "DEFAULT 1", "DEFAULT 2")
    project.edit("../theirs/CMakeLists.txt", "configure_file", "# configure_file")
    assert project.run() == "22222"


@pytest.mark.slow
def test_a_package_that_appears_in_an_earlier_prefix(project):
    def package(value):
        return f"""
            add_library(theirs::all INTERFACE IMPORTED)
            set_target_properties(theirs::all PROPERTIES INTERFACE_COMPILE_DEFINITIONS VALUE={value})
        """

    building(project, "", {"src/main.cpp": prints("VALUE")})
    project.write({"mcpy.toml": PACKAGE + '[dependencies]\ntheirs = { cmake = "theirs" }'})
    project.env["CMAKE_PREFIX_PATH"] = "../first:../second"
    assert project.write({"../second/lib/cmake/theirs/theirsConfig.cmake": package(2)}).run() == "2"
    assert project.write({"../first/lib/cmake/theirs/theirsConfig.cmake": package(1)}).run() == "1"


@pytest.mark.slow
def test_what_a_target_asks_of_device_code(project):
    lists = """
        add_library(theirs INTERFACE)
        target_compile_options(theirs INTERFACE
            "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;-arch;sm_90>")
        target_compile_definitions(theirs INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:DEVICE=5>)
    """
    main = """
        #include <cstdio>
        template <class F> __global__ void call(F f) { f(); }
        void launch() { call<<<1, 1>>>([] __device__() {}); }
        int main() { std::printf("%d", DEVICE); }
    """
    program = building(project, lists, {"src/main.cu": main}, "NONE").artifact("app", *SM80)
    assert output(program) == "5" and device_code(program) == {"sm_80"}


@pytest.mark.slow
def test_mistakes_are_named(project):
    lists = 'message(WARNING "noise")\nadd_library(others INTERFACE)'
    message = building(project, lists, {"src/main.cpp": prints(1)}, "NONE").refused("dependency-missing")
    assert "others" in message and "noise" not in message
    project.edit("mcpy.toml", ', build = "cmake", targets = ["theirs"]', "")
    assert 'build = "cmake"' in project.refused("dependency-missing")

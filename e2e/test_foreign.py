"""Dependencies that have no manifest."""

import re
import sys
from pathlib import Path

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, device_code, output, prints

CMAKE = str(Path(sys.executable).with_name("cmake"))
THEIRS = {
    "theirs/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.20)
        project(theirs VERSION 2.1 LANGUAGES CXX)
        add_library(low low.cpp)
        add_library(high high.cpp)
        add_library(theirs::high ALIAS high)
        add_executable(unwanted broken.cpp)
        set_target_properties(unwanted PROPERTIES EXCLUDE_FROM_ALL ON)
        target_link_libraries(high PRIVATE low)
        target_compile_definitions(high PUBLIC BONUS=${BONUS})
        target_include_directories(high PUBLIC
            $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/api> $<INSTALL_INTERFACE:include>)
        install(TARGETS low high EXPORT theirsConfig)
        install(EXPORT theirsConfig NAMESPACE theirs:: DESTINATION lib/cmake/theirs)
        install(FILES api/theirs.h DESTINATION include)
    """,
    "theirs/api/theirs.h": "int high();",
    "theirs/low.cpp": "int low() { return 1; }",
    "theirs/high.cpp": "int low();\nint high() { return low() + 10; }",
    "theirs/broken.cpp": "broken",
    "src/main.cpp": prints("high() + BONUS", "#include <theirs.h>"),
}


def depending(project, keys, rest=""):
    project.env["CMAKE"] = CMAKE
    return project.write({"mcpy.toml": f"{PACKAGE}{rest}\n[dependencies]\ntheirs = {{ {keys} }}"})


@pytest.mark.slow
@pytest.mark.parametrize("shared", ["false", "true"])
def test_a_cmake_project_is_built_and_followed(project, shared):
    defines = f"{{ BONUS = 100, BUILD_SHARED_LIBS = {shared} }}"
    keys = f'path = "theirs", build = "cmake", version = "2", defines = {defines}'
    depending(project.write(THEIRS), f'{keys}, targets = ["theirs::high"]')
    assert project.run() == "111"
    assert project.ran() == []
    project.edit("theirs/low.cpp", "1", "2")
    project.backdate("theirs/low.cpp")
    assert project.run() == "112"
    project.edit("mcpy.toml", "100", "200")
    assert project.run() == "212"
    project.mcpy("install", "--prefix", project.scratch / "prefix")
    project.mcpy("clean")
    assert output(project.scratch / "prefix/bin/app") == "212"
    for library in project.scratch.glob("prefix/lib/*.so"):
        assert not re.search(r"path: \[(:|.*::|.*:\])", output("readelf", "-d", library))
    assert "nothing" in depending(project, f'{keys}, targets = ["nothing"]').refused("dependency-missing")


@pytest.mark.slow
def test_a_cmake_project_gets_this_builds_device_compiler_and_architectures(project):
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(k CUDA)\nadd_library(k k.cu)"
    project.write({"theirs/CMakeLists.txt": lists, "theirs/k.cu": KERNEL + "int go() { return 0; }"})
    project.write({"src/main.cpp": prints("go()", "int go();")})
    depending(project, 'path = "theirs", build = "cmake", targets = ["k"]')
    assert device_code(project.artifact("app", "--accel", "cuda+sm_86 ptx>=90")) == {"sm_86", "compute_90"}


def test_a_cmake_project_links_the_driver_where_there_is_none(project):
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(k CXX)
        find_package(CUDAToolkit REQUIRED)
        add_library(k k.cpp)
        target_link_libraries(k PUBLIC CUDA::cuda_driver)
    """
    code = "#include <cuda.h>\nint go() { int version = 0; cuDriverGetVersion(&version); return version; }"
    project.write({"theirs/CMakeLists.txt": lists, "theirs/k.cpp": code})
    project.write({"lib.cpp": "int go();\nint mine() { return go(); }"})
    project.write({"src/main.cpp": prints("go()", "int go();")})
    targets = '[targets.app]\nkind = "bin"\n[targets.mine]\nkind = "lib"\nsources = ["lib.cpp"]'
    depending(project, 'path = "theirs", build = "cmake", targets = ["k"]', targets)
    program = project.artifact("app", *SM80)
    dynamic = output("readelf", "-d", program)
    assert "[libcuda.so.1]" in dynamic and "stubs" not in dynamic
    project.mcpy("install", "--prefix", str(prefix := project.scratch / "prefix"), *SM80)
    assert not list(prefix.rglob("libcuda*"))
    assert "-l:libcuda.so.1" in "".join(path.read_text() for path in prefix.rglob("*.pc"))


def test_a_package_that_does_not_find_what_it_links(project):
    config = """
        add_library(theirs::all INTERFACE IMPORTED)
        set_target_properties(theirs::all PROPERTIES INTERFACE_LINK_LIBRARIES OpenMP::OpenMP_CXX)
    """
    main = prints("_OPENMP > 0 && omp_get_max_threads() > 0", "#include <omp.h>")
    project.write({"prefix/theirsConfig.cmake": config, "src/main.cpp": main})
    project.env["CMAKE_PREFIX_PATH"] = "prefix"
    assert depending(project, 'cmake = "theirs"').run() == "1"


@pytest.mark.slow
def test_find_package(project):
    build, prefix = project.scratch / "build", project.scratch / "prefix"
    project.write(THEIRS)
    output(
        CMAKE, "-S", project.root / "theirs", "-B", build, "-DBONUS=300", f"-DCMAKE_INSTALL_PREFIX={prefix}"
    )
    output(CMAKE, "--build", build, "--target", "install")
    depending(project, 'cmake = "theirs", targets = ["theirs::high"]')
    assert "CMAKE_PREFIX_PATH" in project.refused("dependency-missing")
    project.env["CMAKE_PREFIX_PATH"] = str(prefix)
    assert project.run() == "311"
    project.edit("../prefix/lib/cmake/theirs/theirsConfig.cmake", "300", "400")
    assert project.run() == "411"


def library(directory, name, value):
    directory.mkdir(parents=True, exist_ok=True)
    source = f"int {name} = {value};"
    output(
        "cc",
        "-shared",
        "-fPIC",
        "-x",
        "c",
        "-",
        f"-Wl,-soname,lib{name}.so.1",
        "-o",
        directory / f"lib{name}.so.1",
        input=source,
    )


def test_a_python_distribution(project):
    site = project.scratch / "site"
    library(site / "thing/lib", "thing", 5)
    project.write({
        "../site/thing/include/thing.h": 'extern "C" int thing;',
        "../site/thing-3.0.dist-info/METADATA": "Name: thing\nVersion: 3.0",
        "../site/thing-3.0.dist-info/RECORD": "thing/include/thing.h,,\nthing/lib/libthing.so.1,,",
        "src/main.cpp": prints("thing", "#include <thing.h>"),
    })  # fmt: skip
    assert "pip install thing" in depending(project, 'python = "thing", version = ">=3"').refused(
        "dependency-missing"
    )
    project.env["PYTHONPATH"] = str(site)
    assert output(project.artifact("app"), env={}) == "5"
    assert "did you mean `thing`" in depending(project, 'python = "thing", libs = ["thign"]').refused(
        "dependency-missing"
    )
    depending(project, 'python = "thing", version = "<3"').refused("dependency-version")


def test_a_prebuilt_tree_must_cover_the_builds_accel(project):
    library(project.root / "vendor/lib", "thing", 6)
    project.write(
        {
            "vendor/include/thing.h": 'extern "C" int thing;',
            "src/main.cpp": prints("thing", "#include <thing.h>"),
        }
    )
    depending(project, 'prebuilt = "vendor", accel = "cuda+sm_80 ptx>=90"')
    assert project.run(*SM80) == project.run("--accel", "cuda+sm_100") == "6"
    message = project.refused("accel-mismatch", "--accel", "cuda+sm_75+sm_80")
    assert "no code for sm_75" in message and "cuda+{sm_80} floor>=90" in message
    assert project.run("--accel", "cuda+sm_86") == "6"
    assert "no code for compute_80" in project.refused("accel-mismatch", "--accel", "cuda ptx>=80")
    depending(project, 'prebuilt = "vendor", accel = "cuda+compute_80"')
    assert project.run("--accel", "cuda+sm_90 ptx>=100") == "6"
    depending(project, 'prebuilt = "vendor", accel = "cuda+sm_80+compute_90a ptx>=90a"')
    message = project.refused("accel-mismatch", "--accel", "cuda+sm_87+sm_89+sm_90+sm_120")
    assert "no code for sm_87, sm_120" in message
    depending(project, 'prebuilt = "vendor", accel = "none"').refused("accel-mismatch", *SM80)
    depending(project.write({"src/main.cpp": MAIN}), 'prebuilt = "nowhere"').refused("dependency-missing")


def test_a_cmake_project_finds_a_library_of_a_pinned_toolkit(pinning):
    pinning.write({
        "mcpy.toml": PACKAGE + """
            [toolkits]
            cuda = "13.0"
            [dependencies]
            random = { path = "random", build = "cmake", targets = ["random"] }
        """,
        "random/CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(random C)
            find_package(CUDAToolkit REQUIRED)
            add_library(random SHARED random.c)
            target_link_libraries(random PRIVATE CUDA::curand)
        """,
        "random/random.c": """
            #include <curand.h>
            int first(void) {
                curandGenerator_t generator;
                float number;
                curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_XORWOW);
                curandSetPseudoRandomGeneratorSeed(generator, 1234);
                curandGenerateUniform(generator, &number, 1);
                return number * 1000;
            }
        """,
        "src/main.cpp": prints("first()", 'extern "C" int first();'),
    })  # fmt: skip
    assert "its `deps`" in pinning.refused("dependency-missing", *SM80)
    pinning.edit("mcpy.toml", '["random"]', '["random"], deps = ["cuda:curand"]')
    assert pinning.run(*SM80) == "145"
    assert pinning.build(*SM80)["ran"] == 0

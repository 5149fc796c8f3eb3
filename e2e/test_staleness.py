"""An incremental build gives what a clean one gives."""

import os
import shutil
import time

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, output, prints

SHOWS_VALUE = prints("VALUE", '#include "value.h"')
GENERATOR = """
    [actions.header]
    role = "source"
    inputs = ["value.txt"]
    outputs = ["${gen}/value.h"]
    command = ["cpp", "-P", "${inputs}", "${outputs}"]
"""


@pytest.fixture
def valued(project):
    files = {"src/main.cpp": SHOWS_VALUE, "second/value.h": "#define VALUE 1", "first/other.h": ""}
    project.write({"mcpy.toml": PACKAGE + '[build]\ninclude_dirs = ["first", "absent", "second"]\n', **files})
    assert project.run() == "1"
    assert project.ran() == []
    return project


@pytest.mark.slow
def test_each_configuration_keeps_its_own_output(project):
    project.copy_example("saxpy").write({"tests/t.cpp": MAIN})
    device = project.artifact("saxpy")
    assert project.run("--no-accel") == "12 24 36 48"
    project.mcpy("test", "--no-accel")
    assert project.build()["ran"] == project.build("--no-accel")["ran"] == 0
    assert b"saxpy_kernel" in device.read_bytes()
    assert b"saxpy_kernel" not in project.artifact("saxpy", "--no-accel").read_bytes()


@pytest.mark.parametrize("how", ["link", "wrapped", "in place"])
def test_replacing_the_compiler_behind_its_path_rebuilds(project, how):
    def compiler(name, value):
        project.write({name: f'#!/bin/sh\nexec g++ -DVALUE={value} "$@"'}).backdate(name)

    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": prints("VALUE")}).env["CXX"] = "./cxx"
    for value in "12":
        if how == "link":
            compiler(value, value)
            output("ln", "-sf", value, project.root / "cxx")
        elif how == "wrapped":
            compiler("real", value)
            if value == "1":
                project.write({"cxx": f'#!/bin/sh\nexec {project.root}/real "$@"'})
        else:
            compiler("cxx", value)
        assert project.run() == value
        assert project.ran() == []


@pytest.mark.slow
def test_variables_rebuild_what_they_affect(project, machine):
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "src/c.c": "", "src/k.cu": KERNEL}).build(
        *SM80
    )
    project.write({"../kit/bin/nvcc": f'#!/bin/sh\nexec {machine["tools"][0]["path"]} "$@"'})
    c, cxx, cuda = "cc src/c.c", "cc src/main.cpp", "cuda src/k.cu"
    for name, value, ran in [
        ("CXXFLAGS", "-DX", [cxx, "link app"]),
        ("CFLAGS", "-DX", [c]),
        ("LDFLAGS", "-s", ["link app"]),
        ("CPATH", "/some/where", [c, cxx, cuda, "link app"]),
        ("NVCC_APPEND_FLAGS", "-DX", [cuda]),
        ("CUDAFLAGS", "-DY", [cuda]),
        ("CUDA_HOME", str(project.scratch / "kit"), [cuda, "link app"]),
    ]:
        project.env[name] = value
        assert project.ran(*SM80) == ran, name
    project.env["UNRELATED"] = "1"
    assert project.ran(*SM80) == []


@pytest.mark.parametrize("name,old", [("second/value.h", "1"), ("src/main.cpp", ", VALUE")])
def test_an_older_copy_with_its_old_time_is_rebuilt(valued, name, old):
    before = (valued.root / name).stat()
    valued.edit(name, old, old[:-5] + "2".rjust(min(5, len(old))))
    os.utime(valued.root / name, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (valued.root / name).stat().st_size == before.st_size
    assert valued.run() == "2"
    assert (valued.root / name).stat().st_mtime_ns == before.st_mtime_ns


@pytest.mark.parametrize("first_build", [True, False])
@pytest.mark.parametrize("name", ["src/value.h", "src/main.cpp"])
def test_a_file_saved_during_its_compile_is_compiled_again(project, name, first_build):
    saver = f'#!/bin/sh\ng++ "$@" || exit\ncase "$*" in *" -c "*) [ ! -e next ] || mv next {name};; esac'
    project.write(
        {"mcpy.toml": PACKAGE, "src/main.cpp": SHOWS_VALUE, "src/value.h": "#define VALUE 0", "cxx": saver}
    )
    project.env["CXX"] = "./cxx"
    if not first_build:
        project.build()
    project.write(
        {"src/value.h": "#define VALUE 1", "next": "#define VALUE 2" if ".h" in name else prints("2")}
    )
    project.backdate("next")
    assert project.run() == "1"
    assert project.run() == "2"


@pytest.mark.parametrize("directory", ["src", "first", "absent"])
def test_a_header_that_hides_another_is_seen_to_come_and_go(valued, directory):
    valued.write({f"{directory}/unrelated.h": ""})
    assert valued.ran() == []
    valued.write({f"{directory}/value.h": "#define VALUE 2"}).backdate(f"{directory}/value.h")
    assert valued.run() == "2"
    (valued.root / directory / "value.h").unlink()
    assert valued.run() == "1"
    assert valued.ran() == []


@pytest.mark.parametrize("existing", ["first/other.h", "first/sys/other.h"])
def test_a_header_that_hides_a_system_one_in_a_subdirectory_is_seen(valued, existing):
    main = prints("VALUE", "#include <sys/file.h>\n#ifndef VALUE\n#define VALUE 1\n#endif")
    assert valued.write({"src/main.cpp": main, existing: ""}).run() == "1"
    assert valued.write({"first/sys/file.h": "#define VALUE 2"}).run() == "2"


def test_a_header_that_is_only_tested_for_is_seen_to_come_and_go(valued):
    test = "#if __has_include(<maybe/there.h>)\n#define VALUE 3\n#else\n#define VALUE 2\n#endif"
    assert valued.write({"second/value.h": test, "first/maybe/other.h": ""}).run() == "2"
    assert valued.write({"first/maybe/there.h": ""}).run() == "3"
    (valued.root / "first/maybe/there.h").unlink()
    assert valued.run() == "2"


def test_a_generated_header_goes_with_its_action(project):
    files = {"src/main.cpp": SHOWS_VALUE, "include/value.h": "#define VALUE 1", "value.txt": "int VALUE = 2;"}
    assert project.write({"mcpy.toml": PACKAGE + GENERATOR, **files}).run() == "1"
    (project.root / "include/value.h").unlink()
    assert project.run() == "2"
    project.write({"mcpy.toml": PACKAGE, "build.py": "def build(ctx): pass"}).refused("build-failed")


def test_a_generator_that_writes_the_same_header_causes_no_compile(project):
    project.write(
        {"mcpy.toml": PACKAGE + GENERATOR, "src/main.cpp": SHOWS_VALUE, "value.txt": "int VALUE = 1;"}
    )
    project.build()
    assert project.write({"value.txt": "int VALUE = 1; // the same"}).ran() == ["source header"]
    assert project.ran() == []
    assert project.write({"value.txt": "int VALUE = 2;"}).run() == "2"


def test_sources_restored_after_a_build_that_failed_halfway(project):
    sources = {"src/a.cpp": "int a = 1;", "src/main.cpp": prints("a", "extern int a;")}
    project.write({"mcpy.toml": PACKAGE, **sources}).build()
    shutil.copytree(project.root / "src", project.scratch / "saved")
    project.write({"src/a.cpp": "int a = 2;", "src/main.cpp": "broken"}).refused("build-failed", "-k")
    shutil.copytree(project.scratch / "saved", project.root / "src", dirs_exist_ok=True)
    assert project.run() == "1"


def test_building_one_target_does_not_hide_a_change_from_another(valued):
    valued.edit("mcpy.toml", "[build]", "[targets.a]\nkind = 'bin'\n[targets.b]\nkind = 'bin'\n[build]")
    valued.build()
    valued.write({"second/value.h": "#define VALUE 2"}).backdate("second/value.h")
    assert (valued.run("a"), valued.run("b")) == ("2", "2")


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage", [os.unlink, lambda path: path.write_bytes(path.read_bytes()[:25] + b"junk")]
)
def test_any_file_of_the_build_may_be_lost_or_damaged(valued, damage):
    files = [path for path in (valued.root / "target").rglob("*") if path.is_file()]
    assert {"ledger", ".ninja_log", ".ninja_deps", "build.ninja", "app", "main.cpp.o"} <= {
        f.name for f in files
    }
    for value, path in enumerate(files):
        damage(path)
        assert valued.run() == str(value or 1), path
        if path.exists():
            damage(path)
        valued.write({"second/value.h": f"#define VALUE {value + 1}"}).backdate("second/value.h")
        assert valued.run() == str(value + 1), path


def test_a_file_dated_in_the_future(valued):
    for value in "23":
        valued.write({"second/value.h": f"#define VALUE {value}"})
        os.utime(valued.root / "second/value.h", (time.time() + 1e6,) * 2)
        assert valued.run() == value
        assert valued.ran() == []
    assert valued.write({"second/value.h": "#define VALUE 4"}).run() == "4"


def test_a_moved_project_builds_from_its_new_place(valued):
    valued.root = valued.root.rename(valued.scratch / "moved")
    assert valued.write({"second/value.h": "#define VALUE 2"}).run() == "2"


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "cuda.rdc = true"])
def test_release_builds_in_two_directories_are_identical(project, options):
    source = "namespace { __global__ void hidden(int* p) { *p = 1; } }\nstatic __device__ int local;\n"
    source += "__global__ void shown() { ++local; }\nvoid go() { hidden<<<1, 1>>>(nullptr); }"
    manifest = (
        f"[build]\n{options}\n[targets.core]\nkind = 'lib'\n[targets.app]\nkind = 'bin'\nsources = ['m.cpp']"
    )
    main = "#include <cstdio>\nvoid go();\nint main() { go(); std::puts(__FILE__); }"
    built = []
    for name in ("here", "some/where/else"):
        project.root = project.scratch / name
        project.write({"mcpy.toml": PACKAGE + manifest, "src/k.cu": source, "m.cpp": main})
        built.append(
            [project.artifact(target, "--release", *SM80).read_bytes() for target in ("core", "app")]
        )
    assert [a == b for a, b in zip(*built, strict=True)] == [True, True]


@pytest.fixture
def libraries(project):
    manifest = PACKAGE + '[targets.app]\nkind = "bin"\nsources = ["main.cpp"]\n'
    for name in ("left", "right"):
        manifest += f'[targets.{name}]\nkind = "lib"\nsources = ["{name}/*.cpp"]\n'
    files = {
        "mcpy.toml": manifest,
        "main.cpp": prints("left() + right()", "int left(), right();"),
        "left/left.cpp": "int left() { return 1; }",
        "left/shared.cpp": "static const int shared = 10;",
        "right/right.cpp": '#include "../left/shared.cpp"\n#ifndef MORE\n#define MORE 0\n#endif\n'
        "int right() { return shared + MORE; }",
    }
    assert project.write(files).run() == "11"
    return project


def test_ninja_is_spared_a_library_that_no_change_reaches(libraries):
    assert libraries.write({"left/new.cpp": ""}).ran() == ["archive libleft.a", "cc left/new.cpp", "link app"]
    shown = (libraries.root / "target/dev/.mcpy/run.ninja").read_text()
    assert "archive libleft.a" in shown and "archive libright.a" not in shown


@pytest.mark.slow
def test_a_spared_library_is_built_once_a_change_reaches_it(libraries):
    libraries.edit("left/shared.cpp", "10", "20")
    assert libraries.run() == "21"
    libraries.edit("mcpy.toml", "[targets.right]", '[targets.right]\ndefines = ["MORE=100"]')
    libraries.build("left")
    assert libraries.run() == "121"
    libraries.edit("right/right.cpp", "+ MORE", "* MORE")
    libraries.build("left")
    assert libraries.run() == "2001"


def test_an_archive_indexes_link_time_code(libraries):
    libraries.env["CXXFLAGS"] = "-flto"
    assert libraries.run() == "11"
    assert "--plugin" in libraries.commands("archive libleft.a")[0]


@pytest.mark.slow
def test_a_header_that_the_build_program_stops_writing_is_missed_at_once(libraries):
    writes = "def build(ctx):\n    ctx.write('a.h', '')\n"
    libraries.write(
        {"build.py": writes + "    ctx.write('b.h', '')", "left/new.cpp": '#include "b.h"'}
    ).build()
    libraries.write({"build.py": writes}).refused("build-failed")


def test_a_compile_that_overtakes_another_targets_generator_runs_again(project):
    # While the pipe `hold` exists, the generator's first step waits for the compile of b.cpp to end.
    manifest = """
        [targets]
        a = { kind = "bin", sources = ["a.cpp"] }
        b = { kind = "bin", sources = ["b.cpp"], include_dirs = ["${gen}"] }
        [actions.first]
        role = "source"
        targets = ["a"]
        inputs = ["value.txt"]
        outputs = ["${gen}/copy.txt"]
        command = ["sh", "-c", "[ ! -e hold ] || cat hold; cp $0 $1", "${inputs}", "${outputs}"]
        [actions.second]
        role = "source"
        targets = ["a"]
        inputs = ["${gen}/copy.txt"]
        outputs = ["${gen}/value.h"]
        command = ["cp", "${inputs}", "${outputs}"]
    """
    compiler = '#!/bin/sh\ng++ "$@" || exit\ncase "$*" in *"-c b.cpp"*) [ ! -e hold ] || : > hold;; esac'
    files = {"cxx": compiler, "value.txt": "#define VALUE 1", "a.cpp": MAIN, "b.cpp": MAIN}
    project.write({"mcpy.toml": PACKAGE + manifest, **files}).env["CXX"] = "./cxx"
    project.build()
    os.mkfifo(project.root / "hold")
    project.write({"value.txt": "#define VALUE 2", "b.cpp": SHOWS_VALUE}).build("-j2")
    (project.root / "hold").unlink()
    assert project.run("b") == "2"

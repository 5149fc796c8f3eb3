"""`check`, `lint`, `show`, `--watch`, `--coverage`, `--with`, `warnings`, and the profiles for tools."""

import signal
from pathlib import Path

import pytest
from harness import HIP, KERNEL, MAIN, OPENMP, PACKAGE, SM80, VULKAN, needs, output, prints

GFX90A = ("--accel", "hip+gfx90a")
GENERATOR = """
    [actions.header]
    role = "source"
    outputs = ["${gen}/made.h"]
    command = ["cp", "made.in", "${outputs}"]
"""


def examined(project, verb, *words):
    return project.json(verb, *words)["examined"]


@pytest.mark.slow
def test_check_finds_errors_on_both_sides_and_makes_no_object(project):
    kernel = '#include "k.h"\n' + "int host() { return 1; }\n" + KERNEL
    project.write({
        "mcpy.toml": PACKAGE + GENERATOR,
        "made.in": "#define MADE 1",
        "src/main.cpp": prints("MADE + N", '#include "made.h"\n#include "n.h"'),
        "include/n.h": "#define N 1",
        "src/k.cu": kernel,
        "src/k.h": "#ifdef __CUDA_ARCH__\n#include <cstddef>\n#endif",
        "tests/t.c": MAIN,
    })  # fmt: skip
    assert examined(project, "check", *SM80) == ["src/k.cu", "src/main.cpp", "tests/t.c"]
    assert project.objects() == [] and examined(project, "check", *SM80) == []
    for name, old, new in [
        ("src/k.h", "#include <cstddef>", "on_the_device"),
        ("src/k.cu", "return 1", "return on_the_host"),
        ("src/k.cu", "*out = 1", "*out = host()"),
        ("made.in", "1", "generated"),
    ]:
        project.edit(name, old, new)
        project.backdate(name)
        assert "error" in project.refused("build-failed", *SM80, verb="check")
        assert examined(project, "check", "tests/t.c", *SM80) == []
        project.edit(name, new, old)
    project.mcpy("check", *SM80)
    assert "hides" in project.write({"src/n.h": "#error hides"}).refused("build-failed", *SM80, verb="check")
    assert "src/k.cu" in project.refused("target-unknown", "src/k.cuu", *SM80, verb="check")


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend", [pytest.param("hip+gfx90a", marks=HIP), pytest.param("openmp", marks=OPENMP)]
)
def test_check_and_show_with_clangs_device_passes(project, backend):
    project.mcpy("new", "made", "--accel", backend)
    project.root /= "made"
    (source,) = (str(path) for path in project.root.glob(f"src/{backend.partition('+')[0]}/*"))
    assert len(examined(project, "check")) == 2 and project.objects() == []
    assert ("s_endpgm" if "hip" in backend else "__omp_offloading") in project.json(
        "show", source, "--as", "asm"
    )["text"]
    Path(source).write_text(Path(source).read_text() + "broken")
    assert "broken" in project.refused("build-failed", verb="check")


def test_lint_reads_what_changed_and_fixes_it(pinning):
    slow = "#include <string>\nint length(std::string text) { return text.empty(); }\n"
    project = pinning.write({
        "mcpy.toml": PACKAGE + '[dependencies]\n'
        'other = { path = "other", include_dirs = ["."], sources = ["o.cpp"] }',
        "other/o.cpp": slow,
        "other/o.h": slow,
        "src/main.cpp": "#include <o.h>\n" + MAIN,
        "src/k.cu": KERNEL,
    })  # fmt: skip
    assert (
        examined(project, "lint", *SM80) == ["src/k.cu", "src/main.cpp"]
        and examined(project, "lint", *SM80) == []
    )
    project.write(
        {"src/k.cu": "__global__ void k(float* p, int n) { *p = 2.0f * (n / 3); }", "src/slow.cpp": slow}
    )
    project.write({"src/up.cpp": '#include "../up/up.h"', "up/up.h": slow})
    said = project.refused("lint-failed", *SM80, verb="lint")
    assert "k.cu:1" in said and "bugprone-integer-division" in said and "unnecessary-value-param" in said
    assert "up.h:2" in said and "o.h" not in said
    project.write({".clang-tidy": "Checks: '-*,performance-*'\nHeaderFilterRegex: .*"}).mcpy(
        "lint", "--fix", *SM80
    )
    assert "const std::string& text" in (project.root / "src/slow.cpp").read_text()
    assert (project.root / "other/o.cpp").read_text() == (project.root / "other/o.h").read_text() == slow


def test_show_has_the_builds_flags_and_one_kernel(pinning):
    kernels = "".join(
        f"__global__ void {name}(int* p) {{ *p = N + {n}; }}\n" for n, name in enumerate(["one", "two"])
    )
    project = pinning.write({"mcpy.toml": PACKAGE + '[build]\ndefines = ["N=4660"]', "src/k.cu": kernels})
    project.write({"src/a.cpp": "int f() { return N; }\nint g() { return 1; }"})

    def shown(name, form, *words):
        return project.mcpy("show", name, "--as", form, "--accel", "cuda+sm_80+sm_90", *words).stdout

    assert "4660" in shown("src/k.cu", "ptx") and "*p = 4660 + 1" in shown("src/k.cu", "preprocessed")
    two = shown("src/k.cu", "ptx", "--kernel", "two")
    assert two.count(".entry") == 2 and "4661" in two and "4660" not in two
    two = shown("src/k.cu", "sass", "--kernel", "two")
    assert "0x1235" in two and "0x1234" not in two and "EXIT" in two
    only = shown("src/a.cpp", "asm", "--kernel", "f", "--release")
    assert "$4660" in only and "_Z1gv" not in only and project.objects() == []
    assert "one, two" in project.refused(
        "usage", "src/k.cu", "--as=ptx", "--kernel=x", *SM80, verb="show", status=2
    )
    assert "asm, preprocessed" in project.refused(
        "usage", "src/a.cpp", "--as=ptx", *SM80, verb="show", status=2
    )


@pytest.mark.slow
def test_watch_repeats_for_what_the_build_read(project):
    main = prints("N + more", '#include "../../outside/n.h"\n__attribute__((weak)) int more;')
    project.write(
        {"mcpy.toml": PACKAGE, "src/main.cpp": main, "../outside/n.h": "#define N 1", "notes.txt": ""}
    )
    process = project.start_interruptible("run", "--watch")

    def round_after(files):
        project.write(files)
        return "".join(iter(process.stderr.readline, "Watching for changes; Ctrl-C ends it\n"))

    try:
        round_after({})
        assert "Changed notes" not in round_after({"notes.txt": "x", "../outside/n.h": "#define N 2"})
        assert "Changed src/more.cpp" in round_after({"src/more.cpp": "int more = 10;"})
        assert "error" in round_after({"src/new.h": "broken", "src/more.cpp": '#include "new.h"'})
        round_after({"src/new.h": "int more = 20;"})
        assert "manifest-invalid" in round_after({"mcpy.toml": PACKAGE + "x = 1"})
        round_after({"mcpy.toml": PACKAGE})
    finally:
        process.send_signal(signal.SIGINT)
    assert process.communicate()[0].split() == ["1", "2", "12", "22", "22"] and process.returncode == 130


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++-19", marks=needs("llvm-cov-19"))])
def test_coverage_counts_one_run_of_the_projects_own_lines(pinning, compiler):
    branches = "int f(int n) {\n  if (n > 1)\n    return 1;\n  return 0;\n}\n"
    project = pinning.write({
        "mcpy.toml": PACKAGE + '[dependencies]\nother = { path = "other", sources = ["o.cpp"] }',
        "other/o.cpp": "int other() { return 0; }",
        "src/f.cpp": branches,
        "src/never.cpp": "int never() { return 0; }",
        "tests/t.cpp": "int f(int), other();\nint main(int n, char**) { return f(n) * other(); }",
    })  # fmt: skip
    project.env["CXX"] = compiler
    accel = ()
    if compiler == "g++":
        project.write({"src/k.cu": KERNEL + "int launch() {\n  return 1;\n}\n"})
        accel = SM80

    def counts(*words):
        coverage = project.json("test", "--coverage", *accel, *words)["coverage"]
        assert "f.cpp" in Path(coverage["html"]).read_text() and 0 < coverage["covered"] < coverage["lines"]
        records = Path(coverage["lcov"]).read_text().split("end_of_record")
        assert not any("o.cpp" in record for record in records) and any(
            "never.cpp" in record for record in records
        )
        assert any("k.cu" in record for record in records) == bool(accel)
        (own,) = (record for record in records if "src/f.cpp" in record)
        return [line.split(",")[1] for line in own.split() if line.startswith(("DA:3,", "DA:4,"))]

    assert counts() == ["0", "1"] and counts("--", "more") == ["1", "0"]


@needs("valgrind")
def test_a_tools_findings_fail_a_test(project):
    leak = "#include <stdlib.h>\nint main() { int* p = malloc(4); p[1] = 1; }"
    project.write({"mcpy.toml": PACKAGE, "src/main.c": MAIN, "tests/bad.c": leak, "tests/good.c": MAIN}).mcpy(
        "test"
    )
    tests = project.json("test", "--with", "valgrind -q", status=1)["tests"]
    assert [test["status"] for test in tests] == ["failed", "passed"] and "Invalid write" in tests[0][
        "output"
    ]
    assert project.run("--runner", "echo launcher", "--with", "env A=1").startswith(
        "launcher /usr/bin/env A=1 /"
    )
    assert "did you mean `ncu`" in project.refused("tool-missing", "--with", "ncuu", verb="run")


def test_a_toolkits_tool_is_installed_and_told_to_fail(pinning):
    project = pinning.write({"mcpy.toml": PACKAGE + '[toolkits]\ncuda = "13.0"', "src/main.c": MAIN})
    tool, *words = project.run("--runner", "echo", "--with", "compute-sanitizer --tool racecheck").split()
    assert "Compute Sanitizer" in output(tool, "--version") and tool.startswith(project.env["MCPY_HOME"])
    assert any(Path(tool).parent.parent.rglob("TreeLauncherSubreaper")), "it could start no program"
    assert words[:2] == ["--error-exitcode", "99"] and words[-3:-1] == ["--tool", "racecheck"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name,accel",
    [("a.cpp", ()), ("a.c", ()), ("a.cu", SM80), pytest.param("a.hip", GFX90A, marks=HIP)],
)
def test_warnings_mean_the_same_for_each_compiler(project, name, accel):
    def with_level(level):
        return project.write({"mcpy.toml": f'{PACKAGE}[build]\nwarnings = "{level}"'})

    project.write({f"src/{name}": '#warning "said"\nint f(int parameter) { return 1; }\n'})
    assert "said" not in with_level("none").mcpy("build", *accel).stderr
    assert "unused-parameter" in with_level("all").mcpy("build", *accel).stderr
    project.edit(f"src/{name}", '#warning "said"', "")
    assert "unused-parameter" in with_level("error").refused("build-failed", *accel)


def test_warnings_reach_device_code_and_no_dependency(project):
    sloppy = "static inline int f(int parameter) { return 1; }"
    project.write({
        "mcpy.toml": PACKAGE + '[dependencies]\nother = { path = "other" }\n[profile.ci]\nwarnings = "error"',
        "other/mcpy.toml": '[package]\nname = "other"\n[build]\nwarnings = "error"',
        "other/include/o.h": sloppy,
        "other/src/o.c": sloppy,
        "src/k.cu": "#include <o.h>\n" + KERNEL,
    })  # fmt: skip
    assert "warning" not in project.mcpy("build", "--profile", "ci", *SM80).stderr
    project.edit("src/k.cu", "*out = 1;", "int idle; *out = 1;")
    assert "idle" in project.refused("build-failed", "--profile", "ci", *SM80)


@pytest.mark.slow
def test_the_profiles_for_tools_reach_device_code(project):
    project.write({"mcpy.toml": PACKAGE, "src/k.cu": "#ifdef NDEBUG\nint released;\n#endif\n" + KERNEL})

    def ptx(profile):
        return project.mcpy("show", "src/k.cu", "--as", "ptx", "--profile", profile, *SM80).stdout

    assert ".loc" not in ptx("release") and ", debug" in ptx("debug")
    assert ".loc" in ptx("profiling") and ", debug" not in ptx("profiling")
    assert "released" in output("nm", project.artifact("app", "--profile", "profiling", *SM80))
    project.write({"mcpy.toml": PACKAGE + "[profile.debug]\nopt = 1"})
    assert ", debug" not in ptx("debug")


@pytest.mark.slow
@HIP
def test_hips_code_has_lines_or_variables(project):
    source = (
        "#include <hip/hip_runtime.h>\n__global__ void k(int* p) { int on_device = *p; p[1] = on_device; }"
    )
    project.write({"mcpy.toml": PACKAGE, "src/k.hip": source})

    def device_code(profile):
        data = project.artifact("app", "--profile", profile, *GFX90A).read_bytes()
        (project.scratch / "code").write_bytes(data[data.index(b"\x7fELF", data.index(b"__CLANG_OFFLOAD")) :])
        return output("readelf", "-SW", "-p", ".debug_str", project.scratch / "code")

    assert ".debug_line" not in device_code("release") and "on_device" in device_code("debug")
    assert ".debug_line" in device_code("profiling") and "on_device" not in device_code("profiling")


@pytest.mark.slow
@VULKAN
def test_a_shader_keeps_its_source_for_a_debugger(project):
    project.mcpy("new", "made", "--accel", "vulkan")
    project.root /= "made"
    assert b"#version" in project.artifact("made", "--profile", "debug").read_bytes()
    assert b"#version" not in project.artifact("made").read_bytes()


def test_help_starts_with_five_verbs_and_has_them_all(project):
    from mcpy.cli.commands import mcpy

    listed = [
        line.split()[0]
        for line in project.mcpy("--help").stdout.partition("Start here:")[2].split("\n")
        if line[:2] == "  " and line[2] != " "
    ]
    assert listed[:5] == ["new", "build", "run", "test", "doctor"] and sorted(listed) == sorted(mcpy.commands)

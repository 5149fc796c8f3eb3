"""What is skipped, and the traps in which it must not be. Each result is compared with a clean build's."""

import shutil
import textwrap

import pytest
from harness import CCACHE, HIP, KERNEL, MAIN, PACKAGE, SM80, Project, needs, output, prints

RELEASE = ("--profile", "release")
HEADER = "// One remark.\ninline int value() { return 1; } // Another.\n"
USER = '#include "shared.h"\nint NAME() { return value(); }\n'
SMALL = {
    "mcpy.toml": PACKAGE + '[build]\ndefines = ["LEVEL=1"]\n',
    "src/shared.h": HEADER,
    "src/a.cpp": USER.replace("NAME", "a"),
    "src/main.cpp": '#include "shared.h"\nint main() { return value() - LEVEL; }\n',
}


def built_files(root):
    files = (path for part in ("bin/*", "lib/*", "obj/**/*.o") for path in root.glob(part))
    return {path: path.read_bytes() for path in files}


def rebuilt(project, *words):
    """How many sources a build compiles and reuses, and whether it links. A clean build must agree."""
    linked = {path: path.stat().st_mtime_ns for path in project.root.glob("target/[!.]*/[bl]i[nb]/*")}
    answer = project.build(*words)
    root, target, aside = (
        project.root / answer["build_dir"],
        project.root / "target",
        project.scratch / "aside",
    )
    has_linked = any(path.stat().st_mtime_ns != linked.get(path) for path in root.glob("[bl]i[nb]/*"))
    incremental = built_files(root)
    target.rename(aside)
    project.build(*words, "--launcher", "none")
    assert incremental and incremental == built_files(root)
    shutil.rmtree(target)
    aside.rename(target)
    return answer["compiled"], answer["reused"], has_linked


def test_a_touch_runs_nothing_then_or_later(project):
    project.write(SMALL).build()
    project.write(SMALL).backdate("src/a.cpp")
    answer = project.build()
    assert (answer["ran"], answer["compiled"], answer["reused"]) == (0, 0, 2)
    assert "saved with no change" in project.mcpy("why").stdout
    project.edit("src/main.cpp", "value()", "2 * value()")
    assert project.ran() == ["cc src/main.cpp", "link app"]
    assert project.build()["reused"] == 0


def test_a_touch_renews_the_time_of_a_compile(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.c": "char made[] = __TIMESTAMP__;\n" + MAIN}).build()
    project.backdate("src/main.c")
    assert rebuilt(project) == (1, 0, True)


@pytest.mark.parametrize(
    "words,old,new,expected",
    [
        ((), "One remark.", "A longer remark.", (0, 2, False)),
        ((), "// Another.", "", (0, 2, False)),
        ((), "// One", "//\n// One", (2, 0, True)),
        ((), "{ return", "{ /* Here. */ return", (2, 0, True)),
        (RELEASE, "// One", "/*\n" * 12 + "*/\n// One", (0, 2, False)),
        (RELEASE, "// One", "int unused();\n// One", (2, 0, False)),
        (RELEASE, "return 1", "return 2", (2, 0, True)),
    ],
)
def test_an_edit_to_a_header(project, words, old, new, expected):
    project.write(SMALL).build(*words)
    project.edit("src/shared.h", old, new)
    assert rebuilt(project, *words) == expected


@pytest.mark.slow
def test_a_define_compiles_only_what_reads_it(project):
    project.write(SMALL).build()
    project.edit("mcpy.toml", "LEVEL=1", "LEVEL=2")
    assert project.build()["compiled"] == 1
    assert project.json("why")["skipped"] == [
        {"reason": "their preprocessed text is the same", "sources": ["cc src/a.cpp"]}
    ]
    project.edit("src/shared.h", "return 1", "return 2")  # The header is still watched for the skipped one.
    assert rebuilt(project) == (2, 0, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "flag,code,old,new",
    [
        ("-O1", "int at = __LINE__;", "//", "//\n//"),
        ("-UNDEBUG", "#include <assert.h>\nvoid f(int n) { assert(n); }", "//", "//\n//"),
        (
            "-std=c++20",
            "#include <source_location>\nauto at = std::source_location::current();",
            "//",
            "//\n//",
        ),
        (
            "-std=c++20",
            "#include <source_location>\nauto at = /**/ std::source_location::current();",
            "/**/",
            "/* */",
        ),
        ("-fsanitize=undefined", "int f(int n) { return n + 1; }", "//", "//\n//"),
        ('-flto", "-frandom-seed=1', "int f(int n) { return n + 1; }", "//", "//\n//"),
        ("-O1", '#define AT "a"\n#line 1 AT\nauto at = __builtin_FILE();', '"a"', '"b"'),
        ("-g3", "#define UNUSED 1", "UNUSED 1", "UNUSED 2"),
        ("-O1", 'const char* text = R"(\n// a\n# 1 "a"\n)";', "// a", "// b"),
        ("-O1", 'const char* text = R"(\n\n)";', "(\n", "(\n\n"),
        ("-g", "#define A 1\n#if A\nint n = 1;\n#else\nint n = 1;\n#endif", "A 1", "A 0"),
    ],
)
def test_what_makes_a_comment_or_a_line_matter(project, flag, code, old, new):
    files = {"mcpy.toml": f'{PACKAGE}[build]\ncxxflags = ["{flag}"]', "src/a.cpp": f"//\n{code}\n"}
    project.write(files).build(*RELEASE)
    project.edit("src/a.cpp", old, new)
    assert rebuilt(project, *RELEASE) == (1, 0, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "code,remark",
    [
        (
            "int f(int n) { switch (n) { case 1: ++n;\n// Falls through.\ncase 2: ++n; } return n; }",
            "Falls through",
        ),
        ("int f(int n) {\n  if (n)\n    ++n;\n// Apart.\n    ++n;\n  return n;\n}", "// Apart.\n"),
        ("/* A / * B */", "/ *"),
    ],
)
def test_a_comment_decides_whether_the_build_passes(project, code, remark):
    flags = '[build]\ncxxflags = ["-Wall", "-Wextra", "-Werror"]'
    project.write({"mcpy.toml": PACKAGE + flags, "src/a.cpp": code}).build(*RELEASE)
    project.edit("src/a.cpp", remark, "/*" if remark == "/ *" else "")
    assert "-Werror=" in project.refused("build-failed", *RELEASE)


@pytest.mark.slow
def test_warnings_that_would_change_are_shown_again(project):
    warns = {"mcpy.toml": PACKAGE + '[build]\ncxxflags = ["-Wall"]', "src/shared.h": HEADER}
    project.write({**warns, "src/a.cpp": '#include "shared.h"\nvoid f() { int idle; }'}).build(*RELEASE)
    project.edit("src/shared.h", "// One", "//\n// One")
    assert project.build(*RELEASE)["compiled"] == 0
    project.edit("src/a.cpp", "void", "\nvoid")
    assert "a.cpp:3:" in project.mcpy("build", *RELEASE).stderr


@pytest.mark.slow
def test_a_file_that_is_saved_during_its_compile_and_then_restored(project):
    editor = """
        #!/bin/sh
        case "$*" in *" -c "*) [ -e ../edit ] && mv ../edit src/value.h;; esac
        exec g++ "$@"
    """
    files = {"src/main.cpp": prints("VALUE + 0", '#include "value.h"'), "src/value.h": "#define VALUE 1"}
    project.write({"mcpy.toml": PACKAGE, "bin/g++": editor, **files}).env["CXX"] = str(
        project.root / "bin/g++"
    )
    project.build()
    project.edit("src/main.cpp", "+ 0", "+ 10")
    assert project.write({"../edit": "#define VALUE 2"}).run() == "12"
    assert project.write({"src/value.h": "#define VALUE 1"}).run() == "11"


@pytest.mark.slow
@needs("clang++")
@pytest.mark.parametrize(
    "words,code,expected",
    [
        ((), "int n;", (1, 0, True)),
        (RELEASE, "int n;", (0, 1, False)),
        (
            RELEASE,
            "template <class T> auto f(T) { return __PRETTY_FUNCTION__; }\nauto n = f([] {});",
            (1, 0, True),
        ),
    ],
)
def test_clang(project, words, code, expected):
    project.write({"mcpy.toml": PACKAGE, "src/a.cpp": f"// a\n{code}\n"}).env["CXX"] = "clang++"
    project.build(*words)
    project.edit("src/a.cpp", "// a", "//\n// b" if words else "// b")
    assert rebuilt(project, *words) == expected


@pytest.mark.slow
@needs("clang", "ccache")
@pytest.mark.parametrize("launcher", ["none", "ccache", "sccache"])
@pytest.mark.parametrize("name,old,new", [("mcpy.toml", "N=1", "N=4"), ("src/packing.h", "G N", "G 4")])
def test_a_macro_that_only_a_pragma_uses(project, farm, launcher, name, old, new):
    packed = '#include "packing.h"\n#pragma pack(PACKING)\nstruct S { char a; long b; };'
    project.write({
        "mcpy.toml": PACKAGE + '[build]\ndefines = ["N=1"]',
        "src/packing.h": "#define PACKING N\n",
        "src/main.cpp": prints("int(sizeof(S))", packed),
    })  # fmt: skip
    project.env.update(CXX="clang++", MCPY_LAUNCHER=launcher)
    assert project.run(*RELEASE) == "9"
    project.edit(name, old, new)
    assert project.run(*RELEASE) == "12"


@needs("clang++")
def test_under_clang_other_macros_do_not_count(project):
    manifest = PACKAGE + '[build]\ncxxflags = ["-gdwarf-4"]\ndefines = ["N=1"]'
    project.write({"mcpy.toml": manifest, "src/a.cpp": "#define IDLE 1\n#pragma pack(N)\nint n;"})
    project.env["CXX"] = "clang++"
    project.build()
    project.edit("mcpy.toml", '"N=1"', '"MORE", "N=1"')
    project.edit("src/a.cpp", "IDLE 1", "IDLE 2")
    assert rebuilt(project) == (0, 1, False)


@pytest.mark.slow
def test_every_pass_of_nvcc_counts(project):
    source = """
        #include "shared.h"
        __global__ void kernel(int* out) {
        #if __CUDA_ARCH__ == 800
            *out = OLDER;
        #endif
        }
    """
    manifest = PACKAGE + '[build]\naccel = "cuda+{sm_80,sm_90}"\ndefines = ["OLDER=1", "IDLE=1"]'
    project.write({"mcpy.toml": manifest, "src/shared.h": HEADER, "src/k.cu": source}).build(*RELEASE)
    assert [path.name for path in project.root.glob("target/[!.]*/obj/**/k.cu*")] == ["k.cu.o"]
    project.edit("src/shared.h", "// One", "//\n// One")
    project.edit("mcpy.toml", "IDLE=1", "IDLE=2")
    assert rebuilt(project, *RELEASE) == (0, 1, False)
    project.edit("mcpy.toml", "OLDER=1", "OLDER=2")
    assert project.build(*RELEASE)["compiled"] == 1


@pytest.mark.slow
def test_lineinfo_makes_lines_matter(project):
    manifest = PACKAGE + '[build]\ncuda.flags = ["-lineinfo"]'
    project.write({"mcpy.toml": manifest, "src/k.cu": "// b\n" + KERNEL}).build(*SM80, *RELEASE)
    project.edit("src/k.cu", "// b", "//\n// b")
    assert project.ran(*SM80, *RELEASE) == ["archive libapp.a", "cuda src/k.cu"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting,launcher",
    [
        ('cuda.flags = ["-lineinfo"]', "none"),
        ('cuda.flags = ["-G", "--source-in-ptx"]', "none"),
        pytest.param('cuda.flags = ["-lineinfo"]', "", marks=CCACHE),
    ],
)
def test_line_information_for_a_device_has_the_sources_dates(project, farm, setting, launcher):
    files = {"src/k.cu": '#include "k.cuh"', "src/k.cuh": KERNEL, "src/a.cpp": ""}
    project.write({"mcpy.toml": f"{PACKAGE}[build]\n{setting}", **files}).env["MCPY_LAUNCHER"] = launcher
    project.build(*SM80, *RELEASE)
    project.backdate("src/k.cuh")
    assert rebuilt(project, *SM80, *RELEASE) == (1, 0, True)


@pytest.mark.slow
@HIP
def test_hip(project):
    words = ("--accel", "hip+gfx90a", *RELEASE)
    loop = "\n#pragma unroll ROUNDS\nfor (int i = 0; i < n; ++i) out[i] *= i;"
    source = f"// a\n#define ROUNDS 2\n__global__ void kernel(int* out, int n) {{{loop}}}\n"
    project.write({"mcpy.toml": PACKAGE, "src/k.hip": "#include <hip/hip_runtime.h>\n" + source}).build(
        *words
    )
    project.edit("src/k.hip", "// a", "// b")
    assert rebuilt(project, *words) == (0, 1, False)
    project.edit("src/k.hip", "ROUNDS 2", "ROUNDS 8")
    assert rebuilt(project, *words) == (1, 0, True)


@pytest.mark.parametrize(
    "pins,accel,name,device_only,function",
    [
        pytest.param(
            '[toolkits]\ncuda = "12.9"\n[build]\ncuda.compiler = "clang"',
            "cuda+sm_80",
            "k.cu",
            "__CUDA_ARCH__",
            "__global__",
            marks=needs("clang++-19"),
            id="clang-cuda",
        ),
        pytest.param(
            '[toolkits]\nsycl = "2025.3"\n[build]\nsources = [{ glob = "src/*.cpp", rule = "sycl" }]',
            "sycl",
            "k.cpp",
            "__SYCL_DEVICE_ONLY__",
            "__attribute__((sycl_device))",
            id="sycl",
        ),
    ],
)
def test_other_device_compilers(pinning, pins, accel, name, device_only, function):
    source = f"// a\n{function} void f(int* out) {{\n#ifdef {device_only}\n*out = VALUE;\n#endif\n}}\n"
    pinning.write({"mcpy.toml": f'{PACKAGE}{pins}\ndefines = ["VALUE=1"]', f"src/{name}": source})
    pinning.env["CUDA_CLANG"] = "clang++-19"
    words = ("--accel", accel, *RELEASE)
    pinning.build(*words)
    pinning.edit(f"src/{name}", "// a", "//\n// b")
    assert rebuilt(pinning, *words) == (0, 1, False)
    pinning.edit("mcpy.toml", "VALUE=1", "VALUE=2")
    assert rebuilt(pinning, *words) == (1, 0, True)


@pytest.mark.slow
def test_another_configuration_lends_what_a_feature_does_not_reach(project):
    defines = """defines = ["LEVEL=1", { value = "MORE", when = 'feature = "more"' }]"""
    project.write({**SMALL, "mcpy.toml": f"{PACKAGE}[features]\nmore = []\n[build]\n{defines}"})
    project.write({"src/b.cpp": "#ifdef MORE\nint more;\n#endif"}).build()
    assert rebuilt(project, "--features", "more") == (1, 2, True)
    project.edit("src/shared.h", "return 1", "return 2")
    assert rebuilt(project, "--features", "more") == (2, 0, True)


@pytest.mark.slow
def test_a_backend_or_an_architecture_compiles_no_host_code(project):
    project.write({**SMALL, "src/k.cu": KERNEL}).build("--no-accel")
    for accel in ("cuda+sm_80", "cuda+sm_80+sm_90"):
        assert rebuilt(project, "--accel", accel) == (1, 2, True)


SHARED = {
    "mcpy.toml": PACKAGE
    + textwrap.dedent("""
        [targets.core]
        kind = "shared"
        sources = ["core.c"]
        [targets.app]
        kind = "bin"
        sources = ["main.c"]
        [actions.ask]
        role = "artifact"
        outputs = ["${gen}/answer"]
        command = ["sh", "-c", '"$0" > "$1"', "${target.app}", "${outputs}"]
    """),
    "core.c": "int t[2];\nint value(void) { return 1; }\n",
    "main.c": '#include <stdio.h>\nextern int t[], value();\nint main() { printf("%d", value() + *t); }',
}


@pytest.mark.slow
def test_a_shared_librarys_users_are_linked_only_for_its_exports(project):
    project.write(SHARED).build()
    project.edit("core.c", "return 1", "return t[1] + 2")
    assert project.ran() == ["artifact ask", "cc core.c", "link libcore.so"]
    assert (project.root / "target/dev/gen/app/answer").read_text() == "2"
    assert rebuilt(project) == (0, 0, False)
    project.edit("core.c", "t[2]", "t[3]")  # The program has a copy of it.
    assert "link app" in project.ran()
    project.edit("core.c", "value", "other")
    assert "undefined reference" in project.refused("build-failed")


@pytest.mark.slow
@CCACHE
def test_an_installed_ccache_serves_branches_and_checkouts(project, farm):
    del project.env["MCPY_LAUNCHER"]
    other = Project(project.scratch / "other", project.scratch)
    other.env = project.env
    for words, in_other in [(RELEASE, (0, 2, True)), ((), (2, 0, True))]:
        project.write(SMALL).build(*words)
        project.edit("src/shared.h", "return 1", "return 2")
        assert project.build(*words)["compiled"] == 2
        assert rebuilt(project.write(SMALL), *words) == (0, 2, True)
        # Debug information names its checkout.
        assert rebuilt(other.write(SMALL), *words) == in_other
    project.mcpy("clean")
    assert project.build("--launcher", "none")["compiled"] == 2


def test_a_compile_that_is_killed_runs_again_alone(project):
    killed_once = """
        #!/bin/sh
        case "$*" in *" -c "*) ;; *) exec g++ "$@";; esac
        case "$*" in *a.cpp*) [ -e ../killed ] || { : > ../killed; kill -9 $$; };; esac
        echo "$*" | grep -o 'src/[a-z]*.cpp ' >> ../log
        g++ "$@" && echo "$*" | grep -o 'src/[a-z]*.cpp ' >> ../log
    """
    project.write({**SMALL, "bin/g++": killed_once, "src/b.cpp": "#include <map>"})
    project.env["CXX"] = str(project.root / "bin/g++")
    assert "src/a.cpp" in project.warnings("-j", "3")["compile-retried"]
    events = (project.scratch / "log").read_text().split()
    start = events.index("src/a.cpp")
    assert events[start + 1] == "src/a.cpp" and all(
        events[:start].count(event) == 2 for event in events[:start]
    )
    assert output(project.artifact("app")) == ""


BOOKED = """
    from mcpy.api import Pack

    class Booked(Pack):
        api, name, extensions = 1, "booked", (".booked",)

        def compile(self, ctx, unit):
            words = ["sh", "-c", 'echo "$*" > "$1"', "sh", unit.object, unit.source]
            ctx.compile(unit, words, memory=MEMORY, threads=("threads={}", 3))
"""


def booked(project, memory, count):
    manifest = {"mcpy.toml": PACKAGE + 'rule_packs = ["booked.py"]'}
    sources = {f"src/{number}.booked": "" for number in range(count)}
    return project.write({**manifest, "booked.py": BOOKED.replace("MEMORY", str(memory)), **sources})


def threads_of(project):
    objects = sorted(project.root.glob("target/**/*.o"))
    return [path.read_text().partition("threads=")[2].strip() for path in objects]


@pytest.mark.slow
def test_threads_fill_only_the_cores_that_are_left(project):
    booked(project, 1 << 20, 1).build("-j", "8")
    assert threads_of(project) == ["3"]
    project.mcpy("clean")
    booked(project, 1 << 20, 4).build("-j", "2")
    assert threads_of(project).count("") >= 3  # Only the last can be alone.


@pytest.mark.slow
def test_a_compile_is_booked_at_what_it_took(project):
    booked(project, 1 << 50, 1).build("-j", "2")
    assert threads_of(project) == [""]  # The guess leaves no memory for a second thread.
    project.mcpy("clean")
    project.build("-j", "2")
    assert threads_of(project) == ["2"]


@pytest.mark.slow
@needs("clang++", "ccache")
def test_a_ccache_that_was_only_found_leaves_no_trace_in_an_object(project, farm):
    project.write({**SMALL, "mcpy.toml": SMALL["mcpy.toml"] + 'cxxflags = ["-frecord-command-line"]'})
    project.env.update(CXX="clang++", MCPY_LAUNCHER="")
    assert rebuilt(project) == (2, 0, True)


@CCACHE
def test_a_ccache_that_cannot_write_fails_no_build(project, farm):
    project.env.update(MCPY_LAUNCHER="", CCACHE_DIR=str(project.write(SMALL).root / "src/a.cpp/cache"))
    answer = project.build()
    assert (answer["compiled"], answer["diagnostics"]) == (2, []) and project.run() == ""


def test_ccache_is_installed_as_a_toolkit(pinning, farm):
    pinning.write(SMALL).mcpy("toolkit", "install", "ccache=4.12")
    links = pinning.scratch / "bin"
    links.mkdir()
    for name in ("c++", "cc", "as", "ld", "ar", "sh", "rm"):
        (links / name).symlink_to(shutil.which(name))
    pinning.env.update(PATH=str(links), MCPY_LAUNCHER="")
    assert pinning.json("doctor")["launcher"]["version"].startswith("4.12")
    assert pinning.build()["launcher"]["misses"] == 2 and not (pinning.root / "mcpy.lock").exists()

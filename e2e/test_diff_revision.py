"""`mcpy diff REV`: the revision is built beside the working tree, from as few compiles as are safe."""

import random
import re
import shutil
from pathlib import Path

import pytest
from harness import HIP, MAIN, PACKAGE, SM80, Project, output

pytestmark = pytest.mark.slow

FILES = {
    "mcpy.toml": PACKAGE + '[build]\ninclude_dirs = ["first", "second"]\ndefines = ["C=1"]\n',
    ".gitignore": "compile_commands.json\n",
    "src/main.cpp": MAIN,
    "first/unused.h": "",
    "second/a.h": "#define A 1\n",
    "src/a.cu": "#include <a.h>\n__global__ void a(int* o) { *o = A; }\n",
    "src/b.cu": '#if __has_include("b.h")\n#define B 7\n#else\n#define B 1\n#endif\n'
    "__global__ void b(int* o) { *o = B; }\n",
    "src/c.cu": "__global__ void c(int* o) { *o = C; }\n",
}


def git(project, *words):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "protocol.file.allow=always")
    return output("git", *identity, *words, cwd=project.root)


def committed(project, files=FILES):
    project.write(files)
    for words in (["init"], ["add", "."], ["commit", "-m", "Some state"]):
        git(project, *words)
    return project


def summary(answer):
    assert answer["unknown"] == []
    return sorted((row["change"], row["kernel"][0]) for row in answer["kernels"])


def test_only_what_differs_is_compiled_and_git_is_left_alone(pinning):
    project = committed(pinning)
    assert project.mcpy("diff", "--check", *SM80).stdout == "no kernel differs\n"
    project.edit("second/a.h", "1", "2")
    project.write({"staged.txt": ""}).build(*SM80)
    git(project, "add", "staged.txt")

    def state():
        paths = (path for path in project.root.rglob("*") if path.is_file() and "target" not in path.parts)
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}

    before, answer = state(), project.json("diff", *SM80)
    assert summary(answer) == [("changed", "a")] and answer["compiled"] == 1 and state() == before
    assert [answer["kernels"][0][side]["source"] for side in ("before", "after")] == ["src/a.cu"] * 2
    assert project.json("diff", "--check", *SM80, status=1)["compiled"] == 0 and project.ran(*SM80) == []
    assert "that revision" in project.refused("usage", "lost", *SM80, verb="diff", status=2)
    project.mcpy("clean")
    assert not (project.root / "target").exists()


EDITS = {
    "a header": lambda project: project.write({"second/a.h": "#define A 3"}),
    "a header that hides one": lambda project: project.write({"first/a.h": "#define A 4"}),
    "a header that is asked for": lambda project: project.write({"src/b.h": ""}),
    "a define": lambda project: project.edit("mcpy.toml", "C=1", "C=15"),
    "a moved file": lambda project: (project.root / "src/c.cu").rename(project.root / "src/moved.cu"),
    "a new kernel": lambda project: project.write({"src/d.cu": "__global__ void d() {}"}),
}


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_two_clean_builds(pinning, seed):
    """The edits are tried in both directions, so that files both come and go."""
    project, names = committed(pinning), random.Random(0).sample(sorted(EDITS), 6)[2 * seed :][:2]
    shutil.copy(project.artifact("app", *SM80), project.scratch / "first")
    for name in names:
        EDITS[name](project)
    committed(project, {}).mcpy("clean")
    shutil.copy(project.artifact("app", *SM80), project.scratch / "second")
    expected = summary(project.json("diff", "../first", "../second"))
    assert summary(project.json("diff", "HEAD~", *SM80)) == expected != []
    later = git(project, "rev-parse", "HEAD")
    git(project, "checkout", "HEAD~")
    assert summary(project.json("diff", later, *SM80)) == summary(
        project.json("diff", "../second", "../first")
    )


def test_the_figures_are_those_of_inspect(pinning):
    heavy = """
        __global__ void __launch_bounds__(1024, 2) heavy(float* p) {
            __shared__ float tile[256];
            float v[SIZE];
            for (int i = 0; i < SIZE; ++i) v[i] = p[i * threadIdx.x];
            tile[threadIdx.x] = v[0];
            __syncthreads();
            for (int i = 0; i < SIZE; ++i) p[i] = v[i] * v[SIZE - 1 - i] * tile[i];
        }
    """
    files = {"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "src/k.cu": heavy.replace("SIZE", "4")}
    project, accel = committed(pinning, files), ("--accel", "cuda+sm_80+sm_90+sm_100")
    before = project.json("inspect", "--kernels", *accel)["kernels"]
    after = project.write({"src/k.cu": heavy.replace("SIZE", "64")}).json("inspect", "--kernels", *accel)[
        "kernels"
    ]
    assert any(row["spill_bytes"] for row in after)
    rows = project.json("diff", *accel)["kernels"]
    for side, expected in {"before": before, "after": after}.items():
        assert all(row[side].pop("bytes") % 128 == 0 for row in rows)
        assert {row["arch"]: row[side] for row in rows} == {row["arch"]: row for row in expected}


@pytest.mark.parametrize(
    "backend,arch,suffix", [("cuda", "sm_80", "cu"), pytest.param("hip", "gfx90a", "hip", marks=HIP)]
)
def test_a_function_in_another_file_counts_once_it_is_linked(pinning, backend, arch, suffix):
    head = "#include <hip/hip_runtime.h>\n" * (backend == "hip")
    kernels = "__device__ int f(int);\n__global__ void calls(int* o) { *o = f(*o); }\n"
    kernels += "__global__ void not_at_all() {}"
    files = {
        "mcpy.toml": f"{PACKAGE}[build]\n{backend}.rdc = true",
        "src/main.cpp": MAIN,
        f"src/k.{suffix}": head + kernels,
        f"src/f.{suffix}": head + "__device__ __noinline__ int f(int n) { return n * 35; }",
    }
    committed(pinning, files).edit(f"src/f.{suffix}", "35", "37")
    assert summary(pinning.json("diff", "--accel", f"{backend}+{arch}")) == [("changed", "c")]


def test_generated_headers_submodules_tests_and_a_chosen_target_directory(pinning):
    project, root = pinning, pinning.root
    project.root = project.scratch / "library"
    committed(project, {"n.h": "#define N 1\n"})
    generator = """
        [actions.m]
        role = "source"
        inputs = ["m.txt"]
        outputs = ["${gen}/m.h"]
        command = ["cp", "${inputs}", "${outputs}"]
    """
    project.root = root
    project.write({
        "inner/mcpy.toml": PACKAGE + '[dependencies]\nk = { path = "../../beside" }' + generator,
        "inner/m.txt": "#define M 1\n",
        "inner/src/m.cu": '#include "m.h"\n#include "k.h"\n__global__ void m(int* o) { *o = M + K; }',
        "inner/tests/n.cu": '#include "../../library/n.h"\n__global__ void n(int* o) { *o = N; }\n' + MAIN,
        "../beside/mcpy.toml": '[package]\nname = "k"',
        "../beside/include/k.h": "#define K 1",
    })  # fmt: skip
    git(project, "init")
    git(project, "submodule", "add", project.scratch / "library")
    committed(project, {})
    flags = ("-C", "inner", "--target-dir", str(project.scratch / "out"), *SM80)
    assert summary(project.json("diff", *flags)) == []
    project.write({"inner/m.txt": "#define M 2\n", "library/n.h": "#define N 2\n"})
    assert summary(project.json("diff", *flags)) == [("changed", "m"), ("changed", "n")]
    assert not (root / "inner/target").exists()


@pytest.mark.parametrize("way", ["a variable", "a variable and a link", "an absolute link", "build.py"])
def test_a_revision_that_would_read_the_working_tree_is_refused(pinning, way):
    project, header = pinning, pinning.root / "second/a.h"
    project.write({**FILES, "mcpy.toml": PACKAGE + '[build]\ndefines = ["C=1"]'})
    (project.scratch / "link").symlink_to(header.parent)
    if way == "an absolute link":
        (project.root / "include").mkdir()
        (project.root / "include/a.h").symlink_to(header)
    elif way == "build.py":
        lines = f'ctx.write("a.h", ctx.read("{header}")); ctx.settings(include_dirs=[str(ctx.gen)])'
        project.write({"build.py": f"def build(ctx): {lines}"})
    else:
        project.env["CPATH"] = str(header.parent if way == "a variable" else project.scratch / "link")
    committed(project, {}).edit("second/a.h", "1", "2")
    assert "second/a.h" in project.refused("input-missing", *SM80, verb="diff")


@pytest.mark.parametrize("kind", ['"lib"\ncuda.emit = "ptx"', '"module"'])
def test_a_target_counts_although_an_unchanged_one_needs_it(pinning, kind):
    targets = f'[targets.k]\nkind = {kind}\n[targets.app]\nkind = "bin"\nsources = ["main.cpp"]\ndeps = ["k"]'
    files = {
        "mcpy.toml": PACKAGE + targets,
        "main.cpp": MAIN,
        "src/k.cu": "__global__ void k(int* o) { *o = 1; }",
    }
    committed(pinning, files).edit("src/k.cu", "1", "2")
    assert summary(pinning.json("diff", *SM80)) == [("changed", "k")]


def test_a_revision_that_does_not_build_is_named(pinning):
    project = committed(pinning, {**FILES, "src/c.cu": "wrong"}).write(FILES)
    assert re.search(r"revision: +[0-9a-f]{12}", project.refused("build-failed", *SM80, verb="diff"))


def test_a_revision_with_no_lock_takes_the_working_trees_each_time(pinning):
    remote = Project(pinning.scratch / "remote", pinning.scratch)
    committed(remote, {"mcpy.toml": '[package]\nname = "values"', "include/v.h": "#define V 1\n"})
    files = {
        "mcpy.toml": f'{PACKAGE}[dependencies]\nvalues = {{ git = "file://{remote.root}" }}',
        "src/main.cpp": MAIN,
        "src/k.cu": "#include <v.h>\n__global__ void k(int* o) { *o = V; }",
    }
    assert summary(committed(pinning, files).json("diff", *SM80)) == []
    committed(remote, {"include/v.h": "#define V 2\n"})
    pinning.mcpy("update")
    assert summary(pinning.json("diff", *SM80)) == []

    committed(pinning, {})
    committed(remote, {"include/v.h": "#define V 3\n"})
    pinning.mcpy("update")
    assert summary(pinning.json("diff", *SM80)) == [("changed", "k")]


@pytest.mark.parametrize("way", ["cmake", "prebuilt"])
def test_a_shared_library_of_another_tools_counts(pinning, nvcc, way):
    tables = {"cmake": 'path = "k", build = "cmake", targets = ["k"]', "prebuilt": 'prebuilt = "k"'}
    lists = "cmake_minimum_required(VERSION 3.24)\nproject(k CUDA)\nadd_library(k SHARED k.cu)"

    def write_kernel(value):
        pinning.write(
            {"k/k.cu": f"__global__ void k(int* o) {{ *o = {value}; }}\nint answer;", "k/lib/.keep": ""}
        )
        if way == "prebuilt":
            flags = ("-arch=sm_80", "--shared", "-Xcompiler=-fPIC", f"-L{Path(nvcc).parents[1]}/lib")
            output(nvcc, *flags, "k/k.cu", "-o", "k/lib/libk.so", cwd=pinning.root)

    write_kernel(1)
    files = {
        "mcpy.toml": f"{PACKAGE}[dependencies]\nk = {{ {tables[way]} }}",
        "src/main.cu": "extern int answer;\nint main() { return answer; }",
        "k/CMakeLists.txt": lists,
    }
    assert summary(committed(pinning, files).json("diff", *SM80)) == []
    write_kernel(2)
    assert set(summary(pinning.json("diff", *SM80))) == {("changed", "k")}
    assert "k(int*)" in pinning.mcpy("inspect", "--sizes", *SM80).stdout


def test_submodules_that_come_move_and_go(pinning):
    library = committed(
        Project(pinning.scratch / "library", pinning.scratch), {"e.cu": "__global__ void e() {}"}
    )
    committed(pinning, {"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "src/k.cu": "__global__ void k() {}"})
    git(pinning, "submodule", "add", library.root, "src/first")
    committed(pinning, {})
    assert summary(pinning.json("diff", *SM80)) == []
    assert summary(pinning.json("diff", "HEAD~", *SM80)) == [("added", "e")]
    git(pinning, "mv", "src/first", "src/second")
    assert summary(pinning.json("diff", *SM80)) == []
    git(pinning, "rm", "-f", "src/second")
    assert summary(pinning.json("diff", *SM80)) == [("removed", "e")]
    shutil.rmtree(pinning.root / ".git/modules")
    assert "the submodule src/first" in pinning.refused("usage", *SM80, verb="diff", status=2)

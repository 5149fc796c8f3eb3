"""The rows of `edits.py` that change code: in two kinds of `.cu` file, in a `.cpp`, and in one of 10,000."""

import os
import random
import re
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import projects
from run import BIN, CMAKE, CONFIGURE

OPTIMISER = """#include "common.h"
template <int N> __global__ void work(float* out) {
    float sum = *out;
#pragma unroll
    for (int i = 0; i < 128; ++i) sum = sinf(sum + out[i * N]) * kScale;
    *out = sum + 100;
}
int launch(float* out) { work<1><<<1, 1>>>(out); work<2><<<1, 1>>>(out); work<3><<<1, 1>>>(out); return 200; }
"""
THRUST = """#include <thrust/device_vector.h>
#include "common.h"
__global__ void work(float* out) { *out = *out * kScale + 100; }
int launch(thrust::device_ptr<float> out) { work<<<1, 1>>>(out.get()); return 200; }
"""
FUNCTION = """int count(const std::vector<std::string>& words) {
    int letters = 0;
    for (const auto& word : words) letters += word.size();
    return 200 + letters;
}
"""
SIX_HEADERS = "algorithm iostream map memory string vector"
TWELVE_HEADERS = f"{SIX_HEADERS} chrono filesystem functional random regex thread"
TORCH = """#include <torch/extension.h>
int shift() { return 200; }
PYBIND11_MODULE(bench, m) { m.def("shifted", [](at::Tensor x) { return x + shift(); }); }
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.25)
project(bench {language})
set(CMAKE_{language}_STANDARD 20)
set(CMAKE_{language}_EXTENSIONS OFF)
add_library(bench STATIC {source})
target_include_directories(bench SYSTEM PRIVATE {directories})
"""
HEADING = (
    "| After | Source | Architectures | mcpy, s | CMake, s | Wall ratio | CPU ratio |\n|---|---|" + "--:|" * 5
)


def add_prototype(root):
    with open(root / "src/common.h", "r+") as header:
        text = header.read()
        header.seek(0)
        header.write(f"int unused{len(text)}();\n{text}")


def counting(pattern):
    """Return an edit that adds one to the number after `pattern` in the source."""

    def edit(root):
        path = next(root.glob("src/k.*"))
        path.write_text(re.sub(rf"(?<={pattern})\d\d\d", lambda old: str(int(old[0]) + 1), path.read_text()))

    return edit


change_host_code, change_kernel = counting("return "), counting(r"\+ ")


class Pair:
    """The same project, built by each tool in a directory of its own, with a store and a cache of its own."""

    def __init__(self, scratch, env, kind, *, cached):
        self.kind, self.cached = kind, cached
        self.env = {**env, "MCPY_LAUNCHER": "" if cached else "none"}
        self.roots = {tool: Path(tempfile.mkdtemp(dir=scratch), "project") for tool in ("mcpy", "cmake")}

    def with_source(self, name, text, directories=()):
        language = "CUDA" if name.endswith(".cu") else "CXX"
        flags = [word for directory in directories for word in ("-isystem", str(directory))]
        lists = CMAKE_LISTS.format(
            language=language, source=name, directories=" ".join(map(str, directories))
        )
        for root in self.roots.values():
            (root / "src").mkdir(parents=True)
            (root / name).write_text(text)
            (root / "src/common.h").write_text("constexpr float kScale = 2;\n")
            (root / "mcpy.toml").write_text(
                f'[package]\nname = "bench"\nstandard = "c++20"\n[build]\ncxxflags = {flags}'
            )
            (root / "CMakeLists.txt").write_text(lists)
        return self

    def row(self, label, edit=None, archs=(), runs=1):
        """Print both tools' times for a build after the edit, as medians. Configuring is left out."""
        accel = ["--accel", "cuda" + "".join(f"+sm_{arch}" for arch in archs)] if archs else []
        defines = ["-DCMAKE_BUILD_TYPE=Release"]
        defines += (
            ["-DCMAKE_CUDA_ARCHITECTURES=" + ";".join(f"{arch}-real" for arch in archs)] if archs else []
        )
        defines += [
            f"-DCMAKE_{name}_COMPILER_LAUNCHER=ccache" for name in ("C", "CXX", "CUDA") if self.cached
        ]
        self.time("mcpy", [BIN / "mcpy", "plan", "--release", *accel])
        self.time("cmake", [*CONFIGURE["cmake"], *defines])
        builds = {
            "mcpy": [BIN / "mcpy", "build", "-j2", "--release", *accel],
            "cmake": [CMAKE, "--build", "target", "-j2"],
        }
        times = {tool: [] for tool in builds}
        for _ in range(runs):
            for tool, build in builds.items():
                if edit:
                    edit(self.roots[tool])
                times[tool].append(self.time(tool, build))
        (wall, cpu), (their_wall, their_cpu) = (
            map(statistics.median, zip(*times[tool], strict=True)) for tool in builds
        )
        figures = f"{wall:.2f} | {their_wall:.2f} | {wall / their_wall:.2f} | {cpu / their_cpu:.2f}"
        print(f"| {label} | {self.kind} | {len(archs) or ''} | {figures} |", flush=True)

    def time(self, tool, command):
        """Return the seconds of wall time and of CPU time that a command takes."""
        root = self.roots[tool]
        env = {**self.env, "MCPY_HOME": root.parent / "home", "CCACHE_DIR": root.parent / "cache"}
        began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=root, env=env, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter() - began, sum(after[:2]) - sum(before[:2])


def kernels(new_pair):
    pair = new_pair("Optimiser").with_source("src/k.cu", OPTIMISER)
    pair.row("Nothing was ever built", archs=[80])
    pair.row("A header gains a prototype, as the first edit", add_prototype, [80])
    pair.row("A header gains a prototype", add_prototype, [80], runs=3)
    pair.row("Host code changes", change_host_code, [80], runs=3)
    pair.row("A kernel's body changes", change_kernel, [80])
    pair = new_pair("Optimiser").with_source("src/k.cu", OPTIMISER)
    pair.row("Nothing was ever built", archs=[80, 86])
    pair.row("An architecture is added", archs=[80, 86, 90])
    pair.row("A header gains a prototype", add_prototype, [80, 86, 90])
    pair = new_pair("Thrust").with_source("src/k.cu", THRUST)
    pair.row("Nothing was ever built", archs=[80])
    pair.row("A kernel's body changes", change_kernel, [80], runs=3)
    pair.row("A header gains a prototype", add_prototype, [80], runs=3)


def _host_rows(pair, runs):
    pair.row("Nothing was ever built")
    pair.row("A function's body changes, as the first edit", change_host_code)
    pair.row("A function's body changes", change_host_code, runs=runs)


def standard_library(new_pair):
    for kind, names in {"6 standard headers": SIX_HEADERS, "12 standard headers": TWELVE_HEADERS}.items():
        includes = "".join(f"#include <{name}>\n" for name in names.split())
        _host_rows(new_pair(kind).with_source("src/k.cpp", includes + FUNCTION), 7)


def torch(new_pair):
    """TORCH_PYTHON names a Python that has torch."""
    script = "import sysconfig; from torch.utils.cpp_extension import include_paths as paths\n"
    script += "print(*paths(), sysconfig.get_path('include'), sep='\\n')"
    directories = subprocess.check_output([os.environ["TORCH_PYTHON"], "-c", script], text=True).splitlines()
    _host_rows(new_pair("`torch/extension.h`").with_source("src/k.cpp", TORCH, directories), 1)


def many_files(new_pair):
    def add_variable(root):
        with open(root / "src/part0/f0.c", "a") as source:
            source.write(f"int added{source.tell()};\n")

    pair = new_pair("10,000 small C files")
    for tool, root in pair.roots.items():
        tree = projects.Tree(root, main="src/main.c")
        tree.write(tree.main, "int main(void) {}\n")
        for number in range(200):
            tree.write(f"include/h{number}.h", f"#pragma once\nint declared_{number}(void);\n")
        for number in range(10_000):
            library = f"part{number % 100}"
            tree.libraries.setdefault(library, []).append(name := f"src/{library}/f{number}.c")
            includes = "".join(f'#include "h{n}.h"\n' for n in random.Random(number).sample(range(200), 20))
            tree.write(name, f"{includes}int f{number}(void) {{ return 1; }}\n")
        tree.describe(tool)
    pair.row("Nothing was ever built")
    pair.row("One source changes", add_variable, runs=15)


CASES = {case.__name__: case for case in (kernels, standard_library, torch, many_files)}

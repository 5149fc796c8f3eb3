"""Times edits with real compilers: mcpy against CMake, each with ccache and without.

python bench/edits.py [--runs N] [--ccache] [CASE…]

The case `everyday` builds a whole project about seventeen times, which takes a quarter of an hour on two
cores. It alone takes `--runs`. The other cases are in `real_edits.py`, and give both tools ccache with
`--ccache`.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import real_edits
from run import BIN, CMAKE, CONFIGURE, Bench

COMMON = """#pragma once
// What every source shares. Wording 0.
#include <cstddef>
constexpr int kScale = 2;
"""
HOST = """#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <vector>
#include "common.h"
std::string host_NUMBER(std::vector<std::string> words) {
    std::sort(words.begin(), words.end());
    std::map<std::string, int> counts;
    for (auto& word : words) counts[word] += kScale + 1000;
    std::ostringstream out;
    for (auto& [word, count] : counts) out << word << count + EXTRA;
    return out.str();
}
"""
DEVICE = (
    """#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include "common.h"
float device_NUMBER(thrust::device_vector<float>& v) { return kScale * thrust::reduce(v.begin(), v.end()); }
""",
    """#include <cub/block/block_scan.cuh>
#include "common.h"
__global__ void device_NUMBER(int* data) {
    using Scan = cub::BlockScan<int, 128>;
    __shared__ Scan::TempStorage storage;
    Scan(storage).InclusiveSum(kScale * data[threadIdx.x], data[threadIdx.x]);
}
""",
    """#include <vector>
#include "common.h"
__global__ void scale_NUMBER(float* data) { data[threadIdx.x] *= kScale; }
void device_NUMBER(const std::vector<float*>& rows) {
    for (float* row : rows) scale_NUMBER<<<1, 128>>>(row);
}
""",
)
MAIN = """#include <string>
#include <vector>
#include "common.h"
std::string host_0(std::vector<std::string>);
int main() { return host_0({}).size(); }
"""
MANIFEST = """[package]
name = "bench"
[features]
more = []
[build]
accel = "cuda+sm_80"
defines = ["TUNING=1000", { value = "MORE", when = 'feature = "more"' }]
[targets.host]
kind = "shared"
sources = ["src/host/*"]
[targets.device]
kind = "lib"
sources = ["src/device/*"]
[targets.bench]
kind = "bin"
sources = ["src/main.cpp"]
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 80-real)
project(bench CXX CUDA)
foreach(language CXX CUDA)
  set(CMAKE_${language}_STANDARD 17)
  set(CMAKE_${language}_EXTENSIONS OFF)
endforeach()
include_directories(include)
add_compile_definitions(TUNING=1000 $<$<BOOL:${MORE}>:MORE>)
add_library(host SHARED HOST_FILES)
add_library(device STATIC DEVICE_FILES)
add_executable(bench src/main.cpp)
target_link_libraries(bench host device)
"""


class Tool(NamedTuple):
    name: str
    cached: bool


TOOLS = MCPY, MCPY_CACHED, PLAIN, PLAIN_CACHED = [
    Tool(name, cached) for name in ("mcpy", "cmake") for cached in (False, True)
]


def write_project(root):
    host = {f"src/host/h{n}.cpp": HOST.replace("EXTRA", "0" if n else "TUNING") for n in range(24)}
    device = {f"src/device/d{n}.cu": DEVICE[n % 3] for n in range(12)}
    lists = CMAKE_LISTS.replace("HOST_FILES", " ".join(host)).replace("DEVICE_FILES", " ".join(device))
    others = {
        "include/common.h": COMMON,
        "src/main.cpp": MAIN,
        "mcpy.toml": MANIFEST,
        "CMakeLists.txt": lists,
    }
    for name, text in {**host, **device, **others}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text.replace("NUMBER", Path(name).stem[1:]))


def replacing(old, new, *names):
    def edit(root):
        for name in names or ["include/common.h"]:
            text = (root / name).read_text()
            assert old in text
            (root / name).write_text(text.replace(old, new))

    return edit


class Session:
    """One checkout and one cache for each tool, taken through all the edits in turn."""

    def __init__(self, scratch, env):
        self.scratch, self.env = scratch, env
        self.roots = {tool: scratch / f"first{number}" for number, tool in enumerate(TOOLS)}
        # By row: each tool's seconds, and what mcpy did.
        self.seconds, self.done = {}, {}

    def call(self, tool, *command):
        number = TOOLS.index(tool)
        env = {
            **self.env,
            "MCPY_HOME": self.scratch / f"home{number}",
            "CCACHE_DIR": self.scratch / f"cache{number}",
        }
        # With this, ccache serves CMake's second checkout too.
        env.update(CCACHE_BASEDIR=self.roots[tool], MCPY_LAUNCHER="" if tool.cached else "none")
        return subprocess.run(
            command, cwd=self.roots[tool], env=env, capture_output=True, text=True, check=True
        )

    def configure(self, tool, *words):
        if tool.name == "mcpy":
            self.call(tool, BIN / "mcpy", "plan", "--profile", "release")
            return
        launchers = [f"-DCMAKE_{name}_COMPILER_LAUNCHER=ccache" for name in ("CXX", "CUDA") if tool.cached]
        self.call(tool, *CONFIGURE["cmake"], "-DCMAKE_BUILD_TYPE=Release", *launchers, *words)

    def build(self, tool, *words):
        if tool.name == "cmake":
            return self.call(tool, CMAKE, "--build", "target", "-j", "2")
        return self.call(
            tool, BIN / "mcpy", "build", "--profile", "release", "-j", "2", "--format", "json", *words
        )

    def row(self, label, edit=None, tools=(MCPY, PLAIN, PLAIN_CACHED), words=()):
        for tool in tools:
            if edit:
                edit(self.roots[tool])
            began = time.perf_counter()
            built = self.build(tool, *words)
            seconds = self.seconds.setdefault(label, {})[tool] = time.perf_counter() - began
            print(
                f"{label}: {tool.name}{' with ccache' if tool.cached else ''}, {seconds:.2f} s",
                file=sys.stderr,
            )
            if tool == tools[0]:
                answer = json.loads(built.stdout)
                why = json.loads(self.call(tool, BIN / "mcpy", "why", "--format", "json").stdout)
                ran = {name for cause in why["causes"] for name in cause["ran"]}
                self.done[label] = (
                    answer["compiled"],
                    sum(name.startswith(("link", "archive")) for name in ran),
                )

    def check_out(self, tools, name):
        for tool in tools:
            self.roots[tool] = self.scratch / f"{name}{TOOLS.index(tool)}"
            write_project(self.roots[tool])
            self.configure(tool)

    def run(self):
        cached = (MCPY_CACHED, PLAIN, PLAIN_CACHED)
        self.check_out(TOOLS, "first")
        self.row("Nothing was ever built", tools=(MCPY, PLAIN, PLAIN_CACHED))
        self.row(label := "The same, with an empty ccache", tools=[MCPY_CACHED])
        self.seconds[label] = {
            **self.seconds["Nothing was ever built"],
            MCPY: self.seconds[label][MCPY_CACHED],
        }

        # Plain CMake keeps nothing of a branch, so it need not build the other to be timed on its return.
        for tool in cached:
            replacing("kScale = 2", "kScale = 3")(self.roots[tool])
            if tool.cached:
                self.build(tool)
        self.row("Switch branch, build, switch back*", replacing("kScale = 3", "kScale = 2"), cached)

        self.row("`touch` on a header that all include", lambda root: os.utime(root / "include/common.h"))
        self.row("A comment in it is reworded", replacing("Wording 0", "A new wording"))
        self.row("Comment lines are added to it", replacing("// What", "// More.\n" * 10 + "// What"))
        self.row(
            "A define that one file reads is changed",
            replacing("TUNING=1000", "TUNING=2000", "mcpy.toml", "CMakeLists.txt"),
        )
        self.row(
            "A declaration that nothing uses is added", replacing("constexpr", "int unused();\nconstexpr")
        )
        self.row(
            "A function's body changes in a shared library", replacing("+ 1000", "+ 2000", "src/host/h0.cpp")
        )
        for tool in (PLAIN, PLAIN_CACHED):
            self.configure(tool, "-DMORE=ON")
        self.row("A feature is added", words=("--features", "more"))

        self.check_out((MCPY_CACHED, PLAIN_CACHED), "second")
        self.row(label := "A second checkout of the first commit*", tools=(MCPY_CACHED, PLAIN_CACHED))
        self.seconds[label][PLAIN] = self.seconds["Nothing was ever built"][PLAIN]


def everyday(scratch, env, runs):
    sessions = []
    for _ in range(runs):
        shutil.rmtree(place := scratch / "session", ignore_errors=True)
        sessions.append(Session(place, env))
        sessions[-1].run()
    print(
        "| After | Compiled | Linked | mcpy, s | CMake, s | With ccache, s | mcpy / CMake |\n|---|"
        + "--:|" * 6
    )
    for label, (compiled, linked) in sessions[0].done.items():
        tools = (MCPY if MCPY in sessions[0].seconds[label] else MCPY_CACHED, PLAIN, PLAIN_CACHED)
        ours, plain, cached = (
            statistics.median(session.seconds[label][tool] for session in sessions) for tool in tools
        )
        times = " | ".join(f"{seconds:.2f}" for seconds in (ours, plain, cached))
        print(f"| {label} | {compiled} | {linked} | {times} | {ours / plain:.3f} |")


def main():
    cases = [*real_edits.CASES, "everyday"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(cases))
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--ccache", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")
    chosen = arguments.cases or [name for name in cases if name != "torch" or "TORCH_PYTHON" in os.environ]
    with tempfile.TemporaryDirectory(prefix="mcpy-bench-") as scratch:
        bench = Bench(Path(scratch), ["mcpy"], 1, None)
        bench.use_cuda()
        env = {**bench.env, "XDG_CONFIG_HOME": scratch}
        if real := [real_edits.CASES[name] for name in chosen if name in real_edits.CASES]:
            print(real_edits.HEADING)
        for case in real:
            case(lambda kind: real_edits.Pair(scratch, env, kind, cached=arguments.ccache))
        if "everyday" in chosen:
            everyday(Path(scratch), env, arguments.runs)


if __name__ == "__main__":
    main()

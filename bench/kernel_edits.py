"""Times real edits of one `.cu` file: mcpy against CMake, with no ccache.

python bench/kernel_edits.py

One source spends its time in the optimiser, and the other in Thrust's headers. A run takes three minutes.
"""

import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

from run import BIN, CMAKE, CONFIGURE, Bench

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
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.25)
project(bench CUDA)
set(CMAKE_CUDA_STANDARD 17)
add_library(bench STATIC src/k.cu)
"""
PROTOTYPE = ("src/common.h", "constexpr", "int unused();\nconstexpr")
HOST_CODE, KERNEL = ("src/k.cu", "return 200", "return 201"), ("src/k.cu", "+ 100", "+ 101")


class Pair:
    """The same source, built by each tool in a directory of its own."""

    def __init__(self, scratch, env, kind, source):
        self.env, self.kind = {**env, "MCPY_LAUNCHER": "none"}, kind
        self.roots = {tool: Path(tempfile.mkdtemp(dir=scratch)) for tool in ("mcpy", "cmake")}
        for root in self.roots.values():
            (root / "src").mkdir()
            (root / "src/k.cu").write_text(source)
            (root / "src/common.h").write_text("constexpr float kScale = 2;\n")
            (root / "mcpy.toml").write_text('[package]\nname = "bench"\n')
            (root / "CMakeLists.txt").write_text(CMAKE_LISTS)

    def row(self, label, archs, edit=None):
        """Print both tools' times for one build. Configuring is left out."""
        accel = ["--release", "--accel", "cuda" + "".join(f"+sm_{arch}" for arch in archs)]
        listed = "-DCMAKE_CUDA_ARCHITECTURES=" + ";".join(f"{arch}-real" for arch in archs)
        commands = {
            "mcpy": ([BIN / "mcpy", "plan", *accel], [BIN / "mcpy", "build", "-j2", *accel]),
            "cmake": (
                [*CONFIGURE["cmake"], "-DCMAKE_BUILD_TYPE=Release", listed],
                [CMAKE, "--build", "target", "-j2"],
            ),
        }
        times = []
        for tool, (configure, build) in commands.items():
            self.time(tool, configure)
            if edit:
                path, (old, new) = self.roots[tool] / edit[0], edit[1:]
                path.write_text(path.read_text().replace(old, new))
            times.append(self.time(tool, build))
        (wall, cpu), (their_wall, their_cpu) = times
        figures = f"{wall:.1f} | {their_wall:.1f} | {wall / their_wall:.2f} | {cpu / their_cpu:.2f}"
        print(f"| {label} | {self.kind} | {len(archs)} | {figures} |", flush=True)

    def time(self, tool, command):
        """Return the seconds of wall time and of CPU time that a command takes."""
        began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=self.roots[tool], env=self.env, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter() - began, sum(after[:2]) - sum(before[:2])


def main():
    print(
        "| After | Source | Architectures | mcpy, s | CMake, s | Wall ratio | CPU ratio |\n|---|---|"
        + "--:|" * 5
    )
    with tempfile.TemporaryDirectory(prefix="mcpy-bench-") as scratch:
        bench = Bench(Path(scratch), ["mcpy"], 1, None)
        bench.use_cuda()
        env = {**bench.env, "MCPY_HOME": os.path.join(scratch, "home")}
        pair = Pair(scratch, env, "Optimiser", OPTIMISER)
        pair.row("Nothing was ever built", [80])
        pair.row("A header gains a prototype", [80], PROTOTYPE)
        pair.row("Host code changes", [80], HOST_CODE)
        pair.row("A kernel's body changes", [80], KERNEL)
        pair = Pair(scratch, env, "Optimiser", OPTIMISER)
        pair.row("Nothing was ever built", [80, 86])
        pair.row("An architecture is added", [80, 86, 90])
        pair.row("A header gains a prototype", [80, 86, 90], PROTOTYPE)
        pair = Pair(scratch, env, "Thrust", THRUST)
        pair.row("Nothing was ever built", [80])
        pair.row("A header gains a prototype", [80], PROTOTYPE)
        pair.row("A kernel's body changes", [80], KERNEL)


if __name__ == "__main__":
    main()

"""Times mcpy against CMake and Meson, interleaved, and prints medians and ratios.

python bench/run.py [--runs N] [--tools mcpy,cmake] [--baseline OTHER/bin/mcpy] [CASE…]
"""

import argparse
import itertools
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cmake
import ninja
import projects

# Two installations of mcpy: this one and, with --baseline, another.
MCPYS = ("mcpy", "baseline")
BIN = Path(sys.executable).parent
# The real binary: the launcher that PyPI adds would cost CMake 100 ms.
CMAKE, NINJA = Path(cmake.CMAKE_BIN_DIR, "cmake"), Path(ninja.BIN_DIR, "ninja")
CONFIGURE = {
    "cmake": [
        CMAKE,
        "-B",
        "target",
        "-G",
        "Ninja",
        f"-DCMAKE_MAKE_PROGRAM={NINJA}",
        "-DCMAKE_BUILD_TYPE=Debug",
    ],
    "meson": [BIN / "meson", "setup", "target"],
}
BUILD = {
    "cmake": [CMAKE, "--build", "target", "-j", "2"],
    "meson": [BIN / "meson", "compile", "-C", "target", "-j", "2"],
}


class Bench:
    def __init__(self, scratch, tools, runs, baseline):
        self.scratch, self.tools, self.runs = scratch, tools, runs
        self.mcpys = {"mcpy": BIN / "mcpy"}
        self.columns = ["Work", "mcpy, ms", "CMake, ms", "Meson, ms", "mcpy / CMake", "Peak MB"]
        if baseline:
            self.mcpys["baseline"] = baseline
            self.columns += ["Baseline, ms", "mcpy / baseline"]
        self.real = shutil.which("g++")
        self.env = {**os.environ, "NINJA": str(NINJA), "CXX": self.real, "MCPY_LAUNCHER": "none"}

    def configure(self, tool):
        return [[self.mcpys[tool], "plan"] if tool in MCPYS else CONFIGURE[tool]]

    def build(self, tool):
        return [[self.mcpys[tool], "build", "-j", "2"] if tool in MCPYS else BUILD[tool]]

    def from_nothing(self, tool):
        return self.build(tool) if tool in MCPYS else [*self.configure(tool), *self.build(tool)]

    def own(self, tool, name):
        """A path that no other tool uses. All are equally long, since length affects timings."""
        return self.scratch / name / tool[:4]

    def print_row(self, *cells):
        padded = [*cells, *[""] * (len(self.columns) - len(cells))]
        print("| " + " | ".join(padded) + " |", flush=True)

    def use_stand_in(self):
        source, object, listed = (self.scratch / name for name in ("probe.cpp", "probe.o", "system.txt"))
        source.write_text(projects.STANDARD_HEADERS)
        subprocess.run([self.real, "-std=c++17", "-MD", "-c", source, "-o", object], check=True)
        listed.write_text(object.with_suffix(".d").read_text().partition(str(source))[2])
        paths = {"COMPILER": self.real, "OBJECT": object, "SYSTEM_HEADERS": listed}
        self.env["CXX"] = str(self.scratch / "stand-in-g++")
        command = ["cc", "-O2", Path(__file__).with_name("stand_in.c"), "-o", self.env["CXX"]]
        subprocess.run([*command, *(f'-D{name}="{path}"' for name, path in paths.items())], check=True)

    def use_cuda(self):
        """Give every tool one nvcc. Meson and CMake expect a lib64, which the wheels lack."""
        wheel = next(Path(cmake.__file__).parent.parent.glob("nvidia/cu*/bin")).parent
        toolkit = self.scratch / "cuda"
        if not toolkit.exists():
            shutil.copytree(wheel, toolkit)
            (toolkit / "lib64").symlink_to("lib")
            (toolkit / "lib/libcudart.so").symlink_to(next(toolkit.glob("lib/libcudart.so.*")).name)
        self.env.update(CXX=self.real, CUDACXX=str(toolkit / "bin/nvcc"), CUDA_PATH=str(toolkit))

    def trees(self, make, *arguments, tools=None, **options):
        shutil.rmtree(self.scratch / "trees", ignore_errors=True)
        tools = [*self.mcpys, *(tool for tool in tools or self.tools if tool not in MCPYS)]
        trees = {tool: make(self.own(tool, "trees"), *arguments, **options) for tool in tools}
        for tool, tree in trees.items():
            tree.describe(tool)
        return trees

    def call(self, tool, tree, command):
        """Seconds, and the peak megabytes of the largest process."""
        env = {**self.env, "MCPY_HOME": self.own(tool, "home"), "CCACHE_DIR": self.own(tool, "cache")}
        with tempfile.TemporaryFile() as log:
            began = time.perf_counter()
            process = subprocess.Popen(command, cwd=tree.root, env=env, stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - began, status
            if status:
                log.seek(0)
                sys.exit(f"{command} failed:\n{log.read().decode()[-3000:]}")
        return seconds, usage.ru_maxrss / 1024

    def measure(self, label, trees, commands, prepare=None, repeat=1):
        samples = {tool: [] for tool in trees}
        mcpys, peers = list(self.mcpys), [tool for tool in trees if tool not in MCPYS]
        for _ in range(self.runs * repeat):
            for tool in (*mcpys, *peers):
                tree = trees[tool]
                if prepare:
                    prepare(tool, tree)
                calls = [self.call(tool, tree, command) for command in commands(tool)]
                samples[tool].append((sum(seconds for seconds, _ in calls), max(size for _, size in calls)))
            # Whichever goes second finds the machine's caches warmer, so the two take turns.
            mcpys.reverse()
        times = {
            tool: statistics.median(seconds for seconds, _ in sample) for tool, sample in samples.items()
        }
        cells = [f"{times[tool] * 1000:,.0f}" if tool in times else "" for tool in ("mcpy", *CONFIGURE)]
        ratio = f"{times['mcpy'] / times['cmake']:.2f}" if "cmake" in times else ""
        memory = max(size for _, size in samples["mcpy"])
        cells += [ratio, f"{memory:.0f}"]
        if "baseline" in times:
            cells += [f"{times['baseline'] * 1000:,.0f}", f"{times['mcpy'] / times['baseline']:.2f}"]
        self.print_row(label, *cells)

    def built(self, trees):
        for tool, tree in trees.items():
            for command in (*self.from_nothing(tool), *self.build(tool)):
                self.call(tool, tree, command)
        return trees


def wipe(_, tree):
    shutil.rmtree(tree.root / "target", ignore_errors=True)


def add_source(tool, tree):
    tree.add_source("part0")
    tree.describe(tool)


def edit_source(_, tree):
    with open(tree.root / tree.libraries["part0"][0], "a") as source:
        source.write("int edited();\n")


def hello(bench):
    bench.use_cuda()
    bench.measure("A CUDA hello, from nothing", bench.trees(projects.hello), bench.from_nothing, wipe)


def mixed(bench):
    def clean(tool, tree):
        for path in tree.root.glob("target/**/*.o"):
            path.unlink()

    bench.use_cuda()
    trees = bench.trees(projects.mixed)
    bench.measure("Mixed C++ and CUDA, from nothing", trees, bench.from_nothing, wipe)
    bench.measure("Mixed C++ and CUDA, every object again", trees, bench.build, clean)


def cached(bench):
    bench.use_cuda()
    trees = bench.trees(projects.thrust, tools=["mcpy"])
    steps = bench.scratch / "steps.csv"
    bench.env.update(MCPY_LAUNCHER="ccache")

    def forget(tool, tree):
        wipe(tool, tree)
        shutil.rmtree(bench.own(tool, "cache"), ignore_errors=True)

    bench.measure("Thrust sources from nothing, with ccache cold", trees, bench.build, forget)
    bench.measure("The same, with ccache warm", trees, bench.build, wipe)

    # nvcc times its own steps. sccache runs preprocessing and fatbinary on the client, and sends the rest.
    bench.env.update(MCPY_LAUNCHER="none", NVCC_APPEND_FLAGS=f"--time={steps}")
    bench.call("mcpy", trees["mcpy"], [BIN / "mcpy", "build", "-j", "1"])
    del bench.env["NVCC_APPEND_FLAGS"]
    rows = [line.split(",") for line in steps.read_text().splitlines()[1:] if line.strip()]
    kept = [row for row in rows if "preprocessing" in row[1] or "fatbinary" in row[1]]
    share = sum(float(row[-2]) for row in kept) / sum(float(row[-2]) for row in rows)
    bench.print_row("The share of that work that a farm leaves on the client", f"{share:.0%}")


def small(bench):
    bench.use_stand_in()
    for sources in (100, 1000):
        trees = bench.built(bench.trees(projects.large, sources, 20))
        bench.measure(f"Nothing to do, {sources:,} sources", trees, bench.build, repeat=4)
    trees = bench.built(bench.trees(projects.large, 1000, 20, tools=["mcpy"], packages=True))
    bench.measure("The same, as 20 packages under a 2,000-line manifest", trees, bench.build, repeat=4)


def large(bench, sources=10_000, tools=None):
    bench.use_stand_in()
    trees = bench.trees(projects.large, sources, sources // 100, tools=tools)
    bench.measure(f"First plan, {sources:,} sources", trees, bench.configure, wipe)
    bench.built(trees)
    bench.measure(f"Nothing to do, {sources:,} sources", trees, bench.build, repeat=2)
    bench.measure(f"Edit one source of {sources:,}", trees, bench.build, edit_source)
    bench.measure(f"Add one source to {sources:,}", trees, bench.build, add_source)


def modules(bench):
    """With the gcc 15 that mcpy installs, and with clang 19."""

    def edit_body(_, tree):
        path = tree.root / tree.libraries["part0"][0]
        path.write_text(
            re.sub(r"weights\{(\d+)", lambda old: f"weights{{{int(old[1]) + 1}", path.read_text())
        )

    toolkit = subprocess.check_output([BIN / "mcpy", "toolkit", "path", "gcc=15"], text=True).strip()
    for name, compiler in {"gcc 15": next(Path(toolkit).glob("bin/*-g++")), "clang 19": "clang++-19"}.items():
        bench.env["CXX"] = str(compiler)
        trees = bench.trees(projects.layered, tools=[tool for tool in bench.tools if tool != "meson"])
        bench.measure(f"200 modules, {name}: from nothing", trees, bench.from_nothing, wipe)
        bench.measure("Nothing to do", bench.built(trees), bench.build, repeat=8)
        bench.measure("A function's body changes in a bottom module", trees, bench.build, edit_body)


def workspace(bench):
    """The same 100 libraries as one package, and as members."""
    bench.use_stand_in()
    shapes = {"one package": {}, "100 members": {"packages": True, "workspace": True}}
    trees = {
        shape: projects.large(bench.scratch / "shapes" / str(number), 10_000, 100, **options)
        for number, (shape, options) in enumerate(shapes.items())
    }
    for tree in trees.values():
        tree.describe("mcpy")
        bench.built({"mcpy": tree})
    for label, prepare in {"Nothing to do": None, "Edit one source": edit_source}.items():
        samples = {shape: [] for shape in trees}
        for _, (shape, tree) in itertools.product(range(bench.runs * 4), trees.items()):
            if prepare:
                prepare("mcpy", tree)
            samples[shape].append(bench.call("mcpy", tree, bench.build("mcpy")[0])[0])
        one, many = map(statistics.median, samples.values())
        bench.print_row(f"{label}, 10,000 sources in one package", f"{one * 1000:,.0f}")
        bench.print_row(f"The same in 100 members: {many / one:.2f} times that", f"{many * 1000:,.0f}")


def huge(bench):
    large(bench, 100_000, ["mcpy"])


def main():
    cases = {case.__name__: case for case in (hello, mixed, cached, small, large, modules, workspace, huge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(cases))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--tools", default=",".join(["mcpy", *CONFIGURE]))
    parser.add_argument("--baseline", metavar="PATH", help="another installation's mcpy, to time as well")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"there is no case {unknown.pop()}")
    baseline = arguments.baseline and os.path.abspath(arguments.baseline)
    if baseline and not shutil.which(baseline):
        parser.error(f"{baseline} is not an executable")
    with tempfile.TemporaryDirectory(prefix="mcpy-bench-") as scratch:
        bench = Bench(Path(scratch), arguments.tools.split(","), arguments.runs, baseline)
        bench.print_row(*bench.columns)
        print("|---|" + "--:|" * (len(bench.columns) - 1))
        for name in arguments.cases or cases:
            cases[name](bench)


if __name__ == "__main__":
    main()

"""Times `mcpy.load` and the torch starter beside torch's loader, and an editable import beside a wheel's.

Run it with a Python that has mcpy and torch. docs/performance.md has the method.
"""

import argparse
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

SOURCE = """#include <torch/extension.h>
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", [](at::Tensor x) { return x * 2; }); }
"""
# Each is timed from after `import torch`, and so with its own imports.
LOADERS = {
    "mcpy": "import mcpy; ops = mcpy.load('ops', ['ops.cpp'], dependencies={'torch': {'python': 'torch'}})",
    "torch": "from torch.utils.cpp_extension import load; "
    "ops = load('ops', ['ops.cpp'], extra_cflags=['-O3', '-DNDEBUG'])",
}
TIMED = """import time, torch
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
CHECK = "assert ops.twice(torch.ones(1)).item() == 2"
PROJECT = {
    "mcpy.toml": '[package]\nname = "ops"\nversion = "1"\n[dependencies]\ntorch = { python = "torch" }\n'
    '[targets."ops._core"]\nkind = "module"\npython = true\nsources = ["ops.cpp"]',
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "mcpy.backend"',
    "src/ops/__init__.py": "from ._core import twice",
}
# This is the starter's operator as it is usually written: one .cu file that includes all of torch.
USUAL = """#include <torch/extension.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
__global__ void saxpy_kernel(int64_t n, float a, const float* x, const float* y, float* result) {
    int64_t i = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) result[i] = a * x[i] + y[i];
}
at::Tensor saxpy(double a, at::Tensor x, at::Tensor y) {
    TORCH_CHECK(x.sizes() == y.sizes(), "x and y differ in shape");
    c10::cuda::CUDAGuard on_its_device(x.device());
    x = x.contiguous(), y = y.contiguous();
    at::Tensor result = at::empty_like(x);
    saxpy_kernel<<<(x.numel() + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
        x.numel(), a, x.data_ptr<float>(), y.data_ptr<float>(), result.data_ptr<float>());
    return result;
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("saxpy", &saxpy); }
"""
LOAD_USUAL = (
    "from torch.utils.cpp_extension import load; load('usual', ['usual.cu'], extra_cuda_cflags=['-O3'])"
)
# Each edit has the starter's file, and text that is in both versions and that gains a term in each round.
EDITS = {
    "kernel": ("starter/src/kernels/saxpy.cu", "a * x[i]"),
    "binding": ("starter/src/cuda.cpp", "x.numel(), a"),
}


def run(command, directory):
    env = {
        **{name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
        "MCPY_HOME": str(directory / "cache/mcpy"),
        "TORCH_EXTENSIONS_DIR": str(directory / "cache/torch"),
        "MCPY_LAUNCHER": "none",
        "CCACHE_DISABLE": "1",
        "TORCH_CUDA_ARCH_LIST": "8.0",
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
    }
    return subprocess.run(command, cwd=directory, env=env, check=True, stdout=subprocess.PIPE).stdout


def compare(title, runs, measures):
    """The two take turns to go first."""
    times = {name: [] for name in measures}
    for turn in range(runs):
        for name in list(measures)[:: -1 if turn % 2 else 1]:
            times[name].append(measures[name]())
    ours, theirs = map(statistics.median, times.values())
    title += f" ({1000 * (ours - theirs):+.0f} ms)"
    spread = ", ".join(f"{name} {min(each):.3f} to {max(each):.3f}" for name, each in times.items())
    print(f"{title}: {ours:.3f} s / {theirs:.3f} s = {ours / theirs:.2f} ({spread})", flush=True)


def loading(directory, runs):
    def timer(name, *, cold):
        def measure():
            if cold:
                shutil.rmtree(directory / "cache" / name, ignore_errors=True)
            return float(run([sys.executable, "-c", TIMED.format(LOADERS[name]) + CHECK], directory))

        return measure

    compare("load, cold", runs, {name: timer(name, cold=True) for name in LOADERS})
    compare("load, warm", 3 * runs, {name: timer(name, cold=False) for name in LOADERS})


def installed(directory, name, *arguments):
    """Return the Python of a new environment that sees this one's packages, and has installed a project."""
    venv.create(directory / name, symlinks=True)
    (site,), python = (directory / name).glob("lib/*/site-packages"), directory / name / "bin/python"
    (site / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    run([python, "-m", "pip", "install", "-q", "--no-build-isolation", "--no-deps", *arguments], directory)
    return python


def editing(directory, runs):
    """This needs a CUDA build of torch, and a toolkit that torch's loader finds."""
    run([sys.executable, "-m", "mcpy", "new", "starter", "--python", "--bindings", "torch"], directory)
    python, terms = installed(directory, "environment", "-e", "./starter"), itertools.count(1)
    (directory / "usual.cu").write_text(USUAL)

    def timer(file, text, code):
        def measure():
            before = (directory / file).read_text()
            assert text in before
            (directory / file).write_text(before.replace(text, f"{text} + {next(terms)}"))
            # The package's own directory must not pass for a namespace package.
            return float(run([python, "-I", "-c", TIMED.format(code)], directory))

        return measure

    for what, (file, text) in EDITS.items():
        ours = timer(file, text, "import starter; starter._cuda")
        compare(f"an edit of the {what}", runs, {"mcpy": ours, "torch": timer("usual.cu", text, LOAD_USUAL)})


def importing(directory, runs):
    def starting(python):
        def measure():
            start = time.perf_counter()
            run([python, "-c", ""], directory)
            return time.perf_counter() - start

        return measure

    def timer(python):
        return lambda: float(run([python, "-c", TIMED.format("import ops") + CHECK], directory))

    for name, text in PROJECT.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    pythons = {
        "editable": installed(directory, "editable", "-e", "."),
        "wheel": installed(directory, "wheel", "."),
    }
    compare("import, editable / wheel", 3 * runs, {name: timer(python) for name, python in pythons.items()})
    compare(
        "Python's start, editable / wheel",
        10 * runs,
        {name: starting(python) for name, python in pythons.items()},
    )


def main():
    benchmarks = {benchmark.__name__: benchmark for benchmark in (loading, importing, editing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(benchmarks), default=list(benchmarks))
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "ops.cpp").write_text(SOURCE)
            benchmarks[name](Path(scratch), arguments.runs)


if __name__ == "__main__":
    main()

"""Times `mcpy.load` beside PyTorch's own loader, and an editable install's import beside a wheel's.

Run it with a Python that has mcpy and torch. docs/performance.md has the method.
"""

import argparse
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
assert ops.twice(torch.ones(1)).item() == 2
"""
PROJECT = {
    "mcpy.toml": '[package]\nname = "ops"\nversion = "1"\n[dependencies]\ntorch = { python = "torch" }\n'
    '[targets."ops._core"]\nkind = "module"\npython = true\nsources = ["ops.cpp"]',
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "mcpy.backend"',
    "src/ops/__init__.py": "from ._core import twice",
}


def run(command, directory):
    env = {
        **{name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
        "MCPY_HOME": str(directory / "cache/mcpy"),
        "TORCH_EXTENSIONS_DIR": str(directory / "cache/torch"),
        "MCPY_LAUNCHER": "none",
        "CCACHE_DISABLE": "1",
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
            return float(run([sys.executable, "-c", TIMED.format(LOADERS[name])], directory))

        return measure

    compare("load, cold", runs, {name: timer(name, cold=True) for name in LOADERS})
    compare("load, warm", 3 * runs, {name: timer(name, cold=False) for name in LOADERS})


def importing(directory, runs):
    def installed(name, *flags):
        venv.create(directory / name, symlinks=True)
        (site,), python = (directory / name).glob("lib/*/site-packages"), directory / name / "bin/python"
        (site / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
        run(
            [python, "-m", "pip", "install", "-q", "--no-build-isolation", "--no-deps", *flags, "."],
            directory,
        )
        return python

    def starting(python):
        def measure():
            start = time.perf_counter()
            run([python, "-c", ""], directory)
            return time.perf_counter() - start

        return measure

    def timer(python):
        return lambda: float(run([python, "-c", TIMED.format("import ops")], directory))

    for name, text in PROJECT.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    pythons = {"editable": installed("editable", "-e"), "wheel": installed("wheel")}
    compare("import, editable / wheel", 3 * runs, {name: timer(python) for name, python in pythons.items()})
    compare(
        "Python's start, editable / wheel",
        10 * runs,
        {name: starting(python) for name, python in pythons.items()},
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    for benchmark in (loading, importing):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "ops.cpp").write_text(SOURCE)
            benchmark(Path(scratch), runs)


if __name__ == "__main__":
    main()

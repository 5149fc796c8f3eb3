"""Planning a chain of libraries takes work in proportion to its length. Work is counted in Python's calls."""

import sys

import pytest
from harness import HIP, MAIN, OPENMP, PACKAGE, output

COUNTING = """
import cProfile, os, sys
from mcpy.__main__ import main
profile, leave = cProfile.Profile(), os._exit
def report(status):
    os.write(1, b"\\n%d" % sum(each.callcount for each in profile.getstats()))
    leave(status)
os._exit = report
profile.enable()
report(main() or 0)
"""


def calls(project, length, kind, accel):
    backend = accel.partition("+")[0]
    manifest = PACKAGE + f'[targets.app]\nkind = "bin"\nsources = ["main.cpp"]\ndeps = ["l{length}"]\n'
    for index in range(length + 1):
        manifest += f'[targets.l{index}]\nkind = "{kind}"\ndeps = {[f"l{index - 1}"] if index else []}\n'
        manifest += f'sources = [{{ glob = "k.cpp", rule = "{backend}" }}]\n'
        manifest += f"{backend}.rdc = true\n" * (backend != "openmp")
    project.write({"mcpy.toml": manifest, "main.cpp": MAIN, "k.cpp": ""})
    said = output(sys.executable, "-c", COUNTING, "plan", "--accel", accel, cwd=project.root, env=project.env)
    return int(said.split()[-1])


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind,accel",
    [
        ("lib", "cuda+sm_80"),
        ("shared", "cuda+sm_80"),
        pytest.param("lib", "hip+gfx90a", marks=HIP),
        pytest.param("lib", "openmp+x86_64", marks=OPENMP),
    ],
)
def test_a_later_library_costs_no_more_than_an_earlier_one(project, kind, accel):
    _, start, middle, end = (calls(project, length, kind, accel) for length in (1, 2, 62, 122))
    assert end - middle < 1.05 * (middle - start)

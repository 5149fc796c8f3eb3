import sys

import pytest
from harness import MPI, SM80, device_code, output
from registrations import StandIn


def without_a_card(project, *words):
    project.env["CUDA_VISIBLE_DEVICES"] = "-1"
    return project.mcpy("run", "-q", *words, status=1).stderr


def registered(project, target, *words, status=1):
    """The kernels that a program registers. Most then count the cards, and fail."""
    stand_in = StandIn(project)
    program = project.artifact(target, *words)
    del project.env["LDFLAGS"]
    return stand_in.run(program, "sm_80", status=status).names("kernel")


@pytest.mark.slow
def test_saxpy(project):
    assert registered(project.copy_example("saxpy"), "saxpy") == ["saxpy_kernel"]
    assert device_code(project.artifact("saxpy")) == {"sm_80", "sm_90", "compute_90"}
    assert "no CUDA device" in without_a_card(project)
    assert project.run("--no-accel") == "12 24 36 48"


@pytest.mark.slow
def test_rdc(project):
    project.copy_example("rdc")
    for flags in ((), ("--release",)):
        assert registered(project, "rdc", *flags) == ["square_each"]
        assert device_code(project.artifact("rdc", *flags)) == {"sm_80", "sm_90"}
        assert "compute_75" in device_code(project.artifact("rdc", *flags), "__nv_relfatbin")
    assert "no CUDA device" in without_a_card(project)


def test_codegen(project):
    assert project.copy_example("codegen").run() == "small 64\nwide 256\nlarge 1024"
    project.edit("data/tiles.csv", "4,64", "5,5")
    assert "data/tiles.csv:3: error" in project.refused("build-failed")


@pytest.mark.slow
def test_providers(project):
    assert project.copy_example("providers").run() == "32 on cpu"
    assert "1 passed, 0 failed, 1 skipped" in project.mcpy("test").stdout
    assert "dot_kernel" in registered(project, "providers", *SM80, status=0)
    assert "no cuda device" in without_a_card(project, *SM80)
    assert "0 passed, 0 failed, 2 skipped" in project.mcpy("test", *SM80).stdout


@pytest.mark.slow
@MPI
def test_halo(project, card):
    row = "2 ranks: 0 1 0 4 0 6 0 4 0 1 0 0"
    assert project.copy_example("halo").run("--no-accel") == row
    assert "3 ranks: 0 1" in project.json("test", "--no-accel")["tests"][0]["output"]
    assert device_code(project.artifact("halo")) == {"sm_80", "sm_90"}
    assert project.run() == row if card.present else "no CUDA device" in without_a_card(project)


def sum_in_python(directory):
    return output(sys.executable, "-c", "import squares; print(squares.sum(10))", cwd=directory)


@pytest.mark.slow
def test_workspace(project):
    assert registered(project.copy_example("workspace"), "cli") == ["add_squares"]
    assert device_code(project.artifact("squares")) == {"sm_80", "sm_90", "compute_90"}
    assert "no CUDA device" in without_a_card(project)
    assert project.run("--no-accel") == "385"
    assert "1 passed" in project.mcpy("test", "--no-accel").stdout
    pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--config-settings=accel=none"]
    output(*pip, "--target", site := project.scratch / "site", project.root / "python", env=project.env)
    assert sum_in_python(site) == "385" and (site / "squares-0.1.0.dist-info").is_dir()


@pytest.mark.gpu
def test_the_workspace_adds_on_the_card(project):
    assert project.copy_example("workspace").run("--accel", "cuda") == "385"
    assert sum_in_python(project.artifact("squares", "--accel", "cuda").parent) == "385"
    assert "1 passed" in project.mcpy("test", "--accel", "cuda", "--no-skip").stdout


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name,result", [("saxpy", "12 24 36 48"), ("rdc", "1 4 9 16"), ("providers", "32 on cuda")]
)
def test_kernels_give_their_results(project, machine, name, result):
    assert project.copy_example(name).run("--accel", f"cuda+{machine['devices'][0]['arch']}") == result


@pytest.mark.gpu
def test_the_two_providers_agree(project):
    assert "2 passed" in project.copy_example("providers").mcpy("test", "--accel", "cuda", "--no-skip").stdout

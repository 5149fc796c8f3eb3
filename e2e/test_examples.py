import pytest
from harness import SM80, device_code, symbols


def without_a_card(project, *words):
    project.env["CUDA_VISIBLE_DEVICES"] = "-1"
    return project.mcpy("run", "-q", *words, status=1).stderr


def test_saxpy(project):
    project.copy_example("saxpy")
    assert device_code(project.artifact("saxpy")) == {"sm_80", "sm_90", "compute_90"}
    assert "no CUDA device" in without_a_card(project)
    assert project.run("--no-accel") == "12 24 36 48"


def test_rdc(project):
    project.copy_example("rdc")
    for flags in ((), ("--release",)):
        assert device_code(project.artifact("rdc", *flags)) == {"sm_80", "sm_90"}
        assert "compute_75" in device_code(project.artifact("rdc", *flags), "__nv_relfatbin")
    assert "no CUDA device" in without_a_card(project)


def test_codegen(project):
    assert project.copy_example("codegen").run() == "small 64\nwide 256\nlarge 1024"
    project.edit("data/tiles.csv", "4,64", "5,5")
    assert "data/tiles.csv:3: error" in project.refused("build-failed")


def test_providers(project):
    assert project.copy_example("providers").run() == "32 on cpu"
    assert "1 passed, 0 failed, 1 skipped" in project.mcpy("test").stdout
    assert "dot_kernel" in symbols(project.artifact("providers", *SM80))
    assert "no cuda device" in without_a_card(project, *SM80)
    assert "0 passed, 0 failed, 2 skipped" in project.mcpy("test", *SM80).stdout


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name,result", [("saxpy", "12 24 36 48"), ("rdc", "1 4 9 16"), ("providers", "32 on cuda")]
)
def test_kernels_give_their_results(project, machine, name, result):
    assert project.copy_example(name).run("--accel", f"cuda+{machine['devices'][0]['arch']}") == result


@pytest.mark.gpu
def test_the_two_providers_agree(project):
    assert "2 passed" in project.copy_example("providers").mcpy("test", "--accel", "cuda", "--no-skip").stdout

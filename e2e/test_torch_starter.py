"""`mcpy new --python --bindings torch`, against a real torch. One that is installed is used."""

import sys

import pytest
from harness import device_code
from packages import Environment, call, having, hook, metadata, requirements


def started(project):
    """The starter, installed as editable, and the Python that has it."""
    python = having(project, "torch", "numpy")
    if python == sys.executable:
        python = Environment(project, has_mcpy=True).python
    project.mcpy("new", "my-ops", "--python", "--bindings", "torch")
    project.root /= "my-ops"
    call(project, python, "-m", "pip", "install", "--no-build-isolation", "--no-deps", "-e", ".")
    return python


@pytest.mark.large
def test_opcheck_and_compile_accept_it_and_its_wheel_is_for_later_torches(project):
    project.env["TORCH_CUDA_ARCH_LIST"] = "8.0"
    python = started(project)
    said = call(project, python, "-m", "pytest", "-p", "no:cacheprovider", "-k", "cpu").stdout
    assert "5 passed" in said
    wheel, _ = hook(project, "wheel", python=python)
    assert "-cp310-abi3-" in wheel.name and "torch>=2.10" in requirements(metadata(wheel))
    has_cuda = call(project, python, "-c", "import torch; print(bool(torch.version.cuda))").stdout == "True\n"
    built = project.root.glob("target/*wheel*/lib/my_ops/_cuda*")
    assert [device_code(path) for path in built] == [{"sm_80"}] * has_cuda


@pytest.mark.gpu
def test_its_kernel_runs_and_an_edit_reaches_the_card(project):
    python = started(project)
    assert "10 passed" in call(project, python, "-m", "pytest", "-p", "no:cacheprovider").stdout
    project.edit("src/kernels/saxpy.cu", "+ y[i]", "- y[i]")
    code = "import torch, my_ops; x = torch.ones(1, device='cuda'); print(my_ops.saxpy(5, x, x).item())"
    assert call(project, python, "-c", code).stdout == "4.0\n"


@pytest.mark.parametrize(
    "flags,said",
    [
        (["--bindings", "torch"], "needs --python"),
        (["--python", "--bindings", "nanobid"], "did you mean `nanobind`"),
        (["--python", "--bindings", "torch", "--accel", "hip"], "no code for hip"),
        (["--accel", "auto"], "one backend"),
    ],
)
def test_what_no_template_has_is_refused(project, flags, said):
    assert said in project.refused("usage", "ops", *flags, verb="new", status=2)
    assert not (project.root / "ops").exists()

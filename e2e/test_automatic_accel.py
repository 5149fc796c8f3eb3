"""`accel = "auto"`. Stand-ins say what torch and JAX were built for, and the real nvcc compiles."""

import pytest
from harness import KERNEL, MAIN, PACKAGE, device_code
from packages import FAST, MANIFEST, distribution, hook, module, stand_in_torch

SOURCES = 'sources = ["src/core.c", { glob = "src/k.cu", accel = "cuda" }]\n'


def following(project, dependency="torch", **torch):
    manifest = (
        f'{MANIFEST}{SOURCES}[build]\naccel = "auto"\n[dependencies]\nit = {{ python = "{dependency}" }}'
    )
    project.env["PYTHONPATH"] = str(site := project.scratch / "site")
    project.env["CUDA_VISIBLE_DEVICES"] = ""
    stand_in_torch(site, **torch)
    return project.write({**FAST, "mcpy.toml": manifest, "src/k.cu": KERNEL})


def chosen(project, *flags):
    answer = project.json("plan", *flags)
    return answer["accel"], " ".join(each["message"] for each in answer["diagnostics"])


@pytest.mark.slow
def test_the_variable_comes_before_the_cards_and_those_before_torchs_list(project):
    following(project, cuda="13.0")
    assert device_code(project.artifact("fast._core")) == {"sm_80", "sm_90", "compute_90"}
    assert "since torch 2.13.0 was built for cuda13.0" in chosen(project)[1]
    project.pretend_driver(13000, card=86)
    assert chosen(project)[0] == "cuda13.0+{sm_86}"
    for listed, accel in {
        "7.5;8.9+PTX": "compute_89,sm_75,sm_89",
        " 8.0 Hopper ": "compute_90,sm_80,sm_90",
        "native": "sm_86",
    }.items():
        project.env["TORCH_CUDA_ARCH_LIST"] = listed
        assert chosen(project)[0] == f"cuda13.0+{{{accel}}}"
    project.env["TORCH_CUDA_ARCH_LIST"] = "8.0;sm90"
    assert "sm90" in project.refused("environment-invalid")


@pytest.mark.slow
def test_beside_an_explicit_accel_another_list_is_a_warning(project):
    following(project, cuda="13.0").env["TORCH_CUDA_ARCH_LIST"] = "9.0"
    assert "TORCH_CUDA_ARCH_LIST" in project.warnings("--accel", "cuda+sm_80", verb="plan")["accel-mismatch"]
    assert project.warnings("--accel", "cuda+sm_90", verb="plan") == {}
    assert chosen(project, "--accel", "cuda")[0] == "cuda13.0+{sm_90}"


def test_a_torch_for_the_cpu_gives_a_build_for_the_cpu_and_says_so(project):
    following(project).pretend_driver(13000, card=86)
    wheel, said = hook(project, "wheel", {"local-version": "auto"})
    assert "building for the CPU, since torch 2.13.0" in said and "+cputorch2.13-" in wheel.name
    assert project.objects() == ["core.c.o"]


@pytest.mark.slow
def test_with_a_torch_for_the_cpu_kernels_still_get_its_flags(project):
    (command,) = following(project).commands("cuda src", "--accel", "cuda+sm_80")
    assert "--expt-relaxed-constexpr" in command


def test_the_toolkit_of_torchs_version_is_installed(pinning):
    project = following(pinning, cuda="12.9")
    project.env["TORCH_CUDA_ARCH_LIST"] = "7.0"  # Only CUDA 12 has it.
    project.write({"src/core.c": module()})
    assert device_code(project.artifact("fast._core")) == {"sm_70"}
    assert 'version = "12.9"' in (project.root / "mcpy.lock").read_text()


@pytest.mark.slow
def test_a_toolkit_that_would_need_the_network_is_named(project):
    assert "cuda 12.6" in following(project, cuda="12.6").refused("offline", "--offline")


@pytest.mark.slow
def test_jax_is_followed_by_its_plugin(project):
    following(project, "jaxlib")
    distribution(
        site := project.scratch / "site", "jaxlib", "0.9.0", {"jaxlib/include/xla/ffi/api/ffi.h": ""}
    )
    assert chosen(project)[0] == ""
    distribution(site, "jax_cuda13_plugin", "0.9.0", {})
    distribution(site, "nvidia_cuda_runtime", "13.0.96", {})
    assert chosen(project)[0].startswith("cuda13.0+{compute_120,sm_75,sm_80,sm_90")


@pytest.mark.slow
def test_with_no_such_dependency_a_card_and_a_compiler_decide(project):
    manifest = PACKAGE + '[build]\nsources = ["src/main.c", { glob = "src/k.cu", accel = "cuda" }]'
    project.write({"mcpy.toml": manifest, "src/main.c": MAIN, "src/k.cu": KERNEL}).pretend_driver(13000)
    assert chosen(project, "--accel", "auto") == (
        "",
        "building for the CPU, since no backend has both a card and a compiler here",
    )
    project.pretend_driver(13000, card=86)
    assert device_code(project.artifact("app", "--accel", "auto")) == {"sm_86"}
    assert chosen(project)[0] == ""


@pytest.mark.parametrize("accel", ["auto,cuda", "auto+sm_80", "auto13"])
def test_auto_stands_alone(project, accel):
    project.write({"mcpy.toml": PACKAGE, "src/main.c": MAIN})
    assert "stand alone" in project.refused_in_process("accel-invalid", "--accel", accel)

"""nvcc runs as its steps, and reuses the device's. Every object is compared with plain nvcc's."""

import shutil
import subprocess

import pytest
from editing import STEPS, seeded
from harness import CCACHE, PACKAGE, SM80

pytestmark = pytest.mark.slow

# The optimiser takes several times as long over this kernel as the front end does.
SOURCE = """#include "shared.h"
#ifdef FAST_MATH  // Under it, `sinf` is one instruction, and no work for the optimiser.
#define sinf(x) float(sin(cos(double(x))))
#endif
__device__ float scale = {scale};
template <int N> __global__ void work(float* {restrict} out, const long* __restrict__ wide) {{
    float sum = *out + int(wide[threadIdx.x]);
#pragma unroll
    for (int i = 0; i < 200; ++i) sum = sinf(sum + out[i * N]) * scale + kStep;
    *out = sum + {kernel};
}}
int launch(float* out) {{ work<2><<<1, 1>>>(out, nullptr); return {host}; }}
"""
HEADER = "constexpr float kStep = {step};\n{more}\n"
FIRST = {"scale": 2, "restrict": "", "kernel": 1, "host": 1, "step": 1, "more": ""}
DEVICE = ["cicc for compute_80", "ptxas for sm_80"]


def written(project, build="", **changes):
    values = FIRST | changes
    files = {"src/k.cu": SOURCE.format(**values), "src/shared.h": HEADER.format(**values)}
    return project.write({"mcpy.toml": f"{PACKAGE}[build]\n{build}", **files})


def reused(project, *words):
    """Build, check the object against plain nvcc's, and return the names of the steps that were reused."""
    project.build(*words)
    steps = [name for row in project.json("why", *words)["reused_steps"] for name in row["steps"]]
    (command,) = project.commands("cuda src/k.cu", *words)
    plain = project.scratch / "plain"
    shutil.rmtree(plain, ignore_errors=True)
    shutil.copytree(project.root / "src", plain / "src")
    object_file = command[command.index("-o") + 1]
    (plain / object_file).parent.mkdir(parents=True)
    # Debug information records the directory, so nvcc runs in the project's place.
    project.root.rename(aside := project.scratch / "aside")
    plain.rename(project.root)
    subprocess.run(command, cwd=project.root, env=project.env, check=True, capture_output=True)
    project.root.rename(plain)
    aside.rename(project.root)
    assert (project.root / object_file).read_bytes() == (plain / object_file).read_bytes()
    return steps


@pytest.mark.parametrize(
    ("launcher", "build", "words"),
    [
        (
            "none",
            'warnings = "error"\ncuda.flags = ["--use_fast_math", "--extended-lambda", "-DFAST_MATH"]',
            (*SM80, "--release"),
        ),
        ("none", "cuda.rdc = true", ("--accel", "cuda+sm_80 ptx>=80")),
        pytest.param("ccache", "", (*SM80, "--release"), marks=CCACHE),
        ("none", "", (*SM80, "--release", "--toolkit", "cuda=12.9")),
        pytest.param("none", "", (*SM80, "--release", "--toolkit", "cuda=13.5"), marks=pytest.mark.large),
    ],
)
def test_the_device_half_is_reused_until_it_changes(pinning, farm, launcher, build, words):
    pinning.env["MCPY_LAUNCHER"] = launcher
    written(pinning, build).build(*words)
    assert reused(written(pinning, build, more="int unused(); enum { kNew };", host=2), *words) == DEVICE
    assert reused(written(pinning, build, step=2), *words) == []


def test_a_new_architecture_compiles_only_its_own_code(project):
    written(project).build(*SM80, "--release")
    assert reused(project, "--accel", "cuda+sm_80+sm_90", "--release", "-j2") == DEVICE
    assert (
        "reused cicc for compute_80, ptxas for sm_80"
        in project.mcpy("why", "--accel", "cuda+sm_80+sm_90", "--release").stdout
    )


def test_warnings_and_errors_show_although_the_kernels_are_unchanged(project):
    written(project, 'cuda.flags = ["-Xptxas=-v"]').build(*SM80)
    unused = "inline __device__ void idle() { int never_read; }"
    said = written(project, 'cuda.flags = ["-Xptxas=-v"]', more=unused).mcpy("build", *SM80).stderr
    assert "never_read" in said and "registers" in said
    assert [row["steps"] for row in project.json("why", *SM80)["reused_steps"]] == [DEVICE]
    broken = '#ifdef __CUDA_ARCH__\nstatic_assert(false, "on the device");\n#endif'
    written(project, 'cuda.flags = ["-Xptxas=-v"]', more=broken)
    assert "on the device" in project.refused("build-failed", *SM80)
    assert [path.name for path in project.root.glob("target/*/obj/**/k.cu.o.*") if path.suffix != ".d"] == []


@pytest.mark.parametrize("flag", ["-lineinfo", "-Xptxas=--dont-merge-basicblocks"])
def test_a_step_with_a_flag_that_is_not_known_to_be_safe_runs_again(project, flag):
    written(project, f'cuda.flags = ["{flag}"]').build(*SM80)
    written(project, f'cuda.flags = ["{flag}"]', host=2).build(*SM80)
    steps = [row["steps"] for row in project.json("why", *SM80)["reused_steps"]]
    assert steps == ([] if flag == "-lineinfo" else [DEVICE[:1]])


def test_random_edits_give_plain_nvccs_objects(project):
    random, values = seeded(3), dict(FIRST)
    choices = {
        **dict.fromkeys(["scale", "kernel", "host", "step"], (1, 2)),
        "restrict": ("", "__restrict__"),
        "more": ("", "int unused();", "struct S { int a; };\n\n", "static __global__ void other() {}"),
    }
    for _ in range(STEPS // 2):
        for name in random.sample([*choices, "more", "host"], 2):
            values[name] = random.choice(choices[name])
        build = random.choice(["", "", "cuda.rdc = true", 'cuda.flags = ["--use_fast_math"]'])
        accel = random.choice(["cuda+sm_80", "cuda+sm_80 ptx>=80", "cuda+sm_80+sm_90"])
        profile = random.choice(["dev", "release"])
        reused(written(project, build, **values), "--accel", accel, "--profile", profile)
    # The same source once more, with other host code, shows that the steps are reused at all.
    assert reused(written(project, build, **values | {"host": 3}), "--accel", accel, "--profile", profile)


def test_unoptimised_device_code_is_what_nvcc_gives(project):
    for kernel in (1, 2):
        assert reused(written(project, 'cuda.flags = ["-Xcicc=-O0"]', kernel=kernel), *SM80) == []

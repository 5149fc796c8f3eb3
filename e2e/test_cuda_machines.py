"""CUDA in other layouts, under a user's variables, and judged as it is linked and loaded."""

import shutil
from pathlib import Path

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, device_code, needs, output, prints
from test_inspect import code, runs


@pytest.fixture
def real(machine):
    """The root of this machine's toolkit."""
    told = output("sh", "-c", '"$0" --dryrun -x cu -c /dev/null 2>&1', machine["tools"][0]["path"])
    return Path(told.partition("#$ TOP=")[2].partition("\n")[0]).resolve()


def link_all(paths, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for path in paths:
        # nvcc finds its profile beside its real file.
        (shutil.copy if path.name == "nvcc" else lambda a, b: b.symlink_to(a))(path, directory / path.name)


@pytest.mark.slow
def test_debians_layout(project, real):
    home, libraries = project.scratch / "lib/nvidia-cuda-toolkit", project.scratch / "lib/arch"
    link_all(
        [*(p for p in real.glob("bin/*") if p.suffix != ".profile"), real / "nvvm/bin/cicc"], home / "bin"
    )
    link_all([*real.glob("lib*/libcuda*.a"), *real.glob("lib*/libnvvm.so*")], libraries)
    project.write({
        "../lib/nvidia-cuda-toolkit/bin/nvcc.profile": f"""
            CICC_PATH = {home}/bin
            NVVMIR_LIBRARY_DIR = {real}/nvvm/libdevice
            PATH += {home}/bin:
            INCLUDES += -I{real}/include -I{real}/include/cccl
            LIBRARIES =+ $(_SPACE_) -L{libraries}/stubs -L{libraries}
        """,
        "mcpy.toml": PACKAGE + "[build]\ncuda.lto = true",
        "src/main.cu": KERNEL + prints(7),
    })  # fmt: skip
    project.env["CUDACXX"] = str(home / "bin/nvcc")
    program = project.artifact("app", *SM80)
    assert output(program) == "7" and "sm_80" in device_code(program)


def test_the_hpc_sdks_layout(project, real):
    sdk = project.scratch / "hpc_sdk"
    link_all(real.glob("bin/*"), sdk / "cuda/13.0/bin")
    link_all((path for path in real.iterdir() if path.name != "bin"), sdk / "cuda/13.0")
    project.write({
        "../hpc_sdk/comm_libs/nccl/include/nccl.h": 'extern "C" int stand_in();',
        "../hpc_sdk/comm_libs/nccl/lib/it.c": "int stand_in(void) { return 8; }",
        "mcpy.toml": PACKAGE + '[build]\ndeps = ["cuda:nccl"]',
        "src/main.cpp": prints("stand_in()", "#include <nccl.h>"),
    })  # fmt: skip
    output("cc", "-shared", "-fPIC", "it.c", "-o", "libnccl.so", cwd=sdk / "comm_libs/nccl/lib")
    project.env["CUDA_PATH"] = str(sdk / "cuda/13.0")
    assert project.run(*SM80) == "8"


@pytest.mark.slow
def test_cppflags_reach_both_passes_and_another_host_compiler_is_not_ignored_in_silence(project):
    project.write(
        {"mcpy.toml": PACKAGE, "src/main.cu": "#if N != 4\n#error\n#endif\n" + KERNEL + prints("N")}
    )
    project.env.update(CPPFLAGS="-DN=4 -Wdate-time", CUDAHOSTCXX="c++")
    assert project.run(*SM80) == "4" and not project.warnings(*SM80)
    project.env["CUDAHOSTCXX"] = "/opt/another/g++"
    assert "set CXX" in project.warnings(*SM80)["cuda-host-compiler"]


@pytest.mark.slow
def test_an_options_file_is_an_input(project):
    manifest = PACKAGE + '[build]\ncuda.flags = ["--options-file", "outer", "-MMD"]'
    project.write(
        {"mcpy.toml": manifest, "outer": "-optf inner", "inner": "-DN=1", "src/main.cu": prints("N")}
    )
    assert project.run(*SM80) == "1"
    assert project.write({"inner": "-DN=2"}).run(*SM80) == "2"


@pytest.mark.parametrize(
    "typed,meant",
    [
        ("86", "sm_86"),
        ("8.6", "sm_86"),
        ("80-real", "sm_80"),
        ("90-virtual", "compute_90"),
        ("9.0+PTX", "compute_90,sm_90"),
        ("8.0;9.0a", "sm_80,sm_90a"),
        ("h100", "sm_90"),
        ("native", "sm_89"),
        ("all-major", "compute_120,sm_75,sm_80,sm_90,sm_100,sm_110,sm_120"),
    ],
)
def test_architectures_as_other_tools_spell_them(project, typed, meant):
    project.write({"mcpy.toml": PACKAGE, "src/k.cu": KERNEL}).pretend_driver(13000, card=89)
    assert project.json("plan", "--accel", f"cuda+{typed}")["accel"] == f"cuda+{{{meant}}}"


def test_a_driver_that_is_not_ready_is_asked_again(project):
    project.write({"mcpy.toml": PACKAGE, "src/k.cu": KERNEL})
    project.pretend_driver(13000, card=90, failure='(access(getenv("READY"), F_OK) ? 802 : 0)')
    project.env["READY"] = str(project.scratch / "ready")
    project.backdate("../driver/libcuda.so.1")
    project.refused("accel-no-arch", "--accel", "cuda", verb="plan")
    (project.scratch / "ready").touch()
    assert project.json("plan", "--accel", "cuda")["accel"] == "cuda+{sm_90}"


GREEDY = """
    __device__ void greedy(float* p) {
        float v[96];
        #pragma unroll
        for (int i = 0; i < 96; ++i) v[i] = p[i * threadIdx.x];
        __syncthreads();
        #pragma unroll
        for (int i = 0; i < 96; ++i) p[i] = v[i] * v[95 - i];
    }
"""


@pytest.mark.slow
def test_a_budget_counts_what_a_kernel_is_linked_with(project):
    project.write({
        "mcpy.toml": PACKAGE + "[build]\ncuda.rdc = true\ncuda.budget = { registers = 48 }",
        "src/greedy.cu": GREEDY,
        "src/main.cu": "__device__ void greedy(float*);\n__global__ void k(float* p) { greedy(p); }\n" + MAIN,
    })  # fmt: skip
    assert "as linked in app" in project.refused("kernel-budget", *SM80)
    project.write({"src/greedy.cu": "__device__ void greedy(float* p) { *p = 1; }"}).build(*SM80)


def test_recursive_relocatable_code_links(project):
    walk = "__device__ __noinline__ int walk(int* p) { return *p ? walk(p + 1) ^ walk(p + 2) : 1; }\n"
    kernel = "__global__ void k(int* p) { *p = walk(p); }\n"
    project.write({"mcpy.toml": PACKAGE + "[build]\ncuda.rdc = true", "src/main.cu": walk + kernel + MAIN})
    assert device_code(project.artifact("app", *SM80)) == {"sm_80"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings,expected",
    [
        ('cuda.emit = "fatbin"', "native"),
        ('cuda.emit = "ptx"', "jit"),
        ('cuda.emit = "cubin"\ncuda.embed = true', "native"),
    ],
)
def test_kernels_that_a_program_loads_are_judged(project, settings, expected):
    project.write({
        "mcpy.toml": f'{PACKAGE}[build]\naccel = "cuda+sm_80+sm_90a"\ndeps = ["cuda:driver"]\n{settings}',
        "src/k.cu": KERNEL,
        "src/main.cpp": '#include <cuda.h>\nint main() { CUmodule m; return cuModuleLoad(&m, "k"); }',
    })  # fmt: skip
    assert [project.json("inspect", "--on", card)["runs"] for card in ("a100", "h100")] == [expected] * 2
    assert project.json("inspect", "--on", "t4", status=1)["runs"] == "no"
    assert any(arch.endswith("_90a") for _, arch, _ in code(project))
    assert runs(project, project.artifact("app"), "a100") == "unknown"


@pytest.mark.slow
def test_the_empty_image_of_a_link_by_nvcc_may_be_compressed(project, real):
    nvcc = real / "bin/nvcc"
    project.write({"k.cu": KERNEL + MAIN})
    output(nvcc, "-gencode=arch=compute_90,code=sm_90", "-c", "k.cu", cwd=project.root)
    for mode in ("size", "speed"):
        output(nvcc, f"--compress-mode={mode}", f"-L{real}/lib", "k.o", "-o", mode, cwd=project.root)
        assert [runs(project, mode, card) for card in ("h100", "t4")] == ["native", "no"]


def test_an_nvcc_of_another_release_that_is_passed_over_is_named(project, real):
    older = '#!/bin/sh\necho "Cuda compilation tools, release 11.8, V11.8.89"'
    project.write({"mcpy.toml": PACKAGE, "src/k.cu": KERNEL, "../module/nvcc": older})
    project.env["CUDA_HOME"] = project.env["CUDA_PATH"] = str(real)
    assert project.warnings(*SM80, verb="plan") == {}
    project.env["PATH"] = f"{project.scratch}/module:{project.env['PATH']}"
    said = project.warnings(*SM80, verb="plan")["cuda-compiler"]
    assert "module/nvcc (CUDA 11.8)" in said and "$CUDA_PATH" in said
    project.env["CUDACXX"] = str(real / "bin/nvcc")
    assert project.warnings(*SM80, verb="plan") == {}


@needs("clang++-19")
@pytest.mark.parametrize(
    "version,reason", [(21, "clang 22 or later"), (99, "cannot compile an empty kernel")]
)
def test_a_clang_that_cannot_work_with_cuda_13_is_refused_whatever_its_version(project, version, reason):
    told = f'-dumpversion) echo {version};; --version) echo "clang version {version}.0.0";;'
    project.write({
        "mcpy.toml": PACKAGE + '[build]\ncuda.compiler = "clang"',
        "src/k.cu": KERNEL,
        "clang++": f'#!/bin/sh\ncase "$1" in {told} *) exec clang++-19 "$@";; esac',
    })  # fmt: skip
    project.env["CUDA_CLANG"] = str(project.root / "clang++")
    assert reason in project.refused("cuda-compiler", *SM80)


@pytest.mark.parametrize("end", ["return 1", "abort()"])
def test_a_test_that_fails_before_it_calls_cuda_fails_under_the_sanitizer(pinning, end):
    source = f"#include <stdlib.h>\nint main(void) {{ {end}; }}"
    pinning.write({"mcpy.toml": PACKAGE + '[toolkits]\ncuda = "13.0"', "tests/t.c": source})
    (test,) = pinning.json("test", "--with", "compute-sanitizer", status=1)["tests"]
    assert test["status"] == "failed" and "COMPUTE-SANITIZER" in test["output"]

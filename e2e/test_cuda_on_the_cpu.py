"""`cuda+spirv`. With MCPY_TEST_CHIPSTAR, chipStar itself runs the kernels; refusals need only its files."""

import os

import device_functions
import pytest
from harness import KERNEL, MAIN, PACKAGE, needs, prints

from mcpy_rules.hip.cuda_headers import RELIABLE

SPIRV = ("--accel", "cuda+spirv")
REAL = pytest.mark.skipif(
    not os.environ.get("MCPY_TEST_CHIPSTAR"), reason="set MCPY_TEST_CHIPSTAR to its directory"
)


@pytest.fixture
def real(project):
    project.env.update(HIP_PATH=os.environ["MCPY_TEST_CHIPSTAR"], CHIP_LOGLEVEL="err")
    return project


@pytest.fixture
def stand_in(project):
    version = "".join(f"#define HIP_VERSION_{part} 1\n" for part in ("MAJOR", "MINOR", "PATCH"))
    project.write({
        "../chip/include/hip/hip_version.h": version,
        "../chip/include/cuspv/cuda_runtime.h": "",
        "../chip/include/hip/devicelib/sync.hh": "__device__ void __syncthreads();",
        "../chip/share/.hipInfo": "HIP_RUNTIME=spirv\nHIP_CLANG_PATH=/usr/lib/llvm-19/bin",
        "../chip/lib/libCHIP.so": "",
    })  # fmt: skip
    project.env["HIP_PATH"] = str(project.scratch / "chip")
    return project.write({"src/main.cpp": MAIN, "src/k.cu": KERNEL})


@REAL
@pytest.mark.parametrize("example,printed", [("saxpy", "12 24 36 48"), ("rdc", "1 4 9 16")])
@pytest.mark.parametrize("profile", ["dev", "release"])
def test_the_examples_run(real, example, printed, profile):
    assert real.copy_example(example).run(*SPIRV, "--profile", profile) == printed


@REAL
def test_tests_run_their_kernels_and_the_host_takes_its_own_branch(real):
    test = """
        __host__ __device__ int side() {
        #ifdef __CUDA_ARCH__
            return 1;
        #else
            return 2;
        #endif
        }
        __global__ void ask(int* out) { *out = side(); }
        int main() {
            int *out, found = 0;
            cudaMalloc(&out, sizeof found);
            ask<<<1, 1>>>(out);
            cudaMemcpy(&found, out, sizeof found, cudaMemcpyDeviceToHost);
            return found != 1 || side() != 2;
        }
    """
    manifest = PACKAGE + '[targets.sides]\nkind = "test"\ndevices = 1\nsources = ["sides.cu"]'
    real.write({"mcpy.toml": manifest, "sides.cu": test})
    assert [each["status"] for each in real.json("test", *SPIRV)["tests"]] == ["passed"]
    real.edit("sides.cu", "*out = side()", "*out = 5")
    real.json("test", *SPIRV, status=1)


@REAL
@pytest.mark.parametrize(
    "code,said",
    [
        ("#include <cooperative_groups.h>", "chipStar has no <cooperative_groups.h>"),
        ('__global__ void k(int* o) { asm volatile("mov.u32 %0, %%laneid;" : "=r"(*o)); }', "inline PTX"),
        ("__global__ void k(int* o) { *o = __ballot_sync(~0u, *o); }", "no reliable __ballot_sync"),
        ("__global__ void k(int* o) { if (*o) __syncwarp(); }", "no reliable __syncwarp"),
        ("__global__ void k(int* o) { *o = __shfl_down_sync(~0u, *o, 1); }", "no reliable __shfl_down_sync"),
        ("__global__ void k(int* o) { *o = __byte_perm(*o, 0, 0x123); }", "no reliable __byte_perm"),
        ("#include <cuda_fp16.h>\n__global__ void k(half* o) { *o = hsin(*o); }", "no reliable hsin"),
        (
            "#include <cuda_bf16.h>\n__global__ void k(__nv_bfloat16* o) { *o = __shfl_sync(~0u, *o, 1); }",
            "no reliable __shfl_sync",
        ),
        ("__global__ void k(double* o) { *o = y0(*o); }", "chipStar's is wrong"),
        ("__global__ void k(float* o) { *o = jnf(20, *o); }", "chipStar's is wrong"),
        ("__managed__ int m;", "no __managed__ variables"),
        (
            'extern "C" __device__ int lost();\n__global__ void k(int* o) { *o = lost(); }',
            "the function lost",
        ),
        (
            "__global__ void k(int* o) { extern __shared__ int a[], b[]; a[*o] = 1; *o = b[0]; }",
            "several extern __shared__ arrays",
        ),
    ],
)
def test_code_that_chipstar_cannot_build_is_refused(real, code, said):
    real.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "src/k.cu": code})
    assert said in real.refused("build-failed", *SPIRV)


@REAL
@pytest.mark.parametrize("profile", ["dev", "release"])
def test_device_functions_give_what_cuda_defines(real, profile):
    calls, inputs = [*device_functions.EXACT, *device_functions.APPROXIMATE], device_functions.rows(profile)
    real.write({"mcpy.toml": PACKAGE, "src/main.cu": device_functions.program(calls, inputs)})
    assert device_functions.wrong(calls, inputs, real.run(*SPIRV, "--profile", profile)) == {}


def test_each_intrinsic_that_is_let_through_is_among_those():
    calls = " ".join([*device_functions.EXACT, *device_functions.APPROXIMATE])
    assert [name for name in RELIABLE.split() if f"{name}(" not in calls] == []


@REAL
def test_the_refusals_leave_other_headers_alone(real):
    headers = (
        "cuda_bf16.h",
        "cuda_fp16.h",
        "algorithm",
        "any",
        "functional",
        "random",
        "regex",
        "thread",
        "complex",
        "tuple",
        "variant",
    )
    source = "".join(f"#include <{header}>\n" for header in headers) + KERNEL
    source += "\nusing namespace std;\n__global__ void m(int* o) { *o = min(*o, 1); }"
    source += "\ndouble host(double y1) { return y0(y1) + min(y1, 1.0) + max(1, 2); }"
    source += "\n__host__ __device__ int both(float x) { return isfinite(x) + isnan(x) + ilogb(x); }"
    source += "\ndouble more(complex<double> z) { return both(norm(z)) + jn(2, 1.0) + ilogb(8); }"
    assert (
        real.write(
            {
                "mcpy.toml": PACKAGE,
                "src/main.cpp": prints("7", "#include <cuda_runtime.h>"),
                "src/k.cu": source,
            }
        ).run(*SPIRV)
        == "7"
    )


@needs("clang++-19")
@pytest.mark.parametrize(
    "setting,said",
    [
        ('deps = ["cuda:cublas"]', "`cuda:cublas`"),
        ('cuda.emit = "ptx"', "cuda.emit"),
        ("cuda.budget = { registers = 32 }", "cuda.budget"),
        ('cuda.flags = ["--default-stream=per-thread"]', "--default-stream"),
    ],
)
def test_what_chipstar_lacks_is_refused(stand_in, setting, said):
    message = stand_in.write({"mcpy.toml": f"{PACKAGE}[build]\n{setting}"}).refused("accel-mismatch", *SPIRV)
    assert "chipStar" in message and said in message


@needs("clang++-19")
def test_it_needs_no_tool_of_nvidias_and_mixes_with_no_card(stand_in):
    stand_in.write({"mcpy.toml": PACKAGE + '[build]\ncuda.flags = ["--expt-relaxed-constexpr", "-DN=1,M=2"]'})
    stand_in.env["CUDACXX"] = "lost-nvcc"
    stand_in.env["NVCC_APPEND_FLAGS"] = "-DK=3"
    (command,) = stand_in.commands("cuda src", *SPIRV)
    assert {"-DN=1", "-DM=2", "-DK=3"} <= set(command)
    assert "clang++" in command[0] and "--expt-relaxed-constexpr" not in command
    assert "other architecture" in stand_in.refused("accel-invalid", "--accel", "cuda+spirv+sm_80")
    stand_in.env["HIP_PATH"] = str(stand_in.scratch)
    assert "needs chipStar" in stand_in.refused("tool-missing", *SPIRV)


@needs("clang++-19")
def test_a_chipstar_whose_intrinsics_cannot_be_found_is_refused(stand_in):
    stand_in.write({"mcpy.toml": PACKAGE, "../chip/include/hip/devicelib/sync.hh": ""})
    assert "intrinsics" in stand_in.refused("tool-missing", *SPIRV)

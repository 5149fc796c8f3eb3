"""SYCL and OpenMP for NVIDIA's and AMD's cards, whose code is read back; oneMKL; ROCm's parts."""

import subprocess

import pytest
from harness import HIP, MAIN, OPENMP, PACKAGE, needs, prints

SYCL = PACKAGE + '[toolkits]\nsycl = "2025.3"\n'
RULED = '[build]\nsources = [{{ glob = "src/*.cpp", rule = "{}" }}]\n'


def archs(project, *accel):
    return {code["arch"] for file in project.json("inspect", *accel)["files"] for code in file["code"]}


def runs(project, accel, card, status=0):
    return project.json("inspect", "--accel", accel, "--on", card, status=status)["runs"]


@HIP
def test_sycl_for_both_vendors(pinning):
    pinning.mcpy("new", "made", "--accel", "sycl")
    pinning.root /= "made"
    accel = "sycl+nvidia_gpu_sm_80+amd_gpu_gfx90a"
    assert 'cuda = "12.9"' in pinning.refused("tool-missing", "--accel", accel)
    pinning.edit("mcpy.toml", "[toolkits]", '[toolkits]\ncuda = "12.9"')
    # Debian's device libraries lack version 6.
    older = '["-mcode-object-version=5"]'
    pinning.edit("mcpy.toml", "[build]", f"[build]\nsycl.flags = {older}\nsycl.link_flags = {older}")
    assert archs(pinning, "--accel", accel) == {"nvidia_gpu_sm_80", "amd_gpu_gfx90a"}
    assert runs(pinning, accel, "sycl+nvidia_gpu_sm_90") != "no"
    assert runs(pinning, accel, "sycl+amd_gpu_gfx1100", status=1) == "no"


@OPENMP
@HIP
@needs("ld.lld-19")
def test_openmp_for_both_vendors(project):
    source = "int main() {\nint x;\n#pragma omp target map(from: x)\nx = 1;\n}"
    project.write({"mcpy.toml": PACKAGE + RULED.format("openmp"), "src/main.cpp": source})
    assert archs(project, "--accel", "openmp+sm_80+gfx90a") == {"sm_80", "gfx90a"}
    command = project.commands("device link", "--accel", "openmp+sm_80")[0]
    assert any(word.startswith("--cuda-path=") for word in command)


@pytest.mark.large
def test_mkl_multiplies_matrices(pinning):
    source = """
        #include <cstdio>
        #include <oneapi/mkl/blas.hpp>
        int main() {
            sycl::queue queue;
            float* m = sycl::malloc_shared<float>(12, queue);
            for (int i = 0; i < 12; ++i) m[i] = i + 1;
            const auto plain = oneapi::mkl::transpose::nontrans;
            using oneapi::mkl::blas::row_major::gemm;
            gemm(queue, plain, plain, 2, 2, 2, 1.f, m, 2, m + 4, 2, 0.f, m + 8, 2).wait();
            std::printf("%g %g %g %g", m[8], m[9], m[10], m[11]);
        }
    """
    pinning.write({"mcpy.toml": SYCL + RULED.format("sycl") + 'deps = ["sycl:mkl"]', "src/main.cpp": source})
    assert pinning.run("--accel", "sycl") == "19 22 43 50"


def made_up_rocm(project, runtime):
    """Small libraries and headers stand in for a release 6.3, whose runtime has this version."""
    parts = zip(("MAJOR", "MINOR", "PATCH"), "630", strict=True)
    project.write({
        "rocm/include/hip/hip_version.h": "".join(f"#define HIP_VERSION_{part} {n}\n" for part, n in parts),
        "rocm/include/hipblas/hipblas.h": "int answer(void);",
        "rocm/lib/answer.c": "int answer(void) { return 42; }",
    })  # fmt: skip
    lib = project.root / "rocm/lib"
    for name in ("libhipblas.so", f"libamdhip64.so.{runtime}"):
        subprocess.run(["cc", "-shared", "-fPIC", "answer.c", "-o", name], cwd=lib, check=True)
    (lib / "libamdhip64.so").symlink_to(f"libamdhip64.so.{runtime}")
    project.env.update(HIP_PATH=str(lib.parent), ROCM_PATH="/usr")


@HIP
def test_a_rocm_library_is_one_line(project):
    made_up_rocm(project, "6.3.42134")
    source = prints("answer()", 'extern "C" {\n#include <hipblas/hipblas.h>\n}')
    project.write({"mcpy.toml": PACKAGE + '[build]\ndeps = ["hip:hipblas"]', "src/main.cpp": source})
    assert project.run("--accel", "hip+gfx90a") == "42"
    project.edit("mcpy.toml", "hipblas", "hipfft")
    assert "libhipfft.so" in project.refused("tool-missing", "--accel", "hip+gfx90a")
    assert "chipStar" in project.refused("tool-missing", "--accel", "hip+spirv")


@HIP
def test_headers_and_a_runtime_of_different_releases_are_refused(project):
    made_up_rocm(project, "6.30.1")
    project.write({"mcpy.toml": PACKAGE + '[build]\ndeps = ["hip:runtime"]', "src/main.cpp": MAIN})
    assert "HIP 6.3.0" in project.refused("hip-version", "--accel", "hip+gfx90a")

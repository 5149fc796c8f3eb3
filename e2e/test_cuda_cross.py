"""CUDA for Jetson and Grace, built here. The host's half runs under qemu."""

import pytest
from harness import KERNEL, PACKAGE, device_code, needs, output

pytestmark = needs("aarch64-linux-gnu-g++", "qemu-aarch64")

CROSS = ("--target", "aarch64-linux-gnu", "--accel", "cuda+sm_87")
QEMU = ("--runner", "qemu-aarch64 -L /usr/aarch64-linux-gnu")
PINNED = PACKAGE + '[toolkits]\ncuda = "13.0"\n'
MAIN = """
    #include <cstdio>
    __device__ int value();
    __global__ void compute(int* out) { *out = value(); }
    int main() {
        int count;
        std::printf("%d %d", CUDART_VERSION, cudaGetDeviceCount(&count));
    }
"""


@pytest.mark.parametrize("setting", ["cuda.rdc = true", 'cuda.rdc = true\ncuda.runtime = "shared"'])
def test_a_program_has_the_kernel_and_starts_under_qemu(pinning, setting):
    files = {"src/main.cu": MAIN, "src/value.cu": "__device__ int value() { return 42; }"}
    pinning.write({"mcpy.toml": f"{PINNED}[build]\n{setting}", **files})
    pinning.pretend_driver(11000, card=75)  # It is too old, and this machine's, so it must not count.
    program = pinning.artifact("app", *CROSS)
    assert "AArch64" in output("readelf", "-h", program) and device_code(program, None) == {"sm_87"}
    del pinning.env["LD_LIBRARY_PATH"]
    assert pinning.run(*CROSS, *QEMU) == "13000 35"  # 35: there is no driver.
    assert 'platform = "linux-aarch64"' in (pinning.root / "mcpy.lock").read_text()
    assert pinning.build(*CROSS, "--locked", "--offline")["ran"] == 0


def test_a_library_is_taken_for_that_machine(pinning):
    source = """
        #include <cstdio>
        #include <nvJitLink.h>
        int main() { unsigned major, minor; nvJitLinkVersion(&major, &minor); std::printf("%u", major); }
    """
    pinning.write({"mcpy.toml": PINNED + '[build]\ndeps = ["cuda:nvjitlink"]', "src/main.cpp": source})
    assert pinning.run(*CROSS, *QEMU) == "13"
    before = (pinning.root / "mcpy.lock").read_text()
    assert pinning.json("update")["updated"] == [] and (pinning.root / "mcpy.lock").read_text() == before


def test_a_toolkit_with_no_libraries_for_that_machine_is_refused(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.cu": KERNEL + "int main() {}"})
    assert "libcudart_static.a for aarch64" in project.refused("tool-missing", *CROSS)


def test_another_kind_of_machine_is_refused(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.cu": KERNEL + "int main() {}"})
    project.env.update(CC="gcc", CXX="g++", AR="ar")  # They stand in for RISC-V's, and compile nothing.
    said = project.refused("accel-mismatch", "--target", "riscv64-linux-gnu", "--accel", "cuda+sm_87")
    assert "not for riscv64-linux-gnu" in said

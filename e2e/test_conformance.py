"""Every bundled pack runs the suite that outsiders' packs run."""

import os

import pytest
from harness import EXAMPLES, FORTRAN, HIP, OPENCL, OPENMP, SPIRV, VULKAN, Project, amd_code, device_code

from mcpy.testing import Conformance

# It takes what bisheng takes, and compiles the file as C++.
BISHENG = """
    #!/bin/sh
    [ -n "$ASCEND_HOME_PATH" ] && [ "$1 $2 $3" = "-x asc --npu-arch=dav-2201" ] || exit 1
    shift 3
    exec g++ -x c++ "$@"
"""


@pytest.fixture(autouse=True)
def own_store(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MCPY_HOME", str(tmp_path_factory.getbasetemp() / "conformance"))


@pytest.fixture
def shared_store(own_store, store, monkeypatch):
    monkeypatch.setenv("MCPY_HOME", str(store))


class TestCuda(Conformance):
    kernel, tool_variable = "src/cuda/saxpy.cu", "CUDACXX"

    @pytest.fixture(autouse=True)
    def for_this_machine(self, card, machine):
        if not machine["tools"] and not os.environ.get("MCPY_TEST_STRICT"):
            pytest.skip("nvcc is not installed")
        self.arch, self.accel = card.arch, f"cuda+{card.arch}"
        self.prints = Conformance.prints if card.present else None

    def has_device_code(self, path):
        return device_code(path, None) == {self.arch}


@HIP
class TestHip(Conformance):
    accel, kernel, tool_variable, prints = "hip+gfx90a+gfx1030", "src/hip/saxpy.hip", "HIP_PATH", None

    def has_device_code(self, path):
        return amd_code(path) == {"gfx90a", "gfx1030"}


@pytest.mark.usefixtures("shared_store")
class TestSycl(Conformance):
    accel, kernel, tool_variable = "sycl", "src/sycl/saxpy.cpp", "SYCLCXX"

    def has_device_code(self, path):
        return SPIRV in path.read_bytes()


@OPENMP
class TestOpenMp(Conformance):
    accel, kernel, tool_variable = "openmp", "src/openmp/saxpy.cpp", "OMPCXX"

    def has_device_code(self, path):
        return b"\x10\xff\x10\xad" in path.read_bytes() and b"__tgt_register_lib" in path.read_bytes()


@VULKAN
class TestVulkan(Conformance):
    accel, kernel, tool_variable = "vulkan", "src/vulkan/saxpy.comp", "GLSLC"

    def has_device_code(self, path):
        return SPIRV in path.read_bytes()


@OPENCL
class TestOpenCl(Conformance):
    accel, kernel, tool_variable = "opencl", "src/opencl/saxpy.cl", "OPENCL_CLANG"

    def has_device_code(self, path):
        return b"kernel void saxpy_kernel" in path.read_bytes()


@pytest.mark.usefixtures("shared_store")
class TestMojo(Conformance):
    accel, kernel, tool_variable = "mojo", "src/mojo/kernel.mojo", "MOJO"
    header, includes_header, comment = "extra.mojo", "import extra\n", "#"
    needs_odd = """
from std.sys.defines import get_defined_string

@export
def odd() abi("C"):
    comptime assert get_defined_string["ODD"]() == "(1 + 2)"
"""

    def has_device_code(self, path):
        return b"saxpy_in_mojo" in path.read_bytes()


class TestAscendWithAStandIn(Conformance):
    accel, kernel, tool_variable = "ascend+dav-2201", "src/ascend/saxpy.asc", "ASCEND_HOME_PATH"

    def prepare(self, root):
        kernel = (root / "src/cpu/saxpy.cpp").read_text() + 'extern const char mark[] = "from bisheng";'
        Project(root, root).write({"cann/bin/bisheng": BISHENG, self.kernel: kernel})
        return {"ASCEND_HOME_PATH": str(root / "cann")}

    def has_device_code(self, path):
        return b"from bisheng" in path.read_bytes()


@FORTRAN
class TestFortran(Conformance):
    template, kernel, tool_variable, comment = EXAMPLES / "fortran", "src/saxpy.F90", "FC", "!"

    def has_device_code(self, path):
        return b"saxpy.F90" in path.read_bytes()


def with_own(variable):
    """For a toolchain that nobody packages, and that a developer has built."""
    return pytest.mark.skipif(not os.environ.get(variable), reason=f"set {variable} to its directory")


@with_own("MCPY_TEST_CHIPSTAR")
class TestChipStar(Conformance):
    accel, kernel, tool_variable = "hip+spirv", "src/hip/saxpy.hip", "HIP_PATH"

    def prepare(self, root):
        return {"HIP_PATH": os.environ["MCPY_TEST_CHIPSTAR"]}

    def has_device_code(self, path):
        return SPIRV in path.read_bytes()


@with_own("MCPY_TEST_ADAPTIVECPP")
class TestAdaptiveCpp(Conformance):
    accel, kernel, tool_variable = "sycl", "src/sycl/saxpy.cpp", "SYCLCXX"

    def prepare(self, root):
        manifest = root / "mcpy.toml"
        manifest.write_text(manifest.read_text().replace('[toolkits]\nsycl = "2025.3"\n', ""))
        return {"SYCLCXX": os.environ["MCPY_TEST_ADAPTIVECPP"] + "/bin/acpp", "ACPP_DEBUG_LEVEL": "0"}

    def has_device_code(self, path):
        return b"format=llvm-ir" in path.read_bytes()

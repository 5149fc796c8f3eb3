"""How the packs other than CUDA's find their toolkits and devices, and judge built code."""

import shutil
from pathlib import Path

import pytest
from harness import HIP, KERNEL, MAIN, OPENCL, OPENMP, PACKAGE, VULKAN, amd_code, needs, output, prints
from test_backends import BITCODE
from test_inspect import code, runs

CLANG = needs("clang++-19", "ld.lld-19")
# Enough for clang to compile a kernel with none of HIP's headers.
BARE_KERNEL = """
    struct dim3 { unsigned x, y, z; };
    extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
    __attribute__((global)) void kernel() {}
"""
RUNTIME = "#include <hip/hip_runtime.h>\n"
BOTH_PASSES = "#if WIDTH != 3\n#error\n#endif\n"


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def ruled(rule):
    return PACKAGE + f'[build]\nsources = [{{ glob = "src/*.cpp", rule = "{rule}" }}]\n'


def compile_hip(project, name, *flags):
    words = ["-x", "hip", "-nogpulib", "-nogpuinc", f"-cuid={name}", *flags, "-c", "k.hip", "-o", name]
    output("clang++-19", *words, cwd=project.write({"k.hip": BARE_KERNEL}).root)


@pytest.mark.slow
@HIP
@pytest.mark.parametrize(
    "llvm,bitcode",
    [("lib/llvm", "lib/llvm"), ("llvm", "."), ("lib64/rocm/llvm", "resources"), ("llvm", "resources/lib")],
)
def test_rocm_in_each_layout(project, doctor, llvm, bitcode):
    root, clang = project.scratch / "rocm", doctor["hip"]["tools"][0]["path"]
    link(root / "include/hip", "/usr/include/hip")
    link(root / "lib/libamdhip64.so.5", Path(BITCODE).parent.parent / "libamdhip64.so.5")
    link(root / bitcode / "amdgcn/bitcode", BITCODE)
    link(root / "resources/include", Path(output(clang, "-print-resource-dir"), "include"))
    wrapper = f'#!/bin/sh\nexec {clang} -resource-dir {root}/resources "$@"'
    project.write({"mcpy.toml": PACKAGE, "src/main.hip": RUNTIME + KERNEL + MAIN})
    project.write({f"../rocm/{llvm}/bin/clang++": wrapper}).env["ROCM_PATH"] = str(root)
    assert amd_code(project.artifact("app", "--accel", "hip+gfx90a")) == {"gfx90a"}
    (root / bitcode / "amdgcn/bitcode").unlink()
    assert "no device libraries" in project.refused("tool-missing", "--accel", "hip+gfx90a")


@pytest.mark.slow
@HIP
def test_hip_features_and_cppflags_reach_the_code(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.hip": RUNTIME + BOTH_PASSES + KERNEL + MAIN})
    project.env["CPPFLAGS"] = "-DWIDTH=3 -Wdate-time -D_FORTIFY_SOURCE=2"
    program = project.artifact("app", "--accel", "hip+gfx90a:sramecc+:xnack++gfx1030")
    assert b"amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack+" in program.read_bytes()
    cards = ("mi250", "hip+gfx90a:xnack+", "hip+gfx90a:xnack-", "hip+gfx1030")
    assert [runs(project, program, card) for card in cards] == ["native", "native", "no", "native"]
    assert "xnack+" in project.refused("accel-unknown-arch", "--accel", "hip+gfx90a:xnack+gfx1030")


@pytest.mark.slow
def test_hip_for_nvidia_links_the_driver_through_a_library(project):
    # Two small headers stand in for HIP's own.
    project.write({
        "hip/include/hip/hip_version.h": "#define HIP_VERSION_MAJOR 9\n#define HIP_VERSION_MINOR 0",
        "hip/include/hip/hip_runtime.h": "#include <cuda.h>\n#define hipDriverGetVersion cuDriverGetVersion",
        "mcpy.toml": PACKAGE + """
            [targets.app]
            kind = "bin"
            sources = ["main.cpp"]
            deps = ["ask"]
            [targets.ask]
            kind = "lib"
            sources = ["ask.hip"]
        """,
        "ask.hip": RUNTIME + KERNEL + "int ask() { int v; hipDriverGetVersion(&v); return v; }",
        "main.cpp": prints("ask()", "int ask();"),
    })  # fmt: skip
    project.env["HIP_PATH"] = str(project.root / "hip")
    project.pretend_driver(13070, card=80)
    assert project.run("--accel", "hip+sm_80") == "13070"
    program = project.artifact("app", "--accel", "hip+sm_80")
    assert [runs(project, program, card) for card in ("hip+sm_86", "hip+sm_90")] == ["native", "no"]


@CLANG
def test_generic_code_runs_on_its_family(project):
    compile_hip(project, "k.o", "--offload-arch=gfx11-generic", "-mcode-object-version=6")
    verdicts = [runs(project, "k.o", f"hip+gfx{card}") for card in (1102, 1030, 1190)]
    assert verdicts == ["native", "no", "unknown"]


@CLANG
def test_a_compressed_bundle_is_opened_and_hides_no_other(project):
    compile_hip(project, "packed.o", "--offload-arch=gfx90a", "--offload-arch=gfx908", "--offload-compress")
    compile_hip(project, "plain.o", "--offload-arch=gfx90a")
    output("ld", "-r", "--allow-multiple-definition", "packed.o", "plain.o", "-o", "both.o", cwd=project.root)
    assert [runs(project, "packed.o", card) for card in ("mi100", "mi300x")] == ["native", "no"]
    assert [runs(project, "both.o", card) for card in ("mi250", "mi100")] == ["native", "no"]
    data = (project.root / "packed.o").read_bytes()
    (project.root / "packed.o").write_bytes(data.replace(b"\x28\xb5\x2f\xfd", b"\xff" * 4))
    assert runs(project, "packed.o", "mi250") == "unknown"


@CLANG
def test_spirv_for_amd_and_code_that_is_kept_apart(project):
    # The bundle is the real bundler's. A word stands in for the SPIR-V.
    targets = "--targets=host-x86_64-unknown-linux-gnu,hip-spirv64-amd-amdhsa--amdgcnspirv"
    project.write({"image": "word", "host.c": ""})
    words = ["--type=o", targets, "--input=/dev/null", "--input=image", "--output=bundle"]
    output("clang-offload-bundler-19", *words, cwd=project.root)
    output("cc", "-c", "host.c", cwd=project.root)
    for section, name in ((".hip_fatbin", "spirv.o"), (".rocm_kpack_ref", "split.o")):
        output("objcopy", f"--add-section={section}=bundle", "host.o", name, cwd=project.root)
    assert code(project, "spirv.o") == {("hip", "amdgcnspirv", "ir")}
    verdicts = [runs(project, name, "mi300x") for name in ("spirv.o", "split.o", "host.o")]
    assert verdicts == ["jit", "unknown", "no"]
    assert runs(project, "host.o", "mojo+sm_90") == "unknown"


@OPENMP
@needs(BITCODE, "ld.lld-19")
def test_openmp_obeys_cppflags_and_is_judged_for_a_card_by_name(project):
    manifest = ruled("openmp") + f'openmp.flags = ["--rocm-device-lib-path={BITCODE}"]'
    project.write(
        {"mcpy.toml": manifest, "src/main.cpp": BOTH_PASSES + "int main() {\n#pragma omp target\n{}\n}"}
    )
    project.env["CPPFLAGS"] = "-DWIDTH=3"
    accel = ("--accel", "openmp+gfx90a:xnack+")
    assert project.json("inspect", *accel, "--on", "mi250")["runs"] == "native"
    program = project.artifact("app", *accel)
    assert [runs(project, program, card) for card in ("mi100", "a100")] == ["no", "no"]
    assert project.ran(*accel) == []


def test_sycl_obeys_cppflags_and_lists_the_selected_device(pinning):
    pinning.write(
        {
            "mcpy.toml": ruled("sycl") + '[toolkits]\nsycl = "2025.3"',
            "src/main.cpp": BOTH_PASSES + prints("WIDTH"),
        }
    )
    pinning.env.update(CPPFLAGS="-DWIDTH=3", ONEAPI_DEVICE_SELECTOR="opencl:cpu")
    done = pinning.mcpy("run", "--accel", "sycl")
    assert done.stdout == "3\n" and "software device" in done.stderr


def test_ascend_is_found_in_the_home_directory_and_obeys_cppflags(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.asc": "", "Ascend/cann/bin/bisheng": "#!/bin/sh"})
    project.env.update(HOME=str(project.root), CPPFLAGS="-DWIDTH=3")
    assert "-DWIDTH=3" in project.commands("ascend", "--accel", "ascend+dav-2201")[0]


@VULKAN
def test_the_vulkan_sdk_comes_before_the_machines_headers(project):
    link(project.root / "sdk/bin/glslc", shutil.which("glslc"))
    project.write({
        "mcpy.toml": PACKAGE + '[build]\ndeps = ["vulkan:runtime"]',
        "sdk/include/vulkan/vulkan.h": "#define VK_HEADER_VERSION 9999",
        "src/main.cpp": prints("VK_HEADER_VERSION == 9999", "#include <vulkan/vulkan.h>"),
    })  # fmt: skip
    for sdk, expected in ((project.root / "sdk", "1"), ("/usr", "0")):
        project.env["VULKAN_SDK"] = str(sdk)
        assert project.run("--accel", "vulkan") == expected


# A loader that fails while the file $BUSY exists, and otherwise has one software device.
LOADERS = {
    "vulkan": """
        int vkCreateInstance() { return busy() ? -3 : 0; }
        int vkEnumeratePhysicalDevices(void* instance, int* count) { *count = 1; return 0; }
        void vkGetPhysicalDeviceProperties(void* device, int* properties) { properties[4] = 4; }
    """,
    "opencl": """
        int clGetPlatformIDs(int room, void* ids, int* count) { *count = 1; return 0; }
        int clGetDeviceIDs(void* p, long t, int room, void* ids, int* count) {
            *count = 1;
            return busy() ? -5 : 0;
        }
        int clGetDeviceInfo(void* d, int what, long size, long* out) { *out = size == 8 ? 2 : 0; return 0; }
    """,
}


def recovers(project, backend):
    """Whether `run` finds no device while the driver is busy, and finds it afterwards."""
    busy, seen = project.scratch / "busy", []
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN}).env["BUSY"] = str(busy)
    for change in (busy.touch, busy.unlink):
        change()
        seen.append("software device" in project.mcpy("run", "--accel", backend).stderr)
    return seen == [False, True]


@pytest.mark.parametrize(
    "backend,name",
    [
        pytest.param("vulkan", "libvulkan.so.1", marks=VULKAN),
        pytest.param("opencl", "libOpenCL.so.1", marks=OPENCL),
    ],
)
def test_a_driver_that_fails_once_is_asked_again(project, backend, name):
    busy = '#include <stdlib.h>\n#include <unistd.h>\nint busy() { return !access(getenv("BUSY"), F_OK); }'
    (project.scratch / "loader").mkdir()
    output(
        "cc",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-o",
        project.scratch / "loader" / name,
        input=busy + LOADERS[backend],
    )
    project.env["LD_LIBRARY_PATH"] = str(project.scratch / "loader")
    assert recovers(project, backend)


@CLANG
def test_a_lister_that_fails_once_is_asked_again(project):
    project.write({
        "oneapi/bin/icpx": '#!/bin/sh\nexec clang++-19 "$@"',
        "oneapi/bin/sycl-ls": '#!/bin/sh\n[ ! -e "$BUSY" ] && echo "[opencl:cpu:0] Maker, Chip [1]"',
    })  # fmt: skip
    project.env["SYCLCXX"] = str(project.root / "oneapi/bin/icpx")
    assert recovers(project, "sycl")


@HIP
def test_a_hipcc_of_another_release_that_is_passed_over_is_named(project):
    version = "".join(f"#define HIP_VERSION_{part} 9\n" for part in ("MAJOR", "MINOR", "PATCH"))
    project.write({
        "mcpy.toml": PACKAGE,
        "src/k.hip": RUNTIME + KERNEL,
        "../module/bin/hipcc": f'#!/bin/sh\nexec {shutil.which("hipcc")} "$@"',
        "../module/include/hip/hip_version.h": version,
    })  # fmt: skip
    project.env["HIP_PATH"] = "/usr"
    assert project.warnings("--accel", "hip+gfx90a", verb="plan") == {}
    project.env["PATH"] = f"{project.scratch}/module/bin:{project.env['PATH']}"
    assert "hipcc (HIP 9.9.9)" in project.warnings("--accel", "hip+gfx90a", verb="plan")["hip-version"]

"""What is particular to each pack, beyond the conformance suite."""

import subprocess
import sys

import pytest
from harness import (
    EXAMPLES,
    HIP,
    KERNEL,
    MAIN,
    OPENCL,
    OPENMP,
    PACKAGE,
    VULKAN,
    amd_code,
    device_code,
    needs,
    output,
    prints,
)  # fmt: skip
from registrations import StandIn

BITCODE = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"
RESULT = "12 24 36 48"
SYCL = '[toolkits]\nsycl = "2025.3"\n'


def libraries(rule, names, keys=""):
    """A program over one library for each name; each library needs the one before."""
    text = f'[targets.app]\nkind = "bin"\nsources = ["main.cpp"]\ndeps = {names}\n'
    for index, name in enumerate(names):
        text += f'[targets.{name}]\nkind = "lib"\nsources = [{{ glob = "{name}.*", rule = "{rule}" }}]\n'
        text += f"deps = {names[:index]}\n{keys}\n"
    return text


def linked_by_hand(project, *accel, flags=()):
    """The program again, from g++ and the archives, as someone without mcpy would link it."""
    command = project.commands("link app", *accel)[0]
    kept = [word for word in command if word.endswith((".a", ".so")) or word.startswith("-Wl,-rpath")]
    output("g++", "main.cpp", *kept, *flags, "-o", "by-hand", cwd=project.root)
    return project.root / "by-hand"


@VULKAN
def test_one_program_holds_three_backends_and_picks_a_device(pinning):
    accel = ("--accel", "cuda+sm_80", "--accel", "sycl", "--accel", "vulkan")
    project = pinning.copy_example("devices")
    project.env["CUDA_VISIBLE_DEVICES"] = "-1"
    assert device_code(project.artifact("devices", *accel)) == {"sm_80"}
    done = project.mcpy("run", *accel)
    assert done.stdout == f"vulkan: {RESULT}\n" and "cuda: no CUDA device" in done.stderr
    assert project.run(*accel, "--", "sycl") == f"sycl: {RESULT}"


@pytest.mark.slow
@HIP
@OPENCL
@OPENMP
def test_the_same_program_with_three_others(project):
    accel = ("--accel", "hip+gfx90a,opencl,openmp")
    assert amd_code(project.copy_example("devices").artifact("devices", *accel)) == {"gfx90a"}
    assert [project.run(*accel, "--", name) for name in ("opencl", "openmp")] == [
        f"opencl: {RESULT}",
        f"openmp: {RESULT}",
    ]


def test_sycl_calls_across_libraries_and_an_undefined_device_function_is_an_error(pinning):
    caller = """
        #include <sycl/sycl.hpp>
        SYCL_EXTERNAL int seven();
        int run() {
            sycl::queue queue;
            int* out = sycl::malloc_shared<int>(1, queue);
            queue.single_task([=] { *out = seven(); }).wait();
            return *out;
        }
    """
    project = pinning.write({
        "mcpy.toml": PACKAGE + SYCL + libraries("sycl", ["base", "caller"]),
        "base.cpp": '#ifdef __SYCL_DEVICE_ONLY__\n#include "device.h"\n'
        "#else\nint seven() { return 0; }\n#endif",
        "device.h": "SYCL_EXTERNAL int seven() { return 7; }",
        "caller.cpp": caller,
        "main.cpp": prints("run()", "int run();"),
    })  # fmt: skip
    assert project.run("--accel", "sycl") == "7"
    assert output(linked_by_hand(project, "--accel", "sycl")) == "7"
    assert "Undefined function" in project.write({"device.h": ""}).refused("build-failed", "--accel", "sycl")
    project.refused("accel-unknown-arch", "--accel", "sycl+no_such_device")


@pytest.mark.slow
@OPENMP
def test_two_openmp_libraries_really_offload(project):
    def region(name):
        body = "#pragma omp target map(from : r)\n r = omp_is_initial_device() ? -100 : 2;\n return r; }"
        return f"#include <omp.h>\nint {name}() {{ int r;\n{body}"

    files = {"a.cpp": region("a"), "b.cpp": region("b"), "main.cpp": prints("a() + b()", "int a(), b();")}
    project.write({"mcpy.toml": PACKAGE + libraries("openmp", ["a", "b"]), **files})
    assert project.run("--accel", "openmp") == "4"
    assert output(linked_by_hand(project, "--accel", "openmp")) == "4"
    project.refused("accel-unknown-arch", "--accel", "openmp+sm_8")


@OPENMP
@needs(BITCODE, "ld.lld-19")
def test_openmp_compiles_for_a_card(project):
    source = '#ifdef __AMDGPU__\n#include "device.h"\n#endif\nint main() {\n#pragma omp target\n{}\n}'
    manifest = PACKAGE + '[build]\nsources = [{ glob = "src/*.cpp", rule = "openmp" }]'
    project.write({"mcpy.toml": manifest, "src/main.cpp": source, "src/device.h": ""})
    flags = ("--accel", "openmp+gfx90a")
    project.edit("mcpy.toml", "[build]", f'[build]\nopenmp.flags = ["--rocm-device-lib-path={BITCODE}"]')
    assert b"amdgcn-amd-amdhsa--gfx90a" in project.artifact("app", *flags).read_bytes()
    assert "openmp src/main.cpp" in project.write({"src/device.h": "// new"}).ran(*flags)


def hip_caller(name, callee):
    kernel = f"__global__ void {name}_kernel(int* out) {{ *out = {callee}(); }}"
    launch = f"""int run_{name}() {{
        int* out = nullptr;
        (void)hipMallocManaged(&out, sizeof *out);
        {name}_kernel<<<1, 1>>>(out);
        return hipGetLastError() || hipDeviceSynchronize() ? -1 : *out;
    }}"""
    functions = f"__device__ int {name}() {{ return 1; }}\n__device__ int {callee}();"
    return f"#include <hip/hip_runtime.h>\n{functions}\n{kernel}\n{launch}"


@pytest.mark.slow
@HIP
@pytest.mark.parametrize("keys", ["", "whole_archive = true", "hip.sealed = true"])
def test_two_hip_libraries_with_relocatable_code_in_one_program(project, doctor, keys):
    cards = {device["arch"] for device in doctor["hip"]["devices"]}
    archs = {"gfx90a", "gfx1030", *cards}
    accel = ("--accel", "+".join(["hip", *sorted(archs)]))
    stand_in = None if cards else StandIn(project)
    project.write({
        "mcpy.toml": PACKAGE + libraries("hip", ["a", "b"], f"hip.rdc = true\n{keys}"),
        "a.hip": hip_caller("a", "a"),
        "b.cu": hip_caller("b", "b" if "sealed" in keys else "a"),
        "main.cpp": prints("run_a() + run_b()", "int run_a(), run_b();"),
    })  # fmt: skip
    if "sealed" in keys:
        project.edit("mcpy.toml", "deps = ['a']\n", "deps = []\n")
    programs = [project.artifact("app", *accel)]
    if "sealed" in keys:
        programs.append(linked_by_hand(project, *accel, flags=stand_in.flags if stand_in else ()))
    for program in programs:
        assert amd_code(program) == archs and (stand_in or output(program) == "2")
        for arch in archs if stand_in else ():
            assert sorted(stand_in.run(program, arch).names("launch")) == ["a_kernel", "b_kernel"]
    project.write({"b.cu": hip_caller("b", "nowhere")}).refused("build-failed", *accel)


@pytest.mark.slow
@HIP
def test_hip_tracks_device_only_headers_and_checks_architectures(project):
    source = '#include <hip/hip_runtime.h>\n#ifdef __gfx1030__\n#include "device.h"\n#endif\n' + KERNEL
    project.write({"mcpy.toml": PACKAGE, "src/k.hip": source, "src/device.h": ""})
    accel = ("--accel", "hip+gfx90a:xnack-+gfx1030")
    project.build(*accel)
    assert "hip src/k.hip" in project.write({"src/device.h": "// new"}).ran(*accel)
    assert "gfx90a" in project.refused("accel-unknown-arch", "--accel", "hip+gfx9999")
    project.refused("accel-invalid", "--accel", "hip+gfx90a+sm_80")


@pytest.mark.slow
def test_hip_for_nvidia_goes_through_nvcc_and_refuses_headers_that_are_too_old(project):
    # Two small headers stand in for HIP's own.
    version = "".join(f"#define HIP_VERSION_{part} 5\n" for part in ("MAJOR", "MINOR", "PATCH"))
    project.write({
        "hip/include/hip/hip_version.h": version,
        "hip/include/hip/hip_runtime.h": "#ifndef __HIP_PLATFORM_NVIDIA__\n#error\n#endif",
        "mcpy.toml": PACKAGE + "[build]\nhip.rdc = true",
        "src/main.hip": "#include <hip/hip_runtime.h>\n" + KERNEL + MAIN,
    })  # fmt: skip
    project.env["HIP_PATH"] = str(project.root / "hip")
    assert "HIP 5.5.5 do not compile with CUDA" in project.refused("tool-missing", "--accel", "hip+sm_80")
    project.edit("hip/include/hip/hip_version.h", "MAJOR 5", "MAJOR 9")
    assert device_code(project.artifact("app", "--accel", "hip+sm_80")) == {"sm_80"}
    project.refused("accel-unknown-arch", "--accel", "hip+sm_999")


@VULKAN
def test_vulkan_stages_variants_and_includes_with_odd_names(project):
    manifest = """
        [[build.flags]]
        glob = "src/*.comp"
        vulkan.variants = { small = ["SIZE=1"], large = ["SIZE=0x5eed1234"] }
    """
    headers = "".join(f'#include "{name}.h"\n' for name in ("k.comp.small", "k.comp.large", "draw.vert"))
    project.write({
        "mcpy.toml": PACKAGE + manifest,
        "src/k.comp": '#version 450\n#include "a b$#.glsl"\nvoid main() { value = SIZE; }',
        "src/a b$#.glsl": "layout(binding = 0) buffer B { int value; };",
        "src/draw.vert": "#version 450\nvoid main() { gl_Position = vec4(0); }",
        "src/main.cpp": prints("k_comp_small[0] == k_comp_large[0] && draw_vert[0] == 0x07230203", headers),
    })  # fmt: skip
    assert project.run("--accel", "vulkan") == "1"
    variants = [
        next(project.root.glob(f"target/*/gen/app/k.comp.{name}.h")).read_text()
        for name in ("small", "large")
    ]
    assert ["0x5eed1234" in text for text in variants] == [False, True]
    assert project.ran("--accel", "vulkan") == []
    project.write({"src/a b$#.glsl": "broken"}).refused("build-failed", "--accel", "vulkan")
    project.refused("accel-unknown-arch", "--accel", "vulkan+sm_80")


@pytest.mark.slow
@pytest.mark.parametrize(
    "backend", [pytest.param("vulkan", marks=VULKAN), pytest.param("opencl", marks=OPENCL)]
)
def test_a_software_device_is_used_and_named(project, backend):
    project.mcpy("new", "made", "--accel", backend)
    (pack,) = [pack for pack in project.json("doctor")["packs"] if pack["name"] == backend]
    assert any(device["software"] for device in pack["devices"])
    done = project.mcpy("run", "-C", "made")
    assert done.stdout.strip() == RESULT
    assert ("software device" in done.stderr) == all(device["software"] for device in pack["devices"])
    assert "software device" not in project.mcpy("build", "-C", "made").stderr


@pytest.mark.parametrize(
    "backend,pin",
    [pytest.param("vulkan", "shaderc=2026", marks=VULKAN), pytest.param("opencl", "clang=19", marks=OPENCL)],
)
def test_a_kernel_compiler_can_be_pinned(pinning, store, backend, pin):
    pinning.mcpy("new", "made", "--accel", backend)
    assert pinning.run("-C", "made", "--toolkit", pin) == RESULT
    assert any(
        word.startswith(str(store)) for word in pinning.commands(backend, "-C", "made", "--toolkit", pin)[0]
    )


@pytest.mark.slow
@OPENCL
def test_opencl_embeds_includes_and_defines_and_a_syntax_error_fails_the_build(project):
    project.mcpy("new", "made", "--accel", "opencl")
    project.root /= "made"
    project.edit("mcpy.toml", "[build]", '[build]\ndefines = ["SCALE=(1 + 1)"]')
    project.edit("src/opencl/saxpy.cl", "y[i] += a * x[i];", '#include "step.h"')
    assert project.write({"src/opencl/step.h": "y[i] += SCALE * a * x[i]; // é"}).run() == "14 28 42 56"
    assert "step.h:1" in project.write({"src/opencl/step.h": "y[i] += ;"}).refused("build-failed")


@pytest.mark.slow
@OPENCL
def test_opencl_leaves_conditions_to_the_driver(project):
    project.mcpy("new", "made", "--accel", "opencl")
    project.root /= "made"
    project.edit("src/opencl/saxpy.cl", "y[i] += a * x[i];", '#include "step.h"')
    # The build's clang compiles for SPIR, and no driver for a processor does.
    project.write({
        "src/opencl/step.h": """
            #if defined(__SPIR__) /* over two
                lines */
            #include "once.h"
            #include "guarded.h"
            #elif __has_include("driver.h")
            # include "driver.h" // A comment.
            #else
            #include "missing.h"
            #endif
            /*
            #include "driver.h"
            */
            #include "once.h"
            #define NAMED "named.h"
            #include NAMED
            y[i] = once + guarded + named + __LINE__;
        """,
        "src/opencl/driver.h": '#include "once.h"\n#include "guarded.h"\nguarded += 1000;',
        "src/opencl/once.h": '#pragma once\n#include "guarded.h"\nint once = 100;',
        "src/opencl/guarded.h": '#ifndef G\n#define G\n#include "once.h"\nint guarded = 200;\n#endif',
        "src/opencl/named.h": "int named = 400;",
    })  # fmt: skip
    assert project.run().split() == ["1716"] * 4
    project.edit("src/opencl/driver.h", "1000", "2000")
    assert project.run().split() == ["2716"] * 4


def test_the_mojo_example(pinning):
    project = pinning.copy_example("mojo")
    assert project.run() == RESULT and b".target sm_90" not in project.artifact("mojo-saxpy").read_bytes()
    project.edit("src/arithmetic.mojo", "+=", "=")
    assert project.run() == "2 4 6 8"
    assert b".target sm_90" in project.artifact("mojo-saxpy", "--accel", "mojo+sm_90").read_bytes()
    project.refused("accel-unknown-arch", "--accel", "mojo+sm_999")
    project.write({"src/old.mojo": "def f():\n    @parameter\n    def g():\n        pass"})
    assert "src/old.mojo:2: error" in project.refused("build-failed")


CLOSURES = '''
@parameter
def top():
    """
    @parameter
    def in_a_docstring() {}:
    """
    @parameter
    if True:
        @__parameter  # 1
        @always_inline
        def nested():
            pass
    @parameter
    for i in range(3):
        var empty = {}
    # @parameter
    def plain(x: Int = f({}), s: String = "{}"):
        print("@parameter", '{}')
    def empty(
        x: Int,
    ) {}:  # 2
        pass
    @__copy_capture(x, y)  # 3
    def copies(f: def () capturing -> Int):
        pass
    @__copy_capture(x)
    def legacy() capturing -> Int:
        pass
    def fine() {var x}:
        pass
struct S:
    @parameter
    def method(self):
        @parameter  # 4
        def inner():
            pass
'''


def test_the_check_for_legacy_closures(tmp_path):
    (tmp_path / "k.mojo").write_text(CLOSURES)
    command = [sys.executable, EXAMPLES / "mojo/tools/legacy_closures.py", "k.mojo"]
    reports = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr.splitlines()
    marked = [number for number, line in enumerate(CLOSURES.split("\n"), start=1) if line[-1:].isdigit()]
    assert [int(report.split(":")[1]) for report in reports] == marked and len(marked) == 4
    assert "{var x, var y}" in reports[2] and "imm" not in reports[2]


@pytest.mark.slow
def test_ascend_commands_and_its_mark(project):
    libraries = {f"cann/lib64/lib{name}": "" for name in ("ascendc_runtime.a", "runtime.so")}
    project.write(
        {
            "mcpy.toml": PACKAGE,
            "src/main.asc": "",
            "cann/tools/ccec_compiler/bin/bisheng": "#!/bin/sh",
            **libraries,
        }
    )
    assert "untested on the real compiler" in project.mcpy("doctor", cwd=project.scratch).stderr
    project.env["ASCEND_HOME_PATH"] = str(project.root / "cann")
    project.refused("accel-no-arch", "--accel", "ascend")
    project.refused("accel-unknown-arch", "--accel", "ascend+910b")
    for arch, flag in [("dav-c220", "--cce-aicore-arch"), ("dav-2201", "--npu-arch")]:
        (command,) = project.commands("ascend", "--accel", f"ascend+{arch}")
        assert command[1:4] == ["-x", "asc", f"{flag}={arch}"] and "-fPIC" in command
    linked = [word.rpartition("/")[2] for word in project.commands("link", "--accel", "ascend+dav-2201")[0]]
    assert linked.index("libascendc_runtime.a") < linked.index("libruntime.so")

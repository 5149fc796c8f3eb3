"""What only an NVIDIA card can show: that the device code which mcpy builds runs, and gives its result."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PACKAGE, VULKAN, output

pytestmark = pytest.mark.gpu

RESULT = "12 24 36 48"
LAUNCH = """
    #include "answer.h"
    __global__ void compute(int* out) { out[PLACE] = ANSWER; }
    int launch() {
        int *out, result = -1;
        if (cudaMalloc(&out, sizeof result)) return -1;
        compute<<<1, 1>>>(out);
        cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
        return result;
    }
"""
SOURCES = {
    "src/answer.h": "// The answer.\n#define ANSWER 42\n#define PLACE 0\n",
    "src/launch.cu": LAUNCH,
    "src/main.cpp": '#include <cstdio>\nint launch();\nint main() { std::printf("%d", launch()); }',
}


@pytest.fixture
def toolkit(machine):
    return Path(machine["tools"][0]["path"]).resolve().parent.parent


def verdict(project, card, *accel, status=0):
    return project.json("inspect", *accel, "--on", f"cuda+{card.arch}", status=status)["runs"]


def test_the_driver_compiles_ptx_as_inspect_foretells(project, card):
    accel = ("--accel", "cuda+compute_75")
    assert verdict(project.copy_example("saxpy"), card, *accel) == "jit"
    assert project.run(*accel) == RESULT
    assert verdict(project, card, *card.accel) == "native"


def test_another_architecture_fails_as_inspect_foretells(project, card):
    accel = ("--accel", "cuda+sm_90" if card.arch.startswith("sm_8") else "cuda+sm_80")
    assert verdict(project.copy_example("saxpy"), card, *accel, status=1) == "no"
    said = project.mcpy("run", *accel, status=1).stderr
    assert "warning[" in said and "no kernel image is available" in said


@pytest.mark.parametrize("profile", ["dev", "release", "quick"])
@pytest.mark.parametrize("setting", ["", 'cuda.runtime = "shared"', "unity = true"])
def test_an_edit_reaches_the_card_and_a_comment_does_not(project, profile, setting):
    flags = ("--accel", "cuda", "--profile", profile)
    project.write({"mcpy.toml": f"{PACKAGE}[build]\n{setting}", "src/other.cu": "int other;", **SOURCES})
    assert project.run(*flags) == "42"
    project.edit("src/answer.h", "The answer.", "An answer..")
    assert project.build(*flags)["compiled"] == 0
    assert project.run(*flags) == "42"
    project.edit("src/answer.h", "42", "43")
    assert project.run(*flags) == "43"


@pytest.mark.parametrize("kind", ["cubin", "ptx", "fatbin"])
def test_the_driver_loads_an_embedded_kernel(project, kind):
    project.write({
        "mcpy.toml": PACKAGE + f'[build]\ndeps = ["cuda:driver"]\ncuda.emit = "{kind}"\ncuda.embed = true',
        "src/k.cu": 'extern "C" __global__ void k(int* out) { *out = 42; }',
        "src/main.cpp": f"""
            #include <cstdio>
            #include <cuda.h>
            #include "k.{kind}.h"
            int main() {{
                CUcontext context; CUmodule module; CUfunction k; CUdeviceptr out;
                void* arguments[] = {{&out}};
                int result = -1;
                int failed = cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)
                    || cuModuleLoadData(&module, k_{kind}) || cuModuleGetFunction(&k, module, "k")
                    || cuMemAlloc(&out, sizeof result)
                    || cuLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0)
                    || cuMemcpyDtoH(&result, out, sizeof result);
                std::printf("%d %d", failed, result);
            }}
        """,
    })  # fmt: skip
    assert project.run("--accel", "cuda") == "0 42"


def test_cublas_runs_from_the_build_and_from_an_install(project, toolkit):
    if not any(toolkit.rglob("cublas_v2.h")) and not Path(toolkit, "include/cublas_v2.h").exists():
        pytest.skip("this toolkit has no cuBLAS")
    project.write({
        "mcpy.toml": PACKAGE + '[build]\ndeps = ["cuda:cublas"]',
        "src/main.cpp": """
            #include <cstdio>
            #include <cublas_v2.h>
            #include <cuda_runtime.h>
            int main() {
                float host[] = {1, 2, 3}, *x, dot = -1;
                cublasHandle_t handle;
                cudaMalloc(&x, sizeof host);
                cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
                if (!cublasCreate(&handle)) cublasSdot(handle, 3, x, 1, x, 1, &dot);
                std::printf("%g", dot);
            }
        """,
    })  # fmt: skip
    assert project.run("--accel", "cuda") == "14"
    project.mcpy("install", "--accel", "cuda", "--prefix", str(project.scratch / "prefix"))
    shutil.rmtree(project.root)
    assert output(project.scratch / "prefix/bin/app", env={}) == "14"


def test_compute_sanitizer_names_the_line_after_a_comment_has_moved_it(project, toolkit):
    sanitizer = toolkit / "bin/compute-sanitizer"
    if not sanitizer.exists():
        pytest.skip("this toolkit has no compute-sanitizer")

    def findings():
        program = project.artifact("app", "--accel", "cuda", "--release")
        return subprocess.run([sanitizer, program], capture_output=True, text=True).stdout

    project.write({"mcpy.toml": PACKAGE + '[build]\ncuda.flags = ["-lineinfo"]', **SOURCES})
    assert "ERROR SUMMARY: 0 errors" in findings()
    project.edit("src/answer.h", "PLACE 0", "PLACE 100")
    assert "launch.cu:2" in findings()
    project.edit("src/launch.cu", "#include", "// One more line.\n#include")
    assert "launch.cu:3" in findings()


def test_python_imports_a_kernel(project):
    project.write({
        "mcpy.toml": PACKAGE + '[targets.fast]\nkind = "module"\npython = true',
        **SOURCES,
        "src/main.cpp": """
            #include <Python.h>
            int launch();
            static PyMethodDef methods[] = {
                {"launch", [](PyObject*, PyObject*) { return PyLong_FromLong(launch()); }, METH_NOARGS}, {}};
            static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", nullptr, -1, methods};
            PyMODINIT_FUNC PyInit_fast() { return PyModule_Create(&module); }
        """,
    })  # fmt: skip
    built = project.artifact("fast", "--accel", "cuda")
    assert output(sys.executable, "-c", "import fast; print(fast.launch())", cwd=built.parent) == "42"


@VULKAN
def test_a_shader_runs_on_the_card(project, doctor):
    if not any("NVIDIA" in device["name"] for device in doctor["vulkan"]["devices"]):
        pytest.skip("NVIDIA's Vulkan driver is not installed")
    project.mcpy("new", "made", "--accel", "vulkan")
    done = project.mcpy("run", "-C", "made")
    assert done.stdout.strip() == RESULT and "software" not in done.stderr


def test_doctor_verifies_the_card(project):
    verdicts = project.json("doctor", "--verify", "--accel", "cuda")["verified"]
    assert verdicts and {verdict["status"] for verdict in verdicts} == {"passed"}

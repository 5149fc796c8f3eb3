"""Relocatable device code that no `rdc` key announces is linked and registered all the same."""

import json
import sys
from pathlib import Path

import pytest
from harness import HIP, PACKAGE, SM80, output
from registrations import StandIn

SOURCES = {
    "callee.cu": "__device__ int four() { return 4; }",
    "caller.cu": """
        #ifdef __HIP__
        #include <hip/hip_runtime.h>
        #endif
        __device__ int four();
        __global__ void theirs(int* out) { *out = four(); }
        void launch() { theirs<<<1, 1>>>(nullptr); }
    """,
    "main.cpp": "void launch();\nint main() { launch(); }",
}
OBJECTS = ["caller.o", "callee.o"]
GFX90A = ("--accel", "hip+gfx90a")


def application(project, **keys):
    keys = {"kind": "bin", "sources": ["main.cpp"], **keys}
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    return project.write({"mcpy.toml": f"{PACKAGE}[targets.app]\n{lines}", **SOURCES})


def by_hand(project, *command):
    project.write(SOURCES)
    for name in ("caller", "callee"):
        output(*command, "-c", f"{name}.cu", "-o", f"{name}.o", cwd=project.root)
    output("ar", "rc", "libk.a", *OBJECTS, cwd=project.root)
    output("ar", "rcT", "libthin.a", *OBJECTS, cwd=project.root)


def launched(project, accel):
    return StandIn(project).run(project.artifact("app", *accel), accel[1].partition("+")[2]).names("launch")


def each_way_to_name_them(project):
    root = project.root
    return [
        {"libs": [f"{root}/libk.a"]},
        {"libs": ["k"], "ldflags": [f"-L{root}"]},
        {"libs": [f"{root}/libthin.a"]},
        {"ldflags": [f"{root}/{name}" for name in OBJECTS]},
    ]


@pytest.mark.slow
def test_cuda_archives_and_objects_however_they_are_named(project, machine):
    by_hand(project, machine["tools"][0]["path"], "-gencode=arch=compute_80,code=sm_80", "-rdc=true")
    for keys in each_way_to_name_them(project):
        assert launched(application(project, **keys), SM80) == ["theirs"], keys
    assert "caller.o" in project.refused("build-failed", "--accel", "cuda+sm_90")


@pytest.mark.slow
@HIP
def test_hip_archives_and_objects_however_they_are_named(project):
    by_hand(project, "hipcc", "--offload-arch=gfx90a", "-fgpu-rdc", "-fPIC")
    for keys in each_way_to_name_them(project):
        assert launched(application(project, deps=["hip:runtime"], **keys), GFX90A) == ["theirs"], keys
    assert "has nothing for gfx1030" in project.refused("accel-mismatch", "--accel", "hip+gfx1030")


@pytest.mark.slow
def test_an_archive_that_becomes_relocatable_gets_its_device_link(project, machine):
    application(project, libs=[f"{project.root}/libk.a"], deps=["cuda:runtime"])
    project.write({"all.cu": '#include "callee.cu"\n#include "caller.cu"'})
    for rdc in ("false", "true", "false"):
        output(machine["tools"][0]["path"], "-arch=sm_80", f"-rdc={rdc}", "-c", "all.cu", cwd=project.root)
        output("ar", "rc", "libk.a", "all.o", cwd=project.root)
        assert launched(project, SM80) == ["theirs"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "accel,keys",
    [
        (SM80, {"cuda.flags": ["-rdc=true"], "sources": [*SOURCES]}),
        pytest.param(GFX90A, {"hip.flags": ["-fgpu-rdc"], "sources": ["main.cpp", "*.hip"]}, marks=HIP),
    ],
)
def test_a_flag_may_ask_for_relocatable_code(project, accel, keys):
    project.write({f"{name}.hip": SOURCES[f"{name}.cu"] for name in ("caller", "callee")})
    assert launched(application(project, **keys), accel) == ["theirs"]


@pytest.mark.slow
def test_a_shared_library_whose_kernels_would_not_be_registered_is_refused(project):
    keys = {"kind": "shared", "sources": ["caller.cu", "callee.cu"], "cuda.flags": ["-optf", "flags"]}
    application(project, **keys).write({"flags": "-rdc=true"})
    assert "would not register all of its kernels" in project.refused("build-failed", *SM80)
    application(project, **keys, **{"cuda.rdc": True}).build(*SM80)


@pytest.mark.slow
@pytest.mark.parametrize("resolved", ["OFF", "ON"])
def test_a_cmake_dependency_with_separable_compilation(project, resolved):
    lists = f"""
        cmake_minimum_required(VERSION 3.20)
        project(k CUDA CXX)
        add_library(k STATIC ../caller.cu ../callee.cu)
        set_target_properties(k PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
        set_target_properties(k PROPERTIES CUDA_RESOLVE_DEVICE_SYMBOLS {resolved})
    """
    dependency = '[dependencies]\nk = { path = "k", build = "cmake", targets = ["k"] }\n[targets.app]'
    application(project).write({"k/CMakeLists.txt": lists}).edit("mcpy.toml", "[targets.app]", dependency)
    project.env["CMAKE"] = str(Path(sys.executable).with_name("cmake"))
    assert launched(project, SM80) == ["theirs"]

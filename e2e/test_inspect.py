import random
import re
import struct

import pytest
from harness import HIP, KERNEL, MAIN, OPENMP, PACKAGE, SM80, output
from test_device_links import as_targets

from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.configure.registry import Packs
from mcpy.packs import read_device_code


def code(project, *words):
    files = project.json("inspect", *words)["files"]
    return {(each["backend"], each["arch"], each["kind"]) for file in files for each in file["code"]}


def runs(project, path, device, *words):
    process = project.start("inspect", path, "--on", device, *words)
    verdict = re.search(r"runs: (\w+)", process.communicate()[0])[1]
    assert process.returncode == (verdict == "no")
    return verdict


@pytest.mark.parametrize("version", ["12.9", "13.0"])
@pytest.mark.parametrize("flag", ["--no-compress", "-Xfatbin=-compress-all"])
def test_the_reader_agrees_with_cuobjdump(pinning, version, flag):
    manifest = f'{PACKAGE}[toolkits]\ncuda = "{version}"\n[build]\ncuda.flags = ["{flag}"]'
    program = pinning.write({"mcpy.toml": manifest, "src/main.cu": KERNEL + MAIN}).artifact(
        "app", "--accel", "cuda+sm_80+sm_90a+sm_120 ptx>=90"
    )
    listed = pinning.mcpy("toolkit", "run", "--", "cuobjdump", "-lelf", "-lptx", program).stdout
    theirs = {
        ("cuda", f"{'sm' if form == 'cubin' else 'compute'}_{level}", "machine" if form == "cubin" else "ir")
        for level, form in re.findall(r"sm_(\w+)\.(cubin|ptx)", listed)
    }
    assert code(pinning, program) == theirs and len(theirs) == 4
    old = ("--fact", "cuda.driver=12.4")
    assert runs(pinning, program, "a100", *old) == ("native" if version == "12.9" else "no")
    assert runs(pinning, program, "b200", *old) == "no"
    assert "cuda.driver" in pinning.refused(
        "usage", program, "--on", "a100", "--fact", "cuda.drivr=12.4", verb="inspect", status=2
    )
    if version == "13.0":
        (file,) = pinning.json("inspect", program, "--on", "h100", *old, status=1)["files"]
        assert "for its sm_90a" in file["reason"] and "older toolkit" in file["help"]
    newer = runs(pinning, program, "rtx5090", "--fact", "cuda.driver=12.8")
    assert newer == ("native" if version == "12.9" else "no")
    assert runs(pinning, program, "b200", "--fact", f"cuda.driver={version}") == "jit"


@pytest.mark.slow
def test_every_unit_must_be_covered(project):
    entries = '["src/*.cu", { glob = "src/hopper.cu", accel = "cuda+sm_90a" }]'
    project.write(
        {"mcpy.toml": f"{PACKAGE}[build]\nsources = {entries}", "src/all.cu": KERNEL, "src/hopper.cu": KERNEL}
    )
    archive = project.artifact("app", "--accel", "cuda+sm_80+sm_90a")
    assert [runs(project, archive, card) for card in ("H100", "cuda+sm_86", "t4")] == ["native", "no", "no"]
    (file,) = project.json("inspect", archive, "--on", "cuda+sm_86", status=1)["files"]
    assert "1 of its 2 units" in file["reason"] and "sm_90a" in file["reason"] and "sm_86" in file["help"]
    assert "did you mean `h100`" in project.refused("accel-invalid", archive, "--on", "h1000", verb="inspect")


@pytest.mark.slow
@pytest.mark.parametrize("profile,all_files", [("dev", "native"), ("release", "jit")])
def test_relocatable_code_is_judged_by_its_device_link_and_its_ptx(project, profile, all_files):
    flags = ("--accel", "cuda+sm_80 ptx>=90", "--profile", profile)
    program = as_targets(project).artifact("app", *flags)
    assert [runs(project, program, card) for card in ("a10", "b200", "t4")] == ["native", "jit", "no"]
    # This judges the archives too, and with LTO they hold no machine code.
    assert project.json("inspect", *flags, "--on", "a100")["runs"] == all_files


def test_a_program_that_nvcc_linked_for_its_default_architecture(project, machine):
    nvcc = machine["tools"][0]["path"]
    project.write({"k.cu": KERNEL + MAIN})
    output(nvcc, "-gencode=arch=compute_90,code=sm_90", "-c", "k.cu", cwd=project.root)
    output(nvcc, "k.o", f"-L{nvcc}/../../lib".replace("/nvcc/..", ""), "-o", "k", cwd=project.root)
    assert len(code(project, "k")) == 2 and runs(project, "k", "h100") == "native"


@pytest.mark.parametrize(
    "backend,expected",
    [
        pytest.param("hip", {("hip", "gfx90a", "machine"), ("hip", "gfx1030", "machine")}, marks=HIP),
        pytest.param("openmp+x86_64", {("openmp", "x86_64", "machine")}, marks=OPENMP),
        ("sycl", {("sycl", "spir64", "ir")}),
    ],
)
def test_other_backends(pinning, backend, expected):
    pinning.mcpy("new", "made", "--accel", backend)
    assert code(pinning, "-C", "made") == expected
    assert code(pinning, "-C", "made", "--no-accel") == set()
    assert code(pinning, *pinning.root.glob("made/target/*-*/obj/**/src/*/saxpy.*.o")) >= {
        e for e in expected if e[0] == "hip"
    }


@pytest.mark.slow
def test_cut_or_damaged_files_get_a_clear_error(project):
    project.write({"mcpy.toml": PACKAGE, "src/k.cu": KERNEL})
    data, path = project.artifact("app", "--release", *SM80).read_bytes(), project.root / "damaged"
    assert "not a 64-bit ELF" in project.refused("file-invalid", "mcpy.toml", verb="inspect")
    path.write_bytes(data[:-100])
    assert "cut short" in project.refused("file-invalid", path, verb="inspect")

    rng, packs, refused = random.Random(1), Packs(Reads(), afresh=True), 0
    places = [data.index(b"\x7fELF"), data.index(b"\x50\xed\x55\xba"), len(data) - 1000, 8]
    for _ in range(3000):
        changed = bytearray(data)
        for _ in range(rng.randint(1, 4)):
            value = rng.choice([0, 1, 48, 2**31, 2**64 - 1, rng.getrandbits(16)])
            struct.pack_into("<Q", changed, rng.choice(places) + rng.randrange(rng.choice([96, 900])), value)
        path.write_bytes(changed[: rng.choice([None, None, None, rng.randrange(len(data))])])
        try:
            read_device_code.device_code(str(path), [*packs.loadable()])
        except Error as error:
            assert error.code == "file-invalid", error
            refused += 1
    assert 500 < refused < 2900


HEAVY = """
    #include "size.h"
    namespace app {
    template <int N> __global__ void __launch_bounds__(1024, 2) heavy(float* p) {
        __shared__ float tile[SIZE];
        float v[N];
        #pragma unroll
        for (int i = 0; i < N; ++i) v[i] = p[i * threadIdx.x];
        tile[threadIdx.x] = v[0];
        __syncthreads();
        #pragma unroll
        for (int i = 0; i < N; ++i) p[i] = v[i] * v[N - 1 - i] * tile[i];
    }
    template __global__ void heavy<64>(float*);
    }
"""


@pytest.mark.slow
def test_kernels_are_tabled_and_held_to_a_budget(project):
    generator = """
        [actions.size]
        role = "source"
        outputs = ["${gen}/size.h"]
        command = ["cp", "size.txt", "${outputs}"]
    """
    project.write(
        {
            "mcpy.toml": PACKAGE + generator,
            "size.txt": "#define SIZE 1024",
            "src/heavy.cu": HEAVY,
            "src/light.cu": KERNEL,
        }
    )
    accel = ("--accel", "cuda+sm_80+sm_90")
    rows = {
        (row["kernel"], row["arch"]): row for row in project.json("inspect", "--kernels", *accel)["kernels"]
    }
    heavy, light = rows["void app::heavy<64>(float*)", "sm_90"], rows["kernel(int*)", "sm_80"]
    assert len(rows) == 4 and (heavy["registers"], heavy["shared_bytes"]) == (32, 4096)
    assert heavy["spill_bytes"] > 0 and heavy["stack_bytes"] > 0 and light["spill_bytes"] == 0

    budget = '[[build.flags]]\nglob = "src/light.cu"\ncuda.budget = { registers = 64, spill_bytes = 0 }'
    project.write({"mcpy.toml": PACKAGE + generator + "\n" + budget}).build(*accel)
    assert project.ran(*accel) == []
    project.edit("mcpy.toml", "light", "heavy")
    message = project.refused("kernel-budget", *accel)
    assert (
        f"heavy<64>(float*) uses {heavy['spill_bytes']} spill_bytes on sm_90, and its budget is 0" in message
    )
    project.edit("mcpy.toml", "registers", "regsters")
    assert "did you mean `registers`" in project.refused("manifest-invalid", *accel)


@pytest.mark.slow
@HIP
@pytest.mark.parametrize("rdc", ["false", "true"])
def test_hip_kernels_have_a_report_and_budgets(project, rdc):
    def source(name, size):
        body = f"__shared__ int s[{size}]; s[threadIdx.x] = *p; __syncthreads(); *p = s[p[1]];"
        return f"#include <hip/hip_runtime.h>\n__global__ void {name}(int* p) {{ {body} }}"

    flags = '[[build.flags]]\nglob = "src/a.hip"\nhip.budget = { shared_bytes = 400, spill_bytes = 0 }'
    project.write(
        {"mcpy.toml": f"{PACKAGE}[build]\nhip.rdc = {rdc}\n{flags}", "src/main.cpp": "int main() {}"}
    )
    project.write({"src/a.hip": source("small", 100), "src/b.hip": source("large", 1000)})
    accel = ("--accel", "hip+gfx90a+gfx1030")
    rows = project.json("inspect", "--kernels", *accel)["kernels"]
    assert sorted((row["kernel"], row["source"], row["shared_bytes"], row["arch"]) for row in rows) == [
        (f"{name}(int*)", f"src/{file}.hip", size, arch)
        for name, file, size in [("large", "b", 4000), ("small", "a", 400)]
        for arch in ("gfx1030", "gfx90a")
    ]
    assert all(0 < row["registers"] < 16 for row in rows)
    project.edit("src/a.hip", "100", "101")
    assert "small(int*) uses 404 shared_bytes" in project.refused("kernel-budget", *accel)

"""Real toolkits, from the indexes that pip and rattler are set up to use."""

import re
from pathlib import Path

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, device_code, needs, output, prints
from test_export import installed_and_moved

BOTH = pytest.mark.parametrize("version", ["12.9", "13.0"])
OLD = ("--toolkit", "cuda=12.9")


def pinned(project, version, rest=""):
    return project.write({"mcpy.toml": f'{PACKAGE}[toolkits]\ncuda = "{version}"\n[build]\n{rest}'})


def test_two_toolkits_side_by_side(pinning, store):
    project = pinning.copy_example("saxpy")
    project.edit("mcpy.toml", "[build]", '[toolkits]\ncuda = "13.0"\n[build]')
    project.env["CUDA_PATH"] = "/not/used"
    new, old = project.artifact("saxpy"), project.artifact("saxpy", *OLD)
    assert b"release 13.0" in new.read_bytes() and b"release 13.0" not in old.read_bytes()
    assert project.ran() == project.ran(*OLD) == []
    assert "--toolkit cuda=12.9" in project.refused("accel-unknown-arch", "--accel", "cuda+sm_60")
    assert device_code(project.artifact("saxpy", "--accel", "cuda12.9+sm_60")) == {"sm_60"}
    assert "--toolkit cuda=12.9" in project.refused("version-floor-unmet", "--fact", "cuda.driver=12.4")
    project.refused("accel-mismatch", "--accel", "cuda13.0+sm_80", *OLD)

    for built in (new, old):
        read = re.findall(
            rb"/[ -~]*(?:cuda|nvidia)[ -~]*", (built.parent.parent / ".ninja_deps").read_bytes()
        )
        elsewhere = [path for path in read if b"/include/" in path and not path.startswith(bytes(store))]
        assert len(read) > 20 and elsewhere == []
    (pack,) = [pack for pack in project.json("doctor")["packs"] if pack["name"] == "cuda"]
    assert [toolkit["why"] for toolkit in pack["toolkits"] if toolkit["chosen"]] == [
        "cuda=13.0, from mcpy.toml, toolkits.cuda"
    ]
    assert any(toolkit["why"] == "cuda 12.9, in the store" for toolkit in pack["toolkits"])


def test_a_toolkit_by_path_by_accel_and_the_systems(pinning, machine):
    project = pinning.write({"mcpy.toml": PACKAGE, "src/k.cu": KERNEL})
    root = project.mcpy("toolkit", "path", "cuda=12.9").stdout.strip()
    assert project.commands("cuda", *SM80, "--toolkit", f"cuda={root}")[0][0] == f"{root}/bin/nvcc"
    assert not (project.root / "mcpy.lock").exists()
    assert project.commands("cuda", "--accel", "cuda12.9+sm_80")[0][0] == f"{root}/bin/nvcc"
    assert "--toolkit cuda=12.1" in project.refused("accel-mismatch", "--accel", "cuda12.1+sm_80")
    own = pinned(project, "12.9").commands("cuda", *SM80, "--toolkit", "cuda=system")
    assert own[0][0] == machine["tools"][0]["path"]


def test_a_conda_hash_that_is_wrong(pinning):
    pinned(pinning, "12.9").json("plan", *SM80)
    lock = pinning.root / "mcpy.lock"
    lock.write_text(re.sub('sha256 = "[0-9a-f]{8}', 'sha256 = "00000000', lock.read_text(), count=1))
    pinning.refused("hash-mismatch", *SM80)


@BOTH
def test_thrust_cub_and_device_lto(pinning, version):
    source = """
        #include <cub/block/block_reduce.cuh>
        #include <thrust/complex.h>
        __global__ void sum(float* x) {
            __shared__ cub::BlockReduce<float, 32>::TempStorage room;
            *x = cub::BlockReduce<float, 32>(room).Sum(thrust::norm(thrust::complex<float>(*x, 1)));
        }
    """
    pinned(pinning, version, "cuda.lto = true").write({"src/main.cpp": MAIN, "src/k.cu": source})
    assert device_code(pinning.artifact("app", *SM80)) == {"sm_80"}


@BOTH
def test_curand_runs_with_no_card_and_a_clean_environment(pinning, version):
    main = """
        #include <cstdio>
        #include <curand.h>
        int main() {
            curandGenerator_t generator;
            float v[4];
            curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_XORWOW);
            curandSetPseudoRandomGeneratorSeed(generator, 1234);
            curandGenerateUniform(generator, v, 4);
            std::printf("%f %f %f %f", v[0], v[1], v[2], v[3]);
        }
    """
    pinned(pinning, version, 'deps = ["cuda:curand"]').write({"src/main.cpp": main})
    assert output(pinning.artifact("app", *SM80), env={}) == "0.145468 0.820181 0.550399 0.294830"
    assert "cublas" not in (pinning.root / "mcpy.lock").read_text()


LIBRARIES = {
    "nvtx": ("nvtx3/nvToolsExt.h", 'nvtxMarkA("x"), v = NVTX_VERSION'),
    "nvjitlink": ("nvJitLink.h", "nvJitLinkVersion((unsigned*)&v, (unsigned*)&w)"),
    "cublas": ("cublas_v2.h", "cublasGetProperty(MAJOR_VERSION, &v)"),
    "cublaslt": ("cublasLt.h", "v = cublasLtGetVersion()"),
    "cufft": ("cufft.h", "cufftGetVersion(&v)"),
    "cusolver": ("cusolverSp.h", "cusparseGetProperty(MAJOR_VERSION, &w), cusolverGetVersion(&v)"),
    "cusparse": ("cusparse.h", "cusparseGetProperty(MAJOR_VERSION, &v)"),
    "npp": ("npp.h", "v = nppGetLibVersion()->major * (&nppiAdd_8u_C1RSfs_Ctx != (void*)(long)w)"),
    "nvjpeg": ("nvjpeg.h", "nvjpegGetProperty(MAJOR_VERSION, &v)"),
    "nvvm": ("nvvm.h", "nvvmVersion(&v, &w)"),
    "nvml": ("nvml.h", "v = NVML_API_VERSION"),
    "cudnn": ("cudnn.h", "v = cudnnGetVersion()"),
    "nccl": ("nccl.h", "ncclGetVersion(&v)"),
    "cupti": ("cupti.h", "cuptiGetVersion((unsigned*)&v)"),
    "cufile": ("cufile.h", "cuFileGetVersion(&v)"),
    "cutensor": ("cutensor.h", "v = cutensorGetVersion()"),
    "cudss": ("cudss.h", "cudssGetProperty(MAJOR_VERSION, &v), cudssGetProperty(MINOR_VERSION, &w), v += w"),
}
SMALL = ("nvtx", "nvjitlink", "nvvm", "nvml", "cufile")


def calling(project, name):
    header, call = LIBRARIES[name]
    return project.write({"src/main.cpp": prints(f"({call}, v)", f"#include <{header}>\nint v, w;")})


@BOTH
@pytest.mark.parametrize(
    "name", [n if n in SMALL else pytest.param(n, marks=pytest.mark.large) for n in LIBRARIES]
)
def test_a_library_links_and_loads(pinning, version, name):
    calling(pinned(pinning, version, f'deps = ["cuda:{name}"]'), name)
    assert int(output(pinning.artifact("app", *SM80), env={})) > 0


@BOTH
def test_nvrtc_compiles_from_the_build_and_from_a_bundle(pinning, version):
    main = """
        #include <cstdio>
        #include <nvrtc.h>
        int main() {
            nvrtcProgram program;
            char ptx[1 << 16];
            auto source = "#include <cuda_fp16.h>\\n__global__ void made_later(__half* h) { *h += *h; }";
            const char* flags[] = {"-I" HEADERS};
            nvrtcCreateProgram(&program, source, "k.cu", 0, 0, 0);
            if (nvrtcCompileProgram(program, 1, flags) || nvrtcGetPTX(program, ptx)) return 1;
            std::puts(ptx);
        }
    """
    rest = """deps = ["cuda:nvrtc"]\ndefines = ['HEADERS="${cuda.include}"']"""
    assert "--accel cuda" in pinned(pinning, version, rest).write({"src/main.cpp": main}).refused(
        "accel-mismatch"
    )
    assert "made_later" in output(pinning.artifact("app", *SM80), env={})
    prefix, _ = installed_and_moved(pinning, *SM80, "--bundle")
    assert "made_later" in output(prefix / "bin/app", env={})
    assert pinning.env["MCPY_HOME"] not in output("ldd", prefix / "bin/app")


@BOTH
def test_nvml_links_with_no_driver_and_loads_the_real_one(pinning, version):
    main = prints("(nvmlInit(), nvmlDeviceGetCount(&count), count)", "#include <nvml.h>\nunsigned count;")
    program = (
        pinned(pinning, version, 'deps = ["cuda:nvml"]').write({"src/main.cpp": main}).artifact("app", *SM80)
    )
    assert "stubs" not in output("readelf", "-d", program)
    driver = "int nvmlInit_v2() { return 0; } int nvmlDeviceGetCount_v2(int* n) { return !(*n = 3); }"
    output("cc", "-shared", "-xc", "-", "-o", pinning.scratch / "libnvidia-ml.so.1", input=driver)
    assert output(program, env={"LD_LIBRARY_PATH": str(pinning.scratch)}) == "3"


@pytest.mark.large
def test_nvshmem_joins_the_device_link(pinning):
    kernel = "#include <nvshmem.h>\n__global__ void k(int* out) { nvshmem_int_p(out, 1, nvshmem_my_pe()); }"
    main = prints("(nvshmem_info_get_version(&v, &w), v)", kernel + "\nint v, w;")
    program = (
        pinned(pinning, "13.0", 'deps = ["cuda:nvshmem"]').write({"src/main.cu": main}).artifact("app", *SM80)
    )
    assert int(output(program, env={})) > 0 and "sm_80" in device_code(program)


@pytest.mark.large
def test_static_cublas_is_in_the_program(pinning):
    program = calling(pinned(pinning, "12.8", 'deps = ["cuda:cublas_static"]'), "cublas").artifact(
        "app", *SM80
    )
    assert output(program, env={}) == "12" and "cublas" not in output("readelf", "-d", program)


def test_the_same_names_work_with_the_machines_own_toolkit(pinning):
    project = calling(
        pinning.write({"mcpy.toml": PACKAGE + '[build]\ndeps = ["cuda:nvjitlink"]'}), "nvjitlink"
    )
    core, library = (
        project.mcpy("toolkit", "path", spec).stdout.strip() for spec in ("cuda=13.0", "cuda:nvjitlink=13.0")
    )
    project.env["CUDA_PATH"] = str(project.scratch / "cuda")
    output("cp", "-r", core, project.env["CUDA_PATH"])
    assert "[toolkits]" in project.refused("tool-missing", *SM80)
    output("cp", "-rT", library, project.env["CUDA_PATH"])
    assert output(project.artifact("app", *SM80), env={}) == "13"


def test_a_host_that_is_too_new_is_refused_and_a_pinned_gcc_is_the_way_out(pinning):
    # A header and a wrapper stand in for glibc 2.41 and gcc 15.
    features = "#include_next <features.h>\n#undef __GLIBC_MINOR__\n#define __GLIBC_MINOR__ 41"
    project = pinned(pinning, "12.9").write({
        "new/features.h": features,
        "glibc": f'#!/bin/sh\nexec g++ -isystem {pinning.root}/new "$@"',
        "gcc15": '#!/bin/sh\nexec g++ -U__GNUC__ -D__GNUC__=15 -E "$@"',
        "src/main.cu": prints("std::stoi(std::to_string(__GNUC__))", "#include <string>\n" + KERNEL),
    })  # fmt: skip
    for wrapper, named in [("./glibc", "glibc 2.41"), ("./gcc15", "gcc 15")]:
        project.env["CXX"] = wrapper
        message = project.refused("cuda-host-compiler", *SM80)
        assert "CUDA 12.9" in message and named in message and "[toolkits]" in message
    project.json("plan", *SM80, "--toolkit", "cuda=13.0")
    project.edit("mcpy.toml", "[build]", 'gcc = "13"')
    assert output(project.artifact("app", *SM80), env={}) == "13"


@needs("clang++-19")
@pytest.mark.parametrize("rdc", ["false", "true"])
def test_clang_compiles_cuda(pinning, rdc):
    source = '#include <cuda_runtime.h>\n#if __CUDA_ARCH__ == 900\n#include "device.h"\n#endif\n' + KERNEL
    project = pinned(pinning, "12.9", f'cuda.compiler = "clang"\ncuda.rdc = {rdc}')
    project.write({"src/main.cu": prints("__clang_major__", source), "src/device.h": ""})
    project.env["CUDA_CLANG"] = "clang++-19"
    accel = ("--accel", "cuda+sm_80+sm_90")
    assert project.run(*accel) == "19"
    assert device_code(project.artifact("app", *accel)) == {"sm_80", "sm_90"}
    assert project.ran(*accel) == []
    assert "cuda src/main.cu" in project.write({"src/device.h": "// new"}).ran(*accel)
    assert "cuda=12.9" in project.refused("cuda-compiler", *accel, "--toolkit", "cuda=13.0")


@BOTH
def test_cuobjdump_is_installed_when_first_asked_for(pinning, version):
    archive = pinned(pinning, version).write({"src/k.cu": KERNEL}).artifact("app", *SM80)
    lock = (pinning.root / "mcpy.lock").read_text()
    shown = pinning.mcpy(
        "toolkit", "run", "--", "cuobjdump", "-sass", archive.name, cwd=archive.parent
    ).stdout
    assert "code for sm_80" in shown and "EXIT" in shown
    assert f"release {version}" in pinning.mcpy("toolkit", "run", "--", "nvcc", "--version").stdout
    assert Path(pinning.root / "mcpy.lock").read_text() == lock


@pytest.mark.large
@BOTH
@pytest.mark.parametrize("program", ["compute-sanitizer", "cuda-gdb", "ncu"])
def test_the_other_programs_start(pinning, version, program):
    assert "NVIDIA" in pinned(pinning, version).mcpy("toolkit", "run", "--", program, "--version").stdout

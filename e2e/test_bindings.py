"""`{ python = "NAME" }` is all that each binding library takes."""

import importlib.metadata
import sys

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80, device_code
from packages import MANIFEST, call, having, hook, metadata, module, pyproject, requirements, unpack


def depending(project, distribution, files, manifest=MANIFEST):
    return project.write(
        {"mcpy.toml": f'{manifest}[dependencies]\nit = {{ python = "{distribution}" }}', **files}
    )


def answer(project, code="print(_core.f())", *flags, python=sys.executable):
    built = project.artifact("fast._core", *flags)
    return call(project, python, "-c", f"import _core; {code}", cwd=built.parent).stdout.strip()


@pytest.mark.slow
def test_nanobind_brings_its_sources(project):
    source = '#include <nanobind/nanobind.h>\nNB_MODULE(_core, m) { m.def("f", [] { return 42; }); }'
    assert answer(depending(project, "nanobind", {"src/core.cpp": source})) == "42"
    project.edit("mcpy.toml", "python = true", 'python = "abi3"')
    if sys.version_info < (3, 12):
        assert "3.12" in project.refused("dependency-version")
    else:
        assert answer(project) == "42"


@pytest.mark.slow
def test_numpy_brings_its_headers_and_its_archives(project):
    headers = "#include <numpy/arrayobject.h>\n#include <numpy/halffloat.h>"
    source = module(
        "_import_array() + PyArray_Size(PyArray_Arange(0, 4, 1, NPY_INT)) + npy_float_to_half(1)", headers
    )
    assert answer(depending(project, "numpy", {"src/core.c": source})) == str(4 + 0x3C00)


@pytest.mark.slow
@pytest.mark.parametrize("language", ["c", "c++"])
def test_cython_is_run_again_when_what_it_read_changes(project, language):
    uses = "from libcpp.vector cimport vector\ncdef vector[int] unused\n" if language == "c++" else ""
    files = {"src/core.pyx": f'# distutils: language = {language}\n{uses}include "n.pxi"\ndef f(): return n'}
    assert answer(depending(project, "Cython", {**files, "src/n.pxi": "n = 1"})) == "1"
    assert project.ran() == []
    project.write({"src/n.pxi": "n = 2"})
    assert answer(project) == "2"


def test_without_the_dependency_a_pyx_file_is_no_packs(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.c": MAIN, "src/a.pyx": ""})
    assert "a.pyx" in project.warnings()["source-unconsumed"]


def test_a_module_must_have_a_name_that_python_can_import(project):
    project.write(
        {"mcpy.toml": MANIFEST + 'each = "src/*.c"\nsources = ["${each}"]', "src/a.c": module(name="a")}
    )
    assert "each.stem" in project.refused("manifest-invalid")
    project.edit("mcpy.toml", "fast._core", "fast.${each.stem}")
    assert project.artifact("fast.a").parent.name == "fast"


@pytest.mark.slow
def test_a_torch_for_another_major_cuda_is_refused(project):
    """Only the files that say what it is stand in for torch."""
    files = {
        "torch/include/torch/extension.h": "",
        "torch/version.py": "cuda: Optional[str] = '12.6'",
        "torch/share/cmake/Torch/TorchConfig.cmake": 'CXX_STANDARD 20 "-D_GLIBCXX_USE_CXX11_ABI=0"',
        "torch-2.5.0.dist-info/METADATA": "Name: torch\nVersion: 2.5.0",
    }
    files["torch-2.5.0.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files)
    project.write({f"../site/{name}": text for name, text in files.items()})
    project.env["PYTHONPATH"] = str(project.scratch / "site")
    depending(project, "torch", {"src/core.cpp": module(), "src/k.cu": KERNEL})
    said = project.refused("accel-mismatch", *SM80)
    assert "2.5.0, for CUDA 12.6" in said and "CUDA 13.0" in said
    project.edit("../site/torch/version.py", "12.6", "13.1")
    (host,), (device,) = (project.commands(label, *SM80) for label in ("cc src", "cuda src"))
    assert all(
        flag in str(each) for flag in ("-std=c++20", "-D_GLIBCXX_USE_CXX11_ABI=0") for each in (host, device)
    )
    assert "--expt-relaxed-constexpr" in str(device)
    project.edit(
        "../site/torch/share/cmake/Torch/TorchConfig.cmake", "CXX_STANDARD 20", "INTERFACE cxx_std_20"
    )
    assert "-std=c++20" in project.commands("cc src", *SM80)[0]


@pytest.mark.slow
def test_tvm_ffi_needs_no_further_key(project):
    source = "#include <tvm/ffi/function.h>\nint twice(int n) { return 2 * n; }\n"
    source += "TVM_FFI_DLL_EXPORT_TYPED_FUNC(twice, twice);"
    manifest = PACKAGE + '[targets.ops]\nkind = "module"\n'
    depending(project, "apache-tvm-ffi", {"src/core.cpp": source, "fast/__init__.py": ""}, manifest)
    project.write({"pyproject.toml": pyproject('[tool.mcpy]\ninclude."fast/ops.so" = "${target.ops}"')})
    wheel, _ = hook(project, "wheel")
    assert "-py3-none-manylinux" in wheel.name
    version = importlib.metadata.version("apache-tvm-ffi")
    assert requirements(metadata(wheel)) == [f"apache-tvm-ffi=={version.rpartition('.')[0]}.*,>={version}"]
    code = "import tvm_ffi; print(tvm_ffi.load_module('fast/ops.so').twice(21))"
    assert (
        call(project, sys.executable, "-c", code, cwd=unpack(wheel, project.scratch / "site")).stdout
        == "42\n"
    )


@pytest.mark.large
def test_torch_on_the_cpu_and_with_a_kernel(project, card):
    python = having(project, "torch")
    depending(project, "torch", {
        "src/core.cpp": """
            #include <torch/extension.h>
            void add_one(at::Tensor x);
            PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
                m.def("f", [](at::Tensor x) { x.is_cuda() ? add_one(x) : void(x += 1); return x; });
            }
        """,
        "src/k.cu": """
            #include <ATen/cuda/CUDAContext.h>
            #include <ATen/core/Tensor.h>
            __global__ void kernel(float* x) { x[threadIdx.x] += 1; }
            void add_one(at::Tensor x) {
                kernel<<<1, x.numel(), 0, at::cuda::getCurrentCUDAStream()>>>(x.data_ptr<float>());
            }
        """,
    })  # fmt: skip
    built, device = project.artifact("fast._core", *card.accel), "cuda" if card.present else "cpu"
    code = f"import torch, _core; print(_core.f(torch.ones(2, device='{device}')).tolist())"
    assert call(project, python, "-c", code, cwd=built.parent).stdout.strip() == "[2.0, 2.0]"
    assert device_code(built) == {card.arch}


@pytest.mark.large
def test_jax_calls_a_handler(project):
    python = having(project, "jax", "jaxlib")
    source = """
        #include <xla/ffi/api/ffi.h>
        namespace ffi = xla::ffi;
        static ffi::Error answer(ffi::ResultBuffer<ffi::F32> out) { *out->typed_data() = 42; return {}; }
        XLA_FFI_DEFINE_HANDLER_SYMBOL(Answer, answer, ffi::Ffi::Bind().Ret<ffi::Buffer<ffi::F32>>());
    """
    depending(project, "jaxlib", {"src/core.cpp": source}, PACKAGE + '[targets.ops]\nkind = "module"\n')
    code = f"""if 1:
        import ctypes, jax
        library = ctypes.CDLL("{project.artifact("ops")}")
        jax.ffi.register_ffi_target("answer", jax.ffi.pycapsule(library.Answer))
        print(jax.ffi.ffi_call("answer", jax.ShapeDtypeStruct((), "float32"))())
    """
    assert call(project, python, "-c", code, env={"JAX_PLATFORMS": "cpu"}).stdout.strip() == "42.0"

"""A Python module's symbols are checked: all are defined, and none is outside a stable ABI that it claims."""

import sys
import sysconfig
from pathlib import Path

import pytest
from harness import output
from packages import (
    FAST,
    MANIFEST,
    distribution,
    hook,
    metadata,
    module,
    pyproject,
    requirements,
    stand_in_torch,
)

ABI3 = MANIFEST.replace("true", '"abi3"')


def imports(built):
    return output(sys.executable, "-c", "import _core; print(_core.f())", cwd=built.parent)


def test_an_undefined_symbol_fails_the_build_by_its_readable_name(project):
    source = module("ops::launch(1)", "namespace ops { int launch(int); }")
    project.write({"mcpy.toml": MANIFEST, "src/core.cpp": source})
    for _ in range(2):
        assert "ops::launch(int)" in project.refused("build-failed")
    project.write({"src/k.cpp": "namespace ops { int launch(int n) { return n + 1; } }"})
    assert imports(project.artifact("fast._core")) == "2"


@pytest.mark.slow
@pytest.mark.parametrize(
    "expression,declaration,name",
    [
        ("PyNo_Such()", "int PyNo_Such(void);", "PyNo_Such"),
        ("variable", "extern int variable;", "variable"),
        ("each_thread", "extern __thread int each_thread;", "each_thread"),
    ],
)
def test_each_kind_of_symbol_counts(project, expression, declaration, name):
    project.write({"mcpy.toml": MANIFEST, "src/core.c": module(expression, declaration)})
    assert f"    {name}\n" in project.refused("build-failed").replace("  help", "\n")


@pytest.mark.slow
def test_so_does_a_symbol_of_a_shared_library_that_the_module_loads(project):
    shared = 'sources = ["core.c"]\ndeps = ["k"]\n[targets.k]\nkind = "shared"\nsources = ["k.c"]'
    project.write({"mcpy.toml": MANIFEST + shared, "core.c": module("k()", "int k(void);")})
    project.write({"k.c": "int lost(void); int k(void) { return lost(); }"})
    assert "libk.so cannot be loaded" in project.refused("build-failed")
    project.write({"mcpy.toml": MANIFEST + shared + '\nldflags = ["-Wl,-z,undefs"]'}).build()
    project.write({"mcpy.toml": MANIFEST + shared})
    project.write({"core.c": module("k()", "int k(void); int lost(void) { return 4; }")})
    assert imports(project.artifact("fast._core")) == "4"


@pytest.mark.slow
def test_what_the_loader_does_find_is_no_error(project):
    """These come from Python's own libm, from a library's library, and from nowhere, being weak."""
    libraries = {"dep/lib/libinner.so": "int inner(void) { return 5; }", "dep/lib/libouter.so": "int outer;"}
    distribution(site := project.scratch / "site", "dep", "1", {}, libraries)
    relink = ["-shared", "-Wl,--no-as-needed", "-L.", "-linner", "-Wl,-rpath,$ORIGIN", "-o", "libouter.so"]
    output("cc", "-xc", "-", *relink, input="int outer;", cwd=site / "dep/lib")
    declarations = "volatile double zero; int inner(void); extern int outer, weak __attribute__((weak));"
    manifest = MANIFEST + '[dependencies]\ndep = { python = "dep", libs = ["outer"] }'
    project.write(
        {"mcpy.toml": manifest, "src/core.c": module("cos(zero) + inner() + outer + !&weak", declarations)}
    )
    project.env["PYTHONPATH"] = str(site)
    assert imports(project.artifact("fast._core")) == "7"


@pytest.mark.slow
def test_the_linkers_flag_allows_undefined_symbols(project):
    manifest = MANIFEST + 'ldflags = ["-Wl,-z,undefs"]'
    project.write({"mcpy.toml": manifest, "src/core.c": module("later()", "int later(void);")})
    assert "U later" in output("nm", "-D", project.artifact("fast._core"))


@pytest.mark.slow
def test_a_symbol_outside_pythons_stable_abi_fails_the_build(project):
    source = module("PyCode_Addr2Line(0, 0)", "int PyCode_Addr2Line(void*, int);")
    said = project.write({"mcpy.toml": ABI3, "src/core.c": source}).refused("build-failed")
    assert "stable ABI of Python 3.10" in said and "PyCode_Addr2Line" in said
    # This one joined the stable ABI in 3.11.
    project.write({"src/core.c": module("(PyBuffer_Release(0), 1)", "void PyBuffer_Release();")})
    assert "PyBuffer_Release" in project.refused("build-failed")
    if sys.version_info >= (3, 11):
        project.write({"mcpy.toml": ABI3 + 'defines = ["Py_LIMITED_API=0x030B0000"]'}).build()


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting,first_line",
    [
        ('cflags = ["-DPy_LIMITED_API=0x030B0000"]', ""),
        ('cflags = ["-UPy_LIMITED_API"]', ""),
        ("", "#define Py_LIMITED_API 0x030B0000"),
    ],
)
def test_no_flag_or_source_raises_the_floor_behind_the_tag(project, setting, first_line):
    project.write({"mcpy.toml": ABI3 + setting, "src/core.c": f"{first_line}\n{module('1')}"})
    assert "must run on Python 3.10" in project.refused("build-failed")
    pedantic = 'cflags = ["-pedantic", "-Werror=pedantic"]'
    project.write({"mcpy.toml": ABI3 + pedantic, "src/core.c": module("1")}).build()
    project.write({"mcpy.toml": ABI3, "src/core.c": f"#define Py_LIMITED_API 0x03090000\n{module('1')}"})
    assert imports(project.artifact("fast._core")) == "1"


@pytest.mark.slow
def test_nor_does_a_source_that_names_pythons_directory(project):
    include = Path(sysconfig.get_path("include"))
    source = module("1").replace("<Python.h>", f"<{include.name}/Python.h>")
    manifest = ABI3 + f'cflags = ["-idirafter{include.parent}"]'
    project.write({"mcpy.toml": manifest, "src/core.c": f"#undef Py_LIMITED_API\n{source}"})
    assert "must run on Python 3.10" in project.refused("build-failed")
    assert imports(project.write({"src/core.c": source}).artifact("fast._core")) == "1"


@pytest.mark.slow
def test_nor_does_a_library_of_the_module(project):
    library = """
        deps = ["inner"]
        [targets.inner]
        kind = "lib"
        sources = ["inner.c"]
        deps = ["numpy"]
        defines = ["Py_LIMITED_API=0x030B0000"]
        [dependencies]
        numpy = { python = "numpy" }
    """
    project.write({"mcpy.toml": ABI3 + library, "src/core.c": module("1"), "inner.c": "#include <Python.h>"})
    assert "must run on Python 3.10" in project.refused("build-failed")
    project.edit("mcpy.toml", "030B", "030A")
    assert imports(project.artifact("fast._core")) == "1"


@pytest.mark.slow
def test_a_library_that_cmake_builds_must_keep_to_the_abi_too(project):
    lists = "cmake_minimum_required(VERSION 3.20)\nproject(k C)\nadd_library(k k.c)\n"
    lists += f"target_include_directories(k PRIVATE {sysconfig.get_path('include')})"
    dependency = '[dependencies.k]\npath = "k"\nbuild = "cmake"\ntargets = ["k"]\n'
    files = {"k/CMakeLists.txt": lists, "k/k.c": "int k(void) { return 3; }"}
    project.write({**files, "mcpy.toml": ABI3 + dependency, "src/core.c": module("k()", "int k(void);")})
    assert imports(project.artifact("fast._core")) == "3"
    project.edit("k/k.c", "int k", "#include <Python.h>\nint k")
    said = project.refused("build-failed")
    assert "k compiles k.c.o for one Python" in said
    cure = said[said.index("defines = ") : said.index("]", said.index("defines = ")) + 1]
    project.write({"mcpy.toml": ABI3 + dependency + cure.replace("030A", "030B")}).refused("build-failed")
    assert imports(project.write({"mcpy.toml": ABI3 + dependency + cure}).artifact("fast._core")) == "3"


@pytest.mark.slow
@pytest.mark.parametrize("way", ["target", "file"])
def test_another_file_that_calls_python_ties_the_wheel_to_this_one(project, way):
    helper = '[targets.helper]\nkind = "module"\nsources = ["helper.c"]\nldflags = ["-Wl,-z,undefs"]'
    included = {"target": "${target.helper}", "file": "helper.so"}[way]
    project.write({
        **FAST,
        "mcpy.toml": f'{ABI3}sources = ["src/core.c"]\n{helper}',
        "pyproject.toml": pyproject(f'[tool.mcpy]\ninclude."fast/helper.so" = "{included}"'),
    })  # fmt: skip
    this = f"cp3{sys.version_info.minor}"
    for function, tag in {"PyList_Size": f"{this}-{this}", "rand": "cp310-abi3"}.items():
        project.write({"helper.c": f"int {function}(void);\nint f(void) {{ return {function}(); }}"})
        output("cc", "-shared", "-fPIC", "helper.c", "-o", "helper.so", cwd=project.root)
        assert f"-{tag}-" in hook(project, "wheel")[0].name


@pytest.mark.slow
def test_so_does_a_library_from_the_store(project):
    library = project.scratch / "home/packages/k/lib/libk.so"
    library.parent.mkdir(parents=True)
    project.write({"k.c": "int PyCode_Addr2Line(void);\nint k(void) { return PyCode_Addr2Line(); }"})
    output("cc", "-shared", "-fPIC", "-Wl,-soname,libk.so", "k.c", "-o", library, cwd=project.root)
    manifest = f'{ABI3}[dependencies]\nk = {{ prebuilt = "{library.parents[1]}" }}'
    project.write({**FAST, "mcpy.toml": manifest, "src/core.c": module("k()", "int k(void);")})
    assert "-abi3-" not in hook(project, "wheel")[0].name


@pytest.mark.slow
def test_torchs_stable_abi_is_checked_and_widens_the_requirement(project):
    stand_in_torch(site := project.scratch / "site", "2.13.1")
    project.env["PYTHONPATH"] = str(site)
    torch = '[dependencies]\ntorch = { python = "torch" }\n'
    source = module("aoti_torch_old()", "#include <torch/csrc/stable/c/shim.h>")
    project.write({**FAST, "mcpy.toml": ABI3 + torch, "src/core.c": source})
    assert requirements(metadata(hook(project, "wheel")[0])) == ["torch==2.13.*,>=2.13.1"]

    project.write({"mcpy.toml": ABI3 + torch + '[build]\nbindings.torch_abi = "2.10"'})
    wheel, _ = hook(project, "wheel", {"local-version": "auto"})
    assert requirements(metadata(wheel)) == ["torch>=2.10"] and "1.0+cpu-cp310-abi3-" in wheel.name

    more = 'namespace at { int unstable(); }\nextern "C" int torch_new();\n'
    more += "int use() { return at::unstable() + torch_new(); }"
    said = project.write({"src/more.cpp": more}).refused("build-failed")
    assert "stable ABI of torch 2.10" in said and "at::unstable()" in said and "torch_new" in said
    project.edit("mcpy.toml", '"2.10"', '"2.12"')
    assert "    torch_new" not in project.refused("build-failed")
    project.edit("mcpy.toml", '"2.12"', '"2.14"')
    assert "2.13.1" in project.refused("dependency-version")
    project.edit("mcpy.toml", '"2.14"', '"2.8"')
    assert "2.9" in project.refused("manifest-invalid")


@pytest.mark.slow
def test_a_modules_libraries_keep_to_its_stable_abi(project):
    """The macro would leave no symbol behind, and the layout that it knows changes with Python."""
    library = 'sources = ["core.c"]\ndeps = ["k"]\n[targets.k]\nkind = "lib"\nsources = ["k.c"]\n'
    library += '[dependencies]\nheaders = { python = "pybind11" }'
    project.write({"mcpy.toml": MANIFEST + library, "core.c": module("k(self)", "int k(void*);")})
    project.write({"k.c": "#include <Python.h>\nint k(PyASCIIObject* text) { return text->length; }"}).build()
    assert "PyASCIIObject" in project.write({"mcpy.toml": ABI3 + library}).refused("build-failed")


@pytest.mark.slow
def test_a_prebuilt_library_is_checked_too(project):
    manifest = ABI3 + '[dependencies]\nk = { prebuilt = "../site/k" }'
    project.write({"mcpy.toml": manifest, "src/core.c": module("k()", "int k(void);")})
    for name, said in [("lost", "cannot be loaded"), ("PyCode_Addr2Line", "stable ABI")]:
        code = f"int {name}(); int k(void) {{ return {name}(); }}"
        distribution(project.scratch / "site", "k", "1", {}, {"k/lib/libk.so": code})
        assert all(text in project.refused("build-failed") for text in ("libk.so", name, said))

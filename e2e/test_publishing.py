"""A wheel imports wherever its metadata lets it be installed, and a matrix of wheels is cheap."""

import os
import re
import sys

import pytest
from harness import KERNEL, output
from packages import (
    FAST,
    MANIFEST,
    TOOLS,
    Environment,
    call,
    distribution,
    hook,
    metadata,
    module,
    names,
    pyproject,
    requirements,
    stand_in_torch,
    unpack,
)

TORCH = '[dependencies]\ntorch = { python = "torch" }\n'
SHARED = 'sources = ["src/core.c"]\ndeps = ["k"]\n[targets.k]\nkind = "shared"\nsources = ["k.c"]\n'
CALLS_K = {**FAST, "mcpy.toml": MANIFEST + SHARED, "src/core.c": module("k()", "int k(void);")}
SM80 = {"accel": "cuda+sm_80"}


def foretold(project, settings=None):
    return (hook(project, "prepare_metadata_for_build_wheel", settings)[0] / "METADATA").read_text()


@pytest.mark.slow
def test_the_metadata_is_as_narrow_as_the_link_and_needs_no_compile(project):
    stand_in_torch(site := project.scratch / "site", "2.13.1+cu130", cuda="13.0")
    project.env["PYTHONPATH"] = str(site)
    source = module("aoti_torch_old()", "int aoti_torch_old(void);")
    project.write({**FAST, "mcpy.toml": MANIFEST + TORCH, "src/core.c": source, "src/k.cu": KERNEL})
    project.write({"pyproject.toml": pyproject('dependencies = ["Torch>=2", "numpy"]')})
    settings = {**SM80, "local-version": "auto"}
    early = foretold(project, settings)
    assert project.objects() == [] and "Version: 1.0+cu130torch2.13" in early
    assert requirements(early) == ["Torch==2.13.*,>=2,>=2.13.1", "cuda-toolkit[cudart]<14,>=13.0", "numpy"]
    assert metadata(hook(project, "wheel", settings)[0]) == early

    project.write({"pyproject.toml": pyproject("""dependencies = ["torch; python_version < '3'"]""")})
    assert "torch==2.13.*,>=2.13.1" in requirements(foretold(project, SM80))
    project.write({"pyproject.toml": pyproject('dependencies = ["torch<2.10"]')})
    assert "excludes" in hook(project, "wheel", SM80, status=1)[1]


@pytest.mark.slow
def test_the_metadata_is_built_if_another_tool_makes_a_library(project):
    """Only the built library shows that it loads a distribution's."""
    distribution(
        site := project.scratch / "site",
        "dep",
        "3.1",
        {},
        {"dep/lib/libdep.so": "int dep(void) { return 1; }"},
    )
    project.env["PYTHONPATH"] = str(site)
    more = '[dependencies]\nk = { path = "k", build = "cmake", targets = ["k"] }\n'
    more += 'dep = { python = "dep", libs = [] }'
    project.write({
        **CALLS_K,
        "mcpy.toml": MANIFEST + more,
        "k/k.c": "int dep(void); int k(void) { return dep(); }",
        "k/CMakeLists.txt": f"""
            cmake_minimum_required(VERSION 3.20)
            project(k C)
            add_library(k SHARED k.c)
            target_link_libraries(k PRIVATE {site}/dep/lib/libdep.so)
        """,
    })  # fmt: skip
    assert requirements(foretold(project)) == ["dep==3.1.*,>=3.1"]


@pytest.mark.slow
def test_two_wheels_each_call_their_own_library_of_one_name(project):
    for number, name in enumerate(["fast", "other"]):
        project.root = project.scratch / name
        project.write(
            {path.replace("fast", name): text.replace("fast", name) for path, text in CALLS_K.items()}
        )
        project.write({"k.c": f"int k(void) {{ return {number}; }}"})
        site = unpack(hook(project, "wheel")[0], project.scratch / "site")
    assert output(sys.executable, "-c", "import fast, other; print(fast.f(), other.f())", cwd=site) == "0 1"


@pytest.mark.slow
def test_a_library_that_is_opened_by_name_keeps_that_name(project):
    code = "import ctypes\nfrom ._core import f\nk = ctypes.CDLL(__path__[0] + '/libk.so').k"
    project.write(
        {**CALLS_K, "k.c": "int k(void) { static int n; return ++n; }", "python/fast/__init__.py": code}
    )
    wheel, said = hook(project, "wheel")
    assert "libk.so keeps its name" in said
    site = unpack(wheel, project.scratch / "site")
    assert output(sys.executable, "-c", "import fast; print(fast.f(), fast.k())", cwd=site) == "1 2"


@pytest.mark.slow
def test_a_kernel_is_compiled_once_for_all_pythons(project, this_mcpy, nvcc, other_python):
    """Each environment has its own mcpy, and its own torch, whose headers the kernel reads."""
    kernel = "#include <torch/extension.h>\n__global__ void k(int* out) { *out = TORCH_ANSWER; }"
    project.write({**FAST, "mcpy.toml": MANIFEST + TORCH, "src/k.cu": kernel})
    project.env["CUDACXX"] = nvcc

    def build(name, answer=42, python=None):
        environment = Environment(project, name=name, python=python)
        environment.uv("pip", "install", this_mcpy)
        stand_in_torch(environment.site, cuda="13.0")
        (environment.site / "torch/include/torch/extension.h").write_text(f"#define TORCH_ANSWER {answer}")
        wheel, _ = hook(project, "wheel", SM80, python=environment.python)
        return wheel.read_bytes(), next(project.root.glob("target/*-wheel-*/**/k.cu.o")).stat().st_mtime_ns

    first = build("one")
    assert build("two") == first
    other = build("other", python=other_python)
    assert other[0] != first[0] and other[1] == first[1]
    changed = build("three", answer=43)
    assert changed[0] != first[0]
    assert len(list(project.scratch.glob("home/headers/*/include"))) == 2
    project.mcpy("toolkit", "gc", "--days", "0")
    assert list(project.scratch.glob("home/headers/*")) == []


@pytest.mark.slow
def test_headers_that_reach_out_of_their_directory_are_used_in_place(project):
    files = {"dep/include/dep.h": '#include "../n.h"', "dep/n.h": "#define N 3"}
    distribution(site := project.scratch / "site", "dep", "1", files)
    manifest = MANIFEST + '[dependencies]\ndep = { python = "dep" }'
    project.write({**FAST, "mcpy.toml": manifest, "src/core.c": module("N", "#include <dep.h>")})
    wheel, _ = hook(project, "wheel", env={"PYTHONPATH": str(site)})
    assert output(sys.executable, "-c", "import fast; print(fast.f())", cwd=unpack(wheel, site)) == "3"


@pytest.mark.slow
@pytest.mark.parametrize("runtime,excluded", [("static", []), ("shared", ["--exclude", "libcudart*"])])
def test_auditwheel_repairs_a_wheel_with_kernels_and_a_library(project, runtime, excluded):
    manifest = MANIFEST + SHARED.replace('"k.c"', '"k.c", "k.cu"') + f'cuda.runtime = "{runtime}"'
    project.write({**CALLS_K, "mcpy.toml": manifest, "k.c": "int k(void) { return 1; }", "k.cu": KERNEL})
    wheel, said = hook(project, "wheel", SM80, env={"CIBUILDWHEEL": "1"})
    assert ("--exclude 'libcudart.so.13'" in said) == bool(excluded)
    path = {"PATH": f"{TOOLS}:{project.env['PATH']}"}
    call(project, TOOLS / "auditwheel", "repair", *excluded, "-w", "repaired", wheel, env=path)
    (repaired,) = project.root.glob("repaired/*.whl")
    assert [name for name in names(repaired) if not name.endswith("/")] == names(wheel)


@pytest.mark.slow
def test_max_jobs_reaches_ninja(project):
    """The compiler notes the command line of its ninja, which it looks for only below this process."""
    noting = f"""
        #!/bin/sh
        process=$PPID
        while [ "$process" -gt 1 ] && [ "$process" != {os.getpid()} ]; do
            grep -qx ninja /proc/$process/comm && tr '\\0' ' ' < /proc/$process/cmdline >> "$0.ninja"
            process=$(sed -n 's/^PPid:\\s*//p' /proc/$process/status)
        done
        exec cc "$@"
    """
    project.write({**FAST, "../cc": noting}).env["CC"] = str(project.scratch / "cc")
    hook(project, "wheel", env={"MAX_JOBS": "7"})
    assert " -j 7 " in (project.scratch / "cc.ninja").read_text()
    assert "MAX_JOBS" in hook(project, "wheel", status=1, env={"MAX_JOBS": "all"})[1]


def test_a_build_program_that_would_pass_for_the_frontend_is_a_warning(project):
    project.write({**FAST, "build.py": "def build(ctx): pass\n"})
    warning = project.warnings(verb="plan")["build-warning"]
    project.write({"build.py": "def build(ctx): pass\n" + re.search("if __name__.*", warning)[0]})
    assert project.warnings(verb="plan") == {}
    assert "pyproject-build" in call(project, sys.executable, "-m", "build", status=1).stderr


@pytest.mark.slow
def test_two_different_libraries_of_one_name_are_refused(project):
    for name in "ab":
        distribution(project.root, name, "1", {}, {f"{name}/lib/libu.so": f"int only_in_{name}, u;"})
        linking = ["-Wl,--no-as-needed", "-L.", "-lu", "-Wl,-rpath,$ORIGIN", "-o", f"lib{name}.so"]
        output("cc", "-shared", "-xc", "-", *linking, input=f"int {name};", cwd=project.root / name / "lib")
    both = "".join(f'{name} = {{ prebuilt = "{name}", libs = ["{name}"] }}\n' for name in "ab")
    project.write({**FAST, "mcpy.toml": f"{MANIFEST}[dependencies]\n{both}"})
    project.write({"src/core.c": module("a + b", "extern int a, b;")})
    assert "two different libraries named libu.so" in hook(project, "wheel", status=1)[1]


def test_a_version_file_gives_its_whole_version_or_none(project):
    settings = pyproject('[tool.mcpy]\nversion = { file = "v.py" }', version='dynamic = ["version"]')
    project.write(
        {**FAST, "pyproject.toml": settings, "v.py": 'VERSION = "1.2"\n__version__ = "1.2.3"  # Ours.'}
    )
    assert hook(project, "sdist")[0].name == "fast-1.2.3.tar.gz"
    for text in ('"1.2" + ".dev0"', 'BASE + "1"'):
        assert (
            "one plain string" in hook(project.write({"v.py": f"__version__ = {text}"}), "sdist", status=1)[1]
        )

"""What mcpy builds, used by people who have never heard of it."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest
from harness import KERNEL, PACKAGE, SM80, device_code, needs, output, prints
from test_device_links import Launches, as_targets

CMAKE = str(Path(sys.executable).with_name("cmake"))


def installed_and_moved(project, *flags):
    project.env["DESTDIR"] = str(project.scratch / "stage")
    answer = project.json("install", "--prefix", "/opt/app", *flags)
    project.mcpy("clean")
    return Path(shutil.move(project.scratch / "stage/opt/app", project.scratch / "moved here")), answer


def through_cmake(project, prefix, find, targets, main):
    lists = f"cmake_minimum_required(VERSION 3.20)\nproject(user CXX)\nfind_package({find} REQUIRED)\n"
    lists += f"add_executable(user main.cpp)\ntarget_link_libraries(user {targets})"
    project.write({"../user/CMakeLists.txt": lists, "../user/main.cpp": main})
    build = project.scratch / "user/build"
    output(CMAKE, "-S", build.parent, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    output(CMAKE, "--build", build)
    return build / "user"


@needs("pkg-config")
def test_an_install_works_after_it_is_moved(project):
    main = prints("outer() + sizeof(TEXT)", '#include "app/outer.h"\n#include "made.h"')
    project.write({
        "mcpy.toml": """
            [package]
            name = "app"
            version = "1.4"
            [dependencies]
            base = { path = "base" }
            [targets.inner]
            kind = "shared"
            soversion = 3
            sources = ["inner.cpp"]
            [targets.outer]
            kind = "lib"
            sources = ["outer.cpp"]
            deps = ["inner", "base"]
            public.defines = ['TEXT="a b"']
            [targets.app]
            kind = "bin"
            sources = ["main.cpp"]
            data = ["assets/**"]
        """,
        "build.py": "def build(ctx):\n    ctx.write('made.h', '')",
        "base/mcpy.toml": '[package]\nname = "base"',
        "base/src/base.cpp": "int base() { return 100; }",
        "include/app/outer.h": "int outer();",
        "inner.cpp": "int inner() { return 10; }",
        "outer.cpp": "int base(), inner();\nint outer() { return base() + inner(); }",
        "main.cpp": main.replace('sizeof(TEXT)', "int(sizeof(TEXT))"),
        "assets/deep/a.txt": "data",
    })  # fmt: skip
    main = (project.root / "main.cpp").read_text()
    prefix, answer = installed_and_moved(project)
    assert output(prefix / "bin/app", env={}) == "114" and answer["missing"] == []
    assert (prefix / "bin/deep/a.txt").read_text() == "data"
    assert "[libinner.so.3]" in output("readelf", "-d", prefix / "bin/app")
    assert output(through_cmake(project, prefix, "app 1.2", "app::outer", main), env={}) == "114"
    with pytest.raises(Exception, match="non-zero"):
        through_cmake(project, prefix, "app 2", "app::outer", main)
    prefix = prefix.rename(project.scratch / "plain")
    flags = output(
        "pkg-config", "--cflags", "--libs", "app", env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    )
    output("g++", project.root / "main.cpp", *shlex.split(flags), "-o", project.scratch / "by-pc")
    assert output(project.scratch / "by-pc", env={}) == "114"


@pytest.mark.slow
def test_plain_cmake_links_installed_libraries_with_relocatable_device_code(project, card):
    prefix, _ = installed_and_moved(as_targets(project), *card.accel)
    launches, main = Launches(project, card), (project.root / "src/main.cpp").read_text()
    user = through_cmake(project, prefix, "app", " ".join(["app::left app::right", *launches.flags]), main)
    assert device_code(user) == {card.arch}
    launches.check(user, left=1, right=1)


def test_bundle_copies_the_toolkits_libraries_and_missing_ones_are_reported(project, machine):
    manifest = '[build]\ncuda.runtime = "shared"\ndeps = ["cuda:driver"]\nldflags = ["-Wl,--no-as-needed"]'
    project.write({"mcpy.toml": PACKAGE + manifest, "src/main.cu": KERNEL + "int main() {}"})
    prefix, answer = installed_and_moved(project, *SM80, "--bundle")
    (runtime,) = prefix.glob("lib/libcudart.so*")
    assert f"/bin/../lib/{runtime.name}" in output("ldd", prefix / "bin/app")
    assert answer["missing"] == ([] if machine["devices"] else ["app needs libcuda.so.1"])


EXTENSION = """
    #include <Python.h>
    int helper();
    static PyObject* answer(PyObject*, PyObject*) { return PyLong_FromLong(helper() + DEVICE); }
    static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS, ""}, {}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_core", "", -1, methods};
    PyMODINIT_FUNC PyInit__core() { return PyModule_Create(&module); }
"""


@pytest.mark.slow
def test_a_python_extension_imports_and_installs_with_pip(project):
    project.write({
        "pyproject.toml": '[build-system]\nrequires = ["mcpy-build"]\nbuild-backend = "mcpy.backend"',
        "mcpy.toml": """
            [package]
            name = "fast"
            version = "0.3"
            [targets.helper]
            kind = "shared"
            sources = ["helper.cpp", { glob = "k.cu", accel = "cuda" }]
            [targets."fast._core"]
            kind = "module"
            python = true
            sources = ["core.cpp"]
            deps = ["helper"]
            defines = [
                { value = "DEVICE=2", when = 'accelerator = "cuda"' },
                { value = "DEVICE=0", when = 'accelerator = "none"' },
            ]
        """,
        "core.cpp": EXTENSION,
        "helper.cpp": "int helper() { return 40; }",
        "k.cu": KERNEL,
        "python/fast/__init__.py": "from ._core import answer",
    })  # fmt: skip
    built = project.artifact("fast._core")
    assert output(sys.executable, "-c", "import _core; print(_core.answer())", cwd=built.parent) == "40"

    site, sdists = project.scratch / "site", project.scratch
    name = output(
        sys.executable, "-c", f"import mcpy.backend as b; print(b.build_sdist('{sdists}'))", cwd=project.root
    )
    pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-cache-dir", "--target", site]
    output(*pip, "--config-settings=accel=cuda+sm_80", sdists / name, env=project.env)
    assert output(sys.executable, "-c", "import fast; print(fast.answer())", cwd=site) == "42"
    (helper,) = site.rglob("libhelper-*.so")
    assert device_code(helper) == {"sm_80"} and (site / "fast-0.3.dist-info").is_dir()

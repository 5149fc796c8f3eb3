"""Wheels and sdists: what they hold, and that they work once the build's tree and environment are gone."""

import re
import shutil
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest
from harness import KERNEL, PACKAGE, device_code, output
from packages import (
    FAST,
    MANIFEST,
    TOOLS,
    Environment,
    call,
    hook,
    metadata,
    module,
    names,
    pyproject,
    unpack,
)

CORE = "fast/_core" + sysconfig.get_config_var("EXT_SUFFIX")
ASK = "import fast; print(fast.f())"
GIT = ("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid")


def wheel_of(project, settings=None):
    return hook(project, "wheel", settings)[0]


def in_sdist(project):
    with tarfile.open(hook(project, "sdist")[0]) as archive:
        return sorted(name.partition("/")[2] for name in archive.getnames())


def imported_alone(project, wheel, code=ASK):
    """Unpacked into `site`, with the project gone."""
    site = unpack(wheel, project.scratch / "site")
    shutil.rmtree(project.root)
    return output(sys.executable, "-S", "-c", code, cwd=site, env={})


def describing(*more, **options):
    return {"pyproject.toml": pyproject(*more, **options)}


def unmarked(name):
    """A library's name without the part that makes it unique."""
    return re.sub(r"-[0-9a-f]{8}(?=\.so)", "", name)


def run_path(path):
    return re.findall(r"path: \[(.*)\]", output("readelf", "-d", path))


def test_two_frontends_publish_the_same_bytes_for_any_linux(pinning, this_mcpy):
    """Each builds an sdist and then its wheel, in isolation, in directories with random names."""
    project = pinning.write({
        **{name: text for name, text in FAST.items() if name != "src/core.c"},
        "mcpy.toml": MANIFEST + '[toolkits]\ngcc = "15"\n[dependencies]\npybind11 = { python = "pybind11" }',
        "pyproject.toml": pyproject('readme = "README.md"\nlicense = "MIT"', [this_mcpy, "pybind11"]),
        "README.md": "# Fast",
        "LICENSE": "Some terms.",
        "src/k.cu": """
            #include <cassert>
            namespace { __global__ void k(int n) { assert(n); } }
            void go() { k<<<1, 1>>>(1); }
        """,
        "src/core.cpp": """
            #undef NDEBUG
            #include <pybind11/pybind11.h>
            #include <filesystem>
            #include <sstream>
            PYBIND11_MODULE(_core, m) {
                using std::filesystem::path;
                m.def("f", [] { return (std::ostringstream() << path("a/b").stem() << 4.2).str(); });
                m.def("g", [] { throw std::invalid_argument("thrown"); });
            }
        """,
    })  # fmt: skip
    accel = "-Caccel=cuda+sm_80"
    call(project, sys.executable, "-m", "build", "--outdir", project.scratch / "one", accel)
    # The store's place must not count either.
    (project.scratch / "other-store").symlink_to(project.env["MCPY_HOME"])
    other = {"MCPY_HOME": str(project.scratch / "other-store")}
    call(project, TOOLS / "uv", "build", "--python", sys.executable, "-o", "../second", accel, env=other)
    made = [sorted((project.scratch / name).glob("fast*")) for name in ("one", "second")]
    assert [path.read_bytes() for path in made[0]] == [path.read_bytes() for path in made[1]]
    wheel, sdist = made[0]
    call(project, TOOLS / "twine", "check", "--strict", wheel, sdist)
    assert wheel.name.endswith("-manylinux_2_28_x86_64.whl")
    judged = re.search(
        r'tag:\s+"manylinux_2_(\d+)', call(project, TOOLS / "auditwheel", "show", wheel).stdout
    )
    assert int(judged[1]) <= 28

    code = "import ctypes; ctypes.CDLL('libstdc++.so.6', ctypes.RTLD_GLOBAL)\n" + ASK
    assert (
        imported_alone(project, wheel, code + "\ntry: fast._core.g()\nexcept ValueError as e: print(e)")
        == '"b"4.2\nthrown'
    )
    core = project.scratch / "site" / CORE
    assert device_code(core) == {"sm_80"} and run_path(core) == []
    for place in (project.env["MCPY_HOME"], "build-env-", "/tmp/", sys.prefix):
        assert place.encode() not in core.read_bytes()
    assert b"include/pybind11/" in core.read_bytes()
    assert (project.scratch / "site/fast-1.0.dist-info/licenses/LICENSE").is_file()


@pytest.mark.slow
def test_the_tag_follows_what_the_wheel_needs(project):
    project.write({**FAST, "mcpy.toml": MANIFEST.replace("true", '"abi3"')})
    wheel = wheel_of(project, {"local-version": "cu130"})
    assert (
        wheel.name == "fast-1.0+cu130-cp310-abi3-manylinux_2_28_x86_64.whl"
        and "fast/_core.abi3.so" in names(wheel)
    )
    assert output(sys.executable, "-c", ASK, cwd=unpack(wheel, project.scratch / "site")) == "42"
    # The stable ABI lacks this macro.
    project.write({"src/core.c": module("PyTuple_GET_SIZE(((PyTupleObject*)none)->ob_item[0])")})
    assert "PyTupleObject" in hook(project, "wheel", status=1)[1]

    project.write({"src/core.c": module("(long)pthread_create", "#include <pthread.h>")})
    project.edit("mcpy.toml", '"abi3"', '"abi3"\ndefines = ["Py_LIMITED_API=0x03090000"]')
    assert wheel_of(project).name == "fast-1.0-cp39-abi3-manylinux_2_34_x86_64.whl"

    project.write({"src/core.c": module("omp_get_max_threads()", "#include <omp.h>")})
    project.write({"mcpy.toml": MANIFEST + 'deps = ["cc:openmp"]'})
    wheel, said = hook(project, "wheel")
    assert wheel.name.endswith("-linux_x86_64.whl") and "libgomp" in said

    project.write({"mcpy.toml": MANIFEST + "when = 'accelerator = \"cuda\"'"})
    wheel = wheel_of(project)
    assert wheel.name == "fast-1.0-py3-none-any.whl" and names(wheel) == ["fast/__init__.py"]


@pytest.mark.slow
def test_nvidias_libraries_come_from_their_own_wheels(project):
    source = module(
        "(cudaRuntimeGetVersion(&version), version / 1000)", "#include <cuda_runtime.h>\nint version;"
    )
    manifest = MANIFEST + 'cuda.runtime = "shared"\ndeps = ["cuda:driver"]'
    project.write({**FAST, "mcpy.toml": manifest, "src/core.c": source, "src/k.cu": KERNEL})
    wheel = wheel_of(project, {"accel": "cuda+sm_80"})
    assert names(wheel) == ["fast/__init__.py", CORE] and "manylinux" in wheel.name
    assert "Requires-Dist: cuda-toolkit[cudart]<14,>=13.0" in metadata(wheel)
    environment = Environment(project)
    environment.uv("pip", "install", wheel)
    project.pretend_driver(13000)
    assert run_path(environment.site / CORE) == ["$ORIGIN/../nvidia/cu13/lib"]
    assert str(environment.site / "nvidia") in environment.prints(
        "import fast; print(open('/proc/self/maps').read())"
    )

    project.write({"pyproject.toml": pyproject('dependencies = ["cuda-toolkit[cudart,cublas]==13.0.2"]')})
    assert metadata(wheel_of(project, {"accel": "cuda+sm_80"})).count("Requires-Dist") == 1


def test_a_library_of_another_distribution_is_found_beside_it(project):
    project.write({
        **FAST,
        "mcpy.toml": MANIFEST + '[dependencies]\ndep = { python = "dep" }',
        "src/core.c": module("k()", "int k(void);"),
        "../env/dep/lib/k.c": "int k(void) { return 5; }",
        "../env/dep-1.2.3.dist-info/METADATA": "Name: dep\nVersion: 1.2.3",
        "../env/dep-1.2.3.dist-info/RECORD": "dep/lib/libk.so,,",
    })  # fmt: skip
    output("cc", "-shared", "-fPIC", "k.c", "-o", "libk.so", cwd=project.scratch / "env/dep/lib")
    wheel, _ = hook(project, "wheel", env={"PYTHONPATH": str(project.scratch / "env")})
    (project.scratch / "env").rename(project.scratch / "site")
    assert imported_alone(project, wheel) == "5" and "Requires-Dist: dep==1.2.*,>=1.2.3" in metadata(wheel)


def test_each_shared_library_is_there_once(project):
    more = """
        sources = ["src/core.c"]
        deps = ["k", "foreign"]
        [targets."fast.sub._b"]
        kind = "module"
        python = true
        sources = ["b.c"]
        deps = ["k"]
        [targets.k]
        kind = "shared"
        soversion = 1
        sources = ["k.c"]
        deps = []
        [dependencies]
        foreign = { path = "foreign", build = "cmake", targets = ["outer"] }
    """
    project.write({
        **FAST,
        "mcpy.toml": MANIFEST + more,
        "src/core.c": module("k() + outer()", "int k(void), outer(void);"),
        "b.c": module("k()", "int k(void);", "_b"),
        "k.c": "int k(void) { return 1; }",
        "foreign/outer.c": "int inner(void); int outer(void) { return inner(); }",
        "foreign/inner.c": "int inner(void) { return 10; }",
        "foreign/CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(foreign C)
            add_library(inner SHARED inner.c)
            add_library(outer SHARED outer.c)
            target_link_libraries(outer PRIVATE inner)
        """,
    })  # fmt: skip
    wheel = wheel_of(project)
    assert [unmarked(name) for name in names(wheel) if "lib" in name] == [
        "fast/libinner.so",
        "fast/libk.so.1",
        "fast/libouter.so",
    ]
    assert imported_alone(project, wheel, "import fast.sub._b; print(fast.f(), fast.sub._b.f())") == "11 1"
    assert not any(b"/target/" in path.read_bytes() for path in project.scratch.glob("site/fast/*.so*"))


@pytest.mark.slow
def test_all_of_pyproject_reaches_the_installed_package(project):
    table = """
        dynamic = ["version"]
        license = "MIT"
        license-files = ["terms/*.txt"]
        scripts.fast-answer = "fast:show"
        entry-points."some.group".name = "fast:f"
        [tool.mcpy]
        version = { file = "python/fast/__init__.py" }
        exclude = ["python/fast/tests"]
        [tool.mcpy.include]
        "fast/bin/tool" = "${target.tool}"
        "fast/table.txt" = "${gen}/table.txt"
        "fast/include" = "include"
    """
    targets = """
        [targets.tool]
        kind = "bin"
        sources = ["tool.c"]
        data = ["tool.cfg"]
        [targets.k]
        kind = "shared"
        sources = ["k.c"]
        [actions.table]
        role = "artifact"
        outputs = ["${gen}/table.txt"]
        command = ["cp", "k.c", "${outputs}"]
    """
    project.write({
        **FAST,
        "mcpy.toml": MANIFEST + targets,
        "pyproject.toml": pyproject(table, name="Python.Fast", version=""),
        "python/fast/__init__.py": 'from ._core import f\n__version__ = "2.5"\ndef show(): print(f())',
        "python/fast/helper": "#!/bin/sh\necho helped",
        "tool.c": "int k(void); int main() { return k(); }",
        "k.c": "int k(void) { return 3; }",
        **dict.fromkeys(["tool.cfg", "terms/a.txt", "include/k.h", "../common/shared.txt"], ""),
        **{f"python/fast/{name}": "" for name in ("_core.pyi", "py.typed", "tests/a.py")},
        **{f"python/fast/{name}": "" for name in (".env", "a.py~", "old.abi3.so")},
    })  # fmt: skip
    (project.root / "python/fast/data").symlink_to(project.scratch / "common")
    said = hook(project, "wheel")[1]
    assert all(name in said for name in (".env", "a.py~", "old.abi3.so")) and "tests" not in said

    sdist, environment = hook(project, "sdist")[0], Environment(project, has_mcpy=True)
    shutil.rmtree(project.scratch / "common")
    environment.pip("--no-build-isolation", "--no-cache-dir", sdist)
    package = environment.site / "fast"
    assert sorted(
        unmarked(str(path.relative_to(package))) for path in package.rglob("*") if path.is_file()
    ) == [
        *(
            "__init__.py",
            Path(CORE).name,
            "_core.pyi",
            "bin/tool",
            "bin/tool.cfg",
            "data/shared.txt",
            "helper",
        ),
        *("include/k.h", "libk.so", "py.typed", "table.txt"),
    ]
    assert output(environment.root / "bin/fast-answer") == "42" and output(package / "helper") == "helped"
    call(project, package / "bin/tool", status=3)
    assert (environment.site / "python_fast-2.5.dist-info/licenses/terms/a.txt").exists()
    assert (
        environment.prints("from importlib.metadata import *; print(*entry_points(group='some.group').names)")
        == "name"
    )


@pytest.mark.slow
def test_a_version_from_git_outlives_the_repository(project):
    project.write(
        {**FAST, "pyproject.toml": pyproject('[tool.mcpy]\nversion = "git"', version='dynamic = ["version"]')}
    )
    project.write(
        {".gitignore": "secret*\n", "secret.txt": "", "python/fast/secret.py": "", "env/pyvenv.cfg": ""}
    )
    for words in (["init"], ["add", "."], ["commit", "-m", "One"]):
        call(project, *GIT, *words)
    assert "git tag" in hook(project, "sdist", status=1)[1]
    call(project, *GIT, "tag", "v3.1")
    assert "secret.py" in hook(project, "wheel")[1]
    assert in_sdist(project) == [
        "PKG-INFO",
        "mcpy.toml",
        "pyproject.toml",
        "python/fast/__init__.py",
        "src/core.c",
    ]
    call(project, "tar", "xf", project.scratch / "dist/fast-3.1.tar.gz", cwd=project.scratch)
    assert hook(project, "wheel", cwd=project.scratch / "fast-3.1")[0].name.startswith("fast-3.1-")
    call(project, *GIT, "commit", "--allow-empty", "-m", "Two")
    assert hook(project, "sdist")[0].name.startswith("fast-3.1.post1.dev0+")


def test_a_namespace_package_and_its_stubs(project):
    files = ["src/acme/fast/__init__.py", "src/acme-stubs/fast/__init__.pyi", "src/unrelated/__init__.py"]
    project.write(
        {**dict.fromkeys(files, ""), "src/core.c": module(), "pyproject.toml": pyproject(name="acme.fast")}
    )
    project.write({"mcpy.toml": MANIFEST.replace("fast._core", "acme.fast._core")})
    wheel, said = hook(project, "wheel")
    assert names(wheel) == ["acme-stubs/fast/__init__.pyi", "acme/fast/__init__.py", f"acme/{CORE}"]
    assert "src/unrelated" in said


def test_every_build_flag_is_a_config_setting(project):
    manifest = (
        MANIFEST
        + """
        defines = [
            "N=${option.n}",
            { value = "MORE", when = 'all(feature = "more", not(feature = "usual"), profile = "dev")' },
        ]
        [options]
        n = 1
        [features]
        default = ["usual"]
        usual = []
        more = []
    """
    )
    project.write({**FAST, "mcpy.toml": manifest, "src/core.c": module("N + MORE")})
    settings = {
        "D": "n=6",
        "--features": ["more"],
        "no_default_features": "true",
        "profile": "dev",
        "jobs": "1",
    }
    assert imported_alone(project, wheel_of(project, {**settings, "locked": "", "offline": "false"})) == "7"


@pytest.mark.parametrize(
    "what,files,settings,said",
    [
        ("wheel", {}, {"acel": "cuda"}, "did you mean `accel`"),
        ("wheel", {}, {"offline": "perhaps"}, "true or false"),
        ("wheel", {}, {"jobs": "many"}, "many"),
        ("wheel", {}, {"local-version": "a b"}, "local version"),
        ("wheel", describing('[tool.mcpy]\nwrite_version = "../v.py"'), {}, "no module of a wheel"),
        ("wheel", describing('[tool.mcpy]\nwrite_version = "fast/__init__.py"'), {}, "already has"),
        ("wheel", describing('[tool.mcpy]\nstubs = "yes"'), {}, "stubs"),
        ("wheel", describing('licence = "MIT"'), {}, "licence"),
        ("wheel", describing('readme = "LOST.md"'), {}, "LOST.md"),
        ("wheel", describing("[tool.mcpy]\npackage = []"), {}, "did you mean `packages`"),
        ("wheel", describing('[tool.mcpy.include]\n"../a" = "src"'), {}, "no place in a wheel"),
        ("wheel", describing('[tool.mcpy.include]\na = "${target.b}"'), {}, "no file for `b`"),
        ("sdist", {**describing(version='dynamic = ["version"]'), "mcpy.toml": PACKAGE}, {}, "no version"),
        ("sdist", {"mcpy.toml": MANIFEST + '[dependencies]\nk = { path = "../k" }'}, {}, "outside the"),
        ("sdist", {"mcpy.toml": MANIFEST + 'include_dirs = ["../include"]'}, {}, "outside the"),
    ],
)  # fmt: skip
def test_what_cannot_be_right_is_refused(project, what, files, settings, said):
    assert said in hook(project.write({**FAST, **files}), what, settings, status=2 if settings else 1)[1]
    assert not list(project.scratch.glob("dist/*"))


def test_what_would_make_a_useless_wheel_is_a_warning(project):
    project.write({**FAST, ".gitignore": "_version.py", "python/fast/_version.py": ""})
    project.write(describing('[tool.mcpy]\nexclude = ["fast/d.txt"]'))
    call(project, *GIT, "init")
    assert "sdist leaves out python/fast/_version.py" in hook(project, "sdist")[1]
    project.edit("mcpy.toml", "fast._core", "fats._other")
    said = hook(project, "wheel")[1]
    assert "excludes nothing" in said and "no other file of `fats`" in said and "not PyInit__other" in said
    assert "does not export PyInit__other" in hook(project.write({"src/core.c": "int n;"}), "wheel")[1]
    project.edit("mcpy.toml", '"fats._other"', "fast._core")
    assert '[targets."fast._core"]' in project.refused("manifest-invalid")

"""`stubs` and `write_version`, judged by mypy, in wheels and in editable installs."""

import sys

import pytest
from packages import FAST, MANIFEST, TOOLS, Environment, call, hook, names, pyproject, unpack

pytestmark = pytest.mark.slow

SOURCES = {
    "nanobind": '#include <nanobind/nanobind.h>\nNB_MODULE(_core, m) { m.def("f", [] { return 42; }); }',
    "pybind11": "#include <pybind11/pybind11.h>\n"
    'PYBIND11_MODULE(_core, m) { m.def("f", [] { return 42; }); }',
}
TOOL = '[tool.mcpy]\nstubs = true\nwrite_version = "fast/_version.py"'
USE = "import fast._core, fast._version\nreveal_type((fast._core.f(), fast._version.__version__))"


def bound(project, library):
    files = {name: text for name, text in FAST.items() if name != "src/core.c"}
    return project.write({
        **files,
        "mcpy.toml": f'{MANIFEST}[dependencies]\nit = {{ python = "{library}" }}',
        "pyproject.toml": pyproject(TOOL),
        "src/core.cpp": SOURCES[library],
        # The generator must not need what only the package's own code imports.
        "python/fast/__init__.py": "import os\nassert os.environ['AT_RUN_TIME']",
    })  # fmt: skip


def revealed(environment, code=USE):
    command = [TOOLS / "mypy", "--python-executable", environment.python, "--no-incremental", "-c", code]
    return call(environment.project, *command, cwd=environment.root).stdout.replace("builtins.", "")


@pytest.mark.parametrize("library", SOURCES)
def test_a_wheel_has_the_generators_stubs_and_the_version(project, library):
    wheel, _ = hook(bound(project, library), "wheel", {"local-version": "x1", "profile": "dev"})
    environment = Environment(project)
    environment.uv("pip", "install", wheel)
    assert "tuple[int, str]" in revealed(environment)
    code = "from fast._version import __version__; print(__version__)"
    assert environment.prints(code, env={"AT_RUN_TIME": "1"}) == "1.0+x1"
    asked = call(
        project, sys.executable, "-c", "import mcpy.backend as b; print(b.get_requires_for_build_wheel())"
    )
    assert asked.stdout.strip() == str(["pybind11-stubgen"] if library == "pybind11" else [])


def test_an_editable_installs_stubs_follow_an_edit(project):
    environment = Environment(bound(project, "nanobind"), has_mcpy=True)
    environment.uv("pip", "install", "--no-build-isolation", "-e", ".", "-C", "profile=dev")
    project.env["AT_RUN_TIME"] = "1"
    project.edit("src/core.cpp", "42", "43")
    assert "create " in environment.run("import fast").stderr
    project.write({"python/fast/py.typed": ""})
    environment.run("import fast")
    assert "tuple[int, str]" in revealed(environment)
    project.edit("src/core.cpp", "43", "4.5")
    code = "import fast._core, fast._version as v; print(fast._core.f(), v.__version__)"
    assert environment.prints(code) == "4.5 1.0"
    assert "tuple[float, str]" in revealed(environment)


def test_a_module_in_no_package_gets_a_stub_package(project):
    bound(project, "nanobind").edit("mcpy.toml", '"fast._core"', "_core")
    environment = Environment(project)
    environment.uv("pip", "install", hook(project, "wheel", {"profile": "dev"})[0])
    assert '"int"' in revealed(environment, "import _core\nreveal_type(_core.f())")


def test_a_module_with_no_generator_is_a_warning_unless_it_has_stubs(project):
    wheel, said = hook(project.write({**FAST, "pyproject.toml": pyproject(TOOL)}), "wheel")
    assert "fast._core gets no type stubs" in said and "fast/py.typed" not in names(wheel)
    wheel, said = hook(project.write({"python/fast/_core.pyi": ""}), "wheel")
    assert "stubs" not in said and "fast/py.typed" in names(wheel)


def test_stubs_follow_a_class_that_another_module_binds(project):
    head = "#include <nanobind/nanobind.h>\nstruct P { int x; };\nnamespace nb = nanobind;\n"
    using = 'NB_MODULE(_core, m) { nb::module_::import_("fast.shapes"); m.def("f", [] { return P{}; }); }'
    shapes = '[targets."fast.shapes"]\nkind = "module"\npython = true\nsources = ["shapes.cpp"]\n'
    bound(project, "nanobind").edit(
        "mcpy.toml", "[dependencies]", f'sources = ["src/*"]\n{shapes}[dependencies]'
    )
    for name in ("Point", "Vector"):
        project.write({"shapes.cpp": f'{head}NB_MODULE(shapes, m) {{ nb::class_<P>(m, "{name}"); }}'})
        if name == "Point":
            project.write({"src/core.cpp": head + using})
        wheel = unpack(hook(project, "wheel", {"profile": "dev"})[0], project.scratch / name)
        assert f"fast.shapes.{name}" in (wheel / "fast/_core.pyi").read_text()

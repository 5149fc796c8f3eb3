import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from farm import Farm
from harness import EXAMPLES, MAIN, PACKAGE, Card, Project, output


@pytest.fixture(scope="session")
def used_home(tmp_path_factory):
    """A store that has the list of installed packs, which would otherwise take each test a while to make."""
    scratch = tmp_path_factory.mktemp("used")
    Project(scratch / "app", scratch).write({"mcpy.toml": PACKAGE, "src/main.c": MAIN}).mcpy("plan")
    return scratch / "home"


@pytest.fixture
def project(tmp_path, used_home):
    shutil.copytree(used_home, tmp_path / "home")
    return Project(tmp_path / "app", tmp_path)


@pytest.fixture
def farm(project):
    """Keeps the launchers' caches and servers to this test."""
    with closing(Farm(project.scratch, project.env)) as made:
        yield made


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """One toolkit store for all tests and workers. MCPY_TEST_HOME keeps it from run to run."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    return Path(os.environ.get("MCPY_TEST_HOME", shared / "home"))


@pytest.fixture
def nvcc(machine):
    return next(tool["path"] for tool in machine["tools"] if tool["name"] == "nvcc")


@pytest.fixture
def pinning(project, store):
    project.env["MCPY_HOME"] = str(store)
    return project


@pytest.fixture
def gcc15(pinning):
    """The path of its C++ compiler. The project gets the store that holds it.

    Another test's install may link the compiler's files, and under any other store that counts as a change.
    """
    return str(next(Path(pinning.mcpy("toolkit", "path", "gcc=15").stdout.strip()).glob("bin/*-g++")))


@pytest.fixture(scope="session")
def other_python(store, tmp_path_factory):
    """The path of a Python of another version than the tests' own."""
    scratch, version = tmp_path_factory.mktemp("python"), "3.12" if sys.version_info[1] == 13 else "3.13"
    asking = Project(scratch, scratch)
    asking.env["MCPY_HOME"] = str(store)
    manifest = f"""{PACKAGE}
        [dependencies]
        python = {{ conda = "python", version = "={version}", libs = [] }}
        [actions.ask]
        role = "check"
        command = ["${{tool.python/python}}"]
    """
    return asking.write({"mcpy.toml": manifest, "src/main.c": MAIN}).commands("check ask")[0][0]


@pytest.fixture(scope="session")
def this_mcpy(tmp_path_factory):
    """The requirement that gives an isolated build a wheel of this checkout."""
    scratch = tmp_path_factory.mktemp("mcpy")
    for name in ("mcpy", "rules"):
        shutil.copytree(EXAMPLES.parent / name, scratch / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(EXAMPLES.parent / name, scratch)
    output(Path(sys.executable).with_name("uv"), "build", "--wheel", "--python", sys.executable, cwd=scratch)
    return f"mcpy-build @ {next(scratch.glob('dist/*.whl')).as_uri()}"


@pytest.fixture(scope="session")
def doctor(tmp_path_factory):
    """What `doctor` finds here, for each pack."""
    scratch = tmp_path_factory.mktemp("doctor")
    return {pack["name"]: pack for pack in Project(scratch, scratch).json("doctor")["packs"]}


@pytest.fixture(scope="session")
def machine(doctor):
    """What `doctor` finds for CUDA here."""
    return doctor["cuda"]


@pytest.fixture(scope="session")
def card(machine):
    devices = machine["devices"]
    return Card(present=bool(devices), arch=devices[0]["arch"] if devices else "sm_80")


@pytest.fixture(autouse=True)
def what_markers_need(request):
    if request.node.get_closest_marker("gpu") and not request.getfixturevalue("machine")["devices"]:
        pytest.skip("there is no NVIDIA card in this machine")
    if request.node.get_closest_marker("large") and not os.environ.get("MCPY_TEST_LARGE"):
        pytest.skip("it downloads gigabytes: set MCPY_TEST_LARGE=1")

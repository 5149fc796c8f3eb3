"""Python packages to build, and environments to install them in."""

import importlib.util
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

TOOLS = Path(sys.executable).parent
MODULE_TARGET = '[targets."fast._core"]\nkind = "module"\npython = true\n'
MANIFEST = '[package]\nname = "fast"\nversion = "1.0"\n' + MODULE_TARGET


def module(expression="42", declarations="", name="_core"):
    """In C or C++, a module whose `f()` returns an integer."""
    return f"""#include <Python.h>
{declarations}
static PyObject* f(PyObject* self, PyObject* none) {{ return PyLong_FromLong({expression}); }}
static PyMethodDef methods[] = {{{{"f", f, METH_NOARGS, 0}}, {{0}}}};
static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}", 0, -1, methods}};
PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&module); }}
"""


def pyproject(more="", requires=("mcpy-build",), name="fast", version='version = "1.0"'):
    system = f'[build-system]\nrequires = {list(requires)}\nbuild-backend = "mcpy.backend"\n'
    return f'{system}[project]\nname = "{name}"\n{version}\n{more}\n'


FAST = {
    "mcpy.toml": MANIFEST,
    "pyproject.toml": pyproject(),
    "src/core.c": module(),
    "python/fast/__init__.py": "from ._core import f\n",
}


def call(project, *command, status=0, **options):
    """Run it in the project, unless told another directory."""
    env = {**project.env, **options.pop("env", {})}
    done = subprocess.run(
        command, capture_output=True, text=True, env=env, **{"cwd": project.root, **options}
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def hook(project, name, settings=None, status=0, python=sys.executable, **options):
    """Call the backend as an installer does. Returns the file, and what was said."""
    function = name if name.startswith("prepare_") else f"build_{name}"
    code = f"import mcpy.backend as b; print(b.{function}({str(project.scratch / 'dist')!r}, {settings}))"
    done = call(project, python, "-c", code, status=status, **options)
    assert "Traceback" not in done.stderr
    return project.scratch / "dist" / done.stdout.strip(), done.stderr


def names(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return sorted(name for name in archive.namelist() if ".dist-info/" not in name)


def unpack(wheel, directory):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(directory)
    return directory


def metadata(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(next(name for name in archive.namelist() if name.endswith("/METADATA"))).decode()


def requirements(text):
    return sorted(re.findall(r"(?m)^Requires-Dist: (.*)", text))


def distribution(site, name, version, files, libraries=()):
    """Install a stand-in for a distribution. `libraries` maps the paths of shared libraries to their C."""
    libraries, info = dict(libraries), f"{name}-{version}.dist-info"
    described = {f"{info}/METADATA": f"Name: {name}\nVersion: {version}\n"}
    described[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, *libraries))
    for path, text in {**files, **libraries, **described}.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
    for path, code in libraries.items():
        command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{Path(path).name}", "-xc", "-", "-o", site / path]
        subprocess.run(command, input=code, text=True, check=True)


def stand_in_torch(site, version="2.13.0", cuda=None):
    """The files by which mcpy knows a torch, and libraries with a stable function and an unstable one."""
    shim = "int aoti_torch_old(void);\n#if TORCH_TARGET_VERSION >= 0x020C000000000000\n"
    shim += "int torch_new(void);\n#endif\n"
    files = {
        "torch/include/torch/extension.h": "#define TORCH_ANSWER 42\n",
        "torch/include/torch/csrc/stable/c/shim.h": shim,
        "torch/version.py": f"cuda: Optional[str] = {cuda!r}\nhip: Optional[str] = None\n",
        "torch/share/cmake/Torch/TorchConfig.cmake": "CXX_STANDARD 17",
    }
    libraries = {f"torch/lib/lib{name}.so": "" for name in ("torch", "c10", "torch_cuda", "c10_cuda")}
    libraries["torch/lib/libtorch_python.so"] = 'const char* archs[] = {"other", "sm_80 sm_90 compute_90"};'
    functions = ("aoti_torch_old", "torch_new", "_ZN2at8unstableEv")
    libraries["torch/lib/libtorch_cpu.so"] = "".join(
        f"int {name}(void) {{ return 7; }}" for name in functions
    )
    distribution(site, "torch", version, files, libraries)


def having(project, *distributions):
    """The Python of an environment with these, which the project is then built for."""
    if all(map(importlib.util.find_spec, distributions)):
        return sys.executable
    environment = Environment(project, has_mcpy=True)
    environment.uv("pip", "install", *distributions)
    project.env["VIRTUAL_ENV"] = str(environment.root)
    return environment.python


class Environment:
    """A virtual environment. With `has_mcpy`, it also sees all that the tests' own has."""

    def __init__(self, project, *, has_mcpy=False, name="venv", python=None):
        self.project, self.root = project, project.scratch / name
        if python:
            subprocess.run([python, "-m", "venv", "--without-pip", self.root], check=True)
        else:
            venv.create(self.root, symlinks=True)
        self.python, (self.site,) = self.root / "bin/python", self.root.glob("lib/*/site-packages")
        if has_mcpy:
            own = sysconfig.get_path("purelib")
            (self.site / "tests.pth").write_text(f"import site; site.addsitedir({own!r})\n")

    def pip(self, *words, **options):
        pip = [sys.executable, "-m", "pip", "--python", self.python, "install", "--no-compile"]
        return call(self.project, *pip, *words, **options)

    def uv(self, *words, **options):
        env = {
            "VIRTUAL_ENV": str(self.root),
            "UV_PROJECT_ENVIRONMENT": str(self.root),
            "UV_PYTHON": str(self.python),
        }
        return call(self.project, TOOLS / "uv", *words, env=env, **options)

    def prints(self, code, **options):
        return self.run(code, **options).stdout.strip()

    def run(self, code, **options):
        return call(self.project, self.python, "-c", code, cwd=self.project.scratch, **options)

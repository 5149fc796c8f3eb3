"""Python packages to build, and environments to install them in."""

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


def hook(project, name, settings=None, status=0, **options):
    """Call the backend as an installer does. Returns the file, and what was said."""
    code = f"import mcpy.backend as b; print(b.build_{name}({str(project.scratch / 'dist')!r}, {settings}))"
    done = call(project, sys.executable, "-c", code, status=status, **options)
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


class Environment:
    """A virtual environment. With `has_mcpy`, it also sees all that the tests' own has."""

    def __init__(self, project, *, has_mcpy=False):
        self.project, self.root = project, project.scratch / "venv"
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

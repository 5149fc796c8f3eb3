"""The edit loop of a Python package: install once, and then each import builds what changed."""

import shutil
import subprocess

import pytest
from harness import SM80, device_code
from packages import FAST, MANIFEST, Environment, call, distribution, module, pyproject

ASK = "import fast; print(fast.f())"
# Adds a line to a file for each run of the compiler that makes an object.
COUNTING = (
    '#!/bin/sh\ncase " $* " in *" -c "*) echo "$*" >> "$(dirname "$0")/compiles";; esac\nexec cc "$@"\n'
)


def installed(project, files=(), *settings):
    project.write({**FAST, **dict(files)})
    environment = Environment(project, has_mcpy=True)
    environment.uv("pip", "install", "--no-build-isolation", "-e", ".", *settings)
    return environment


@pytest.mark.parametrize("isolated", [True, False], ids=["isolated", "not isolated"])
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_edits_show_at_the_next_import(project, this_mcpy, installer, isolated):
    """The header comes from a build requirement, which an isolated install does not leave the user."""
    project.write({
        **FAST,
        "mcpy.toml": MANIFEST + '[dependencies]\nbinder = { python = "pybind11" }',
        "pyproject.toml": pyproject(requires=[this_mcpy, "pybind11"]),
        "src/core.c": module("42", "#include <pybind11/conduit/wrap_include_python_h.h>"),
    })  # fmt: skip
    environment, flags = (
        Environment(project, has_mcpy=not isolated),
        [] if isolated else ["--no-build-isolation"],
    )
    if installer == "pip":
        environment.pip("-e", ".", *flags, *([] if isolated else ["--no-deps"]))
    else:
        environment.uv("sync", "--inexact", *flags)
    assert environment.prints(ASK) == "42"
    assert environment.run("import mcpy", status=int(isolated))
    assert (project.scratch / "home/build-environments").exists() == isolated

    project.write({"python/fast/new.py": "x = 7"})
    project.edit("src/core.c", "42", "43")
    project.backdate("src/core.c")
    assert environment.prints("import fast.new; print(fast.new.x, fast.f())") == "7 43"

    project.edit("src/core.c", "43", "undeclared")
    said = environment.prints("try: import fast\nexcept ImportError as error: print(error)")
    assert "src/core.c" in said and "undeclared" in said and "build-failed" in said
    assert environment.prints(ASK, env={"MCPY_REBUILD": "0"}) == "43"
    project.edit("src/core.c", "undeclared", "44")
    assert environment.prints(ASK) == "44"


@pytest.mark.slow
def test_eight_imports_compile_once_with_the_installs_compiler(project):
    project.write({"../tools/cc": COUNTING, "src/other.c": "int other;"})
    project.env["CC"] = str(project.scratch / "tools/cc")
    environment = installed(project)
    del project.env["CC"]
    (compiles := project.scratch / "tools/compiles").unlink()
    project.edit("src/core.c", "42", "43")
    command = [environment.python, "-c", ASK]
    started = [
        subprocess.Popen(command, env=project.env, stdout=subprocess.PIPE, text=True) for _ in range(8)
    ]
    assert [each.communicate()[0] for each in started] == ["43\n"] * 8
    (line,) = compiles.read_text().splitlines()
    assert "src/core.c" in line


@pytest.mark.slow
def test_with_nothing_to_do_no_process_starts(project):
    environment = installed(project)
    ask = "import sys, fast; print(fast.f(), 'subprocess' in sys.modules, 'mcpy' in sys.modules)"
    environment.run(ask)
    assert environment.prints(ask) == "42 False False"
    # A new source, a header that hides another, and a lost build are each noticed.
    project.write(
        {"src/core.c": module("k() + N", '#include "n.h"\nint k(void);'), "include/n.h": "#define N 1"}
    )
    project.write({"src/k.c": "int k(void) { return 10; }"})
    assert environment.prints(ask) == "11 True False"
    project.write({"src/n.h": "#define N 2"})
    assert environment.prints(ask) == "12 True False"
    project.mcpy("clean")
    assert "has not been built" in environment.run(ask, env={"MCPY_REBUILD": "0"}, status=1).stderr
    assert environment.prints(ask) == "12 True False"


@pytest.mark.slow
def test_a_kernel_is_rebuilt_for_the_accel_of_the_install(project):
    kernel = "__global__ void first(int* out) { *out = 1; }"
    environment = installed(project, {"src/k.cu": kernel}, "-C", "accel=" + SM80[1])
    project.edit("src/k.cu", "first", "second")
    built = shutil.copy(environment.prints("import fast; print(fast._core.__file__)"), project.scratch)
    built = project.scratch / built
    assert device_code(built) == {"sm_80"} and b"second" in built.read_bytes()


@pytest.mark.slow
def test_built_programs_and_generated_files_are_in_the_package(project):
    action = """
        sources = ["src/core.c"]
        [targets.tool]
        kind = "bin"
        sources = ["tool.c"]
        [actions.table]
        role = "artifact"
        inputs = ["table.txt"]
        outputs = ["${gen}/table.py"]
        command = ["cp", "${inputs}", "${outputs}"]
    """
    include = '[tool.mcpy.include]\n"fast/bin/tool" = "${target.tool}"\n"fast/table.py" = "${gen}/table.py"'
    environment = installed(project, {
        "mcpy.toml": MANIFEST + action,
        "pyproject.toml": pyproject(include),
        "tool.c": "int main() { return 5; }",
        "table.txt": "n = 1",
        "python/fast/data/own.txt": "own",
    })  # fmt: skip
    ask = """if 1:
        import importlib.resources, subprocess, fast.table
        files = importlib.resources.files("fast")
        print(fast.table.n, subprocess.call(files / "bin/tool"), (files / "data/own.txt").read_text())
    """
    assert environment.prints(ask) == "1 5 own"
    project.write({"tool.c": "int main() { return 6; }", "table.txt": "n = 22"})
    assert environment.prints(ask) == "22 6 own"


@pytest.mark.slow
def test_a_namespace_package_and_a_module_at_the_top(project):
    targets = "".join(
        f'[targets."{name}"]\nkind = "module"\npython = true\nsources = ["{file}"]\n'
        for name, file in [("acme.fast._core", "src/core.c"), ("alone", "alone.c")]
    )
    project.write({
        "mcpy.toml": '[package]\nname = "fast"\n' + targets,
        "pyproject.toml": pyproject(name="acme-fast"),
        "src/core.c": module(),
        "alone.c": module("1", name="alone"),
        "src/acme/fast/__init__.py": "from ._core import f",
    })  # fmt: skip
    environment = Environment(project, has_mcpy=True)
    (environment.site / "acme").mkdir()
    (environment.site / "acme/other.py").write_text("x = 2")
    environment.uv("pip", "install", "--no-build-isolation", "-e", ".")
    ask = "import acme.other, acme.fast, alone; print(acme.other.x, acme.fast.f(), alone.f())"
    assert environment.prints(ask) == "2 42 1"


@pytest.mark.slow
@pytest.mark.parametrize(
    "bindings,accel",
    [("", ""), ("pybind11", "cuda+sm_90 ptx>=75"), ("nanobind", ""), ("cython", "cuda+sm_90 ptx>=75")],
)
def test_a_new_package_passes_its_tests(project, card, bindings, accel):
    project.mcpy("new", "my-ops", "--python", f"--bindings={bindings}", f"--accel={accel}")
    project.root /= "my-ops"
    environment = Environment(project, has_mcpy=True)
    environment.uv("pip", "install", "--no-build-isolation", "-e", ".")
    said = call(project, environment.python, "-m", "pytest", "-p", "no:cacheprovider").stdout
    assert ("2 passed" if accel and card.present else "1 passed, 1 skipped") in said
    built = list(project.root.glob("target/[!.]*/lib/my_ops/_device*"))
    assert [device_code(path) for path in built] == ([{"sm_90", "compute_75"}] if accel else [])


@pytest.mark.parametrize("name", ["2fast", "class", "json", "a+b"])
def test_a_new_package_must_be_importable(project, name):
    assert "Python" in project.refused("usage", name, "--python", verb="new", status=2)
    assert not (project.root / name).exists()


@pytest.mark.slow
def test_a_directory_that_is_not_ascii_on_pythons_path(project):
    environment = installed(project)
    (site,) = project.scratch.glob("*/lib/python*/site-packages")
    (site / "other.pth").write_text("/é\n", encoding="utf-8")
    project.edit("mcpy.toml", '"1.0"', '"2.0"')
    project.edit("src/core.c", "42", "43")
    assert environment.prints(ASK, env={"LC_ALL": "C.UTF-8"}) == "43"


@pytest.mark.slow
def test_two_environments_each_keep_their_own_module(project):
    manifest = MANIFEST + '[dependencies]\nengine = { python = "engine" }'
    project.write({**FAST, "mcpy.toml": manifest, "src/core.c": module("ENGINE", "#include <engine.h>")})
    project.write({"python/fast/__init__.py": ""})
    one, two = environments = [Environment(project, has_mcpy=True, name=name) for name in ("one", "two")]
    for number, environment in enumerate(environments, 1):
        distribution(environment.site, "engine", "1", {"engine/include/engine.h": f"#define ENGINE {number}"})
        environment.uv("pip", "install", "--no-build-isolation", "-e", ".")
    ask = "import fast._core; print(fast._core.f())"
    project.edit("src/core.c", "(ENGINE)", "(10 * ENGINE)")
    between = f"import fast, subprocess; subprocess.run([{str(two.python)!r}, '-c', {ask!r}]); {ask}"
    assert one.prints(between) == "20\n10"
    for environment, answer in zip(environments, ["10", "20"], strict=True):
        assert environment.prints(ask, env={"MCPY_REBUILD": "0"}) == answer
        assert "src/core.c" not in environment.run(ask).stderr


@pytest.mark.slow
@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_running_job_keeps_its_build_and_other_children_do_not(project, method):
    shared = 'sources = ["src/core.c"]\ndeps = ["k"]\n'
    shared += '[targets.k]\nkind = "shared"\nsoversion = 1\nsources = ["k.c"]'
    files = {"mcpy.toml": MANIFEST + shared, "src/core.c": module("k()", "int k(void);")}
    environment = installed(
        project, {**files, "k.c": "int k(void) { return 1; }", "python/fast/__init__.py": ""}
    )
    job = f"""
        import multiprocessing, pathlib, subprocess, sys
        import fast
        def answer():
            from fast._core import f
            return f()
        if __name__ == "__main__":
            source = pathlib.Path("k.c")
            source.write_text("int k(void) {{ return 2; }}")
            subprocess.run([sys.executable, "-c", "from fast._core import f; print(f())"])
            source.write_text("half written(")
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(answer(), pool.apply_async(answer).get(120))
    """
    assert call(project.write({"job.py": job}), environment.python, "job.py").stdout == "2\n1 1\n"
    project.write({"k.c": "int k(void) { return 3; }"})
    environment.run("import fast")
    assert len(list(project.root.glob("target/.mcpy/*.snapshots/*"))) == 1


@pytest.mark.slow
def test_a_rebuild_shows_its_warnings_and_why_explains_it(project):
    environment = installed(project)
    project.edit("src/core.c", "#include", "#warning look here\n#include")
    assert "look here" in environment.run(ASK).stderr
    assert "src/core.c" in project.json("why")["causes"][0]["cause"]


@pytest.mark.slow
def test_the_ranks_of_a_new_job_build_afresh(project):
    """A notebook that has imported the package starts a launcher, which starts a rank."""
    environment = installed(project)
    rank = f"subprocess.run([sys.executable, '-c', {ASK!r}], env=dict(os.environ, LOCAL_RANK='1'))"
    rank = f"import os, subprocess, sys; {rank}"
    edit = f"path = pathlib.Path({str(project.root / 'src/core.c')!r})"
    edit += "; path.write_text(path.read_text().replace('42', '43'))"
    notebook = f"import fast, pathlib; {edit}; {rank}; subprocess.run([sys.executable, '-c', {rank!r}])"
    assert environment.prints(notebook) == "42\n43"


@pytest.mark.slow
def test_two_packages_each_call_their_own_library_of_one_name(project):
    shared = 'sources = ["src/core.c"]\ndeps = ["k"]\n[targets.k]\nkind = "shared"\nsources = ["k.c"]'
    files = {**FAST, "mcpy.toml": MANIFEST + shared, "src/core.c": module("k()", "int k(void);")}
    environment = Environment(project, has_mcpy=True)
    for number, name in enumerate(["fast", "other"]):
        project.root = project.scratch / f"{name}-project"
        project.write(
            {path.replace("fast", name): text.replace("fast", name) for path, text in files.items()}
        )
        project.write({"k.c": f"int k(void) {{ return {number}; }}"})
        environment.uv("pip", "install", "--no-build-isolation", "-e", ".")
    assert environment.prints("import fast, other; print(fast.f(), other.f())") == "0 1"


@pytest.mark.slow
def test_a_prebuilt_library_never_gives_way_to_another_of_its_name(project):
    project.write({"k/lib/k.c": "int k(void) { return N; }"})
    for directory, number in {"k/lib": 1, "other": 2, "same": 1}.items():
        (project.root / directory).mkdir(exist_ok=True)
        flags = ("-shared", "-fPIC", "-Wl,-soname,libk.so", f"-DN={number}")
        call(project, "cc", *flags, "k/lib/k.c", "-o", f"{directory}/libk.so")
    manifest = MANIFEST + '[dependencies]\nk = { prebuilt = "k" }'
    environment = installed(project, {"mcpy.toml": manifest, "src/core.c": module("k()", "int k(void);")})
    after_loading = f"import ctypes; ctypes.CDLL('{project.root}/%s/libk.so'); {ASK}"
    assert environment.prints(ASK) == environment.prints(after_loading % "same") == "1"
    assert "would stand in for" in environment.run(after_loading % "other", status=1).stderr


@pytest.mark.slow
def test_new_files_in_an_included_directory_appear(project):
    files = {"pyproject.toml": pyproject('[tool.mcpy]\ninclude."fast/data" = "data"'), "data/a/x": ""}
    environment = installed(project, files)
    ask = "from importlib.resources import files\n"
    ask += "print(sorted(p.name for p in (files('fast') / 'data').iterdir()))"
    environment.run(ask)
    project.write({"data/b/y": ""})
    assert environment.prints(ask) == "['a', 'b']"


@pytest.mark.slow
def test_another_copy_of_the_package_gets_none_of_this_ones_modules(project):
    environment = installed(project)
    project.write({"../other/fast/__init__.py": "from ._core import f"})
    other = {"PYTHONPATH": str(project.scratch / "other")}
    assert "No module named 'fast._core'" in environment.run(ASK, env=other, status=1).stderr
    project.write({"../other/fast/_core.py": "def f(): return 7"})
    assert environment.prints(ASK, env=other) == "7"
    (project.scratch / "link").symlink_to(project.root / "python")
    assert environment.prints(ASK, env={"PYTHONPATH": str(project.scratch / "link")}) == "42"

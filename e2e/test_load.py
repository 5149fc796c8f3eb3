"""`mcpy.load` and `mcpy.load_inline`, each script in a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest
from harness import KERNEL, MCPY, device_code
from packages import call, distribution, module


def script(project, code):
    return call(project, sys.executable, "-c", "import mcpy\n" + textwrap.dedent(code)).stdout.strip()


def test_importing_mcpy_loads_nothing_else(project):
    assert (
        script(project, "import sys; print([m for m in sys.modules if m.startswith('mcpy')])") == "['mcpy']"
    )


def test_a_changed_source_loads_afresh_and_an_unchanged_one_starts_nothing(project):
    # The loader would share this variable between the two builds, if it could see it.
    counter = '#include "n.h"\ninline int& kept() { static int n = N; return n; }'
    project.write({"a b/ops.cpp": module("kept()++", counter, "ops"), "inc/n.h": "#define N 10"})
    load = "load = lambda: mcpy.load('ops', sources=[Path('a b/ops.cpp')], include_dirs=['inc'])"
    code = f"""
        from pathlib import Path
        {load}
        first = load()
        print(first.__name__, first.f(), load() is first)
        Path("inc/n.h").write_text("#define N 20")
        print(load().f(), first.f())
    """
    assert script(project, code) == "ops 10 True\n20 11"
    warm = f"import sys; from pathlib import Path; {load}; print(load().f(), 'subprocess' in sys.modules)"
    script(project, warm)
    assert script(project, warm) == "20 False"
    assert sorted(path.name for path in project.root.iterdir()) == ["a b", "inc"]


def test_inline_text_and_settings_each_give_their_own_module(project):
    code = f"""
        def f(header, **settings):
            files = {{"ops.c": {module("N + M", '#include "sub/m.h"', "ops")!r}, "sub/m.h": header}}
            return mcpy.load_inline("ops", files=files, **settings).f()
        print(*(f(f"#define M {{m}}", defines=[f"N={{n}}"]) for m, n in [(1, 10), (2, 10), (2, 20)]))
    """
    assert script(project, code) == "11 12 22"


def test_processes_that_load_different_text_at_once_each_get_their_own(project):
    codes = [
        f"import mcpy; print(mcpy.load_inline('ops', files={{'ops.c': {module(n, name='ops')!r}}}).f())"
        for n in "1234"
    ]
    pipes = {"stdout": subprocess.PIPE, "text": True, "env": project.env}
    started = [subprocess.Popen([sys.executable, "-c", code], **pipes) for code in codes]
    assert [each.communicate()[0].strip() for each in started] == list("1234")


@pytest.mark.slow
def test_a_pybind11_module_with_a_kernel_loads_twice(project):
    binding = '#include <pybind11/pybind11.h>\nPYBIND11_MODULE(ops, m) { m.attr("n") = 1; }'
    project.write({"ops.cpp": binding, "k.cu": KERNEL})
    code = """
        import shutil
        from pathlib import Path
        def load():
            return mcpy.load("ops", sources=["ops.cpp", "k.cu"], accel="cuda+sm_80", profile="quick",
                             dependencies={"pybind11": {"python": "pybind11"}})
        print(load().n)
        Path("ops.cpp").write_text(Path("ops.cpp").read_text().replace("= 1", "= 2"))
        print(load().n)
        shutil.copy(load().__file__, "built")
    """
    assert script(project, code) == "1\n2" and device_code(project.root / "built") == {"sm_80"}


@pytest.mark.parametrize(
    "arguments,said",
    [
        ("'ops', sources=['bad.c']", "undeclared"),
        ("'ops', sources=['lost.c']", "lost.c matches no file"),
        ("'ops', sources=['ops.c', 'k.cu']", "source-unconsumed"),
        ("'ops', sources='ops.c', define=['A']", "did you mean `defines`"),
        ("'ops', sources='ops.c', defines=[None]", "None"),
        ("'ops', sources='ops.c', defines={1}", "not text"),
        ("'other', sources='ops.c'", "PyInit_other"),
        ("'ops', sources='ops.c', extra_cflags=['-O2']", "`cxxflags`"),
        ("'a-b', sources='ops.c'", "cannot import"),
    ],
)
def test_a_failure_is_a_build_error(project, arguments, said):
    project.write({"ops.c": module(name="ops"), "bad.c": module("undeclared", name="ops"), "k.cu": KERNEL})
    code = f"try: mcpy.load({arguments})\nexcept mcpy.BuildError as e: print(isinstance(e, ImportError), e)"
    answer = script(project, code)
    assert answer.startswith("True") and said in answer and "Traceback" not in answer


@pytest.mark.slow
def test_a_shared_library_that_changed_is_never_served_stale(project):
    project.write({
        "k/mcpy.toml": '[package]\nname = "k"\n[targets.k]\nkind = "shared"',
        "k/src/k.c": "int k(void) { return 1; }",
        "ops.c": module("k()", "int k(void);", "ops"),
    })  # fmt: skip
    code = """
        import os
        load = lambda k, **more: mcpy.load("ops", sources=["ops.c"], dependencies={"k": k}, **more).f()
        prebuild = lambda: os.system("mkdir -p built; cc -shared -fPIC k/src/k.c -o built/libk.so")
        prebuild()
        print(load({"path": "k"}), load({"prebuilt": "built"}))
        with open("k/src/k.c", "w") as file: file.write("int k(void) { return 2; }")
        print(load({"path": "k"}, cflags=["-O1"]), load({"path": "k"}))
        prebuild()
        try: load({"prebuilt": "built"})
        except mcpy.BuildError as error: print("restart Python" in str(error))
    """
    assert script(project, code) == "1 1\n2 2\nTrue"


@pytest.mark.slow
def test_an_edited_source_has_pythons_headers_precompiled(project):
    for value in range(3):
        project.write({"ops.cpp": module(value, "#include <string>", "ops")})
        assert script(project, "print(mcpy.load('ops', sources=['ops.cpp']).f())") == str(value)
        assert len(list(project.scratch.glob("home/pch/*/*.gch"))) == min(value, 1)


def test_a_changed_define_compiles_only_what_reads_it_and_gc_frees_the_variants(project):
    project.write({"ops.c": module("tile", "extern int tile;", "ops"), "k.c": "int tile = TILE;"})
    code = "import mcpy; print(*(mcpy.load('ops', ['ops.c', 'k.c'], defines=[f'TILE={n}']).f() for n in %s))"
    runs = [call(project, sys.executable, "-c", code % tiles) for tiles in ("[16]", "[32]", "[16, 32, 16]")]
    assert [run.stdout for run in runs] == ["16\n", "32\n", "16 32 16\n"]
    assert "1 compiled, 1 reused" in runs[1].stderr and runs[2].stderr == ""

    old, _ = sorted(project.scratch.glob("home/load/*/target/.mcpy/import-" + "?" * 16))
    os.utime(old, (1e9, 1e9))
    project.mcpy("toolkit", "gc")
    assert len(list(project.scratch.glob("home/load/*/target/.mcpy/*.snapshots"))) == 1
    collecting = f"import subprocess; subprocess.run([{MCPY!r}, 'toolkit', 'gc', '--days', '0'], check=True)"
    call(project, sys.executable, "-c", f"{code % '[16]'}; {collecting}")
    assert len(list(project.scratch.glob("home/load/*/target/.mcpy/*.snapshots"))) == 1
    project.mcpy("toolkit", "gc", "--days", "0")
    assert list(project.scratch.glob("home/load/*")) == []


def test_a_plain_library_with_its_warnings_commands_and_directory(project):
    source = "#warning look here\n#include <stdio.h>\n"
    source += '__attribute__((constructor)) void start() { puts("registered"); fflush(0); }'
    code = "import mcpy; print(mcpy.load('ops', 'ops.c', python=False, verbose=True, build_dir='out'))"
    done = call(project.write({"ops.c": source}), sys.executable, "-c", code)
    registered, path = done.stdout.splitlines()
    assert (
        registered == "registered" and path.startswith(f"{project.root}/out/") and path.endswith("/libops.so")
    )
    assert "look here" in done.stderr and "-fvisibility=hidden" in done.stderr
    assert not (project.scratch / "home/load").exists()


@pytest.mark.slow
def test_a_dependency_is_taken_from_where_this_process_would_import_it(project):
    for number in "12":
        distribution(project.root / number, "dep", number, {"dep/include/n.h": f"#define N {number}"})
    project.write({"ops.c": module("N", "#include <n.h>", "ops")}).env["PYTHONPATH"] = str(project.root / "1")
    load = "print(mcpy.load('ops', 'ops.c', dependencies={'dep': {'python': 'dep'}}).f())"
    assert script(project, f"{load}; import sys; sys.path.insert(0, '2'); {load}") == "1\n2"

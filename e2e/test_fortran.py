"""Fortran, whose modules order the compiles."""

import gzip
import sys
import tracemalloc

import pytest
from harness import FORTRAN, MAIN, MPI, PACKAGE, needs, output

from mcpy_rules.fortran import scan

pytestmark = FORTRAN


def module(name, value, uses=""):
    return f"module {name}\n{uses}\ninteger, parameter :: {name}_value = {value}\nend module\n"


def program(expression, uses):
    return f"{uses}\nprint '(i0)', {expression}\nend\n"


CHAIN = {
    "mcpy.toml": PACKAGE,
    "src/main.f90": program("a_value + twice(1)", "use a\nuse z, only: twice"),
    "src/a.f90": module("a", "z_value + y_value", "use z\nuse y"),
    "src/z.f90": module("y", 10)
    + "module z\nuse y\ninteger, parameter :: z_value = 30\ncontains\n"
    + "integer function twice(n)\ntwice = 2 * n\nend function\nend module\n",
}


def compiled(project):
    return [line.split()[-1] for line in project.ran() if line.startswith("fortran ")]


@pytest.mark.slow
def test_users_are_compiled_after_their_modules_and_only_if_those_change(project):
    assert project.write(CHAIN).run() == "42"
    assert project.ran() == []
    project.edit("src/z.f90", "2 * n", "3 * n")
    assert compiled(project) == ["src/z.f90"]
    project.edit("src/z.f90", "= 30", "= 40")
    project.backdate("src/z.f90")
    assert compiled(project) == ["src/a.f90", "src/main.f90", "src/z.f90"]
    assert project.run() == "53"
    project.mcpy("check")


def test_a_module_that_is_gone_is_not_found_again(project):
    project.write(CHAIN).build()
    project.edit("src/a.f90", "module a\n", "module ab\n")
    assert "did you mean `ab`" in project.refused("module-missing")
    project.edit("src/a.f90", "module ab\n", "module a\n")
    project.edit("src/z.f90", "use y", "use y\nuse a")
    assert "src/a.f90" in project.refused("module-cycle")


@pytest.mark.slow
@pytest.mark.parametrize("place", ["a.mod", "src/a.mod"])
def test_a_module_that_another_build_left_is_refused(project, place):
    project.write(CHAIN).build()
    said = project.write({place: ""}).mcpy("build", status=1)
    assert f"{place} would hide" in said.stdout + said.stderr


@pytest.mark.slow
def test_modules_come_from_packages_and_generators(project):
    generator = f"import sys; open(sys.argv[1], 'w').write({module('made', 2)!r})"
    project.write({
        "mcpy.toml": PACKAGE + """
            [dependencies]
            lib = { path = "lib" }
            [actions.generate]
            role = "source"
            command = ["${python}", "generate.py", "${gen}/made.f90"]
            outputs = ["${gen}/made.f90"]
        """,
        "generate.py": generator,
        "src/main.f90": program("made_value + lib_value", "use made\nuse lib"),
        "tests/sum.f90": "use made\nif (made_value /= 2) error stop\nend\n",
        "lib/mcpy.toml": '[package]\nname = "lib"\n[dependencies]\nbase = { path = "../base" }',
        "lib/src/lib.f90": module("lib", "base_value", "use base"),
        "base/mcpy.toml": '[package]\nname = "base"',
        "base/src/base.f90": module("base", 40),
    })  # fmt: skip
    assert project.run() == "42"
    assert [test["status"] for test in project.json("test")["tests"]] == ["passed"]
    project.edit("generate.py", "= 2", "= 3")
    project.edit("base/src/base.f90", "40", "50")
    assert project.run() == "53"


def test_two_programs_have_a_module_of_one_name(project):
    targets = "".join(f'[targets.{n}]\nkind = "bin"\nsources = ["main.f90", "{n}.f90"]\n' for n in "pq")
    files = {"main.f90": program("m_value", "use m"), "p.f90": module("m", 1), "q.f90": module("m", 2)}
    project.write({"mcpy.toml": PACKAGE + targets, **files})
    assert (project.run("p"), project.run("q")) == ("1", "2")


@pytest.mark.parametrize(
    "name,uses",
    [
        ("main.f90", "USE :: A, ONLY: A_VALUE ! use nothing"),
        ("main.f90", "use iso_fortran_env; use, non_intrinsic :: a; use ieee_arithmetic"),
        ("main.f90", "us&\n  ! A comment.\n  &e &\n a\ncharacter(*), parameter :: s = 'it; use none !'"),
        ("main.f90", "use a\ncharacter(*), parameter :: s = 'it; use none; &\n  &goes on'"),
        ("main.f90", "\ufeffuse a\r"),
        ("main.f90", "include 'uses.inc'"),
        ("main.f90", "!$ use a\nuse omp_lib"),
        ("main.F90", '#ifdef WANTED\n#include "uses.inc"\n#else\nuse none\n#endif'),
        ("main.f", "C     use none\n      use\n     & a" + " " * 64 + "0010"),
        ("main.f", "\tuse\n\t1 a"),
        ("main.f", "      U SEA"),
    ],
)
def test_a_use_is_found_however_it_is_written(project, name, uses):
    manifest = PACKAGE + '[build]\ndefines = ["WANTED"]\ndeps = ["cc:openmp"]'
    files = {"mcpy.toml": manifest, "src/z.f90": module("a", 42), "src/uses.inc": "use a\n"}
    (project.write(files).root / "src" / name).write_text(f"{uses}\n      print '(i0)', a_value\n      end\n")
    assert project.run() == "42"


@pytest.mark.parametrize("name", ["MAIN.F", "Main.f90"])
def test_main_may_be_in_capitals(project, name):
    source = "!\n      print '(i0)', {} * n()\n      end\n"
    files = {f"src/{name}": source.format(1), "tests/twice.f": source.format(2)}
    project.write({"mcpy.toml": PACKAGE, "src/n.f90": "function n()\nn = 7\nend\n", **files})
    assert project.run() == "7"
    assert project.run("twice") == "14"


def test_an_error_about_a_module_is_printed_once(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.f90": "use absent\nend\n"})
    said = project.mcpy("build", status=1).stderr
    assert [said.count(text) for text in ("error[module-missing]", "help:", "was compiled")] == [1, 1, 1]


def with_flags(*flags):
    return f"{PACKAGE}[build]\nfortran.flags = {list(flags)}\n"


def compile_outside(directory, text):
    directory.mkdir(exist_ok=True)
    output("gfortran", "-fsyntax-only", "-ffree-form", "-x", "f95", "-", input=text, cwd=directory)


@pytest.mark.parametrize("flag,mark", [("-fopenmp-simd", "!$"), ("-fd-lines-as-code", "D ")])
def test_a_flag_turns_lines_into_code(project, flag, mark):
    source = f"{mark}    use z\n!$    include 'v.inc'\n      print '(i0)', z_value\n      end\n"
    files = {"src/main.f": source, "src/z.f90": module("z", 7), "src/v.inc": ""}
    assert project.write({"mcpy.toml": with_flags(flag), **files}).run() == "7"
    assert "src/main.f" in compiled(project.write({"src/v.inc": "C     A comment.\n"}))


def test_the_variables_that_gfortran_obeys_are_inputs(project):
    files = {"one/n.h": "#define N 1\n", "two/n.h": "#define N 2\n", "two/first/none": ""}
    project.write({"mcpy.toml": PACKAGE, "src/main.F90": program("N", "#include <n.h>"), **files})
    project.env["CPATH"] = "one"
    assert project.run() == "1"
    project.env["CPATH"] = "first:."
    assert project.mcpy("run", cwd=project.root / "two").stdout.strip() == "2"
    project.write({"two/first/n.h": "#define N 3\n"})
    assert project.mcpy("run", cwd=project.root / "two").stdout.strip() == "3"


def test_a_module_from_outside_may_come_late_and_be_hidden(project):
    # A Makefile's `-J` names where its modules are.
    project.write({"mcpy.toml": with_flags("-J", "mods"), "src/main.f90": program("m_value", "use m")})
    project.refused("module-missing")
    for value, place in enumerate(["mods", "src", "."]):
        compile_outside(project.root / place, module("m", value))
        assert project.run() == str(value)


def test_a_submodule_extends_a_module_from_outside(project):
    text = "module z\ninterface\nmodule integer function f()\nend function\nend interface\nend\n"
    compile_outside(project.root / "include", text)
    body = "submodule (z) b\ncontains\nmodule procedure f\nf = 42\nend procedure\nend\n"
    files = {"mcpy.toml": PACKAGE, "src/main.f90": program("f()", "use z"), "src/b.f90": body}
    assert project.write(files).run() == "42"


@pytest.mark.parametrize(
    "start,cure",
    [
        (gzip.compress(b"GFORTRAN module version '99' created from m.f90"), "pin the newest gfortran"),
        (gzip.compress(b"GFORTRAN module version '14' created from m.f90"), "a gfortran before 8"),
        (b"V34 :0x24 m", "another compiler"),
    ],
    ids=["newer", "older", "foreign"],
)
def test_a_module_of_another_compiler_is_explained(project, start, cure):
    project.write({"mcpy.toml": PACKAGE, "src/main.f90": "use m\nend\n", "include/m.mod": ""})
    (project.root / "include/m.mod").write_bytes(start)
    assert cure in project.refused("module-unsupported")


def test_flags_that_need_a_library_reach_the_link(project):
    source = "use omp_lib\ncall omp_set_num_threads(3)\nprint '(i0)', omp_get_max_threads()\nend\n"
    project.env["FFLAGS"] = "-static-libgfortran"
    assert project.write({"mcpy.toml": with_flags("-fopenmp"), "src/main.f90": source}).run() == "3"
    assert "libgfortran" not in output("readelf", "-d", project.artifact("app"))


def test_includes_nest_deeply_and_a_directory_may_be_absent(project):
    files = {f"src/{n}.inc": f"include '{n + 1}.inc'\n" for n in range(1000)} | {"src/1000.inc": "use m\n"}
    files |= {
        "src/main.f90": program("m_value", "include '0.inc'"),
        "src/z.f90": "module m\ninteger :: m_value = 5\nend",
    }
    manifest = PACKAGE + '[build]\nwarnings = "error"\ninclude_dirs = ["absent"]'
    assert project.write({"mcpy.toml": manifest, **files}).run() == "5"


LONG = {
    "a continued statement": lambda n: "      x = 1\n" + "     & + 1\n" * n,
    "an open string": lambda n: "      x = '" + '"a" & ' * n,
    "blanks": lambda n: "      include" + " " * 8 * n + "x\n" + "\n" * n,
    "uses": lambda n: "".join(f"      use m{number}\n" for number in range(n)),
}


@pytest.mark.parametrize("is_fixed", [True, False])
@pytest.mark.parametrize("text", LONG.values(), ids=LONG)
def test_the_cost_of_a_scan_follows_the_size_of_the_source(text, is_fixed):
    def cost(size):
        calls = []
        form = scan.Form(is_fixed, None, pads=True, has_openmp_lines=True, has_debug_lines=True)
        tracemalloc.start()
        scan.SourceScan(text(size), form, [])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        sys.setprofile(lambda *_: calls.append(None))
        scan.SourceScan(text(size), form, [])
        sys.setprofile(None)
        return peak, len(calls)

    assert all(large < 15 * small for small, large in zip(cost(300), cost(3000), strict=True))


def test_an_included_file_is_tracked_and_may_be_hidden(project):
    manifest = PACKAGE + '[build]\ninclude_dirs = ["first", "second"]'
    files = {"src/main.f90": program("v", "include 'v.inc'"), "src/m.f90": module("m", 3), "first/none": ""}
    project.write({"mcpy.toml": manifest, "second/v.inc": "integer, parameter :: v = 1\n", **files})
    assert project.run() == "1"
    project.edit("second/v.inc", "1", "2")
    assert project.run() == "2"
    assert project.write({"first/v.inc": "integer, parameter :: v = 4\n"}).run() == "4"


def test_a_submodule_changes_without_its_modules_users(project):
    project.write({
        "mcpy.toml": PACKAGE,
        "src/main.f90": program("f()", "use z"),
        "src/z.f90": "module z\ninterface\nmodule integer function f()\nend function\nend interface\nend\n",
        "src/b.f90": "submodule (z) b\ninteger :: hidden = 40\nend\n",
        "src/a.f90": "submodule (z:b) a\ncontains\nmodule procedure f\nf = hidden + 2\nend procedure\nend\n",
    })  # fmt: skip
    assert project.run() == "42"
    project.edit("src/a.f90", "+ 2", "+ 3")
    assert compiled(project) == ["src/a.f90"]
    assert project.run() == "43"


@pytest.mark.slow
def test_an_installed_library_serves_gfortran_and_mcpy(project):
    text = "module lib\ncontains\nsubroutine say\nprint '(i0)', 42\nend subroutine\nend module\n"
    project.write({"lib/mcpy.toml": '[package]\nname = "lib"', "lib/src/lib.f90": text})
    done = project.mcpy("install", "-C", "lib", "--prefix", str(prefix := project.scratch / "prefix"))
    assert "not-bundled" not in done.stderr
    project.env["PKG_CONFIG_PATH"] = str(prefix / "lib/pkgconfig")
    manifest = PACKAGE + '[dependencies]\nlib = { pkg_config = "lib" }'
    assert project.write({"mcpy.toml": manifest, "src/main.f90": "use lib\ncall say\nend\n"}).run() == "42"
    words = output("pkg-config", "--cflags", "--libs", "lib", env=project.env).split()
    output("gfortran", "src/main.f90", *words, cwd=project.root)
    assert output(project.root / "a.out") == "42"
    # The project's own module is preferred to the library's.
    assert project.write({"src/lib.f90": text.replace("42", "43")}).run() == "43"


@pytest.mark.slow
@MPI
@needs("mpifort")
def test_mpi(project):
    text = """
        use mpi_f08
        integer :: size
        call MPI_Init()
        call MPI_Comm_size(MPI_COMM_WORLD, size)
        print '(i0)', size
        call MPI_Finalize()
        end
    """
    project.write({"mcpy.toml": PACKAGE + '[targets.app]\nkind = "bin"\nranks = 2\n', "src/main.f90": text})
    assert "fortran:mpi" in project.refused("module-missing")
    project.edit("mcpy.toml", "ranks", 'deps = ["fortran:mpi"]\nranks')
    assert project.run().split() == ["2", "2"]
    # The wrapper may also be the compiler, and then the link needs its libraries.
    project.env["FC"] = "mpifort"
    project.edit("mcpy.toml", 'deps = ["fortran:mpi"]\n', "")
    assert project.run().split() == ["2", "2"]


def test_only_a_build_with_fortran_needs_its_compiler(project):
    project.env["FC"] = "gcc"
    project.write({"mcpy.toml": PACKAGE, "src/main.c": MAIN, "src/notes.txt": ""}).build()
    assert not list(project.root.glob("target/.mcpy/probe-fortran*"))
    assert "gfortran" in project.write({"src/a.f90": module("a", 1)}).refused("tool-missing")


@pytest.mark.large
def test_a_pinned_gfortran(pinning):
    pinning.write({**CHAIN, "mcpy.toml": PACKAGE + '[toolkits]\ngfortran = "15"'})
    assert pinning.run() == "42"
    assert b"GNU Fortran2008 15" in pinning.artifact("app").read_bytes()


def test_a_pinned_gcc_links_the_machines_gfortran_and_cannot_count_its_lines(pinning):
    pinning.env["CPPFLAGS"] = "-DVALUE=42"
    manifest = PACKAGE + '[toolkits]\ngcc = "15"'
    pinning.write({"mcpy.toml": manifest, "src/main.F90": program("VALUE", ""), "tests/t.f90": "end"})
    assert pinning.run() == "42"
    assert "gcc 15" in pinning.refused("tool-missing", "--coverage", verb="test")
    pinning.refused("usage", "src/main.F90", verb="lint", status=2)

"""Fortran, whose modules order the compiles."""

import pytest
from harness import FORTRAN, MAIN, MPI, PACKAGE, needs, output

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


@pytest.mark.parametrize("place", ["a.mod", "src/a.mod"])
def test_a_module_that_another_build_left_is_refused(project, place):
    said = project.write({**CHAIN, place: ""}).mcpy("build", status=1)
    assert f"{place} would hide" in said.stdout + said.stderr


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
    assert [each["status"] for each in project.json("test")["tests"]] == ["passed"]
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
    ],
)
def test_a_use_is_found_however_it_is_written(project, name, uses):
    manifest = PACKAGE + '[build]\ndefines = ["WANTED"]\ndeps = ["cc:openmp"]'
    files = {"mcpy.toml": manifest, "src/z.f90": module("a", 42), "src/uses.inc": "use a\n"}
    (project.write(files).root / "src" / name).write_text(f"{uses}\n      print '(i0)', a_value\n      end\n")
    assert project.run() == "42"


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

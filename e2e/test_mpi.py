"""What MPI's wrapper may print, and which launcher starts the ranks."""

import os
import shlex

import pytest
from harness import FORTRAN, MPI, PACKAGE, needs, output

RANKS = '[targets.t]\nkind = "test"\nranks = 2\n'
SIZE = """
    #include <mpi.h>
    #include <stdio.h>
    int n;
    int main(void) { MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &n); printf("%d\\n", n); MPI_Finalize(); }
"""
CALLER = "int MPI_Init(void);\nint main(void) { return MPI_Init(); }"


def said(project, *words, status=0):
    return [test["output"] for test in project.json("test", *words, status=status)["tests"]]


def stand_in(project, name):
    """The prefix of an MPI with one function. Its launcher prints its name, and runs two ranks in turn."""
    prefix = project.scratch / name
    script = f'#!/bin/sh\n[ "$1" = --version ] && exec echo HYDRA\necho "{name}"; shift 2; "$@" && "$@"'
    project.write({f"../{name}/include/mpi.h": "int MPI_Init(void);", f"../{name}/bin/mpiexec": script})
    (prefix / "lib").mkdir()
    code = "int PMPI_Init(void) { return 0; }\nint MPI_Init(void) { return PMPI_Init(); }"
    output("cc", "-c", "-fPIC", "-xc", "-", "-o", "mpi.o", input=code, cwd=prefix)
    output("cc", "-shared", "mpi.o", "-Wl,-soname,libmpi.so", "-o", "lib/libmpi.so", cwd=prefix)
    output("ar", "rc", "lib/libmpi.a", "mpi.o", cwd=prefix)
    return prefix


@pytest.mark.parametrize(
    "shown",
    [
        'ccache gcc -I"{0}/include" -L"{0}/lib" -DN=1 -lmpi',
        "nice -n 5 env A=1 gcc -qopenmp -I{0}/include -D N=1 -L{0}/lib -Wl,-rpath -Wl,{0}/lib -lmpi",
        "loading it's module -\ngcc -isystem '{0}/include' -DN=1 -L '{0}/lib' -Xlinker -O1 -l mpi -z now",
        'gcc -flto=auto -specs=none -DN=1 -I "{0}/include" "{0}/lib/libmpi.so" -lm',
        'gcc -DN=1 -I"{0}/include" -L"{0}/lib" -Wl,-Bstatic -lmpi -Wl,-Bdynamic',
    ],
)
def test_only_what_describes_mpi_is_taken_from_a_wrapper(project, shown):
    prefix = stand_in(project, "my mpi")
    project.write({
        "../my mpi/bin/mpicc": f"#!/bin/sh\necho {shlex.quote(shown.format(prefix))}",
        "mcpy.toml": f'{PACKAGE}[build]\ndeps = ["cc:mpi"]\n{RANKS}',
        "tests/t.c": "#include <mpi.h>\nint main(void) { return MPI_Init() + N - 1; }",
    })  # fmt: skip
    project.env["MPICC"] = str(prefix / "bin/mpicc")
    assert said(project) == ["my mpi"]
    program = project.artifact("t", "t")
    assert output(program) == "" and ("libmpi" in output("ldd", program)) == ("-Bstatic" not in shown)


@pytest.mark.slow
@MPI
def test_a_wrappers_variables_are_obeyed(project):
    project.write({"mcpy.toml": f'{PACKAGE}[build]\ndeps = ["cc:mpi"]\n{RANKS}', "tests/t.c": SIZE})
    project.env.update(OMPI_CC="env gcc", MPICH_CC="env gcc")
    assert said(project) == ["2\n2"]
    project.env.update(OMPI_CC="gcc -DMPI_Finalize=nowhere", MPICH_CC="gcc -DMPI_Finalize=nowhere")
    assert "nowhere" in project.refused("build-failed", verb="test")


@FORTRAN
def test_gfortran_is_as_lenient_as_the_wrapper_makes_it(project):
    project.write({
        "../mpifort": "#!/bin/sh\necho gfortran -fallow-argument-mismatch -lm",
        "mcpy.toml": f'{PACKAGE}[build]\ndeps = ["fortran:mpi"]',
        "src/a.f90": "subroutine both\ncall send(1)\ncall send(1.0)\nend",
    })  # fmt: skip
    project.env["MPIFC"] = str(project.scratch / "mpifort")
    assert "mismatch" in project.mcpy("build").stderr


def test_the_launcher_is_that_of_the_mpi_that_is_loaded(project):
    linked, other = stand_in(project, "linked"), stand_in(project, "other")
    project.env["PATH"] = f"{other}/bin{os.pathsep}{project.env['PATH']}"
    # The test has its MPI only through a prebuilt library.
    code = "int MPI_Init(void);\nint solve(void) { return MPI_Init(); }"
    link = [f"-L{linked}/lib", f"-Wl,-rpath,{linked}/lib", "-lmpi", "-o", project.scratch / "libsolver.so"]
    output("cc", "-shared", "-fPIC", "-xc", "-", *link, input=code)
    project.write({
        "mcpy.toml": f'{PACKAGE}{RANKS}libs = ["{project.scratch}/libsolver.so"]\n'
        '[targets.u]\nkind = "test"\nranks = 2\ncommand = ["sh", "-c", "true"]',
        "tests/t.c": "int solve(void);\nint main(void) { return solve(); }",
    })  # fmt: skip
    assert said(project) == ["linked", "linked"] and said(project, "t", "--with", "env") == ["linked"]

    # A prefix may hold the launchers of two MPIs.
    (linked / "bin/mpiexec").rename(linked / "bin/mpiexec.mpich")
    project.write({"../linked/bin/mpiexec": "#!/bin/sh\necho Open MPI"})
    assert said(project, "t") == ["linked"]
    (linked / "bin/mpiexec.mpich").unlink()
    assert "MPIEXEC" in said(project, "t", status=1)[0]
    project.env["MPIEXEC"] = "mpiexec"
    assert said(project, "t") == ["other"]


def test_a_commands_own_program_chooses_the_launcher(project):
    linked, other = stand_in(project, "linked"), stand_in(project, "other")
    link = [f"-L{linked}/lib", f"-Wl,-rpath,{linked}/lib", "-lmpi", "-o", other / "bin/solver"]
    output("cc", "-xc", "-", *link, input=CALLER)
    project.env["PATH"] = f"{other}/bin{os.pathsep}{project.env['PATH']}"
    project.write({"mcpy.toml": f'{PACKAGE}{RANKS}command = ["env", "solver"]'})
    assert said(project) == ["linked"]


def test_a_static_mpi_of_unknown_origin_is_not_guessed_at(project):
    prefix = stand_in(project, "static")
    project.write({"mcpy.toml": f'{PACKAGE}{RANKS}libs = ["{prefix}/lib/libmpi.a"]', "tests/t.c": CALLER})
    assert "MPIEXEC" in said(project, status=1)[0]


@needs("mpiexec")
def test_conda_forges_mpi_makes_one_world(pinning):
    manifest = f'{PACKAGE}[dependencies]\nmpich = {{ conda = "mpich", libs = ["mpi"] }}\n{RANKS}'
    assert said(pinning.write({"mcpy.toml": manifest, "tests/t.c": SIZE})) == ["2\n2"]

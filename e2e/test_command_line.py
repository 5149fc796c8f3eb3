import json
import os
import pty
import shutil
import subprocess

import pytest
from harness import MAIN, PACKAGE, SM80, device_code, output, prints


@pytest.fixture
def hello(project):
    return project.write({"mcpy.toml": PACKAGE, "src/main.cpp": prints("1")})


@pytest.mark.slow
def test_new_writes_a_project_that_runs(project):
    project.mcpy("new", "greeter")
    assert project.run("-C", "greeter") == "Hello, world!"
    assert (project.root / "greeter/target/dev/bin/greeter").exists()
    project.refused("already-exists", "greeter", verb="new")
    project.refused("usage", 'bad"name', verb="new", status=2)


@pytest.mark.slow
def test_new_with_an_accel_has_a_kernel_and_a_fallback(project):
    project.mcpy("new", "kernels", "--accel", "cuda")
    assert "sm_80" in device_code(project.artifact("kernels", "-C", "kernels"))
    assert project.run("-C", "kernels", "--no-accel") == "12 24 36 48"
    project.mcpy("new", "chosen", "--accel", "cuda+sm_86")
    assert project.json("plan", "-C", "chosen")["accel"] == "cuda+{sm_86}"
    project.refused("accel-unknown-backend", "other", "--accel", "cdua", verb="new")
    assert not (project.root / "other").exists()


@pytest.mark.slow
def test_run_keeps_the_callers_directory_arguments_input_and_status(project):
    main = """
        #include <csignal>
        #include <cstdio>
        #include <cstdlib>
        #include <unistd.h>
        int main(int argc, char** argv) {
            if (argc == 2) std::raise(SIGSEGV);
            std::printf("%s|%s|%s|%s|%c", getcwd(nullptr, 0), argv[1], argv[2],
                        std::getenv("E"), std::getchar());
            return 3;
        }
    """
    manifest = "[targets.app]\nkind = 'bin'\nargs = ['first']\nenv = { E = 'set' }"
    project.write({"mcpy.toml": PACKAGE + manifest, "src/main.cpp": main, "input": "x"})
    for argument in ("--release", "a b"):
        with open(project.root / "input") as given:
            done = project.mcpy("run", "--", argument, status=3, cwd=project.root / "src", stdin=given)
        assert done.stdout == f"{project.root}/src|first|{argument}|set|x"
    project.mcpy("run", status=139)


def test_the_project_is_found_from_below_and_through_dash_c(hello):
    assert hello.mcpy("-C", "app/src", "run", cwd=hello.scratch).stdout == "1\n"
    assert hello.mcpy("run", "-C", "app", cwd=hello.scratch).stdout == "1\n"
    assert "manifest-missing" in hello.mcpy("build", cwd=hello.scratch, status=1).stderr


@pytest.mark.parametrize(
    "words",
    [
        ("--accel", "cuda", "--no-accel"),
        ("--relaese",),
        ("-j", "0"),
        ("-D", "x"),
        ("--release", "--profile", "dev"),
    ],
)
def test_usage_errors_exit_2_and_are_json_too(hello, words):
    hello.refused("usage", *words, status=2)


def test_unknown_names_get_suggestions(hello):
    assert "did you mean `build`" in hello.mcpy("biuld", status=2).stderr
    assert "did you mean `app`" in hello.refused("target-unknown", "apq")
    assert "^" in hello.refused("accel-invalid", "--accel", "cuda+{sm_80")


def test_stdout_holds_only_results(hello):
    done = hello.mcpy("build", "-v")
    assert done.stdout == "" and "-c src/main.cpp" in done.stderr and "\x1b" not in done.stderr
    assert hello.mcpy("build", "-q", "--release").stderr == ""
    assert hello.json("run")["ran"] == 0


def test_plan_lists_actions_and_runs_none(hello):
    answer = hello.json("plan")
    compiling, linking = answer["actions"]
    assert (answer["accel"], answer["build_dir"]) == ("", str(hello.root / "target/dev"))
    assert compiling["inputs"][0] == "src/main.cpp" and compiling["outputs"][0] in linking["inputs"]
    assert hello.objects() == []
    assert (hello.root / "target/dev/build.ninja").exists()


def test_a_failed_compile_shows_the_compilers_message(hello):
    hello.write({"src/main.cpp": "int main() { oops; }"})
    assert "src/main.cpp:1:14: error" in hello.mcpy("build", status=1).stderr
    assert "oops" in hello.refused("build-failed")


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_a_progress_line_and_colour(hello, no_colour):
    hello.write({"src/main.cpp": "#warning look\n" + MAIN}).env.update(TERM="xterm", NO_COLOR=no_colour)
    ours, theirs = pty.openpty()
    hello.start("build", stderr=theirs).communicate()
    shown = os.read(ours, 1 << 16).decode()
    assert "\r[1/2] cc src/main.cpp\x1b[K" in shown
    assert ("\x1b[1;33mwarning" in shown) != bool(no_colour)


@pytest.mark.slow
def test_clean_removes_only_what_is_mcpys(hello):
    hello.build()
    hello.build("--release")
    output("git", "init", hello.root)
    assert "target" not in output("git", "status", "--short", cwd=hello.root)
    hello.write({"target/cargo/kept": ""}).mcpy("clean")
    assert sorted(path.name for path in (hello.root / "target").iterdir()) == [".gitignore", "cargo"]
    shutil.rmtree(hello.root / "target/cargo")
    assert hello.build()["ran"] == 2
    hello.mcpy("clean")
    assert sorted(path.name for path in hello.root.iterdir()) == [".git", "mcpy.toml", "src"]


@pytest.mark.slow
def test_doctor_works_anywhere_and_writes_nothing(project):
    project.env["CUDA_PATH"] = str(project.scratch)
    answer = project.json("doctor")
    assert "cuda.toolkit" not in answer["facts"]
    assert any(diagnostic["code"] == "tool-missing" for diagnostic in answer["diagnostics"])
    assert all("help:" in diagnostic["message"] for diagnostic in answer["diagnostics"])
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": MAIN, "src/k.cu": ""})
    project.json("doctor", "--no-accel")
    project.refused("tool-missing", *SM80, verb="doctor")
    del project.env["CUDA_PATH"]
    project.pretend_driver(99000, card=90)
    shown = project.mcpy("doctor", *SM80).stdout
    assert "cuda.driver = 99.0" in shown and "Stand-in GPU (sm_90)" in shown and ": met" in shown
    assert sorted(path.name for path in project.root.iterdir()) == ["mcpy.toml", "src"]


def test_a_missing_compiler_is_named(hello):
    hello.env["CXX"] = "no-such-compiler"
    assert "no-such-compiler" in hello.refused("tool-missing")
    del hello.env["CXX"]
    hello.env["PATH"] = str(hello.scratch)
    assert "C++ compiler" in hello.refused("tool-missing")


def test_explain_version_and_completion(project):
    assert "optional = true" in " ".join(project.mcpy("explain", "accel-mismatch").stdout.split())
    assert "cuda.standard" in project.json("explain", "cuda-standard")["explanation"]
    assert "glob-empty" in project.refused("usage", "glob-emtpy", verb="explain", status=2)
    assert project.mcpy("--version").stdout.startswith("mcpy 0.")
    project.env["_MCPY_COMPLETE"] = "bash_source"
    subprocess.run(["bash", "-n"], input=project.mcpy().stdout, text=True, check=True)
    project.env.update(_MCPY_COMPLETE="bash_complete", COMP_WORDS="mcpy build --no-a", COMP_CWORD="2")
    assert project.mcpy().stdout == "plain,--no-accel\n"


@pytest.mark.parametrize(
    "text,place,advice",
    [
        ("[build]\nsorces = []", "build.sorces", "did you mean `sources`"),
        ("[build]\ndefines = 'A'", "build.defines", '["A"]'),
        ("[bulid]", "bulid", "did you mean `build`"),
        ("[build]\ncuda.rcd = true", "build.cuda.rcd", "did you mean `rdc`"),
        ("[build]\ncdua.rdc = true", "build.cdua", "did you mean `cuda`"),
        ("[build]\ndeps = ['cc:thread']", "build.deps[0]", "did you mean `cc:threads`"),
        ("[build]\ndefines = ['${pakage.name}']", "build.defines[0]", "did you mean `package.name`"),
        ("[targets.a]\nkind = 'binary'", "targets.a.kind", "did you mean `bin`"),
        ("[target.'cfg(acelerator = \"cuda\")'.build]", "target.", "did you mean `accelerator`"),
        ("[target.'cfg(compiler = \"gxx\")'.build]", "target.", "gcc"),
        ("[build\n", "line 3", "mend the TOML"),
        ("#" * (1 << 20), "mcpy.toml", "1 MiB"),
        ("x = " + "[" * 5000 + "]" * 5000, "mcpy.toml", "32 deep"),
        ("[build]\nsources = ['" + "{a,b}" * 40 + "']", "build.sources[0]", "1024"),
        ("[targets.a]\nkind = 'lib'\nwhen = '" + "not(" * 5000 + "'", "targets.a.when", "32 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_manifest_is_refused_with_its_place_and_a_suggestion(hello, text, place, advice):
    message = hello.write({"mcpy.toml": PACKAGE + text}).refused_in_process("manifest-invalid")
    assert place in message and advice in message


def test_a_build_with_nothing_to_do_loads_neither_the_engine_nor_ninja(hello):
    hello.env["PYTHONPROFILEIMPORTTIME"] = "1"
    heavy = {"click", "tomli", "mcpy.pipeline", "ninja", "typing", "dataclasses"}

    def imported():
        return {line.rpartition("|")[2].strip() for line in hello.mcpy("build").stderr.splitlines()}

    first = imported()
    assert heavy <= first and "networkx" not in first
    assert not heavy & imported()
    assert json.loads(hello.mcpy("build", "--format=json").stdout)["ran"] == 0

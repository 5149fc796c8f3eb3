import os
import textwrap
from xml.etree import ElementTree

import pytest
from harness import KERNEL, MAIN, MPI, PACKAGE, SM80, output


def exits(status, text=""):
    return f'#include <cstdio>\nint main() {{ std::puts("{text}"); return {status}; }}'


def statuses(project, *words, status=0):
    return {test["name"]: test["status"] for test in project.json("test", *words, status=status)["tests"]}


def test_passed_failed_and_skipped_are_told_apart(project):
    tests = {"good": exits(0, "quiet"), "bad": exits(1, r"loud <&> \1"), "absent": exits(77, "no licence")}
    project.write({"mcpy.toml": PACKAGE, **{f"tests/{name}.cpp": text for name, text in tests.items()}})
    assert project.build()["ran"] == 0
    done = project.mcpy("test", "--junit", "out/results.xml", status=1)
    assert "1 passed, 1 failed, 1 skipped" in done.stdout and "no licence" in done.stdout
    assert "loud" in done.stderr and "quiet" not in done.stdout + done.stderr
    suite = ElementTree.parse(project.root / "out/results.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert "loud <&>" in suite.find("testcase[@name='bad']/failure").text

    assert statuses(project, "goo", "a*t") == {"good": "passed", "absent": "skipped"}
    assert statuses(project, "absent", "--no-skip", status=1) == {"absent": "failed"}


def test_no_tests_is_a_failure(project):
    project.write({"mcpy.toml": PACKAGE}).refused("no-tests", verb="test")
    project.write({"tests/one.cpp": MAIN}).refused("no-tests", "two", verb="test")
    assert statuses(project) == {"one": "passed"}


def test_a_test_runs_in_the_root_with_the_programs_objects_but_main(project):
    test = '#include <unistd.h>\nint part();\nint main() { return part() + access("mcpy.toml", F_OK); }'
    sources = {"src/main.cpp": exits(9), "src/part.cpp": "int part() { return 0; }"}
    project.write({"mcpy.toml": PACKAGE, "tests/part.cpp": test, **sources})
    assert "1 passed" in project.mcpy("test", cwd=project.root / "src").stdout


def test_tests_run_side_by_side(project):
    # Opening either end of a named pipe waits for the other.
    os.mkfifo(project.root / "pipe")
    manifest = "".join(f"[targets.{name}]\nkind = 'test'\ntimeout = 60\n" for name in "rw")
    tests = {
        f"tests/{m}.cpp": f'#include <cstdio>\nint main() {{ return !fopen("pipe", "{m}"); }}' for m in "rw"
    }
    project.write({"mcpy.toml": PACKAGE + manifest, **tests})
    assert statuses(project, "-j", "2") == {"r": "passed", "w": "passed"}


def test_a_test_that_hangs_is_killed_with_its_children(project):
    os.mkfifo(project.root / "pipe")
    source = """
        #include <fcntl.h>
        #include <unistd.h>
        int main() {
            int pipe = open("pipe", O_WRONLY);
            if (!fork()) {
                if (!fork()) setsid();
                write(pipe, "x", 1);
            }
            pause();
        }
    """
    project.write(
        {"mcpy.toml": PACKAGE + "[targets.hang]\nkind = 'test'\ntimeout = 1", "tests/hang.cpp": source}
    )
    process = project.start("test")
    # The pipe ends when the last process that holds it is gone.
    assert (project.root / "pipe").read_text() == "xx"
    assert "timed out" in process.communicate()[0] and process.returncode == 1


@pytest.mark.slow
def test_needs_device_skips_unless_a_card_can_run_the_build(project):
    manifest = "[targets.gpu]\nkind = 'test'\nneeds_device = true"
    project.write({"mcpy.toml": PACKAGE + manifest, "tests/gpu.cpp": MAIN, "tests/k.cu": KERNEL + MAIN})
    assert statuses(project, "--no-accel") == {"gpu": "skipped", "k": "skipped"}
    for card, expected in [(0, "no cuda device"), (75, "(sm_75) cannot run"), (86, "2 passed")]:
        project.pretend_driver(99000, card)
        assert expected in project.mcpy("test", *SM80).stdout


def test_a_sanitizers_report_is_never_hidden(project):
    overflow = "int main(int count, char** words) { int sum = 2147483647; sum += count; return 0; }"
    project.write({"mcpy.toml": PACKAGE + "[profile.dev]\nsanitize = ['undefined']", "tests/t.c": overflow})
    assert "signed integer overflow" in project.refused("test-failed", verb="test")
    project.env["UBSAN_OPTIONS"] = "exitcode=77"
    assert statuses(project, status=1) == {"t": "failed"}
    project.env["UBSAN_OPTIONS"] = "halt_on_error=0"
    assert "signed integer overflow" in project.warnings(verb="test")["sanitizer-report"]
    project.write({"tests/t.c": '#include <stdio.h>\nint main(void) { puts("all well"); }'})
    assert project.warnings(verb="test") == {} and "all well" in project.mcpy("test", "-v").stderr


def test_a_test_loads_this_builds_library_and_not_an_installed_copy(project):
    project.write({
        "mcpy.toml": PACKAGE + '[targets.core]\nkind = "shared"',
        "src/core.c": "int broken(void) { return 0; }",
        "tests/t.c": "int broken(void);\nint main(void) { return broken(); }",
    })  # fmt: skip
    project.mcpy("install", "--prefix", str(installed := project.scratch / "prefix"))
    project.edit("src/core.c", "return 0", "return 1")
    plain = dict(project.env)
    for name, value in {
        "LD_LIBRARY_PATH": "{}",
        "LDFLAGS": "-Wl,-rpath,{}",
        "CFLAGS": "-Wl,-rpath,{}",
    }.items():
        project.env = {**plain, name: value.format(installed / "lib")}
        assert statuses(project, status=1) == {"t": "failed"}, name
        project.mcpy("run", "t", status=1)


def test_a_failure_is_remembered_through_a_kill_and_a_skip(project):
    os.mkfifo(project.root / "pipe")
    manifest = """
        [targets.first]
        kind = "test"
        command = ["sh", "-c", "exit $STATUS"]
        [targets.second]
        kind = "test"
        command = ["sh", "-c", "[ $STATUS != 1 ] || { echo > pipe; sleep 600; }"]
    """
    project.write({"mcpy.toml": PACKAGE + textwrap.dedent(manifest)}).env["STATUS"] = "1"
    process = project.start("test", "-j1")
    (project.root / "pipe").read_text()
    process.kill()
    process.communicate()
    for status, expected in [("77", {"first": "skipped"}), ("0", {"first": "passed"}), ("0", {})]:
        project.env["STATUS"] = status
        assert statuses(project, "--failed") == expected
    project.mcpy("clean")
    assert statuses(project, "--failed") == {"first": "passed", "second": "passed"}


def test_a_named_report_is_written_through_a_link_or_a_pipe(project):
    project.write({"mcpy.toml": PACKAGE, "tests/t.c": MAIN, "kept/results.xml": ""})
    (project.root / "link.xml").symlink_to("kept/results.xml")
    project.mcpy("test", "--junit", "link.xml")
    assert (project.root / "link.xml").is_symlink()
    assert "<testcase" in (project.root / "kept/results.xml").read_text()
    os.mkfifo(project.root / "pipe")
    process = project.start("test", "--junit", "pipe")
    assert "<testcase" in (project.root / "pipe").read_text()
    process.communicate()


@pytest.mark.slow
@MPI
def test_a_rank_that_skips_hides_no_failure(project):
    source = """
        #include <mpi.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(int count, char** words) {
            int rank;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            if (count == 2) MPI_Abort(MPI_COMM_WORLD, atoi(words[1]));
            MPI_Finalize();
            usleep(rank * 300000);
            return atoi(words[1 + rank]);
        }
    """
    target = '[targets.t]\nkind = "test"\nranks = 2\ndeps = ["cc:mpi"]'
    project.write({"mcpy.toml": PACKAGE + target, "tests/t.c": source})
    for ends, expected in {"77 1": "failed", "77 77": "skipped", "77": "skipped", "0 0": "passed"}.items():
        assert statuses(project, "--", *ends.split(), status=int(expected == "failed")) == {"t": expected}
    project.write({"one-rank": '#!/bin/sh\n[ "$1" = -n ] && shift 2 && exec "$@"'})
    project.env["MPIEXEC"] = str(project.root / "one-rank")
    assert "1 ranks" in project.refused("test-failed", "--", "0", "0", verb="test")


def test_affected_takes_an_actions_input_for_data_that_any_test_may_open(project):
    action = '[actions.valid]\nrole = "check"\ntargets = ["app"]\ncommand = ["cat", "value.txt"]'
    project.write({
        "mcpy.toml": f'{PACKAGE}[targets.app]\nkind = "bin"\n[targets.apart]\nkind = "lib"\n'
        f'sources = ["apart.c"]\n{action}',
        "src/main.c": "int main(void) {}", "apart.c": "int apart;", "value.txt": "1",
        "tests/t.c": '#include <stdio.h>\nint main(void) { return fgetc(fopen("value.txt", "r")) != 49; }',
    }).build()  # fmt: skip
    for words in (["init"], ["add", "."], ["commit", "-m", "One"]):
        output("git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words, cwd=project.root)
    project.write({"value.txt": "2"}).mcpy("test", "--affected", "HEAD", status=1)

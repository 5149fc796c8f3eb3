"""A test's `expect` and `after`."""

import json

import pytest
from harness import MPI, PACKAGE

# Each row has a shell command, an `expect`, and the verdict.
ROWS = [
    ("exit 3", "status = 3", "passed"),
    ("exit 0", "status = 3", "failed"),
    ("exit 4", "status = 3", "failed"),
    ("exit 4", 'status = "failure"', "passed"),
    ("exit 0", 'status = "failure"', "failed"),
    ("kill -ABRT $$", 'status = "failure"', "failed"),
    ("sh -c 'kill -SEGV $$'; exit $?", 'status = "failure"', "failed"),
    ("sh -c 'kill -TRAP $$'; exit $?", 'status = "failure"', "failed"),
    ("sh -c 'kill -TERM $$'; exit $?", 'status = "any"', "failed"),
    ("exit 128", 'status = "failure"', "passed"),
    ("exit 255", 'status = "failure"', "passed"),
    ("no-such-program", 'status = "any"', "failed"),
    ("echo OK; exit 1", 'output = "^OK$"', "failed"),
    ("echo a; echo OK >&2; exit 1", 'status = "any", output = "^OK$"', "passed"),
    ("echo OK; kill -SEGV $$", 'status = "any", output = "OK"', "failed"),
    ("echo NOK", 'output = "^OK"', "failed"),
    ("echo FAIL; seq 200000", 'no_output = "FAIL"', "failed"),
    ("echo fine", 'no_output = "FAIL"', "passed"),
    ("echo FAIL; echo done > /dev/stderr", 'no_output = "FAIL"', "failed"),
    ("(sleep 0.2; echo FAIL) &", 'no_output = "FAIL"', "failed"),
    ("exit 77", "", "skipped"),
    ("exit 77", "skip = []", "failed"),
    ("exit 77", "status = 77", "passed"),
    ("exit 2", "skip = 2", "skipped"),
    ("echo no card; exit 1", 'skip = [2, "no card"]', "skipped"),
    ("echo no card; kill -ABRT $$", 'skip = "no card"', "failed"),
]


def shell_test(name, script, keys=""):
    return f'[targets.{name}]\nkind = "test"\ncommand = ["sh", "-c", {json.dumps(script)}]\n{keys}\n'


def verdicts(project, *words, status=0):
    return {test["name"]: test["status"] for test in project.json("test", *words, status=status)["tests"]}


@pytest.mark.parametrize("ranks", ["", pytest.param("ranks = 2", marks=[MPI, pytest.mark.slow])])
def test_each_expectation_gives_its_verdict(project, ranks):
    tests = (shell_test(f"t{n}", row[0], f"expect = {{ {row[1]} }}\n{ranks}") for n, row in enumerate(ROWS))
    found = verdicts(project.write({"mcpy.toml": PACKAGE + "".join(tests)}), status=1)
    assert [(*row[:2], found[f"t{n}"]) for n, row in enumerate(ROWS)] == ROWS


@pytest.mark.parametrize("options", ["log_path=asan", "print_summary=0"])
def test_a_crash_that_a_sanitizer_keeps_quiet_is_no_expected_failure(project, options):
    manifest = f'{PACKAGE}[build]\nexpect.status = "failure"\n[profile.dev]\nsanitize = ["address"]'
    tests = {
        "tests/crash.c": "int main() { *(volatile int*)0 = 1; }",
        "tests/one.c": "int main() { return 1; }",
    }
    project.env["ASAN_OPTIONS"] = options
    project.write({"mcpy.toml": manifest, **tests})
    assert verdicts(project, status=1) == {"crash": "failed", "one": "passed"}


def test_the_package_gives_defaults(project):
    tests = shell_test("a", "echo ERROR") + shell_test("b", "echo ERROR; exit 1", "expect.status = 1")
    tests += shell_test("c", "echo ERROR", 'expect.no_output = "FATAL"')
    project.write({"mcpy.toml": f'{PACKAGE}[build]\nexpect.no_output = "ERROR"\n{tests}'})
    assert verdicts(project, status=1) == {"a": "failed", "b": "failed", "c": "passed"}


def test_earlier_tests_run_first_and_must_pass(project):
    tests = shell_test("check", "grep -x b log", 'after = ["fill"]')
    tests += shell_test("fill", "grep -x a log && echo b >> log", 'after = ["setup"]')
    tests += shell_test("setup", "seq 300000 > log; echo a >> log; exit $(cat status)") + shell_test(
        "apart", "true"
    )
    project.write({"mcpy.toml": PACKAGE + tests, "status": "0"})
    assert verdicts(project, "check", "-j4") == dict.fromkeys(["check", "fill", "setup"], "passed")
    assert verdicts(project.write({"status": "77"}), "check") == dict.fromkeys(
        ["check", "fill", "setup"], "skipped"
    )
    failed = dict.fromkeys(["check", "fill", "setup"], "failed")
    assert verdicts(project.write({"status": "1"}), status=1) == {**failed, "apart": "passed"}
    assert not (project.root / "log").read_text().endswith("b\n")
    assert set(verdicts(project.write({"status": "0"}), "--failed")) == set(failed)


@pytest.mark.parametrize(
    "keys,code,text",
    [
        ('after = ["a"]', "dependency-cycle", "app/a"),
        ('after = ["nothing"]', "manifest-invalid", "no target `nothing`"),
        ('after = ["b"]\n[targets.b]\nkind = "lib"\nsources = []', "manifest-invalid", "no test"),
        ('expect.output = "("', "manifest-invalid", "no regular expression"),
        ("expect.status = 256", "manifest-invalid", "0 to 255"),
        ('expect.outpt = "a"', "manifest-invalid", "output"),
    ],
)
def test_a_mistake_is_refused(project, keys, code, text):
    project.write({"mcpy.toml": PACKAGE + shell_test("a", "true", keys)})
    assert text in project.refused_in_process(code)

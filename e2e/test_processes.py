"""What mcpy starts ends with it, and what it runs under changes no result."""

import fcntl
import functools
import json
import os
import select
import signal
import subprocess

import ninja
import pytest
from harness import MCPY, PACKAGE, needs

MAIN = {"src/main.c": "int main(void) { return 0; }"}
# It and its child, which heeds no request to stop, hold `pipe` open. They end by themselves if `hold` does.
STUBBORN = """
    #!/bin/sh
    exec 3> "$PIPES/pipe"
    (trap '' TERM INT HUP; exec 4< "$PIPES/hold"; echo started >&3; exec env -i cat <&4) &
    wait
"""
STARTS_IT = '#include <stdlib.h>\nint main(void) { return system("./stubborn"); }'


def check(script, name="a"):
    return f"[actions.{name}]\nrole = 'check'\ncommand = ['sh', '-c', '''{script}''']\n"


STARTERS = {
    "action": ("build", {"mcpy.toml": PACKAGE + check("./stubborn")}),
    "ctx.run": ("build", {"build.py": "def build(ctx): ctx.run(['./stubborn'])"}),
    "build.py": ("build", {"build.py": "import subprocess\ndef build(ctx): subprocess.run(['./stubborn'])"}),
    "git": (
        "tree",
        {"mcpy.toml": PACKAGE + "[dependencies]\nd = { git = 'repository' }", "bin/git": STUBBORN},
    ),
    "test": ("test", {"tests/t.c": STARTS_IT}),
    "program": ("run", {"src/main.c": STARTS_IT}),
}


@pytest.fixture
def holding(project):
    project.write({"mcpy.toml": PACKAGE, "stubborn": STUBBORN, **MAIN})
    project.env.update(PIPES=str(project.scratch), PATH=f"{project.root}/bin:{project.env['PATH']}")
    for name in ("pipe", "hold"):
        os.mkfifo(project.scratch / name)
    with open(project.scratch / "hold", "r+b", buffering=0):
        yield project


def ends(pipe):
    """Whether all that hold it go. The limit only turns a hang into a failure."""
    return bool(select.select([pipe], [], [], 60)[0]) and pipe.read() == ""


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("starter", STARTERS)
def test_no_descendant_outlives_mcpy(holding, starter, number):
    verb, files = STARTERS[starter]
    process = holding.write(files).start(verb, "--format=json")
    with open(holding.scratch / "pipe") as pipe:
        assert pipe.readline() == "started\n"
        process.send_signal(number)
        assert ends(pipe)
    answer = process.communicate()[0]
    if number == signal.SIGTERM:
        assert (process.returncode, json.loads(answer)["ok"]) == (143, False)


@pytest.mark.slow
def test_a_tool_that_times_out_is_killed_with_its_children(holding):
    process = holding.write({"build.py": "def build(ctx): ctx.run(['./stubborn'], timeout=2)"}).start("plan")
    with open(holding.scratch / "pipe") as pipe:
        assert pipe.readline() == "started\n" and ends(pipe)
    assert "error[tool-failed]" in process.communicate()[1]


def test_a_build_that_ends_well_leaves_a_server_alone(project):
    for name in ("request", "reply"):
        os.mkfifo(project.root / name)
    project.write({"mcpy.toml": PACKAGE + check("cp request reply > /dev/null 2>&1 &"), **MAIN}).build()
    (project.root / "request").write_text("still here")
    assert (project.root / "reply").read_text() == "still here"


def test_a_failure_is_seen_when_the_caller_ignores_sigchld(project):
    ignore = functools.partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
    project.write({"mcpy.toml": PACKAGE, "tests/t.c": "int main(void) { return 3; }"})
    assert "it exited with 3" in project.mcpy("test", status=1, preexec_fn=ignore).stdout


def under_make(project, *words):
    done = subprocess.run(
        ["make", f"MCPY={MCPY}", *words], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    return done.stdout + done.stderr


@needs("make")
def test_jobs_take_the_tokens_of_a_surrounding_make(project):
    # Two jobs that meet through a pipe are running at once. One has make's only spare token.
    counting = """
        import os, re, select
        pool = int(re.search(r"auth=(\\d+)", os.environ["MAKEFLAGS"])[1])
        with open("meet", "w"):
            print("spare tokens:", len(select.select([pool], [], [], 0)[0]))
    """
    os.mkfifo(project.root / "meet")
    manifest = PACKAGE + check("python3 counting.py || : > meet") + check("cat meet", "b")
    project.write(
        {"mcpy.toml": manifest, "counting.py": counting, "Makefile": "all:\n\t+$(MCPY) build", **MAIN}
    )
    # From 4.4, make uses a named pipe unless it is told otherwise.
    old = "jobserver-style" not in under_make(project, "--help")
    assert "spare tokens: 0" in under_make(project, "-j2", *([] if old else ["--jobserver-style=pipe"]))


@needs("make")
def test_a_surrounding_makes_flags_do_not_reach_a_nested_one(project):
    project.write({
        "mcpy.toml": PACKAGE + check("make -f inner"),
        "inner": "NAME = inner\nall:\n\t@echo name is $(NAME); false",
        "Makefile": "all:\n\t$(MCPY) build",
        **MAIN,
    })  # fmt: skip
    said = under_make(project, "--ignore-errors", "-j2", "NAME=outer")
    assert "name is inner" in said and "error[build-failed]" in said and "jobserver" not in said


def test_what_commands_print_is_not_taken_for_ninjas(project):
    nested = check(f"{ninja.BIN_DIR}/ninja -f inner; printf 'ninja: left open'")
    project.write({"mcpy.toml": PACKAGE + nested, "inner": "rule r\n  command = true\nbuild x: r\n", **MAIN})
    done = project.mcpy("build", "-j1", "--format=json")
    assert json.loads(done.stdout)["ran"] == 3
    assert "\n[1/1] true\nninja: left open\n" in done.stderr and "\x01" not in done.stderr

    project.write({"mcpy.toml": PACKAGE + check("printf open") + check("echo ninja: why; false", "b")})
    message = project.refused("build-failed", "-j1")
    assert message.startswith("check b failed") and "ninja: why" in message and "stopped" not in message


def test_forced_colour_changes_no_report(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.c": "int main(void) { return absent; }"})
    plain = project.refused("build-failed")
    project.env.update(CLICOLOR_FORCE="1", FORCE_COLOR="1", NINJA_STATUS="%z")
    assert project.refused("build-failed") == plain and "absent" in plain


def test_cleans_at_once_all_succeed(project):
    project.write({"mcpy.toml": PACKAGE, **MAIN}).build()
    project.write({f"target/.mcpy/{number}": "" for number in range(3000)})
    with open(project.root / "target/dev/.mcpy/lock", "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        cleans = [project.start("clean") for _ in range(3)]
        select.select([clean.stderr for clean in cleans], [], [])
    said = "".join(clean.communicate()[1] for clean in cleans)
    assert [clean.returncode for clean in cleans] == [0, 0, 0], said
    assert said.count("Removed 1") == 1 and not (project.root / "target").exists()

"""Builds that are killed, run twice at once, or cannot write. Named pipes stand where a clock would."""

import contextlib
import os
import re
import shutil
import signal
import subprocess

import pytest
from farm import wait_until
from harness import MCPY, PACKAGE, prints

# It writes half its output and, while `hold` exists, says so through `pipe` and waits on `hold`.
HALTING = """
    #!/bin/sh
    for last; do :; done
    case "$*" in *" -c "* | *.h) ;; *) exec g++ "$@";; esac
    printf 'int VALUE' > "$last"
    if [ -e hold ]; then exec 3> pipe; echo started >&3; cat hold; fi
    case "$last" in *.h) echo " = $(cat value);" >> "$last";; *) exec g++ "$@";; esac
"""


@pytest.fixture(params=["action", "compile"])
def halting(project, request):
    project.write({"halting": HALTING, "value": "1"})
    if request.param == "action":
        action = """
            [actions.half]
            role = "source"
            inputs = ["value"]
            outputs = ["${gen}/value.h"]
            command = ["./halting", "${outputs}"]
        """
        project.write({"mcpy.toml": PACKAGE + action, "src/main.cpp": prints("VALUE", '#include "value.h"')})
    else:
        project.write({"mcpy.toml": PACKAGE, "src/main.cpp": prints('\n#include "../value"\n')})
        project.env["CXX"] = "./halting"
    return project


def start_and_hold(project, *words):
    for name in ("hold", "pipe"):
        os.mkfifo(project.root / name)
    process = project.start_interruptible("build", *words, start_new_session=True)
    pipe = open(project.root / "pipe")  # noqa: SIM115
    assert pipe.readline() == "started\n"
    return process, pipe


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_stops_every_child_and_the_next_build_repairs(halting, number):
    assert halting.run() == "1"
    halting.write({"value": "2"}).backdate("value")
    process, pipe = start_and_hold(halting)
    os.killpg(process.pid, number)
    process.communicate()
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert pipe.read() == ""  # It ends only when the script and its child are gone.
    (halting.root / "hold").unlink()
    assert halting.run() == "2"
    assert halting.ran() == []


def test_a_half_written_output_is_not_trusted_when_ninja_is_killed_too(halting):
    assert halting.run() == "1"
    halting.write({"value": "2"}).backdate("value")
    process, pipe = start_and_hold(halting)
    family = [process.pid]
    for member in family:
        with open(f"/proc/{member}/task/{member}/children") as children:
            family += map(int, children.read().split())
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for member in family:
            with contextlib.suppress(ProcessLookupError):  # A short-lived child may have ended.
                os.kill(member, number)
    with open(halting.root / "hold", "r+b", buffering=0):  # Releases a `cat` that started after the listing.
        (halting.root / "hold").unlink()
    process.communicate()
    pipe.close()
    assert halting.run() == "2"


def test_a_second_build_waits_and_says_so(halting):
    first, _ = start_and_hold(halting)
    second = halting.start("run")
    assert "Waiting for another build" in second.stderr.readline()
    (halting.root / "hold").write_text("")
    first.communicate()
    shown, said = second.communicate()
    assert (first.returncode, second.returncode, shown) == (0, 0, "1\n")
    assert "nothing to do" in said


@pytest.mark.parametrize(
    "limit,define_bytes,object_bytes,code",
    [
        (0, 0, 1, "io"),
        # The plan must record a define that is longer than the limit.
        (300, 600, 1, "io"),
        (3000, 6000, 1, "io"),
        (10_000, 20_000, 1, "io"),
        # All of mcpy's own files fit many times over, and the object cannot.
        (4 << 20, 0, 8 << 20, "build-failed"),
    ],
)
def test_writes_that_fail_give_a_clear_error_and_the_next_build_is_right(
    project, limit, define_bytes, object_bytes, code
):
    for value in "12":
        manifest = PACKAGE + f'[build]\ndefines = ["LONG={value * define_bytes}"]'
        source = prints("data[0]", f"char data[{object_bytes}] = {{{value}}};")
        project.write({"mcpy.toml": manifest, "src/main.cpp": source})
        said = project.mcpy_with_small_files(limit, "build", status=1).stderr
        assert re.findall(r"error\[(.*?)\]", said) == [code], said
        assert project.run() == value


def test_a_read_only_tree_gives_a_clear_error(project):
    project.write({"mcpy.toml": PACKAGE, "src/main.cpp": prints("1")}).root.chmod(0o555)
    # Without this capability, permissions bind root too.
    dropped = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if dropped and not shutil.which("setpriv"):
        pytest.skip("root ignores permissions, and setpriv is not installed")
    done = subprocess.run(
        [*dropped, MCPY, "build"], cwd=project.root, env=project.env, capture_output=True, text=True
    )
    assert done.returncode == 1 and done.stderr.startswith("error[io]: target: Permission denied")
    project.root.chmod(0o755)
    assert project.run() == "1"


@pytest.mark.parametrize("name", [".ninja_deps", "lib/libcore.a"])
def test_damage_between_a_kill_and_the_next_build_is_noticed(project, name):
    targets = '[targets.core]\nkind = "lib"\n[targets.app]\nkind = "bin"\nsources = ["main.cpp"]'
    first = '#include "../value"\nint first(void) { return VALUE; }'
    main = prints("first()", 'extern "C" int first();')
    project.write({"mcpy.toml": PACKAGE + targets, "halting": HALTING, "value": "#define VALUE 1"})
    project.write({"src/first.c": first, "main.cpp": main}).env["CXX"] = "./halting"
    project.build()
    project.write({"value": "#define VALUE 2", "main.cpp": main + "int more;"})
    process, pipe = start_and_hold(project, "-j", "2")
    wait_until(lambda: (project.root / "target/dev/.ninja_log").read_text().count("libcore.a") == 2)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    with pipe:
        pipe.read()
    (project.root / "hold").unlink()

    damaged = project.root / "target/dev" / name
    damaged.write_bytes(bytes(damaged.stat().st_size))
    assert project.run() == "2"
    assert project.write({"value": "#define VALUE 3"}).run() == "3"

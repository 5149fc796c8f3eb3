"""`mcpy test` with cards, locks, commands and ranks. Tests here meet through files, and wait on no clock."""

import json
from xml.etree import ElementTree

import pytest
from harness import KERNEL, MAIN, MPI, PACKAGE, SM80, prints

# Takes a lock on each card that it sees, or fails. Then waits until so many tests have come.
ON_CARDS = """
    import fcntl, os, sys, time
    name, together = sys.argv[1], int(sys.argv[2])
    cards = os.environ.get("CUDA_VISIBLE_DEVICES", "any")
    held = [open(f"../card-{each}", "w") for each in cards.split(",")]
    for file in held if cards != "any" else ():
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    open(f"../came-{name}", "w").close()
    while sum(each.startswith("came-") for each in os.listdir("..")) < together:
        time.sleep(0.01)
    print(cards)
"""


def declared(name, *command, **keys):
    lines = [
        f"{key} = {json.dumps(value)}" for key, value in {"kind": "test", "command": command, **keys}.items()
    ]
    return "\n".join([f"[targets.{name}]", *lines, ""])


def on_cards(name, together, **keys):
    return declared(name, "${python}", "cards.py", name, str(together), timeout=60, **keys)


def with_cards(project, count, *tests):
    project.pretend_driver(13000, card=80, count=count)
    library = '[targets.k]\nkind = "lib"\n'
    return project.write(
        {"mcpy.toml": PACKAGE + library + "".join(tests), "cards.py": ON_CARDS, "src/k.cu": KERNEL}
    )


def results(project, *words, status=0, field="output"):
    return {test["name"]: test[field] for test in project.json("test", *words, status=status)["tests"]}


def test_four_cards_run_four_tests_at_once_and_none_is_shared(project):
    singles = [on_cards(f"t{n}", 4, needs_device=True) for n in range(6)]
    with_cards(project, 4, *singles, on_cards("u-pair", 0, devices=2), on_cards("u-five", 0, devices=5))
    seen = results(project, *SM80)
    assert [seen[f"t{n}"] for n in range(4)] == list("0123") and len(seen["u-pair"].split(",")) == 2
    reasons = results(project, *SM80, "u-five", field="reason")
    assert reasons == {"u-five": "it needs 5 devices, and this machine has 4 that can run this build"}


def test_the_users_choice_of_cards_is_kept_and_other_tests_fill_the_cores(project):
    with_cards(project, 4, on_cards("a", 3, devices=1), on_cards("b", 3, devices=1), on_cards("c", 3))
    project.env["CUDA_VISIBLE_DEVICES"] = "3,GPU-abc"
    project.edit("mcpy.toml", '"c", "3"]', '"c", "3"]\nenv.CUDA_VISIBLE_DEVICES = "any"')
    assert results(project, *SM80, "-j3") == {"a": "3", "b": "GPU-abc", "c": "any"}


def test_one_card_or_one_lock_takes_one_test_at_a_time(project):
    tests = [declared(name, "./alone", devices=1) for name in "ab"]
    tests += [declared(name, "./alone", "port", locks=["port", name]) for name in "cd"]
    # It stays for long enough to be met, if another may start.
    with_cards(project, 1, *tests).write({"alone": "#!/bin/sh\nmkdir ../in$1 && sleep 0.3 && rmdir ../in$1"})
    assert set(results(project, *SM80, "-j4", field="status").values()) == {"passed"}
    project.edit("mcpy.toml", '["port", "d"]', '["d"]')
    assert "failed" in results(project, *SM80, "-j4", field="status", status=1).values()


def test_a_command_has_what_it_names_built_first(project):
    manifest = PACKAGE + '[targets.app]\nkind = "bin"\n[targets.other]\nkind = "bin"\nsources = ["bad.c"]\n'
    project.write({
        "mcpy.toml": manifest + declared("smoke", "${python}", "smoke.py", "${target.app}", args=["one"]),
        "src/main.cpp": prints("7"),
        "bad.c": "broken",
        "smoke.py": "import subprocess as s, sys\nprint(int(s.check_output(sys.argv[1])), *sys.argv[2:])",
    })  # fmt: skip
    assert results(project, "--", "two three") == {"smoke": "7 one two three"}
    project.edit("src/main.cpp", "7", "8")
    assert project.run("smoke") == "8 one"
    assert (
        "8 one" in project.mcpy("test", "--show-output").stderr and "8 one" not in project.mcpy("test").stderr
    )
    project.mcpy("test", "--junit", "out.xml")
    assert ElementTree.parse(project.root / "out.xml").findtext(".//system-out") == "8 one"


@pytest.mark.slow
def test_choosing_repeating_and_ordering(project):
    logs = "#!/bin/sh\necho $1 >> ../log; sleep $2; test $(grep -c $1 ../log) != $3"
    tests = [declared("a", "./t", "a", "0", "0", labels=["quick"]), declared("b", "./t", "b", "0.5", "0")]
    project.write(
        {"mcpy.toml": PACKAGE + "".join([*tests, declared("c", "./t", "c", "0", "1", labels=["flaky"])])}
    )
    project.write({"t": logs, "tests/built.c": MAIN})
    log = project.scratch / "log"
    assert project.json("test", "--no-run")["compiled"] == 1 and not log.exists()
    assert results(project, "--list", "--label", "quick", "--label", "flaky").keys() == {"a", "c"}
    assert "did you mean `quick`" in project.refused("no-tests", "--label", "quik", verb="test")

    assert results(project, "-j1", status=1, field="status")["c"] == "failed"
    assert (
        results(project, "--failed", field="status") == {"c": "passed"} and results(project, "--failed") == {}
    )
    log.write_text("c\n")
    project.mcpy("test", "-j1")
    assert log.read_text().split()[1] == "b"

    log.unlink()
    project.edit("mcpy.toml", '"c", "0", "1"', '"c", "0", "3"')
    said = results(project, "a", "c", "--repeat", "5", status=1, field="reason")
    assert said["c"].endswith("in run 3 of 5") and sorted(log.read_text().split()) == list("aaaaaccc")


@pytest.mark.slow
@MPI
def test_ranks_run_under_the_launcher_from_c_and_in_a_library(project):
    project.write({
        "mcpy.toml": PACKAGE + '[targets.app]\nkind = "lib"\ndeps = ["cc:mpi"]\n'
        '[targets.t]\nkind = "test"\nranks = 3',
        "src/size.c": """
            #include <mpi.h>
            int n;
            int size(void) { MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &n); MPI_Finalize(); return n; }
        """,
        "tests/t.cpp": prints("size()", 'extern "C" int size();'),
    })  # fmt: skip
    assert results(project) == {"t": "3\n3\n3"}
    assert "another program" in project.refused("usage", "t", "--", "a", ":", "b", verb="run", status=2)
    project.env["MPICC"] = "/no/mpicc"
    assert "MPICC" in project.refused("tool-missing")


@pytest.mark.parametrize(
    "keys,said",
    [
        ({"devices": 0}, "not a number of devices"),
        ({"ranks": -1}, "not a number of ranks"),
        ({"sources": ["a.c"]}, "has no `sources`"),
        ({"labels": "slow"}, '["slow"]'),
        ({"command": "pytest -x"}, "list of words"),
    ],
)
def test_a_bad_key_is_refused(project, keys, said):
    text = declared("t", "true").replace(
        'command = ["true"]\n', "" if "command" in keys else 'command = ["true"]\n'
    )
    project.write(
        {"mcpy.toml": PACKAGE + text + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items())}
    )
    assert said in project.refused_in_process("manifest-invalid")

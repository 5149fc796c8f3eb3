"""Random text, through the real ninja, shell, linker driver and nvcc."""

import json
import random
import shlex
import subprocess
import sys
from pathlib import Path

import ninja

from mcpy.graph import quoting
from mcpy_rules.cuda.escapes import to_host

ALPHABET = [*" \t'\"\\$`#:;,|&<>(){}[]*?!~=%@é-ab", "${in}", "$(id)"]


def texts(seed, count, alphabet=ALPHABET):
    rng = random.Random(seed)
    return ["".join(rng.choices(alphabet, k=rng.randrange(7))) for _ in range(count)]


def run_ninja(directory, text):
    (directory / "build.ninja").write_text(f"pipe = |\n{text}\n")
    subprocess.run([Path(ninja.BIN_DIR, "ninja")], cwd=directory, check=True, capture_output=True)


def test_words_and_variables_arrive_unchanged(tmp_path):
    sent = texts(1, 1000, [*ALPHABET, "\n", "\r"])
    script = "import json, os, sys; json.dump([sys.argv[1:], os.environ['X']], open('got', 'w'))"
    command = quoting.command([sys.executable, "-c", script, *sent], [("X", "".join(sent))])
    run_ninja(tmp_path, f"rule r\n  command = {command}\nbuild got: r")
    assert json.loads((tmp_path / "got").read_text()) == [sent, "".join(sent)]


def test_paths_arrive_unchanged(tmp_path):
    names = {f"f{text}".replace("\t", "") for text in texts(2, 200)}
    run_ninja(tmp_path, f"rule r\n  command = touch $out\nbuild {quoting.paths(names)}: r")
    assert {path.name for path in tmp_path.glob("f*")} == names


def test_response_files_arrive_unchanged(tmp_path):
    names = sorted({f"f{text}" for text in texts(3, 200)})
    # c++filt reads response files as the other binutils do, and prints each argument.
    rule = "rule r\n  command = c++filt @list > $out\n  rspfile = list\n"
    rule += f"  rspfile_content = {quoting.response_file(names)}"
    run_ninja(tmp_path, f"{rule}\nbuild got: r")
    assert (tmp_path / "got").read_text().splitlines() == names


def test_host_flags_pass_through_nvcc_unchanged(tmp_path):
    from harness import Project

    project = Project(tmp_path, tmp_path)
    nvcc = next(pack for pack in project.json("doctor")["packs"] if pack["name"] == "cuda")["tools"][0][
        "path"
    ]
    sent = [f"-DX{text}" for text in texts(4, 300)]
    spy = f"""#!/bin/sh
        case "$*" in *-DX*) exec {shlex.quote(sys.executable)} spy.py "$@";; esac
        exec g++ "$@"
    """
    script = "import json, sys\njson.dump([w for w in sys.argv if w[:3] == '-DX'], open('got', 'w'))"
    project.write({"g++": spy, "spy.py": script, "k.cu": ""})
    subprocess.run([nvcc, "-ccbin", tmp_path / "g++", *to_host(sent), "-E", "k.cu"], cwd=tmp_path, check=True)
    assert json.loads((tmp_path / "got").read_text()) == sent

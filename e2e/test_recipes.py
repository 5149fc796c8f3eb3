"""The commands on the page of recipes."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from harness import CCACHE, MCPY, device_code, needs, output
from test_manual import BLOCK, DOCS

pytestmark = pytest.mark.slow

FILES = {title: text for _, title, text in BLOCK.findall((DOCS / "recipes.md").read_text())}
ANSWER = "12 24 36 48"


@pytest.fixture
def demo(project):
    project.mcpy("new", "../demo", "--accel", "cuda")
    project.root = project.scratch / "demo"
    stand_ins = {f"../tools/{name}": "#!/bin/sh\n" for name in ("sudo", "pip", "module")}
    project.write({**stand_ins, "../tools/srun": '#!/bin/sh\nexec "$@"'})
    project.env["PATH"] = f"{project.scratch}/tools:{Path(MCPY).parent}:{project.env['PATH']}"
    return project


def run(project, script, directory=None, **env):
    words = ["bash", "-ec", script]
    done = subprocess.run(
        words, cwd=directory or project.root, env={**project.env, **env}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@CCACHE
def test_ci_finds_its_objects_in_the_cache(demo):
    job = yaml.safe_load(FILES[".github/workflows/build.yml"])["jobs"]["build"]
    env = {
        name: value.replace("${{ github.workspace }}", str(demo.root)) for name, value in job["env"].items()
    }
    script = "\n".join(step["run"] for step in job["steps"] if "run" in step)
    assert ANSWER in run(demo, script, **env)
    assert all((demo.root / step["with"]["path"]).is_dir() for step in job["steps"] if "with" in step)
    shutil.rmtree(demo.root / "target")
    assert "hits 2, misses 0" in run(demo, script, **env)


def test_the_docker_layer_needs_no_sources(demo):
    image = demo.scratch / "image"
    image.mkdir()
    for verb, words in re.findall(r"(?m)^(RUN|COPY) (?!--from)(.*)", FILES["Dockerfile"]):
        run(demo, words, image) if verb == "RUN" else run(demo, f"cp -r {words.split()[0]} {image}")
    assert {"sm_80", "sm_90"} <= device_code(image / "out/bin/demo")


def test_a_job_builds_and_runs_in_its_own_directory(demo):
    assert ANSWER in run(demo, FILES["job.sh"], SCRATCH=str(demo.scratch), SLURM_JOB_ID="7", ACCEL="none")
    assert (demo.scratch / "build-7").is_dir() and not (demo.root / "target").exists()


@needs("gdb")
def test_the_debugger_finds_the_program_and_its_sources(demo):
    run(demo, json.loads(FILES[".vscode/tasks.json"])["tasks"][0]["command"])
    (launch,) = json.loads(FILES[".vscode/launch.json"].replace("${workspaceFolder}", str(demo.root)))[
        "configurations"
    ]
    assert "int main" in output("gdb", "-batch", "-ex", "list main", launch["program"], cwd=launch["cwd"])


def test_packages(demo):
    run(demo, FILES["package.sh"])
    assert (demo.root / "runtime/usr/bin/demo").exists() and not (demo.root / "devel/usr/bin").exists()
    assert "demo-0.1.0/bin/demo" in output("tar", "tf", demo.root / "demo.tar.gz")

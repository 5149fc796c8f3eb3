"""`why`, `graph` and `--timings`."""

import json
from pathlib import Path

import pytest
from harness import KERNEL, MAIN, PACKAGE, SM80

ODD = 'src/<img src=x onerror=alert(1)>&".cpp'


@pytest.fixture
def built(project):
    project.write({
        "mcpy.toml": PACKAGE + '[build]\ndefines = ["N=1"]\n[dependencies]\ncore = { path = "core" }',
        "core/mcpy.toml": '[package]\nname = "core"\n[dependencies]\nbase = { path = "../base" }',
        "base/mcpy.toml": '[package]\nname = "base"',
        "base/src/base.cpp": "",
        "src/shared.h": "",
        "src/a.cpp": '#include "shared.h"',
        "src/main.cpp": '#include "shared.h"\n' + MAIN,
        "cxx": '#!/bin/sh\nexec g++ "$@"',
    })  # fmt: skip
    project.env["CXX"] = str(project.root / "cxx")
    return project


def causes(project):
    project.build()
    return {cause["cause"]: sorted(cause["ran"]) for cause in project.json("why")["causes"]}


@pytest.mark.slow
def test_why_groups_the_last_build_by_root_cause(built):
    assert "no build" in built.mcpy("why").stdout
    assert list(causes(built)) == ["nothing had been built here"]
    assert causes(built) == {} and "ran nothing" in built.mcpy("why").stdout
    both = ["cc src/a.cpp", "cc src/main.cpp", "link app"]
    assert causes(built.write({"src/shared.h": "static int n = N;", "base/src/base.cpp": "int b;"})) == {
        "src/shared.h changed": both,
        "base/src/base.cpp changed": ["archive libbase.a", "cc base/src/base.cpp", "link app"],
    }
    built.edit("mcpy.toml", "N=1", "N=2")
    assert causes(built) == {"a command changed from -DN=1 to -DN=2": both}
    assert "-DN=2, so 3 ran:\n  cc src/" in built.mcpy("why").stdout
    built.edit("cxx", "exec", " exec")
    assert list(causes(built)) == ["the tool cxx changed"]
    assert causes(built.write({"src/b.cpp": ""})) == {"cc src/b.cpp is new": ["cc src/b.cpp", "link app"]}
    (built.root / "target/dev/bin/app").unlink()
    assert causes(built) == {"target/dev/bin/app was deleted or altered": ["link app"]}
    built.write({"src/b.cpp": "broken"}).refused("build-failed")
    assert built.mcpy("why").stdout == "the last build did not finish\n"


@pytest.mark.slow
def test_why_a_file_and_why_a_package(built):
    entries = 'sources = ["src/*.cpp", "!src/a.cpp", { glob = "src/*.cu", accel = "cuda" }]\ndefines'
    built.write({"src/k.cu": KERNEL, "stray.c": ""}).edit("mcpy.toml", "defines", entries)
    built.build()
    taken = built.mcpy("why", "k.cu", *SM80, cwd=built.root / "src").stdout
    assert (
        "taken by the cuda pack, for sm_80 (mcpy.toml, build.sources[2])" in taken and "-c src/k.cu" in taken
    )
    assert "dropped: it needs cuda" in built.mcpy("why", "src/k.cu").stdout
    assert "excluded (mcpy.toml, build.sources[1])" in built.mcpy("why", "src/a.cpp").stdout
    assert built.json("why", "src/shared.h")["included_by"] == ["cc src/main.cpp"]
    assert "no entry" in built.mcpy("why", "stray.c").stdout
    assert built.mcpy("why", "base").stdout == "app -> core -> base\n"
    built.refused("target-unknown", "bsae", verb="why")


def test_graph(built):
    def edges(*words):
        answer = built.json("graph", *words)
        labels = [node["label"] for node in answer["nodes"]]
        return {(labels[edge["from"]], labels[edge["to"]]) for edge in answer["edges"]}

    assert edges() == {("app (bin)", "core (lib)"), ("core (lib)", "base (lib)")}
    assert {("cc src/a.cpp", "link app"), ("archive libbase.a", "link app")} < edges("--actions")
    built.write({ODD: ""})
    dot, mermaid = (built.mcpy("graph", "--actions", "--format", form).stdout for form in ("dot", "mermaid"))
    assert dot.startswith("digraph") and 'label="object"' in dot and '&amp;\\".cpp"' in dot
    assert (
        mermaid.startswith("flowchart") and "<img" not in mermaid and mermaid.count("-->") == dot.count("->")
    )


@pytest.mark.slow
def test_timings(built):
    timings = built.write({ODD: '#include <regex>\nstd::regex slow("a");'}).build("--timings")["timings"]
    assert [job["name"] for job in timings["critical_path"]] == [f"cc {ODD}", "link app"]
    assert timings["slowest"][0]["name"] == f"cc {ODD}"
    assert [header["name"] for header in timings["headers"]] == ["src/shared.h, read by 2"]
    page = Path(timings["page"]).read_text()
    assert "<img" not in page and "&lt;img" in page and "http" not in page and page.count("<rect") == 6
    assert len(json.loads(Path(timings["trace"]).read_text())["traceEvents"]) == 6
    (built.root / ODD).unlink()
    built.build()
    assert "Nothing had to run" in Path(built.build("--timings")["timings"]["page"]).read_text()

"""Every kind of edge that a graph can have, through the real ninja."""

import os
import re
import subprocess
from pathlib import Path

import ninja
import pytest

from mcpy.base.layout import BuildDir
from mcpy.graph import store
from mcpy.graph.ninja import Schedule, render
from mcpy.model.compile_options import OBJECT, SOURCE
from mcpy.model.graph import Action, Command, Graph, LaunchTerms


def shell(script, source, *outputs, **more):
    command = Command(("sh", "-c", script, "sh", SOURCE, OBJECT), rule="sh")
    return Action((source,), outputs, command, "object", f"sh {SOURCE}", "a test", **more)


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(actions, schedule=None, **files):
        for name, text in files.items():
            Path(name).write_text(text)
        Path("build.ninja").write_text(render(Graph(actions), BuildDir("out"), schedule or Schedule()))
        said = subprocess.check_output([os.path.join(ninja.BIN_DIR, "ninja"), "-j1"], text=True)
        return re.findall(r"^\[\d+/\d+\] sh (.*)", said, re.MULTILINE)

    return run


def test_actions_that_share_a_command_may_each_have_several_outputs(build):
    actions = [shell("cp $1 $2; cp $1 $2.more", name, f"{name}.o", f"{name}.o.more") for name in "ab"]
    assert build(actions, a="1", b="2") == ["a", "b"]
    assert Path("build.ninja").read_text().count("\nrule ") == 1
    Path("b.o.more").unlink()
    assert build(actions) == ["b"] and Path("b.o.more").read_text() == "2"


@pytest.mark.parametrize("restat,ran", [(True, ["a"]), (False, ["a", "a.o"])])
def test_restat_spares_the_readers_of_an_unchanged_output(build, restat, ran):
    actions = [shell("cmp -s $1 $2 || cp $1 $2", "a", "a.o", restat=restat), shell("cp $1 $2", "a.o", "app")]
    build(actions, a="same")
    os.utime("a.o", (1e9, 1e9))
    Path("a").touch()
    os.utime("a", (4e9, 4e9))
    assert build(actions) == ran


def test_a_dyndep_file_orders_actions(build):
    user = shell("cat $1 module > $2", "user", "user.o", dyndep="order")
    actions = [user, shell("cp $1 $2", "scan", "order"), shell("cp $1 $2", "interface", "module")]
    scan = "ninja_dyndep_version = 1\nbuild user.o: dyndep | module\n"
    build(actions, user="u", interface="1", scan=scan)
    assert Path("user.o").read_text() == "u1"
    Path("module").unlink()
    assert build(actions, interface="2") == ["interface", "user"]


def test_costly_actions_start_first_in_the_schedules_order(build):
    actions = [shell("cp $1 $2", name, f"{name}.o", cost=int(name != "a")) for name in "abc"]
    assert build(actions, Schedule(3, ["c.o", "b.o"]), a="", b="", c="") == ["c", "b", "a"]


def test_a_stored_graph_comes_back_equal(tmp_path):
    terms = LaunchTerms("ccache", ("cc", "-M"), (), "", "")
    first = shell("true", "a", "a.o", "a.map", depfile="a.d", cost=5)
    first = first._replace(command=first.command._replace(launchers=(terms,)))
    graph = Graph([first, first._replace(inputs=("b",)), first._replace(inputs=())], {"all": ["a.o"]}, ["w"])
    store.save(str(tmp_path / "graph"), graph)
    loaded = store.load(str(tmp_path / "graph"))
    assert loaded == graph and loaded.actions[0].command.launchers[0].launcher == "ccache"

"""The decision, with no disk: on examples, and against a simulated ninja through seeded random edits."""

import random
from dataclasses import dataclass, field

import pytest

from mcpy.base.reads import ABSENT, UNKNOWN
from mcpy.decide import pending_actions, reasons
from mcpy.decide.decision import decide
from mcpy.decide.ledger import Changes, empty_ledger, is_settled
from mcpy.model.graph import Action, Command, Graph


def action(output, *inputs, words=("tool",), **more):
    return Action(inputs, (output,), Command(words), "object", f"make {output}", "a test", **more)


def graph_of(*actions):
    return Graph(actions, {f"goal/{action.key}": [action.key] for action in actions})


@dataclass
class Depfiles:
    listed: dict = field(default_factory=dict)

    def readers(self, files):
        found = ((key, [path for path in paths if path in files]) for key, paths in self.listed.items())
        return [(key, paths) for key, paths in found if paths]


A = action("a.o", "a.c", depfile="a.d")
B = action("b.o", "b.c", depfile="b.d")._replace(command=Command(("tool",), rule="cc"))
GRAPH = graph_of(A, B, action("liba", "a.o"), action("libb", "b.o"), action("app", "liba", "libb"))
DEPFILES = Depfiles({"a.o": ["a.c", "late/x.h"], "b.o": ["b.c"]})
BUILT = empty_ledger().replace(
    sources={"a.c": 1, "b.c": 1, "late/x.h": 1},
    outputs={action.key: 1 for action in GRAPH.actions},
    included=["a.c", "b.c", "late/x.h"],
    search=["early", "late"],
    directories={"early": (1, ""), "late": (1, "x.h")},
    fresh=list(GRAPH.aliases),
)


def changes(sources=(), back_dated=(), damaged=()):
    changed = dict.fromkeys([*sources, *back_dated], 2)
    return Changes(sources=changed, back_dated=set(back_dated), damaged=set(damaged), directories=[])


def decided(found=None, graph=GRAPH, ledger=BUILT, directories=None, before=GRAPH):
    return decide(ledger, found or changes(), directories or ledger.directories, before, graph, DEPFILES)


def test_nothing_runs_if_nothing_has_changed():
    decision = decided()
    assert (decision.ledger.pending, decision.stale, decision.obsolete) == ({}, set(), set())
    assert is_settled(BUILT, changes(), ["goal/app"])
    assert not is_settled(BUILT, changes(["a.c"]), ["goal/app"])
    assert not is_settled(BUILT.replace(fresh=[]), changes(), ["goal/app"])


def test_a_file_that_only_a_linker_reported_forces_its_link():
    ledger = BUILT.replace(sources={**BUILT.sources, "app.ld": 1}, discovered={"app": ["app.ld"]})
    decision = decided(changes(["app.ld"]), ledger=ledger)
    assert decision.ledger.pending == {"app": [("changed", "app.ld")]}
    assert decision.stale == {"app"}  # ninja knows nothing of that file.


def test_an_edited_header_reaches_its_readers_and_what_reads_theirs():
    decision = decided(changes(["late/x.h"]))
    assert decision.ledger.pending == {
        "a.o": [("changed", "late/x.h")],
        "liba": [("upstream", "a.o")],
        "app": [("upstream", "liba")],
    }
    assert decision.stale == set()  # ninja sees a newer file for itself.
    assert pending_actions.fresh_aliases(GRAPH, decision.ledger.pending) == ["goal/b.o", "goal/libb"]
    shown, up_to_date = pending_actions.excerpt(GRAPH, decision.ledger.pending)
    assert ([action.key for action in shown.actions], up_to_date) == (["a.o", "liba", "app"], [["b.o"]])


@pytest.mark.parametrize(
    "arguments",
    [
        {"found": changes(back_dated=["late/x.h"])},
        {"found": changes(damaged=["a.o"])},
        {"found": changes(["a.c"]), "ledger": BUILT.replace(sources={**BUILT.sources, "a.c": UNKNOWN})},
        {"directories": {"early": (2, "x.h"), "late": (1, "x.h")}},
    ],
    ids=["back-dated", "damaged", "saved during its compile", "shadowed"],
)
def test_what_ninja_would_wrongly_trust_is_stale(arguments):
    decision = decided(**arguments)
    assert decision.stale == {"a.o"} and decision.ledger.outputs["a.o"] == ABSENT
    assert list(decision.ledger.pending) == ["a.o", "liba", "app"]


def test_a_new_file_that_shadows_nothing_runs_nothing():
    assert decided(directories={"early": (2, "y.h"), "late": (1, "x.h")}).ledger.pending == {}


def test_a_new_plan_is_compared_with_the_old():
    changed, new = A._replace(command=Command(("tool", "-DX"))), action("c.o", "c.c")
    decision = decided(graph=graph_of(changed, new, action("liba", "a.o", "c.o")))
    assert (decision.obsolete, decision.unstamped) == ({"b.o", "libb", "app"}, ["c.c"])
    ran = {key: (f"make {key}", listed) for key, listed in decision.ledger.pending.items()}
    assert reasons.root_causes(ran, lambda _: False) == {
        "a command gained -DX": ["make a.o", "make liba"],
        "make c.o is new": ["make c.o", "make liba"],
    }


def test_a_further_output_that_is_lost_runs_its_action():
    graph = graph_of(A._replace(outputs=("a.o", "a.map")), action("report", "a.map"))
    ledger = BUILT.replace(outputs={"a.o": 1, "a.map": 1, "report": 1})
    pending = decided(changes(damaged=["a.map"]), graph, ledger, before=graph).ledger.pending
    assert pending == {"a.o": [("damaged", "a.map")], "report": [("upstream", "a.o")]}


def test_actions_that_share_a_dyndep_file_are_pending_together():
    graph = graph_of(A._replace(dyndep="order"), B._replace(dyndep="order"), action("order"), action("apart"))
    ledger = BUILT.replace(outputs={"a.o": 1, "b.o": 1, "order": 1, "apart": 1})
    assert decided(None, graph, ledger, before=graph).ledger.pending == {}
    assert list(decided(changes(["a.c"]), graph, ledger, before=graph).ledger.pending) == [
        "a.o",
        "order",
        "b.o",
    ]


def test_what_a_dyndep_file_may_add_counts_once_it_has_been_made():
    graph = graph_of(A, B._replace(dyndep="order"), action("order")._replace(may_add=("a.o",)))
    for stamp, pending in [(0, ["a.o"]), (1, ["a.o", "order", "b.o"])]:
        ledger = BUILT.replace(outputs={"a.o": stamp, "b.o": 1, "order": 1})
        assert list(decided(changes(["a.c"]), graph, ledger, before=graph).ledger.pending) == pending


def test_reaching_one_goal_leaves_the_others_pending():
    pending = decided(changes(["a.c", "b.c"])).ledger.pending
    assert sorted(pending_actions.left_after(pending, GRAPH, [], ["goal/liba"])) == ["app", "b.o", "libb"]
    assert sorted(pending_actions.left_after(pending, GRAPH, ["a.o"], [])) == ["app", "b.o", "liba", "libb"]


def test_a_header_that_the_planner_no_longer_writes_is_a_change():
    decision = decided(before=GRAPH._replace(written=["late/x.h"]))
    assert (decision.obsolete, decision.stale) == ({"late/x.h"}, {"a.o"})


def test_a_compile_that_started_before_its_header_was_remade_stays_pending():
    times = {"v.h": (0, 5), "early.o": (4, 6), "late.o": (5, 6)}
    readers = [(key, ["v.h"]) for key in ("early.o", "late.o", "idle.o")]
    assert pending_actions.read_too_early(times, readers) == {"early.o": [("changed", "v.h")]}


class World:
    """Files with contents, times and stamps, and a ninja that goes by times and commands alone."""

    def __init__(self, seed):
        self.random, self.clock = random.Random(seed), 0
        self.files, self.log, self.depfiles = {}, {}, Depfiles()
        self.ledger, self.followed = empty_ledger(), Graph()
        self.sources = [f"s{number}" for number in range(5)]
        for name in (*self.sources, "h0", "h1"):
            self.write(name, self.random.random())
        self.graph = Graph()
        self.replan()

    def write(self, name, content, *, back_dated=False):
        self.clock += 1
        self.files[name] = (content, 0 if back_dated else self.clock, self.clock)

    def stamp(self, name):
        return self.files[name][2] if name in self.files else ABSENT

    def replan(self):
        """Keep most actions as they are, and change, drop or add the rest."""
        old, actions = {action.key: action for action in self.graph.actions}, []
        for key in (f"o{number}" for number in range(8) if number == 0 or self.random.random() < 0.9):
            known = [*self.sources, *(action.key for action in actions)]
            kept = key in old and set(old[key].inputs) <= set(known) and self.random.random() < 0.8
            inputs, words = self.random.sample(known, 2), (self.random.choice("xy"),)
            depfile = self.random.choice(["", "d"])
            actions.append(old[key] if kept else action(key, *inputs, words=words, depfile=depfile))
        self.graph = graph_of(*actions)

    def headers(self, each):
        return [f"h{ord(each.command.words[0]) % 2}"] if each.depfile else []

    def result(self, each, content):
        return hash((each.command.words, *map(content, (*each.inputs, *self.headers(each)))))

    def clean_build(self, name):
        each = next((action for action in self.graph.actions if action.key == name), None)
        return self.result(each, self.clean_build) if each else self.files[name][0]

    def ninja(self, shown, name, finished, limit):
        if each := shown.get(name):
            for path in each.inputs:
                self.ninja(shown, path, finished, limit)
            read = [*each.inputs, *self.depfiles.listed.get(name, ())]
            known = name in self.files and self.log.get(name) == each
            if len(finished) < limit and not (
                known and all(self.files[p][1] <= self.files[name][1] for p in read)
            ):
                self.write(name, self.result(each, lambda path: self.files[path][0]))
                self.log[name], self.depfiles.listed[name] = each, self.headers(each)
                finished.append(name)

    def build(self, name, *, limit=99, delete=True):
        """As `mcpy.run` does. With a `limit`, ninja is killed after so many commands."""
        ledger = self.ledger
        changed = {
            path: self.stamp(path) for path, mark in ledger.sources.items() if mark != self.stamp(path)
        }
        found = Changes(
            sources=changed,
            back_dated={path for path in changed if self.files[path][1] <= ledger.recorded_at},
            damaged={path for path, mark in ledger.outputs.items() if mark != self.stamp(path)},
            directories=[],
        )
        decision = decide(ledger, found, {}, self.followed, self.graph, self.depfiles)
        for path in decision.stale | decision.obsolete if delete else ():
            self.files.pop(path, None)
        ledger, finished = decision.ledger, []
        shown = {
            action.key: action for action in pending_actions.excerpt(self.graph, ledger.pending).graph.actions
        }
        if f"goal/{name}" not in pending_actions.fresh_aliases(self.graph, ledger.pending):
            self.ninja(shown, name, finished, limit)
        reached = [f"goal/{name}"] if len(finished) < limit else []
        included = sorted({*ledger.included, *(h for key in finished for h in self.depfiles.listed[key])})
        self.followed = self.graph
        self.ledger = ledger.replace(
            sources={path: self.stamp(path) for path in (*ledger.sources, *included)},
            outputs={path: self.stamp(path) for path in ledger.outputs},
            pending=pending_actions.left_after(ledger.pending, self.graph, finished, reached),
            included=included,
            recorded_at=self.clock,
        )
        return finished

    def edit(self):
        key, source = self.goal(), self.random.choice([*self.sources, "h0", "h1"])
        edits = [
            lambda: self.write(source, self.random.random()),
            lambda: self.write(source, self.random.random(), back_dated=True),
            lambda: self.write(key, "damaged"),
            lambda: self.files.pop(key, None),
            lambda: self.build(key, limit=self.random.randrange(3)),
            self.replan,
        ]
        self.random.choice(edits)()

    def goal(self):
        return self.random.choice(self.graph.actions).key


def is_always_right(seed, **options):
    world = World(seed)
    for _ in range(30):
        for _ in range(world.random.randrange(4)):
            world.edit()
        goal = world.goal()
        world.build(goal, **options)
        if world.files[goal][0] != world.clean_build(goal) or world.build(goal, **options):
            return False
    return True


def test_any_goal_comes_out_as_in_a_clean_build_and_then_rests():
    assert [seed for seed in range(150) if not is_always_right(seed)] == []


def test_the_simulation_goes_wrong_if_nothing_is_deleted():
    assert not any(is_always_right(seed, delete=False) for seed in range(5))

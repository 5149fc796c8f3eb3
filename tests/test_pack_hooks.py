"""A pack's mistakes are reported when it loads, and `Pack` keeps the members that it has."""

from pathlib import Path

import pytest

from mcpy.api import CMakeScripts, Pack
from mcpy.base.reads import Reads
from mcpy.configure.registry import Packs
from mcpy.packs import hook_checks


def warnings(**members):
    pack = type("Toy", (Pack,), {"name": "toy", **members})()
    return [warning["message"].splitlines()[0] for warning in hook_checks.warnings(pack)]


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ({"cannot_run": lambda self, archs, device: None}, "takes `(self, ctx, archs, device)`"),
        ({"probe": lambda self, ctx, more: None}, "takes `(self, ctx)`"),
        ({"compiles": lambda self, ctx, code, language, flags: True}, "*, link)`"),
        ({"link": "ld"}, "`link` must be a method"),
        ({"compil": lambda self, ctx, unit: None}, "did you mean `compile`"),
        ({"cannotRun": lambda self, ctx, archs, device: None}, "did you mean `cannot_run`"),
        ({"extension": (".toy",)}, "did you mean `extensions`"),
    ],
)
def test_a_mistake_is_named(members, said):
    (warning,) = warnings(**members)
    assert said in warning and "the pack `toy`" in warning


@pytest.mark.parametrize(
    "members",
    [
        {"probe": lambda self, renamed, more=1: None},
        {"rank": staticmethod(lambda arch: 1)},
        {"compile": lambda *anything: None, "compile_one": lambda self: None},
        {"extensions": (".toy",), "extension": ".toy"},
        {"versions": ("1.0", "1.1")},
        {"capabilities": {"7.0": "volta"}},
    ],
)
def test_what_works_is_no_mistake(members):
    assert warnings(**members) == []


def test_a_capabilitys_hooks_are_checked_too():
    hooks = {"makes": lambda self: True, "compile_of": lambda self, path, build_type: None}
    (warning,) = warnings(capabilities=[type("Scripts", (CMakeScripts,), hooks)()])
    assert "`makes` must be a method that takes `(self, path)`" in warning


def test_the_bundled_packs_have_none():
    packs = Packs(Reads(), afresh=True)
    assert len([*packs.loadable()]) >= 12 and packs.warnings == []


def test_pack_gains_no_further_member():
    """A new service is a class in `mcpy/packs/capabilities.py`."""
    listed = (Path(__file__).parent / "released/0.2.0/python.txt").read_text()
    lines = listed.partition("[Pack]\n")[2].partition("\n\n")[0].splitlines()
    released = {line.partition(" ")[0].partition("(")[0] for line in lines}
    assert {name for name in dir(Pack) if name[0] != "_"} - released == {"capabilities"}

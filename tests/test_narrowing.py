import pytest

from mcpy.api import Error, Pack
from mcpy.base.layout import BuildDir
from mcpy.configure.configuration import Configuration
from mcpy.lang import accel
from mcpy.manifest.raw_settings import Item, SourceEntry
from mcpy.plan.source_entries import Matched, decide_files
from mcpy.plan.sources import narrow

BUILD = "toy2+{t70,t80,t90}"


class Toy(Pack):
    name = backend = "toy"


def narrowed(wanted, build=BUILD, optional=False):
    config = Configuration(accel.parse(build), "a test", {"toy": Toy()}, "", BuildDir("unused"))
    entry = SourceEntry((Item("*", ""),), "a test", optional=optional)
    return narrow(entry, next(iter(accel.parse(wanted)), None), config)


@pytest.mark.parametrize(
    "wanted,build,archs",
    [
        ("toy", BUILD, ("t70", "t80", "t90")),
        ("toy+t80", BUILD, ("t80",)),
        ("toy floor>=t80", BUILD, ("t80", "t90")),
        ("toy+t70 floor>=t90", BUILD, ("t70", "t90")),
        ("toy2.0+t80", BUILD, ("t80",)),
        ("other", BUILD, None),
        ("none", BUILD, None),
        ("toy+t80", "none", None),
        ("none", "none", ()),
    ],
)
def test_an_entry_gets_the_architectures_that_both_sides_have(wanted, build, archs):
    assert narrowed(wanted, build) == archs


@pytest.mark.parametrize(
    "wanted,if_optional",
    [("toy+t100", None), ("toy+t80+t100", ("t80",)), ("toy floor>=t100", None), ("toy3", None)],
)
def test_what_the_build_lacks_is_refused_unless_the_entry_is_optional(wanted, if_optional):
    with pytest.raises(Error) as refusal:
        narrowed(wanted)
    assert refusal.value.code == "accel-mismatch"
    assert narrowed(wanted, optional=True) == if_optional


def test_which_entry_decides_a_file():
    def entry(glob, files):
        return Matched(SourceEntry((Item(glob, ""),), ""), list(files))

    entries = [entry("*", "ab"), entry("*", "b"), entry("*", "abcd"), entry("!*", "d"), entry("*", "a")]
    accels = [accel.parse("toy"), accel.parse("toy+t90"), None, None, accel.parse("other")]
    assert decide_files(entries, accels) == [["a"], ["b"], ["c"], [], ["a"]]

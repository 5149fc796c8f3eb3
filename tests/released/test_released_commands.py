"""The flags, JSON fields and error codes that scripts rely on. Additions pass; removals fail."""

import pytest
from frozen import promised, thaw
from harness import CCACHE, Project
from surface import answers, fields, flags

FLAGS, FIELDS = promised("flags"), promised("fields")


@pytest.fixture
def bare(tmp_path):
    return Project(tmp_path / "bare", tmp_path)


def lacking(released, now):
    """A field that was null may have any type."""
    return [line for line in released if line not in {*now, *(each.split()[0] for each in now)}]


@pytest.mark.parametrize("verb", FLAGS)
def test_a_verb_keeps_its_flags(bare, verb):
    released = " ".join(FLAGS[verb])
    assert lacking([*released.split(), "--absent", "--help="], flags(bare, verb)) == ["--absent", "--help="]


def test_every_error_code_is_still_explained(bare):
    assert lacking([*promised("codes")["codes"], "absent"], bare.json("explain")["codes"]) == ["absent"]


@pytest.mark.slow
@CCACHE
def test_every_answer_keeps_its_fields_in_success_and_in_failure(tmp_path):
    now = answers(thaw(tmp_path))
    assert {words: lost for words in FIELDS if (lost := lacking(FIELDS[words], now[words]))} == {}
    assert ".build_dir text" in lacking(FIELDS["build, when a compile fails"], now["clean"])


def test_only_a_lost_or_retyped_field_counts():
    released = fields({"rows": [{"name": "a", "why": None}]})
    assert lacking(released, fields({"rows": [{"name": "b", "why": "so", "new": 1}], "more": 2})) == []
    assert lacking(released, fields({"rows": [{"name": "a"}]})) == [".rows[].why"]
    assert lacking(released, fields({"rows": [{"name": 1, "why": None}]})) == [".rows[].name text"]

import pytest

from mcpy.base.errors import Error
from mcpy.manifest.settings import Settings
from mcpy.resolve import versions
from mcpy.resolve.versions import satisfies


@pytest.mark.parametrize(
    ("wanted", "inside", "outside"),
    [
        ("1.2", "1.2 1.9.9", "1.1.9 2.0"),
        ("^0.2.3", "0.2.3 0.2.9", "0.2.2 0.3"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("^0", "0.0.1 0.9", "1.0"),
        ("~1", "1.0 1.9", "0.9 2.0"),
        ("~1.2", "1.2 1.2.9", "1.1.9 1.3"),
        ("~ 1.2.3", "1.2.3 1.2.9", "1.2.2 1.3"),
        ("=1.2.0", "1.2 1.2.0", "1.2.1"),
        ("=1.2", "1.2.0 1.2.9", "1.3"),
        ("1.*", "1.0 1.9", "2.0"),
        ("1.2.x", "1.2.9", "1.3"),
        ("1.*.*", "1.9", "2.0"),
        ("*", "0.0.1 99 unknown", ""),
        (">= 1.2, < 1.5", "1.2 1.4.9", "1.5 unknown"),
        ("^1.2, <1.5", "1.4", "1.1 1.5"),
        ("^1.0.0-rc.1", "1.0.0-rc.2 1.0", "1.0.0-beta.1"),
        ("~=1.2", "1.9", "2.0"),
        ("==1.2", "1.2.0", "1.2.1"),
        (">=1.1.1", "1.1.1w", "1.0.2u"),
    ],
)
def test_ranges(wanted, inside, outside):
    assert [each for each in f"{inside} {outside}".split() if satisfies(each, wanted)] == inside.split()


@pytest.mark.parametrize("wanted", ["~", "latest", ">=1 <2", "1 || 2", "1.*.2", "^1.two"])
def test_what_is_no_range_is_shown_the_spelling(wanted):
    with pytest.raises(Error) as refusal:
        satisfies("1", wanted)
    assert refusal.value.code == "manifest-invalid" and ">=1.2,<2" in refusal.value.details["help"]


@pytest.mark.parametrize(
    ("own", "used"),
    [("c++98", "c++14"), ("gnu++11", "gnu++14"), ("c++20", "c++20"), ("c99", "c11"), ("gnu17", "gnu17")],
)
def test_a_standard_is_raised_and_never_lowered(own, used):
    assert Settings(standards=("c++14", "c++11", "c11")).raised(own) == used


@pytest.mark.parametrize(
    "wanted,spelled",
    [
        ("", "*"),
        ("11", "11.*,>=11"),
        ("0.3.1", "0.3.*,>=0.3.1"),
        ("=1.2.0", "==1.2.0"),
        (">=1.9,<2", "<2,>=1.9"),
    ],
)
def test_a_range_as_conda_spells_it(wanted, spelled):
    assert versions.in_conda_syntax(wanted) == spelled


def test_the_range_that_add_writes():
    found = [versions.compatible_with(each) for each in ("12.1.0", "0.3.1", "20250512.1", "1!2")]
    assert found == ["12", "0.3", "20250512", "*"]

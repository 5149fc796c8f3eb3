import itertools
import random
import re

import pytest

from mcpy.base.errors import Error
from mcpy.base.reads import Reads
from mcpy.lang import globs

NAMES = ["a", "ab", ".a", "b[1]", "a.x"]
FILES = ["/".join(parts) + "f" for depth in (1, 2, 3) for parts in itertools.product(NAMES, repeat=depth)]


def matches(segments, parts):
    """The plainest reading of the rules."""
    if not segments or not parts:
        return not segments and not parts
    first, *rest = segments
    visible = not parts[0].startswith(".")
    if first == "**":
        return matches(rest or ["*"], parts) or (visible and matches(segments, parts[1:]))
    pattern = re.escape(first).replace(r"\*", ".*").replace(r"\?", ".")
    return (visible or first[0] == ".") and bool(re.fullmatch(pattern, parts[0])) and matches(rest, parts[1:])


def test_random_globs_agree_with_a_plain_matcher(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    rng, total = random.Random(1), 0
    pieces = ["**", "*", "a*", "?", "??f", "*f", ".*", "a", "af", "b[1]", "b[1]*", "*.x*"]
    for _ in range(400):
        choices = [rng.sample(pieces, rng.choice([1, 1, 2])) for _ in range(rng.randint(1, 3))]
        pattern = "/".join(
            choice[0] if len(choice) == 1 else "{" + ",".join(choice) + "}" for choice in choices
        )
        expected = [f for f in FILES if any(matches(s, f.split("/")) for s in itertools.product(*choices))]
        assert globs.find(pattern, ".", Reads()) == sorted(expected), pattern
        total += len(expected)
    assert total > 2000


def test_braces_nest():
    assert globs.alternatives("a{b,c{d,e},}f") == ["abf", "acdf", "acef", "af"]


@pytest.mark.parametrize("pattern", ["{a", "a}", "a**", "{a,b}" * 11, "{" * 33 + "}" * 33, "a" * 5000])
def test_malformed_and_past_the_limits(pattern):
    with pytest.raises(Error):
        globs.find(pattern, ".", globs.ListedFiles([]))

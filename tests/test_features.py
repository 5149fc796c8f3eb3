import pytest
import tomli

from mcpy.base.errors import Error
from mcpy.manifest.load import read_manifest
from mcpy.manifest.node import Node
from mcpy.model.request import Request
from mcpy.resolve.features import Resolver
from mcpy.resolve.package import Package

LIB = """
features = { default = ["small"], small = [], fast = [], wide = ["fast"] }
options = { tile = 8 }
"""


def resolved(manifests, *features, default=True, options=None, accelerator="none"):
    packages = {}
    for name, text in {"lib": LIB, **manifests}.items():
        table = {"package": {"name": name}, **tomli.loads(text)}
        packages[name] = Package(read_manifest(Node(table, name, "", [])), name, name, "1")
    request = Request(features=list(features), default_features=default, options=options or {})
    cfg_values = {"accelerator": {accelerator}}
    return Resolver([packages["app"]], request, cfg_values, lambda each: packages[each.location]).resolve()


def features(*arguments, **options):
    return {name: sorted(each.features) for name, each in resolved(*arguments, **options).items()}


def test_features_imply_others_and_defaults_can_be_left_off():
    assert features({"app": LIB}, "wide") == {"app": ["default", "fast", "small", "wide"]}
    assert features({"app": LIB}, default=False) == {"app": []}


def test_a_package_gets_the_union_of_what_its_dependents_ask():
    manifests = {
        "app": 'dependencies = { lib = { path = "lib", default_features = false }, mid = { path = "mid" } }',
        "mid": 'dependencies.lib = { path = "lib", features = ["wide"], default_features = false }',
    }
    assert features(manifests)["lib"] == ["fast", "wide"]


@pytest.mark.parametrize(
    "asked,expected",
    [((), None), (("weak",), None), (("lib",), []), (("strong",), ["fast"]), (("weak", "lib"), ["fast"])],
)
def test_an_optional_dependency_comes_with_a_feature_but_not_a_weak_one(asked, expected):
    app = """
        dependencies.lib = { path = "lib", optional = true, default_features = false }
        features = { strong = ["lib/fast"], weak = ["lib?/fast"] }
    """
    assert features({"app": app}, *asked).get("lib") == expected


def test_a_condition_chooses_a_dependency():
    manifests = {"app": """dependencies.lib = { path = "lib", when = 'accelerator = "toy"' }"""}
    assert list(resolved(manifests)) == ["app"]
    assert list(resolved(manifests, accelerator="toy")) == ["app", "lib"]


def test_two_values_for_an_option_are_refused_unless_a_flag_settles_it():
    manifests = {
        "app": 'dependencies = { lib = { path = "lib", options.tile = 16 }, mid = { path = "mid" } }',
        "mid": 'dependencies.lib = { path = "lib", options.tile = 32 }',
    }
    with pytest.raises(Error, match="two values"):
        resolved(manifests)
    assert resolved(manifests, options={"lib.tile": "64"})["lib"].options == {"tile": "64"}


def test_an_unknown_feature_gets_a_suggestion():
    with pytest.raises(Error, match="did you mean `fast`"):
        resolved({"app": LIB}, "fsat")

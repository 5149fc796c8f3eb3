import pytest
from harness import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "app", tmp_path)


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """What `doctor` finds for CUDA here."""
    scratch = tmp_path_factory.mktemp("doctor")
    packs = Project(scratch, scratch).json("doctor")["packs"]
    return next(pack for pack in packs if pack["name"] == "cuda")


@pytest.fixture(autouse=True)
def card(request):
    if request.node.get_closest_marker("gpu") and not request.getfixturevalue("machine")["devices"]:
        pytest.skip("there is no NVIDIA card in this machine")

"""Plain `pytest` runs the quick tests. Naming any path, or giving `-m`, leaves the choice to you."""

import pytest

# These fixtures install toolkits, or build a wheel of mcpy.
_DOWNLOADING = {"store", "this_mcpy"}
_ONE_BUILD = "test_device_code_reaches_the_archive_and_the_program"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if not _DOWNLOADING.isdisjoint(item.fixturenames):
            item.add_marker("toolkit")
        # Of the conformance suite, one real build for each backend is quick.
        if item.path.name == "test_conformance.py" and item.name != _ONE_BUILD:
            item.add_marker("slow")
        if "[sccache" in item.name:  # Only the `test-all` extra brings sccache.
            item.add_marker("slow")
    if config.args_source != pytest.Config.ArgsSource.ARGS and not config.option.markexpr:
        config.option.markexpr = "not slow and not toolkit"

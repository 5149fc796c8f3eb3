"""Random CMake projects are imported, and both builds are made. `init` must have reported each difference."""

import os
from pathlib import Path

import cmake_oracle
import pytest
from cmake_projects import RandomProject
from harness import MCPY

SEEDS = range(int(os.environ.get("MCPY_TEST_SEEDS", "8")))


def is_reported(key, remarks):
    """Whether a remark is about that very file or test."""
    what, name = key
    if what == "prints":  # A remark about a source or a library bears on each program that has it.
        return any(
            remark.startswith(("only ", "in a debug build, only ")) and " installs " not in remark
            for remark in remarks
        )
    stem = (
        name
        if what in ("verdict", "installed")
        else name.removeprefix("lib").partition(".")[0].removeprefix("other")
    )
    return any(
        stem in remark or (what == "installed" and " installs " in remark and " more [" in remark)
        for remark in remarks
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_every_difference_from_cmakes_build_was_reported(project, seed):
    project.write(RandomProject(seed, with_device=seed % 8 == 3).files)
    project.env["PATH"] = f"{Path(MCPY).parent}:{project.env['PATH']}"
    answer = project.json("init", "--from-cmake")
    remarks = [remark["text"] for remark in (*answer["differences"], *answer["not_carried"])]
    assert not [remark for remark in remarks if "cannot build" in remark]
    build_type, flags = ("Debug", ()) if seed % 3 == 2 else ("Release", ("--release",))
    theirs = cmake_oracle.of_cmake(project.root, project.scratch, [], project.env, build_type=build_type)
    ours = cmake_oracle.of_mcpy(project.root, project.scratch, project.env, *flags)
    assert {what for what, _ in theirs} >= {"built", "prints", "verdict"}
    # An object library has no file in CMake's build.
    objects = {
        f"lib{line.split()[0][12:]}.a"
        for line in (project.root / "CMakeLists.txt").read_text().splitlines()
        if " OBJECT " in line
    }
    found = {
        key: values for key, values in cmake_oracle.differences(theirs, ours).items() if key[1] not in objects
    }
    assert {key: values for key, values in found.items() if not is_reported(key, remarks)} == {}, remarks

"""`mcpy doctor --verify`."""

import pytest
from harness import OPENCL, VULKAN

# Two devices of a made-up backend. Its "kernel" is C, which adds the number in a variable.
PACK = """
    from pathlib import Path
    from mcpy.api import Pack

    class Toy(Pack):
        name = backend = "toy"
        templates = (Path(__file__).parent / "template",)
        template_prints = "7"

        def probe(self, ctx):
            for number in "01":
                ctx.device("Toy card", "t1", selector=("TOY", number))
"""
PROGRAM = '#include <stdio.h>\n#include <stdlib.h>\nint main() {{ int toy = atoi(getenv("TOY")); {} }}'


def verified(project, *words, status=0):
    answer = project.json("doctor", "--verify", *words, status=status)
    return [(each["status"], each["step"]) for each in answer["verified"]], str(answer["diagnostics"])


@pytest.mark.parametrize(
    "body,verdicts,cause",
    [
        ('puts("7");', [("passed", "")] * 2, ""),
        ('printf("%d", 7 + toy);', [("passed", ""), ("failed", "numbers")], "gave `8`"),
        (
            'if (!toy) return fputs("lost", stderr), 1; puts("7");',
            [("failed", "run"), ("passed", "")],
            "lost",
        ),
        ("undeclared;", [("failed", "build")], "undeclared"),
    ],
)
def test_each_device_is_tried_and_the_step_that_fails_is_named(project, body, verdicts, cause):
    project.write({
        "site/toy/__init__.py": PACK,
        "site/toy/template/mcpy.toml": '[package]\nname = "toy"',
        "site/toy/template/src/main.c": PROGRAM.format(body),
        "site/toy-1.dist-info/METADATA": "Name: toy\nVersion: 1",
        "site/toy-1.dist-info/entry_points.txt": "[mcpy.rules]\ntoy = toy:Toy",
    })  # fmt: skip
    project.env["PYTHONPATH"] = str(project.root / "site")
    found, said = verified(project, "--accel", "toy", status=int(bool(cause)))
    assert found == verdicts and cause in said
    assert [path.name for path in project.root.iterdir()] == ["site"]


@pytest.mark.slow
@VULKAN
@OPENCL
def test_real_kernels_run(project):
    project.copy_example("saxpy")  # That it cannot be built for these backends does not count.
    project.edit("mcpy.toml", '"src/main.cpp", ', "")
    said = project.mcpy("doctor", "--verify", "--accel", "vulkan,opencl").stdout
    assert [line.split()[1] for line in said.splitlines() if line.endswith(": passed")] == [
        "opencl",
        "vulkan",
    ]


@pytest.mark.slow
def test_a_driver_that_has_no_card_or_cannot_run_is_a_failure(project):
    project.pretend_driver(13000)
    found, said = verified(project, "--accel", "cuda", status=1)
    assert found == [("failed", "device")] and "restart" in said
    project.pretend_driver(13000, card=80)  # It lists a card, and has none of the functions that run code.
    assert verified(project, "--accel", "cuda", status=1)[0] == [("failed", "run")]
    project.pretend_driver(13000, card=52)  # It is built for the card, and not as the template says.
    assert "sm_52" in verified(project, "--accel", "cuda", status=1)[1]
    project.pretend_driver(12000, card=80)
    found, said = verified(project, "--accel", "cuda", status=1)
    assert found == [("failed", "build")] and "cuda.driver" in said

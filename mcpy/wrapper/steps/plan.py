"""The steps of one compile, as its pack lists them. The manual for pack authors describes the fields."""

import json
import os
from collections.abc import Mapping

from mcpy.base import records
from mcpy.base.values import Value
from mcpy.wrapper import spawn
from mcpy.wrapper.config import StepsConfig


class Probe(Value):
    command: list[str]
    inputs: dict[str, str]
    outputs: dict[str, str]
    is_cheap: bool = False


class Guess(Value):
    step: int
    written: str
    read: str


class Step(Value):
    name: str
    command: list[str]
    after: list[int]
    preprocesses: bool = False
    front_end: str = ""
    identity: str = ""
    output: str = ""
    key_file: str = ""
    probe: Probe | None = None
    guess: Guess | None = None


class Plan(Value):
    env: dict[str, str]
    steps: list[Step]
    host_headers: list[str]


def ask_pack(config: StepsConfig, command: list[str], env: Mapping[str, str]) -> Plan | None:
    """Return the plan for a compile's command, or None if the compile must run as a whole."""
    # The steps that preprocess may have run already, from the same answer.
    answer_file = f"{config.scratch}/steps-{records.digest(command)}"
    if not os.path.exists(answer_file):
        with_scratch = {**env, "TMPDIR": config.scratch}
        if spawn.run([*config.lister, *command], with_scratch, answer_file, errors=os.devnull).status:
            records.write_if_changed(answer_file, b"")
    if not (answer := (records.read(answer_file) or b"").strip()):
        return None
    plan = json.loads(answer)
    for fields in plan["steps"]:
        if "probe" in fields:
            fields["probe"] = Probe(**{"inputs": {}, "outputs": {}, **fields["probe"]})
        if "guess" in fields:
            fields["guess"] = Guess(**fields["guess"])
    for number, fields in enumerate(plan["steps"]):
        if max([*fields["after"], fields["guess"].step if "guess" in fields else -1]) >= number:
            return None  # The step would wait for ever.
    return Plan(
        env={**env, **plan.get("env", {})},
        steps=[Step(**fields) for fields in plan["steps"]],
        host_headers=plan.get("host_headers", []),
    )

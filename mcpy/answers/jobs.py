"""A build directory's jobs, one for each command, from what the planner wrote for the ledger."""

from __future__ import annotations

from dataclasses import dataclass

from mcpy import records
from mcpy.messages import Wiring


@dataclass(frozen=True)
class Job:
    label: str
    words: list[str]
    inputs: list[str]
    outputs: list[str]


def load(path: str) -> dict[str, Job]:
    """By first output."""
    wiring: Wiring | None = records.load(path)
    if wiring is None:
        return {}
    jobs = {}
    for (shared, sources, objects), (rule, words) in zip(
        wiring["batches"], wiring["batch_commands"], strict=True
    ):
        for source, object in zip(sources, objects, strict=True):
            jobs[object] = Job(f"{rule} {source}", words, [source, *shared], [object])
    for (inputs, first), (label, words, outputs) in zip(
        wiring["actions"], wiring["action_commands"], strict=True
    ):
        jobs[first] = Job(label, words, inputs, outputs)
    return jobs

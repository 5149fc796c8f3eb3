"""The report of a compile that ran in steps, for `mcpy why` and `--timings`."""

from mcpy.base import records
from mcpy.base.values import Value


class StepTimes(Value):
    name: str
    # These are by the system's clock.
    start: float
    end: float
    # An estimate of the seconds that went to reading the source and its headers.
    reading: float = 0
    was_reused: bool = False


class StepReport(Value):
    steps: list[StepTimes]
    # The headers that the source includes only for its host code, each with its share of all the text.
    host_headers: dict[str, float]


def write(path: str, report: StepReport) -> None:
    records.save(path, ([step.to_plain() for step in report.steps], report.host_headers))


def read(path: str) -> StepReport | None:
    plain = records.load(path)
    return StepReport(steps=[*map(StepTimes.from_plain, plain[0])], host_headers=plain[1]) if plain else None

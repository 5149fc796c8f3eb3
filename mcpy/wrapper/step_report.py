"""The report of a compile that ran in steps, for `mcpy why` and `--timings`."""

from collections.abc import Mapping

from mcpy.base import records
from mcpy.base.layout import BuildDir
from mcpy.base.values import Value
from mcpy.wrapper.journal import JournalEntry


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


def of_run(build: BuildDir, entries: Mapping[str, JournalEntry]) -> dict[str, StepReport]:
    """Return the reports that the compiles in a run's journal left, by object."""
    found = {
        object: _read(build.step_report(object)) for object, entry in entries.items() if entry.has_report
    }
    return {object: report for object, report in found.items() if report}


def _read(path: str) -> StepReport | None:
    plain = records.load(path)
    return StepReport(steps=[*map(StepTimes.from_plain, plain[0])], host_headers=plain[1]) if plain else None

"""Results in the formats of github-action-benchmark and Bencher."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from cellbench.analysis.history import readings_of
from cellbench.analysis.results import FamilyResults
from cellbench.core.metrics import METRICS
from cellbench.core.record import Record, like_the_newest
from cellbench.core.spec import Json
from cellbench.core.verdict import benchmark_name

_NANOSECONDS_IN_A_MS = 1e6


@dataclass(frozen=True)
class Figure:
    benchmark: str
    metric: str
    unit: str
    values: list[float]
    is_diagnostic: bool


def collect_figures(families: list[FamilyResults]) -> list[Figure]:
    """Of today's code. A metric that any seed lacks is left out, and so is a row of other work."""
    figures = []
    for results in families:
        rows: dict[str, list[Record]] = {}
        for record in results.latest:
            if not record.is_attempt and not results.standings[record.cell].failed_work_gates:
                rows.setdefault(benchmark_name(record.cell), []).append(record)
        for name, every in rows.items():
            records = like_the_newest(every)
            readings = list(map(readings_of, records))
            is_diagnostic = any(results.standings[record.cell].reasons for record in records)
            figures += [
                Figure(name, metric, unit, [one[metric][0] for one in readings], is_diagnostic)
                for metric, (_, unit) in readings[0].items()
                if all(metric in one for one in readings)
            ]
    return figures


def _github(figures: list[Figure], *, more_is_better: bool) -> list[Json]:
    return [
        {
            "name": f"{one.benchmark} {one.metric}",
            "unit": one.unit,
            "value": statistics.median(one.values),
            "range": f"{min(one.values):.6g} to {max(one.values):.6g}",
            "extra": f"{len(one.values)} seed(s), {'diagnostic' if one.is_diagnostic else 'valid'}",
        }
        for one in figures
        if METRICS[one.metric].more_is_better == more_is_better
    ]


def _bencher(figures: list[Figure]) -> Json:
    """Bencher's own `latency` is in nanoseconds. Its format has no place for a status."""
    report: Json = {}
    for one in figures:
        measure, scale = (
            f"{one.metric}-{one.unit}".replace("_", "-").replace("/", "-per-").lower(),
            1.0,
        )
        if (one.metric, one.unit) == ("wall_time", "ms"):
            measure, scale = "latency", _NANOSECONDS_IN_A_MS
        elif (one.metric, one.unit) == ("throughput", "samples/s"):
            measure = "throughput"
        report.setdefault(one.benchmark, {})[measure] = {
            "value": scale * statistics.median(one.values),
            "lower_value": scale * min(one.values),
            "upper_value": scale * max(one.values),
        }
    return report


FORMATS: dict[str, Callable[[list[Figure]], object]] = {
    "github-smaller": partial(_github, more_is_better=False),
    "github-bigger": partial(_github, more_is_better=True),
    "bencher": _bencher,
}

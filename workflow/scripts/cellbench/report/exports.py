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


def collect_figures(families: list[FamilyResults]) -> tuple[list[Figure], list[str]]:
    """Those of today's code, and what is left out of them, with why."""
    figures, left_out = [], []
    for results in families:
        rows: dict[str, list[Record]] = {}
        for record in (record for record in results.latest if not record.is_attempt):
            if failed := results.standings[record.cell].failed_work_gates:
                left_out.append(f"{record.cell.path}: it failed the {failed[0]} gate")
            else:
                rows.setdefault(benchmark_name(record.cell), []).append(record)
        for name, every in rows.items():
            records = like_the_newest(every)
            left_out += [
                f"{record.cell.path}: a newer seed has other work or hardware"
                for record in every
                if record.spec != records[0].spec
            ]
            readings = list(map(readings_of, records))
            is_diagnostic = any(results.standings[record.cell].reasons for record in records)
            units = {metric: unit for one in readings for metric, (_, unit) in one.items()}
            left_out += [] if units else [f"{name}: it has no reading"]
            for metric, unit in units.items():
                if metric not in METRICS:
                    left_out.append(f"{name} {metric}: it needs a newer cellbench")
                elif all(metric in one for one in readings):
                    values = [one[metric][0] for one in readings]
                    figures.append(Figure(name, metric, unit, values, is_diagnostic))
                else:
                    left_out.append(f"{name} {metric}: some seeds lack this reading")
    return figures, left_out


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

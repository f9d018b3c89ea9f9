"""The verdict of stored cells against their baselines."""

import statistics
from collections.abc import Iterator, Sequence

from cellbench.analysis.judge import Ceiling, Floor, judge
from cellbench.core.metrics import describe_precisely
from cellbench.core.record import Record
from cellbench.core.verdict import Check, benchmark_name
from cellbench.suites.hlo.baselines import Baselines, unit_of
from cellbench.suites.hlo.benchmark import Benchmark
from cellbench.suites.hlo.limits import EITHER, GREATER, LESS, STATISTICS, Baseline, Limit
from cellbench.suites.hlo.schema import METRIC_NAMES

_MIB_IN_A_GB = 1024
_TIMED = {"wall_time": "wall_seconds", "cpu_time": "cpu_seconds"}
_EVIDENCE: dict[str, list[type[Ceiling | Floor]]] = {
    LESS: [Ceiling],
    GREATER: [Floor],
    EITHER: [Ceiling, Floor],
}
_SIDES = {LESS: "", GREATER: " below it", EITHER: " either way"}


def is_trial(record: Record) -> bool:
    """Its hosts shared one machine, so no baseline is about it."""
    return bool(record.provenance.get("is_trial"))


def values_of(records: Sequence[Record], limit: Limit) -> list[float] | str:
    """Each cell's statistic in ms or GB, or why one has none."""
    if limit.fault:
        return limit.fault
    values = [_statistic(record, METRIC_NAMES[limit.metric], limit.statistic) for record in records]
    if missing := [value for value in values if isinstance(value, str)]:
        return f"it is missing: {missing[0]}"
    return [
        float(value) / (_MIB_IN_A_GB if unit_of(limit.metric) == "GB" else 1) for value in values
    ]


def _statistic(record: Record, metric: str, name: str) -> float | str:
    reading, samples = record.metrics[metric], record.samples
    if reading["value"] is None or name == "MEDIAN":
        return reading.get("missing") or float(reading["value"])
    runs = [one[metric] for one in samples.get("profiles", ()) if metric in one]
    if metric in _TIMED:
        if samples.get("steps_per_sample", 1) > 1 and name != "MEAN":
            return "its runs are so short that they were timed in groups"
        runs = [1e3 * seconds for seconds in samples[_TIMED[metric]]]
    if len(runs) < 2:
        return "one reading has no spread" if name == "STDDEV" else float(reading["value"])
    return STATISTICS[name](runs)


def judge_benchmark(
    benchmark: Benchmark, records: Sequence[Record], baselines: Baselines
) -> Iterator[Check]:
    """Every statistic that the target lists or that has a baseline, as the median over seeds."""
    reasons = list(dict.fromkeys(reason for record in records for reason in record.reasons))
    name = benchmark_name(records[0].cell)
    for limit in benchmark.limits_with(baselines.entries.get(benchmark.config_id, {})):
        is_only_recorded = bool(limit.keys and not limit.baseline)
        if isinstance(values := values_of(records, limit), str):
            outcome = "not assessed" if is_only_recorded else "unconfirmed"
            yield Check(name, limit.name, outcome, values, reasons)
            continue
        value, unit = statistics.median(values), unit_of(limit.metric)
        shown = describe_precisely(value, unit, digits=4)
        figures = {"value": value, "unit": unit, "seeds": len(values)}
        if is_trial(records[0]):
            outcome, detail = "not assessed", f"{shown}, on one machine, so no baseline holds"
        elif baseline := limit.baseline:
            outcome, detail = _against(value, baseline, limit.direction, unit)
            figures |= {"baseline": baseline.value, "threshold": baseline.threshold}
        elif is_only_recorded:
            outcome, detail = "new", f"{shown}; it has no comparison, so it is only recorded"
        else:
            outcome = "unconfirmed" if benchmark.workflow == "presubmit" else "new"
            detail = f"{shown}, with no baseline; cellbench baseline proposes one"
        yield Check(name, limit.name, outcome, detail, reasons, figures)


def _against(value: float, baseline: Baseline, direction: str, unit: str) -> tuple[str, str]:
    kinds = _EVIDENCE[direction]
    outcomes = {judge(kind(value, baseline.value), baseline.threshold) for kind in kinds}
    change = f"{value / baseline.value - 1:+.0%}, " if baseline.value else ""
    return "regression" if "regression" in outcomes else "passed", (
        f"{describe_precisely(value, unit, digits=4)} against a baseline of "
        f"{describe_precisely(baseline.value, unit)} "
        f"({change}threshold {baseline.threshold * 100:g}%{_SIDES[direction]})"
    )

"""The verdict of stored cells against their baselines."""

import statistics
from collections.abc import Iterator, Sequence

from cellbench.analysis.judge import Ceiling, judge
from cellbench.core.metrics import describe_precisely
from cellbench.core.record import Record
from cellbench.core.verdict import Check, benchmark_name
from cellbench.suites.hlo.baselines import Baselines, unit_of
from cellbench.suites.hlo.benchmark import Benchmark
from cellbench.suites.hlo.schema import METRIC_NAMES

_MIB_IN_A_GB = 1024


def values_of(records: Sequence[Record], metric: str) -> list[float] | str:
    """Each cell's reading in ms or GB, or why one has none."""
    readings = [record.metrics[METRIC_NAMES[metric]] for record in records]
    if missing := [reading["missing"] for reading in readings if reading["value"] is None]:
        return str(missing[0])
    scale = _MIB_IN_A_GB if unit_of(metric) == "GB" else 1
    return [reading["value"] / scale for reading in readings]


def judge_benchmark(
    benchmark: Benchmark, records: Sequence[Record], baselines: Baselines
) -> Iterator[Check]:
    """Every metric that the target lists or that has a baseline, as the median over seeds."""
    own = baselines.entries.get(benchmark.config_id, {})
    reasons = list(dict.fromkeys(reason for record in records for reason in record.reasons))
    name = benchmark_name(records[0].cell)
    for metric in dict.fromkeys([*benchmark.metrics, *own]):
        values, unit = values_of(records, metric), unit_of(metric)
        if isinstance(values, str):
            yield Check(name, metric, "unconfirmed", f"it is missing: {values}", reasons)
            continue
        value = statistics.median(values)
        shown = describe_precisely(value, unit, digits=4)
        figures = {"value": value, "unit": unit, "seeds": len(values)}
        if baseline := own.get(metric):
            outcome = judge(Ceiling(value, baseline.value), baseline.threshold)
            change = f"{value / baseline.value - 1:+.0%}, " if baseline.value else ""
            detail = (
                f"{shown} against a baseline of {describe_precisely(baseline.value, unit)} "
                f"({change}threshold {baseline.threshold * 100:g}%)"
            )
            figures |= {"baseline": baseline.value, "threshold": baseline.threshold}
        else:
            outcome = "unconfirmed" if benchmark.workflow == "presubmit" else "new"
            detail = f"{shown}, with no baseline; cellbench baseline proposes one"
        yield Check(name, metric, outcome, detail, reasons, figures)

"""The metrics, each with its unit and direction, and a reading of one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from cellbench.core.spec import Json


@dataclass(frozen=True)
class Metric:
    """Tables, plots, verdicts, the history and exports all follow from this."""

    unit: str
    more_is_better: bool
    label: str
    heading: str | None = ""  # stands before the unit in a table; None leaves the column out
    is_plotted: bool = True
    is_judged: bool = True  # by `cellbench compare`
    is_paired: bool = True  # whether a pair's tolerance may name it
    is_pooled: bool = True  # over seeds, in the summary
    is_read_once: bool = False  # by one seed of a row


# Those of any cell. Suites declare more.
METRICS = {
    "wall_time": Metric("ms", False, "Wall time of a step", "wall"),
    "wall_time_p95": Metric(
        "ms", False, "Tail of the steps", "p95", is_plotted=False, is_judged=False, is_paired=False
    ),
    "wall_time_p99": Metric(
        "ms",
        False,
        "Far tail of the steps",
        "p99",
        is_plotted=False,
        is_judged=False,
        is_paired=False,
    ),
    "throughput": Metric("samples/s", True, "Throughput"),
    "cpu_time": Metric("ms", False, "CPU time of a step", "CPU", is_plotted=False),
    "peak_host_memory": Metric("MiB", False, "Peak host memory", "host"),
    "peak_gpu_memory": Metric("MiB", False, "Peak GPU memory", "GPU"),
    "peak_device_memory_over_idle": Metric(
        "MiB", False, "Peak device memory over idle", "device", is_plotted=False
    ),
    "energy": Metric("J", False, "Energy", None, is_plotted=False, is_judged=False),
    "energy_per_sample": Metric("J/sample", False, "Energy for each sample"),
    "memory_growth": Metric(
        "kB/call",
        False,
        "Memory kept by each call",
        None,
        is_plotted=False,
        is_judged=False,
        is_pooled=False,
    ),
}
# A reading that is rightly zero has no ratio, so this is added to both sides of a pair.
FLOORS = {"memory_growth": 1.0}
# For each stored unit, those in which people read small values, with their sizes in it.
_SMALLER_UNITS = {
    "ms": {"µs": 1e-3, "ns": 1e-6},
    "J": {"mJ": 1e-3, "µJ": 1e-6},
    "J/sample": {"mJ/sample": 1e-3, "µJ/sample": 1e-6, "nJ/sample": 1e-9},
}
_ROUNDS_TO_ONE = 0.9995
_SMALL_CHANGE = 0.1


@dataclass(frozen=True)
class Missing:
    """Stands where a reading could not be had. It is never a zero."""

    reason: str


Reading = float | Missing


def declare(metrics: dict[str, Metric]) -> None:
    """The first declaration of a name holds."""
    METRICS.update(metrics | METRICS)


def pooled_metrics() -> list[str]:
    return [name for name, metric in METRICS.items() if metric.is_pooled]


def unit_of(metric: str, counts: str = "samples") -> str:
    return METRICS[metric].unit.replace("samples/", f"{counts}/")


def reading_to_json(metric: str, reading: Reading, counts: str = "samples") -> Json:
    unit = unit_of(metric, counts)
    if isinstance(reading, Missing):
        return {"value": None, "unit": unit, "missing": reading.reason}
    return {"value": reading, "unit": unit}


def describe_figure(value: float | None, digits: int = 3) -> str:
    if value is None or math.isnan(value):
        return "missing"
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) - 0.05 else f"{value:.{digits}g}"


def fitting_unit(values: Iterable[float | None], unit: str) -> tuple[str, float]:
    """The largest unit in which no value is below 1, and its size in the stored `unit`."""
    smallest = min((abs(value) for value in values if value and not math.isnan(value)), default=1)
    units = [(unit, 1.0), *_SMALLER_UNITS.get(unit, {}).items()]
    return next((one for one in units if smallest / one[1] >= _ROUNDS_TO_ONE), units[-1])


def describe_quantity(value: float | None, unit: str, digits: int = 3) -> str:
    """`43 ns` for 0.000043 ms."""
    if value is None or math.isnan(value):
        return "missing"
    shown, size = fitting_unit([value], unit)
    return f"{describe_figure(value / size, digits)} {shown}"


def describe_precisely(value: float, unit: str, digits: int = 6) -> str:
    """For a figure that is held against one in the user's own file."""
    shown, size = fitting_unit([value], unit)
    return f"{value / size:.{digits}g} {shown}"


def describe_both(before: float | None, after: float | None, unit: str) -> tuple[str, str]:
    """A small change gets the digits that show it."""
    digits = 4 if before and after and 0 < abs(after / before - 1) < _SMALL_CHANGE else 3
    return describe_quantity(before, unit, digits), describe_quantity(after, unit, digits)


def describe_change(before: float | None, after: float | None, unit: str) -> str:
    """`43 → 86 ns`, or `900 µs → 1.8 ms`."""
    old, new = describe_both(before, after, unit)
    shown, _ = fitting_unit([after], unit)
    return f"{old if new == 'missing' else old.removesuffix(f' {shown}')} → {new}"

"""The metrics, each with its unit and direction, and a reading of one."""

import math
from dataclasses import dataclass

from cellbench.core.spec import Json


@dataclass(frozen=True)
class Metric:
    unit: str
    more_is_better: bool
    is_of_a_study: bool = False


METRICS = {
    "throughput": Metric("samples/s", more_is_better=True),
    "peak_host_memory": Metric("MiB", more_is_better=False),
    "peak_gpu_memory": Metric("MiB", more_is_better=False),
    "peak_device_memory_over_idle": Metric("MiB", more_is_better=False),
    "energy": Metric("J", more_is_better=False),
    "test_accuracy": Metric("fraction", more_is_better=True),
    "wall_time": Metric("ms", more_is_better=False),
    "wall_time_p95": Metric("ms", more_is_better=False),
    "cpu_time": Metric("ms", more_is_better=False),
    "gpu_device_time": Metric("ms", more_is_better=False),
    "gpu_device_memcpy_time": Metric("ms", more_is_better=False),
    "compile_time": Metric("ms", more_is_better=False),
    "startup_time": Metric("ms", more_is_better=False, is_of_a_study=True),
    "deployment_size": Metric("MB", more_is_better=False, is_of_a_study=True),
    "accuracy": Metric("%", more_is_better=True, is_of_a_study=True),
    "top1": Metric("%", more_is_better=True, is_of_a_study=True),
    "rmse": Metric("target units", more_is_better=False, is_of_a_study=True),
    "bleu": Metric("SacreBLEU", more_is_better=True, is_of_a_study=True),
}
TIMED_METRICS = [name for name, metric in METRICS.items() if not metric.is_of_a_study]


@dataclass(frozen=True)
class Missing:
    """Stands where a reading could not be had. It is never a zero."""

    reason: str


Reading = float | Missing


def reading_to_json(metric: str, reading: Reading) -> Json:
    unit = METRICS[metric].unit
    if isinstance(reading, Missing):
        return {"value": None, "unit": unit, "missing": reading.reason}
    return {"value": reading, "unit": unit}


def describe_figure(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "missing"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"

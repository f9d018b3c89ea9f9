"""All that a suite may import from cellbench. See docs/suites.md.

Each name is loaded on first use, so that a measuring process needs only the standard library.
"""

import importlib
from typing import Any

_NAMES = {
    "plan.suites": ("Suite",),
    "plan.family": ("Family", "Dataset"),
    "plan.capabilities": ("Builds", "Explores", "Fetches", "Judges", "Preflights", "Searches"),
    "plan.short_way": ("add_short_options", "run_short_way"),
    "config.settings": ("Settings", "OneOrMore", "Seed", "Count", "UserPath"),
    "config.implementation": ("Implementation",),
    "core.capacity": ("Search",),
    "core.cell": ("Cell",),
    "core.demands": ("Demands",),
    "core.errors": ("BadInput",),
    "core.finding": ("Finding",),
    "core.metrics": ("Metric",),
    "core.program": ("Program",),
    "core.record": ("Record",),
    "core.verdict": ("Check", "benchmark_name"),
    "report.part": ("Report",),
    "worker.channel": ("CellFailed", "Reporter"),
    "worker.step_times": ("StepPlan", "time_steps"),
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"cellbench.{_HOMES[name]}"), name)

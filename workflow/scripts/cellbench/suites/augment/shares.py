"""A row's rate over its seeds, and the share of a model's own rate that it keeps."""

import math
from collections.abc import Sequence

from cellbench.analysis.intervals import mean_ratio
from cellbench.core.record import Record

FED_SHARE = 0.95  # of a model's own rate


def rate_of(records: Sequence[Record]) -> float:
    """Of one row's seeds."""
    return mean_ratio([one.metrics["throughput"]["value"] for one in records])[0]


def shares_of(records: Sequence[Record]) -> list[float]:
    readings = (one.metrics.get("share_of_step", {}).get("value") for one in records)
    return [*filter(None, readings)]


def describe_share(records: Sequence[Record]) -> str:
    share, low, high = mean_ratio(shares_of(records))
    return f"{share:.0%}" + ("" if math.isnan(low) else f" ({low:.0%} to {high:.0%})")

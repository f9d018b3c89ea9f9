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


def is_fed(records: Sequence[Record]) -> bool | None:
    """None if the interval of its share holds both answers. One seed is taken as it is."""
    share, *ends = mean_ratio(shares_of(records))
    low, high = (share if math.isnan(end) else end for end in ends)
    return None if low < FED_SHARE <= high else low >= FED_SHARE


def describe_share(records: Sequence[Record]) -> str:
    share, low, high = mean_ratio(shares_of(records))
    return f"{share:.0%}" + ("" if math.isnan(low) else f" ({low:.0%} to {high:.0%})")

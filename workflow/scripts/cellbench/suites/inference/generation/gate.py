"""The gate on a row's outputs, from its divergence in each reply."""

import math
import statistics

from cellbench.suite import Json

REFERENCE = "it is the reference"
UNQUANTISED_LIMIT = 0.001  # in nats; rounding to 16 bits gives far less
BROKEN_ABOVE = 1.0  # which no usable quantisation reaches


def as_gate(found: Json, reference: str, *, is_lossy: bool) -> Json:
    if fault := found.get("fault"):
        return {
            "passed": False,
            "detail": fault,
            "kl_divergence": None,
            "top_token_agreement": None,
        }
    mean, low, high = mean_with_bounds(found["sums"], found["counts"])
    agreement = found["same_tops"] / (tokens := sum(found["counts"]))
    detail = f"on {tokens:,} tokens, it diverges from {reference} by {mean:.2g}"
    detail += f", with the same top token at {agreement:.1%}"
    detail = REFERENCE if found.get("is_reference") else detail
    if not (passed := mean <= (limit := BROKEN_ABOVE if is_lossy else UNQUANTISED_LIMIT)):
        detail += f"; over {limit:g}, one of the two is another model, or is broken"
    figures: Json = {"kl_divergence": mean, "kl_low": low, "kl_high": high, "tokens": tokens}
    figures |= {"top_token_agreement": agreement, "reference": reference}
    return {"passed": passed, "detail": detail, **figures}


def mean_with_bounds(sums: list[float], counts: list[int]) -> tuple[float, float, float]:
    """Of 95%, on the log scale. A reply's tokens go together, so the reply is the unit."""
    from scipy.special import stdtrit  # late: most jobs need none

    if not (mean := sum(sums) / sum(counts)):
        return 0, 0, 0
    residuals = (total - mean * count for total, count in zip(sums, counts, strict=True))
    error = statistics.stdev(residuals) / math.sqrt(len(sums)) / statistics.fmean(counts)
    factor = math.exp(stdtrit(len(sums) - 1, 0.975) * error / mean)
    return mean, mean / factor, mean * factor

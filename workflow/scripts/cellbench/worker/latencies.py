"""The tails of single steps."""

import statistics
from dataclasses import dataclass, replace

from cellbench.core.spec import Json
from cellbench.core.timings import StepSamples
from cellbench.worker.channel import Reporter
from cellbench.worker.step_times import Step, StepPlan, time_steps

# So that two steps lie beyond each.
STEPS_FOR_A_TAIL = {95: 40, 99: 200}


@dataclass(frozen=True)
class TailPlan:
    """It lasts for `steps` and `seconds`, and goes on to 200 steps within `patience_seconds`."""

    steps: int
    seconds: float
    patience_seconds: float


def time_latencies(
    step: Step,
    plan: StepPlan,
    tail: TailPlan,
    reporter: Reporter,
    batch: int,
    make_ready: Step | None = None,
) -> tuple[Json, StepSamples]:
    """A cell's metrics and samples."""
    is_pair = reporter.company == "pair"
    whole = replace(
        plan,
        steps=max(plan.steps, tail.steps),
        seconds=max(plan.seconds, tail.seconds),
        tail_steps=STEPS_FOR_A_TAIL[99],
        tail_seconds=tail.patience_seconds,
    )
    times = time_steps(step, plan if is_pair else whole, reporter, make_ready)
    tails = {
        f"wall_time_p{share}": "a pair keeps only the mean of each turn"
        if is_pair
        else percentile_ms(times.warm_seconds, share)
        for share in STEPS_FOR_A_TAIL
    }
    rate = {"throughput": batch / statistics.fmean(times.wall_seconds)}
    return times.metrics() | rate | tails, times.samples()


def percentile_ms(seconds: list[float], share: int, needed: int = 0) -> float | str:
    if len(seconds) < (needed := needed or STEPS_FOR_A_TAIL[share]):
        return f"it takes {needed} steps, and {len(seconds)} were timed; raise steps"
    return 1e3 * statistics.quantiles(seconds, n=100, method="inclusive")[share - 1]

"""Times single steps in an unbroken window, since a turn's end would lengthen the step it cuts."""

import statistics
from dataclasses import dataclass

from cellbench.core.spec import Json
from cellbench.worker import clock, heat
from cellbench.worker.channel import Reporter
from cellbench.worker.step_times import Step, StepPlan, StepTimes, time_steps

# So that two steps lie beyond each.
STEPS_FOR_A_TAIL = {95: 40, 99: 200}
_MOST_STEPS = 20_000


@dataclass(frozen=True)
class TailPlan:
    """It lasts for `steps` and `seconds`, and goes on to 200 steps within `patience_seconds`."""

    steps: int
    seconds: float
    patience_seconds: float


def time_latencies(
    step: Step, plan: StepPlan, tail: TailPlan, reporter: Reporter, batch: int
) -> tuple[Json, Json]:
    """A cell's metrics and samples. In a heat, the turns give its throughput."""
    if reporter.takes_turns:
        turns = time_steps(step, plan, reporter)
        why = "the sides of a pair take turns, and a tail needs an unbroken window"
        tails = {f"wall_time_p{share}": why for share in STEPS_FOR_A_TAIL}
        return turns.metrics() | _rate(turns, batch) | tails, turns.samples()
    if heat.path:
        rated = time_steps(step, plan, reporter)
        _time_singly(step, TailPlan(plan.warmup_steps, plan.warmup_seconds / 2, 0), reporter)
        single = _time_singly(step, tail, reporter)
        reporter.unbroken_closed()
    else:
        _time_singly(step, TailPlan(plan.warmup_steps, plan.warmup_seconds, 0), reporter)
        reporter.window_opened()
        rated = single = _time_singly(step, tail, reporter)
        reporter.window_closed()
    tails_ms = {f"wall_time_p{p}": percentile_ms(single.wall_seconds, p) for p in STEPS_FOR_A_TAIL}
    samples = rated.samples() | (
        {} if rated is single else {"latency_seconds": single.wall_seconds}
    )
    return single.metrics() | _rate(rated, batch) | tails_ms, samples


def percentile_ms(seconds: list[float], share: int) -> float | str:
    if len(seconds) < (needed := STEPS_FOR_A_TAIL[share]):
        return f"it takes {needed} steps, and {len(seconds)} were timed; raise steps"
    return 1e3 * statistics.quantiles(seconds, n=100, method="inclusive")[share - 1]


def _rate(times: StepTimes, batch: int) -> Json:
    return {"throughput": batch / statistics.fmean(times.wall_seconds)}


def _time_singly(step: Step, plan: TailPlan, reporter: Reporter) -> StepTimes:
    times, started = StepTimes(), clock.wall_seconds()
    while True:
        taken, spent_seconds = len(times.wall_seconds), clock.wall_seconds() - started
        wants_time = spent_seconds < plan.seconds and taken < _MOST_STEPS
        wants_tail = spent_seconds < plan.patience_seconds and taken < STEPS_FOR_A_TAIL[99]
        if not (taken < plan.steps or wants_time or wants_tail):
            return times
        times.add(step, None)
        reporter.still_working()

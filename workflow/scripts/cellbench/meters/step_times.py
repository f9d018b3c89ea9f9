"""Times a repeatable step, by the clock on the wall and by the operating system's CPU clock."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cellbench.core.spec import Json
from cellbench.meters.channel import Reporter

Step = Callable[[], object]

_MOST_SAMPLES = 20_000
_FEWEST_FOR_A_TAIL = 20


@dataclass(frozen=True)
class StepPlan:
    """Each phase lasts for at least its steps and its seconds."""

    warmup_steps: int
    steps: int
    warmup_seconds: float = 0
    seconds: float = 0


@dataclass
class StepTimes:
    wall_seconds: list[float] = field(default_factory=list)  # of one step
    cpu_seconds: list[float] = field(default_factory=list)  # of all the process's threads
    steps_per_sample: int = 1

    def add(self, step: Step, make_ready: Step | None) -> None:
        """One sample: the mean of its steps."""
        wall = cpu = 0.0
        parts, each = (self.steps_per_sample, 1) if make_ready else (1, self.steps_per_sample)
        for _ in range(parts):
            if make_ready:
                make_ready()
            cpu_started, started = time.process_time(), time.perf_counter()
            for _ in range(each):
                step()
            wall += time.perf_counter() - started
            cpu += time.process_time() - cpu_started
        self.wall_seconds.append(wall / self.steps_per_sample)
        self.cpu_seconds.append(cpu / self.steps_per_sample)

    def metrics(self) -> dict[str, float]:
        return {
            "wall_time": statistics.median(self.wall_seconds) * 1e3,
            "cpu_time": statistics.median(self.cpu_seconds) * 1e3,
        }

    def tail_ms(self) -> float | str:
        """The 95th percentile, or why there is none."""
        if len(self.wall_seconds) < _FEWEST_FOR_A_TAIL:
            return f"it takes {_FEWEST_FOR_A_TAIL} timed steps"
        return statistics.quantiles(self.wall_seconds, n=20, method="inclusive")[-1] * 1e3

    def samples(self) -> Json:
        return dict(vars(self))


def time_steps(
    step: Step, plan: StepPlan, reporter: Reporter, make_ready: Step | None = None
) -> StepTimes:
    """`make_ready` runs before each step, untimed. In a pair, the job decides the steps."""
    warmup = _repeat(
        step, make_ready, StepTimes(), plan.warmup_steps, plan.warmup_seconds, reporter
    )
    if reporter.takes_turns:
        return _take_turns(step, make_ready, reporter)
    # Steps too short for the clock, or too many to store, are timed in groups.
    group = math.ceil(plan.seconds / _MOST_SAMPLES / max(1e-9, min(warmup.wall_seconds, default=1)))
    reporter.window_opened()
    times = StepTimes(steps_per_sample=max(1, group))
    _repeat(step, make_ready, times, plan.steps, plan.seconds, reporter)
    reporter.window_closed()
    return times


def _repeat(
    step: Step,
    make_ready: Step | None,
    times: StepTimes,
    count: int,
    seconds: float,
    reporter: Reporter,
) -> StepTimes:
    deadline = time.perf_counter() + seconds
    while (taken := len(times.wall_seconds)) < count or (
        time.perf_counter() < deadline and taken < 2 * _MOST_SAMPLES
    ):
        times.add(step, make_ready)
        reporter.still_working()
    return times


def _take_turns(step: Step, make_ready: Step | None, reporter: Reporter) -> StepTimes:
    """A sample for each turn. The turns that settle its length are not kept."""
    times, seconds = StepTimes(), None
    while turn := reporter.next_turn(seconds):
        own = times if turn["is_timed"] else StepTimes()
        own.steps_per_sample = turn["steps"]
        own.add(step, make_ready)
        seconds = own.wall_seconds[-1]
    reporter.window_marked(None, None)
    return times

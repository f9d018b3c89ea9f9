"""Times a repeatable step, by the clock on the wall and by the operating system's CPU clock."""

import math
import resource
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from cellbench.core.spec import Json
from cellbench.worker import clock, heat
from cellbench.worker.call import Call
from cellbench.worker.channel import Reporter

Step = Callable[[], object]

_MOST_SAMPLES = 20_000
_FEWEST_FOR_A_TAIL = 20
_SHORTEST_SECONDS = 1e-9


@dataclass(frozen=True)
class StepPlan:
    """Each phase lasts for at least its steps and its seconds."""

    warmup_steps: int
    steps: int
    warmup_seconds: float = 0
    seconds: float = 0
    seconds_in_a_pair: float = 0


@dataclass(frozen=True)
class TurnWish:
    """What each side of a pair asks for, at least."""

    steps: int
    seconds: float
    patience_seconds: float  # for more steps than that, among which a rare stall would show


@dataclass(frozen=True)
class Turn:
    """The mean of its steps."""

    seconds: float
    seconds_with_set_up: float
    slept_seconds: float


@dataclass
class StepTimes:
    wall_seconds: list[float] = field(default_factory=list)  # of one step
    cpu_seconds: list[float] = field(default_factory=list)  # of all the process's threads
    steps_per_sample: int = 1

    def add(self, step: Step, make_ready: Step | None) -> None:
        """One sample: the mean of its steps."""
        wall = cpu = 0.0
        repeat, own_seconds = (
            (step.repeat, step.own_seconds) if isinstance(step, Call) else (None, 0)
        )
        parts, each = (self.steps_per_sample, 1) if make_ready else (1, self.steps_per_sample)
        for _ in range(parts):
            if make_ready:
                make_ready()
            cpu_started, started = clock.cpu_seconds(), clock.wall_seconds()
            if repeat:
                repeat(each)
            else:
                for _ in range(each):
                    step()
            wall += max(clock.wall_seconds() - started - own_seconds, _SHORTEST_SECONDS)
            cpu += clock.cpu_seconds() - cpu_started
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
    warmup, started = StepTimes(), clock.wall_seconds()
    if heat.path and (plan.warmup_steps or plan.warmup_seconds):
        warmup.add(lambda: heat.probe(step), make_ready)
    _repeat(step, make_ready, warmup, plan.warmup_steps, plan.warmup_seconds, reporter)
    if reporter.takes_turns:
        wish = TurnWish(plan.steps, plan.seconds_in_a_pair, plan.seconds)
        return _take_turns(step, make_ready, wish, reporter)
    least_seconds = min(warmup.wall_seconds, default=1)
    if make_ready and warmup.wall_seconds:
        untimed_seconds = clock.wall_seconds() - started - sum(warmup.wall_seconds)
        least_seconds += untimed_seconds / len(warmup.wall_seconds)
    # Steps too short for the clock, or too many to store, are timed in groups.
    group = math.ceil(plan.seconds / _MOST_SAMPLES / max(1e-9, least_seconds))
    times = StepTimes(steps_per_sample=max(1, group))
    heat.expect(max(plan.seconds, plan.steps * times.steps_per_sample * least_seconds))
    reporter.window_opened(is_stoppable=True)
    with heat.at_work():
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
) -> None:
    deadline = clock.wall_seconds() + seconds
    while (taken := len(times.wall_seconds)) < count or (
        clock.wall_seconds() < deadline and taken < 2 * _MOST_SAMPLES
    ):
        times.add(step, make_ready)
        reporter.still_working()


def _take_turns(
    step: Step, make_ready: Step | None, wish: TurnWish, reporter: Reporter
) -> StepTimes:
    """A sample for each turn. The turns that settle its length or try it out are not kept."""
    times, account = StepTimes(), vars(wish)
    while turn := reporter.next_turn(account):
        if turn["lead_steps"]:
            StepTimes(steps_per_sample=turn["lead_steps"]).add(step, make_ready)
        own = times if turn["is_timed"] else StepTimes()
        own.steps_per_sample = turn["steps"]
        sleeps, started = _sleeps(), clock.wall_seconds()
        own.add(step, make_ready)
        whole_seconds = (clock.wall_seconds() - started) / turn["steps"]
        # Without a sleep of its own, time off the CPU was taken by other programs.
        off_seconds = max(0, own.wall_seconds[-1] - own.cpu_seconds[-1]) * (_sleeps() > sleeps)
        account = vars(Turn(own.wall_seconds[-1], whole_seconds, off_seconds))
    reporter.window_marked(None, None)
    return times


def _sleeps() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw

"""Times a repeatable step, by the clock on the wall and by the operating system's CPU clock."""

import functools
import gc
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from cellbench.core.timings import StepSamples
from cellbench.worker import board, clock, evidence, layout
from cellbench.worker.call import Call
from cellbench.worker.channel import CellFailed, Reporter
from cellbench.worker.messages import TurnDone, WindowOpened

Step = Callable[[], object]

_MOST_SAMPLES = 20_000
_FEWEST_BESIDE_A_COLD_ONE = 4  # in a turn; a longer step is little moved by cold caches
_SHORTEST_SECONDS = 1e-9
_GAUGED_SECONDS = 5e-4  # a group of steps that lasts this long tells what one costs


@dataclass(frozen=True)
class StepPlan:
    """Each phase lasts for at least its steps and its seconds."""

    warmup_steps: int
    steps: int
    warmup_seconds: float = 0
    seconds: float = 0
    seconds_in_a_pair: float = 0
    is_stateless: bool = False  # whether no step can gain from the pause before it
    warm_step_seconds: float = 0  # of a pair's step that needs no warm-up, and no gauge
    # Beyond its steps and seconds, it goes on to `tail_steps` within `tail_seconds`.
    tail_steps: int = 0
    tail_seconds: float = 0
    # Steps that go through several inputs: a window begins with `rewind`, and holds whole passes.
    steps_in_a_pass: int = 1
    rewind: Step = lambda: None


@dataclass
class StepTimes:
    wall_seconds: list[float] = field(default_factory=list)  # of one step
    cpu_seconds: list[float] = field(default_factory=list)  # of all the process's threads
    steps_per_sample: int = 1
    cold: set[int] = field(default_factory=set)  # the samples that begin a turn of several

    def add(self, step: Step, make_ready: Step | None) -> None:
        """One sample: the mean of its steps."""
        count = self.steps_per_sample
        if pauses_gc := isinstance(step, Call) and step.pauses_gc and gc.isenabled():
            gc.disable()
        wall, cpu = _time_each(step, make_ready, count) if make_ready else _time_all(step, count)
        if pauses_gc:
            gc.enable()
        self.wall_seconds.append(max(wall / count, _SHORTEST_SECONDS))
        self.cpu_seconds.append(cpu / count)

    def metrics(self) -> dict[str, float]:
        return {
            "wall_time": statistics.median(self.wall_seconds) * 1e3,
            "cpu_time": statistics.median(self.cpu_seconds) * 1e3,
        }

    @property
    def warm_seconds(self) -> list[float]:
        """For a tail, which would otherwise show what another row has done to the caches."""
        return [one for at, one in enumerate(self.wall_seconds) if at not in self.cold]

    def samples(self) -> StepSamples:
        own = StepSamples(
            wall_seconds=self.wall_seconds,
            cpu_seconds=self.cpu_seconds,
            steps_per_sample=self.steps_per_sample,
        )
        return {**own, "cold": sorted(self.cold)} if self.cold else own


def _time_all(step: Step, count: int) -> tuple[float, float]:
    if isinstance(step, Call) and step.tells_seconds:
        return sum(step() for _ in range(count)), 0
    repeat, own_seconds = (step.repeat, step.own_seconds) if isinstance(step, Call) else (None, 0)
    cpu_started, started = clock.cpu_seconds(), clock.wall_seconds()
    if repeat:
        repeat(count)
    else:
        for _ in range(count):
            step()
    return clock.wall_seconds() - started - own_seconds, clock.cpu_seconds() - cpu_started


def _time_each(step: Step, make_ready: Step, count: int) -> tuple[float, float]:
    """The timing may cost more than the step. That cost drifts, so it is read beside each call."""
    wall, cpu, now, time_nothing = 0.0, 0.0, clock.wall_seconds, None
    if isinstance(step, Call):
        time_nothing = None if step.bare else step.time_nothing
        step = step.bare or functools.partial(step.repeat, 1)
    for _ in range(count):
        own_seconds = time_nothing() if time_nothing else 0
        make_ready()
        cpu_started = clock.cpu_seconds()
        now()  # the set-up has left the clock's code cold
        before, started = now(), now()
        step()
        wall += now() - started - (own_seconds or started - before)
        cpu += clock.cpu_seconds() - cpu_started
    return wall, cpu


def time_steps(
    step: Step, plan: StepPlan, reporter: Reporter, make_ready: Step | None = None
) -> StepTimes:
    """`make_ready` runs before each step, untimed. In a pair, the job decides the steps."""
    is_tried = reporter.company != "alone" and not plan.is_stateless
    make_ready = evidence.excused(make_ready) if make_ready and is_tried else make_ready
    clock_use = ""
    if (
        is_tried
        and reporter.steady_method != "turns"
        and (plan.warmup_steps or plan.warmup_seconds)
    ):
        for _ in range(2):  # a limiter holds up only a step that follows another at once
            if make_ready:
                make_ready()
            if (clock_use := evidence.of_a_clock(step)) != "reads":
                break
    with evidence.of_sleep(is_wanted=is_tried) as signs:
        step_seconds = plan.warm_step_seconds or _warm_up(step, make_ready, plan, reporter)
    plan.rewind()
    # A cache that expires in a pause costs both sides of a pair alike. Rivals need true figures.
    is_bent = clock_use == "watches" or (clock_use and reporter.company == "rivals")
    why = "it sleeps or reads a clock" if is_bent else ""
    offer = WindowOpened("steps", why or "".join(signs))
    if reporter.company == "pair":
        steps, seconds = plan.steps, plan.seconds_in_a_pair
        layout.make_room()
        reporter.window_opened(
            replace(offer, step_seconds=step_seconds, least_steps=steps, least_seconds=seconds)
        )
        times = _as_ordered(step, make_ready, plan, reporter, may_wait=not clock_use)
    else:
        # Steps too short for the clock, or too many to store, are timed in groups.
        group = math.ceil(plan.seconds / _MOST_SAMPLES / step_seconds)
        times = StepTimes(steps_per_sample=1 if plan.tail_steps else max(1, group))
        tail_seconds = min(plan.tail_seconds, plan.tail_steps * step_seconds)
        board.expect(max(plan.seconds, plan.steps * step_seconds, tail_seconds))
        reporter.window_opened(replace(offer, turns_by="") if offer.why_unbroken else offer)
        _as_planned(step, make_ready, plan, times, reporter)
    reporter.window_closed()
    return times


def _warm_up(step: Step, make_ready: Step | None, plan: StepPlan, reporter: Reporter) -> float:
    """The seconds of a step and its set-up, at their quickest."""
    deadline = clock.wall_seconds() + plan.warmup_seconds
    taken, group, each_seconds, gauged = 0, 1, 1.0, list[float]()
    needs_gauge = reporter.company == "pair"
    while taken < plan.warmup_steps or clock.wall_seconds() < deadline or needs_gauge:
        started = clock.wall_seconds()
        StepTimes(steps_per_sample=group).add(step, make_ready)
        seconds = max(clock.wall_seconds() - started, _SHORTEST_SECONDS)
        taken, each_seconds = taken + group, seconds / group
        if seconds >= _GAUGED_SECONDS:
            needs_gauge = False
            gauged.append(each_seconds)
        elif plan.warmup_seconds or needs_gauge:  # a plan of steps alone gets just those
            group *= 2
        reporter.still_working()
    return min(gauged, default=each_seconds)


def _as_planned(
    step: Step, make_ready: Step | None, plan: StepPlan, times: StepTimes, reporter: Reporter
) -> None:
    started = reporter.running_seconds()

    def wants_more() -> bool:
        taken, seconds = len(times.wall_seconds), reporter.running_seconds() - started
        warm = taken - len(times.cold)
        return (
            warm < plan.steps
            or taken % plan.steps_in_a_pass > 0
            or (seconds < plan.seconds and taken < 2 * _MOST_SAMPLES)
            or (seconds < plan.tail_seconds and warm < plan.tail_steps)
        )

    turn, first = reporter.turn, 0
    while wants_more():
        reporter.between_steps()
        if reporter.turn is not turn:
            turn, first = reporter.turn, len(times.wall_seconds)
        times.add(step, make_ready)
        if turn and len(times.wall_seconds) == first + _FEWEST_BESIDE_A_COLD_ONE:
            times.cold.add(first)


def _as_ordered(
    step: Step, make_ready: Step | None, plan: StepPlan, reporter: Reporter, *, may_wait: bool
) -> StepTimes:
    """A limiter that allows a burst may not have waited in its warm-up."""
    assert reporter.turn
    times = StepTimes(steps_per_sample=reporter.turn.steps_per_sample)
    take_sample = functools.partial(times.add, step, make_ready)
    if is_unbroken := reporter.turn.is_last:  # what it gained while it waited is spent first
        _warm_up(step, make_ready, plan, reporter)
    while True:
        with evidence.of_sleep(is_wanted=not (may_wait or is_unbroken)) as signs:
            for _ in range(reporter.turn.samples):
                take_sample() if is_unbroken else layout.in_another(take_sample)
                reporter.still_working()
        if signs:
            raise CellFailed(f"it reads a clock, and {signs[0]}")
        if reporter.turn.is_last:
            return times
        reporter.await_turn(TurnDone(times.wall_seconds[-1]))

"""Two live processes take turns, so that the machine's drift falls on both alike."""

import functools
import math
import os
import signal
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace

from cellbench.core.metrics import Missing
from cellbench.core.spec import Json
from cellbench.identity.footprint import Footprint, shared_between
from cellbench.measure import process
from cellbench.measure.bending import find_bend
from cellbench.measure.conversation import Limits, messages
from cellbench.measure.monitor import Monitor
from cellbench.measure.observe import Observation
from cellbench.meters.load import load_between, take_snapshot
from cellbench.meters.nvml import Gpu
from cellbench.worker.channel import CellFailed
from cellbench.worker.step_times import Turn, TurnWish

_SLICE_SECONDS = 0.003
_FEWEST_ROUNDS = 4
_MOST_ROUNDS = 10_000
_STEPS_FOR_RARE_STALLS = 400
_START_POLL_SECONDS = 0.01
_METER_SECONDS = 0.1
_WAITING_SHARE = 0.1
_TRIAL_SHARE = {True: 1.0, False: 0.2}  # of the turns' seconds, by whether the step waits
_SHARED = Missing("the two sides of a pair share the device and the window")


Start = Callable[[], AbstractContextManager[process.MeasuringProcess]]


class SideFailed(CellFailed):
    def __init__(self, side: int, fault: CellFailed) -> None:
        super().__init__(str(fault), is_out_of_memory=fault.is_out_of_memory)
        self.side = side


class NoTurns(Exception):
    """Says why turns would give these two a wrong ratio."""


@dataclass(frozen=True)
class Entrant:
    start: Start
    assignment: Json


class _Side:
    def __init__(
        self, index: int, child: process.MeasuringProcess, monitor: Monitor, talk: Iterator[Json]
    ) -> None:
        self.child, self.monitor = child, monitor
        self._index, self._talk = index, talk
        self._is_metered = False
        self._pids = [child.pid]
        self.wish: TurnWish | None = None  # once it is ready
        self.turns: list[Turn] = []

    @property
    def waits(self) -> bool:
        """Whether its steps so far have slept for a good part of their time."""
        slept_seconds = sum(turn.slept_seconds for turn in self.turns)
        return slept_seconds > _WAITING_SHARE * sum(turn.seconds for turn in self.turns)

    def listen(self) -> Json:
        try:
            return next(self._talk)
        except CellFailed as fault:
            raise SideFailed(self._index, fault) from None

    def advance_start(self) -> None:
        message = self.listen()
        self._is_metered |= message["event"] == "imports_done"
        if self._is_metered:
            self.monitor.sample(self.child, message["event"])
        if message["event"] == "turn_done":
            self.wish = TurnWish(**message["account"])
            self.stop_all()

    def stop_all(self) -> None:
        """A step may have started more processes."""
        self._pids = [member.pid for member in self.child.tree()]
        self._signal(signal.SIGSTOP)

    def take_turn(self, steps: int, *, is_timed: bool = False, lead_steps: int = 0) -> Turn:
        """Between its turns it is stopped, or its threads would spin."""
        self._resume("turn", steps=steps, is_timed=is_timed, lead_steps=lead_steps)
        while (message := self.listen())["event"] != "turn_done":
            pass
        self._signal(signal.SIGSTOP)
        self.turns.append(Turn(**message["account"]))
        return self.turns[-1]

    def finish(self, window: tuple[float, float], footprint: Footprint) -> Observation:
        self._resume("no_more_turns")
        while (message := self.listen())["event"] != "result":
            if message["event"] == "window_closed":
                self.monitor.sample(self.child, "window_closed")
        self.child.let_exit()
        metered = self.monitor.result(window)
        shared = dict.fromkeys(("energy", "peak_device_memory_over_idle"), _SHARED)
        metered = replace(metered, readings=metered.readings | shared)
        return Observation(message["findings"], message["interpreter"], metered, window, footprint)

    def _signal(self, number: int) -> None:
        for pid in self._pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _resume(self, event: str, **fields: object) -> None:
        with suppress(ConnectionError):  # listening then tells how it ended
            self.child.channel.send(event, **fields)
        self._signal(signal.SIGCONT)


def observe_turns(
    entrants: Sequence[Entrant],
    first: int,
    seconds: float,
    gpus: Sequence[Gpu],
    limits: Limits,
) -> list[Observation]:
    """The entrant at `first` starts first and takes the first turn."""
    order = (first, 1 - first)
    with ExitStack() as stack:
        sides: list[_Side] = []
        for index in order:
            entrant, monitor = entrants[index], Monitor(gpus, is_external=False)
            child = stack.enter_context(entrant.start())
            assignment = {**entrant.assignment, "takes_turns": True}
            # Only while they start do both run, and need watching in turn.
            talk = messages(child, assignment, limits, lambda: _poll_seconds(sides))
            sides.append(_Side(index, child, monitor, talk))
        while starting := [side for side in sides if not side.wish]:
            for side in starting:
                side.advance_start()
        _separate_footprints(sides)
        wish = sides[-1].wish
        assert wish
        steps = _steps_in_a_turn(sides, wish, seconds)
        waited = [_refuse_a_bend(side, sides, steps, seconds) for side in sides]
        trees = [member for side in sides for member in side.child.tree()]
        for side in sides:
            side.monitor.sample(side.child, "window_opened")
        opened_unix, before = time.time(), take_snapshot(trees)
        _alternate(sides, steps, wish, seconds)
        window, load = (opened_unix, time.time()), load_between(before, take_snapshot(trees))
        for side, was_known in zip(sides, waited, strict=True):
            if side.waits and not was_known:
                _refuse_a_bend(side, sides, steps, seconds)
        footprints = _separate_footprints(sides)
        observations = [s.finish(window, own) for s, own in zip(sides, footprints, strict=True)]
    ordered = (observations[order.index(index)] for index in range(2))
    return [replace(one, metered=replace(one.metered, load=load)) for one in ordered]


def _poll_seconds(sides: list[_Side]) -> float:
    return _METER_SECONDS if all(side.wish for side in sides) else _START_POLL_SECONDS


def _separate_footprints(sides: list[_Side]) -> list[Footprint]:
    footprints = [side.child.footprint() for side in sides]
    if shared := shared_between(*footprints):
        raise NoTurns(f"both sides use {shared[0]}")
    return footprints


def _steps_in_a_turn(sides: list[_Side], wish: TurnWish, seconds: float) -> int:
    """The same for both, since the first step of a turn finds the caches cold."""
    slice_seconds = max(_SLICE_SECONDS, max(seconds, 2 * wish.seconds) / _MOST_ROUNDS)
    steps = 1
    for _ in range(4):
        slowest = max(side.take_turn(steps).seconds_with_set_up for side in sides)
        steps = max(1, round(slice_seconds / max(slowest, 1e-8)))
        if slowest > slice_seconds * 10:
            break
    return max(steps, math.ceil(wish.steps / 2 / _MOST_ROUNDS))


def _refuse_a_bend(side: _Side, sides: list[_Side], steps: int, seconds: float) -> bool:
    """Returns whether the side was tried for as long as a step that waits must be."""

    def trial(waits: bool) -> float:
        known, deadline = len(side.turns), time.monotonic() + _TRIAL_SHARE[waits] * seconds
        while len(side.turns) == known or time.monotonic() < deadline:
            _round(sides, steps, is_timed=False)
        broken = [turn.seconds for turn in side.turns[known:]]
        unbroken = side.take_turn(steps * len(broken), lead_steps=steps)
        return sum(broken) / len(broken) / max(unbroken.seconds, 1e-12)

    for waits in (False, True):
        if side.waits == waits and (
            bend := find_bend(functools.partial(trial, waits), waits=waits)
        ):
            raise NoTurns(f"in turns a step took {bend:.0%} of its time in an unbroken run")
    return side.waits


def _round(sides: list[_Side], steps: int, *, is_timed: bool) -> None:
    """A, B, B, A, in which a steady drift cancels."""
    for side in (*sides, *reversed(sides)):
        side.take_turn(steps, is_timed=is_timed)


def _alternate(sides: list[_Side], steps: int, wish: TurnWish, seconds: float) -> None:
    # By the usual step, or a stall would cut short the very run in which it is counted.
    usual_seconds = max(statistics.median(t.seconds_with_set_up for t in s.turns) for s in sides)
    affordable_steps = wish.patience_seconds / max(usual_seconds, 1e-9)
    fewest_steps = max(wish.steps, min(_STEPS_FOR_RARE_STALLS, affordable_steps))
    started = metered = time.monotonic()
    for side in sides:
        side.stop_all()
    for count in range(_MOST_ROUNDS):
        is_long_enough = time.monotonic() - started >= max(seconds, 2 * wish.seconds)
        if is_long_enough and count >= _FEWEST_ROUNDS and 2 * count * steps >= fewest_steps:
            break
        _round(sides, steps, is_timed=True)
        if time.monotonic() - metered > _METER_SECONDS:
            for side in sides:
                side.monitor.sample(side.child, "poll")
            metered = time.monotonic()

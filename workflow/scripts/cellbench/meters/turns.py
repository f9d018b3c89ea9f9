"""Two live processes take turns, so that the machine's drift falls on both alike."""

import os
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import IO

from cellbench.core.metrics import Missing
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.meters import process
from cellbench.meters.channel import CellFailed, Unable
from cellbench.meters.conversation import Limits, messages
from cellbench.meters.load import load_between, take_snapshot
from cellbench.meters.monitor import Monitor
from cellbench.meters.nvml import Gpu
from cellbench.meters.observe import Observation

_SLICE_SECONDS = 0.003
_FEWEST_ROUNDS = 4
_MOST_ROUNDS = 10_000
_START_POLL_SECONDS = 0.01
_METER_SECONDS = 0.1
_SHARED = Missing("the two sides of a pair share the device and the window")


class SideFailed(CellFailed):
    def __init__(self, side: int, fault: CellFailed, *, has_started: bool) -> None:
        super().__init__(str(fault), is_out_of_memory=fault.is_out_of_memory)
        self.side = side
        self.is_inability = isinstance(fault, Unable) and not has_started


@dataclass(frozen=True)
class Entrant:
    program: Program
    assignment: Json
    log: IO[bytes]


class _Side:
    def __init__(
        self, index: int, child: process.MeasuringProcess, monitor: Monitor, talk: Iterator[Json]
    ) -> None:
        self.child, self.monitor = child, monitor
        self._index, self._talk = index, talk
        self._is_metered = False
        self.is_ready = False
        self.pids = [child.popen.pid]

    def listen(self) -> Json:
        try:
            return next(self._talk)
        except CellFailed as fault:
            raise SideFailed(self._index, fault, has_started=self.is_ready) from None

    def advance_start(self) -> None:
        event = self.listen()["event"]
        self._is_metered |= event == "imports_done"
        if self._is_metered:
            self.monitor.sample(self.child, event)
        if event == "turn_done":
            self.is_ready = True
            self.pids = [member.pid for member in self.child.tree()]
            self.signal(signal.SIGSTOP)

    def take_turn(self, steps: int, *, is_timed: bool) -> float:
        """The seconds of one step. Between its turns it is stopped, or its threads would spin."""
        self._resume("turn", steps=steps, is_timed=is_timed)
        while (message := self.listen())["event"] != "turn_done":
            pass
        self.signal(signal.SIGSTOP)
        return float(message["seconds"])

    def finish(self, window: tuple[float, float]) -> Observation:
        self._resume("no_more_turns")
        while (message := self.listen())["event"] != "result":
            if message["event"] == "window_closed":
                self.monitor.sample(self.child, "window_closed")
        self.signal(signal.SIGSTOP)
        metered = self.monitor.result(window)
        shared = dict.fromkeys(("energy", "peak_device_memory_over_idle"), _SHARED)
        metered = replace(metered, readings=metered.readings | shared)
        return Observation(message["findings"], message["interpreter"], metered)

    def signal(self, number: int) -> None:
        for pid in self.pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _resume(self, event: str, **fields: object) -> None:
        with suppress(ConnectionError):  # listening then tells how it ended
            self.child.channel.send(event, **fields)
        self.signal(signal.SIGCONT)


def observe_turns(
    entrants: Sequence[Entrant],
    first: int,
    seconds: float,
    gpus: Sequence[Gpu],
    lock_descriptor: int,
    limits: Limits,
) -> list[Observation]:
    """The entrant at `first` starts first and takes the first turn."""
    order = (first, 1 - first)
    with ExitStack() as stack:
        sides: list[_Side] = []
        for index in order:
            entrant, monitor = entrants[index], Monitor(gpus, is_external=False)
            uuids = ",".join(gpu.uuid for gpu in gpus)
            child = stack.enter_context(
                process.start(entrant.program, uuids, entrant.log, lock_descriptor)
            )
            assignment = {**entrant.assignment, "takes_turns": True}
            # Only while they start do both run, and need watching in turn.
            talk = messages(child, assignment, limits, lambda: _poll_seconds(sides))
            sides.append(_Side(index, child, monitor, talk))
            stack.callback(sides[-1].signal, signal.SIGCONT)
        while starting := [side for side in sides if not side.is_ready]:
            for side in starting:
                side.advance_start()
        steps = _steps_in_a_turn(sides)
        trees = [member for side in sides for member in side.child.tree()]
        for side in sides:
            side.monitor.sample(side.child, "window_opened")
        opened_unix, before = time.time(), take_snapshot(trees)
        _alternate(sides, steps, seconds)
        window, load = (opened_unix, time.time()), load_between(before, take_snapshot(trees))
        observations = [side.finish(window) for side in sides]
    ordered = (observations[order.index(index)] for index in range(2))
    return [replace(one, metered=replace(one.metered, load=load)) for one in ordered]


def _poll_seconds(sides: list[_Side]) -> float:
    return _METER_SECONDS if all(side.is_ready for side in sides) else _START_POLL_SECONDS


def _steps_in_a_turn(sides: list[_Side]) -> int:
    """The same for both, since the first step of a turn finds the caches cold."""
    steps = 1
    for _ in range(4):
        slowest = max(side.take_turn(steps, is_timed=False) for side in sides)
        if slowest > _SLICE_SECONDS * 10:
            return 1
        steps = max(1, round(_SLICE_SECONDS / max(slowest, 1e-8)))
    return steps


def _alternate(sides: list[_Side], steps: int, seconds: float) -> None:
    """In rounds of A, B, B, A, in which a steady drift cancels."""
    started = metered = time.monotonic()
    for count in range(_MOST_ROUNDS):
        if count >= _FEWEST_ROUNDS and time.monotonic() - started >= seconds:
            break
        for side in (*sides, *reversed(sides)):
            side.take_turn(steps, is_timed=True)
        if time.monotonic() - metered > _METER_SECONDS:
            for side in sides:
                side.monitor.sample(side.child, "poll")
            metered = time.monotonic()

"""Rows that are ranked together take turns, so that the machine's drift falls on all alike.

Each sets up and warms up alone, and is stopped as its window opens. Then one runs at a time, for
some milliseconds, until every window has closed.
"""

import itertools
import os
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import psutil

from cellbench.core.demands import Demands
from cellbench.core.metrics import Missing
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.identity.footprint import shared_between
from cellbench.measure.conversation import POLL_SECONDS, Limits, messages
from cellbench.measure.monitor import Monitor
from cellbench.measure.observe import Observation, span_of
from cellbench.measure.parents import Parents
from cellbench.measure.process import MeasuringProcess
from cellbench.meters.load import Load, load_between, take_snapshot
from cellbench.meters.memory import available_mib
from cellbench.worker import heat
from cellbench.worker.channel import CellFailed

_START_POLL_SECONDS = 0.01
_MOST_ASLEEP_SHARE = 0.03
_LEAST_ASLEEP_SECONDS = 0.002  # a stop itself takes some microseconds
_LEAST_LEFT_SHARE = 0.2  # of a window, whose length is only an estimate
_ROOM_FACTOR = 1.5  # of the largest row so far, as the next one's need is not known
_READS_CLOCK = "it sleeps or reads a clock, and clocks run on while a process is stopped"


@dataclass(frozen=True)
class Entrant:
    name: str
    program: Program
    assignment: Json
    log: IO[bytes]
    limits: Limits
    turn_seconds: float = Demands.turn_seconds


@dataclass(frozen=True)
class Unfit:
    """It must be measured again, alone."""

    why: str


class _Row:
    def __init__(self, entrant: Entrant, child: MeasuringProcess) -> None:
        self.child, self.monitor = child, Monitor([], is_external=False)
        (file := Path(child.temporary, "heat")).write_bytes(bytes(heat.BOARD_BYTES))
        self._board = heat.open_board(str(file))
        self._board[heat.IS_USERS_CODE] = bool(entrant.program.source or entrant.program.trees)
        self._wait_seconds, self._turn_seconds = _START_POLL_SECONDS, entrant.turn_seconds
        assignment = {**entrant.assignment, "heat": str(file)}
        self._talk = messages(child, assignment, entrant.limits, lambda: self._wait_seconds)
        self.heard: dict[str, Json] = {}  # the latest message of each kind
        self.unfit: Unfit | None = None
        self.why_unbroken = ""
        self.turns = 0
        self.used_seconds = 0.0  # of its window
        self.progress = 0.0  # its turns so far, each as a share of what was then left of it
        self.first_turn_unix: float | None = None
        self._stopped_at: float | None = None
        self._metered_seconds = 0.0
        self._strays: set[psutil.Process] = set()  # its processes outside its group
        self._accounts_before = (0.0, 0.0)

    @property
    def is_open(self) -> bool:
        return not self.unfit and "window_closed" not in self.heard

    def listen(self, wait_seconds: float) -> str:
        self._wait_seconds = wait_seconds
        try:
            message = next(self._talk)
        except CellFailed as fault:
            self.leave(f"beside the other rows it failed: {fault}")
            return "failed"
        self.heard[message["event"]] = message
        if message["event"] == "result" and "window_closed" not in self.heard:
            self.leave("it marks no window")
        return str(message["event"])

    def leave(self, why: str) -> None:
        self.unfit = Unfit(why)
        self.child.kill()

    def warm_up(self) -> None:
        """Alone. One that may not be stopped goes straight through its window."""
        self._go()
        self.monitor.sample(self.child, "imports_done")
        while self.is_open:
            event = self.listen(POLL_SECONDS)
            if event == "window_opened":
                self.why_unbroken = self._why_unstoppable()
                if not self.why_unbroken:
                    break
            if not self.unfit:
                self.monitor.sample(self.child, event)
        self.stop()
        self._accounts_before = self._accounts()
        if self.is_open:
            self._meter("window_opened")
            self.stop()  # also those that were not known before

    def take_turn(self) -> None:
        self.first_turn_unix = self.first_turn_unix or time.time()
        started = self._go()
        while self.is_open and (left := started + self._turn_seconds - time.perf_counter()) > 0:
            self.listen(left)
        turn_seconds = self.stop() - started
        # A new estimate changes only the turns to come, or the row would catch up in one long run.
        whole_seconds = max(float(self._board[heat.EXPECTED_SECONDS]), self._turn_seconds)
        left_seconds = max(whole_seconds - self.used_seconds, _LEAST_LEFT_SHARE * whole_seconds)
        self.progress += turn_seconds / left_seconds
        self.used_seconds += turn_seconds
        self.turns += 1
        if not self.is_open or self.used_seconds - self._metered_seconds >= POLL_SECONDS:
            self._meter("poll" if self.is_open else "window_closed")

    def stop(self) -> float:
        self._signal(signal.SIGSTOP)
        self._stopped_at = self._stopped_at or time.perf_counter()
        self.monitor.pause()
        return self._stopped_at

    def finish(self, load: Load | None, stolen_seconds: float) -> Observation | Unfit:
        if self.turns and not self.unfit and (why := self._why_flattered(stolen_seconds)):
            self.leave(why)
        footprint = self.child.footprint()
        before = take_snapshot(self.child.tree())
        self._go()
        while not self.unfit and "result" not in self.heard:
            if self.listen(POLL_SECONDS) == "unbroken_closed":
                later = load_between(before, take_snapshot(self.child.tree()))
                load = max(load or later, later, key=lambda one: one.foreign_share)
        if self.unfit:
            return self.unfit
        self.child.let_exit()
        opened, closed = self.heard["window_closed"]["marks"]
        window = span_of(self.first_turn_unix or opened, closed)
        metered, result = self.monitor.result(window), self.heard["result"]
        seen = Observation(result["findings"], result["interpreter"], metered, window, footprint)
        if not (self.turns and load) or isinstance(window, Missing):
            return replace(seen, why_unbroken=self.why_unbroken)
        running_share = self.used_seconds / max(window[1] - window[0], self.used_seconds)
        metered = replace(metered, load=load)
        return replace(seen, metered=metered, turns=self.turns, running_share=running_share)

    def _go(self) -> float:
        """The clock is read before the signal, and at a stop after it, so no row gains time."""
        self.monitor.resume()
        now = time.perf_counter()
        if self._stopped_at:
            self.child.stopped_seconds += now - self._stopped_at
            self._board[heat.STOPPED_SECONDS] = self.child.stopped_seconds
            self._stopped_at = None
            self._signal(signal.SIGCONT)
        return now

    def _signal(self, number: int) -> None:
        for member in self._strays:
            with suppress(psutil.Error):
                member.send_signal(number)
        if not self.unfit:
            with suppress(ProcessLookupError):
                os.killpg(os.getpgid(self.child.pid), number)

    def _meter(self, event: str) -> None:
        """While it is stopped, so that the meters cost it nothing."""
        if self.unfit:
            return
        self.monitor.sample(self.child, event)
        self._metered_seconds = self.used_seconds
        for member in self.monitor.tree:
            with suppress(ProcessLookupError):
                if os.getpgid(member.pid) != os.getpgid(self.child.pid):
                    self._strays.add(member)

    def _why_unstoppable(self) -> str:
        if not self.heard["window_opened"]["is_stoppable"]:
            return "it keeps its own clock"
        return _READS_CLOCK if self._board[heat.READS_CLOCK] else ""

    def _accounts(self) -> tuple[float, float]:
        return sum(self._board[heat.ACCOUNTS :: 2]), sum(self._board[heat.ACCOUNTS + 1 :: 2])

    def _why_flattered(self, stolen_seconds: float) -> str:
        """The time that a hypervisor takes from a core looks like a wait, but is none."""
        work, asleep = (a - b for a, b in zip(self._accounts(), self._accounts_before, strict=True))
        if asleep - stolen_seconds > max(_MOST_ASLEEP_SHARE * work, _LEAST_ASLEEP_SECONDS):
            return "it waits for part of its time, and a wait goes on while a process is stopped"
        return self._why_unstoppable()


def observe_heat(entrants: Sequence[Entrant], parents: Parents) -> list[Observation | Unfit]:
    with ExitStack() as stack:
        parents.make_room([(one.name, one.program) for one in entrants])
        for one in entrants:
            parents.prepare(one.name, one.program, one.log)
        rows = [
            _Row(one, stack.enter_context(parents.start(one.name, one.program, one.log)))
            for one in entrants
        ]
        _import(rows)
        _warm_up(rows)
        _separate(rows)
        racing = [row for row in rows if row.is_open]
        stolen_before = psutil.cpu_times().steal
        load = _rotate(racing) if racing else None
        stolen_seconds = psutil.cpu_times().steal - stolen_before
        if not any(row.unfit for row in racing):
            _separate(rows)
            return [row.finish(load, stolen_seconds) for row in rows]
    # What a row that fails does to the machine on its way out would fall on the others.
    rest = [one for one, row in zip(entrants, rows, strict=True) if not row.unfit]
    again = iter(observe_heat(rest, parents))
    return [row.unfit or next(again) for row in rows]


def _import(rows: list[_Row]) -> None:
    """All at once, as nothing is measured yet."""
    waiting = list(rows)
    while waiting:
        for row in list(waiting):
            if row.listen(_START_POLL_SECONDS) == "imports_done" or not row.is_open:
                waiting.remove(row)
                row.stop()


def _warm_up(rows: list[_Row]) -> None:
    largest_mib = 0.0
    for row in filter(lambda row: row.is_open, rows):
        if available_mib() < _ROOM_FACTOR * largest_mib:
            row.leave("it may not fit in memory beside the other rows")
            continue
        row.warm_up()
        peak = row.monitor.host_memory.readings()["peak_host_memory"]
        largest_mib = max(largest_mib, 0 if isinstance(peak, Missing) else peak)


def _separate(rows: list[_Row]) -> None:
    footprints = [(row, row.child.footprint()) for row in rows if not row.unfit]
    for (one, its), (other, theirs) in itertools.combinations(footprints, 2):
        if shared := shared_between(its, theirs):
            for row in (one, other):
                row.leave(f"another row also uses {shared[0]}")


def _rotate(rows: list[_Row]) -> Load:
    """Each turn goes to the row that is furthest behind, so that all windows span the same time."""
    before = take_snapshot(member for row in rows for member in row.child.tree())
    while not any(row.unfit for row in rows) and (racing := [r for r in rows if r.is_open]):
        min(racing, key=lambda row: row.progress).take_turn()
    return load_between(before, take_snapshot(m for row in rows for m in row.child.tree()))

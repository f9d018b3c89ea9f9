"""One measuring process under its meters, from its start through its turns to its result."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from cellbench.core.metrics import Missing
from cellbench.identity.footprint import Footprint
from cellbench.measure.conversation import POLL_SECONDS, Conversation
from cellbench.measure.monitor import Metered, Monitor
from cellbench.measure.orders import Orders
from cellbench.measure.parents import Entrant
from cellbench.measure.process import MeasuringProcess
from cellbench.meters.energy import Span
from cellbench.meters.load import Load
from cellbench.meters.memory import MIB
from cellbench.worker import board
from cellbench.worker.channel import CellFailed
from cellbench.worker.messages import (
    Company,
    ImportsDone,
    Message,
    Result,
    Start,
    Turn,
    TurnDone,
    WindowClosed,
    WindowOpened,
)

_CLOSE_POLL_SECONDS = 0.02
_LEAST_LEFT_SHARE = 0.2  # of a window, whose length is only an estimate


@dataclass(frozen=True)
class Turns:
    """Those that a row took."""

    count: int = 0
    seconds: float = 0  # the least that each was to last
    why_none: str = ""  # though it had company


@dataclass(frozen=True)
class Observation:
    result: Result
    metered: Metered
    window: Span | Missing
    footprint: Footprint
    turns: Turns
    running_share: float = 1  # of the window


@dataclass(frozen=True)
class Unfit:
    """It must be measured again, alone."""

    why: str
    fault: CellFailed | None = None


class Row:
    def __init__(
        self, entrant: Entrant, child: MeasuringProcess, monitor: Monitor, company: Company
    ) -> None:
        self.child, self.monitor, self._entrant = child, monitor, entrant
        self._is_alone, file = company == "alone", Path(child.temporary, "board")
        if not self._is_alone:
            file.write_bytes(bytes(board.BYTES))
            self._board = board.open_board(str(file))
        shared = "" if self._is_alone else str(file)
        start = Start(
            entrant.assignment,
            company,
            shared,
            entrant.steady_method,
            is_watched=entrant.program.is_watched,
        )
        self._talk = Conversation(child, start, entrant.limits)
        is_close = entrant.program.binary or entrant.limits.memory_mib or monitor.reads_counter
        self._poll_seconds = _CLOSE_POLL_SECONDS if is_close else POLL_SECONDS
        self.offer = WindowOpened()
        self.orders: tuple[Orders, int] | None = None  # of a pair, and its side in it
        self.unfit: Unfit | None = None
        self.has_imported = False
        self.turns = 0
        self.progress = 0.0  # its turns so far, each as a share of what was then left
        self._closed: WindowClosed | None = None
        self._result: Result | None = None
        self._used_seconds = self._metered_seconds = 0.0  # of its window
        self._first_turn_unix: float | None = None
        self._stopped_at: float | None = None
        self._strays: set[psutil.Process] = set()  # its processes outside its group
        self._accounts_before = (0.0, 0.0)

    @property
    def is_open(self) -> bool:
        return not (self.unfit or self._closed)

    @property
    def _takes_turns(self) -> bool:
        return bool(self.offer.turns_by) and not self._is_alone

    @property
    def _turn_seconds(self) -> float:
        return max(self._entrant.turn_seconds, self.offer.least_turn_seconds)

    def listen(self, wait_seconds: float | None = None) -> Message | None:
        try:
            news = self._talk.listen(wait_seconds or self._poll_seconds)
            if (cap_mib := self._entrant.limits.memory_mib) and self._exceeds(cap_mib):
                why = f"it reached the memory cap of {cap_mib:,} MiB"
                raise CellFailed(why, is_out_of_memory=True)
            if isinstance(news, Result) and not self._closed:
                raise CellFailed("it marks no window; call time_steps, or window_opened")
        except CellFailed as fault:
            self.leave(f"beside the other rows it failed: {fault}", self.child.explained(fault))
            return None
        self.has_imported |= isinstance(news, ImportsDone)
        self._closed = news if isinstance(news, WindowClosed) else self._closed
        self._result = news if isinstance(news, Result) else self._result
        return news

    def leave(self, why: str, fault: CellFailed | None = None) -> None:
        self.unfit = Unfit(why, fault)
        self.child.kill()  # at once: it may take gigabytes more in a second

    def warm_up(self) -> None:
        """While no other runs. One that takes no turns goes straight through its window."""
        self._go()
        news: Message | None = None
        while self.is_open:
            is_edge = isinstance(news, WindowOpened)
            if self._entrant.limits.is_polled or is_edge:
                self.monitor.sample(self.child, news)
            if isinstance(news := self.listen(), WindowOpened):
                self.offer = news
                if self._takes_turns:
                    break
        self.stop()
        self._meter(self._closed or self.offer)
        if self.is_open:
            self.stop()  # also those that were not known before
            self._accounts_before = self._accounts()

    def take_turn(self, core: int | None) -> int | None:
        """Given the core on which the last turn of steps ended, and gives its own."""
        self._first_turn_unix = self._first_turn_unix or time.time()
        seconds = self._turn_seconds
        if self.offer.turns_by == "steps":
            order = self.orders[0].next_for(self.orders[1]) if self.orders else Turn(seconds)
            self._talk.tell(replace(order, core=core))
            started, news = self._go(), None
            while self.is_open and not isinstance(news := self.listen(), TurnDone):
                if self.is_open and not news:  # a long step's peak is read as it goes
                    self.monitor.sample(self.child)
            core = self.child.core()
            if self.orders and isinstance(news, TurnDone):
                self.orders[0].seconds[self.orders[1]].append(news.step_seconds)
        else:
            started = self._go()
            while self.is_open and (left := started + seconds - time.perf_counter()) > 0:
                self.listen(left)
        self._count_turn(self.stop() - started)
        if not self.is_open or self._used_seconds - self._metered_seconds >= POLL_SECONDS:
            self._meter(self._closed)
        return core

    def stop(self) -> float:
        """With all its processes, or their threads would spin through the others' turns."""
        self._signal(signal.SIGSTOP)
        self._stopped_at = self._stopped_at or time.perf_counter()
        if not self._is_alone:
            self.monitor.pause()
        return self._stopped_at

    def work_and_sleep_seconds(self) -> tuple[float, float]:
        """Of a loader's batches, in its turns."""
        work, asleep = self._accounts()
        return work - self._accounts_before[0], asleep - self._accounts_before[1]

    def finish(self) -> None:
        """What it does after its window, such as a check, runs while no other does."""
        self._go()
        while not (self.unfit or self._result):
            self.listen()

    def observation(self, load: Load | None) -> Observation | Unfit:
        if self.unfit:
            return self.unfit
        assert self._result and self._closed
        footprint = self.child.footprint()
        self.child.let_exit()
        opened, closed = self._first_turn_unix or self._closed.opened_unix, self._closed.closed_unix
        why = "" if self._is_alone else self.offer.why_unbroken
        turns = Turns(self.turns, self._turn_seconds, why)
        if opened is None or closed is None:
            unknown = Missing("the program did not mark its timed window")
            metered = self.monitor.result(unknown)
            return Observation(self._result, metered, unknown, footprint, turns)
        metered = self.monitor.result((opened, closed), load if self.turns else None)
        share = self._used_seconds / max(closed - opened, self._used_seconds) if self.turns else 1
        return Observation(self._result, metered, (opened, closed), footprint, turns, share)

    def _count_turn(self, seconds: float) -> None:
        # A new estimate changes only the turns to come, or the row would catch up in one long run.
        whole_seconds = max(float(self._board[board.EXPECTED_SECONDS]), seconds)
        left_seconds = max(whole_seconds - self._used_seconds, _LEAST_LEFT_SHARE * whole_seconds)
        self.progress += 1 if self.orders else seconds / left_seconds
        self._used_seconds += seconds
        self.turns += 1

    def _go(self) -> float:
        """The clock is read before the signal, and at a stop after it, so no row gains time."""
        self.monitor.resume()
        now = time.perf_counter()
        if self._stopped_at and not self._is_alone:
            self.child.stopped_seconds += now - self._stopped_at
            self._board[board.STOPPED_SECONDS] = self.child.stopped_seconds
            self._signal(signal.SIGCONT)
        self._stopped_at = None
        return now

    def _signal(self, number: int) -> None:
        if self._is_alone or self.unfit:
            return
        for member in self._strays:
            with suppress(psutil.Error):
                member.send_signal(number)
        with suppress(ProcessLookupError):
            os.killpg(os.getpgid(self.child.pid), number)

    def _meter(self, news: Message | None) -> None:
        """While it stands still, so that the meters cost it nothing."""
        if self.unfit:
            return
        self.monitor.sample(self.child, news, reads_load=not self._takes_turns)  # its race does
        self._metered_seconds = self._used_seconds
        for member in self.monitor.tree:
            with suppress(ProcessLookupError):
                if os.getpgid(member.pid) != os.getpgid(self.child.pid):
                    self._strays.add(member)

    def _exceeds(self, cap_mib: int) -> bool:
        pids = [member.pid for member in self.child.tree()[self.child.is_launcher :]]
        return self.monitor.host_memory.exceeds(pids, cap_mib * MIB)

    def _accounts(self) -> tuple[float, float]:
        return sum(self._board[board.ACCOUNTS :: 2]), sum(self._board[board.ACCOUNTS + 1 :: 2])

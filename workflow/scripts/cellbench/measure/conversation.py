"""What a measuring process says, and why it fell silent."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import psutil

from cellbench.measure import pauses, process
from cellbench.worker import out_of_memory
from cellbench.worker.channel import CellFailed
from cellbench.worker.messages import Failed, GoOn, Held, ImportsDone, Message, Start, WindowClosed

POLL_SECONDS = 0.05
_LEAST_BUSY_SHARE = 0.02  # of a core. A loop that sleeps and polls takes less
_MOST_BUSY_SILENCES = 100  # an endless loop works too
_FATAL_LOG_LINE = re.compile(r"^(?:F\d{4} |\S+ \S+ F )[^\]\n]*\] (.+)", re.MULTILINE)  # as XLA logs


@dataclass(frozen=True)
class Limits:
    silence_seconds: float
    total_seconds: float | None = None
    memory_mib: int | None = None
    is_polled: bool = True  # reading a process's memory slows it while it loads its libraries
    works_in_silence: bool = False


class Conversation:
    def __init__(self, child: process.MeasuringProcess, start: Start, limits: Limits) -> None:
        self._child, self._limits = child, limits
        self._started, self._silent_seconds = time.monotonic(), 0.0
        self._last: Message | None = None
        self._cpu_seconds, self._silences = 0.0, 0  # at the latest of these
        with child.ledger.open("rb") as ledger:
            self.tell(replace(start, lists_modules=ledger.read(5) == b"blind"))

    def __iter__(self) -> Iterator[Message | None]:
        while True:
            yield self.listen()

    def tell(self, message: Message) -> None:
        with suppress(ConnectionError):  # listening then tells how it ended
            self._child.channel.tell(message)

    def listen(self, wait_seconds: float = POLL_SECONDS) -> Message | None:
        """None after a silence. Raises CellFailed on a fault.

        A process that waits to go on does so only now, so the meters have had their time.
        """
        child, limits, last, self._last = self._child, self._limits, self._last, None
        if isinstance(last, ImportsDone):  # until then it may use any core
            child.modules = last.modules
            child.pin()
        if isinstance(last, ImportsDone | WindowClosed):
            self.tell(GoOn())
        if isinstance(last, Held):
            count = sum(at >= last.since_unix for at in child.footprint().held_unix)
            self.tell(replace(last, count=count))
        spent_seconds = time.monotonic() - self._started - child.stopped_seconds
        if limits.total_seconds and spent_seconds > limits.total_seconds:
            raise CellFailed(f"it passed its time limit of {limits.total_seconds / 60:g} min")
        # Workers keep the channel open after a crash, so its end alone does not show one.
        has_ended = child.status() is not None
        try:
            with pauses.expecting(wait_seconds):
                message = self._last = child.channel.hear(wait_seconds)
        except EOFError:
            child.status(wait_seconds=5)
            raise _explain_end(child) from None
        if isinstance(message, Failed):
            raise CellFailed(message.reason, is_out_of_memory=message.is_out_of_memory)
        if has_ended and not message:
            raise _explain_end(child)
        # Not by the clock, which runs on in a pause.
        self._silent_seconds = 0 if message else self._silent_seconds + wait_seconds
        self._silences *= not message
        if self._silent_seconds > limits.silence_seconds:
            self._silent_seconds, self._silences = 0, self._silences + 1
            if self._silences >= _MOST_BUSY_SILENCES or not self._has_worked():
                raise CellFailed(
                    f"it hung: no progress for {self._silences * limits.silence_seconds:g} s "
                    "(raise timeout_seconds if it is only slow)"
                )
        return message

    def _has_worked(self) -> bool:
        """Since it was last asked."""
        before, self._cpu_seconds = self._cpu_seconds, 0.0
        for member in self._child.tree()[self._child.is_launcher :]:
            with suppress(psutil.Error):
                self._cpu_seconds += sum(member.cpu_times()[:4])  # with its ended children's
        is_busy = self._cpu_seconds - before > _LEAST_BUSY_SHARE * self._limits.silence_seconds
        return self._limits.works_in_silence and is_busy


def _explain_end(child: process.MeasuringProcess) -> CellFailed:
    status = child.status() or 0
    printed = child.output.tail()
    if out_of_memory.may_be_out_of_memory(status) and (
        line := out_of_memory.allocation_message(printed)
    ):
        return CellFailed(f"it ran out of memory: {line}", is_out_of_memory=True)
    words = f", after: {line}" if (line := _last_words(printed)) else ""
    if status < 0:
        return CellFailed(f"it {out_of_memory.describe_signal(-status)}{words}")
    return CellFailed(f"it ended without a result (exit status {status}){words}")


def _last_words(printed: str) -> str:
    """Native code's own fatal message, or the last line before Python's account of a crash."""
    fatal = _FATAL_LOG_LINE.findall(printed)
    lines = printed.partition("Fatal Python error")[0].strip().splitlines()
    return str((fatal or lines or [""])[-1]).strip()[:300]

"""The timed window of a loader whose workers deliver batches in bursts, through a queue."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

MEASURED_ROUNDS = 10


@dataclass(frozen=True)
class Window:
    warmup_batches: int
    measured_batches: int
    spare_batches: int  # never read: they keep the workers busy until the window has closed

    @property
    def total_batches(self) -> int:
        return self.warmup_batches + self.measured_batches + self.spare_batches


def steady_window(workers: int, prefetch: int) -> Window:
    """Discard all that the queue can hold and one more burst, then time whole bursts."""
    burst = max(workers, 1)
    return Window((prefetch + 1) * burst, MEASURED_ROUNDS * burst, prefetch * workers)


def window_biases(window: Window, workers: int, prefetch: int) -> list[str]:
    steady = steady_window(workers, prefetch)
    biases = []
    if window.warmup_batches < steady.warmup_batches:
        biases.append(
            f"warmup_batches is {window.warmup_batches}, so start-up or batches queued before the "
            f"window can bias throughput; use {steady.warmup_batches} or more"
        )
    if window.measured_batches % max(workers, 1):
        biases.append(
            f"measured_batches is {window.measured_batches}, which cuts a burst of {workers} "
            f"batches and biases throughput; use a multiple of {workers}"
        )
    if window.measured_batches < steady.measured_batches:
        biases.append(
            f"measured_batches is {window.measured_batches}, so one early or late burst can bias "
            f"throughput; use {steady.measured_batches} or more"
        )
    return biases


class WindowListener(Protocol):
    def still_working(self) -> None: ...
    def window_opened(self) -> None: ...
    def window_closed(self) -> None: ...


def time_window(
    step: Callable[[], None],
    window: Window,
    listener: WindowListener,
    clock_seconds: Callable[[], float] = time.perf_counter,
) -> list[float]:
    """Run the warm-up and the window with no pause between; return each timed step's seconds."""
    for _ in range(window.warmup_batches):
        step()
        listener.still_working()
    previous = clock_seconds()
    listener.window_opened()
    step_seconds = []
    for _ in range(window.measured_batches):
        step()
        now = clock_seconds()
        step_seconds.append(now - previous)
        previous = now
        listener.still_working()
    listener.window_closed()
    return step_seconds

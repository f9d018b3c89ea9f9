"""The timed window, and its size for a loader whose workers deliver batches in bursts."""

import itertools
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Protocol

from cellbench.worker import clock, heat

MEASURED_ROUNDS = 10
_GPU_METER_SECONDS = 2.0  # twenty readings of the clocks, and of the slowest energy counter


@dataclass(frozen=True)
class Window:
    warmup_batches: int
    measured_batches: int
    spare_batches: int  # never read: they keep the workers busy until the window has closed
    shortest_seconds: float = 0  # more batches are timed until it has lasted this long

    @property
    def total_batches(self) -> int:
        return self.warmup_batches + self.measured_batches + self.spare_batches


def meter_seconds(device_kind: str) -> float:
    """The length to which a window grows, so that the device's meters can read it."""
    return _GPU_METER_SECONDS if device_kind == "cuda" else 0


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
    def window_opened(self, *, is_stoppable: bool) -> None: ...
    def window_closed(self) -> None: ...


def time_window(
    step: Callable[[], None],
    window: Window,
    listener: WindowListener,
    clock_seconds: Callable[[], float] | None = None,
    *,
    has_workers: bool = False,
) -> list[float]:
    """Run the warm-up and the window with no pause between; return each timed step's seconds.

    A step that only waits for workers is not at work: they account for their own time.
    """
    clock_seconds = clock_seconds or clock.wall_seconds
    marks = [clock_seconds()]

    def take_step() -> None:
        step()
        marks.append(clock_seconds())
        first = min(1, len(marks) - 2)  # the first step also holds the start-up
        usual_seconds = (marks[-1] - marks[first]) / (len(marks) - 1 - first)
        heat.expect(max(window.measured_batches * usual_seconds, window.shortest_seconds))
        listener.still_working()

    for _ in range(window.warmup_batches):
        take_step()
    opened = len(marks) - 1
    listener.window_opened(is_stoppable=True)
    with nullcontext() if has_workers else heat.at_work():
        while (
            len(marks) - 1 - opened < window.measured_batches
            or marks[-1] - marks[opened] < window.shortest_seconds
        ):
            take_step()
    listener.window_closed()
    return [later - earlier for earlier, later in itertools.pairwise(marks[opened:])]

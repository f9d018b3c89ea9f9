"""Times a repeatable step, by the clock on the wall and by the operating system's CPU clock."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cellbench.core.spec import Json
from cellbench.meters.window import WindowListener

Step = Callable[[], object]


@dataclass(frozen=True)
class StepTimes:
    wall_seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)  # of all the process's threads

    def add(self, step: Step) -> None:
        cpu_started, started = time.process_time(), time.perf_counter()
        step()
        ended, cpu_ended = time.perf_counter(), time.process_time()
        self.wall_seconds.append(ended - started)
        self.cpu_seconds.append(cpu_ended - cpu_started)

    def metrics(self) -> dict[str, float]:
        return {
            "wall_time": statistics.median(self.wall_seconds) * 1e3,
            "cpu_time": statistics.median(self.cpu_seconds) * 1e3,
        }

    def samples(self) -> Json:
        return {"wall_seconds": self.wall_seconds, "cpu_seconds": self.cpu_seconds}


def time_steps(
    step: Step, warmup: int, count: int, listener: WindowListener, make_ready: Step
) -> StepTimes:
    """`make_ready` runs before each step, untimed."""
    for _ in range(warmup):
        make_ready()
        step()
        listener.still_working()
    times = StepTimes()
    listener.window_opened()
    for _ in range(count):
        make_ready()
        times.add(step)
        listener.still_working()
    listener.window_closed()
    return times

"""Energy in the timed window: a GPU's board through NVML, or the CPU's packages through RAPL."""

import bisect
import itertools
import time
from collections.abc import Callable
from pathlib import Path

from cellbench.core.metrics import Missing, Reading
from cellbench.meters.nvml import Gpu

FEWEST_SAMPLES = 50
_DRAIN_SECONDS = 0.5  # NVML's buffer holds about 2.4 s
_LONGEST_GAP_SECONDS = 0.5
_SHORTEST_COUNTED_SECONDS = 1.0  # the counter may move only ten times a second

Series = list[tuple[float, float]]  # Unix seconds, and a value
Span = tuple[float, float]  # in Unix seconds


class BoardCounter:
    instrument = "nvml_total_energy"

    def __init__(self, gpu: Gpu, clock_seconds: Callable[[], float] = time.time) -> None:
        self._gpu, self._clock_seconds = gpu, clock_seconds
        self._last: Reading | None = None
        self._steps: Series = []  # each new total, and when it was first seen

    def sample(self, *, is_last: bool = False) -> None:
        if isinstance(self._last, Missing):
            return
        total = self._gpu.total_joules()
        if not isinstance(total, Missing) and self._last not in (None, total):
            self._steps.append((self._clock_seconds(), total))
        self._last = total

    def joules(self, window: Span) -> Reading:
        """The counter moves in steps, so the power between its first and last fills the window."""
        if isinstance(self._last, Missing):
            return self._last
        start, end = window
        if end - start < _SHORTEST_COUNTED_SECONDS:
            return Missing(
                f"the timed window lasts {end - start:.2f} s, and the GPU's energy counter needs "
                f"{_SHORTEST_COUNTED_SECONDS:g} s"
            )
        inside = [step for step in self._steps if start < step[0] <= end]
        times = [start, *(seconds for seconds, _ in inside), end]
        gap = max(later - earlier for earlier, later in itertools.pairwise(times))
        if gap >= _LONGEST_GAP_SECONDS:
            return Missing(f"for {gap:.1f} s of the timed window the energy counter did not move")
        if any(later[1] < earlier[1] for earlier, later in itertools.pairwise(inside)):
            return Missing("the GPU's energy counter started anew during the timed window")
        (first_seconds, first), (last_seconds, last) = inside[0], inside[-1]
        return (last - first) / (last_seconds - first_seconds) * (end - start)


class BoardPower:
    instrument = "nvml_power_samples"

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._watts: Series = []
        self._missing: Missing | None = None
        self._due_seconds = 0.0

    def sample(self, *, is_last: bool = False) -> None:
        if self._missing or not (is_last or time.monotonic() >= self._due_seconds):
            return
        self._due_seconds = time.monotonic() + _DRAIN_SECONDS
        fresh = self._gpu.power_samples(self._watts[-1][0] if self._watts else 0)
        if isinstance(fresh, Missing):
            self._missing = fresh
        else:
            self._watts += fresh

    def joules(self, window: Span) -> Reading:
        watts = self._missing or clip(self._watts, window)
        return watts if isinstance(watts, Missing) else integrate(watts)


class PackageEnergy:
    instrument = "rapl_package_energy"

    def __init__(
        self,
        powercap: Path = Path("/sys/class/powercap"),
        clock_seconds: Callable[[], float] = time.time,
    ) -> None:
        self._clock_seconds = clock_seconds
        self._joules: Series = []
        self._counts: dict[Path, int] = {}
        self._ranges: dict[Path, int] = {}
        self._is_counting = True
        self.missing: Missing | None = None
        try:
            for zone in powercap.glob("intel-rapl:*"):
                if (zone / "name").read_text().startswith("package-"):
                    self._ranges[zone] = int((zone / "max_energy_range_uj").read_text())
        except (OSError, ValueError) as error:
            self.missing = Missing(f"RAPL cannot be read: {error}")
        if not self._ranges:
            self.missing = self.missing or Missing("this machine shows no RAPL counter")
        self.sample()

    def sample(self, *, is_last: bool = False) -> None:
        if self.missing:
            return
        try:
            counts = {zone: int((zone / "energy_uj").read_text()) for zone in self._ranges}
        except (OSError, ValueError) as error:
            self.missing = Missing(f"RAPL cannot be read, which usually needs root: {error}")
            return
        # The remainder undoes a counter's wrap-around.
        gained = sum((counts[z] - old) % self._ranges[z] for z, old in self._counts.items())
        total = self._joules[-1][1] if self._joules else 0.0
        self._joules.append((self._clock_seconds(), total + self._is_counting * gained / 1e6))
        self._counts = counts

    def count(self, is_counting: bool) -> None:
        self.sample()
        self._is_counting = is_counting

    def joules(self, window: Span) -> Reading:
        totals = self.missing or clip(self._joules, window)
        if isinstance(totals, Missing):
            return totals
        return totals[-1][1] - totals[0][1] or Missing("the RAPL counter did not move")


def board_energy(gpu: Gpu) -> BoardCounter | BoardPower:
    return BoardPower(gpu) if isinstance(gpu.total_joules(), Missing) else BoardCounter(gpu)


def clip(series: Series, window: Span) -> Series | Missing:
    """The samples in a window, with one interpolated at each edge."""
    start, end = window
    inside = [point for point in series if start < point[0] < end]
    if len(inside) < FEWEST_SAMPLES:
        return Missing(
            f"the timed window of {end - start:.2f} s holds {len(inside)} samples, "
            f"and {FEWEST_SAMPLES} are needed"
        )
    clipped = [(start, _value_at(series, start)), *inside, (end, _value_at(series, end))]
    gap = max(later[0] - earlier[0] for earlier, later in itertools.pairwise(clipped))
    if gap > _LONGEST_GAP_SECONDS:
        return Missing(f"for {gap:.1f} s of the timed window there is no sample")
    return clipped


def integrate(watts: Series) -> float:
    return sum((t1 - t0) * (w0 + w1) / 2 for (t0, w0), (t1, w1) in itertools.pairwise(watts))


def _value_at(series: Series, seconds: float) -> float:
    after = bisect.bisect(series, seconds, key=lambda point: point[0])
    if after in (0, len(series)):
        return series[min(after, len(series) - 1)][1]
    (t0, v0), (t1, v1) = series[after - 1], series[after]
    return v0 + (v1 - v0) * (seconds - t0) / (t1 - t0)

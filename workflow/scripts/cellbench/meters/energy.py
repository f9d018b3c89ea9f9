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

Series = list[tuple[float, float]]  # Unix seconds, and a value
Span = tuple[float, float]  # in Unix seconds


class BoardEnergy:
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
        self._joules.append((self._clock_seconds(), total + gained / 1e6))
        self._counts = counts

    def joules(self, window: Span) -> Reading:
        totals = self.missing or clip(self._joules, window)
        if isinstance(totals, Missing):
            return totals
        return totals[-1][1] - totals[0][1] or Missing("the RAPL counter did not move")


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
